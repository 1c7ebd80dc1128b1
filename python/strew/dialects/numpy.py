"""NumPy's `ufunc.at`, `put_along_axis`, `take_along_axis`, `put` and `bincount`.

Negative indices count from the end, and a bad one is refused before anything is written.

`ufunc.at` computes each step in the promoted type and casts back. strew accepts a wider `b` where
that gives the same as casting `b` first. So on float32, `add.at(a, i, 0.5)` works and `add.at(a, i,
0.1)` is refused; write `np.float32(0.1)`.
"""

from typing import Literal

import numpy as np

from strew._arrays import dtype_of, is_literal, shape_of
from strew._dispatch.call import call
from strew._dispatch.operands import Named
from strew._dispatch.shortcut import entry
from strew._dtypes import refuse_masks, refuse_tangents
from strew._types import Array, ArrayLike, DType
from strew.dialects._casts import cast, place
from strew.dialects._numpy_ufuncs import Ufunc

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


_ONE = np.array(1, np.int64)

add = Ufunc(np.add)
"""`add.at(a, indices, b)` adds `b` to `a[indices]`."""
subtract = Ufunc(np.subtract)
"""`subtract.at(a, indices, b)` subtracts `b` from `a[indices]`."""
multiply = Ufunc(np.multiply)
"""`multiply.at(a, indices, b)` multiplies `a[indices]` by `b`."""
divide = true_divide = Ufunc(np.divide)
"""`divide.at(a, indices, b)` divides `a[indices]` by `b`. `true_divide` is the same."""
minimum = Ufunc(np.minimum)
"""`minimum.at(a, indices, b)` keeps the least value, or a NaN."""
maximum = Ufunc(np.maximum)
"""`maximum.at(a, indices, b)` keeps the greatest value, or a NaN."""
fmin = Ufunc(np.fmin)
"""`fmin.at(a, indices, b)` keeps the least value that is no NaN."""
fmax = Ufunc(np.fmax)
"""`fmax.at(a, indices, b)` keeps the greatest value that is no NaN."""


def _assigned(values: ArrayLike, dtype: DType, like: Array) -> Array:
    """Cast as an assignment does: freely, except that a Python integer must fit."""
    if not is_literal(values):
        return cast(values, dtype, like)
    refuse_masks(values, "an argument")
    refuse_tangents(values, "an argument")
    try:
        return place(np.array(values, dtype), like)
    except OverflowError as error:
        raise ValueError(f"the values do not fit the array: {error}") from None


def _positions(index: ArrayLike, like: Array) -> Array:
    """Read an index where NumPy takes bools, and Python's floats too, for integers."""
    if is_literal(index) and not isinstance(index, np.generic):
        return _assigned(index, np.dtype(np.int64), like)
    return cast(index, np.dtype(np.uint8), like) if dtype_of(index).kind == "b" else index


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
    with Named("numpy.put_along_axis/flat" if axis is None else "numpy.put_along_axis") as name:
        values = _assigned(values, dtype_of(arr), arr)
    call(name, arr, indices, values, axis=0 if axis is None else axis)


@entry
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> Array:
    """Read what `put_along_axis` writes."""
    if axis is None:
        return call("numpy.take_along_axis/flat", arr, indices)
    return call("numpy.take_along_axis", arr, indices, axis=axis)


@entry
def put(
    a: Array, ind: ArrayLike, v: ArrayLike, mode: Literal["raise", "wrap", "clip"] = "raise"
) -> None:
    """Set the elements that `ind` counts to in row-major order, repeating `v` as often as needed.

    "wrap" takes each index modulo the size, and "clip" sends every negative one to 0.
    """
    with Named("numpy.put/flat") as name:
        call(name, a, _positions(ind, a), _assigned(v, dtype_of(a), a), mode=mode)


@entry
def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> Array:
    """Count how often each number from 0 up is in `x`, or sum its `weights` in float64.

    >>> strew.dialects.numpy.bincount([2, 0, 2], minlength=4)
    array([1, 0, 2, 0])
    """
    with Named("numpy.bincount") as name:
        ids = _positions(x, x)
        # For an empty `x` NumPy gives integer zeros, and does not look at the weights.
        if weights is None or shape_of(ids) == (0,):
            weights = _ONE
        elif np.can_cast(dtype_of(weights), np.float64):
            weights = cast(weights, np.dtype(np.float64), x)
        else:
            raise TypeError(f"weights of dtype {dtype_of(weights)} do not fit in float64")
        return call(name, None, ids, weights, min_size=minlength, like=x)
