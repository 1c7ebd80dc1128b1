"""What the tests ask of the emulator, whatever the framework."""

import contextlib
import ctypes
from types import SimpleNamespace

import emulator

CPU, CUDA, CUDA_MANAGED = 1, 2, 13

#: While a graph is captured, the memory that it must keep, as a framework's private pool does.
graph_pools = []

_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def relabel(capsule, device_type, device_id):
    """Make a DLPack capsule say that its memory is on another device."""
    is_versioned = "dltensor_versioned" in repr(capsule)
    managed = _address_in(capsule, b"dltensor_versioned" if is_versioned else b"dltensor")
    # The device follows the tensor's address, which a versioned capsule puts after 32 bytes.
    device = (ctypes.c_int32 * 2).from_address(managed + (40 if is_versioned else 8))
    device[:] = device_type, device_id
    return capsule


@contextlib.contextmanager
def counting():
    """Count strew's launches, the host's waits and the allocations of strew's own in a block."""
    counts, before = SimpleNamespace(), emulator.counts()
    try:
        yield counts
    finally:
        after = emulator.counts()
        names = ("launches", "waits", "allocations")
        vars(counts).update({n: a - b for n, a, b in zip(names, after, before, strict=True)})


class Graph:
    """A `with` block whose work on a stream is captured."""

    def __init__(self, stream):
        self._stream, self._pool = stream, []

    def __enter__(self):
        emulator.begin_capture(self._stream)
        graph_pools.append(self._pool)
        return self

    def __exit__(self, *_):
        graph_pools.pop()
        self._graph = emulator.end_capture(self._stream)

    def replay(self):
        emulator.launch_graph(self._graph, self._stream)
        emulator.synchronize(self._stream)
