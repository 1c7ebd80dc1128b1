"""Segments that are given by sorted ids."""

from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike
from strew.dialects.torch_scatter._run import eager_gradients, find_extremes, reduce_with

__all__ = [
    "gather_coo",
    "segment_add_coo",
    "segment_coo",
    "segment_max_coo",
    "segment_mean_coo",
    "segment_min_coo",
    "segment_sum_coo",
]

_NAME = "torch_scatter.segment_coo"


@entry
def segment_coo(
    src: ArrayLike,
    index: ArrayLike,
    out: Array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Array:
    """Do `scatter` along the last axis of `index`, whose axes are the first of `src`.

    There is no "mul", and an integer "mean" rounds towards zero.

    >>> strew.dialects.torch_scatter.segment_coo(np.array([1, 2, 4]), [0, 0, 2])
    array([3, 0, 4])
    """
    return reduce_with(_NAME, src, index, out, reduce, 0, dim_size, out)


@entry
def segment_sum_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Do `segment_coo` with "sum"."""
    return reduce_with(_NAME, src, index, out, "sum", 0, dim_size, out)


@entry
def segment_add_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Do `segment_coo` with "add"."""
    return reduce_with(_NAME, src, index, out, "add", 0, dim_size, out)


@entry
def segment_mean_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Do `segment_coo` with "mean"."""
    return reduce_with(_NAME, src, index, out, "mean", 0, dim_size, out)


@entry
def segment_min_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the minima of `segment_coo`, and the position at which each first occurs."""
    values, arg = find_extremes(_NAME, src, index, out, "min", 0, dim_size, out)
    return values, arg


@entry
def segment_max_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the maxima of `segment_coo`, and the position at which each first occurs."""
    values, arg = find_extremes(_NAME, src, index, out, "max", 0, dim_size, out)
    return values, arg


@entry
def gather_coo(src: ArrayLike, index: ArrayLike, out: Array | None = None) -> Array:
    """Give each element its segment's slice of `src`.

    >>> strew.dialects.torch_scatter.gather_coo(np.array([10, 11, 12]), [0, 0, 2])
    array([10, 10, 12])
    """
    if out is None and (nodes := eager_gradients(src, index)):
        return nodes.gather(src, index, "torch_scatter.gather_coo")
    return call("torch_scatter.gather_coo", src, index, out=out)
