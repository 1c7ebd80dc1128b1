"""What the tasks do when the table travels. Each column of blocks has a table of its own."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from strew import _core
from strew._dispatch.call import call
from strew._operation import Operation
from strew._types import NumPyArray, Shape
from strew.frameworks.dask._blocks import (
    Place,
    Routing,
    checked,
    naming_bad_indices,
    rows_of,
    slices_of,
    unmasked,
)
from strew.frameworks.dask._folds import Fold, Ordered, OrderFree, State, Updates
from strew.frameworks.dask._statistics import Softmax, Statistic, TwoPass, as_stack

States: TypeAlias = Sequence[State]
Tables: TypeAlias = Sequence[NumPyArray]


def rules_of_blocks(rules: Operation, is_nd: bool) -> Operation:
    """Return the rules for the ids of `Updates`, where a tuple is the number of a slice, or -1."""
    return rules.replace(negative="drop") if is_nd else rules


def _updates(routing: Routing, place: Place, index: NumPyArray, block: NumPyArray) -> Updates:
    rows, rules = rows_of(routing, place, index, block), routing.rules
    size = math.prod(routing.extents)
    if routing.is_nd:
        numbers = np.arange(size).reshape(routing.extents)
        policies: dict[str, Any] = {"negative": rules.negative, "bounds": rules.bounds}
        index = call("gather_nd", numbers, index, fill_value=-1, threads=rules.threads, **policies)
    return Updates(rules_of_blocks(rules, routing.is_nd), size, index.reshape(-1), rows)


@dataclass(frozen=True)
class Pass:
    """One reading of the blocks. It has a state for each of its `folds`."""

    routing: Routing
    statistics: tuple[Statistic, ...]
    is_second: bool = False

    @functools.cached_property
    def two_pass(self) -> list[TwoPass]:
        """The statistics that need the second pass."""
        return [each for each in self.statistics if isinstance(each, TwoPass)]

    @functools.cached_property
    def folds(self) -> list[Fold]:
        """What this pass works out."""
        if self.is_second:
            return [each.second for each in self.two_pass]
        return [each.first if isinstance(each, TwoPass) else each for each in self.statistics]

    @functools.cached_property
    def second(self) -> "Pass":
        """The pass that follows this one."""
        return Pass(self.routing, self.statistics, is_second=True)

    @property
    def is_ordered(self) -> bool:
        """Whether the blocks must be taken one after another."""
        return any(isinstance(fold, Ordered) for fold in self.folds)

    @property
    def prepares(self) -> bool:
        """Whether a chain's blocks need work that can be done ahead."""
        are_ready = all(isinstance(fold, Ordered) and not fold.prepares for fold in self.folds)
        return self.is_second or self.routing.is_nd or not are_ready


def parts(own: Pass, updates: Updates, centres: Tables) -> States:
    """Return the part of `updates` for each fold. A second pass takes the centres."""
    if not own.is_second:
        return [fold.prepare(updates) for fold in own.folds]
    found = []
    for statistic, table in zip(own.two_pass, centres, strict=True):
        rules, terms = updates.rules.replace(nan=None), statistic.terms(updates, table)
        found.append(statistic.second.prepare(Updates(rules, updates.size, updates.ids, terms)))
    return found


def read(
    own: Pass, place: Place, index: NumPyArray, block: NumPyArray, centres: Tables = ()
) -> States:
    """Return the `parts` of one block."""
    index = unmasked(index)
    with naming_bad_indices(own.routing, place, index):
        return parts(own, _updates(own.routing, place, index, block), centres)


def read_pieces(
    own: Pass, edges: NumPyArray, place: Place, index: NumPyArray, *others: Any
) -> list[States]:
    """Return what `read` does, for each piece of the table."""
    whole = read(own, place, index, *others)
    if len(edges) == 2:
        return [whole]
    with naming_bad_indices(own.routing, place, unmasked(index)):
        pieces = (fold.cut(part, edges) for fold, part in zip(own.folds, whole, strict=True))
        return list(zip(*pieces, strict=True))


def read_and_advance(own: Pass, states: States | None, *blocks: Any) -> States | None:
    """Take blocks that need no work ahead into the states of a table of one piece.

    Each block is three arguments, as for `read`.
    """
    for first in range(0, len(blocks), 3):
        place, index, block = blocks[first : first + 3]
        whole = read(own, place, index, block)
        with naming_bad_indices(own.routing, place, unmasked(index)):
            states = advance(own, states, [whole], 0, may_overwrite=first > 0)
    return states


def start(own: Pass, x: NumPyArray, edges: NumPyArray, piece: int) -> States:
    """Return the state of one piece of a scatter in which `x` takes part."""
    rows = slices_of(own.routing, x)[edges[piece] : edges[piece + 1]]
    return [cast("Ordered", own.folds[0]).start(rows)]


def advance(
    own: Pass,
    states: States | None,
    pieces: Sequence[States],
    piece: int,
    may_overwrite: bool = False,
) -> States:
    """Take one more block into the states of one piece."""
    before = states or itertools.repeat(None)
    triples = zip(own.folds, before, pieces[piece], strict=False)
    return [fold.advance(state, part, may_overwrite) for fold, state, part in triples]


def join(*pieces: States) -> States:
    """Return the states of the whole table."""
    return [tuple(map(np.concatenate, zip(*own, strict=True))) for own in zip(*pieces, strict=True)]


def merge(own: Pass, *runs: States) -> States:
    """Return the states of consecutive runs of blocks."""
    pairs = zip(own.folds, zip(*runs, strict=True), strict=True)
    return [cast("OrderFree", fold).merge(states) for fold, states in pairs]


def centres(first: Pass, states: States) -> list[NumPyArray]:
    """Return what the second pass needs of the first."""
    pairs = zip(first.statistics, states, strict=True)
    return [each.first.table(state) for each, state in pairs if isinstance(each, TwoPass)]


def finish_scatter(own: Pass, x: NumPyArray, states: States) -> NumPyArray:
    """Return a block of the result."""
    rows = slices_of(own.routing, x).copy()
    own.folds[0].finish(rows, states[0])
    return rows.reshape(np.shape(x))


def finish_stack(own: Pass, shape: Shape, firsts: States, seconds: States = ()) -> NumPyArray:
    """Return a block of a stack of results, starting from what empty segments give."""
    routing, later = own.routing, iter(seconds)
    nothing = np.empty((0, math.prod(shape[1:])), routing.dtype)
    operation = as_stack(routing.operation).replace(axis=0, size=shape[0])
    stack: NumPyArray = _core.run(operation, nothing, (np.empty(0, np.int64),), ())
    for x, statistic, state in zip(stack, own.statistics, firsts, strict=True):
        if isinstance(statistic, TwoPass):
            statistic.finish(x, state, next(later))
        else:
            statistic.finish(x, state)
    return stack.reshape(len(stack), *shape)


def softmax_tables(own: Pass, maxima: Tables, seconds: States) -> list[NumPyArray]:
    """Return the maxima and the sums."""
    return [maxima[0], own.two_pass[0].second.table(seconds[0])]


def normalize(
    own: Pass, place: Place, index: NumPyArray, block: NumPyArray, tables: Tables
) -> NumPyArray:
    """Return one block of a softmax."""
    updates = _updates(own.routing, place, unmasked(index), block)
    return cast("Softmax", own.statistics[0]).normalize(updates, *tables).reshape(np.shape(block))


def gather(routing: Routing, place: Place, index: NumPyArray, x: NumPyArray) -> NumPyArray:
    """Return one block of a gather's result."""
    index, x = unmasked(index), checked(routing.dtype, x)
    with naming_bad_indices(routing, place, index):
        return np.asarray(_core.run(routing.operation.replace(axis=0), x, (index,), ()))
