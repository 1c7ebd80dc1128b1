"""TensorFlow's scatters, `gather_nd` and unsorted segment reductions, by its rules on the CPU.

Nothing broadcasts, negative indices do not wrap, and 16-bit floats are rounded at every update. A
bad index is refused, or skipped under `bad_indices_policy="IGNORE"`. `name` changes nothing.
"""

import operator
from collections.abc import Iterable
from types import SimpleNamespace

import numpy as np

from strew import _core
from strew._arrays import NUMPY, as_numpy, dtype_of, is_literal, kind_of
from strew._core import call
from strew._dtypes import by_value
from strew._shortcut import entry
from strew._steps import Steps
from strew._traced.trace import Trace, trace_of
from strew._types import Array, ArrayLike, DType, Op
from strew.dialects._arguments import Site, kind_code, worst_finite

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
# The dtypes that a list of each kind converts to, by the start of their names.
_INEXACT = ("float", "bfloat", "complex")
_LISTS_BECOME = {
    "b": ("int32", "int64", "uint64", "float", "complex128"),
    "i": ("int", "uint", *_INEXACT),
    "u": ("int", "uint", *_INEXACT),
    "f": _INEXACT,
    "c": ("complex",),
}


def _as_tensor(value: ArrayLike) -> Array:
    """Give Python's floats 32 bits, and its integers too where they fit."""
    if not is_literal(value) or isinstance(value, np.generic):
        return value
    array = as_numpy(value)
    if array.dtype.kind == "f":
        return array.astype(np.float32)
    if array.dtype.kind == "i" and np.array_equal(array, array.astype(np.int32)):
        return array.astype(np.int32)
    return array


def _is_tensor(value: ArrayLike) -> bool:
    """Return whether `value` is a framework's array, which TensorFlow would never cast."""
    return kind_of(value) is not NUMPY


def _converted(row: str, name: str, value: ArrayLike, dtype: DType) -> ArrayLike:
    """Cast a NumPy array freely, a list to no lower kind of number, and a tensor never."""
    own = dtype_of(value)
    if own == dtype:
        return value
    if is_literal(value):
        if np.size(value) == 0 or dtype.name.startswith(_LISTS_BECOME.get(kind_code(own), ())):
            return by_value(value, dtype, f"{row}: {name}")
    elif not _is_tensor(value):
        drops_imaginary = own.kind == "c" and dtype.kind not in "bc"
        return Site(row, value).cast(np.real(value) if drops_imaginary else value, dtype)
    raise TypeError(f"{row}: {name} has dtype {own}, but must have {dtype}; cast it")


def _scatter(
    op: str, tensor: ArrayLike, indices: ArrayLike, updates: ArrayLike, policy: str
) -> Array:
    row = f"tensorflow.tensor_scatter_nd_{op}"
    if _is_tensor(updates) and not _is_tensor(tensor):
        tensor = _converted(row, "tensor", tensor, dtype_of(updates))
    else:
        tensor = _as_tensor(tensor)
        updates = _converted(row, "updates", updates, dtype_of(tensor))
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
        updates = _as_tensor(updates)
        with trace:
            extents = [trace.count(indices, extent, "an extent") for extent in shape]
        zeros = trace.full(extents, 0, dtype_of(updates))
        return call(trace.name, zeros, indices, updates, mode=bad_indices_policy)
    with Steps("tensorflow.scatter_nd", _as_tensor(updates), "updates", None) as steps:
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
        _as_tensor(params),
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
    ones = trace.full(ids.shape, 1, np.dtype(np.float64))
    sizes = call(_SEGMENT, trace.full((count,), 0, dtype_of(ones)), ids, ones, "add")
    roots = trace.framework.astype((sizes + (sizes == 0)) ** 0.5, dtype)
    # XLA would multiply by the reciprocal of a broadcast divisor.
    return call("at", result, (), roots.reshape((count, *[1] * len(rest))), "div")


def _segments(data: ArrayLike, segment_ids: ArrayLike, num_segments: int, op: Op | None) -> Array:
    """Reduce the segments. No op stands for `sqrt_n`."""
    if trace := trace_of(_SEGMENT, data, segment_ids):
        return _traced_segments(trace, _as_tensor(data), segment_ids, num_segments, op)
    with Steps(_SEGMENT, _as_tensor(data), "data", None) as steps:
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
    data = _as_tensor(data)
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
