"""The primitive and its rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from strew import _core
from strew._autodiff.batching import batch
from strew._autodiff.gradients import rule_of
from strew._framework import Arrays, Framework
from strew._inference import Spec, infer
from strew._operation import Operation
from strew._traced_plan import run_with_plans
from strew._types import Array, Shape
from strew.frameworks.jax import _custom_call
from strew.frameworks.jax._adapter import narrowed
from strew.frameworks.jax._encoding import encode
from strew.frameworks.jax._plans import PlanKey

PRIMITIVE = Primitive("strew")
PRIMITIVE.multiple_results = True


@dataclass(frozen=True, slots=True, repr=False)
class Signature:
    """The primitive's one parameter. Its operands are `x`, the indices, and the values.

    `keys` has an entry for each index, which is None unless it stands for a plan.

    `marker` is the shape of the empty array with which a derivative's indices may end. As an
    operand it would be saved for the backward pass, which crashes `shard_map` in JAX 0.11.
    """

    operation: Operation
    keys: tuple[PlanKey | None, ...]
    marker: Shape | None

    @property
    def count(self) -> int:
        """The number of indices among the operands."""
        return len(self.keys)

    def __repr__(self) -> str:
        return repr(encode(self.operation))

    def split(self, operands: Sequence[Any]) -> tuple[Operation, Array, Arrays, Arrays]:
        """Return the operation, `x`, the indices and the values."""
        indices = tuple(operands[1 : 1 + self.count])
        if self.marker is not None:
            indices += (np.empty(self.marker, np.int32),)
        return self.operation, operands[0], indices, tuple(operands[1 + self.count :])


def _as_arrays(operands: Sequence[Any]) -> list[Array]:
    """`vmap` and `jvp` hand on a NumPy argument as it is, 64 bits included."""
    return [jnp.asarray(narrowed(a) if isinstance(a, np.ndarray) else a) for a in operands]


def _listed(result: Array) -> list[Array]:
    return list(result) if isinstance(result, tuple) else [result]


def _stage(*operands: Array, call: Signature) -> list[Array]:
    return _custom_call.custom_call(*call.split(operands), call.keys)


_compiled = jax.jit(_stage, static_argnames="call")


def _run(*operands: Array, call: Signature) -> list[Array]:
    arrays = _as_arrays(operands)
    if len({device for array in arrays for device in array.devices()}) > 1:
        return list(_compiled(*arrays, call=call))
    # The direct path compiles nothing, and raises IndexError as any other call does.
    operation, x, indices, values = call.split(arrays)
    plans = [key.live_plan(i) if key else None for key, i in zip(call.keys, indices, strict=False)]
    plans += [None] * (len(indices) - call.count)
    return _listed(run_with_plans(lambda at: _core.run(operation, x, at, values), indices, plans))


def _describe(*operands: Any, call: Signature) -> list[Any]:
    operation, x, indices, values = call.split(operands)
    shape, definition = infer(operation, x, indices, values).shape, operation.definition
    if definition.direction == "scatter":
        return [x.update(weak_type=False)]
    position = jax.dtypes.canonicalize_dtype(np.int64)
    dtypes = {"values": [x.dtype], "positions": [position], "both": [x.dtype, position]}
    whole = x.sharding.update(spec=PartitionSpec(*[None] * len(shape)))
    return [
        x.update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)
        for dtype in dtypes[definition.outputs]
    ]


def define(framework_for: Callable[[Arrays, Sequence[PlanKey | None]], Framework]) -> None:
    """Register the custom call, and give the primitive its rules.

    They work in the framework for the call's indices and keys, so that what they record has those.
    """

    def arguments_of(
        call: Signature, operands: Sequence[Any]
    ) -> tuple[Framework, Operation, Array, Arrays, Arrays]:
        operation, x, indices, values = call.split(operands)
        return framework_for(indices[: call.count], call.keys), operation, x, indices, values

    def jvp(primals: Arrays, tangents: Arrays, *, call: Signature) -> Any:
        results = PRIMITIVE.bind(*primals, call=call)
        results_dot = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
        given = [None if isinstance(tangent, ad.Zero) else tangent for tangent in tangents]
        _, x_dot, _, values_dot = call.split(given)
        is_constant = x_dot is None and all(tangent is None for tangent in values_dot)
        if not is_constant and jnp.issubdtype(results[0].dtype, jnp.inexact):
            rule = rule_of(*arguments_of(call, _as_arrays(primals)), results[-1])
            results_dot[0] = rule.jvp(x_dot, values_dot)
        return results, results_dot

    def transpose(cotangents: Arrays, *operands: Any, call: Signature) -> Arrays:
        cotangent = cotangents[0]
        if isinstance(cotangent, ad.Zero):
            return (None,) * len(operands)
        unknown = [ad.is_undefined_primal(operand) for operand in operands]
        pairs = zip(operands, unknown, strict=True)
        known = [Spec(a.aval.shape, a.aval.dtype) if u else a for a, u in pairs]
        rule = rule_of(*arguments_of(call, known))
        if not rule.is_linear:
            name = call.operation.name
            raise TypeError(f"{name} with this op is not linear, so it has no transpose")
        wanted = (unknown[0], *unknown[1 + call.count :])
        bars = rule.vjp(jnp.asarray(cotangent), wanted)
        x_bar, *values_bar = (bar if own else None for bar, own in zip(bars, wanted, strict=True))
        return (x_bar, *[None] * call.count, *values_bar)

    def vmap(operands: Arrays, axes: Sequence[int | None], *, call: Signature) -> Any:
        every = list(axes)
        if call.marker is not None:
            every.insert(1 + call.count, None)
        results = _listed(batch(*arguments_of(call, _as_arrays(operands)), every))
        return results, [0] * len(results)

    _custom_call.register()
    PRIMITIVE.def_impl(_run)
    PRIMITIVE.def_abstract_eval(_describe)
    for platform in ("cpu", "cuda"):
        mlir.register_lowering(PRIMITIVE, mlir.lower_fun(_stage, multiple_results=True), platform)
    ad.primitive_jvps[PRIMITIVE] = jvp
    ad.primitive_transposes[PRIMITIVE] = transpose
    batching.primitive_batchers[PRIMITIVE] = vmap
