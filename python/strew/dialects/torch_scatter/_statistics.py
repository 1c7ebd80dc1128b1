"""`scatter_std` and `scatter_logsumexp`: scatters, with the array library's arithmetic between."""

import numpy as np

from strew._arrays import NUMPY, adapter_of, as_numpy, dtype_of, from_numpy
from strew._dispatch.call import call
from strew._dispatch.operands import Named
from strew._dispatch.shortcut import entry
from strew._dispatch.trace import trace_of
from strew._inference import Spec, segment_axes
from strew._operation import Operation
from strew._types import Array, ArrayLike
from strew.dialects._numbers import kind_code, largest_finite
from strew.dialects.torch_scatter._run import eager_gradients, reduce_with

_SCATTER = "torch_scatter.scatter"


class _Groups:
    """`src` and `index` as arrays of one library, `xp`, and the scatter and gather over them."""

    def __init__(self, name: str, src: ArrayLike, index: ArrayLike, dim: int, out: Array) -> None:
        self._trace = trace = trace_of(name, src, index, out)
        self._like, self.is_traced = src, trace is not None
        if trace:
            src, index = trace.array(src, "src"), trace.unplanned(trace.index(index))
        self.adapter = adapter_of(src)
        self.xp = self.adapter.namespace(src)
        if self.xp is np:
            src, self.adapter = as_numpy(src, "src"), NUMPY
        if self.xp is np or adapter_of(index) is not self.adapter:
            values = as_numpy(index, "index")
            index = from_numpy(values if values.size else values.astype(np.int64), src)
        self.src, self.dtype = src, self.adapter.dtype(src)
        data, ids = Spec(tuple(src.shape), self.dtype), Spec(tuple(index.shape), dtype_of(index))
        self.dim = segment_axes(Operation(_SCATTER, axis=dim), data, ids).first
        # The arithmetic between the scatters needs the index at the rank of `src`.
        if index.ndim < src.ndim:
            shape = (*[1] * (self.dim if index.ndim == 1 else 0), *index.shape)
            index = index.reshape((*shape, *[1] * (src.ndim - len(shape))))
        self.index = index

    def spread(self, table: Array) -> Array:
        """Give each element of `src` its group's entry."""
        index = self.xp.broadcast_to(self.index, self.src.shape)
        if nodes := eager_gradients(table, index):
            return nodes.gather(table, index, "gather_elements", self.dim)
        return call("gather_elements", table, index, axis=self.dim)

    def sum(self, values: Array, size: int | None, out: Array | None = None) -> Array:
        """Sum each group's `values`."""
        return reduce_with(_SCATTER, values, self.index, out, "sum", self.dim, size, out)

    def count(self, size: int) -> Array:
        """Count each group's elements, once for all the columns that share an index."""
        laid, dim = self.index.shape, self.dim
        shape = (*laid[:dim], self.src.shape[dim], *laid[dim + 1 :])
        one = np.ones((), dtype_of(self.index))
        if self._trace:
            return self.sum(self._trace.framework.full(shape, one[()], self.index), size)
        return self.sum(self.xp.broadcast_to(from_numpy(one, self.index), shape), size)

    def divide(self, table: Array, divisors: Array) -> Array:
        """Divide with one rounding."""
        if self.adapter.divides_exactly:
            return table / divisors
        return call("at", table, (), divisors, "div")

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
        xp, src, dim, astype = groups.xp, groups.src, groups.dim, groups.adapter.astype
        dtype = groups.dtype if kind_code(groups.dtype) in "fc" else np.dtype(np.float32)
        sums = groups.sum(src, dim_size if out is None else out.shape[dim])
        size = sums.shape[dim]
        counts = xp.clip(groups.count(size), 1, None)
        means = groups.divide(astype(sums, dtype), astype(counts, dtype))
        deviations = astype(src, dtype) - groups.spread(means)
        squares = groups.own(groups.sum(deviations * deviations, size, out))
        freedom = astype(xp.clip(counts - 1, 1, None) if unbiased else counts, dtype)
        variances = groups.divide(squares, astype(freedom + 1e-6, dtype))
        if not groups.is_traced:
            return groups.finish(xp.sqrt(variances))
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
        xp, src, dtype, astype = groups.xp, groups.src, groups.dtype, groups.adapter.astype
        if kind_code(dtype) != "f":
            raise TypeError(f"src has dtype {dtype}, but must be of floats")
        plain = groups.constant(src)
        old = None if out is None else groups.own(out)
        if old is None:
            # Only this count of -inf tells a group of them from an empty one.
            table = groups.sum(astype(plain == -np.inf, dtype), dim_size)
        else:
            table = astype(groups.constant(old), dtype)
        lowest = xp.full_like(table, -np.inf)
        tops = call(_SCATTER, lowest, groups.index, plain, axis=dim, mode="max")
        centred = src - groups.spread(tops)
        terms = xp.exp(xp.where(xp.isnan(centred), xp.full_like(centred, -np.inf), centred))
        zeros = xp.zeros_like(tops)
        if old is None:
            sums = groups.sum(terms, table.shape[groups.dim])
        else:
            start = xp.exp(xp.where(xp.isfinite(tops), old - tops, zeros))
            sums = call(_SCATTER, start, groups.index, terms, axis=dim)
        result = xp.log(astype(sums + eps, dtype)) + tops
        is_finite = abs(groups.constant(result)) < np.inf
        if old is not None:
            return call("at", out, (), xp.where(is_finite, result, old), "set", out)
        largest = xp.full_like(tops, largest_finite(dtype))
        infinite = xp.where(tops > 0, largest, xp.where(table == 0, zeros, lowest))
        return groups.finish(xp.where(is_finite, result, infinite))
