"""How `torch.jit.trace` meets a strew call.

The tracer would freeze every size that Python reads. So a public call becomes one node,
`strew::call`, which holds the function's name and its arguments, and makes the call anew each time.
A size such as `x.size(0)`, which the tracer hands out as a tensor, is an input like any other.
"""

import collections
import contextlib
import functools
import importlib
import json
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from strew import _core
from strew._arrays import as_numpy, is_literal
from strew._dims import GatherDims, ScatterDims
from strew._dispatch.shortcut import ENTRIES
from strew._dtypes import dtype_name
from strew._types import Array
from strew.frameworks.torch._adapter import ADAPTER, outside_trace
from strew.frameworks.torch._operators import LIBRARY
from strew.frameworks.torch._plans import PlanParts, parts_of

_FORMAT = 1
_PACKAGES = ("strew._api.", "strew.dialects.")

# An operator returns only tensors, so the kernel leaves here how the results were nested.
_last_call = threading.local()


class Redirect(_core.Redirect, TypeError):  # noqa: N818 - it is seldom an error
    """Makes the public function that is running start again, as a node of the trace."""

    def __str__(self) -> str:
        return "an argument is traced; make this call outside torch.jit.trace"

    def target(self, function: Any) -> Callable[..., Any]:
        """Return what takes the arguments of `function` instead."""
        return functools.partial(_record, function)


def _tensor_of(values: Array) -> Array:
    return ADAPTER.from_numpy(np.array(as_numpy(values)), torch.empty(0, device="cpu"))


def _encode(value: Any, tensors: list[Array]) -> Any:
    """Return an argument as JSON, in which a dictionary is `{kind: contents}`."""

    def each(parts: Iterable[Any]) -> list[Any]:
        return [_encode(part, tensors) for part in parts]

    if isinstance(value, _core.Plan):
        return {"plan": each(outside_trace(parts_of, value))}
    if isinstance(value, slice):
        return {"slice": each((value.start, value.stop, value.step))}
    if isinstance(value, list | range):
        return each(value)
    if not isinstance(value, tuple):
        return _encode_leaf(value, tensors)
    if fields := getattr(value, "_fields", None):
        return {"record": [type(value).__name__, fields, each(value)]}
    return {"tuple": each(value)}


def _encode_leaf(value: Any, tensors: list[Array]) -> Any:
    if isinstance(value, torch.dtype | np.dtype | type):
        return dtype_name(value)
    if value is Ellipsis:
        return {"ellipsis": None}
    is_scalar = isinstance(value, np.generic) and not isinstance(value, str)
    if is_literal(value) and not is_scalar:
        return {"complex": [value.real, value.imag]} if isinstance(value, complex) else value
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return {"tensor": len(tensors) - 1}
    tensors.append(outside_trace(_tensor_of, value))
    return {"scalar" if is_scalar else "array": len(tensors) - 1}


def _decode(value: Any, tensors: Sequence[Array]) -> Any:
    if isinstance(value, list):
        return [_decode(part, tensors) for part in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind == "tensor":
        return tensors[contents]
    if kind in ("array", "scalar"):
        constant = as_numpy(tensors[contents]).view()
        constant.flags.writeable = False  # A write would not reach the caller's array.
        return constant if kind == "array" else constant[()]
    return _BUILDERS[kind](_decode(contents, tensors))


@functools.cache
def _record_type(name: str, *fields: str) -> Callable[..., tuple[Any, ...]]:
    """Return strew's own class of dimension numbers, or one with the fields of another system's."""
    own = {"GatherDims": GatherDims, "ScatterDims": ScatterDims}
    return own.get(name) or collections.namedtuple(name, fields)  # noqa: PYI024 - they are data


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "record": lambda parts: _record_type(parts[0], *parts[1])(*parts[2]),
    "plan": lambda parts: PlanParts(*parts).plan(),
    "slice": lambda parts: slice(*parts),
    "complex": lambda parts: complex(*parts),
    "ellipsis": lambda _: ...,
}


def _record(function: Any, /, *arguments: Any, **options: Any) -> Any:
    tensors: list[Array] = []
    description = {
        "format": _FORMAT,
        "module": function.__module__,
        "function": function.__qualname__,
        "arguments": _encode(list(arguments), tensors),
        "options": {name: _encode(value, tensors) for name, value in options.items()},
    }
    results = iter(torch.ops.strew.call.default(json.dumps(description), tensors))
    nesting, given = _last_call.nesting, _last_call.given
    # A function that writes to an argument returns that very object.
    leaves = [
        place if place is None else next(results) if place < 0 else tensors[place]
        for place in given
    ]
    return tree_unflatten(leaves, nesting)


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[Callable[..., Any], list[Any], dict[str, Any]]:
    description = json.loads(text)
    module, function = description["module"], description["function"]
    if description["format"] == _FORMAT and module.startswith(_PACKAGES):
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(module)
        if run := ENTRIES.get(f"{module}.{function}"):
            return run, description["arguments"], description["options"]
    raise ValueError(
        f"this release of strew cannot run {module}.{function} from a trace of format "
        f"{description['format']}; trace the model again"
    )


def _call(text: str, tensors: Sequence[Array]) -> list[Array]:
    run, arguments, options = _parse(text)
    named = {name: _decode(value, tensors) for name, value in options.items()}
    leaves, nesting = tree_flatten(run(*_decode(arguments, tensors), **named))
    places = {id(tensor): place for place, tensor in enumerate(tensors)}
    given = [None if leaf is None else places.get(id(leaf), -1) for leaf in leaves]
    _last_call.nesting, _last_call.given = nesting, given
    made = [leaf for leaf, place in zip(leaves, given, strict=True) if place == -1]
    return [leaf if isinstance(leaf, torch.Tensor) else _tensor_of(leaf) for leaf in made]


# The call may write to any of its tensors.
LIBRARY.define("call(str call, Tensor[] tensors) -> Tensor[]", alias_analysis="CONSERVATIVE")
LIBRARY.impl("call", _call, "CompositeImplicitAutograd")
