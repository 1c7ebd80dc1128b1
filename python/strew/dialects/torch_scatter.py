"""The functions of the torch_scatter package, by the rules of its CPU kernels.

`from strew.dialects.torch_scatter import scatter` stands in for the original import, on any kind of
array, but computes no gradients. Unlike the original, every index and pointer is checked, a refused
call writes nothing, and an index may be int32 as well as int64.
"""

import numpy as np

from strew import _core
from strew._steps import Steps
from strew._types import Array, ArrayLike

__all__ = [
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]


def _run(
    function: str,
    src: ArrayLike,
    index: ArrayLike,
    out: Array | None,
    reduce: str = "",
    dim: int = 0,
    dim_size: int | None = None,
    *,
    with_arg: bool = False,
) -> tuple[Array, Array]:
    """Return the values and, if asked for, the positions of the extremes."""
    with Steps(f"torch_scatter.{function}", src, "src", out) as steps:
        settings = steps.settings()
        where = steps.index(index)
        given = out is not None
        if given:
            result = steps.given()
        else:
            shape = _core.torch_scatter_shape(function, steps.data, where, dim, dim_size, settings)
            result = steps.output(shape)
        arg = np.empty(result.shape, np.int64) if with_arg else None
        _core.torch_scatter_run(
            function, result, given, arg, steps.data, where, dim, reduce, settings
        )
        return steps.finish(result), None if arg is None else steps.wrap(arg)


def _normalize(
    function: str,
    src: ArrayLike,
    index: ArrayLike,
    dim: int,
    eps: float | None,
    dim_size: int | None,
) -> Array:
    with Steps(f"torch_scatter.{function}", src, "src", None) as steps:
        result = steps.output(steps.data.shape)
        where = steps.index(index)
        _core.torch_scatter_softmax(result, steps.data, where, dim, eps, dim_size, steps.settings())
        return steps.finish(result)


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
    return _run("scatter", src, index, out, reduce, dim, dim_size)[0]


def scatter_sum(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Do `scatter` with "sum", which accumulates 16-bit floats in float32."""
    return scatter(src, index, dim, out, dim_size, "sum")


def scatter_add(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Do `scatter_sum`."""
    return scatter(src, index, dim, out, dim_size, "add")


def scatter_mul(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Do `scatter` with "mul", which starts from 1 and rounds at every update."""
    return scatter(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Do `scatter` with "mean". Integers floor, and `out` enters the sum but not the count."""
    return scatter(src, index, dim, out, dim_size, "mean")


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
    return _run("scatter", src, index, out, "max", dim, dim_size, with_arg=True)


def scatter_min(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the minima and their positions, as `scatter_max` does the maxima."""
    return _run("scatter", src, index, out, "min", dim, dim_size, with_arg=True)


def scatter_softmax(
    src: ArrayLike, index: ArrayLike, dim: int = -1, dim_size: int | None = None
) -> Array:
    """Return the softmax of the floats in `src` among those that share an index.

    >>> strew.dialects.torch_scatter.scatter_softmax(np.array([1.0, 7.0, 1.0]), [0, 1, 0])
    array([0.5, 1. , 0.5])
    """
    return _normalize("scatter_softmax", src, index, dim, None, dim_size)


def scatter_log_softmax(
    src: ArrayLike, index: ArrayLike, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Array:
    """Return the logarithm of `scatter_softmax`, with `eps` added to each sum."""
    return _normalize("scatter_log_softmax", src, index, dim, float(eps), dim_size)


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
    return _run("segment_coo", src, index, out, reduce, dim_size=dim_size)[0]


def segment_sum_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Do `segment_coo` with "sum"."""
    return segment_coo(src, index, out, dim_size, "sum")


def segment_add_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Do `segment_coo` with "add"."""
    return segment_coo(src, index, out, dim_size, "add")


def segment_mean_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Do `segment_coo` with "mean"."""
    return segment_coo(src, index, out, dim_size, "mean")


def segment_min_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the minima of `segment_coo`, and the position at which each first occurs."""
    return _run("segment_coo", src, index, out, "min", dim_size=dim_size, with_arg=True)


def segment_max_coo(
    src: ArrayLike, index: ArrayLike, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the maxima of `segment_coo`, and the position at which each first occurs."""
    return _run("segment_coo", src, index, out, "max", dim_size=dim_size, with_arg=True)


def segment_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None, reduce: str = "sum"
) -> Array:
    """Do `segment_coo` on the segments from `indptr[j]` up to `indptr[j + 1]`, overwriting `out`.

    >>> strew.dialects.torch_scatter.segment_csr(np.array([1, 2, 4]), [0, 2, 2, 3], reduce="max")
    array([2, 0, 4])
    """
    return _run("segment_csr", src, indptr, out, reduce)[0]


def segment_sum_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Do `segment_csr` with "sum"."""
    return segment_csr(src, indptr, out, "sum")


def segment_add_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Do `segment_csr` with "add"."""
    return segment_csr(src, indptr, out, "add")


def segment_mean_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Do `segment_csr` with "mean"."""
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None
) -> tuple[Array, Array]:
    """Return the minima of `segment_csr`, and the position at which each first occurs."""
    return _run("segment_csr", src, indptr, out, "min", with_arg=True)


def segment_max_csr(
    src: ArrayLike, indptr: ArrayLike, out: Array | None = None
) -> tuple[Array, Array]:
    """Return the maxima of `segment_csr`, and the position at which each first occurs."""
    return _run("segment_csr", src, indptr, out, "max", with_arg=True)


def gather_coo(src: ArrayLike, index: ArrayLike, out: Array | None = None) -> Array:
    """Give each element its segment's slice of `src`. `index` must be sorted along its last axis.

    >>> strew.dialects.torch_scatter.gather_coo(np.array([10, 11, 12]), [0, 0, 2])
    array([10, 10, 12])
    """
    return _run("gather_coo", src, index, out)[0]


def gather_csr(src: ArrayLike, indptr: ArrayLike, out: Array | None = None) -> Array:
    """Do `gather_coo` by pointers. An element in no segment keeps its value in `out`, or is 0.

    >>> strew.dialects.torch_scatter.gather_csr(np.array([10, 11, 12]), [0, 2, 2, 3])
    array([10, 10, 12])
    """
    return _run("gather_csr", src, indptr, out)[0]
