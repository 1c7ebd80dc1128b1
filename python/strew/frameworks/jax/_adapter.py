"""JAX arrays."""

import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from strew._arrays.adapter import ArrayAdapter, Buffer, dlpack_buffer, refuse_immutable
from strew._framework import Framework
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.jax._random import as_records, holds_keys, record_dtype

# XLA adopts host memory without a copy only if it is aligned to this many bytes.
_ALIGNMENT = 64


def _is_on_cpu(array: Array) -> bool:
    return all(device.platform == "cpu" for device in array.devices())


def narrowed(values: NumPyArray) -> NumPyArray:
    """Return `values` in 32 bits, unless JAX is in its 64-bit mode. Floats may round.

    JAX would narrow them too, but lets integers wrap and floats overflow without a word.
    """
    dtype = jax.dtypes.canonicalize_dtype(values.dtype)
    if dtype == values.dtype:
        return values
    with np.errstate(over="ignore"):
        result = values.astype(dtype)
    lost = result != values if dtype.kind in "iu" else np.isfinite(result) != np.isfinite(values)
    if lost.any():
        raise ValueError(f"{values[lost][0]} does not fit in JAX's {dtype}; set jax_enable_x64")
    return result


def _narrowed_on_device(array: Array) -> Array:
    if jax.dtypes.canonicalize_dtype(array.dtype) == array.dtype:
        return array
    return jax.device_put(narrowed(np.asarray(array)), array.device)


@functools.cache
def _load_framework() -> Framework:
    framework: Framework = importlib.import_module("strew.frameworks.jax._framework").FRAMEWORK
    return framework


# Older releases, which strew cannot run inside, have no references.
_TRACED = (jax.core.Tracer, getattr(jax, "Ref", jax.core.Tracer))


class _Jax(ArrayAdapter):
    divides_exactly = False

    def held_as(self, dtype: DType) -> DType:
        held: DType = jax.dtypes.canonicalize_dtype(dtype)
        return held

    def framework(self, array: Array) -> Framework | None:
        # Only XLA can bring together an array that is spread over several devices.
        if isinstance(array, _TRACED) or len(array.devices()) != 1 or holds_keys(array):
            return _load_framework()
        return None

    def dtype(self, array: Array) -> DType:
        dtype: DType = record_dtype(array.dtype) if holds_keys(array) else array.dtype
        return dtype

    def shape(self, array: Array) -> Shape:
        return tuple(array.shape)

    def as_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        if isinstance(array, np.ndarray):
            return array
        if isinstance(array, _TRACED):
            raise TypeError(
                f"{name} is a JAX tracer or reference, but here its values must be known; "
                "pass an array that is made outside jit, grad and vmap"
            )
        if len(array.devices()) != 1:
            raise ValueError(f"{name} is spread over several devices; put it on one")
        if holds_keys(array):
            return as_records(array)
        return np.asarray(array) if _is_on_cpu(array) else dlpack_buffer(array, stream)

    def as_output_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        raise refuse_immutable(name, "a JAX array")

    def empty(self, like: Array, shape: Shape) -> Array:
        if not _is_on_cpu(like):
            with jax.ensure_compile_time_eval():
                fresh = jnp.empty(shape, like.dtype, device=like.device)
                # A scalar may be a constant that JAX hands out again.
                return fresh if shape else fresh.copy()
        size = math.prod(shape) * like.dtype.itemsize
        memory = np.empty(size + _ALIGNMENT, np.uint8)
        return np.ndarray(shape, like.dtype, memory, -memory.ctypes.data % _ALIGNMENT)

    def empty_as(self, like: Array, shape: Shape, dtype: DType) -> Array | None:
        with jax.enable_x64():
            return super().empty_as(like, shape, dtype)

    def finish(self, result: Array, like: Array) -> Array:
        if isinstance(result, np.ndarray):
            return self.from_numpy(result, like)
        return result if result.dtype == like.dtype else _narrowed_on_device(result)

    def namespace(self, array: Array) -> Any:
        return jnp

    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        device = like.device if like.committed else None
        if values.dtype != like.dtype or jax.dtypes.canonicalize_dtype(like.dtype) == like.dtype:
            return jax.device_put(narrowed(values), device)
        # An array that was made in the 64-bit mode keeps its type outside it.
        with jax.enable_x64():
            return jax.device_put(values, device)

    def from_dlpack(self, producer: object) -> Array:
        with jax.ensure_compile_time_eval():
            with jax.enable_x64():
                whole = jax.dlpack.from_dlpack(producer)
            return _narrowed_on_device(whole)

    def nonzero(self, mask: Array) -> Sequence[Array]:
        if isinstance(mask, _TRACED):
            raise TypeError("a traced mask selects an unknown number of elements; use jnp.where")
        with jax.ensure_compile_time_eval():
            return super().nonzero(mask)

    def astype(self, array: Array, dtype: DType) -> Array:
        return array.astype(dtype)


ADAPTER = _Jax()
