"""The derivative of each op, stated once for the forward and the reverse mode.

A scatter's tangent is `(x_slope(x_dot) + total(updates_slope(updates_dot))) / divisor`, where the
slopes act element by element, and so are their own transposes.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from strew._traced.framework import Framework
from strew._traced.operation import Outline
from strew._traced.pairing import COUNT, Pairing, choose
from strew._types import Array, DType


def working_dtype(dtype: DType) -> DType:
    """Return a type that can hold a count or a long product, as the 16-bit floats cannot."""
    return np.dtype(np.float32) if dtype.itemsize < 4 else dtype


def widen(fw: Framework, array: Array) -> Array:
    """Return `array` in its `working_dtype`."""
    return fw.astype(array, working_dtype(fw.dtype(array)))


class Slopes:
    """Those of `add`, and the base of the others. Only the ops that are not linear read values."""

    linear = True
    #: Whether the slopes round, and so take their arguments in the `working_dtype`.
    rounds = False

    def __init__(
        self,
        pairing: Pairing,
        outline: Outline,
        x: Array,
        updates: Callable[[], Array],
        result: Array,
    ) -> None:
        self.fw = pairing.fw
        self.pairing = pairing
        self.outline = outline
        self.x = x
        self.updates = updates
        self.result = result

    def of_x(self, table: Array) -> Array:
        """Apply the slope of the result in `x`."""
        if self.outline.include_self:
            return table
        return choose(self.fw, self.pairing.untouched(), table)

    def of_updates(self, selection: Array) -> Array:
        """Apply the slope of each update's destination in that update."""
        return selection

    def divide(self, table: Array) -> Array:
        """Apply what the two slopes have in common."""
        return table

    def _share(self, table: Array, counts: Array) -> Array:
        return table / self.fw.astype(choose(self.fw, counts > 0, counts, 1), self.fw.dtype(table))

    def _numbers(self, selection: Array) -> Array:
        shape = tuple(selection.shape)
        return self.fw.arange(math.prod(shape), selection).reshape(shape) + 1


class _Sub(Slopes):
    def of_updates(self, selection: Array) -> Array:
        return -selection


class _Set(Slopes):
    def of_x(self, table: Array) -> Array:
        return self.pairing.scatter(table, self.pairing.selection(0, self.fw.dtype(table)), "set")

    def of_updates(self, selection: Array) -> Array:
        # Numbered updates, set in the call's own order, show which of them win.
        fw, pairing, numbers = self.fw, self.pairing, self._numbers(selection)
        winners = pairing.scatter(pairing.table(0, fw.dtype(numbers)), numbers, "set")
        return choose(fw, pairing.gather(winners) == numbers, selection)


class _Mean(Slopes):
    rounds = True

    def divide(self, table: Array) -> Array:
        pairing = self.pairing
        start = pairing.table(self.outline.self_count, COUNT)
        return self._share(table, pairing.scatter(start, pairing.selection(1, COUNT), "add"))


class _Extreme(Slopes):
    """Whatever equals the result shares equally. So do the NaNs that made it one."""

    linear = False
    rounds = True

    @functools.cached_property
    def _tied_updates(self) -> Array:
        updates, reached = self.updates(), self.pairing.gather(self.result)
        tied = updates == reached
        return tied if self.outline.skips_nan else tied | (_is_nan(updates) & _is_nan(reached))

    @functools.cached_property
    def _update_counts(self) -> Array:
        return self.pairing.total(self.fw.astype(self._tied_updates, COUNT))

    @functools.cached_property
    def _tied_x(self) -> Array:
        if not self.outline.include_self:
            return self._update_counts == 0
        return (self.x == self.result) | (_is_nan(self.x) & _is_nan(self.result))

    def of_x(self, table: Array) -> Array:
        return choose(self.fw, self._tied_x, table)

    def of_updates(self, selection: Array) -> Array:
        return choose(self.fw, self._tied_updates, selection)

    def divide(self, table: Array) -> Array:
        return self._share(table, self._update_counts + self.fw.astype(self._tied_x, COUNT))


class _Div(Slopes):
    linear = False
    rounds = True
    _op = "div"

    @functools.cached_property
    def _factors(self) -> Array:
        # A skipped update may hold anything, and 0 times that need not be 0.
        return choose(self.fw, self.pairing.landed(), widen(self.fw, self.updates()), 1)

    def of_x(self, table: Array) -> Array:
        ones = self.pairing.table(1, self.fw.dtype(table))
        return super().of_x(table * self.pairing.scatter(ones, self._factors, self._op))

    def of_updates(self, selection: Array) -> Array:
        return selection * (-self.pairing.gather(widen(self.fw, self.result)) / self._factors)


class _Mul(_Div):
    _op = "mul"

    def of_updates(self, selection: Array) -> Array:
        fw, pairing, factors = self.fw, self.pairing, self._factors
        is_zero = factors == 0
        nonzero = choose(fw, ~is_zero, factors, 1)
        start = (
            widen(self.fw, self.x)
            if self.outline.include_self
            else pairing.table(1, fw.dtype(factors))
        )
        other_nonzeros = self._other_factors(start, nonzero)

        def of_the_others(terms: Array) -> Array:
            return pairing.gather(pairing.total(terms)) - terms

        # A lone zero among the others stands for itself, which keeps second derivatives right.
        zeros = of_the_others(fw.astype(is_zero, COUNT))
        lone_zero = choose(fw, zeros == 1, of_the_others(choose(fw, is_zero, factors)))
        return selection * (other_nonzeros * choose(fw, zeros > 0, lone_zero, 1))

    def _other_factors(self, start: Array, factors: Array) -> Array:
        """Divide each factor out of its product, from which a pivot is held back until then."""
        fw, pairing = self.fw, self.pairing
        has_pivot, is_pivot = self._pivots(fw.stop_gradient(start), fw.stop_gradient(factors))
        rest = choose(fw, ~is_pivot, factors, 1)
        pivot = pairing.gather(pairing.total(choose(fw, is_pivot, factors)))
        others = pairing.gather(pairing.scatter(start, rest, "mul")) / rest
        return others * choose(fw, has_pivot & ~is_pivot, pivot, 1)

    def _pivots(self, start: Array, factors: Array) -> tuple[Array, Array]:
        """Pick one least factor of a product that underflows, and one greatest if it overflows.

        If the rest still leave the range, then so does the product without any other one factor.
        """
        fw, pairing = self.fw, self.pairing
        product, sizes = abs(pairing.gather(pairing.scatter(start, factors, "mul"))), abs(factors)
        limits = np.finfo(fw.dtype(sizes))
        underflows = product < float(limits.smallest_normal)
        has_pivot = underflows | ~(product <= float(limits.max))
        ranks = choose(fw, ~_is_nan(sizes), fw.where(underflows, -sizes, sizes), math.inf)
        highest = pairing.scatter(pairing.table(-math.inf, fw.dtype(ranks)), ranks, "max")
        numbers = self._numbers(factors)
        tied = choose(fw, has_pivot & (ranks == pairing.gather(highest)), numbers)
        last = pairing.scatter(pairing.table(0, fw.dtype(numbers)), tied, "max")
        return has_pivot, pairing.gather(last) == numbers


def _is_nan(array: Array) -> Array:
    return array != array


SLOPES: dict[str, type[Slopes]] = {
    "set": _Set,
    "add": Slopes,
    "sub": _Sub,
    "mul": _Mul,
    "div": _Div,
    "min": _Extreme,
    "max": _Extreme,
    "mean": _Mean,
}
