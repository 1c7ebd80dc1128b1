"""NumPy's `ufunc.at`, with its casts at each update."""

import numpy as np

from strew._arrays import as_numpy, dtype_of, is_literal
from strew._dispatch.call import call
from strew._dispatch.keys import read_key
from strew._dispatch.operands import Named, Operands
from strew._dispatch.shortcut import entry
from strew._dispatch.trace import trace_of
from strew._dtypes import is_lossless
from strew._types import Array, ArrayLike, Key, NumPyArray
from strew.dialects._casts import place
from strew.dialects._numbers import kind_code


def _is_single(part: object) -> bool:
    return isinstance(part, int) or getattr(part, "ndim", None) == 0


def _check_integers(name: str, a: Array, key: tuple[object, ...]) -> None:
    """Check the key's single integers, as NumPy does even beside an empty index array."""
    if trace_of(name, a, key):
        return
    with Named(name):
        operands = Operands(a, "a")
        parts = read_key(key, operands.like.shape, operands.index)
    if any(part is False or 0 in getattr(part, "shape", ()) for part in parts):
        kept = (part for part in parts if not isinstance(part, bool))
        call("at.get", a, tuple(slice(0) if getattr(part, "ndim", 0) else part for part in kept))


class Ufunc:
    """One of NumPy's binary ufuncs, with its method `at` alone."""

    __slots__ = ("_name", "_ordering", "_ufunc")

    def __init__(self, ufunc: np.ufunc) -> None:
        self._ufunc = ufunc
        self._name = f"numpy.{ufunc.__name__}.at"
        _UFUNCS[self._name] = self
        self._ordering = ufunc in (np.minimum, np.maximum, np.fmin, np.fmax)

    def at(self, a: Array, indices: Key, b: ArrayLike, /) -> None:
        """Combine `b` with `a[indices]` in place, once for each time that an element is named.

        Where `b` is of a wider type, NumPy casts back to the dtype of `a` at each update. That is
        refused if it would change a value.

        >>> a = np.array([10, 11, 12])
        >>> strew.dialects.numpy.add.at(a, [1, 1, -1], 1)
        >>> a
        array([10, 13, 13])
        """
        if type(a) is type(b) is type(indices) is np.ndarray and a.dtype == b.dtype:
            call(self._name, a, indices, b)
        else:
            _at(self._name, a, indices, b)

    def _convert_and_run(self, a: Array, indices: Key, b: ArrayLike) -> None:
        if isinstance(indices, tuple) and any(map(_is_single, indices)):
            _check_integers(self._name, a, indices)
        if not (type(a) is type(b) is np.ndarray and a.dtype == b.dtype):
            b = self._narrowed(a, indices, b)
        call(self._name, a, indices, b)

    def _narrowed(self, a: Array, key: Key, b: ArrayLike) -> Array:
        """Return `b` in a dtype that fits `a`, if that gives the same result as NumPy's casts."""
        dtype = dtype_of(a)
        if not is_literal(b) and is_lossless(dtype_of(b), dtype):
            return b
        given = as_numpy(b, f"{self._name}: b")
        compute_dtype = self._ufunc.resolve_dtypes((dtype, given.dtype, None))[2]
        if compute_dtype.kind != "c" or dtype.kind == "c":
            with np.errstate(all="ignore"):
                wide = given.astype(compute_dtype)
                narrow = wide.astype(dtype)
            if compute_dtype == dtype or self._casts_are_harmless(a, key, wide, narrow):
                return place(narrow, a)
        raise TypeError(
            f"{self._name}: NumPy would compute each step in {compute_dtype} and cast it back "
            f"to {dtype}, which changes values; cast b to {dtype}, or a to {compute_dtype}"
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
        """Return whether the updates give equal results on a float and an integer copy of `a`."""
        floats = call("at.get", call(self._name, a.astype(wide.dtype), key, wide), key)
        integers = call("at.get", call(self._name, a.copy(), key, narrow), key)
        with np.errstate(all="ignore"):
            return bool(((floats == integers) & (floats.astype(a.dtype) == integers)).all())


_UFUNCS: dict[str, Ufunc] = {}


@entry
def _at(operator: str, a: Array, indices: Key, b: ArrayLike) -> None:
    _UFUNCS[operator]._convert_and_run(a, indices, b)
