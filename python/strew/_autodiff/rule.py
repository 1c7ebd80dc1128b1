"""What every operation's derivatives have in common."""

from typing import Any, NamedTuple

from strew._autodiff.index_map import filled
from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._types import Array


class Needs(NamedTuple):
    """The arrays whose values `vjp` reads. Of the rest it asks only `shape`."""

    x: bool
    values: bool
    result: bool


class Rule:
    """The derivatives of one call. Of an operation with two results, `result` is the positions.

    Every sum in them is a scatter of strew's, so their bits too are the same in every run. `x_dot`
    is the tangent of `x` and `x_bar` its cotangent; None stands for zeros. Nothing is conjugated.
    """

    def __init__(
        self,
        fw: Framework,
        operation: Operation,
        x: Array,
        indices: Arrays,
        values: Arrays,
        result: Array,
    ) -> None:
        self.fw = fw
        self.operation = operation
        self.x = x
        self.indices = indices
        self.values = values
        self.result = result

    @property
    def is_linear(self) -> bool:
        """Whether the result is linear in each array, so that `vjp` is its transpose."""
        return False

    def needs(self) -> Needs:
        """Return what has to be kept for `vjp`, besides the indices."""
        return Needs(False, False, False)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        """Return the result's tangent, given at least one. The default assumes linearity."""
        arrays = zip((x_dot, *values_dot), (self.x, *self.values), strict=True)
        x_dot, *tangents = (self.or_zeros(tangent, primal) for tangent, primal in arrays)
        return self.fw.apply(self.operation, x_dot, self.indices, tuple(tangents))

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        """Return the cotangents of `x` and of each of `values`, or None for those not `wanted`.

        An array that `needs` leaves out may be a `Spec`.
        """
        raise NotImplementedError

    def or_zeros(self, tangent: Any, primal: Array) -> Array:
        """Return `tangent`, or zeros like `primal` for None."""
        if tangent is not None:
            return tangent
        return filled(self.fw, primal.shape, 0, self.fw.dtype(primal), primal)
