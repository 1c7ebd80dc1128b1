"""`scatter` and its named forms."""

from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike
from strew.dialects.torch_scatter._run import find_extremes, reduce_with

__all__ = [
    "scatter",
    "scatter_add",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_sum",
]

_NAME = "torch_scatter.scatter"


@entry
def scatter(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Array:
    """Reduce the elements of `src` that share an index on `dim`.

    A 1-D `index` lies along `dim`; any index gains trailing axes and is broadcast to `src`. The
    result has `dim_size` entries on `dim`, by default the largest index plus 1. If `out` is given,
    its values take part. `reduce` is "sum", "add", "mul", "mean", "min" or "max".

    >>> from strew.dialects.torch_scatter import scatter
    >>> scatter(np.array([[1, 2], [3, 4], [5, 6]]), [2, 0, 2], dim=0, reduce="mean")
    array([[3, 4],
           [0, 0],
           [3, 4]])
    """
    return reduce_with(_NAME, src, index, out, reduce, dim, dim_size, out)


@entry
def scatter_sum(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Do `scatter` with "sum", which accumulates 16-bit floats in float32."""
    return reduce_with(_NAME, src, index, out, "sum", dim, dim_size, out)


@entry
def scatter_add(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Do `scatter_sum`."""
    return reduce_with(_NAME, src, index, out, "add", dim, dim_size, out)


@entry
def scatter_mul(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Do `scatter` with "mul", which starts from 1 and rounds at every update."""
    return reduce_with(_NAME, src, index, out, "mul", dim, dim_size, out)


@entry
def scatter_mean(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Do `scatter` with "mean". Integers floor, and `out` enters the sum but not the count."""
    return reduce_with(_NAME, src, index, out, "mean", dim, dim_size, out)


@entry
def scatter_max(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the maxima of `scatter`, and the position on `dim` at which each first occurs.

    NaNs are ignored. Where nothing beats the value in `out`, or else the lowest finite one, the
    position is `src.shape[dim]`, and without `out` the value is 0.

    >>> strew.dialects.torch_scatter.scatter_max(np.array([-3, 8, 8]), [0, 2, 2])
    (array([-3,  0,  8]), array([0, 3, 1]))
    """
    values, arg = find_extremes(_NAME, src, index, out, "max", dim, dim_size, out)
    return values, arg


@entry
def scatter_min(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the minima and their positions, as `scatter_max` does the maxima."""
    values, arg = find_extremes(_NAME, src, index, out, "min", dim, dim_size, out)
    return values, arg
