"""TensorFlow's scatters, `gather_nd` and unsorted segment reductions, by its rules on the CPU.

Nothing broadcasts, negative indices do not wrap, and 16-bit floats are rounded at every update. A
bad index is refused, or skipped under `bad_indices_policy="IGNORE"`. `name` changes nothing.

An index tuple names at most 7 axes. Python floats become float32, and integers int32 where they
fit. A NumPy array or a list takes the dtype of the tensor beside it, and two tensors must have one
dtype.
"""

from collections.abc import Iterable
from types import SimpleNamespace

import numpy as np

from strew._arrays import dtype_of, shape_of
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike, Op
from strew.dialects._casts import cast, full, of_kind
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
    operator = f"tensorflow.tensor_scatter_nd_{op}"
    if is_tensor(updates) and not is_tensor(tensor):
        tensor = converted(operator, "tensor", tensor, dtype_of(updates))
    else:
        tensor = as_tensor(tensor)
        updates = converted(operator, "updates", updates, dtype_of(tensor))
    return call(operator, tensor, indices, updates, mode=policy)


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
    updates = as_tensor(updates)
    return call(
        "tensorflow.scatter_nd", None, indices, updates, mode=bad_indices_policy, size=shape
    )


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


def _segments(data: ArrayLike, ids: ArrayLike, count: int, op: Op, mode: str = "") -> Array:
    return call(_SEGMENT, None, ids, as_tensor(data), op, mode=mode, size=count)


def _integer_mean(data: Array, segment_ids: ArrayLike, num_segments: int) -> Array:
    """Sum in the integers' own type, and then divide as floats."""
    floats = np.dtype(np.float32 if dtype_of(data).itemsize <= 2 else np.float64)
    sums = cast(_segments(data, segment_ids, num_segments, "add"), floats, data)
    # This operator's mean adds the old value to the sum but not to the count, so with updates of
    # zero it divides by the count.
    zeros = full(shape_of(data), 0, floats, data)
    return of_kind(call(_SEGMENT, sums, segment_ids, zeros, "mean"), data)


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
    return _segments(data, segment_ids, num_segments, "mean", "sqrt_n")


math = SimpleNamespace(
    unsorted_segment_sum=unsorted_segment_sum,
    unsorted_segment_prod=unsorted_segment_prod,
    unsorted_segment_min=unsorted_segment_min,
    unsorted_segment_max=unsorted_segment_max,
    unsorted_segment_mean=unsorted_segment_mean,
    unsorted_segment_sqrt_n=unsorted_segment_sqrt_n,
)
"""The segment reductions, where `tf.math` has them."""
