"""NumPy arrays, and whatever only NumPy can make an array of."""

import sys

import numpy as np

from strew._arrays.kind import Kind
from strew._dtypes import in_native_order, refuse_tangents
from strew._types import Array, DType, NumPyArray, Shape


class _NumPy(Kind):
    def expose(self, array: Array, name: str, stream: int = 0) -> NumPyArray:
        if type(array) is not np.ndarray:
            # NumPy loads this module on first use, and until then there is no masked array.
            masked = sys.modules.get("numpy.ma")
            if masked and isinstance(array, masked.MaskedArray):
                raise TypeError(
                    f"{name} is a masked array, whose mask would be ignored; "
                    "pass its .filled(value) or its .data"
                )
            refuse_tangents(array, name)
            array = np.asarray(array)
        return in_native_order(array)

    def expose_output(self, array: Array, name: str, stream: int = 0) -> NumPyArray:
        if not isinstance(array, np.ndarray):
            kind = type(array).__name__
            raise ValueError(f"{name} must be an array to be written, not {kind}")
        if not array.dtype.isnative:
            raise ValueError(f"{name} has the other byte order; write to a native copy")
        return self.expose(array, name)

    def empty(self, like: Array, shape: Shape) -> None:
        return None

    def from_numpy(self, values: NumPyArray, like: Array) -> NumPyArray:
        return values

    def astype(self, array: Array, dtype: DType) -> NumPyArray:
        return self.expose(array, "an argument").astype(dtype, copy=False)


NUMPY = _NumPy()
