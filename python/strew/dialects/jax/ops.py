"""JAX's `ops.segment_*`. Negative ids are out of range, and so are dropped by default.

`num_segments` defaults to the largest id plus 1. With `bucket_size`, each bucket of that many rows
is reduced, and then the buckets in order. The two hints and `out_sharding` change nothing.
"""

from typing import Any, Protocol

from strew._arrays import as_numpy, is_literal
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry, named_as
from strew._types import Array, ArrayLike, Op
from strew.dialects.jax._modes import Mode, mode_name

__all__ = ["segment_max", "segment_min", "segment_prod", "segment_sum"]


class _Reduction(Protocol):
    def __call__(
        self,
        data: ArrayLike,
        segment_ids: ArrayLike,
        num_segments: int | None = None,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        bucket_size: int | None = None,
        mode: Mode = None,
        out_sharding: object = None,
    ) -> Array: ...


def _reduction(op: Op, name: str, doc: str) -> _Reduction:
    def reduce(
        data: ArrayLike,
        segment_ids: ArrayLike,
        num_segments: int | None = None,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        bucket_size: int | None = None,
        mode: Mode = None,
        out_sharding: object = None,
    ) -> Array:
        rows: Any = bucket_size if is_literal(bucket_size) else as_numpy(bucket_size, "bucket_size")
        return call(
            "jax.segment" if bucket_size is None else "jax.segment/buckets",
            None, segment_ids, data, op,
            mode=mode_name(mode), size=num_segments, bucket_size=rows,
        )  # fmt: skip

    return entry(named_as(reduce, name, doc))


segment_sum = _reduction(
    "add",
    "segment_sum",
    """Sum the rows of each segment.

    >>> strew.dialects.jax.ops.segment_sum(np.array([1, 2, 4, 8]), [2, 0, 2, -1])
    array([2, 0, 5])
    """,
)
segment_prod = _reduction("mul", "segment_prod", "Multiply each segment's rows; none give 1.")
segment_min = _reduction("min", "segment_min", "Take minima; no rows give inf, or the highest int.")
segment_max = _reduction("max", "segment_max", "Take maxima; no rows give -inf, or the lowest int.")
