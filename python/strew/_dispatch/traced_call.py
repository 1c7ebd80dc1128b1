"""`call` for arrays that a framework traces: it becomes an `Operation`."""

import operator
from typing import Any

import numpy as np

from strew._arrays import adapter_of, dtype_of
from strew._dispatch.arguments import Arguments
from strew._dispatch.keys import read_key
from strew._dispatch.operands import POSITION, check_same_dtype, no_tuples, read_fill_value
from strew._dispatch.trace import Trace
from strew._dispatch.traced_edges import record_edges
from strew._dispatch.traced_scales import read_operands, written_values
from strew._dispatch.traced_segments import reduce_segments, with_size
from strew._framework import Arrays
from strew._operation import ELLIPSIS, INDEX, KeyPart, Operation
from strew._table import Operator
from strew._types import Array, ArrayLike, Shape


def _describe_key(trace: Trace, key: object, shape: Shape) -> tuple[tuple[KeyPart, ...], Arrays]:
    def read_index(index: ArrayLike) -> Array:
        # A mask that is known now has a known number of coordinates.
        if isinstance(index, list | np.ndarray) and (mask := np.asarray(index)).dtype.kind == "b":
            return mask
        return trace.index(index)

    given = key if isinstance(key, tuple) else (key,)
    adopted = tuple(trace.framework.adopt(part, trace.like) for part in given)
    parts: list[KeyPart] = []
    indices = []
    for part in read_key(adopted, shape, read_index):
        if isinstance(part, slice):
            parts.append((_bound(part.start), _bound(part.stop), _bound(part.step)))
        elif part is None or isinstance(part, bool):
            parts.append(part)
        elif part is Ellipsis:
            parts.append(ELLIPSIS)
        else:
            parts.append(INDEX)
            indices.append(part)
    return tuple(parts), tuple(indices)


def _bound(number: Any) -> int | None:
    if number is not None and not hasattr(number, "__index__"):
        raise TypeError(f"a slice's bound is {number!r}, but must be an integer")
    return None if number is None else operator.index(number)


def _updates(trace: Trace, definition: Operator, given: Arguments, target: Array) -> Arrays:
    if given.cache_scale is not None:
        return written_values(trace, definition, given)
    given.check_scale_is_given(definition, dtype_of(target))
    check_same_dtype(given, definition, dtype_of(target))
    return (trace.values(given.updates, dtype_of(target), given.updates_name(definition)),)


def _indices(
    trace: Trace, operation: Operation, given: Arguments, x: Array, values: Arrays
) -> tuple[Operation, Arrays]:
    """Return the operation with any key, and the index arrays."""
    if operation.definition.form == "key":
        key, where = _describe_key(trace, given.indices, x.shape)
        return operation.replace(key=key), where
    if given.has_no_tuples(operation.definition):
        return operation, (trace.index(no_tuples(x.shape, next(iter(values), None))),)
    return operation, (trace.index(given.indices),)


def record(trace: Trace, operation: Operation, given: Arguments) -> Array:
    """Do a `call`, whose attributes the bindings have read into `operation`."""
    definition, x, out = operation.definition, given.x, given.out
    with trace:
        if definition.gathers_updates or given.omits_x(definition):
            without_x = record_edges if definition.gathers_updates else reduce_segments
            return trace.finish(without_x(trace, operation, given), out)
        several = given.has_several_caches(definition)
        scatters = definition.direction == "scatter"
        if in_place := out is x and scatters:
            arrays: Any = x if several else [x]
            targets = tuple(trace.target(array, "the array to update") for array in arrays)
        else:
            targets = (trace.array(*given.data(definition)),)
        first = targets[0]

        values: list[Arrays] = [()]
        if scatters:
            pairs = zip(targets, given.for_each_cache() if several else [given], strict=True)
            values = [_updates(trace, definition, part, target) for target, part in pairs]
        elif definition.takes_scale:
            first, values[0] = read_operands(trace, definition, given, first)
        elif given.updates is not None:
            values = [(trace.old_values(given.updates, "out"),)]
            check_same_dtype(given, definition, dtype_of(first))

        operation, where = _indices(trace, operation, given, first, values[0])
        if given.fill_value is not None:
            fill = read_fill_value(given.fill_value, dtype_of(first))
            operation = operation.replace(fill=fill.tobytes())
        if definition.has_segments:
            operation = (
                operation.replace(size=None)
                if scatters
                else with_size(trace, operation, first, where[0], out)[0]
            )

        if in_place:
            trace.update(operation, targets, where, values)
            return x
        if out is not None:
            shape = trace.framework.infer(
                operation, first, (*map(trace.unplanned, where),), values[0]
            ).shape
            position = adapter_of(first).held_as(POSITION)
            trace.check_out(
                out, shape, position if definition.outputs == "positions" else dtype_of(first)
            )
        result = trace.apply(operation, first, where, values[0])
        if definition.outputs != "both":
            return trace.finish(result, out)
        finished = trace.finish(result[0], out)
        return (finished, result[1]) if given.with_positions else finished
