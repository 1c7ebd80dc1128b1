"""ONNX's scatter and gather operators, as ONNX Runtime runs them on one thread.

A function takes its node's inputs in order, and then the attributes. Indices in [-n, n) are valid,
and any other is refused. Under the reductions "max" and "min" an update replaces a stored NaN.
"mean" counts the old value, floors integers, and sums 16-bit floats in float32.

The rules are those of opset 29, which adds `reduction="mean"` and int32 index tuples.
"""

from typing import Literal, TypeAlias

import numpy as np

from strew._arrays import shape_of
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike
from strew.dialects._casts import full

__all__ = [
    "gather",
    "gather_elements",
    "gather_nd",
    "scatter",
    "scatter_elements",
    "scatter_nd",
    "tensor_scatter",
]

_Reduction: TypeAlias = Literal["none", "add", "mul", "max", "min", "mean"]


@entry
def scatter_nd(
    data: ArrayLike, indices: ArrayLike, updates: ArrayLike, reduction: _Reduction = "none"
) -> Array:
    """Run `ScatterND`: combine `updates` with the slices that the index tuples name.

    >>> strew.dialects.onnx.scatter_nd(np.array([10, 11, 12]), [[-1], [2]], [1, 2], "add")
    array([10, 11, 15])
    """
    return call("onnx.scatter_nd", data, indices, updates, mode=reduction, widen=False)


@entry
def scatter_elements(
    data: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    axis: int = 0,
    reduction: _Reduction = "none",
) -> Array:
    """Run `ScatterElements`: each update's coordinate on `axis` is given by its index."""
    return call(
        "onnx.scatter_elements", data, indices, updates, axis=axis, mode=reduction, widen=False
    )


@entry
def scatter(data: ArrayLike, indices: ArrayLike, updates: ArrayLike, axis: int = 0) -> Array:
    """Run the deprecated `Scatter`, which is `ScatterElements` without a reduction."""
    return scatter_elements(data, indices, updates, axis)


@entry
def tensor_scatter(
    past_cache: ArrayLike,
    update: ArrayLike,
    write_indices: ArrayLike = None,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Array:
    """Run `TensorScatter`: write each batch entry of `update` from its position, or from 0.

    In "circular" mode positions wrap round `axis`. A negative index is refused in either mode.

    Only the position on `axis` wraps, so one window may split in two.

    >>> strew.dialects.onnx.tensor_scatter(np.array([[10, 11, 12]]), [[1, 2]], [2], 1, "circular")
    array([[ 2, 11,  1]])
    """
    name = "onnx.tensor_scatter"
    if write_indices is None:
        write_indices = full(shape_of(past_cache)[:1], 0, np.dtype(np.int64), past_cache)
    return call(name, past_cache, write_indices, update, axis=axis, mode=mode, widen=False)


@entry
def gather(data: ArrayLike, indices: ArrayLike, axis: int = 0) -> Array:
    """Run `Gather`: read whole slices along `axis`."""
    return call("onnx.gather", data, indices, axis=axis)


@entry
def gather_nd(data: ArrayLike, indices: ArrayLike, batch_dims: int = 0) -> Array:
    """Run `GatherND`: read the slices that the index tuples name, past `batch_dims` axes."""
    return call("onnx.gather_nd", data, indices, batch_dims=batch_dims)


@entry
def gather_elements(data: ArrayLike, indices: ArrayLike, axis: int = 0) -> Array:
    """Run `GatherElements`, whose result has the shape of `indices`."""
    return call("onnx.gather_elements", data, indices, axis=axis)
