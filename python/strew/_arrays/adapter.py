"""What strew needs from a kind of array."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from strew import _core
from strew._framework import Framework
from strew._types import Array, DType, NumPyArray, Shape

Buffer: TypeAlias = NumPyArray | _core.DeviceArray | _core.Plan
"""An array's memory as the bindings take it: a NumPy view of it, unless it is on a GPU."""

Workspace: TypeAlias = tuple[int, object]
"""An address on a GPU and its owner, which may be dropped as soon as the work is queued."""

_DLPACK_CUDA_DEVICES = (2, 13)
_DLPACK_DEFAULT_STREAM = 1


class ArrayAdapter(ABC):
    """How to read and make one framework's arrays. `name` is what an error calls the array.

    A call on `x` that nothing traces goes like this:

        adapter = adapter_of(x)
        buffer = adapter.as_buffer(x, "x")
        result = adapter.empty(x, shape)  # and C++ fills adapter.as_result_buffer(result, 0)
        return adapter.finish(result, x)
    """

    executor: _core.Executor | None = None
    """The threads that the framework lends, if any."""

    names_streams = False
    """Whether `stream` is the one that orders the framework's work, and its reuse of memory."""

    has_unsigned_sums = True
    """Whether a sum of unsigned integers is unsigned, as in NumPy."""

    divides_exactly = True
    """Whether `/` rounds once. XLA multiplies by the reciprocal of a broadcast divisor."""

    def held_as(self, dtype: DType) -> DType:
        """Return the dtype that a new array gets when it asks for `dtype`."""
        return dtype

    def framework(self, array: Array) -> Framework | None:
        """Return the framework if it must record a call on `array`, as for a gradient or a jit."""
        return None

    def segment_nodes(self, src: Array, index: object) -> Any:
        """Return a module that gives torch_scatter's functions a gradient without `framework`."""
        return None

    def dtype(self, array: Array) -> DType:
        """Return the NumPy dtype of `array`, even if it is traced."""
        return self.as_buffer(array, "an argument").dtype

    def shape(self, array: Array) -> Shape:
        """Return the shape of `array`, even if it is traced."""
        return self.as_buffer(array, "an argument").shape

    @abstractmethod
    def as_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        """Return the memory of `array`, ready for work that is queued on a CUDA `stream`."""

    def as_output_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        """Return the memory of an array that will be written, so never that of a copy."""
        return self.as_buffer(array, name, stream)

    def stream(self, array: Array) -> int:
        """Return the CUDA stream on which the framework would work on `array`."""
        return 0

    @abstractmethod
    def empty(self, like: Array, shape: Shape) -> Array | None:
        """Return an array for a result, with the dtype and device of `like`.

        None asks for a NumPy array.
        """

    def empty_like(self, like: Array) -> Array | None:
        """Do `empty` for a scatter into `like`, in its memory order if this kind has several."""
        return self.empty(like, self.shape(like))

    def empty_as(self, like: Array, shape: Shape, dtype: DType) -> Array | None:
        """Return an array for a result of another dtype, on the GPU of `like`."""
        return self.empty(self.from_numpy(np.empty(0, dtype), like), shape)

    def workspace(self, like: Array, size: int) -> Workspace | None:
        """Lend `size` bytes for work on the `stream` of `like`. None leaves that to strew."""
        return None

    def release_cache(self) -> bool:
        """Give the GPU back what the framework holds but does not use. False if it cannot."""
        return False

    def as_result_buffer(self, result: Array, stream: int) -> Buffer:
        """Return the memory of what `empty` made."""
        return self.as_buffer(result, "the result", stream)

    def finish(self, result: Array, like: Array) -> Array:
        """Turn what `empty` made, now filled, into the array that the caller gets."""
        return result

    def note_write(self, array: Array) -> None:  # noqa: B027
        """Tell the framework that `array` has changed."""

    @abstractmethod
    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        """Return `values` as an array of this kind, on the device of `like`."""

    def namespace(self, array: Array) -> Any:
        """Return the module whose elementwise functions take `array`, or NumPy for a view of it."""
        return np

    def from_dlpack(self, producer: object) -> Array:
        """Return an array of this kind that shares the producer's memory."""
        raise TypeError("a plan on a GPU cannot be traced here; pass the index instead")

    @abstractmethod
    def astype(self, array: Array, dtype: DType) -> Array:
        """Cast `array` on its device."""

    def autocast(self, operator: str, x: Array, updates: Array) -> tuple[Array, Array]:
        """Return two arrays of this kind as automatic mixed precision hands them to `operator`."""
        return x, updates

    def nonzero(self, mask: Array) -> Sequence[Array]:
        """Return the coordinates of a mask's true elements, on its device."""
        coordinates: Sequence[Array] = mask.nonzero()
        return coordinates


def export_dlpack(array: Array, stream: int) -> object:
    """Return the capsule of a DLPack producer, which orders its pending work before `stream`."""
    options = {}
    if array.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES:
        options["stream"] = stream or _DLPACK_DEFAULT_STREAM
    try:
        return array.__dlpack__(max_version=(1, 0), copy=False, **options)
    except TypeError:  # A producer from before DLPack 1.0.
        return array.__dlpack__(**options)


def dlpack_buffer(array: Array, stream: int, dtype: DType | None = None) -> Buffer:
    """Return the memory of a DLPack producer, ready for work on `stream`."""
    return _core.import_dlpack(export_dlpack(array, stream), dtype)


def refuse_immutable(name: str, what: str) -> ValueError:
    """Return the error for an output that its framework does not let anyone write."""
    return ValueError(f"{name} is {what}, which is immutable; use a call that returns a new array")
