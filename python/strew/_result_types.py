"""The dtype of a segment reduction's result."""

from contextlib import suppress
from typing import Any

import numpy as np

from strew import _core
from strew._arrays import Kind, dtype_of
from strew._dtypes import as_dtype
from strew._types import Array, DType


def check_data_converts(data: DType, result: DType) -> None:
    """Refuse a result to whose dtype the data is not converted."""
    if data == result:
        return
    _core.check_segment_types(np.empty(0, data), np.empty(0, result))


def result_type(kind: Kind, data: DType, op: object, dtype: Any, out: Array | None) -> DType:
    """Return `dtype`, or else that of `out`, or else what NumPy's sum, product or mean gives.

    `kind` is that of the result. An `out` that cannot hold the data is left for its own check.
    """
    if dtype is not None:
        named = as_dtype(dtype)
        if named not in (data, kind.held_as(named)):
            raise TypeError(f"dtype is {named}, which needs jax_enable_x64")
        check_data_converts(data, named)
        return named
    if out is not None:
        with suppress(TypeError):
            check_data_converts(data, dtype_of(out))
            return dtype_of(out)
    if data.kind not in "biu" or op not in ("add", "mul", "mean"):
        return data
    is_unsigned = data.kind == "u" and kind.has_unsigned_sums
    wide = np.dtype(float if op == "mean" else np.uint64 if is_unsigned else np.int64)
    return data if wide == data else kind.held_as(wide)
