"""Scatters and gathers that pair elements as a given call does. Derivatives are made of them."""

import functools
import math
from typing import Any

import numpy as np

from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._table import OPERATORS
from strew._types import Array, DType, Shape

COUNT = np.dtype(np.int32)

_FLOAT32 = np.dtype(np.float32)
_FLOAT32_INTEGERS = 2**24
_INFINITIES = (-math.inf, math.inf)

# A long sum would soon outgrow the precision of these.
_WIDER = {"float32": "float64", "complex64": "complex128"}


def filled(fw: Framework, shape: Shape, value: float, dtype: DType, like: Array) -> Array:
    """Return an array that holds `value` throughout."""
    return fw.full(tuple(shape), np.array(value, dtype), like)


def choose(fw: Framework, condition: Array, array: Array, otherwise: float = 0) -> Array:
    """Return `array` where `condition` holds. Unlike a product, this stops NaN and infinity."""
    return fw.where(condition, array, filled(fw, (), otherwise, fw.dtype(array), array))


def accumulator_for_derivatives(operation: Operation) -> str | None:
    """Return "exact" for an exact sum, or None. Gathers carry it too, for their transposes."""
    is_sum = operation.op in (None, "add", "sub", "mean")
    return "exact" if is_sum and operation.accumulator == "exact" else None


def accumulator_for_long_sums(operation: Operation, dtype: DType) -> str | None:
    """Return the accumulator of a sum whose terms may be very many, such as a whole segment."""
    return accumulator_for_derivatives(operation) or _WIDER.get(dtype.name)


def sum_along(fw: Framework, operation: Operation, array: Array, axis: int) -> Array:
    """Sum in order, down to an extent of 1. A framework's own sum may vary with its threads."""
    dtype, shape = fw.dtype(array), tuple(array.shape)
    accumulator = accumulator_for_long_sums(operation, dtype)
    total = Operation("scatter", "add", axis, bounds="drop", accumulator=accumulator)
    zeros = filled(fw, (*shape[:axis], 1, *shape[axis + 1 :]), 0, dtype, array)
    return fw.apply(total, zeros, (filled(fw, (shape[axis],), 0, COUNT, array),), (array,))


def repeat_along(
    fw: Framework, operation: Operation, array: Array, axis: int, extent: int
) -> Array:
    """Broadcast an axis of extent 1 by a gather, so that its gradient is strew's ordered sum."""
    index = filled(fw, (extent,), 0, COUNT, array)
    accumulator = accumulator_for_derivatives(operation)
    gather = Operation("gather", axis=axis, bounds="drop", accumulator=accumulator)
    return fw.apply(gather, array, (index,), ())


class IndexMap:
    """Which element of `x` each element of one call's *selection* goes to, or comes from.

    The selection is a gather's result, or a scatter's updates once they are broadcast. A *table* is
    any array of the shape of `x`. Of `x` and the updates, only the shapes are kept.

    For `scatter(x, [2, 0, 2], updates, "add")` on four elements, `gather([a, b, c, d])` is
    `[c, a, c]`, `total([p, q, r])` is `[q, 0, p + r, 0]`, and `untouched()` is True at 1 and 3.
    """

    def __init__(
        self,
        fw: Framework,
        operation: Operation,
        x_shape: Shape,
        indices: Arrays,
        updates_shape: Shape | None,
        like: Array,
    ) -> None:
        self.fw = fw
        self.order = operation.order
        self._like = like
        self._x_shape = tuple(x_shape)
        self._updates_shape = () if updates_shape is None else tuple(updates_shape)
        self._indices = indices
        if operation.along is None and updates_shape is not None:
            # An empty array tells the shape of the updates, even where that is symbolic.
            self._indices += (filled(fw, (*updates_shape, 0), 0, COUNT, like),)
        along = operation.along or (operation.name, operation.op)
        self._form = OPERATORS[along[0]].form
        accumulator = accumulator_for_derivatives(operation)
        self._common = operation.replace(
            along=along, accumulator=accumulator, include_self=True, nan=None, fill=None, scale=None
        )
        self._gather = self._common.replace(
            name="at.get" if self._form == "key" else "gather", op=None
        )

    @functools.cached_property
    def shape(self) -> Shape:
        """The shape of the selection."""
        return tuple(self.fw.infer(self._gather, self.table(0, COUNT), self._indices, ())[0])

    def table(self, value: float, dtype: DType) -> Array:
        """Return an array shaped like `x` that holds `value` throughout."""
        return filled(self.fw, self._x_shape, value, dtype, self._like)

    def selection(self, value: float, dtype: DType) -> Array:
        """Return `value` in the smallest shape that `scatter` takes as a whole selection."""
        defines_window = self._form in ("windows", "cache")
        shape = self.shape if defines_window else (1,) * self._common.mapped
        return filled(self.fw, shape, value, dtype, self._like)

    def numbers(self, selection: Array) -> Array:
        """Return 1, 2, 3 and so on, in the shape of `selection`."""
        shape = tuple(selection.shape)
        return self.fw.arange(math.prod(shape), selection).reshape(shape) + 1

    def gather(self, table: Array) -> Array:
        """Read a selection from `table`. What the call skips is 0."""
        return self.fw.apply(self._gather, table, self._indices, ())

    def scatter(self, table: Array, selection: Array, op: str, **fields: Any) -> Array:
        """Fold `selection` into `table`, in the call's order."""
        operation = self._common.replace(name="at" if self._form == "key" else "scatter", op=op)
        return self.fw.apply(operation.replace(**fields), table, self._indices, (selection,))

    def total(self, selection: Array, **fields: Any) -> Array:
        """Return, for each element of `x`, the sum of what `selection` sends there."""
        return self.scatter(self.table(0, self.fw.dtype(selection)), selection, "add", **fields)

    def untouched(self) -> Array:
        """Return a bool array shaped like `x`: True where no update was applied."""
        flag = np.dtype(np.bool_)
        return self.scatter(self.table(True, flag), self.selection(False, flag), "set")

    def valid_mask(self) -> Array:
        """Return a bool array shaped like the selection: False where the index was skipped."""
        return self.gather(self.table(True, np.dtype(np.bool_)))

    def fit(self, updates: Array, *, differentiated: bool = False) -> Array:
        """Return the selection that the call makes of `updates`, by cutting or broadcasting."""
        if self.fw.is_empty(self.shape):
            return filled(self.fw, self.shape, 0, self.fw.dtype(updates), self._like)
        aligned = self._aligned()
        updates = updates.reshape(aligned)
        if any(self.fw.surely(own > n) for own, n in zip(aligned, self.shape, strict=True)):
            updates = updates[tuple(slice(extent) for extent in self.shape)]
        if not differentiated:
            return self.fw.broadcast_to(updates, self.shape)
        for axis in self._stretched():
            updates = repeat_along(self.fw, self._common, updates, axis, self.shape[axis])
        return updates

    def unfit(self, selection: Array) -> Array:
        """Do the transpose of `fit`: sum the axes that it broadcast, and pad those that it cut."""
        # Asking for the shape would cost a call.
        self.shape = tuple(selection.shape)
        if self._is_shape_of(selection, self._updates_shape):
            return selection
        if self.fw.is_empty(self.shape):
            return filled(self.fw, self._updates_shape, 0, self.fw.dtype(selection), self._like)
        for axis in self._stretched():
            selection = sum_along(self.fw, self._common, selection, axis)
        if not self._is_shape_of(selection, self._aligned()):
            selection = self.fw.pad(selection, self._aligned())
        return selection.reshape(self._updates_shape)

    def _aligned(self) -> Shape:
        """Return the shape of the updates at the selection's rank, by adding or dropping 1s."""
        mapped = self._common.mapped
        own = self._updates_shape[mapped:]
        missing = len(self.shape) - mapped - len(own)
        return (*self._updates_shape[:mapped], *(1,) * missing, *own[max(-missing, 0) :])

    def _stretched(self) -> list[int]:
        pairs = enumerate(zip(self._aligned(), self.shape, strict=True))
        surely = self.fw.surely
        return [axis for axis, (own, n) in pairs if surely(own == 1) and not surely(n <= 1)]

    def _is_shape_of(self, array: Array, shape: Shape) -> bool:
        pairs = zip(array.shape, shape, strict=False)
        return len(array.shape) == len(shape) and all(self.fw.surely(a == b) for a, b in pairs)


class IndexMapWithoutNans(IndexMap):
    """The map of a scatter under `nan="skip"`, in which a NaN update goes nowhere."""

    def __init__(
        self,
        fw: Framework,
        operation: Operation,
        x_shape: Shape,
        indices: Arrays,
        updates: Array,
        like: Array,
    ) -> None:
        super().__init__(fw, operation, x_shape, indices, updates.shape, like)
        fitted = self.fit(fw.stop_gradient(updates))
        self._takes_part = fitted == fitted

    def gather(self, table: Array) -> Array:
        """Read a selection from `table`. What takes no part is 0."""
        return choose(self.fw, self._takes_part, super().gather(table))

    def scatter(self, table: Array, selection: Array, op: str, **fields: Any) -> Array:
        """Fold `selection` into `table`, except where the call's own update was NaN."""
        fw, dtype = self.fw, self.fw.dtype(selection)
        if op != "set":
            kept = choose(fw, self._takes_part, selection, _identity(op, dtype))
            return super().scatter(table, kept, op, **fields)
        winners = super().scatter(self.table(0, dtype), choose(fw, self._is_last, selection), "add")
        return fw.where(self.untouched(), table, winners)

    def untouched(self) -> Array:
        """Return a bool array shaped like `x`: True where no update was applied."""
        return ~self.total(self._takes_part)

    @functools.cached_property
    def _is_last(self) -> Array:
        """Where an update is its element's last that is not NaN."""
        # Only floats can be skipped, so each update's number is set as two float32 digits.
        fw, numbers, is_last = self.fw, self.numbers(self._takes_part), self._takes_part
        high = numbers // _FLOAT32_INTEGERS
        for digit in (high, numbers - high * _FLOAT32_INTEGERS):
            marks = choose(fw, self._takes_part, fw.astype(digit, _FLOAT32), math.nan)
            last = super().scatter(self.table(0, _FLOAT32), marks, "set", nan="skip")
            is_last = is_last & (super().gather(last) == marks)
        return is_last


def _identity(op: str, dtype: DType) -> float:
    if op in ("min", "max"):
        ends = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind == "i" else _INFINITIES
        return ends[op == "min"]
    return 1 if op in ("mul", "div") else 0
