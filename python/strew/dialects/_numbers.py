"""What the dialects ask of a dtype, answered for the types of ml_dtypes too."""

from typing import Any

import ml_dtypes
import numpy as np

from strew._types import DType


def kind_code(dtype: DType) -> str:
    """Return NumPy's `dtype.kind`, which is right for bfloat16 and the 8-bit floats too."""
    of_ml_dtypes = dtype.type.__module__ == ml_dtypes.__name__
    return "f" if of_ml_dtypes and "float" in dtype.name else dtype.kind


def worst_finite(op: str, dtype: DType) -> Any:
    """Return the finite number that loses every "min" or "max", or 0 if `dtype` has no order."""
    if kind_code(dtype) not in "fiu":
        return 0
    info: Any = ml_dtypes.finfo if kind_code(dtype) == "f" else np.iinfo
    limits = info(dtype)
    return limits.max if op == "min" else limits.min
