"""The product of each element's updates, and for each update that of the others.

Both are right whatever the factors hold, and are made of operations that can be differentiated
again. Most factors are divided out of their product. Zeros, infinities and NaNs cannot be, so they
are multiplied *apart*.
"""

import functools
import math

import numpy as np

from strew._autodiff.index_map import COUNT, IndexMap, choose
from strew._autodiff.scaled import Scaled, is_ordinary, log2_of_size, nearest
from strew._operation import Operation
from strew._types import Array

# How many factors of one element can be apart and keep all their derivatives. Each costs 4 calls.
_PIVOTS = 5
# How many powers of two a product of mantissas may stray from 1.
_DRIFT = 64


class Product:
    """The `factors` of a selection, multiplied together by the element that they reach."""

    def __init__(self, index_map: IndexMap, factors: Array) -> None:
        self._fw = fw = index_map.fw
        self._index_map = index_map
        logs = log2_of_size(fw, factors)
        self._factors = Scaled.split(fw, factors, self._exponents(logs))
        self._is_apart = self._hard_to_divide(is_ordinary(fw.stop_gradient(factors)), logs)

    def whole(self) -> Scaled:
        """Return the table of each element's product."""
        main = self._main_product
        return Scaled(self._fw, main.mantissa * self._apart_product, main.exponent)

    def others(self) -> Scaled:
        """Return, for each factor, the product of the other factors of its element."""
        fw, index_map, is_apart = self._fw, self._index_map, self._is_apart
        own = Scaled(fw, choose(fw, ~is_apart, self._factors.mantissa, 1), self._factors.exponent)
        main = self._main_product.gathered(index_map) / own
        apart = fw.where(is_apart, self._others_apart(), index_map.gather(self._apart_product))
        return Scaled(fw, main.mantissa * apart, main.exponent)

    def _exponents(self, logs: Array) -> Array:
        """Return integer exponents, which are exact, unless the mantissas could leave the range."""
        index_map, whole = self._index_map, nearest(logs)
        stays = index_map.gather(index_map.total(abs(logs - whole))) < _DRIFT
        return self._fw.where(stays, whole, logs)

    def _hard_to_divide(self, ordinary: Array, logs: Array) -> Array:
        """Mark zeros, infinities, NaNs, and an element's smallest factor if it has only one."""
        # The derivative of a quotient by that factor would lose the other terms to cancellation.
        fw, index_map = self._fw, self._index_map
        logs = choose(fw, ordinary, logs, -math.inf)
        least = index_map.scatter(index_map.table(math.inf, fw.dtype(logs)), logs, "min")
        is_least = logs == index_map.gather(least)
        is_alone = index_map.gather(index_map.total(fw.astype(is_least, COUNT))) == 1
        return ~ordinary | (is_least & is_alone)

    @functools.cached_property
    def _main_product(self) -> Scaled:
        """The mantissas that are not apart, with all the exponents."""
        fw, index_map, factors = self._fw, self._index_map, self._factors
        zeros = index_map.table(0, fw.dtype(factors.exponent))
        exponents = index_map.scatter(zeros, factors.exponent, "add", accumulator="float64")
        return Scaled(fw, self._multiply(factors.mantissa, ~self._is_apart), exponents)

    @functools.cached_property
    def _apart_product(self) -> Array:
        return self._multiply(self._factors.mantissa, self._is_apart)

    def _multiply(self, factors: Array, chosen: Array) -> Array:
        fw, index_map = self._fw, self._index_map
        ones, factors = index_map.table(1, fw.dtype(factors)), choose(fw, chosen, factors, 1)
        return index_map.scatter(ones, factors, "mul", order=index_map.order + 1)

    def _others_apart(self) -> Array:
        """Return, for each factor that is apart, the product of the other such mantissas.

        Each round takes one, a *pivot*, out of every element and multiplies it into the others. The
        first rounds prefer a NaN, an infinity and a zero. So a factor that is left at the end has a
        pivot of its own kind, and changes only the sign by staying in its own product.
        """
        self._check_order()
        fw, index_map, factors = self._fw, self._index_map, self._factors.mantissa
        values, numbers = fw.stop_gradient(factors), index_map.numbers(factors)
        lowest = np.iinfo(fw.dtype(numbers)).min
        nobody = index_map.table(lowest, fw.dtype(numbers))
        preferences = (values != values, abs(values) == math.inf, values == 0)
        rounds = [fw.where(preferred, numbers, -numbers) for preferred in preferences]
        left, pivots = self._is_apart, []
        for ranks in rounds + [numbers] * (_PIVOTS - len(rounds)):
            best = index_map.gather(
                index_map.scatter(nobody, choose(fw, left, ranks, lowest), "max")
            )
            is_pivot = ranks == best
            pivot = index_map.gather(index_map.total(choose(fw, is_pivot, factors)))
            pivots.append(choose(fw, (best != lowest) & ~is_pivot, pivot, 1))
            left = left & ~is_pivot
        rest = index_map.gather(self._multiply(values, left))
        return math.prod(pivots, start=fw.where(left & (values == -math.inf), -rest, rest))

    def _check_order(self) -> None:
        """Refuse if an element has more than `_PIVOTS` factors apart, but at most the order."""
        fw, index_map = self._fw, self._index_map
        order = index_map.order + 1
        if order <= _PIVOTS:
            return
        rule = (
            f"a derivative of order {order} is out of reach for a product in which "
            f"more than {_PIVOTS} and at most {order} updates are 0 or not finite"
        )
        counts = index_map.total(fw.astype(self._is_apart, COUNT))
        try:
            most = fw.count(Operation("segment_reduce"), choose(fw, counts <= order, counts)) - 1
        except TypeError:
            raise NotImplementedError(f"{rule}; take it outside jit and vmap to check") from None
        if most > _PIVOTS:
            raise NotImplementedError(f"{rule}, and here {most} are")
