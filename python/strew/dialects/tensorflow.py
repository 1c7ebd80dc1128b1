"""TensorFlow's scatters, `gather_nd` and unsorted segment reductions, by its rules on the CPU.

Nothing broadcasts, negative indices do not wrap, and 16-bit floats are rounded at every update. A
bad index is refused, or skipped under `bad_indices_policy="IGNORE"`. `name` changes nothing.
"""

import operator
from collections.abc import Iterable
from types import SimpleNamespace

import numpy as np

from strew import _core
from strew._arrays import dtype_of
from strew._core import call
from strew._dispatch.shortcut import entry
from strew._dispatch.steps import Steps
from strew._dispatch.trace import Trace, trace_of
from strew._types import Array, ArrayLike, Op
from strew.dialects._numbers import kind_code, worst_finite
from strew.dialects._site import Site
from strew.dialects._tensorflow_conversion import as_tensor, converted, is_tensor

__all__ = [
    "gather_nd",
    "math",
    "scatter_nd",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_max",
    "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sqrt_n",
    "unsorted_segment_sum",
]

_SEGMENT = "tensorflow.unsorted_segment"


def _scatter(
    op: str, tensor: ArrayLike, indices: ArrayLike, updates: ArrayLike, policy: str
) -> Array:
    row = f"tensorflow.tensor_scatter_nd_{op}"
    if is_tensor(updates) and not is_tensor(tensor):
        tensor = converted(row, "tensor", tensor, dtype_of(updates))
    else:
        tensor = as_tensor(tensor)
        updates = converted(row, "updates", updates, dtype_of(tensor))
    return call(row, tensor, indices, updates, mode=policy)


@entry
def tensor_scatter_nd_update(
    tensor: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    name: str | None = None,
    *,
    bad_indices_policy: str = "",
) -> Array:
    """Replace the slices that the tuples in `indices` name; the last update of each wins."""
    return _scatter("update", tensor, indices, updates, bad_indices_policy)


@entry
def tensor_scatter_nd_add(
    tensor: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """Add `updates` to the slices that the tuples in `indices` name, in order.

    >>> strew.dialects.tensorflow.tensor_scatter_nd_add([10, 11, 12], [[1], [1]], [1, 2])
    array([10, 14, 12], dtype=int32)
    """
    return _scatter("add", tensor, indices, updates, bad_indices_policy)


@entry
def tensor_scatter_nd_sub(
    tensor: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """Subtract `updates` from the slices that the tuples in `indices` name, in order."""
    return _scatter("sub", tensor, indices, updates, bad_indices_policy)


@entry
def tensor_scatter_nd_min(
    tensor: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """Keep the least of each element and its updates. A NaN update is ignored."""
    return _scatter("min", tensor, indices, updates, bad_indices_policy)


@entry
def tensor_scatter_nd_max(
    tensor: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """Keep the greatest of each element and its updates. A NaN update is ignored."""
    return _scatter("max", tensor, indices, updates, bad_indices_policy)


@entry
def scatter_nd(
    indices: ArrayLike,
    updates: ArrayLike,
    shape: Iterable[int],
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """Add `updates` into zeros of the given shape, so that duplicates sum."""
    if trace := trace_of("tensorflow.scatter_nd", indices, updates):
        updates = as_tensor(updates)
        with trace:
            extents = [trace.count(indices, extent, "an extent") for extent in shape]
        zeros = trace.full(extents, 0, dtype_of(updates))
        return call(trace.name, zeros, indices, updates, mode=bad_indices_policy)
    with Steps("tensorflow.scatter_nd", as_tensor(updates), "updates", None) as steps:
        tuples, out = steps.index(indices), steps.output(tuple(map(operator.index, shape)))
        _core.tensorflow_scatter_nd(out, tuples, steps.data, bad_indices_policy, steps.settings())
        return steps.finish(out)


@entry
def gather_nd(
    params: ArrayLike,
    indices: ArrayLike,
    batch_dims: int = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Array:
    """Read the slices that the tuples in `indices` name. An ignored index reads zeros."""
    return call(
        "tensorflow.gather_nd",
        as_tensor(params),
        indices,
        batch_dims=batch_dims,
        mode=bad_indices_policy,
    )


def _traced_segments(trace: Trace, data: Array, ids: ArrayLike, count: int, op: Op | None) -> Array:
    with trace:
        data, ids = trace.array(data, "data"), trace.index(ids)
        dtype, rest = dtype_of(data), data.shape[ids.ndim :]
        if op is None and kind_code(dtype) != "f":
            raise TypeError(f"data has dtype {dtype}, but sqrt_n takes floats")
        count = trace.count(ids, count, "num_segments")
    start = worst_finite(op, dtype) if op in ("min", "max") else op == "mul"
    result = call(_SEGMENT, trace.full((count, *rest), start, dtype), ids, data, op or "add")
    if op is not None:
        return result
    ones = trace.full(ids.shape, 1, np.dtype(np.int64))
    sizes = call(_SEGMENT, trace.full((count,), 0, dtype_of(ones)), ids, ones, "add")
    sizes = trace.framework.astype(sizes, np.dtype(np.float64))
    roots = trace.framework.astype((sizes + (sizes == 0)) ** 0.5, dtype)
    # XLA would multiply by the reciprocal of a broadcast divisor.
    return call("at", result, (), roots.reshape((count, *[1] * len(rest))), "div")


def _segments(data: ArrayLike, segment_ids: ArrayLike, num_segments: int, op: Op | None) -> Array:
    """Reduce the segments. No op stands for `sqrt_n`."""
    if trace := trace_of(_SEGMENT, data, segment_ids):
        return _traced_segments(trace, as_tensor(data), segment_ids, num_segments, op)
    with Steps(_SEGMENT, as_tensor(data), "data", None) as steps:
        ids = steps.index(segment_ids)
        out = steps.output(_core.tensorflow_segment_shape(steps.data, ids, num_segments))
        if op is None:
            _core.tensorflow_sqrt_n(out, steps.data, ids, steps.settings())
        else:
            _core.tensorflow_segment(out, steps.data, ids, op, steps.settings())
        return steps.finish(out)


def _integer_mean(data: Array, segment_ids: ArrayLike, num_segments: int) -> Array:
    """Sum in the integers' own type, and then divide as floats."""
    site = Site(_SEGMENT, data)
    floats = np.dtype(np.float32 if site.buffer.dtype.itemsize <= 2 else np.float64)
    sums = site.cast(_segments(data, segment_ids, num_segments, "add"), floats)
    # The row's mean adds the old value to the sum but not to the count, so with updates of zero it
    # divides by the count.
    zeros = site.repeat(0, site.buffer.shape, floats)
    return site.finish(call(_SEGMENT, sums, segment_ids, zeros, "mean"))


@entry
def unsorted_segment_sum(
    data: ArrayLike, segment_ids: ArrayLike, num_segments: int, name: str | None = None
) -> Array:
    """Sum the slices of each segment. Negative ids are skipped, and too large ones refused.

    >>> strew.dialects.tensorflow.unsorted_segment_sum([1, 2, 4, 8], [2, 0, 2, -1], 3)
    array([2, 0, 5], dtype=int32)
    """
    return _segments(data, segment_ids, num_segments, "add")


@entry
def unsorted_segment_prod(
    data: ArrayLike, segment_ids: ArrayLike, num_segments: int, name: str | None = None
) -> Array:
    """Multiply the slices of each segment. An empty one gives 1."""
    return _segments(data, segment_ids, num_segments, "mul")


@entry
def unsorted_segment_min(
    data: ArrayLike, segment_ids: ArrayLike, num_segments: int, name: str | None = None
) -> Array:
    """Take each segment's minimum, starting from the highest finite value."""
    return _segments(data, segment_ids, num_segments, "min")


@entry
def unsorted_segment_max(
    data: ArrayLike, segment_ids: ArrayLike, num_segments: int, name: str | None = None
) -> Array:
    """Take each segment's maximum, starting from the lowest finite value."""
    return _segments(data, segment_ids, num_segments, "max")


@entry
def unsorted_segment_mean(
    data: ArrayLike, segment_ids: ArrayLike, num_segments: int, name: str | None = None
) -> Array:
    """Divide each segment's sum by its size. An empty one gives 0, and integers give floats."""
    data = as_tensor(data)
    if dtype_of(data).kind in "iu":
        return _integer_mean(data, segment_ids, num_segments)
    return _segments(data, segment_ids, num_segments, "mean")


@entry
def unsorted_segment_sqrt_n(
    data: ArrayLike, segment_ids: ArrayLike, num_segments: int, name: str | None = None
) -> Array:
    """Divide each segment's sum by the square root of its size. For floats."""
    return _segments(data, segment_ids, num_segments, None)


math = SimpleNamespace(
    unsorted_segment_sum=unsorted_segment_sum,
    unsorted_segment_prod=unsorted_segment_prod,
    unsorted_segment_min=unsorted_segment_min,
    unsorted_segment_max=unsorted_segment_max,
    unsorted_segment_mean=unsorted_segment_mean,
    unsorted_segment_sqrt_n=unsorted_segment_sqrt_n,
)
"""The segment reductions, where `tf.math` has them."""
