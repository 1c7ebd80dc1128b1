"""Dask arrays and columns, which have no memory to read: a call on one joins a graph."""

from typing import NoReturn

import dask.array as da

from strew._arrays.adapter import ArrayAdapter
from strew._framework import Framework
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.dask._columns import as_dask_array
from strew.frameworks.dask._framework import FRAMEWORK


class _Dask(ArrayAdapter):
    def framework(self, array: Array) -> Framework:
        return FRAMEWORK

    def dtype(self, array: Array) -> DType:
        dtype: DType = as_dask_array(array).dtype
        return dtype if dtype.isnative else dtype.newbyteorder("=")

    def shape(self, array: Array) -> Shape:
        return tuple(as_dask_array(array).shape)

    def as_buffer(self, array: Array, name: str, stream: int = 0) -> NoReturn:
        raise TypeError(f"{name} is a Dask array, but this call needs its values; compute it first")

    def empty(self, like: Array, shape: Shape) -> None:
        return None

    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        return da.from_array(values)

    def astype(self, array: Array, dtype: DType) -> Array:
        return FRAMEWORK.astype(array, dtype)

    def nonzero(self, mask: Array) -> NoReturn:
        self.as_buffer(mask, "the mask")


ADAPTER = _Dask()
