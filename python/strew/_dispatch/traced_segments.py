"""The number of segments, and what the empty ones give, for a call that a framework traces.

C++ says where the number comes from, but Python reads it there, since an extent may be symbolic.
"""

from collections import defaultdict
from collections.abc import Sequence

from strew._arrays import adapter_of, dtype_of
from strew._dispatch.arguments import Arguments
from strew._dispatch.operands import POSITION, read_fill_value
from strew._dispatch.result_types import result_type
from strew._dispatch.trace import Trace
from strew._framework import Arrays
from strew._inference import Spec, segment_axes, start_of
from strew._operation import INDEX, Operation
from strew._table import COMPOSED_OPS, INT64_OPS
from strew._types import Array, DType, Shape


def _spec(array: Array) -> Spec:
    return Spec(tuple(array.shape), dtype_of(array))


def with_size(
    trace: Trace, operation: Operation, data: Array, ids: Array, out: Array | None
) -> tuple[Operation, Shape]:
    """Return `operation` with its number of segments, and the shape of a table of them.

    The axis of one of strew's own operators is then counted from the front.
    """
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
    if operation.definition.native:
        operation = operation.replace(axis=axes.first)
    return operation.replace(size=size), axes.table_shape(tuple(data.shape), size)


def reduce_segments(trace: Trace, operation: Operation, given: Arguments) -> Array:
    """Do a `call` that omits `x`, as a scatter into what the empty segments give."""
    if operation.name == "segment_reduce" and operation.op in COMPOSED_OPS:
        return _summarize(trace, [operation], [given])[0]
    definition, framework = operation.definition, trace.framework
    data, ids = trace.array(*given.data(definition)), trace.index(given.indices)
    if definition.converts_data:
        own = dtype_of(data)
        dtype = result_type(adapter_of(trace.like), own, operation.op, given.dtype, given.out)
        data = data if dtype == own else framework.astype(data, dtype)
    operation, start = with_start(trace, operation, given, data, ids)
    return trace.apply(operation, start, (ids,), (data,))


def with_start(
    trace: Trace, operation: Operation, given: Arguments, data: Array, ids: Array
) -> tuple[Operation, Array]:
    """Return the `x` that a call omits, after the operation that takes it."""
    definition, dtype = operation.definition, dtype_of(data)
    if definition.has_segments:
        operation, shape = with_size(trace, operation, data, ids, given.out)
    else:
        shape = tuple(trace.extent(extent, definition.size_name) for extent in operation.size)

    trace.check_out(given.out, shape, dtype)
    fill = None if given.fill_value is None else read_fill_value(given.fill_value, dtype).tobytes()
    element, include_self = start_of(operation.replace(size=None, fill=fill), _spec(data))
    key = (INDEX,) if definition.form == "key" else None
    operation = operation.replace(size=None, min_size=None, include_self=include_self, key=key)
    return operation, trace.framework.full(shape, element, trace.like)


def record_several(
    trace: Trace, operations: Sequence[Operation], arguments: Sequence[Arguments]
) -> Arrays:
    """Do a `segment_reduce` with a tuple of ops, given the call of each."""
    with trace:
        outs = [id(given.out) for given in arguments if given.out is not None]
        if len(set(outs)) < len(outs):
            raise ValueError("the outputs of two ops overlap; give each its own memory")
        results = _summarize(trace, operations, arguments)
        return tuple(trace.finish(a, b.out) for a, b in zip(results, arguments, strict=True))


def _summarize(
    trace: Trace, operations: Sequence[Operation], arguments: Sequence[Arguments]
) -> Arrays:
    """Record one operation for all the ops that share the dtype and the fill of their results."""
    first, adapter = arguments[0], adapter_of(trace.like)
    data, ids = trace.array(*first.data(operations[0].definition)), trace.index(first.indices)
    out = next((given.out for given in arguments if given.out is not None), None)
    common, shape = with_size(trace, operations[0], data, ids, out)

    stacks: dict[tuple[str, DType, bytes | None], list[int]] = defaultdict(list)
    for place, (operation, given) in enumerate(zip(operations, arguments, strict=True)):
        dtype = result_type(adapter, dtype_of(data), operation.op, given.dtype, given.out)
        name, read_as, held = "segment_reduce/values", dtype, dtype
        if operation.op in INT64_OPS:
            name, read_as, held = (
                "segment_reduce/integers",
                dtype_of(data),
                adapter.held_as(POSITION),
            )
        trace.check_out(given.out, shape, held)
        fill = None
        if given.fill_value is not None:
            fill = read_fill_value(given.fill_value, held).astype(dtype).tobytes()
        stacks[name, read_as, fill].append(place)

    results: dict[int, Array] = {}
    for (name, dtype, fill), places in stacks.items():
        ops = ",".join(str(operations[place].op) for place in places)
        values = data if dtype == dtype_of(data) else trace.framework.astype(data, dtype)
        stack = trace.apply(common.replace(name=name, op=None, mode=ops, fill=fill), values, (ids,))
        results |= {place: stack[level] for level, place in enumerate(places)}
    return tuple(results[place] for place in range(len(operations)))
