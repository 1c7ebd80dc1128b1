"""Dask as a `Framework`: a scatter, a gather or a segment function becomes a graph of tasks."""

import contextvars
import functools
import operator
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np

from strew import _core
from strew._arrays import dtype_of
from strew._dtypes import is_lossless
from strew._framework import Arrays, Framework
from strew._inference import Inferred, Spec, infer, segment_axes
from strew._operation import Operation
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.dask._blocks import checked, unmasked
from strew.frameworks.dask._calls import graph_of
from strew.frameworks.dask._columns import as_dask_array
from strew.frameworks.dask._folds import converted
from strew.frameworks.dask._graphs import from_tasks
from strew.frameworks.dask._layout import is_unknown, known

_CALLS = ("scatter", "scatter_nd", "gather", "gather_nd", "numpy.bincount")


def _refuse(*arguments: Any, **options: Any) -> NoReturn:
    raise TypeError(
        f"Dask arrays work in strew's {', '.join(_CALLS)} and the segment_ functions; "
        "for this call, compute them first"
    )


def _plain(array: Array, name: str) -> Array:
    """Return the array in native byte order, if its blocks are of a kind that can be sent."""
    meta = array._meta
    if not isinstance(meta, np.ndarray | np.generic) or isinstance(meta, np.ma.MaskedArray):
        raise TypeError(
            f"the blocks of {name} are of type {type(meta).__name__}, but must be NumPy arrays "
            "with no mask; convert them with map_blocks, or with dask.array.ma.filled"
        )
    if array.dtype.hasobject and name != "the index":
        raise TypeError(f"{name} has dtype {array.dtype}, but its elements may hold no references")
    return array.astype(dtype_of(array))


def _by_rows(shape: Shape) -> tuple[object, ...]:
    return ("auto", *shape[1:]) if shape and all(shape) else shape


def _count(operation: Operation, ids: NumPyArray) -> int:
    return _core.count(operation, unmasked(ids).astype(dtype_of(ids), copy=False).ravel(), None)


def _convert(block: NumPyArray, declared: DType, to: DType) -> NumPyArray:
    block = checked(declared, block)
    if is_lossless(declared, to):
        return block.astype(to)
    # NumPy would round twice on the way to bfloat16.
    return converted(Operation("segment_reduce"), block, to)


def _spec(array: Array, unknown: int) -> Spec:
    return Spec(tuple(unknown if is_unknown(n) else n for n in array.shape), dtype_of(array))


def _number_of_positions(operation: Operation, x: Array, index: Array, data: Array) -> int:
    """Return an extent to check the shapes with, where that of the first axis of ids is unknown."""
    shape, axis = tuple(data.shape), operation.axis
    if operation.definition.direction == "scatter" and x.ndim:  # These align at the end.
        depth = index.shape[-1] + 1 if operation.definition.form == "nd" and index.ndim else 1
        axis = axis % x.ndim - (x.ndim - depth + index.ndim)
    beside = [shape[int(axis)]] if -len(shape) <= axis < len(shape) else []
    return next((n for n in (*index.shape[:1], *beside) if not is_unknown(n)), 2)


class _Dask(Framework):
    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        definition = operation.definition
        if operation.name not in _CALLS and not operation.name.startswith("segment_"):
            _refuse()
        reads_data = definition.has_segments and definition.direction == "gather"
        x, index = _plain(x, "data" if reads_data else "x"), _plain(indices[0], "the index")
        name = definition.data_name if definition.has_segments else "updates"
        values = tuple(_plain(each, name) for each in values)
        inferred = self.infer(operation, x, (index,), values)
        data = x if reads_data else next(iter(values), None)
        if reads_data:
            shape = segment_axes(operation, self.spec(x), self.spec(index)).table_shape(
                x.shape, operation.size
            )
            x = self.full(known(shape), np.zeros((), x.dtype), x)
        known(x.shape + (index.shape[-1:] if definition.form == "nd" else ()))
        axis = operation.axis % x.ndim if definition.form != "nd" else 0
        return graph_of(operation.replace(axis=axis), inferred, x, index, data)

    def infer(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
        index = indices[0]
        unknown = _number_of_positions(operation, x, index, values[0] if values else x)
        if not values and not operation.definition.has_segments:
            unknown = 2
        specs = [each if isinstance(each, _core.Plan) else _spec(each, unknown) for each in indices]
        return infer(operation, _spec(x, unknown), specs, [_spec(each, unknown) for each in values])

    def count(self, operation: Operation, ids: Array) -> int:
        # This refuses what is wrong with all blocks, before any is read.
        _count(operation, np.empty(0, ids.dtype))
        count = dask.delayed(functools.partial(_count, operation))
        counts = [count(block) for block in _plain(ids, "the ids").to_delayed().flat]
        # In a context of its own, where no `explain` is waiting for a call among those tasks.
        run = contextvars.Context().run if _core.explaining.get(False) else operator.call
        return int(max(run(dask.compute, *counts)))

    def write(self, out: Array, result: Array) -> NoReturn:
        raise ValueError("a Dask array cannot be written; leave out `out`, and store the result")

    def unique(self, operation: Operation, ids: Array) -> NoReturn:
        _refuse()

    def as_array(self, array: Array) -> Array:
        return as_dask_array(array)

    def dtype(self, array: Array) -> DType:
        return dtype_of(array)

    def constant(self, values: NumPyArray, like: Array) -> Array:
        return da.from_array(values, _by_rows(values.shape))

    def full(self, shape: Shape, value: Any, like: Array) -> Array:
        element = np.asarray(value)
        chunks = da.core.normalize_chunks(_by_rows(known(shape)), shape, dtype=element.dtype)

        def sizes(*place: int) -> tuple[Shape]:
            return (tuple(own[i] for own, i in zip(chunks, place, strict=True)),)

        return from_tasks("strew-full", np.broadcast_to, sizes, chunks, element.dtype, [], element)

    def astype(self, array: Array, dtype: DType) -> Array:
        array = as_dask_array(array)
        if array.dtype == dtype:
            return array
        array, meta = _plain(array, "data"), np.empty((0,) * array.ndim, dtype)
        return array.map_blocks(_convert, declared=array.dtype, to=dtype, meta=meta)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return da.broadcast_to(array, shape)

    # Only gradients, batching and the dialects' own arithmetic need these.
    arange = where = moveaxis = pad = stop_gradient = _refuse


FRAMEWORK = _Dask()
