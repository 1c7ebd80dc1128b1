"""A stopped scatter, or a variant of it, from which any range of the result can be worked out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from strew import _core
from strew._types import DType, NumPyArray, Shape

# The most updates that are held at once, unless more than that reach one element.
_BATCH_UPDATES = 1 << 21
_BINS = 1 << 16


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """What the core settled on for a call. The fields with defaults are set only by variants."""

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
    ignores_sign_of_zero: bool = False
    ignores_nan_payloads: bool = False


@dataclass(frozen=True, slots=True)
class Variant:
    """A named way to depart from a call: keywords of `Replay`, and fields of `Rules`."""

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
    """Some elements before and after a kernel ran, and the updates that reach them, in order."""

    old: NumPyArray
    got: NumPyArray
    updates: NumPyArray
    # For each update, its element's place in `old`.
    slots: NumPyArray

    def only(self, chosen: NumPyArray) -> "Batch":
        """Return the elements that a mask chooses."""
        kept = chosen[self.slots]
        slots = (np.cumsum(chosen) - 1)[self.slots[kept]]
        return Batch(self.old[chosen], self.got[chosen], self.updates[kept], slots)

    def count(self, chosen: NumPyArray | None = None) -> NumPyArray:
        """Return how many updates, or how many of the chosen ones, reach each element."""
        slots = self.slots if chosen is None else self.slots[chosen]
        return np.bincount(slots, minlength=self.old.size)


class Model:
    """Valid only while its call is stopped."""

    def __init__(
        self, call: _core.PendingCall, dtype: DType, column_major: bool, variant: Variant
    ) -> None:
        self._call = call
        self._column_major = column_major
        self._is_unchecked = "unchecked" in variant.addressing
        self.dtype = dtype
        self.replay = _core.Replay(call, column_major, **variant.addressing)
        self.rules = Rules(**self.replay.rules() | dict(variant.arithmetic))

    def varied(self, variant: Variant) -> "Model":
        """Return the model of a kernel that departs from the call in this way."""
        return Model(self._call, self.dtype, self._column_major, variant)

    def refusal(self) -> str | None:
        """Return the error for the first index that is refused, if any is."""
        if self._is_unchecked:
            return None
        try:
            self.replay.check()
        except IndexError as error:
            return str(error)
        return None

    def ranges(self, begin: int, end: int) -> Iterator[tuple[int, int]]:
        """Cut a range of elements into those whose updates make one batch."""
        if end - begin <= 1 or math.prod(self.rules.updates_shape) <= _BATCH_UPDATES:
            yield begin, end
            return
        width = -((begin - end) // _BINS)
        totals = np.cumsum(self.replay.count(begin, end, width))
        first = 0
        while first < totals.size:
            done = totals[first - 1] if first else 0
            last = int(np.searchsorted(totals, done + _BATCH_UPDATES, side="right"))
            low, high = begin + first * width, min(begin + max(last, first + 1) * width, end)
            yield from [(low, high)] if last > first else self.ranges(low, high)
            first = max(last, first + 1)

    def read_x(self, begin: int, end: int) -> NumPyArray:
        """Return a range of the starting values."""
        values = np.zeros(end - begin, self.dtype)
        if not self.rules.starts_from_zeros:
            self.replay.read_x(begin, values)
        return values

    def read_updates(self, positions: NumPyArray) -> NumPyArray:
        """Return the updates at these positions."""
        values = np.empty(positions.size, self.dtype)
        self.replay.read_updates(positions, values)
        return values

    def fold(
        self, old: NumPyArray, slots: NumPyArray, updates: NumPyArray, **changes: Any
    ) -> NumPyArray:
        """Return what the call's arithmetic, with these changes, makes of values of any dtype."""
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
