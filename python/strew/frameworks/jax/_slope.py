"""`Framework.apply_slope` as a primitive: JAX cannot transpose a tangent's comparison with 0."""

import functools
from collections.abc import Sequence

from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from strew._framework import Arrays, Framework
from strew._types import Array

PRIMITIVE = Primitive("strew_apply_slope")


def define(fw: Framework) -> None:
    """Give the primitive its rules, which are those of a product."""

    def vmap(operands: Arrays, axes: Sequence[int | None]) -> tuple[Array, int]:
        pairs = list(zip(operands, axes, strict=True))
        size = next(operand.shape[axis] for operand, axis in pairs if axis is not None)
        return fw.apply_slope(*(batching.bdim_at_front(*pair, size) for pair in pairs)), 0

    multiply = functools.partial(Framework.apply_slope, fw)
    PRIMITIVE.def_impl(multiply)
    PRIMITIVE.def_abstract_eval(lambda tangent, slope: tangent.update(weak_type=False))
    mlir.register_lowering(PRIMITIVE, mlir.lower_fun(multiply, multiple_results=False))
    ad.defbilinear(
        PRIMITIVE,
        lambda cotangent, tangent, slope: fw.apply_slope(cotangent, slope),
        lambda cotangent, tangent, slope: fw.apply_slope(tangent, cotangent),
    )
    batching.primitive_batchers[PRIMITIVE] = vmap
