"""Checks and runs an operation in C++."""

import functools
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from strew import _core
from strew._arrays import Buffer
from strew._dispatch.steps import Steps
from strew._framework import Arrays
from strew._operation import Operation, Outline
from strew._types import Array

POSITION_FINDERS = ("segment_argmax", "segment_argmin")

_POSITION = np.dtype(np.int64)
_LONGEST_ELEMENT = bytes(16)
_FARTHEST_BOUND = 2**63 - 1


def _join(items: Iterable[object]) -> str:
    return ",".join(map(str, items))


def _key_part(part: object) -> str:
    if not isinstance(part, tuple):
        return str(part)
    return _join(n and max(-_FARTHEST_BOUND, min(int(n), _FARTHEST_BOUND)) for n in part)


def _spell(field: str, value: Any) -> str:
    if field == "key":
        return ";".join(map(_key_part, value))
    if field == "dims":
        return ";".join(_join(part) if isinstance(part, tuple) else str(part) for part in value)
    if field == "eps":
        return struct.pack(">d", value).hex()
    if isinstance(value, bytes):
        return value.hex()
    return _join(value) if isinstance(value, tuple) else str(value)


@functools.lru_cache(maxsize=1024)
def encode(operation: Operation) -> str:
    """Return the text that `python/bindings/description.cpp` reads."""
    defaults = Operation._field_defaults
    fields = [field for field in defaults if field not in ("planned", "order", "mode")] + ["mode"]
    given = ((field, getattr(operation, field)) for field in fields)
    words = (f"{name}={_spell(name, value)}" for name, value in given if value != defaults[name])
    return " ".join((operation.name, *words))


def _stand_in(array: Any) -> Buffer:
    if isinstance(array, _core.Plan):
        return array
    shape = tuple(array.shape)
    return np.ndarray(shape, array.dtype, _LONGEST_ELEMENT, strides=(0,) * len(shape))


def outline(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Outline:
    """Check all but the indices' values. The arrays need only a shape and a NumPy dtype."""
    fields = _core.outline_operation(
        encode(operation), _stand_in(x), [*map(_stand_in, indices)], [*map(_stand_in, values)]
    )
    return Outline(*fields)


def run(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
    """Return the result, as a new array of the kind of `x`. An index may be a plan."""
    text = encode(operation)
    with Steps(operation.along[0] if operation.along else operation.name, x, "x", None) as steps:
        arrays = (
            steps.data,
            [steps.index(index) for index in indices],
            [steps.values(array, "updates") for array in values],
        )
        shape = steps.data.shape if values else _core.outline_operation(text, *arrays)[0]
        dtype = _POSITION if operation.name in POSITION_FINDERS else None
        result = steps.output(shape, dtype)
        _core.run_operation(text, result, *arrays, steps.settings())
        return steps.finish(result)


def unique(operation: Operation, ids: Array) -> tuple[Array, Array]:
    """Return the ids of a `coalesce`, and the rank of each of `ids` among them, -1 if skipped."""
    with Steps("coalesce", ids, "ids", None) as steps:
        settings = steps.settings(negative=operation.negative, bounds=operation.bounds)
        found = _core.UniqueIds(steps.data, operation.size, settings)
        distinct = steps.output((len(found),))
        ranks, second = steps.further(steps.data.shape, _POSITION)
        found.write(distinct, ranks, settings)
        return steps.finish(distinct), second.finish(ranks)
