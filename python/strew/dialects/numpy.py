"""NumPy's `ufunc.at`, `put_along_axis`, `take_along_axis`, `put` and `bincount`.

Negative indices count from the end, and a bad one is refused before anything is written.
"""

from typing import Literal

import numpy as np

from strew import _core
from strew._arrays import as_numpy, dtype_of, is_literal
from strew._core import call
from strew._dtypes import is_lossless, refuse_masks
from strew._keys import read_key
from strew._shortcut import entry
from strew._steps import Steps
from strew._traced.operation import Operation
from strew._traced.trace import Trace, trace_of
from strew._types import Array, ArrayLike, DType, Key, NumPyArray
from strew.dialects._arguments import Site, kind_code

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


def _is_single(part: object) -> bool:
    return isinstance(part, int) or getattr(part, "ndim", None) == 0


def _check_integers(name: str, a: Array, key: tuple[object, ...]) -> None:
    """Check the key's single integers, as NumPy does even beside an empty index array."""
    if trace_of(name, a, key):
        return
    with Steps(name, a, "a", None) as steps:
        parts = read_key(key, steps.data.shape, steps.index)
    if any(part is False or 0 in getattr(part, "shape", ()) for part in parts):
        kept = (part for part in parts if not isinstance(part, bool))
        call("at.get", a, tuple(slice(0) if getattr(part, "ndim", 0) else part for part in kept))


class _Ufunc:
    """One of NumPy's binary ufuncs, with its method `at` alone."""

    __slots__ = ("_ordering", "_row", "_ufunc")

    def __init__(self, ufunc: np.ufunc) -> None:
        self._ufunc = ufunc
        self._row = f"numpy.{ufunc.__name__}.at"
        _UFUNCS[self._row] = self
        self._ordering = ufunc in (np.minimum, np.maximum, np.fmin, np.fmax)

    def at(self, a: Array, indices: Key, b: ArrayLike, /) -> None:
        """Combine `b` with `a[indices]` in place, once for each time that an element is named.

        Where `b` is of a wider type, NumPy casts back to the dtype of `a` at each step. That is
        refused if it would change a value.

        >>> a = np.array([10, 11, 12])
        >>> strew.dialects.numpy.add.at(a, [1, 1, -1], 1)
        >>> a
        array([10, 13, 13])
        """
        if type(a) is type(b) is type(indices) is np.ndarray and a.dtype == b.dtype:
            call(self._row, a, indices, b)
        else:
            _at(self._row, a, indices, b)

    def _convert_and_run(self, a: Array, indices: Key, b: ArrayLike) -> None:
        if isinstance(indices, tuple) and any(map(_is_single, indices)):
            _check_integers(self._row, a, indices)
        if not (type(a) is type(b) is np.ndarray and a.dtype == b.dtype):
            b = self._narrowed(a, indices, b)
        call(self._row, a, indices, b)

    def _narrowed(self, a: Array, key: Key, b: ArrayLike) -> Array:
        """Return `b` in a type in which the steps give what NumPy's do."""
        site = Site(self._row, a)
        dtype = site.buffer.dtype
        if not is_literal(b) and is_lossless(dtype_of(b), dtype):
            return b
        given = as_numpy(b, f"{self._row}: b")
        steps = self._ufunc.resolve_dtypes((dtype, given.dtype, None))[2]
        if steps.kind != "c" or dtype.kind == "c":
            with np.errstate(all="ignore"):
                wide = given.astype(steps)
                narrow = wide.astype(dtype)
            if steps == dtype or self._casts_are_harmless(a, key, wide, narrow):
                return site.place(narrow)
        raise TypeError(
            f"{self._row}: NumPy would compute each step in {steps} and cast it back to {dtype}, "
            f"which changes values; cast b to {dtype}, or a to {steps}"
        )

    def _casts_are_harmless(self, a: Array, key: Key, wide: NumPyArray, narrow: NumPyArray) -> bool:
        kinds = kind_code(narrow.dtype) + kind_code(wide.dtype)
        # Wrapping commutes with integer arithmetic, and rounding with a float comparison.
        if kinds == "ff" if self._ordering else set(kinds) <= {"i", "u"}:
            return True
        if not np.array_equal(narrow.astype(wide.dtype), wide, equal_nan=True):
            return False
        # A wider float has over twice the digits, so rounding twice is the same as rounding once.
        return kinds not in ("if", "uf") or self._stays_exact(as_numpy(a), key, wide, narrow)

    def _stays_exact(self, a: NumPyArray, key: Key, wide: NumPyArray, narrow: NumPyArray) -> bool:
        """Try whole floats on copies of an integer array, both as floats and as integers."""
        floats = call("at.get", call(self._row, a.astype(wide.dtype), key, wide), key)
        integers = call("at.get", call(self._row, a.copy(), key, narrow), key)
        with np.errstate(all="ignore"):
            return bool(((floats == integers) & (floats.astype(a.dtype) == integers)).all())


_UFUNCS: dict[str, _Ufunc] = {}


@entry
def _at(row: str, a: Array, indices: Key, b: ArrayLike) -> None:
    _UFUNCS[row]._convert_and_run(a, indices, b)


add = _Ufunc(np.add)
subtract = _Ufunc(np.subtract)
multiply = _Ufunc(np.multiply)
divide = true_divide = _Ufunc(np.divide)
minimum = _Ufunc(np.minimum)
maximum = _Ufunc(np.maximum)
fmin = _Ufunc(np.fmin)
fmax = _Ufunc(np.fmax)


def _assigned(site: Site, values: ArrayLike, dtype: DType) -> Array:
    """Cast as an assignment does: freely, but that a Python integer must fit."""
    if not is_literal(values):
        return site.cast(values, dtype)
    refuse_masks(values, "an argument")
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
    flat = trace.target(a, "the array to update").reshape(-1)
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
