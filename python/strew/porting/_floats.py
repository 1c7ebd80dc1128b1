"""Helpers for the float and complex types, whose arithmetic rounds."""

import functools
from typing import Any

import ml_dtypes
import numpy as np

from strew._types import DType, NumPyArray


@functools.cache
def rounds(dtype: DType) -> bool:
    """Return whether this is a float or complex type on which strew does arithmetic."""
    return dtype.name.startswith(("float", "bfloat", "complex")) and 1 < dtype.itemsize <= 16


def finfo(dtype: DType) -> Any:
    """Return `np.finfo(dtype)`, for bfloat16 too."""
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def agree_in_half_digits(a: NumPyArray, b: NumPyArray, least_size: float = 0) -> NumPyArray:
    """Return True where half of the digits agree. Sizes under `least_size` count as that size."""
    precision = float(finfo(a.dtype).eps) ** 0.5
    wide = a.astype(complex), b.astype(complex)
    return np.asarray(np.isclose(*wide, precision, precision * least_size, equal_nan=True))


def flush(values: NumPyArray) -> NumPyArray:
    """Return a copy in which the subnormals are flushed to zero."""
    flushed = values.copy()
    parts = flushed.view(values.real.dtype)
    parts[np.abs(parts) < finfo(parts.dtype).smallest_normal] *= 0
    return flushed
