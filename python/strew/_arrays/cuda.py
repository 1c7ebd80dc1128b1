"""Waiting for a GPU, on behalf of frameworks that name no stream for strew to queue its work on."""

import ctypes
import functools


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call_driver(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        raise RuntimeError(f"{function} failed with CUDA error {status}")


def wait_for_default_stream(device_id: int) -> None:
    """Return once everything on the device's default stream has run."""
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call_driver("cuDeviceGet", ctypes.byref(device), device_id)
    _call_driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    _call_driver("cuCtxPushCurrent_v2", context)
    try:
        _call_driver("cuStreamSynchronize", None)
    finally:
        _driver().cuCtxPopCurrent_v2(ctypes.byref(context))
        _driver().cuDevicePrimaryCtxRelease_v2(device)
