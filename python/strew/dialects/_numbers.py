"""What the dialects ask of a dtype, answered for the types of ml_dtypes too."""

import functools

import ml_dtypes

from strew._types import DType


def kind_code(dtype: DType) -> str:
    """Return NumPy's `dtype.kind`, which is right for bfloat16 and the 8-bit floats too."""
    of_ml_dtypes = dtype.type.__module__ == ml_dtypes.__name__
    return "f" if of_ml_dtypes and "float" in dtype.name else dtype.kind


@functools.cache
def largest_finite(dtype: DType) -> float:
    """Return the end of a float type's range."""
    return float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
