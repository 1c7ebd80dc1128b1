"""The primitive. Its operands are `x`, then `count` indices, then the values."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from strew._traced import gradients, native
from strew._traced.batching import batch
from strew._traced.framework import Arrays, Framework, Spec
from strew._traced.operation import Operation
from strew._types import Array
from strew.frameworks.jax import _custom_call

PRIMITIVE = Primitive("strew")


def _split(operands: Sequence[Any], count: int) -> tuple[Array, Arrays, Arrays]:
    return operands[0], tuple(operands[1 : 1 + count]), tuple(operands[1 + count :])


def _stage(*operands: Array, operation: Operation, count: int) -> Array:
    return _custom_call.custom_call(operation, *_split(operands, count))


_compiled = jax.jit(_stage, static_argnames=("operation", "count"))


def _run(*operands: Array, operation: Operation, count: int) -> Array:
    arrays = [jnp.asarray(operand) for operand in operands]
    devices = {device for array in arrays for device in array.devices()}
    # The direct path compiles nothing, and raises IndexError as any other call does.
    if len(devices) == 1:
        return native.run(operation, *_split(arrays, count))
    return _compiled(*arrays, operation=operation, count=count)


def _describe(*operands: Any, operation: Operation, count: int) -> Any:
    x, indices, values = _split(operands, count)
    shape = native.outline(operation, x, indices, values).shape
    if values:
        return x.update(weak_type=False)
    finds_positions = operation.name in native.POSITION_FINDERS
    dtype = jax.dtypes.canonicalize_dtype(np.int64) if finds_positions else x.dtype
    whole = x.sharding.update(spec=PartitionSpec(*[None] * len(shape)))
    return x.update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)


def define(fw: Framework) -> None:
    """Register the custom call, and give the primitive its rules."""

    def jvp(primals: Arrays, tangents: Arrays, *, operation: Operation, count: int) -> Any:
        result = PRIMITIVE.bind(*primals, operation=operation, count=count)
        given = [None if isinstance(tangent, ad.Zero) else tangent for tangent in tangents]
        x_dot, _, values_dot = _split(given, count)
        is_constant = x_dot is None and all(tangent is None for tangent in values_dot)
        if is_constant or not jnp.issubdtype(result.dtype, jnp.inexact):
            return result, ad.Zero(jax.typeof(result).to_tangent_aval())
        arrays = _split([jnp.asarray(primal) for primal in primals], count)
        return result, gradients.jvp(fw, operation, *arrays, result, x_dot, values_dot)

    # JAX transposes only what `jvp` has applied to tangents, which is linear in those.
    def transpose(cotangent: Array, *operands: Any, operation: Operation, count: int) -> Arrays:
        if isinstance(cotangent, ad.Zero):
            return (None,) * len(operands)
        unknown = [ad.is_undefined_primal(operand) for operand in operands]
        pairs = zip(operands, unknown, strict=True)
        known = [Spec(a.aval.shape, a.aval.dtype) if linear else a for a, linear in pairs]
        x, indices, values = _split(known, count)
        wanted = (unknown[0], *unknown[1 + count :])
        if not gradients.is_linear(fw, operation, x, indices, values):
            raise TypeError(f"{operation.name} with this op is not linear, so it has no transpose")
        bars = gradients.vjp(
            fw, operation, x, indices, values, None, jnp.asarray(cotangent), wanted
        )
        return (bars[0], *[None] * count, *bars[1:])

    def vmap(
        operands: Arrays, axes: Sequence[int | None], *, operation: Operation, count: int
    ) -> Any:
        arrays = [jnp.asarray(operand) for operand in operands]
        return batch(fw, operation, *_split(arrays, count), axes), 0

    _custom_call.register()
    PRIMITIVE.def_impl(_run)
    PRIMITIVE.def_abstract_eval(_describe)
    for platform in ("cpu", "cuda"):
        mlir.register_lowering(PRIMITIVE, mlir.lower_fun(_stage, multiple_results=False), platform)
    ad.primitive_jvps[PRIMITIVE] = jvp
    ad.primitive_transposes[PRIMITIVE] = transpose
    batching.primitive_batchers[PRIMITIVE] = vmap
