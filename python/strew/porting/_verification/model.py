"""Computes any range of a stopped scatter's result, as called or with a known fault."""

import copy
import mmap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from strew import _core
from strew._types import DType, NumPyArray, Shape
from strew.porting._floats import rounds
from strew.porting._verification import spill
from strew.porting._verification.routing import Routing


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """A call's options, as the core resolved them. Only variants set the fields with defaults."""

    op: str
    negative: str
    bounds: str
    refuses_negative: bool
    flat_bounds: bool
    accumulator: str
    include_self: bool
    nan: str
    replaces_stored_nan: bool
    # The call rounds each weighted update, which a kernel with a fused multiply-add does not.
    updates_are_products: bool
    index_type: str | None
    updates_shape: Shape
    order: Literal["serial", "reversed", "x last"] = "serial"
    starts_from_zeros: bool = False
    flushes_subnormals: bool = False
    zeroes_nan: bool = False
    ignores_sign_of_zero: bool = False
    ignores_nan_payloads: bool = False

    @property
    def only_selects(self) -> bool:
        """Whether each result is the old value or one of the updates."""
        return self.op in ("set", "min", "max")


@dataclass(frozen=True, slots=True)
class Variant:
    """A named way to depart from a call.

    `addressing` holds keywords of `Replay`, and `arithmetic` fields of `Rules`, as in
    `Variant("added instead of set", arithmetic={"op": "add"})`. `a & b` departs in both ways.
    """

    name: str = ""
    addressing: Mapping[str, Any] = field(default_factory=dict)
    arithmetic: Mapping[str, Any] = field(default_factory=dict)

    def __and__(self, other: "Variant") -> "Variant":
        return Variant(
            f"{self.name} and {other.name}",
            {**self.addressing, **other.addressing},
            {**self.arithmetic, **other.arithmetic},
        )


@dataclass(frozen=True, slots=True)
class Batch:
    """Some elements before and after a kernel ran, and the updates that reach them, in order.

    Update `i` goes to element `slots[i]`. With `old` [10, 20], `updates` [1, 2, 3] and `slots`
    [1, 0, 1], a right sum leaves `got` as [12, 24].
    """

    old: NumPyArray
    got: NumPyArray
    updates: NumPyArray
    slots: NumPyArray

    @classmethod
    def of_one(cls, old: NumPyArray, got: NumPyArray, updates: NumPyArray) -> "Batch":
        """Return the batch of a single element, whose updates may be more than memory holds."""
        return cls(old, got, updates, np.broadcast_to(np.intp(0), updates.shape))

    def pieces(self, chosen: NumPyArray) -> Iterator[tuple[NumPyArray, "Batch"]]:
        """Yield the elements that a mask chooses, a few at a time: their slots, and a batch."""
        places = np.flatnonzero(chosen)
        if self.old.size == 1 or not places.size:
            yield from [(places, self)] * places.size
            return
        counts = self.count()[places]
        ends = np.cumsum(counts)
        numbers = (ends + np.arange(places.size)) // spill.SLICE_UPDATES
        # The updates of the other elements are sorted to the end.
        piece_of = np.full(self.old.size, numbers[-1] + 1, np.min_scalar_type(numbers[-1] + 1))
        piece_of[places] = numbers
        order = np.argsort(piece_of[self.slots], kind="stable")
        ranks = np.cumsum(chosen) - 1
        firsts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        for first, last in zip(firsts, [*firsts[1:], places.size], strict=True):
            kept, own = order[ends[first] - counts[first] : ends[last - 1]], places[first:last]
            slots = ranks[self.slots[kept]] - first
            yield own, Batch(self.old[own], self.got[own], self.updates[kept], slots)

    def updates_of(self, place: int) -> NumPyArray:
        """Return the updates of one element."""
        if self.old.size == 1:
            return self.updates
        own = (updates[slots == place] for slots, updates in self.parts())
        return spill.joined(own, self.updates.dtype)

    def parts(self) -> Iterator[tuple[NumPyArray, NumPyArray]]:
        """Yield the slots and the updates in slices of bounded length."""
        return ((self.slots[part], self.updates[part]) for part in spill.slices(self.slots.size))

    def converted(self, convert: Callable[[NumPyArray], NumPyArray]) -> "Batch":
        """Return the batch with an elementwise function applied to all its values."""
        old, got = convert(self.old), convert(self.got)
        if old.size > 1:
            return Batch(old, got, convert(self.updates), self.slots)
        updates = spill.joined(map(convert, spill.parts_of(self.updates)), old.dtype)
        return Batch(old, got, updates, self.slots)

    def total(self, term: Callable[[NumPyArray, NumPyArray], NumPyArray]) -> NumPyArray:
        """Return, for each element, the float64 sum of `term(slots, updates)` over its updates."""
        totals = np.zeros(self.old.size)
        for slots, updates in self.parts():
            totals += np.bincount(slots, term(slots, updates), self.old.size)
        return totals

    def count(self) -> NumPyArray:
        """Return how many updates reach each element."""
        if self.old.size == 1:
            return np.array([self.slots.size])
        return np.bincount(self.slots, minlength=self.old.size)


class Model:
    """A stopped scatter: its `rules`, its `routing`, and the arithmetic of its `fold`.

    A model is valid only inside `Call.observe`. `maps` are the files behind the call's arrays.
    """

    def __init__(
        self,
        call: _core.PendingCall,
        dtype: DType,
        column_major: bool,
        maps: Sequence[mmap.mmap] = (),
    ) -> None:
        self._call = call
        self._column_major = column_major
        self._is_unchecked = False
        self.dtype = dtype
        self.replay = _core.Replay(call, column_major)
        self.rules = Rules(**self.replay.rules())
        self.routing = Routing(self.replay, dtype, maps)
        # Shared by all variants, so that those which address alike have the same `Routing`.
        self._routings: dict[object, Routing] = {}

    def varied(self, variant: Variant) -> "Model":
        """Return the model of a kernel that departs from this one as `variant` says."""
        model = copy.copy(self)
        model.rules = replace(self.rules, **variant.arithmetic)
        if variant.addressing:
            model._is_unchecked = "unchecked" in variant.addressing
            model.replay = _core.Replay(self._call, self._column_major, **variant.addressing)
            if model.replay.deviates_in_range or not self.routing.is_in_range:
                model.routing = self._routings.setdefault(
                    tuple(variant.addressing.items()), replace(self.routing, replay=model.replay)
                )
        return model

    def refusal(self) -> str | None:
        """Return the error for the first index that is refused, if any is."""
        if self._is_unchecked or (self.replay.lookup_count and self.routing.is_in_range):
            return None
        try:
            self.replay.check()
        except IndexError as error:
            return str(error)
        return None

    def read_x(self, begin: int, end: int) -> NumPyArray:
        """Return a range of the starting values."""
        values = np.zeros(end - begin, self.dtype)
        if not self.rules.starts_from_zeros:
            self.replay.read_x(begin, values)
        return values

    def without_skipped_nans(self, batch: Batch) -> Batch:
        """Return a batch without the updates that are skipped for being NaN."""
        if self.rules.nan != "skip" or not rounds(self.dtype):
            return batch
        if batch.old.size == 1:
            numbers = (updates[~np.isnan(updates)] for _, updates in batch.parts())
            return Batch.of_one(batch.old, batch.got, spill.joined(numbers, self.dtype))
        kept = ~np.isnan(batch.updates)
        return Batch(batch.old, batch.got, batch.updates[kept], batch.slots[kept])

    def fold(
        self, old: NumPyArray, slots: NumPyArray, updates: NumPyArray, **changes: Any
    ) -> NumPyArray:
        """Return `old` with the updates folded in, by the call's rules with these `changes`."""
        rules = replace(self.rules, **changes) if changes else self.rules
        if rules.order == "reversed":
            slots, updates = slots[::-1], updates[::-1]
        if rules.order == "x last":
            op = {"sub": "add", "div": "mul"}.get(rules.op, rules.op)
            updates = self.fold(old, slots, updates, op=op, include_self=False, order="serial")
            slots = np.arange(old.size)
        values = old.copy()
        arithmetic = rules.op, rules.accumulator, rules.include_self, rules.nan
        self.replay.fold(values, slots, updates, *arithmetic, rules.replaces_stored_nan)
        return values
