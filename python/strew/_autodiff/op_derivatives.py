"""The derivative of each op, stated once for the forward and the reverse mode.

A scatter's tangent is `divide(of_x(x_dot) + index_map.total(of_updates(updates_dot)))`. The three
methods of `OpDerivative` act element by element, and so are their own transposes.
"""

import functools
from collections.abc import Callable

import numpy as np

from strew._autodiff.index_map import COUNT, IndexMap, choose
from strew._autodiff.products import Product
from strew._autodiff.scaled import Scaled
from strew._framework import Framework
from strew._inference import Inferred
from strew._types import Array, DType


def working_dtype(dtype: DType) -> DType:
    """Return a type that can hold a count or a long product, as the 16-bit floats cannot."""
    return np.dtype(np.float32) if dtype.itemsize < 4 else dtype


def widen(fw: Framework, array: Array) -> Array:
    """Return `array` in its `working_dtype`."""
    return fw.astype(array, working_dtype(fw.dtype(array)))


class OpDerivative:
    """The derivative of `add`, and the base of the others. Only non-linear ops read values."""

    linear = True
    #: Whether the methods round, and so take their arguments in the `working_dtype`.
    rounds = False

    def __init__(
        self,
        index_map: IndexMap,
        inferred: Inferred,
        x: Array,
        updates: Callable[[], Array],
        result: Array,
    ) -> None:
        self.fw = index_map.fw
        self.index_map = index_map
        self.inferred = inferred
        self.x = x
        self.updates = updates
        self.result = result

    def of_x(self, table: Array) -> Array:
        """Multiply by the partial derivative of the result with respect to `x`."""
        if self.inferred.include_self:
            return table
        return choose(self.fw, self.index_map.untouched(), table)

    def of_updates(self, selection: Array) -> Array:
        """Multiply by the partial derivative of each update's destination with respect to it."""
        return selection

    def divide(self, table: Array) -> Array:
        """Divide by what `of_x` and `of_updates` leave out: the count of a mean or of a tie."""
        return table

    def _share(self, table: Array, counts: Array) -> Array:
        return table / self.fw.astype(choose(self.fw, counts > 0, counts, 1), self.fw.dtype(table))


class _Sub(OpDerivative):
    def of_updates(self, selection: Array) -> Array:
        return -selection


class _Set(OpDerivative):
    def of_x(self, table: Array) -> Array:
        return self.index_map.scatter(
            table, self.index_map.selection(0, self.fw.dtype(table)), "set"
        )

    def of_updates(self, selection: Array) -> Array:
        # Numbered updates, set in the call's own order, show which of them win.
        fw, index_map, numbers = self.fw, self.index_map, self.index_map.numbers(selection)
        winners = index_map.scatter(index_map.table(0, fw.dtype(numbers)), numbers, "set")
        return choose(fw, index_map.gather(winners) == numbers, selection)


class _First(OpDerivative):
    def of_updates(self, selection: Array) -> Array:
        fw, index_map, numbers = self.fw, self.index_map, self.index_map.numbers(selection)
        start = index_map.table(0, fw.dtype(numbers))
        winners = index_map.scatter(start, numbers, "min", include_self=False)
        return choose(fw, index_map.gather(winners) == numbers, selection)


class _Mean(OpDerivative):
    rounds = True

    def divide(self, table: Array) -> Array:
        index_map = self.index_map
        start = index_map.table(self.inferred.self_count, COUNT)
        counts = index_map.scatter(start, index_map.selection(1, COUNT), "add")
        if self.inferred.divides_by_root:
            counts = self.fw.astype(counts, self.fw.dtype(table)) ** 0.5
        return self._share(table, counts)


class _Extreme(OpDerivative):
    """`min` and `max`: inputs that tie for the result, NaNs too, share its gradient equally."""

    linear = False
    rounds = True

    @functools.cached_property
    def _tied_updates(self) -> Array:
        updates, reached = self.updates(), self.index_map.gather(self.result)
        tied = updates == reached
        return tied if self.inferred.skips_nan else tied | (_is_nan(updates) & _is_nan(reached))

    @functools.cached_property
    def _update_counts(self) -> Array:
        return self.index_map.total(self.fw.astype(self._tied_updates, COUNT))

    @functools.cached_property
    def _tied_x(self) -> Array:
        if not self.inferred.include_self:
            return self._update_counts == 0
        return (self.x == self.result) | (_is_nan(self.x) & _is_nan(self.result))

    def of_x(self, table: Array) -> Array:
        return choose(self.fw, self._tied_x, table)

    def of_updates(self, selection: Array) -> Array:
        return choose(self.fw, self._tied_updates, selection)

    def divide(self, table: Array) -> Array:
        return self._share(table, self._update_counts + self.fw.astype(self._tied_x, COUNT))


class _Mul(OpDerivative):
    linear = False
    rounds = True

    @functools.cached_property
    def _factors(self) -> Array:
        # A skipped update may hold anything.
        return choose(self.fw, self.index_map.valid_mask(), widen(self.fw, self.updates()), 1)

    @functools.cached_property
    def _product(self) -> Product:
        return Product(self.index_map, self._factors)

    def _old_values(self) -> Scaled:
        return Scaled.of(self.fw, widen(self.fw, self.x)).gathered(self.index_map)

    def of_x(self, table: Array) -> Array:
        if not self.inferred.include_self:
            return super().of_x(table)
        return self.fw.apply_slope(table, self._product.whole().value())

    def of_updates(self, selection: Array) -> Array:
        others = self._product.others()
        slopes = others * self._old_values() if self.inferred.include_self else others
        return self.fw.apply_slope(selection, slopes.value())


class _Div(_Mul):
    def of_x(self, table: Array) -> Array:
        return self.fw.apply_slope(table, self._product.whole().reciprocal().value())

    def of_updates(self, selection: Array) -> Array:
        divisors = self._product.whole().gathered(self.index_map) * Scaled.of(
            self.fw, self._factors
        )
        return self.fw.apply_slope(selection, -(self._old_values() / divisors).value())


def _is_nan(array: Array) -> Array:
    return array != array


OP_DERIVATIVES: dict[str, type[OpDerivative]] = {
    "set": _Set,
    "first": _First,
    "add": OpDerivative,
    "sub": _Sub,
    "mul": _Mul,
    "div": _Div,
    "min": _Extreme,
    "max": _Extreme,
    "mean": _Mean,
    # Integers have no gradient, so these are only asked what they keep for one: nothing.
    **dict.fromkeys(("and", "or", "xor"), OpDerivative),
}
