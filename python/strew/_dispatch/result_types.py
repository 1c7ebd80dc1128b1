"""The dtype of a segment reduction's result."""

from contextlib import suppress
from typing import Any

import numpy as np

from strew import _core
from strew._arrays import ArrayAdapter, dtype_of
from strew._dtypes import as_dtype, is_lossless
from strew._table import FRACTION_OPS, INT64_OPS
from strew._types import Array, DType

_SUMS = ("add", "mul", *FRACTION_OPS)


def check_data_converts(data: DType, result: DType) -> None:
    """Refuse a `result` dtype that `data` may not be converted to, such as int from float."""
    if data == result:
        return
    _core.check_data_converts(np.empty(0, data), np.empty(0, result))


def _keeps_the_terms(data: DType, out: DType, op: object) -> bool:
    """Return whether converting each term to `out` loses no more than the reduction there does."""
    if is_lossless(data, out):
        return True
    if data.kind not in "biu" or op not in _SUMS:
        return False
    # Wrapping commutes with sums and products, but not with a division.
    return (
        op not in FRACTION_OPS
        if out.kind in "iu"
        else out.itemsize >= np.dtype(np.float32).itemsize
    )


def result_type(
    adapter: ArrayAdapter, data: DType, op: object, dtype: Any, out: Array | None
) -> DType:
    """Return `dtype`, or else that of `out`, or else what NumPy's sum, product or mean gives.

    `adapter` is that of the result. An `out` that cannot hold the data is left for its own check.
    """
    if op in INT64_OPS:
        int64 = np.dtype(np.int64)
        if dtype is not None and as_dtype(dtype) not in (int64, adapter.held_as(int64)):
            raise TypeError(f"dtype is {as_dtype(dtype)}, but op {op} gives int64; cast the result")
        return int64
    if dtype is not None:
        named = as_dtype(dtype)
        if named not in (data, adapter.held_as(named)):
            raise TypeError(f"dtype is {named}, which needs jax_enable_x64")
        check_data_converts(data, named)
        return named
    if out is not None:
        with suppress(TypeError):
            check_data_converts(data, dtype_of(out))
            if _keeps_the_terms(data, dtype_of(out), op):
                return dtype_of(out)
            raise ValueError(
                f"out has dtype {dtype_of(out)}, in which not all values of {data} fit; "
                "pass dtype= as well to convert data first, or use a wider out"
            )
    if data.kind not in "biu" or op not in _SUMS:
        return data
    is_unsigned = data.kind == "u" and adapter.has_unsigned_sums
    wide = np.dtype(float if op in FRACTION_OPS else np.uint64 if is_unsigned else np.int64)
    return data if wide == data else adapter.held_as(wide)
