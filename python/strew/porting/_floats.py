"""The types whose arithmetic rounds."""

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
    """Return the `finfo` of any such type."""
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def agree_to_half_precision(a: NumPyArray, b: NumPyArray, least_size: float = 0) -> NumPyArray:
    """Mark the floats that agree in half of their digits, taking none as under `least_size`."""
    precision = float(finfo(a.dtype).eps) ** 0.5
    wide = a.astype(complex), b.astype(complex)
    return np.asarray(np.isclose(*wide, precision, precision * least_size, equal_nan=True))


def flush(values: NumPyArray) -> NumPyArray:
    """Return a copy with zeros for the subnormals."""
    flushed = values.copy()
    parts = flushed.view(values.real.dtype)
    parts[np.abs(parts) < finfo(parts.dtype).smallest_normal] *= 0
    return flushed
