"""CuPy arrays."""

from typing import Any

import cupy

from strew._arrays.kind import Buffer, Kind, expose_dlpack
from strew._types import Array, DType, NumPyArray, Shape


class _CuPy(Kind):
    def expose(self, array: Array, name: str, stream: int = 0) -> Buffer:
        with array.device:
            return expose_dlpack(array, stream)

    def stream(self, array: Array) -> int:
        with array.device:
            return int(cupy.cuda.get_current_stream().ptr)

    def empty(self, like: Array, shape: Shape) -> Array:
        with like.device:
            return cupy.empty_like(like) if shape == like.shape else cupy.empty(shape, like.dtype)

    def namespace(self, array: Array) -> Any:
        return cupy

    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        with like.device:
            return cupy.asarray(values)

    def astype(self, array: Array, dtype: DType) -> Array:
        with array.device:
            return array.astype(dtype, copy=False)


KIND = _CuPy()
