"""The segment functions and `gather_scatter`, as a framework's operations."""

from typing import Any

import numpy as np

from strew._arrays import dtype_of, kind_of
from strew._autodiff.edges import LANDED, landing_rows
from strew._core import call, row_start
from strew._dispatch.native import POSITION_FINDERS
from strew._dispatch.operands import read_fill_value
from strew._dispatch.result_types import result_type
from strew._dispatch.trace import Trace
from strew._dispatch.traced_call import operation_of
from strew._operation import Operation
from strew._table import OPERATORS
from strew._types import Array, ArrayLike, Op


def _length(out: Array | None) -> int | None:
    return None if out is None else next(iter(out.shape), None)


def _converted(trace: Trace, data: ArrayLike, op: Op, dtype: Any, out: Array | None) -> Array:
    """Return `data` in the dtype of its reduction."""
    data = trace.array(data, "data")
    wanted = result_type(kind_of(trace.like), dtype_of(data), op, dtype, out)
    return data if wanted == dtype_of(data) else trace.framework.astype(data, wanted)


def segment_reduce(
    trace: Trace,
    data: ArrayLike,
    ids: ArrayLike,
    op: Op,
    count: int | None,
    dtype: Any,
    fill_value: ArrayLike,
    out: Array | None,
    **options: Any,
) -> Array:
    """Scatter `data` into what the empty segments give."""
    with trace:
        data, ids = _converted(trace, data, op, dtype, out), trace.index(ids)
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
    trace: Trace, data: ArrayLike, ids: ArrayLike, count: int | None, dtype: Any, **options: Any
) -> tuple[Array, Array]:
    """Sum `data` by the rank of each id among the distinct ones."""
    with trace:
        data, ids = _converted(trace, data, "add", dtype, None), trace.index(ids)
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
    op: Op,
    weights: ArrayLike,
    size: int | None,
    out: Array | None,
    include_self: bool | None,
    **options: Any,
) -> Array:
    """Pass the messages in one operation."""
    with trace:
        x = trace.array(x, "x")
        if x.ndim == 0:
            raise ValueError("x is a scalar, but must have one row per source")
        dtype = dtype_of(x)
        sources, targets = trace.index(source_index), trace.index(target_index)
        factors = () if weights is None else (trace.values(weights, dtype, "weights"),)
        if size is None and not trace.is_plan(targets):
            size = _length(x if out is None else out)
        value, takes_part = row_start(op, include_self)
        start = trace.full((trace.count(targets, size, "size"), *x.shape[1:]), value, dtype)
        given = operation_of("gather_scatter", dtype, op=op, include_self=takes_part, **options)
        operation = trace.with_policies(given, targets)
        source_rules = trace.with_policies(given, sources) if trace.is_plan(sources) else operation
        source_rules = source_rules.replace(negative=source_rules.negative or operation.negative)
        if _policies(source_rules) != _policies(operation):
            # An operation has one pair of policies, so each index is read under its own first.
            plain = (trace.unplanned(targets), trace.unplanned(sources))
            trace.framework.outline(given, start, plain, (x, *factors))
            results, rows = (trace.framework.arange(a.shape[0], trace.like) for a in (start, x))
            targets = landing_rows(trace.apply, operation, results, targets)
            sources = landing_rows(trace.apply, source_rules, rows, sources)
            operation = operation.replace(**LANDED)
        return trace.finish(trace.apply(operation, start, (targets, sources), (x, *factors)), out)


def _policies(operation: Operation) -> tuple[str, str]:
    row = OPERATORS[operation.name]
    return operation.negative or row.negative, operation.bounds or row.bounds
