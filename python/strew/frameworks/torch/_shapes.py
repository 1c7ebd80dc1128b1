"""The shape of a result, where the extents of the arguments may be symbolic.

The rules stand in C++, which knows only numbers. So it is asked about an example, and then about
one in which a symbol has another value: the extents that move with it are that symbol.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import torch

from strew import _inference
from strew._arrays import dtype_of
from strew._core import Plan
from strew._framework import Arrays
from strew._inference import Inferred, Spec
from strew._operation import ELLIPSIS, INDEX, Operation
from strew._types import Array

_Example: TypeAlias = dict[str, int]
_Ask: TypeAlias = Callable[[_Example], Inferred]

_REFUSALS = (IndexError, ValueError)
# An extent of 0 or 1 changes the rules, which is why PyTorch never gives one a symbol.
_LEAST = 2

# By the operation, and the `_facts` of each array.
_known: dict[tuple[Any, ...], Inferred] = {}
_MOST_KNOWN = 1024


def _spec(array: Array, extents: Iterable[int]) -> Spec:
    return Spec(tuple(extents), array.dtype if isinstance(array, Spec) else dtype_of(array))


def _facts(array: Array) -> tuple[Any, ...]:
    if type(array) is Plan:
        return array.shape, array.dtype, array.size, array.negative, array.bounds, array.device
    return array.shape, array.dtype


def infer(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
    """Do `_inference.infer` for tensors."""
    # A plan that is an input of the graph is checked when that runs.
    indices = tuple(i._held[0] if type(i) is Plan and i._held else i for i in indices)
    key = (operation, len(indices), *map(_facts, (x, *indices, *values)))
    try:
        found = _known.get(key)
    except TypeError:  # A symbol has no hash.
        return _infer(operation, x, indices, values)
    if found is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        found = _known[key] = _infer(operation, x, indices, values)
    return found


def _infer(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
    arrays = (x, *indices, *values)

    def ask(example: _Example) -> Inferred:
        def number(extent: Any) -> Any:
            return example[str(extent)] if isinstance(extent, torch.SymInt) else extent

        def spec(array: Array) -> Spec | Plan:
            return array if isinstance(array, Plan) else _spec(array, map(number, array.shape))

        known = operation.replace(size=number(operation.size)) if example else operation
        return _inference.infer(known, spec(x), (*map(spec, indices),), (*map(spec, values),))

    extents = [operation.size, *(extent for array in arrays for extent in array.shape)]
    if torch.SymInt not in map(type, extents):
        return ask({})
    specs = [[_spec(array, array.shape) for array in part] for part in ((x,), indices, values)]
    symbolic = _inference.shape_from_arguments(operation, specs[0][0], specs[1], specs[2])
    if symbolic is None:
        for axis in _sliced_axes(operation):
            with suppress(IndexError):
                int(x.shape[axis])  # What a slice leaves of an extent does not simply follow it.
    symbols = {str(extent): extent for extent in extents if isinstance(extent, torch.SymInt)}
    example, found = _find_example(ask, symbols, extents)
    if symbolic is not None:
        return found._replace(shape=symbolic)
    shape = list(found.shape)
    for name, symbol in symbols.items():
        for axis in _followers(ask, example, found, name, symbols):
            shape[axis] = symbol + (found.shape[axis] - example[name])
    return found._replace(shape=tuple(shape))


def _sliced_axes(operation: Operation) -> Iterable[int]:
    parts = [p for p in operation.key or () if isinstance(p, tuple) or p in (INDEX, ELLIPSIS)]
    for place, part in enumerate(parts):
        if isinstance(part, tuple) and part != (None, None, None):
            yield place - len(parts) if ELLIPSIS in parts[:place] else place + operation.mapped


def _find_example(
    ask: _Ask, symbols: dict[str, Any], extents: list[Any]
) -> tuple[_Example, Inferred]:
    """Give each symbol the value that it has now, or one that suits if it depends on data."""
    hints = {name: symbol.node.hint for name, symbol in symbols.items()}
    guesses = [_LEAST]
    if None in hints.values():
        guesses += [n for n in (*extents, *hints.values()) if type(n) is int and n > _LEAST]
    examples = [{name: hint or guess for name, hint in hints.items()} for guess in guesses]
    for example in examples[1:]:
        with suppress(*_REFUSALS):
            return example, ask(example)
    return examples[0], ask(examples[0])


def _followers(
    ask: _Ask, example: _Example, found: Inferred, name: str, symbols: dict[str, Any]
) -> list[int]:
    """Return the axes of the result that move with one symbol."""
    value = example[name]
    equals = [other for other in symbols if example[other] == value]
    for moved in ([name], equals):
        for step in (1, -1) if value > _LEAST else (1,):
            with suppress(*_REFUSALS):
                shape = ask(example | dict.fromkeys(moved, value + step)).shape
                for other in moved:
                    torch._check(symbols[other] == symbols[name])
                return [axis for axis, n in enumerate(found.shape) if shape[axis] != n]
    torch._check(symbols[name] == value)
    return []
