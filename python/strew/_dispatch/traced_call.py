"""`_core.call` for arrays that a framework traces: it becomes an `Operation`."""

import operator
from typing import Any

import numpy as np

from strew._arrays import dtype_of
from strew._dispatch.keys import read_key
from strew._dispatch.operands import (
    accumulator_name,
    check_caches,
    has_several_caches,
    means_no_tuples,
    no_tuples,
    read_fill_value,
)
from strew._dispatch.trace import Trace
from strew._framework import Arrays
from strew._operation import ELLIPSIS, INDEX, KeyPart, Operation
from strew._table import OPERATORS
from strew._types import Array, ArrayLike, DType, Shape


def operation_of(name: str, dtype: DType, fill_value: ArrayLike = None, **fields: Any) -> Operation:
    """Describe a call on elements of `dtype`, given the options as its caller spelled them."""
    if fill_value is not None:
        fields["fill"] = read_fill_value(fill_value, dtype).tobytes()
    if not isinstance(fields.get("accumulator"), str | None):
        fields["accumulator"] = accumulator_name(fields["accumulator"], np.empty((), dtype))
    if hasattr(fields.get("threads"), "__index__"):
        fields["threads"] = operator.index(fields["threads"])
    return Operation(name, **fields)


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


def call(
    trace: Trace,
    name: str,
    x: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    out: Array | None,
    fill_value: ArrayLike,
    widen: bool,
    fields: dict[str, Any],
) -> Array:
    """Do `_core.call`, which has read the remaining arguments into `fields`."""
    row = OPERATORS[name]
    with trace:
        several = has_several_caches(row, x)
        if several:
            check_caches(x, updates)
        in_place = out is x and row.direction == "scatter"
        if in_place:
            targets = tuple(trace.target(t, "the array to update") for t in (x if several else [x]))
        else:
            targets = (trace.array(x, "x"),)
        first = targets[0]
        values: list[Arrays] = [()]
        if row.direction == "scatter":
            fill_value = None
            pairs = zip(targets, updates if several else [updates], strict=True)
            values = [(trace.values(part, dtype_of(t), "updates", widen),) for t, part in pairs]
        if row.form == "key":
            fields["key"], where = _describe_key(trace, indices, first.shape)
        elif means_no_tuples(row, indices):
            where = (trace.index(no_tuples(first.shape, next(iter(values[0]), None))),)
        else:
            where = (trace.index(indices),)
        operation = operation_of(name, dtype_of(first), fill_value, **fields)
        if in_place:
            trace.update(operation, targets, where, values)
            return x
        return trace.finish(trace.apply(operation, first, where, values[0]), out)
