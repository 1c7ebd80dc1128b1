"""The number of segments, and what the empty ones give, for a call that a framework traces.

C++ says where the number comes from, but Python reads it there, since an extent may be symbolic.
"""

from strew._arrays import adapter_of, dtype_of
from strew._autodiff.edges import ROW_NUMBER_RULES, resolved_rows
from strew._dispatch.arguments import Arguments
from strew._dispatch.operands import read_fill_value
from strew._dispatch.result_types import result_type
from strew._dispatch.trace import Trace
from strew._framework import Arrays
from strew._inference import Spec, segment_axes, start_of
from strew._operation import INDEX, Operation
from strew._types import Array, Shape


def _spec(array: Array) -> Spec:
    return Spec(tuple(array.shape), dtype_of(array))


def with_size(
    trace: Trace, operation: Operation, data: Array, ids: Array, out: Array | None
) -> tuple[Operation, Shape]:
    """Return `operation` with its number of segments, and the shape of a table of them."""
    out_rank = 0 if out is None else len(trace.target(out, "out").shape)
    axes = segment_axes(operation, _spec(data), _spec(ids), out_rank)
    if axes.size == "given":
        size = trace.extent(operation.size, operation.definition.size_name)
    elif axes.size == "out" and out is not None:
        size = out.shape[axes.first]
    elif axes.size == "offsets":
        size = max(ids.shape[-1] - 1, 0)
    elif trace.is_plan(ids):
        if isinstance(size := ids.size, tuple):
            raise ValueError("the plan was made for index tuples; give it an integer size")
    elif axes.size == "counted":
        size = trace.framework.count(operation, ids)
    else:
        size = data.shape[axes.first] if axes.size == "data" else 0
    return operation.replace(size=size), axes.table_shape(tuple(data.shape), size)


def reduce_segments(trace: Trace, operation: Operation, given: Arguments) -> Array:
    """Do a `call` that omits `x`, as a scatter into what the empty segments give."""
    definition, framework = operation.definition, trace.framework
    data, ids = trace.array(*given.data(definition)), trace.index(given.indices)
    dtype = dtype_of(data)
    if definition.converts_data:
        dtype = result_type(adapter_of(trace.like), dtype, operation.op, given.dtype, given.out)
        data = data if dtype == dtype_of(data) else framework.astype(data, dtype)
    if definition.has_segments:
        shape = with_size(trace, operation, data, ids, given.out)[1]
    else:
        shape = tuple(trace.extent(extent, definition.size_name) for extent in operation.size)

    trace.check_out(given.out, shape, dtype)
    fill = None if given.fill_value is None else read_fill_value(given.fill_value, dtype).tobytes()
    element, include_self = start_of(operation.replace(size=None, fill=fill), _spec(data))
    start = framework.full(shape, element, trace.like)
    key = (INDEX,) if definition.form == "key" else None
    operation = operation.replace(size=None, min_size=None, include_self=include_self, key=key)
    if not definition.gathers_updates:
        return trace.apply(operation, start, (ids,), (data,))
    weights = () if given.weights is None else (trace.values(given.weights, dtype, "weights"),)
    ends = (ids, trace.index(given.source_index))
    return _pass_messages(trace, operation, start, ends, (data, *weights))


def _pass_messages(
    trace: Trace, given: Operation, start: Array, ends: Arrays, values: Arrays
) -> Array:
    """Trace a `gather_scatter`. If its plans differ in policy, first resolve each index to rows."""
    targets, sources = ends
    operation = trace.with_policies(given, targets)
    source_rules = trace.with_policies(given, sources) if trace.is_plan(sources) else operation
    source_rules = source_rules.replace(negative=source_rules.negative or operation.negative)
    if _policies(source_rules) != _policies(operation):
        trace.framework.infer(given, start, tuple(map(trace.unplanned, ends)), values)
        results, rows = (trace.framework.arange(a.shape[0], trace.like) for a in (start, values[0]))
        targets = resolved_rows(trace.apply, operation, results, targets)
        sources = resolved_rows(trace.apply, source_rules, rows, sources)
        operation = operation.replace(**ROW_NUMBER_RULES)
    return trace.apply(operation, start, (targets, sources), values)


def _policies(operation: Operation) -> tuple[str, str]:
    definition = operation.definition
    return operation.negative or definition.negative, operation.bounds or definition.bounds
