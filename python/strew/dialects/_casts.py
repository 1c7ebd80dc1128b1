"""Casts and constants for a dialect's arguments, on the device where its call runs.

On the CPU the casts are NumPy's, since a framework may lack a type or round in its own way.
"""

import numpy as np

from strew._arrays import Buffer, adapter_of, astype, from_numpy, is_literal
from strew._types import Array, ArrayLike, DType, NumPyArray, Shape


def _buffer(array: ArrayLike) -> Buffer:
    adapter = adapter_of(array)
    return adapter.as_buffer(array, "an argument", adapter.stream(array))


def place(values: NumPyArray, like: ArrayLike) -> Array:
    """Put `values` on the device of `like`."""
    stays = adapter_of(like).framework(like) or isinstance(_buffer(like), np.ndarray)
    return values if stays else from_numpy(values, like)


def full(shape: Shape, value: int, dtype: DType, like: ArrayLike) -> Array:
    """Return an array on the device of `like` that holds `value` throughout."""
    element = np.array(value, dtype)
    if framework := adapter_of(like).framework(like):
        return framework.full(shape, element, like)
    return place(np.broadcast_to(element, shape), like)


def cast(array: ArrayLike, dtype: DType, like: ArrayLike) -> Array:
    """Cast an array, whatever that does to its values. A scalar or a list goes to `like`."""
    if framework := adapter_of(array).framework(array):
        return framework.astype(array, dtype)
    buffer = _buffer(array)
    if not isinstance(buffer, np.ndarray):
        return astype(array, dtype)
    with np.errstate(all="ignore"):
        values = buffer.astype(dtype, copy=False)
    return place(values, like) if is_literal(array) else values


def of_kind(result: Array, like: ArrayLike) -> Array:
    """Return a result that these casts have left in NumPy as an array of the kind of `like`."""
    return from_numpy(result, like) if isinstance(result, np.ndarray) else result
