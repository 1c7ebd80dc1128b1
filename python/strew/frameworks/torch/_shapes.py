"""The shape of a result, where the extents of the arguments may be symbolic.

The rules stand in C++, which knows only numbers. So it is asked about an example, and then about
one in which a symbol has another value: the extents that move with it are that symbol.
"""

import functools
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import torch

from strew._arrays import dtype_of
from strew._core import Plan
from strew._dispatch import native
from strew._framework import Arrays, Spec
from strew._operation import ELLIPSIS, INDEX, Operation, Outline
from strew._table import OPERATORS
from strew._types import Array

_Example: TypeAlias = dict[str, int]
_Ask: TypeAlias = Callable[[_Example], Outline]

_REFUSALS = (IndexError, ValueError)
# An extent of 0 or 1 changes the rules, which is why PyTorch never gives one a symbol.
_LEAST = 2

_remembered_outline = functools.lru_cache(maxsize=1024)(native.outline)


def outline(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Outline:
    """Do `native.outline` for tensors."""
    arrays = (x, *indices, *values)

    def ask(example: _Example) -> Outline:
        def number(extent: Any) -> Any:
            return example[str(extent)] if isinstance(extent, torch.SymInt) else extent

        def spec(array: Array) -> Spec | Plan:
            if isinstance(array, Plan):
                return array
            dtype = array.dtype if isinstance(array, Spec) else dtype_of(array)
            return Spec(tuple(map(number, array.shape)), dtype)

        known = operation.replace(size=number(operation.size)) if example else operation
        # The cache would keep a plan alive.
        find = native.outline if Plan in map(type, indices) else _remembered_outline
        return find(known, spec(x), (*map(spec, indices),), (*map(spec, values),))

    extents = [operation.size, *(extent for array in arrays for extent in array.shape)]
    if torch.SymInt not in map(type, extents):
        return ask({})
    keeps_shape = bool(values) or operation.name.endswith("softmax")
    if not keeps_shape and operation.name in OPERATORS:
        for axis in _sliced_axes(operation):
            with suppress(IndexError):
                int(x.shape[axis])  # What a slice leaves of an extent does not simply follow it.
    symbols = {str(extent): extent for extent in extents if isinstance(extent, torch.SymInt)}
    example, found = _find_example(ask, symbols, extents)
    if keeps_shape:
        return found._replace(shape=tuple(x.shape))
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
) -> tuple[_Example, Outline]:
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
    ask: _Ask, example: _Example, found: Outline, name: str, symbols: dict[str, Any]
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
