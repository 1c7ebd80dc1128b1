"""Dask as a `Framework`: a scatter or a gather becomes a graph of tasks."""

from typing import Any, NoReturn

import dask.array as da
import numpy as np

from strew._arrays import dtype_of
from strew._framework import Arrays, Framework
from strew._inference import Inferred, infer
from strew._operation import Operation
from strew._table import COMPOSED_OPS
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.dask._graphs import gather, scatter

_SCATTERS = ("scatter", "scatter_nd", "segment_reduce")
_GATHERS = ("gather", "gather_nd")


def _refuse(*arguments: Any, **options: Any) -> NoReturn:
    raise TypeError(
        f"Dask arrays work in strew's {', '.join(_SCATTERS + _GATHERS)}; "
        "for this call, compute them first"
    )


def _plain(array: Array, name: str) -> Array:
    """Return the array in native byte order, if its blocks are of a kind that can be sent."""
    meta = da.utils.meta_from_array(array)
    if not isinstance(meta, np.ndarray) or isinstance(meta, np.ma.MaskedArray):
        raise TypeError(
            f"the blocks of {name} are of type {type(meta).__name__}, but must be NumPy arrays "
            "with no mask; convert them with map_blocks, or with dask.array.ma.filled"
        )
    return array.astype(dtype_of(array))


def _by_rows(shape: Shape) -> tuple[object, ...]:
    return ("auto", *shape[1:]) if shape and all(shape) else shape


class _Dask(Framework):
    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        if operation.definition.stacks_ops:
            raise TypeError(
                f"Dask arrays take no tuple of ops, and none of {', '.join(sorted(COMPOSED_OPS))}; "
                "for this call, compute them first"
            )
        if operation.name not in _SCATTERS + _GATHERS:
            _refuse()
        names = ("data" if operation.name == "segment_reduce" else "updates",) * len(values)
        x, index, *updates = map(_plain, (x, *indices, *values), ("x", "the index", *names))
        if x.dtype.hasobject:
            raise TypeError(f"x has dtype {x.dtype}, but its elements may hold no references")
        self.infer(operation, x, (index,), tuple(updates))
        return scatter(operation, x, index, *updates) if updates else gather(operation, x, index)

    def infer(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
        return infer(operation, x, indices, values)

    def write(self, out: Array, result: Array) -> NoReturn:
        raise ValueError("a Dask array cannot be written; leave out `out`, and store the result")

    def unique(self, operation: Operation, ids: Array) -> NoReturn:
        _refuse()

    def dtype(self, array: Array) -> DType:
        return dtype_of(array)

    def constant(self, values: NumPyArray, like: Array) -> Array:
        return da.from_array(values, _by_rows(values.shape))

    def full(self, shape: Shape, value: Any, like: Array) -> Array:
        element = np.asarray(value)
        chunks = da.core.normalize_chunks(_by_rows(shape), shape, dtype=element.dtype)
        return da.broadcast_to(da.from_array(element), shape, chunks)

    def astype(self, array: Array, dtype: DType) -> Array:
        return array.astype(dtype)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return da.broadcast_to(array, shape)

    # Only gradients, batching and the dialects' own arithmetic need these.
    arange = where = moveaxis = pad = stop_gradient = _refuse


FRAMEWORK = _Dask()
