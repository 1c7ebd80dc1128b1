"""NumPy arrays, and whatever only NumPy can make an array of."""

import numpy as np

from strew._arrays.adapter import ArrayAdapter
from strew._dtypes import in_native_order, refuse_masks, refuse_tangents
from strew._types import Array, DType, NumPyArray, Shape


def _read(array: Array, name: str) -> NumPyArray:
    """Return what NumPy makes of `array`, unless that loses something."""
    refuse_masks(array, name)
    refuse_tangents(array, name)
    values = np.asarray(array)
    # The nullable types of pandas have a mask too, which NumPy turns into NaNs or objects.
    is_nullable = hasattr(getattr(array, "dtype", None), "na_value")
    if is_nullable and hasattr(array, "isna") and array.isna().any():
        raise TypeError(f"{name} has missing values; pass its .fillna(value) or its .dropna()")
    if values.dtype.hasobject and hasattr(array, "to_numpy"):
        raise TypeError(
            f"{name} is a {type(array).__name__} that NumPy reads as objects; "
            "pass its .to_numpy(dtype)"
        )
    return values


class _NumPy(ArrayAdapter):
    def as_buffer(self, array: Array, name: str, stream: int = 0) -> NumPyArray:
        if type(array) is not np.ndarray:
            array = _read(array, name)
        if array.dtype.type is np.void and array.dtype.names is None and array.itemsize <= 2:
            likely = "bfloat16" if array.itemsize == 2 else "float8_e4m3fn"
            raise TypeError(
                f"{name} has dtype {array.dtype}, which is how np.save and np.load leave {likely} "
                f"and its kin; name its type again, as in .view(ml_dtypes.{likely})"
            )
        return in_native_order(array)

    def as_output_buffer(self, array: Array, name: str, stream: int = 0) -> NumPyArray:
        if not isinstance(array, np.ndarray):
            kind = type(array).__name__
            raise ValueError(f"{name} must be an array to be written, not {kind}")
        if not array.dtype.isnative:
            raise ValueError(f"{name} has the other byte order; write to a native copy")
        return self.as_buffer(array, name)

    def empty(self, like: Array, shape: Shape) -> None:
        return None

    def from_numpy(self, values: NumPyArray, like: Array) -> NumPyArray:
        return values

    def astype(self, array: Array, dtype: DType) -> NumPyArray:
        return self.as_buffer(array, "an argument").astype(dtype, copy=False)


NUMPY = _NumPy()
