"""Numbers with an exponent of their own, whose products cannot overflow or underflow part-way."""

import math
from dataclasses import dataclass

import numpy as np

from strew._autodiff.index_map import IndexMap, choose
from strew._framework import Framework
from strew._types import Array


@dataclass(frozen=True, slots=True)
class Scaled:
    """`mantissa * 2**exponent`, where only the mantissa has a derivative.

    The exponent is a float. A zero, an infinity or a NaN is its own mantissa.
    """

    fw: Framework
    mantissa: Array
    exponent: Array

    @staticmethod
    def of(fw: Framework, array: Array) -> "Scaled":
        """Split `array` exactly, with mantissas near 1."""
        return Scaled.split(fw, array, nearest(log2_of_size(fw, array)))

    @staticmethod
    def split(fw: Framework, array: Array, exponent: Array) -> "Scaled":
        """Split `array` at a given exponent, exactly if that is whole."""
        return Scaled(fw, Scaled(fw, array, -exponent).value(), exponent)

    def value(self) -> Array:
        """Return the plain numbers, which may overflow or underflow."""
        fw, exponent = self.fw, self.exponent
        # Two finite powers reach past both ends of the range, and leave 0 and infinity as they are.
        reach = -2.0 * np.finfo(fw.dtype(exponent)).minexp
        exponent = choose(fw, exponent < reach, exponent, reach)
        exponent = choose(fw, exponent > -reach, exponent, -reach)
        half, dtype = nearest(exponent / 2), fw.dtype(self.mantissa)
        first, second = (fw.astype(2.0**part, dtype) for part in (half, exponent - half))
        return self.mantissa * first * second

    def gathered(self, index_map: IndexMap) -> "Scaled":
        """Read a selection from this table."""
        return Scaled(self.fw, index_map.gather(self.mantissa), index_map.gather(self.exponent))

    def reciprocal(self) -> "Scaled":
        """Return 1 over each number."""
        return Scaled(self.fw, 1 / self.mantissa, -self.exponent)

    def __mul__(self, other: "Scaled") -> "Scaled":
        return Scaled(self.fw, self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __truediv__(self, other: "Scaled") -> "Scaled":
        return Scaled(self.fw, self.mantissa / other.mantissa, self.exponent - other.exponent)


def nearest(array: Array) -> Array:
    """Round to whole floats."""
    return (array + 0.5) // 1


def is_ordinary(array: Array) -> Array:
    """Return where `array` is neither 0, infinite nor NaN."""
    sizes = abs(array)
    return (sizes > 0) & (sizes < math.inf)


def log2_of_size(fw: Framework, array: Array) -> Array:
    """Return `log2(abs(array))` as a constant, or 0 where that is not finite.

    It is a multiple of 2**-14 in float32 and of 2**-28 in float64, and about that accurate. So sums
    of such logarithms are exact as far as the range of the type goes.
    """
    sizes = abs(fw.stop_gradient(array))
    digits = int(np.finfo(fw.dtype(sizes)).nmant)
    degree = 2.0 ** (digits // 2 - 2)
    # A `Framework` has powers but no logarithm. A high root is near 1, so its series is short.
    root = choose(fw, is_ordinary(sizes), sizes, 1) ** (1 / degree)
    ratio = (root - 1) / (root + 1)
    square = ratio * ratio
    log2_of_root = ratio * (1 + square * (1 / 3 + square / 5)) * (2 / math.log(2))
    return nearest(log2_of_root * 2.0**digits) * (degree / 2.0**digits)
