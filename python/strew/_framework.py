"""What strew needs from a framework that traces its calls."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from strew import _core
from strew._inference import Inferred, Spec
from strew._operation import Operation
from strew._traced_plan import PlannedIndex
from strew._types import Array, DType, NumPyArray, Shape

Arrays: TypeAlias = tuple[Array, ...]


def refuse_to_count(operation: Operation, reason: str) -> TypeError:
    """Return the error for segments that a framework cannot count."""
    return TypeError(f"{reason}; pass {operation.definition.size_name}")


class Framework(ABC):
    """The operations of one framework, all of which it can differentiate, batch and compile.

    Beyond these, its arrays are used through their operators, basic indexing, `shape` and
    `reshape`. An extent may be symbolic. A new array is made on the device of `like`.
    """

    @abstractmethod
    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        """Record and run `operation`. Return a pair if it has both values and positions."""

    @abstractmethod
    def infer(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
        """Check everything but the values of the indices, and describe the result."""

    @abstractmethod
    def unique(self, operation: Operation, ids: Array) -> tuple[Array, Array]:
        """Return the distinct ids of a `coalesce`, and each id's rank among them or -1."""

    def update(
        self, operation: Operation, targets: Arrays, indices: Arrays, values: Sequence[Arrays]
    ) -> None:
        """Run a scatter in place on each target with its values. If one is refused, all are."""
        pairs = zip(targets, values, strict=True)
        results = [self.apply(operation, x, indices, own) for x, own in pairs]
        for target, result in zip(targets, results, strict=True):
            self.write(target, result)

    def write(self, out: Array, result: Array) -> None:
        """Overwrite `out`."""
        raise ValueError("a traced array is immutable; use a call that returns a new array")

    def count(self, operation: Operation, ids: Array) -> int:
        """Return the default number of segments, which follows from the largest id."""
        dtype = self.dtype(ids)
        try:
            largest = [] if 0 in ids.shape else [int(ids.max()) if dtype.kind in "iu" else 0]
        except TypeError:
            raise refuse_to_count(
                operation, "the result's shape depends on traced values"
            ) from None
        return _core.count(operation, np.array(largest, dtype), None)

    def spec(self, array: Array) -> Spec:
        """Return the shape and the NumPy dtype of `array`."""
        return Spec(tuple(array.shape), self.dtype(array))

    def apply_slope(self, tangent: Array, slope: Array) -> Array:
        """Multiply arrays of one shape, but keep a tangent of 0 even if its slope is not finite."""
        product = tangent * slope
        zero = self.full((), np.zeros((), self.dtype(product)), product)
        return self.where((tangent == 0) & (product != product), zero, product)

    def is_empty(self, shape: Shape) -> bool:
        """Return whether `shape` is known to hold no element."""
        return any(self.surely(extent == 0) for extent in shape)

    def surely(self, comparison: Any) -> bool:
        """Return a comparison of extents as a bool, or False if it is unknown until run time."""
        return bool(comparison)

    def share(self, plan: _core.Plan, like: Array) -> Array:
        """Return the index of a plan on the CPU as a constant, which may share its memory."""
        return self.constant(np.from_dlpack(PlannedIndex(plan)), like)

    def with_plans(self, indices: Arrays, given: Sequence[object]) -> "Framework":
        """Return the framework for `indices`, which stand for any plans among `given`."""
        return self

    def adopt(self, value: object, like: Array, dtype: DType | None = None) -> object:
        """Return symbolic integers as an array of `dtype` or int64, and anything else as it is."""
        return value

    def as_array(self, array: Array) -> Array:
        """Return anything that has the framework's adapter, such as a column, as its array."""
        return array

    def check_output(self, array: Array, name: str) -> None:  # noqa: B027
        """Refuse an array that a plain call would not write."""

    def check_memory(self, array: Array, name: str) -> None:  # noqa: B027
        """Refuse an array that the framework's own operations would read out of bounds."""

    @abstractmethod
    def dtype(self, array: Array) -> DType:
        """Return the NumPy dtype of `array`."""

    @abstractmethod
    def constant(self, values: NumPyArray, like: Array) -> Array:
        """Return an array of `values`, which it may share memory with."""

    @abstractmethod
    def full(self, shape: Shape, value: Any, like: Array) -> Array:
        """Repeat a NumPy scalar or 0-d array, in its own dtype. The result is not to be written."""

    @abstractmethod
    def arange(self, count: int, like: Array) -> Array:
        """Count from 0, in the framework's widest integers."""

    @abstractmethod
    def astype(self, array: Array, dtype: DType) -> Array:
        """Cast `array`."""

    @abstractmethod
    def where(self, condition: Array, chosen: Array, otherwise: Array) -> Array:
        """Choose element by element."""

    @abstractmethod
    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        """Repeat `array` by NumPy's rules."""

    def moveaxis(self, array: Array, source: int, destination: int) -> Array:
        """Move one axis. Only a framework that uses the batching rule needs this."""
        raise NotImplementedError

    @abstractmethod
    def pad(self, array: Array, shape: Shape) -> Array:
        """Add zeros at the end of each axis, up to `shape`."""

    @abstractmethod
    def stop_gradient(self, array: Array) -> Array:
        """Return the values of `array` as a constant."""
