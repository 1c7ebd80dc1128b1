"""Finds the functions that take x, indices and updates, and fits options to their parameters.

All that is known of a function comes from its signature, so a new dialect needs no entry here.
"""

import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, NoReturn, Union, get_args, get_origin

import numpy as np

import strew
from strew._types import ArrayLike, NumPyArray
from strew.cli._errors import UsageError
from strew.cli._lists import parse_list, parse_number

# What the various systems call the three arrays. The earlier name wins.
_X = (
    "x", "operand", "tensor", "input", "inputs", "data", "a", "arr", "cache", "past_cache", "out",
)  # fmt: skip
_INDICES = (
    "indices", "index", "scatter_indices", "ids", "ind", "key", "starts", "write_indices",
    "start_indices", "start_index", "indptr",
)  # fmt: skip
_UPDATES = ("updates", "update", "src", "source", "values", "value", "b", "v")

# What a dialect's bare name stands for, where one operator is the obvious one.
_NATURAL = {"jax": "jax.at.set", "stablehlo": "stablehlo.scatter", "tenferro": "tenferro.scatter"}
# Other systems' names for an op, as in `jax.at.subtract` and `numpy.maximum.at`.
_OP_NAMES = {
    "sub": ("subtract",),
    "mul": ("multiply",),
    "div": ("divide",),
    "min": ("minimum",),
    "max": ("maximum",),
}

FORMS: Mapping[str, Callable[..., Any]] = {
    "slices": strew.scatter,
    "nd": strew.scatter_nd,
    "elements": strew.scatter_elements,
    "windows": strew.scatter_windows,
    "cache": strew.update_cache,
}


def flag(name: str) -> str:
    """Return the option that sets this parameter."""
    return "--" + name.replace("_", "-")


def _is_record(parameter: inspect.Parameter) -> bool:
    """Return whether this is a named tuple, such as `ScatterDims`, whose fields are options."""
    return hasattr(parameter.annotation, "_fields")


def _alternatives(parameter: inspect.Parameter) -> set[object]:
    """Return the types that a parameter allows, without their arguments."""
    annotation = parameter.annotation
    is_union = get_origin(annotation) in (Union, UnionType)
    return {
        get_origin(kind) or kind for kind in (get_args(annotation) if is_union else [annotation])
    }


def _is_sequence(parameter: inspect.Parameter) -> bool:
    return _alternatives(parameter) - {NoneType} <= {Sequence, Iterable, tuple, list}


def _convert(text: str, parameter: inspect.Parameter) -> object:
    kinds, option = _alternatives(parameter), flag(parameter.name)
    if text.lower() == "none" and NoneType in kinds:
        return None
    if _is_sequence(parameter):
        try:
            return parse_list(text or "[]")
        except ValueError as error:
            raise UsageError(f"{option} needs a list, but {error}") from None
    try:
        value = text if str in kinds else parse_number(text)
    except ValueError:
        value = text
    if kinds == {bool} and value not in (True, False):
        raise UsageError(f"{option} must be true or false, not {text!r}")
    if kinds - {NoneType} == {int} and type(value) is not int:
        raise UsageError(f"{option} must be an integer, not {text!r}")
    return bool(value) if kinds == {bool} else value


def _slice_dims(x: NumPyArray, indices: NumPyArray) -> tuple[dict[str, object], tuple[int, ...]]:
    """Return the window dims, and the shape of updates, for whole slices of the leading axes."""
    batch, depth = (
        (indices.shape, 1) if indices.ndim < 2 else (indices.shape[:-1], indices.shape[-1])
    )
    shape = batch + x.shape[depth:]
    window, axes = list(range(len(batch), len(shape))), list(range(depth))
    return strew.ScatterDims(window, axes, axes, len(batch))._asdict(), shape


@dataclass(frozen=True)
class Operator:
    """A scatter under the name that `--dialect` gives it."""

    name: str
    function: Callable[..., Any]
    signature: inspect.Signature
    # Which parameters take x, the indices and the updates.
    roles: tuple[str, str, str]

    @classmethod
    def of(
        cls, name: str, function: Callable[..., Any], signature: inspect.Signature | None = None
    ) -> "Operator | None":
        """Return None unless `function` takes all three arrays."""
        signature = signature or inspect.signature(function)
        # A gather's `src` and `out` look like a scatter's. NoReturn marks what a dialect refuses.
        if "gather" in name or signature.return_annotation is NoReturn:
            return None
        x, indices, updates = (
            next((name for name in names if name in signature.parameters), "")
            for names in (_X, _INDICES, _UPDATES)
        )
        return (
            cls(name, function, signature, (x, indices, updates))
            if x and indices and updates
            else None
        )

    @property
    def options(self) -> dict[str, inspect.Parameter]:
        """The other parameters, with a record's fields in place of the record."""
        found: dict[str, inspect.Parameter] = {}
        for name, parameter in self.signature.parameters.items():
            if _is_record(parameter):
                found |= inspect.signature(parameter.annotation).parameters
            elif name not in (*self.roles, "out"):
                found[name] = parameter
        return found

    def usage(self) -> str:
        """Return the options as flags, the optional ones in brackets."""
        defaulted = strew.ScatterDims._fields
        return " ".join(
            flag(name)
            if option.default is option.empty and name not in defaulted
            else f"[{flag(name)}]"
            for name, option in self.options.items()
        )

    def bind(
        self,
        x: NumPyArray,
        indices: Sequence[ArrayLike],
        updates: NumPyArray,
        options: Mapping[str, str],
    ) -> inspect.BoundArguments:
        """Return the arguments of the call. `options` holds the text given for each parameter."""
        values = self._read_options(options)
        if "update_window_dims" in self.options and not values.keys() & set(
            strew.ScatterDims._fields
        ):
            dims, shape = _slice_dims(x, indices[0])
            values |= {name: dims[name] for name in dims if name in self.options}
            if updates.size == 1:
                updates = np.broadcast_to(updates.reshape(()), shape)
            if indices[0].ndim == 1 and "index_vector_dim" not in self.options:
                indices = [indices[0][:, None], *indices[1:]]
        required = [name for name, option in self.options.items() if option.default is option.empty]
        if missing := [flag(name) for name in required if name not in values]:
            raise UsageError(f"{self.name} needs {', '.join(missing)}")

        for name, parameter in self.signature.parameters.items():
            if _is_record(parameter):
                fields = values.keys() & set(parameter.annotation._fields)
                values[name] = parameter.annotation(
                    **{field: values.pop(field) for field in fields}
                )
        takes_tuple = _is_sequence(self.signature.parameters[self.roles[1]])
        index = tuple(indices) if takes_tuple or len(indices) > 1 else indices[0]
        values |= dict(zip(self.roles, (x, index, updates), strict=True))
        arguments = self.signature.bind_partial()
        arguments.arguments.update(values)
        arguments.apply_defaults()
        return arguments

    def _read_options(self, options: Mapping[str, str]) -> dict[str, object]:
        known, values = self.options, {}
        for given, text in options.items():
            name = {"axis": "dim", "dim": "axis"}.get(given, given) if given not in known else given
            if name not in known:
                takes = self.usage() or "none"
                raise UsageError(f"{self.name} has no option {flag(given)}; it takes {takes}")
            values[name] = _convert(text, known[name])
        return values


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
    elif inspect.isfunction(thing) or inspect.ismethod(thing):
        yield Operator.of(name, thing)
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


def find_dialect_operator(name: str, op: str | None) -> Operator:
    """Return the operator that `name` spells, or that it and `op` leave no doubt about."""
    operators = dialect_operators()
    name = name.lower().replace("-", "_").removesuffix(".at") if name not in operators else name
    dialect = name.partition(".")[0]
    spellings = [name, f"{name}.at"]
    for word in (op, *_OP_NAMES.get(op, ())) if op else ():
        spellings += [f"{name}.at.{word}", f"{name}.{word}.at"]
    for spelling in (*spellings, _NATURAL.get(name)):
        if spelling in operators:
            return operators[spelling]

    if choices := [found for found in operators if found.startswith(f"{dialect}.")]:
        if name == dialect:
            raise UsageError(f"--dialect {name}: choose one of {', '.join(choices)}")
        close = difflib.get_close_matches(name, choices, n=5, cutoff=0)
        raise UsageError(
            f"--dialect: no operator that takes x, indices and updates is called {name}; "
            f"the nearest are {', '.join(close)}"
        )
    dialects = ", ".join(dir(strew.dialects))
    raise UsageError(f"--dialect: there is no dialect {dialect!r}; choose one of {dialects}")
