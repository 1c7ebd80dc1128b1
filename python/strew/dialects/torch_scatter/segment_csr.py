"""Segments that are given by pointers."""

from strew._arrays import shape_of
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike
from strew.dialects.torch_scatter._run import eager_gradients, find_extremes, reduce_with

__all__ = [
    "gather_csr",
    "segment_add_csr",
    "segment_csr",
    "segment_max_csr",
    "segment_mean_csr",
    "segment_min_csr",
    "segment_sum_csr",
]

_NAME = "torch_scatter.segment_csr"


def _start(src: ArrayLike, out: Array | None) -> Array | None:
    # The original overwrites `out`, unless there is nothing to reduce.
    return out if out is not None and 0 in shape_of(src) else None


@entry
def segment_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None, reduce: str = "sum"
) -> Array:
    """Do `segment_coo` on the segments from `indptr[j]` up to `indptr[j + 1]`, overwriting `out`.

    >>> strew.dialects.torch_scatter.segment_csr(np.array([1, 2, 4]), [0, 2, 2, 3], reduce="max")
    array([2, 0, 4])
    """
    return reduce_with(_NAME, src, indptr, out, reduce, start=_start(src, out))


@entry
def segment_sum_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Do `segment_csr` with "sum"."""
    return reduce_with(_NAME, src, indptr, out, "sum", start=_start(src, out))


@entry
def segment_add_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Do `segment_csr` with "add"."""
    return reduce_with(_NAME, src, indptr, out, "add", start=_start(src, out))


@entry
def segment_mean_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Do `segment_csr` with "mean"."""
    return reduce_with(_NAME, src, indptr, out, "mean", start=_start(src, out))


@entry
def segment_min_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None
) -> tuple[Array, Array]:
    """Return the minima of `segment_csr`, and the position at which each first occurs."""
    values, arg = find_extremes(_NAME, src, indptr, out, "min", start=_start(src, out))
    return values, arg


@entry
def segment_max_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None
) -> tuple[Array, Array]:
    """Return the maxima of `segment_csr`, and the position at which each first occurs."""
    values, arg = find_extremes(_NAME, src, indptr, out, "max", start=_start(src, out))
    return values, arg


@entry
def gather_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Do `gather_coo` by pointers. An element in no segment keeps its value in `out`, or is 0.

    >>> strew.dialects.torch_scatter.gather_csr(np.array([10, 11, 12]), [0, 2, 2, 3])
    array([10, 10, 12])
    """
    if out is None and (nodes := eager_gradients(src, indptr)):
        return nodes.gather(src, indptr, "torch_scatter.gather_csr")
    return call("torch_scatter.gather_csr", src, indptr, out, out=out, widen=False)
