"""Any other DLPack producer. New arrays of its kind come from its array API namespace."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from strew import _core
from strew._arrays.adapter import ArrayAdapter, Buffer, dlpack_buffer, export_dlpack
from strew._types import Array, DType, NumPyArray, Shape


def _namespace(array: Array) -> Any:
    if not hasattr(array, "__array_namespace__"):
        raise TypeError(
            f"{type(array).__name__} has no __array_namespace__ to make arrays with; "
            "pass out=, and arrays of the right dtype for the other arguments"
        )
    return array.__array_namespace__()


def _is_on_cpu(array: Array) -> bool:
    return isinstance(dlpack_buffer(array, 0), np.ndarray)


class _Producer(ArrayAdapter):
    def as_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        return dlpack_buffer(array, stream)

    def as_output_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        capsule = export_dlpack(array, stream)
        if not _core.is_versioned_dlpack(capsule):
            raise ValueError(
                f"{name} is a {type(array).__name__}, whose DLPack is older than 1.0 and cannot "
                "say whether it is read-only; pass a writable NumPy, PyTorch or CuPy array"
            )
        return _core.import_dlpack(capsule)

    def empty(self, like: Array, shape: Shape) -> Array | None:
        if _is_on_cpu(like):
            return None
        return _namespace(like).empty(shape, dtype=like.dtype, device=like.device)

    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        if not _is_on_cpu(like):
            return _namespace(like).asarray(values, device=like.device)
        if hasattr(like, "__array_namespace__"):
            return _namespace(like).from_dlpack(values)
        return values

    def astype(self, array: Array, dtype: DType) -> Array:
        buffer = dlpack_buffer(array, 0)
        if isinstance(buffer, np.ndarray):
            return self.from_numpy(buffer.astype(dtype), array)
        namespace = _namespace(array)
        return namespace.astype(array, getattr(namespace, dtype.name))

    def nonzero(self, mask: Array) -> Sequence[Array]:
        return tuple(_namespace(mask).nonzero(mask))


ADAPTER = _Producer()
