"""What C++ can tell of an operation from shapes and dtypes alone."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from strew import _core
from strew._operation import Operation
from strew._types import Array, DType, NumPyArray, Shape

_LONGEST_ELEMENT = bytes(16)


class Spec(NamedTuple):
    """An array without its values."""

    shape: Shape
    dtype: DType


class Inferred(NamedTuple):
    """The shape of the results, and a scatter's reduction after defaults and `canonicalize`.

    `self_count` is what the old value adds to the count of a mean, whose divisor may be the root of
    that count. `running` names the dtype of the running values.
    """

    shape: Shape
    op: str | None
    include_self: bool
    skips_nan: bool
    self_count: int
    divides_by_root: bool
    running: str


class SegmentAxes(NamedTuple):
    """The axes of the data, from `first` up to `last`, that one axis of segments replaces.

    `size` says where the number of segments comes from; see `include/strew/operator.hpp`.
    """

    first: int
    last: int
    size: Literal["counted", "data", "offsets", "zero", "given", "out"]

    def table_shape(self, data: Shape, size: int) -> Shape:
        """Return the shape that has one entry for each segment. Any extent may be symbolic."""
        return (*data[: self.first], size, *data[self.last :])


def _stand_in(array: Any) -> NumPyArray | _core.Plan:
    if isinstance(array, _core.Plan):
        return array._outline() if array._held else array
    shape = tuple(array.shape)
    return np.ndarray(shape, array.dtype, _LONGEST_ELEMENT, strides=(0,) * len(shape))


def _of_any_extents(array: Spec) -> Spec:
    """Stand in for an array whose symbolic extents do not matter, as long as they are not 0."""
    return Spec(tuple([n if type(n) is int else 2 for n in array.shape]), array.dtype)


def infer(
    operation: Operation, x: Array, indices: Sequence[Array], values: Sequence[Array]
) -> Inferred:
    """Check all but the indices' values. The arrays need only a shape and a NumPy dtype."""
    return Inferred(
        *_core.infer(operation, _stand_in(x), map(_stand_in, indices), map(_stand_in, values))
    )


def segment_axes(operation: Operation, data: Spec, ids: Spec, out_rank: int = 0) -> SegmentAxes:
    """Return where the segments of an operation lie. `out_rank` is that of a given `out`."""
    known = operation if operation.size is None else operation.replace(size=0)
    return _segment_axes(known, _of_any_extents(data), _of_any_extents(ids), out_rank)


# This and `_start_of` are cached, since PyTorch's autograd asks again at every step of training.
@functools.lru_cache(maxsize=1024)
def _segment_axes(operation: Operation, data: Spec, ids: Spec, out_rank: int) -> SegmentAxes:
    first, last, size = _core.segments(operation, _stand_in(data), _stand_in(ids), out_rank)
    return SegmentAxes(first + operation.mapped, last + operation.mapped, size)


def start_of(operation: Operation, data: Spec) -> tuple[NumPyArray, bool]:
    """Return the element that an omitted `x` holds, read-only, and whether it takes part."""
    return _start_of(operation, _of_any_extents(data))


@functools.lru_cache(maxsize=1024)
def _start_of(operation: Operation, data: Spec) -> tuple[NumPyArray, bool]:
    element, include_self = _core.start(operation, _stand_in(data))
    return np.ndarray((), data.dtype, element), include_self


def shape_from_arguments(
    operation: Operation, x: Spec, indices: Sequence[Spec], values: Sequence[Spec]
) -> Shape | None:
    """Return the shape of the results if it is made of the arguments' extents, symbolic or not."""
    definition = operation.definition
    if definition.direction == "scatter" or definition.keeps_shape:
        return tuple(x.shape)
    if values and not operation.is_scaled(values):
        return tuple(values[0].shape)
    if definition.has_segments:
        shape = segment_axes(operation, x, indices[0]).table_shape(x.shape, operation.size)
        stack = (len(operation.stacked_ops),) if definition.stacks_ops else ()
        return (*shape[: operation.mapped], *stack, *shape[operation.mapped :])
    return None
