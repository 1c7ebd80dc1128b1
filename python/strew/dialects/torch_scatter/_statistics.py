"""`scatter_std` and `scatter_logsumexp`: scatters, with the array library's arithmetic between."""

import numpy as np

from strew._arrays import adapter_of, as_numpy, astype, dtype_of, from_numpy
from strew._dispatch.call import call
from strew._dispatch.operands import Named
from strew._dispatch.shortcut import entry
from strew._dispatch.trace import trace_of
from strew._inference import Spec, segment_axes
from strew._operation import Operation
from strew._types import Array, ArrayLike
from strew.dialects._numbers import kind_code, largest_finite
from strew.dialects.torch_scatter.scatter import scatter_sum


class _Groups:
    """`src` and `index` as arrays of one library, `xp`, and the scatter and gather over them."""

    def __init__(self, name: str, src: ArrayLike, index: ArrayLike, dim: int, out: Array) -> None:
        self._trace = trace = trace_of(name, src, index, out)
        self._like = src
        if trace:
            src, index = trace.array(src, "src"), trace.unplanned(trace.index(index))
        elif adapter_of(src).namespace(src) is np:
            src = as_numpy(src, "src")
        if adapter_of(index) is not adapter_of(src) or adapter_of(src).namespace(src) is np:
            values = as_numpy(index, "index")
            index = from_numpy(values if values.size else values.astype(np.int64), src)
        self.xp, self.src = adapter_of(src).namespace(src), src
        data, ids = (Spec(tuple(array.shape), dtype_of(array)) for array in (src, index))
        self.dim = segment_axes(Operation("torch_scatter.scatter", axis=dim), data, ids).first
        # The arithmetic between the scatters needs the index at the rank of `src`.
        shape = (*[1] * (self.dim if index.ndim == 1 else 0), *index.shape)
        self.index = index.reshape((*shape, *[1] * (src.ndim - len(shape))))

    def spread(self, table: Array) -> Array:
        """Give each element of `src` its group's entry."""
        index = self.xp.broadcast_to(self.index, self.src.shape)
        return call("gather_elements", table, index, axis=self.dim)

    def sum(self, values: Array, size: int | None, out: Array | None = None) -> Array:
        """Sum each group's `values`."""
        return scatter_sum(values, self.index, self.dim, out, size)

    def constant(self, array: Array) -> Array:
        """Return `array` without a gradient."""
        return self._trace.framework.stop_gradient(array) if self._trace else array

    def own(self, array: Array) -> Array:
        """Return an array of the caller's as one of `xp`."""
        if self._trace:
            return self._trace.old_values(array, "out")
        return as_numpy(array, "out") if self.xp is np else array

    def finish(self, result: Array) -> Array:
        """Return the result in the kind of the caller's `src`."""
        return from_numpy(result, self._like) if self.xp is np else result


def _divide(table: Array, divisors: Array) -> Array:
    """Divide in strew, since XLA would multiply by the reciprocal of a broadcast divisor."""
    return call("at", table, (), divisors, "div")


@entry
def scatter_std(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Array:
    """Return each group's standard deviation, with the original's 1e-6 added to the divisor.

    The result is a new array even with `out`, which has the squared deviations added to it.

    >>> strew.dialects.torch_scatter.scatter_std(np.array([1.0, 7.0, 3.0, 5.0]), [0, 1, 0, 0])
    array([1.9999995, 0.       ])
    """
    with Named("torch_scatter.scatter_std") as name, np.errstate(all="ignore"):
        groups = _Groups(name, src, index, dim, out)
        xp, src, dim = groups.xp, groups.src, groups.dim
        dtype = dtype_of(src) if kind_code(dtype_of(src)) in "fc" else np.dtype(np.float32)
        sums = groups.sum(src, dim_size if out is None else out.shape[dim])
        size, laid = sums.shape[dim], groups.index.shape
        ones = xp.broadcast_to(
            xp.ones_like(groups.index), (*laid[:dim], src.shape[dim], *laid[dim + 1 :])
        )
        counts = groups.sum(ones, size)

        def divisors(least: int) -> Array:
            return astype(xp.where(counts > least, counts - least, 1), dtype)

        deviations = astype(src, dtype) - groups.spread(_divide(astype(sums, dtype), divisors(0)))
        squares = groups.own(groups.sum(deviations * deviations, size, out))
        variances = _divide(squares, astype(divisors(int(unbiased)) + 1e-6, dtype))
        # The root's derivative at 0 is infinite, which would make a lone element's gradient NaN.
        is_zero = variances == 0
        roots = xp.sqrt(xp.where(is_zero, xp.ones_like(variances), variances))
        return groups.finish(xp.where(is_zero, variances, roots))


@entry
def scatter_logsumexp(
    src: ArrayLike,
    index: ArrayLike,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Array:
    """Return the logarithm of each group's summed exponentials, without overflow. NaNs are ignored.

    An empty group gives 0, and one of only -inf gives -inf. If `out` is given, its values take
    part, and stay where the result would not be finite.

    >>> strew.dialects.torch_scatter.scatter_logsumexp(np.array([1e3, 1e3]), [1, 1])
    array([   0.        , 1000.69314718])
    """
    with Named("torch_scatter.scatter_logsumexp") as name, np.errstate(all="ignore"):
        groups = _Groups(name, src, index, dim, out)
        xp, src, dtype = groups.xp, groups.src, dtype_of(groups.src)
        if kind_code(dtype) != "f":
            raise TypeError(f"src has dtype {dtype}, but must be of floats")
        size = dim_size if out is None else out.shape[groups.dim]
        plain = groups.constant(src)
        old = None if out is None else groups.own(out)
        table = groups.sum(plain, size) if old is None else astype(groups.constant(old), dtype)
        lowest = xp.full_like(table, -np.inf)
        tops = call("torch_scatter.scatter", lowest, groups.index, plain, axis=dim, mode="max")
        centred = src - groups.spread(tops)
        terms = xp.exp(xp.where(xp.isnan(centred), xp.full_like(centred, -np.inf), centred))
        zeros = xp.zeros_like(tops)
        start = zeros if old is None else xp.exp(xp.where(xp.isfinite(tops), old - tops, zeros))
        sums = call("torch_scatter.scatter", start, groups.index, terms, axis=dim)
        result = xp.log(astype(sums + eps, dtype)) + tops
        if old is not None:
            return call("at", out, (), xp.where(xp.isfinite(result), result, old), "set", out)
        largest = xp.full_like(tops, largest_finite(dtype))
        is_empty = groups.sum(astype(plain == -np.inf, np.float32), size) == 0
        infinite = xp.where(tops > 0, largest, xp.where(is_empty, zeros, lowest))
        return groups.finish(xp.where(xp.isfinite(result), result, infinite))
