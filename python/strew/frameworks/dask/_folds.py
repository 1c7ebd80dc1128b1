"""One op over updates that come a block at a time.

A block gives a *part*, and the parts give a *state*, from which the result follows. A state is a
tuple of arrays with a row for each slice of the table: its values, and then how many updates each
has had. Those counts have one column, unless NaNs are skipped. Counting takes a pass of its own, so
a fold that needs only to tell the empty segments counts only where its values leave a doubt.
"""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from strew import _core
from strew._dispatch.call import call
from strew._inference import Spec, infer
from strew._operation import Operation
from strew._types import DType, NumPyArray
from strew.frameworks.dask._blocks import deal

State: TypeAlias = tuple[NumPyArray, ...]


def _keywords(rules: Operation) -> dict[str, Any]:
    names = "negative", "bounds", "threads", "backend", "nan"
    return {name: getattr(rules, name) for name in names}


def converted(rules: Operation, values: NumPyArray, dtype: DType) -> NumPyArray:
    """Convert numbers as strew's own calls do."""
    if values.dtype == dtype:
        return values
    result = np.empty(values.shape, dtype)
    _core.convert_numbers(rules, result, values)
    return result


def _counted(rules: Operation, rows: NumPyArray) -> NumPyArray:
    """Return the columns that need counts of their own."""
    return rows if rules.nan == "skip" else rows[:, :1]


@dataclass
class Updates:
    """A matrix with an id for each row, for a table of `size` rows, under the given `rules`.

    Rows that are not consecutive in the data have their `positions`.
    """

    rules: Operation
    size: int
    ids: NumPyArray
    rows: NumPyArray
    positions: NumPyArray | None = None

    def reduce(self, op: Any, rows: NumPyArray, out: NumPyArray | None = None) -> Any:
        """Return `segment_reduce` of `rows` by these ids."""
        keywords = _keywords(self.rules)
        return call("segment_reduce", None, self.ids, rows, op, out, size=self.size, **keywords)

    def fold(self, op: str | None) -> NumPyArray:
        """Return the result of `op` in the dtype of the rows."""
        table = np.empty((self.size, self.rows.shape[1]), self.rows.dtype)
        self.reduce(op, self.rows, table)
        return table

    @functools.cached_property
    def counts(self) -> NumPyArray:
        """How many take part. Counting also checks the ids."""
        counts: NumPyArray = self.reduce("count", _counted(self.rules, self.rows))
        return counts

    def as_if_counted(self, count: int) -> NumPyArray:
        """Return `count` in place of each of the `counts`."""
        return np.broadcast_to(count, (self.size, _counted(self.rules, self.rows).shape[1]))


def _words(values: NumPyArray) -> NumPyArray:
    """Return the bits of each element of a dense array, along a new last axis."""
    return values[..., None].view(f"u{min(values.itemsize, 8)}")


def _has_negative_zero(values: NumPyArray) -> bool:
    """Return whether any real or imaginary part is -0, whose bits are the least integer."""
    parts = (values.real, values.imag) if values.dtype.kind == "c" else (values,)
    integer = np.dtype(f"i{parts[0].itemsize}")
    return any(part.view(integer).min(initial=0) == np.iinfo(integer).min for part in parts)


def _reached(counts: NumPyArray) -> NumPyArray:
    """Return the number of each entry, or -1 if it has had no update."""
    return np.where(counts.ravel() > 0, np.arange(counts.size), -1)


def _as_updates(rules: Operation, states: Sequence[State]) -> Updates:
    """Return states as updates, one after another, to a table with a row for each count."""
    size = states[0][1].size
    ids = np.concatenate([_reached(state[1]) for state in states])
    rows = np.concatenate([state[0].reshape(size, -1) for state in states])
    return Updates(rules.replace(negative="drop", nan=None), size, ids, rows)


def _counts(states: Sequence[State]) -> NumPyArray:
    return functools.reduce(np.add, (state[1] for state in states))


@dataclass(frozen=True)
class Fold(ABC):
    """`operation` is a scatter into elements of `dtype`, with the rules of the `Updates`."""

    operation: Operation
    dtype: DType

    @property
    def element_bytes(self) -> int:
        """The size of the state of one element."""
        return self.dtype.itemsize

    @property
    def is_stateless(self) -> bool:
        """Whether an element is all of its own state, so that it may take updates piecemeal."""
        return False

    @abstractmethod
    def prepare(self, updates: Updates) -> State:
        """Return the part of one block."""

    @abstractmethod
    def advance(self, state: State | None, part: State, may_overwrite: bool) -> State:
        """Return the state after one more block, perhaps in the memory of the one before."""

    @abstractmethod
    def finish(self, x: NumPyArray, state: State) -> None:
        """Write the results to a dense matrix, wherever an update has taken part."""

    def cut(self, part: State, edges: NumPyArray) -> list[State]:
        """Return the part of each piece of the table."""
        return [tuple(each[a:b] for each in part) for a, b in itertools.pairwise(edges)]

    def table(self, state: State) -> NumPyArray:
        """Return the results, and 0 where there is none."""
        x = np.zeros(state[0].shape[:2], self.dtype)
        self.finish(x, state)
        return x


class OrderFree(Fold):
    """A fold whose parts are states, which may be merged in any tree that keeps their sequence."""

    @abstractmethod
    def merge(self, states: Sequence[State]) -> State:
        """Return the state of consecutive runs of blocks."""

    def advance(self, state: State | None, part: State, may_overwrite: bool) -> State:
        return part if state is None else self.merge([state, part])


class _Count(OrderFree):
    def prepare(self, updates: Updates) -> State:
        return updates.counts[:, :0], updates.counts

    def merge(self, states: Sequence[State]) -> State:
        return states[0][0], _counts(states)

    def finish(self, x: NumPyArray, state: State) -> None:
        np.copyto(x, state[1], where=state[1] > 0)


class _Associative(OrderFree):
    """An op that takes the results of the blocks as its updates."""

    @property
    def is_stateless(self) -> bool:
        return self.operation.include_self

    @property
    def _op(self) -> str | None:
        return "add" if self.operation.op == "sub" else self.operation.op

    def prepare(self, updates: Updates) -> State:
        values, nothing = (
            updates.fold(self._op),
            Updates(updates.rules, 1, updates.ids[:0], updates.rows[:0, :1]),
        )
        # An empty sum or product changes no old value.
        is_neutral = self.operation.include_self and self._op in ("add", "mul")
        if is_neutral or (_words(values) != _words(nothing.fold(self._op))).any(-1).all():
            return values, updates.as_if_counted(1)
        return values, updates.counts

    def merge(self, states: Sequence[State]) -> State:
        op, states = ("set", states[::-1]) if self._op == "first" else (self._op, states)
        merged, counts = states[0]
        for values, more in states[1:]:
            both = call("scatter", merged[None], 0, values, op, threads=self.operation.threads)[0]
            for alone, other in ((merged, more), (values, counts)):
                if not other.all():
                    np.copyto(both, alone, where=other == 0)
            merged, counts = both, np.logical_or(counts, more)
        return merged, counts

    def finish(self, x: NumPyArray, state: State) -> None:
        updates, own = _as_updates(self.operation, [state]), self.operation
        rows, op = x.reshape(updates.rows.shape), own.op if own.include_self else "set"
        keywords = _keywords(own.replace(negative="drop"))
        call("scatter", rows, updates.ids, updates.rows, op, out=rows, **keywords)


class _Position(OrderFree):
    """Its state goes on with the positions of the extremes, and the number of ids so far."""

    @property
    def _ops(self) -> tuple[str, str]:
        op = str(self.operation.op)
        return op.removeprefix("arg"), op

    @property
    def element_bytes(self) -> int:
        return self.dtype.itemsize + np.dtype(np.int64).itemsize

    def prepare(self, updates: Updates) -> State:
        extremes, positions = updates.reduce(self._ops, updates.rows)
        if updates.positions is None:
            return extremes, positions >= 0, positions, np.array(len(updates.ids))
        return extremes, positions >= 0, np.append(updates.positions, -1)[positions], np.array(0)

    def merge(self, states: Sequence[State]) -> State:
        starts = np.cumsum([0, *(state[3] for state in states)])
        positions = np.stack([state[2] + at for state, at in zip(states, starts, strict=False)])
        updates, shape = _as_updates(self.operation, states), positions.shape[1:]
        extremes, winners = (
            each.reshape(shape) for each in updates.reduce(self._ops, updates.rows)
        )
        return extremes, winners >= 0, positions.ravel()[winners], starts[-1]

    def finish(self, x: NumPyArray, state: State) -> None:
        np.copyto(x, state[2], where=state[1])


class _Carried(Fold):
    """A fold whose values are the very states of strew's reducers."""

    @property
    def element_bytes(self) -> int:
        return _core.state_bytes(self.operation, np.empty(0, self.dtype))

    def finish(self, x: NumPyArray, state: State) -> None:
        values, counts = state
        as_bytes = np.ascontiguousarray(values).view(np.uint8)
        _core.finish_states(self.operation, x, as_bytes, np.broadcast_to(counts, x.shape))


class _Total(_Carried, OrderFree):
    """A sum that never rounds: an exact one, or that of a mean of integers."""

    def prepare(self, updates: Updates) -> State:
        rules, size = updates.rules, updates.size
        slots = call(
            "gather",
            np.arange(size),
            updates.ids,
            fill_value=-1,
            **_keywords(rules.replace(nan=None)),
        )
        totals = np.empty((size, updates.rows.shape[1], self.element_bytes), np.uint8)
        _core.sum_into_totals(self.operation, totals, slots, updates.rows)
        return totals, updates.counts

    def merge(self, states: Sequence[State]) -> State:
        totals = states[0][0].copy()
        for others, _ in states[1:]:
            _core.merge_totals(self.operation, totals, others, np.empty(0, self.dtype))
        return totals, _counts(states)


@dataclass(frozen=True)
class Ordered(_Carried):
    """A fold that rounds at every update. Its part is the ids, the counts and the updates."""

    running: DType

    @property
    def _is_fresh_product(self) -> bool:
        return self.operation.op == "mul" and not self.operation.include_self

    @property
    def prepares(self) -> bool:
        """Whether a block needs work that can be done ahead. If not, `advance` checks its ids."""
        return self.running != self.dtype or self.operation.op == "mean" or self._is_fresh_product

    @property
    def is_stateless(self) -> bool:
        return self.operation.include_self and not self.prepares

    def start(self, x: NumPyArray) -> State:
        """Return the state before any update, in which the old values may take part."""
        if self.operation.include_self:
            values = converted(self.operation, x, self.running)
        else:  # -0 adds nothing to any number.
            values = -np.zeros(x.shape, self.running)
        return values, np.zeros(_counted(self.operation, x).shape, np.int64)

    def prepare(self, updates: Updates) -> State:
        counts = updates.counts if self.prepares else updates.as_if_counted(0)
        return updates.ids, counts, converted(self.operation, updates.rows, self.running)

    def cut(self, part: State, edges: NumPyArray) -> list[State]:
        ids, counts, rows = part
        order, keys, cuts = deal(self.operation, ids[:, None], (edges,))
        rows = call("gather", rows, order, threads=self.operation.threads)
        spans = zip(itertools.pairwise(cuts), itertools.pairwise(edges), strict=True)
        return [(keys[a:b], counts[first:last], rows[a:b]) for (a, b), (first, last) in spans]

    def advance(self, state: State | None, part: State, may_overwrite: bool) -> State:
        ids, counts, rows = part
        own = self.operation
        before, so_far = state or self.start(np.empty((len(counts), rows.shape[1]), self.dtype))
        fold = functools.partial(
            call, "scatter", before, ids, rows, "add" if own.op == "mean" else own.op,
            accumulator="element", **_keywords(own),
        )  # fmt: skip
        # A product starts from its first update, since even 1 changes some complex numbers.
        is_new = self._is_fresh_product and (counts > 0) & (so_far == 0)
        fresh = fold(include_self=False) if np.any(is_new) else None
        after = fold(out=before if may_overwrite else None)
        if fresh is not None:
            np.copyto(after, fresh, where=is_new)
        if self.prepares:
            return after, so_far + counts
        # Only a sum of -0s looks like an empty one.
        if not own.include_self and _has_negative_zero(after) and _has_negative_zero(rows):
            return after, so_far + Updates(own, len(after), ids, rows).counts
        return after, so_far

    def finish(self, x: NumPyArray, state: State) -> None:
        values, counts = state
        if not self.prepares:
            counts = counts + (_words(values) != _words(self.start(x)[0])).any(-1)
        super().finish(x, (values, counts))


def fold_for(
    rules: Operation, op: str, dtype: DType, accumulator: str | None, include_self: bool = False
) -> Fold:
    """Return the fold that gives the bits of a scatter by `op`, or a count or a position."""
    operation = rules.replace(op=op, accumulator=accumulator or "auto", include_self=include_self)
    if op == "count":
        return _Count(operation, np.dtype(np.int64))
    if op in ("argmin", "argmax"):
        return _Position(operation, dtype)
    rounds = ("float" in dtype.name or dtype.kind == "c") and op in ("add", "sub", "mul", "div")
    if not rounds and op != "mean":
        return _Associative(operation, dtype)
    if accumulator == "exact" or dtype.kind in "iu":
        return _Total(operation, dtype)
    element = Spec((1,), dtype)
    running = infer(operation, element, [Spec((1,), np.dtype(np.int64))], [element]).running
    return Ordered(operation, dtype, np.dtype(running))
