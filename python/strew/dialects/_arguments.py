"""Conversions of arguments that several dialects share."""

from collections.abc import Callable

import ml_dtypes
import numpy as np

from strew import _core
from strew._arrays import Buffer, astype, dtype_of, from_numpy, is_literal, kind_of
from strew._dtypes import index_by_value
from strew._types import Array, ArrayLike, DType, NumPyArray, Shape


def kind_code(dtype: DType) -> str:
    """Return NumPy's `dtype.kind`, which is right for bfloat16 and the 8-bit floats too."""
    of_ml_dtypes = dtype.type.__module__ == ml_dtypes.__name__
    return "f" if of_ml_dtypes and "float" in dtype.name else dtype.kind


def require_same_dtype(name: str, x: ArrayLike, updates: ArrayLike) -> None:
    """Refuse an array of updates that would need a cast. Scalars and lists convert by value."""
    if not is_literal(updates) and dtype_of(updates) != dtype_of(x):
        raise TypeError(
            f"{name}: updates has dtype {dtype_of(updates)}, but x has {dtype_of(x)}; "
            "cast one to the other"
        )


class Site:
    """The kind, device and stream of one array, for a call that takes several steps.

    On the CPU the steps work on NumPy views, so that no framework's own casts come between them.
    """

    __slots__ = ("_kind", "_like", "_name", "_stream", "buffer")

    def __init__(self, name: str, like: ArrayLike) -> None:
        self._name = name
        self._like = like
        self._kind = kind_of(like)
        self._stream = self._kind.stream(like)
        self.buffer = self.expose(like)

    def expose(self, array: Array) -> Buffer:
        """Return the memory of an array."""
        return kind_of(array).expose(array, f"{self._name}: an argument", self._stream)

    def index(self, index: ArrayLike) -> Array:
        """Return an array for an index, which may be a scalar or a list."""
        if not is_literal(index):
            return index
        return self.place(index_by_value(index, f"{self._name}: the index"))

    def place(self, values: NumPyArray) -> Array:
        """Put `values` on this device."""
        return values if isinstance(self.buffer, np.ndarray) else from_numpy(values, self._like)

    def cast(self, array: ArrayLike, dtype: DType) -> Array:
        """Cast an array, a scalar or a list, whatever that does to its values."""
        buffer = self.expose(array)
        if not isinstance(buffer, np.ndarray):
            return astype(array, dtype)
        with np.errstate(all="ignore"):
            values = buffer.astype(dtype, copy=False)
        return self.place(values) if is_literal(array) else values

    def finish(self, result: Array) -> Array:
        """Return the last step's result as an array of this kind."""
        return from_numpy(result, self._like) if isinstance(result, np.ndarray) else result

    def produce(
        self, function: Callable[..., None], shape: Shape, dtype: DType, *arguments: object
    ) -> Array:
        """Let a function of `_core` fill a new array on this device."""
        self._refuse_to_explain()
        if isinstance(self.buffer, np.ndarray):
            filled = np.empty(shape, dtype)
            function(filled, *arguments, self._stream)
            return filled
        like = self._like if dtype == self.buffer.dtype else self.place(np.zeros((), dtype))
        result = self._kind.empty(like, shape)
        function(self._kind.expose_result(result, self._stream), *arguments, self._stream)
        return self._kind.finish(result, like)

    def update(self, function: Callable[..., None], *arguments: object) -> None:
        """Let a function of `_core` write to the array itself."""
        self._refuse_to_explain()
        name = f"{self._name}: the array to update"
        function(self._kind.expose_output(self._like, name, self._stream), *arguments, self._stream)
        self._kind.note_write(self._like)

    def _refuse_to_explain(self) -> None:
        if _core.explaining.get(False):
            raise ValueError(f"{self._name}: this may take several scatters, so it has no one plan")
