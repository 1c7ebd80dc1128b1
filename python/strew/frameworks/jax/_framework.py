"""JAX's side of a traced call."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from strew._table import OPERATORS
from strew._traced import native
from strew._traced.framework import Arrays, Framework
from strew._traced.operation import Operation, Outline
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.jax import _primitive, _slope


def _read(array: Array) -> Array:
    return array[...] if isinstance(array, jax.Ref) else array


def _varying_axes(array: Array) -> frozenset[Any]:
    aval = jax.typeof(array)
    newer = getattr(aval, "manual_axis_type", None)
    return frozenset(aval.vma if newer is None else newer.varying)


def _vary_alike(operands: list[Array]) -> list[Array]:
    """Inside `shard_map`, mark what the devices share as differing wherever any operand does."""
    axes = [_varying_axes(operand) for operand in operands]
    every = frozenset().union(*axes)
    return [
        operand if own == every else jax.lax.pcast(operand, tuple(every - own), to="varying")
        for operand, own in zip(operands, axes, strict=True)
    ]


class _Jax(Framework):
    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        marker = None
        if operation.along and OPERATORS[operation.along[0]].direction == "scatter":
            indices, marker = indices[:-1], tuple(indices[-1].shape)
        # XLA keeps a copy of a plan's index, which cannot lead back to the plan.
        call = _primitive.Signature(operation.replace(planned=False), len(indices), marker)
        operands = _vary_alike([_read(array) for array in (x, *indices, *values)])
        return _primitive.PRIMITIVE.bind(*operands, call=call)

    def outline(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Outline:
        return native.outline(operation, x, indices, values)

    def write(self, out: Array, result: Array) -> None:
        if not isinstance(out, jax.Ref):
            raise ValueError(
                "a JAX array is immutable; use a call that returns a new array, or pass a jax.Ref"
            )
        out[...] = result

    def count(self, ids: Array, advice: str, least: int = 0) -> int:
        # Inside jit, even the maximum of known ids would be traced.
        with jax.ensure_compile_time_eval():
            return super().count(ids, advice, least)

    def apply_slope(self, tangent: Array, slope: Array) -> Array:
        return _slope.PRIMITIVE.bind(*_vary_alike([tangent, slope]))

    def unique(self, operation: Operation, ids: Array) -> tuple[Array, Array]:
        if isinstance(ids, jax.core.Tracer):
            raise TypeError("the result's shape depends on traced ids; use segment_reduce")
        with jax.ensure_compile_time_eval():
            return native.unique(operation, ids)

    def dtype(self, array: Array) -> DType:
        dtype: DType = array.dtype
        return dtype

    def constant(self, values: NumPyArray, like: Array) -> Array:
        narrow = jax.dtypes.canonicalize_dtype(values.dtype)
        if values.dtype.kind in "iu" and (values.astype(narrow, copy=False) != values).any():
            raise ValueError(f"an argument does not fit in JAX's {narrow}; set jax_enable_x64")
        with jax.ensure_compile_time_eval():
            return jnp.array(values, narrow)

    def full(self, shape: Shape, value: Any, like: Array) -> Array:
        return jnp.full(shape, value, jax.dtypes.canonicalize_dtype(value.dtype))

    def arange(self, count: int, like: Array) -> Array:
        return jnp.arange(count)

    def astype(self, array: Array, dtype: DType) -> Array:
        return jax.lax.convert_element_type(_read(array), jax.dtypes.canonicalize_dtype(dtype))

    def where(self, condition: Array, chosen: Array, otherwise: Array) -> Array:
        return jnp.where(condition, chosen, otherwise)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return jnp.broadcast_to(array, shape)

    def moveaxis(self, array: Array, source: int, destination: int) -> Array:
        return jnp.moveaxis(array, source, destination)

    def pad(self, array: Array, shape: Shape) -> Array:
        return jnp.pad(array, [(0, n - own) for own, n in zip(array.shape, shape, strict=True)])

    def map(
        self, function: Callable[..., Array], arrays: Arrays, axes: Sequence[int | None]
    ) -> Array:
        pairs = list(zip(arrays, axes, strict=True))
        mapped = [None if axis is None else jnp.moveaxis(array, axis, 0) for array, axis in pairs]

        def example(slices: list[Array | None]) -> Array:
            parts = zip(arrays, slices, strict=True)
            return function(*(whole if own is None else own for whole, own in parts))

        return jax.lax.map(example, mapped)

    def stop_gradient(self, array: Array) -> Array:
        return jax.lax.stop_gradient(array)


FRAMEWORK = _Jax()
_primitive.define(FRAMEWORK)
_slope.define(FRAMEWORK)
