"""Finds, by name, the functions that take x, indices and updates.

All that is known of a function comes from its signature, so a new dialect needs no entry here,
unless a function writes several arrays.
"""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

import strew
from strew._api import caches
from strew._api import scatter as native
from strew._dispatch.call import call
from strew._types import Array, ArrayLike
from strew.porting._calls import Call

# What the various systems call the three arrays. If a function has two, the earlier wins.
_X = (
    "x", "operand", "tensor", "input", "inputs", "data", "a", "arr", "cache", "past_cache", "out",
)  # fmt: skip
_INDICES = (
    "indices", "index", "scatter_indices", "ids", "ind", "key", "starts", "write_indices",
    "start_indices", "start_index", "indptr", "slots",
)  # fmt: skip
_UPDATES = ("updates", "update", "src", "source", "values", "value", "b", "v")

# What a dialect's bare name stands for, where one operator is the obvious one.
_DEFAULT_OPERATORS = {
    "jax": "jax.at.set",
    "stablehlo": "stablehlo.scatter",
    "tenferro": "tenferro.scatter",
}
# Other systems' names for an op, as in `jax.at.subtract` and `numpy.maximum.at`.
_OP_NAMES = {
    "sub": ("subtract",),
    "mul": ("multiply",),
    "div": ("divide",),
    "min": ("minimum",),
    "max": ("maximum",),
}

FORMS: Mapping[str, Callable[..., Any]] = {
    "slices": native.scatter,
    "nd": native.scatter_nd,
    "elements": native.scatter_elements,
    "windows": native.scatter_windows,
    "cache": caches.update_cache,
    "paged": caches.update_paged_cache,
}


def _one_paged_cache(
    cache: Array, slots: ArrayLike, updates: ArrayLike, *, cache_mode: str | None = "PA_NZ"
) -> Array:
    """Do what `scatter_pa_kv_cache` does to its keys, and in the same way to its values."""
    return call("ascend.scatter_pa_kv_cache", cache, slots, updates, mode=cache_mode, widen=False)


# The tools judge one array at a time.
_STAND_INS = {"ascend.scatter_pa_kv_cache": _one_paged_cache}


def _is_record(parameter: inspect.Parameter) -> bool:
    """Return whether this is a named tuple, such as `ScatterDims`, whose fields are options."""
    return hasattr(parameter.annotation, "_fields")


@dataclass(frozen=True)
class Operator:
    """A scatter function, under the name that `--dialect` gives it.

    For "torch.index_add", `array_parameters` is ("input", "index", "source"), and `options` holds
    `dim` and `alpha`.
    """

    name: str
    function: Callable[..., Any]
    signature: inspect.Signature
    array_parameters: tuple[str, ...]

    @classmethod
    def of(
        cls, name: str, function: Callable[..., Any], signature: inspect.Signature | None = None
    ) -> "Operator | None":
        """Return None unless `function` takes all three arrays."""
        signature = signature or inspect.signature(function)
        # A gather's `src` and `out` look like a scatter's. NoReturn marks what a dialect refuses.
        if "gather" in name or signature.return_annotation is NoReturn:
            return None
        arrays = tuple(
            next((name for name in names if name in signature.parameters), "")
            for names in (_X, _INDICES, _UPDATES)
        )
        return cls(name, function, signature, arrays) if all(arrays) else None

    @functools.cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        """The parameters besides the arrays, with a named tuple's fields in its place."""
        found: dict[str, inspect.Parameter] = {}
        for name, parameter in self.signature.parameters.items():
            if _is_record(parameter):
                found |= inspect.signature(parameter.annotation).parameters
            elif name not in (*self.array_parameters, "out"):
                found[name] = parameter
        return found

    @property
    def required(self) -> list[str]:
        """The options that have no default."""
        return [name for name, option in self.options.items() if option.default is option.empty]

    def bind(
        self, x: ArrayLike, indices: ArrayLike, updates: ArrayLike, options: Mapping[str, object]
    ) -> Call:
        """Return the call, with any fields among `options` gathered into their named tuple."""
        values = {**options, **dict(zip(self.array_parameters, (x, indices, updates), strict=True))}
        for name, parameter in self.signature.parameters.items():
            if _is_record(parameter):
                fields = values.keys() & set(parameter.annotation._fields)
                values[name] = parameter.annotation(**{key: values.pop(key) for key in fields})
        bound = self.signature.bind_partial()
        bound.arguments.update(values)
        bound.apply_defaults()
        return Call(self.function, bound.args, bound.kwargs)


def _indexer_methods(name: str, at: Callable[[Any], Any]) -> Iterator[Operator | None]:
    """Yield `at(x)[key].method(...)` as functions of `x`, `key` and the method's parameters."""

    def flatten(method: str) -> Callable[..., Any]:
        return lambda x, key, *args, **options: getattr(at(x)[key], method)(*args, **options)

    leading = [inspect.Parameter(word, inspect.Parameter.POSITIONAL_ONLY) for word in ("x", "key")]
    for method, bound in inspect.getmembers(at(np.zeros(1))[0], inspect.ismethod):
        if not method.startswith("_"):
            signature = inspect.signature(bound)
            signature = signature.replace(parameters=[*leading, *signature.parameters.values()])
            yield Operator.of(f"{name}.{method}", flatten(method), signature)


def _walk(name: str, thing: Any) -> Iterator[Operator | None]:
    if name.count(".") == 1 and name.endswith(".at"):
        yield from _indexer_methods(name, thing)
    elif inspect.isfunction(inspect.unwrap(thing)) or inspect.ismethod(thing):
        yield Operator.of(name, _STAND_INS.get(name, thing))
    elif name.count(".") < 2:  # a module, or a namespace such as `jax.lax` or `numpy.add`
        for member in getattr(thing, "__all__", None) or dir(thing):
            if not member.startswith("_"):
                yield from _walk(f"{name}.{member}", getattr(thing, member))


def dialect_operators() -> dict[str, Operator]:
    """Return every dialect's operators that take x, indices and updates."""
    dialects = ((name, getattr(strew.dialects, name)) for name in dir(strew.dialects))
    return {
        found.name: found for name, module in dialects for found in _walk(name, module) if found
    }


def native_operator(form: str) -> Operator:
    """Return strew's own scatter of this form."""
    operator = Operator.of(FORMS[form].__name__, FORMS[form])
    assert operator is not None
    return operator


def find_operator(name: str, op: str | None = None) -> Operator:
    """Return a dialect's operator. `op` completes a name: "numpy" and "add" give numpy.add.at."""
    operators = dialect_operators()
    name = name.lower().replace("-", "_").removesuffix(".at") if name not in operators else name
    dialect = name.partition(".")[0]
    candidates = [name, f"{name}.at"]
    for word in (op, *_OP_NAMES.get(op, ())) if op else ():
        candidates += [f"{name}.at.{word}", f"{name}.{word}.at"]
    for candidate in (*candidates, _DEFAULT_OPERATORS.get(name)):
        if candidate in operators:
            return operators[candidate]

    if choices := [found for found in operators if found.startswith(f"{dialect}.")]:
        if name == dialect:
            raise ValueError(f"{name} has several operators; choose one of {', '.join(choices)}")
        close = difflib.get_close_matches(name, choices, n=5, cutoff=0)
        raise ValueError(
            f"no operator that takes x, indices and updates is called {name}; "
            f"the nearest are {', '.join(close)}"
        )
    dialects = ", ".join(dir(strew.dialects))
    raise ValueError(f"there is no dialect {dialect!r}; choose one of {dialects}")


def operator_named(name: str) -> Operator:
    """Return a dialect's operator, or one of strew's own scatters such as "scatter_nd"."""
    forms = [form for form, function in FORMS.items() if function.__name__ == name]
    return native_operator(forms[0]) if forms else find_operator(name)
