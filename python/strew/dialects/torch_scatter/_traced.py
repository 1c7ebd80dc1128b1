"""The package's functions as a framework's operations, with the original's gradients."""

import operator

import numpy as np

from strew._arrays import dtype_of, shape_of
from strew._core import call
from strew._dispatch.trace import Trace
from strew._operation import Operation
from strew._types import Array, ArrayLike, Negative, Shape
from strew.dialects._numbers import kind_code, worst_finite


def axis_of(dim: int, rank: int) -> int:
    """Return `dim` as counted from the front."""
    if not -rank <= operator.index(dim) < rank:
        raise ValueError(f"axis {dim} is out of range for src, which has {rank} axes")
    return operator.index(dim) % rank


def laid_shape(index: Shape, dim: int, rank: int) -> Shape:
    """Return the shape in which an index broadcasts to `src`."""
    shape = (*[1] * (dim if len(index) == 1 else 0), *index)
    return (*shape, *[1] * (rank - len(shape)))


def _with_extent(shape: Shape, dim: int, extent: int) -> Shape:
    return (*shape[:dim], extent, *shape[dim + 1 :])


def _last_axis(src: Array, index: Array, name: str) -> int:
    if not 0 < index.ndim <= src.ndim:
        raise ValueError(
            f"{name} has shape {shape_of(index)}, but needs at least one axis and no more than "
            f"src, whose shape is {shape_of(src)}"
        )
    return int(index.ndim) - 1


def _stretch(trace: Trace, index: Array, shape: Shape) -> Array:
    """Give `index` trailing axes, and broadcast it."""
    index = index.reshape((*index.shape, *[1] * (len(shape) - index.ndim)))
    return trace.framework.broadcast_to(index, shape)


def _ids_between(trace: Trace, indptr: Array, extent: int) -> Array:
    """Return the segment of each of `extent` elements, or -1 for one that is in none."""
    framework, dtype = trace.framework, dtype_of(indptr)
    if dtype.name not in ("int32", "int64"):
        raise TypeError(f"indptr has dtype {dtype}, but must be int32 or int64")
    none = trace.full((), -1, dtype)
    zeros = trace.full((*indptr.shape[:-1], extent + 1), 0, dtype)
    # A pointer that falls back is refused, as a negative one is.
    falls = framework.pad(indptr[..., 1:] < indptr[..., :-1], indptr.shape)
    try:
        starts = call(
            "scatter_elements", zeros, framework.where(falls, none, indptr), 1, "add",
            axis=-1, negative="out_of_range",
        )  # fmt: skip
    except IndexError:
        raise IndexError(f"indptr must not decrease, and must lie from 0 to {extent}") from None
    ids = starts.cumsum(-1)[..., :extent] - 1
    return framework.where(ids < indptr.shape[-1] - 1, ids, framework.astype(none, dtype_of(ids)))


class _Reduction:
    """One reduction of `src` along `dim`. `ids` broadcasts to it once it has trailing axes."""

    def __init__(self, trace: Trace, function: str, src: Array, index: Array, dim: int) -> None:
        self.trace, self.src, self.index = trace, src, index
        self.row = f"torch_scatter.{function.replace('csr', 'coo')}"
        self.negative: Negative | None = None
        if function == "scatter":
            self.dim = axis_of(dim, src.ndim)
            self.ids = trace.unplanned(index).reshape(laid_shape(index.shape, self.dim, src.ndim))
        elif function == "segment_coo":
            self.dim = _last_axis(src, index, "index")
            self.ids = trace.unplanned(index)
        else:
            self.dim = _last_axis(src, index, "indptr")
            self.ids = self.index = _ids_between(trace, index, src.shape[self.dim])
            self.negative = "drop"

    def fold(self, start: Array, src: Array, reduce: str, out: Array | None = None) -> Array:
        return call(
            self.row, start, self.index, src, None, out, self.dim, self.negative, mode=reduce,
            widen=False,
        )  # fmt: skip

    def extremes(
        self, start: Array, reduce: str, *, keeps_start: bool = False
    ) -> tuple[Array, Array, Array]:
        """Return the extremes that beat `start`; their positions; and where there is none.

        There the value is 0, unless it `keeps_start`. Of a tie, the first takes the whole gradient.
        """
        trace, framework, dim = self.trace, self.trace.framework, self.dim
        src = framework.stop_gradient(self.src)
        best = self.fold(framework.stop_gradient(start), src, reduce)
        ids = _stretch(trace, self.ids, src.shape)
        length = src.shape[dim]
        places = framework.arange(length + 1, trace.like)
        end, places = places[-1], places[:length].reshape((length, *[1] * (src.ndim - dim - 1)))
        wins = src == call("gather_elements", best, ids, axis=dim, negative="drop")
        first = call(
            "scatter_elements", framework.broadcast_to(end, best.shape), ids,
            framework.where(wins, places, end), "min", axis=dim, negative="drop",
        )  # fmt: skip
        first = framework.where(best == start, end, first)
        values = call("gather_elements", self.src, first, axis=dim, bounds="drop")
        missing = first == end
        if keeps_start:
            values = framework.where(missing, start, values)
        if kind_code(dtype_of(src)) == "f":
            # The first of two zeros need not have the sign of the extreme.
            zeros = best - (framework.stop_gradient(values) - values)
            values = framework.where(best == 0, zeros, values)
        return values, first, missing


def _reduce(
    trace: Trace,
    function: str,
    src: Array,
    index: Array,
    out: Array | None,
    reduce: str,
    dim: int,
    dim_size: int | None,
) -> tuple[Array, Array]:
    reduction = _Reduction(trace, function, src, index, dim)
    dtype, dim, where = dtype_of(src), reduction.dim, trace.framework.where
    by_pointers = function == "segment_csr"
    is_empty = 0 in src.shape
    is_extreme = reduce in ("min", "max")
    if out is not None and (is_empty or not by_pointers):
        if not is_extreme:
            return reduction.fold(out, src, reduce, out), None
        old = trace.old_values(out, "out")
        values, first, _ = reduction.extremes(old, reduce, keeps_start=True)
        return trace.finish(values, out), first

    count = max(index.shape[-1] - 1, 0) if by_pointers else trace.count(index, dim_size, "dim_size")
    shape = _with_extent(src.shape, dim, count)
    if not is_extreme:
        start = trace.full(shape, reduce == "mul" and not is_empty, dtype)
        return trace.finish(reduction.fold(start, src, reduce), out), None
    worst = worst_finite(reduce, dtype)
    if by_pointers and kind_code(dtype) == "f" and dtype.itemsize == 2:
        worst = np.copysign(np.inf, float(worst))
    start = trace.full(shape, worst, dtype)
    values, first, missing = reduction.extremes(start, reduce)
    if by_pointers:
        values = where(
            missing & _stretch(trace, index[..., 1:] != index[..., :-1], shape), start, values
        )
    return trace.finish(values, out), first


def _gather_by_pointers(trace: Trace, src: Array, indptr: Array, out: Array | None) -> Array:
    dim = _last_axis(src, indptr, "indptr")
    if src.shape[dim] not in (0, count := max(indptr.shape[-1] - 1, 0)):
        raise ValueError(
            f"src has {src.shape[dim]} entries on axis {dim}, but indptr marks {count} segments"
        )
    if out is None:
        extent = trace.framework.count(indptr - 1, "pass out")
    elif out.ndim != src.ndim or shape_of(out) != _with_extent(src.shape, dim, out.shape[dim]):
        raise ValueError(
            f"out has shape {shape_of(out)}, but may differ from that of src, {shape_of(src)}, "
            f"only on axis {dim}"
        )
    else:
        extent = out.shape[dim]
    if 0 in src.shape:
        return out if out is not None else src.reshape(_with_extent(src.shape, dim, 0))
    ids = _ids_between(trace, indptr, extent)
    ids = trace.framework.broadcast_to(ids, (*src.shape[:dim], extent))
    result = call("torch_scatter.gather_coo", src, ids, negative="drop")
    if out is not None and out.dtype == result.dtype:
        old = trace.old_values(out, "out")
        result = trace.framework.where(_stretch(trace, ids < 0, out.shape), old, result)
    return trace.finish(result, out)


def run(
    trace: Trace,
    function: str,
    src: ArrayLike,
    index: ArrayLike,
    out: Array | None,
    reduce: str,
    dim: int,
    dim_size: int | None,
) -> tuple[Array, Array]:
    """Return the values, and the positions of any extremes."""
    with trace:
        src, index = trace.array(src, "src"), trace.index(index)
        if function.endswith("csr") and trace.is_plan(index):
            raise TypeError("indptr is a plan, but must be an array of pointers")
        if function == "gather_coo":
            return call(trace.name, src, index, out=out), None
        if function == "gather_csr":
            return _gather_by_pointers(trace, src, index, out), None
        if not reduce:
            raise ValueError("reduce is empty, but must name a reduction")
        return _reduce(trace, function, src, index, out, reduce, dim, dim_size)


def normalize(
    trace: Trace,
    src: ArrayLike,
    index: ArrayLike,
    dim: int,
    eps: float | None,
    dim_size: int | None,
) -> Array:
    """Take a softmax, or with `eps` its logarithm."""
    with trace:
        src, index = trace.array(src, "src"), trace.index(index)
        size = trace.count(index, dim_size, "dim_size")
        operation = Operation(trace.name, axis=axis_of(dim, src.ndim), size=size, eps=eps)
        return trace.apply(operation, src, (index,))
