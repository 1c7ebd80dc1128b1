"""Helpers for the Python tests."""

import ml_dtypes
import numpy as np

from strew._arrays import as_numpy

INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
COMPLEX = [np.dtype(np.complex64), np.dtype(np.complex128)]
NUMBERS = INTEGERS + FLOATS + COMPLEX


def _bytes_by_element(array, any_nan):
    flat = array.flatten()
    if any_nan and flat.dtype in FLOATS + COMPLEX:
        parts = flat.view(flat.real.dtype) if flat.dtype in COMPLEX else flat
        with np.errstate(invalid="ignore"):
            parts[np.isnan(parts)] = np.nan
    return flat.view(np.uint8).reshape(flat.size, flat.itemsize)


def assert_same_bits(actual, expected, *, any_nan=True):
    """Compare dtype, shape and every bit of two arrays of any kind.

    Arithmetic may vary a NaN's sign and payload, so all NaNs count as one unless `any_nan` is off.
    """
    __tracebackhide__ = True
    actual, expected = as_numpy(actual), as_numpy(expected)
    assert actual.dtype == expected.dtype, f"dtype is {actual.dtype}, not {expected.dtype}"
    assert actual.shape == expected.shape, f"shape is {actual.shape}, not {expected.shape}"
    differs = (_bytes_by_element(actual, any_nan) != _bytes_by_element(expected, any_nan)).any(1)
    if differs.any():
        first = tuple(map(int, np.unravel_index(differs.argmax(), actual.shape)))
        raise AssertionError(
            f"{differs.sum()} of {actual.size} elements differ; "
            f"at {first} there is {actual[first]!r}, not {expected[first]!r}"
        )


def random_values(rng, shape, dtype):
    """Return integers over the type's whole range, or floats whose sum depends on its order."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    values = rng.standard_normal(shape) * 2.0 ** rng.integers(-4, 5, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values).astype(dtype)
