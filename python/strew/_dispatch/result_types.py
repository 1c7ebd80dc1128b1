"""The dtype of a segment reduction's result, and of what a quantised cache takes and gives."""

from contextlib import suppress
from typing import Any

import numpy as np

from strew import _core
from strew._arrays import ArrayAdapter, dtype_of, is_literal
from strew._dispatch.arguments import Arguments
from strew._dtypes import as_dtype
from strew._table import FRACTION_OPS, INT64_OPS
from strew._types import Array, ArrayLike, DType

FLOAT32 = np.dtype(np.float32)

_SUMS = ("add", "mul", *FRACTION_OPS)


def check_data_converts(data: DType, result: DType) -> None:
    """Refuse a `result` dtype that `data` may not be converted to, such as int from float."""
    if data == result:
        return
    _core.check_data_converts(np.empty(0, data), np.empty(0, result))


def real_type(values: ArrayLike) -> DType:
    """Return the dtype that a scale, or the updates beside one, are taken in. C++ checks it."""
    return FLOAT32 if is_literal(values) else dtype_of(values)


def read_type(adapter: ArrayAdapter, cache: DType, given: Arguments) -> DType:
    """Return the dtype of what is read from a cache. `adapter` is that of the result."""
    if given.dtype is None:
        if given.cache_scale is None:
            return cache
        return FLOAT32 if given.out is None else dtype_of(given.out)
    named = as_dtype(given.dtype)
    if given.cache_scale is None and named != cache:
        raise TypeError(
            f"dtype is {named}, but without a scale the result has the cache's {cache}; "
            "give a scale, or cast the result"
        )
    _check_held(adapter, named, cache)
    return named


def _check_held(adapter: ArrayAdapter, named: DType, data: DType) -> None:
    if named not in (data, adapter.held_as(named)):
        raise TypeError(f"dtype is {named}, which needs jax_enable_x64")


def _keeps_the_terms(data: DType, out: DType, op: object) -> bool:
    """Return whether converting each term to `out` loses no more than the reduction there does."""
    return data == out or _core.keeps_terms(np.empty(0, data), np.empty(0, out), str(op))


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
        _check_held(adapter, named, data)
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
