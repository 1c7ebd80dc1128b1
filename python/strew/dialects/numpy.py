"""NumPy's `ufunc.at`, `put_along_axis`, `take_along_axis`, `put` and `bincount`.

Negative indices count from the end, and a bad one is refused before anything is written.
"""

from typing import Literal

import numpy as np

from strew import _core
from strew._arrays import dtype_of, is_literal
from strew._core import call
from strew._dispatch.shortcut import entry
from strew._dispatch.steps import Steps
from strew._dispatch.trace import Trace, trace_of
from strew._dtypes import refuse_masks, refuse_tangents
from strew._operation import Operation
from strew._types import Array, ArrayLike, DType
from strew.dialects._numpy_ufuncs import Ufunc
from strew.dialects._site import Site

__all__ = [
    "add",
    "bincount",
    "divide",
    "fmax",
    "fmin",
    "maximum",
    "minimum",
    "multiply",
    "put",
    "put_along_axis",
    "subtract",
    "take_along_axis",
    "true_divide",
]


add = Ufunc(np.add)
subtract = Ufunc(np.subtract)
multiply = Ufunc(np.multiply)
divide = true_divide = Ufunc(np.divide)
minimum = Ufunc(np.minimum)
maximum = Ufunc(np.maximum)
fmin = Ufunc(np.fmin)
fmax = Ufunc(np.fmax)


def _assigned(site: Site, values: ArrayLike, dtype: DType) -> Array:
    """Cast as an assignment does: freely, but that a Python integer must fit."""
    if not is_literal(values):
        return site.cast(values, dtype)
    refuse_masks(values, "an argument")
    refuse_tangents(values, "an argument")
    try:
        return site.place(np.array(values, dtype))
    except OverflowError as error:
        raise ValueError(f"the values do not fit the array: {error}") from None


def _positions(site: Site, index: ArrayLike) -> Array:
    """Read an index where NumPy takes bools, and Python's floats too, for integers."""
    if is_literal(index) and not isinstance(index, np.generic):
        return _assigned(site, index, np.dtype(np.int64))
    return site.cast(index, np.dtype(np.uint8)) if dtype_of(index).kind == "b" else index


def _put_flat(trace: Trace, a: Array, index: Array, values: Array, mode: str | None = None) -> None:
    flat = trace.old_values(a, "the array to update").reshape(-1)
    result = trace.apply(Operation(trace.name, mode=mode), flat, (index,), (values,))
    trace.finish(result.reshape(a.shape), a)


@entry
def put_along_axis(arr: Array, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Set elements of `arr` in place, with `indices` giving their coordinates on `axis`.

    `indices` and `arr` broadcast together on the other axes. Without an axis, `indices` is 1-D and
    counts through `arr` in row-major order.

    >>> a = np.array([[1, 2], [3, 4]])
    >>> strew.dialects.numpy.put_along_axis(a, [[-1]], 9, axis=1)
    >>> a.tolist()
    [[1, 9], [3, 9]]
    """
    site = Site("numpy.put_along_axis", arr)
    values = _assigned(site, values, site.buffer.dtype)
    if axis is not None:
        call("numpy.put_along_axis", arr, indices, values, axis=axis)
        return
    if trace := trace_of("numpy.put_along_axis", arr, indices, values):
        with trace:
            _put_flat(trace, arr, trace.index(indices), trace.array(values, "values"))
        return
    with Steps("numpy.put_along_axis", arr, "arr", arr) as steps:
        out, index = steps.given(), steps.index(indices)
        _core.numpy_put_flat(out, index, site.expose(values), steps.settings())
        steps.finish(out)


@entry
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> Array:
    """Read what `put_along_axis` writes."""
    if axis is not None:
        return call("numpy.take_along_axis", arr, indices, axis=axis)
    if trace := trace_of("numpy.take_along_axis", arr, indices):
        return call(trace.name, trace.array(arr, "arr").reshape(-1), indices)
    with Steps("numpy.take_along_axis", arr, "arr", None) as steps:
        index = steps.index(indices)
        out = steps.output(index.shape)
        _core.numpy_take_flat(out, steps.data, index, steps.settings())
        return steps.finish(out)


@entry
def put(
    a: Array, ind: ArrayLike, v: ArrayLike, mode: Literal["raise", "wrap", "clip"] = "raise"
) -> None:
    """Set the elements that `ind` counts to in row-major order, repeating `v` as often as needed.

    "wrap" takes each index modulo the size, and "clip" sends every negative one to 0.
    """
    site = Site("numpy.put", a)
    if trace := trace_of("numpy.put", a, ind, v):
        with trace:
            flat = trace.unplanned(trace.index(_positions(site, ind))).reshape(-1)
            given = trace.array(_assigned(site, v, dtype_of(a)), "v").reshape(-1)
            count = flat.shape[0] if given.shape[0] else 0
            places = trace.framework.arange(count, trace.like)
            repeated = call("gather", given, places, bounds="periodic")
            _put_flat(trace, a, flat[:count], repeated, mode)
        return
    with Steps("numpy.put", a, "a", a) as steps:
        out, index = steps.given(), steps.index(_positions(site, ind))
        values = site.expose(_assigned(site, v, out.dtype))
        _core.numpy_put(out, index, values, mode, steps.settings())
        steps.finish(out)


def _weights(site: Site, weights: ArrayLike) -> Array:
    if not np.can_cast(dtype_of(weights), np.float64):
        raise TypeError(f"weights of dtype {dtype_of(weights)} do not fit in float64")
    return site.cast(weights, np.dtype(np.float64))


def _traced_bincount(trace: Trace, site: Site, x: Array, weights: Array, minlength: int) -> Array:
    with trace:
        ids = trace.index(_positions(site, x))
        least = trace.count(ids, minlength, "minlength")
        count = trace.framework.count(trace.unplanned(ids), "use strew.segment_reduce", least)
        if weights is None or ids.shape == (0,):
            weights = trace.full(ids.shape, 1, np.dtype(np.int64))
        else:
            weights = _weights(site, weights)
    return call(trace.name, trace.full((count,), 0, dtype_of(weights)), ids, weights)


@entry
def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> Array:
    """Count how often each number from 0 up is in `x`, or sum its `weights` in float64.

    >>> strew.dialects.numpy.bincount([2, 0, 2], minlength=4)
    array([1, 0, 2, 0])
    """
    site = Site("numpy.bincount", x)
    if trace := trace_of("numpy.bincount", x, weights):
        return _traced_bincount(trace, site, x, weights, minlength)
    with Steps("numpy.bincount", x, "x", None) as steps:
        ids = steps.index(_positions(site, x))
        shape = (_core.numpy_bincount_length(ids, minlength, steps.settings()),)
        # For an empty `x` NumPy gives integer zeros, and does not look at the weights.
        if weights is None or ids.shape == (0,):
            out, weights = steps.output(shape, np.dtype(np.int64)), None
        else:
            weights = site.expose(_weights(site, weights))
            out = steps.output(shape, weights.dtype)
        _core.numpy_bincount(out, ids, weights, steps.settings())
        return steps.finish(out)
