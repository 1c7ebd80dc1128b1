"""As much of CuPy as strew and its tests use, in the emulator's memory and on its streams.

NumPy does the arithmetic, but only when the stream gets to it. As in CuPy, an array's memory goes
back in the order of the stream that it was made on, and nothing copies to the host unasked.
"""

import contextlib
import ctypes
import math
from types import SimpleNamespace

import emulator
import numpy as np

from emulated.gpu import CUDA, CUDA_MANAGED, graph_pools, relabel

_LEGACY_STREAM = 1


class Device(contextlib.AbstractContextManager):
    def __init__(self, number):
        self.id, self._outer = number, []

    def __enter__(self):
        self._outer.append(emulator.get_device())
        emulator.set_device(self.id)

    def __exit__(self, *_):
        emulator.set_device(self._outer.pop())


class Stream(contextlib.AbstractContextManager):
    def __init__(self, *, null=False, non_blocking=False):
        self.ptr = 0 if null else emulator.new_stream(not non_blocking)

    def __enter__(self):
        _streams[emulator.get_device()].append(self)
        return self

    def __exit__(self, *_):
        _streams[emulator.get_device()].pop()

    def synchronize(self):
        emulator.synchronize(self.ptr)

    def is_capturing(self):
        return bool(graph_pools)


_streams = [[Stream(null=True)], [Stream(null=True)]]


def _stream():
    return _streams[emulator.get_device()][-1]


class _Memory:
    def __init__(self, size, is_managed=False):
        self.device, self._stream = Device(emulator.get_device()), _stream()
        self.ptr, self.is_managed = emulator.allocate(max(size, 1), is_managed), is_managed

    def __del__(self):
        if graph_pools:
            graph_pools[-1].append(self)
        elif emulator is not None:  # which it is while Python shuts down
            with self.device:
                emulator.release(self.ptr, self._stream.ptr)


class _Exported:
    """Keeps an array's memory for as long as a NumPy view, and so a capsule, lives."""

    def __init__(self, array):
        self._array, self.__array_interface__ = array, array.host.__array_interface__


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):  # noqa: N801
    __module__ = "cupy"

    def __init__(self, host, memory):
        self.host, self.memory, self.device = host, memory, memory.device
        self.dtype, self.shape, self.ndim, self.size = host.dtype, host.shape, host.ndim, host.size

    def __len__(self):
        return len(self.host)

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs):
        return _compute(getattr(ufunc, method), *inputs)

    def __dlpack_device__(self):
        # DLPack asks for the id 0 with managed memory.
        return (CUDA_MANAGED, 0) if self.memory.is_managed else (CUDA, self.device.id)

    def __dlpack__(self, *, stream, **options):
        with self.device:
            if stream != (_stream().ptr or _LEGACY_STREAM):
                emulator.follow(_stream().ptr, stream)
        capsule = np.asarray(_Exported(self)).__dlpack__(**options)
        return relabel(capsule, *self.__dlpack_device__())

    def __getitem__(self, key):
        parts = key if isinstance(key, tuple) else (key,)
        return ndarray(self.host[parts if ... in parts else (*parts, ...)], self.memory)

    @property
    def T(self):  # noqa: N802
        return ndarray(self.host.T, self.memory)

    def reshape(self, *shape):
        dense = self if self.host.flags.c_contiguous else self.copy()
        return ndarray(dense.host.reshape(*shape), dense.memory)

    def copy(self):
        return _compute(np.copy, self)

    def astype(self, dtype, copy=True):
        if dtype == self.dtype and not copy:
            return self
        return _compute(np.ndarray.astype, self, dtype)

    def nonzero(self):
        with self.device:
            return tuple(map(asarray, self.get().nonzero()))

    def set(self, values):
        host, values = self.host, np.array(values)
        with self.device:
            emulator.enqueue(_stream().ptr, lambda: np.copyto(host, values))

    def get(self):
        with self.device:
            _stream().synchronize()
        return self.host.copy()


def empty(shape, dtype, *, is_managed=False):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = _Memory(size, is_managed)
    return ndarray(
        np.ndarray(shape, dtype, (ctypes.c_byte * size).from_address(memory.ptr)), memory
    )


def empty_like(array):
    return empty(array.shape, array.dtype)


def asarray(values, *, is_managed=False):
    values = np.asarray(values)
    array = empty(values.shape, values.dtype, is_managed=is_managed)
    array.set(values)
    return array


def broadcast_to(array, shape):
    np.broadcast_to(array.host, shape)  # which checks the shape
    strides = [0] * (len(shape) - array.ndim)
    strides += [0 if n == 1 else s for n, s in zip(array.shape, array.host.strides, strict=True)]
    return ndarray(np.lib.stride_tricks.as_strided(array.host, shape, strides), array.memory)


def _compute(function, *arguments):
    if any(isinstance(argument, np.ndarray) for argument in arguments):
        raise TypeError("unsupported type numpy.ndarray")
    hosts = [getattr(argument, "host", argument) for argument in arguments]

    @np.errstate(all="ignore")
    def values():
        return np.asarray(function(*hosts))

    with next(argument.device for argument in arguments if isinstance(argument, ndarray)):
        result = empty_like(values())
        host = result.host
        emulator.enqueue(_stream().ptr, lambda: np.copyto(host, values()))
    return result


def __getattr__(name):
    if name in (
        "clip",
        "exp",
        "full_like",
        "isfinite",
        "isnan",
        "log",
        "sqrt",
        "where",
        "zeros_like",
    ):
        return lambda *arguments: _compute(getattr(np, name), *arguments)
    raise AttributeError(name)


cuda = SimpleNamespace(Device=Device, Stream=Stream, alloc=_Memory, get_current_stream=_stream)
