"""JAX's `ops.segment_*`. Negative ids are out of range, and so are dropped by default.

`num_segments` defaults to the largest id plus 1. With `bucket_size`, each bucket of that many rows
is reduced, and then the buckets in order. The two hints and `out_sharding` change nothing.
"""

from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike, Op
from strew.dialects.jax._modes import Mode, mode_name

__all__ = ["segment_max", "segment_min", "segment_prod", "segment_sum"]


def _reduce(
    data: ArrayLike,
    segment_ids: ArrayLike,
    op: Op,
    num_segments: int | None,
    bucket_size: int | None,
    mode: Mode,
) -> Array:
    return call(
        "jax.segment" if bucket_size is None else "jax.segment/buckets",
        None, segment_ids, data, op,
        mode=mode_name(mode), size=num_segments, bucket_size=bucket_size,
    )  # fmt: skip


@entry
def segment_sum(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Mode = None,
    out_sharding: object = None,
) -> Array:
    """Sum the rows of each segment.

    >>> strew.dialects.jax.ops.segment_sum(np.array([1, 2, 4, 8]), [2, 0, 2, -1])
    array([2, 0, 5])
    """
    return _reduce(data, segment_ids, "add", num_segments, bucket_size, mode)


@entry
def segment_prod(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Mode = None,
    out_sharding: object = None,
) -> Array:
    """Multiply the rows of each segment. An empty one gives 1."""
    return _reduce(data, segment_ids, "mul", num_segments, bucket_size, mode)


@entry
def segment_min(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Mode = None,
    out_sharding: object = None,
) -> Array:
    """Take each segment's minimum. An empty one gives infinity, or the highest integer."""
    return _reduce(data, segment_ids, "min", num_segments, bucket_size, mode)


@entry
def segment_max(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Mode = None,
    out_sharding: object = None,
) -> Array:
    """Take each segment's maximum. An empty one gives -infinity, or the lowest integer."""
    return _reduce(data, segment_ids, "max", num_segments, bucket_size, mode)
