"""CuPy arrays."""

from typing import Any

import cupy

from strew._arrays.adapter import ArrayAdapter, Buffer, Workspace, dlpack_buffer
from strew._types import Array, DType, NumPyArray, Shape


class _CuPy(ArrayAdapter):
    names_streams = True

    # An export would order the array on the default stream, and so spoil a graph's capture.
    def dtype(self, array: Array) -> DType:
        dtype: DType = array.dtype
        return dtype

    def shape(self, array: Array) -> Shape:
        return tuple(array.shape)

    def as_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        with array.device:
            return dlpack_buffer(array, stream)

    def stream(self, array: Array) -> int:
        with array.device:
            return int(cupy.cuda.get_current_stream().ptr)

    def empty(self, like: Array, shape: Shape) -> Array:
        with like.device:
            return cupy.empty(shape, like.dtype)

    def empty_like(self, like: Array) -> Array:
        with like.device:
            return cupy.empty_like(like)

    def workspace(self, like: Array, size: int) -> Workspace | None:
        with like.device:
            # Its pool would hand the memory out again while a graph still uses it.
            if cupy.cuda.get_current_stream().is_capturing():
                return None
            memory = cupy.cuda.alloc(size)
        return memory.ptr, memory

    def release_cache(self) -> bool:
        cupy.get_default_memory_pool().free_all_blocks()
        return True

    def namespace(self, array: Array) -> Any:
        return cupy

    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        with like.device:
            return cupy.asarray(values)

    def astype(self, array: Array, dtype: DType) -> Array:
        with array.device:
            return array.astype(dtype, copy=False)


ADAPTER = _CuPy()
