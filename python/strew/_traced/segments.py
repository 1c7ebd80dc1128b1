"""The segment functions and `gather_scatter`, as a framework's operations."""

from typing import Any

import numpy as np

from strew._arrays import dtype_of
from strew._core import call
from strew._operands import read_fill_value
from strew._table import OPERATORS
from strew._traced.call import operation_of
from strew._traced.native import POSITION_FINDERS
from strew._traced.operation import Operation
from strew._traced.trace import Trace
from strew._types import Array, ArrayLike, Op


def _length(out: Array | None) -> int | None:
    return None if out is None else next(iter(out.shape), None)


def segment_reduce(
    trace: Trace,
    data: ArrayLike,
    ids: ArrayLike,
    op: Op,
    count: int | None,
    fill_value: ArrayLike,
    out: Array | None,
    **options: Any,
) -> Array:
    """Scatter `data` into what the empty segments give."""
    with trace:
        data, ids = trace.array(data, "data"), trace.index(ids)
        count = trace.count(ids, _length(out) if count is None else count, "num_segments")
        dtype = dtype_of(data)
        identity = np.ones if op == "mul" else np.zeros
        fill = identity((), dtype) if fill_value is None else read_fill_value(fill_value, dtype)
        empty = trace.full((count, *data.shape[ids.ndim :]), fill, dtype)
        return trace.finish(call("segment_reduce", empty, ids, data, op, **options), out)


def within_segments(
    trace: Trace,
    data: ArrayLike,
    ids: ArrayLike,
    count: int | None,
    out: Array | None,
    **options: Any,
) -> Array:
    """Take a softmax, argmax or argmin."""
    with trace:
        data, ids = trace.array(data, "data"), trace.index(ids)
        if count is None and trace.name in POSITION_FINDERS:
            count = _length(out)
        size = trace.count(ids, count, "num_segments")
        operation = operation_of(trace.name, dtype_of(data), size=size, **options)
        return trace.finish(trace.apply(operation, data, (ids,)), out)


def coalesce(
    trace: Trace, data: ArrayLike, ids: ArrayLike, count: int | None, **options: Any
) -> tuple[Array, Array]:
    """Sum `data` by the rank of each id among the distinct ones."""
    with trace:
        data, ids = trace.array(data, "data"), trace.index(ids)
        size = None if count is None else int(trace.count(ids, count, "num_segments"))
        policies = {name: options.pop(name) for name in ("negative", "bounds")}
        operation = trace.with_policies(Operation("coalesce", size=size, **policies), ids)
        distinct, ranks = trace.framework.unique(operation, trace.unplanned(ids))
        zeros = trace.full((distinct.shape[0], *data.shape[ids.ndim :]), 0, dtype_of(data))
        return distinct, call(
            "segment_reduce", zeros, ranks, data, "add", negative="drop", **options
        )


def gather_scatter(
    trace: Trace,
    x: ArrayLike,
    source_index: ArrayLike,
    target_index: ArrayLike,
    weights: ArrayLike,
    size: int | None,
    out: Array | None,
    **options: Any,
) -> Array:
    """Pass the messages in one operation, or in two where the two indices follow other rules."""
    with trace:
        x = trace.array(x, "x")
        if x.ndim == 0:
            raise ValueError("x is a scalar, but must have one row per source")
        dtype = dtype_of(x)
        sources, targets = trace.index(source_index), trace.index(target_index)
        factors = () if weights is None else (trace.values(weights, dtype, "weights"),)
        if size is None and not trace.is_plan(targets):
            size = _length(x if out is None else out)
        zeros = trace.full((trace.count(targets, size, "size"), *x.shape[1:]), 0, dtype)
        operation = operation_of("gather_scatter", dtype, **options)
        scatter = trace.with_policies(operation, targets)
        gather = trace.with_policies(operation, sources) if trace.is_plan(sources) else scatter
        if _policies(gather) == _policies(scatter):
            return trace.finish(trace.apply(scatter, zeros, (targets, sources), (x, *factors)), out)
        plain = (trace.unplanned(targets), trace.unplanned(sources))
        trace.framework.outline(operation, zeros, plain, (x, *factors))
        messages = call("gather", x, sources, threads=gather.threads, backend=gather.backend)
        each = trace.framework.arange(messages.shape[0], trace.like)
        result = trace.apply(scatter, zeros, (plain[0], each), (messages, *factors))
        return trace.finish(result, out)


def _policies(operation: Operation) -> tuple[str, str]:
    row = OPERATORS[operation.name]
    return operation.negative or row.negative, operation.bounds or row.bounds
