"""Casts of a dialect's arguments, on the device where its call runs."""

import numpy as np

from strew._arrays import Buffer, astype, dtype_of, from_numpy, is_literal, kind_of, shape_of
from strew._framework import Spec
from strew._types import Array, ArrayLike, DType, NumPyArray, Shape


class Site:
    """The kind, device and stream of one array, for a call that casts its arguments.

    On the CPU the casts are NumPy's, since a framework may lack a type or round in its own way.
    A traced array has no memory, so its `buffer` is only a shape and a dtype.
    """

    __slots__ = ("_kind", "_like", "_name", "_stream", "buffer")

    buffer: Buffer | Spec

    def __init__(self, name: str, like: ArrayLike) -> None:
        self._name = name
        self._like = like
        self._kind = kind_of(like)
        if self._kind.framework(like):
            self._stream, self.buffer = 0, Spec(shape_of(like), dtype_of(like))
        else:
            self._stream = self._kind.stream(like)
            self.buffer = self.expose(like)

    def expose(self, array: Array) -> Buffer:
        """Return the memory of an array."""
        return kind_of(array).expose(array, f"{self._name}: an argument", self._stream)

    def place(self, values: NumPyArray) -> Array:
        """Put `values` on this device."""
        stays = isinstance(self.buffer, np.ndarray | Spec)
        return values if stays else from_numpy(values, self._like)

    def repeat(self, value: int, shape: Shape, dtype: DType) -> Array:
        """Return an array on this device that holds `value` throughout."""
        element = np.array(value, dtype)
        if framework := self._kind.framework(self._like):
            return framework.full(shape, element, self._like)
        return self.place(np.broadcast_to(element, shape))

    def cast(self, array: ArrayLike, dtype: DType) -> Array:
        """Cast an array, a scalar or a list, whatever that does to its values."""
        if framework := kind_of(array).framework(array):
            return framework.astype(array, dtype)
        buffer = self.expose(array)
        if not isinstance(buffer, np.ndarray):
            return astype(array, dtype)
        with np.errstate(all="ignore"):
            values = buffer.astype(dtype, copy=False)
        return self.place(values) if is_literal(array) else values

    def finish(self, result: Array) -> Array:
        """Return the result as an array of this kind."""
        return from_numpy(result, self._like) if isinstance(result, np.ndarray) else result
