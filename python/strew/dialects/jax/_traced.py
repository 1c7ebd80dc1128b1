"""JAX's `ops.segment_*`, as a framework's operations."""

import math

import numpy as np

from strew._arrays import dtype_of
from strew._core import call
from strew._dispatch.trace import Trace
from strew._types import Array, ArrayLike, DType, Op
from strew.dialects._numbers import kind_code, worst_finite


def _identity(op: Op, dtype: DType) -> float:
    if op in ("add", "mul"):
        return op == "mul"
    if kind_code(dtype) == "f":
        return math.inf if op == "min" else -math.inf
    identity: float = op == "min" if dtype.kind == "b" else worst_finite(op, dtype)
    return identity


def _is_below_minus_one(trace: Trace, ids: Array, count: int) -> bool:
    """Return whether the largest id is, given the `count` that stops at 0."""
    framework = trace.framework
    if trace.is_plan(ids) or not framework.surely(count == 0):
        return False
    return framework.surely(framework.count(ids, "pass num_segments", least=-1) < 0)


def reduce_traced(
    trace: Trace,
    data: ArrayLike,
    ids: ArrayLike,
    op: Op,
    num_segments: int | None,
    bucket_size: int | None,
    mode: str,
) -> Array:
    """Scatter `data` into the identity of `op`: at once, or first into a table for each bucket."""
    with trace:
        data, ids = trace.array(data, "data"), trace.index(ids)
        if num_segments is None and 0 in ids.shape:
            raise ValueError("segment_ids is empty, so it has no largest id; give num_segments")
        shape = (trace.count(ids, num_segments, "num_segments"), *data.shape[1:])
        if num_segments is None and _is_below_minus_one(trace, ids, shape[0]):
            raise ValueError("the largest id plus 1 is below zero; give num_segments")
        dtype = dtype_of(data)
        start = trace.full(shape, _identity(op, dtype), dtype)
        if bucket_size is not None:
            if trace.count(ids, bucket_size, "bucket_size") == 0:
                raise ValueError("bucket_size is 0, but must be positive")
            if ids.ndim != 1:
                raise ValueError(f"bucket_size needs 1-D segment_ids, not shape {tuple(ids.shape)}")
            if ids.shape[0] == 0 and op in ("min", "max"):
                raise ValueError(f"segment_ids is empty, so there is no bucket to take the {op} of")
    if bucket_size is None or ids.shape[0] == 0:
        return call(trace.name, start, (ids,), data, op, mode=mode)

    buckets = -(-ids.shape[0] // bucket_size)
    key = (trace.framework.arange(ids.shape[0], trace.like) // bucket_size, ids)
    tables = trace.framework.broadcast_to(start, (buckets, *shape))
    partials = call(trace.name, tables, key, data, op, mode=mode)
    # Unlike JAX's scatters, its reductions keep 16-bit floats in float32.
    return call("scatter_nd", start, trace.full((buckets, 0), 0, np.dtype(np.int32)), partials, op)
