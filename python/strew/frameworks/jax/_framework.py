"""JAX's side of a traced call."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from strew._core import Plan
from strew._dispatch.operands import find_unique
from strew._framework import Arrays, Framework
from strew._inference import Inferred, Spec, infer
from strew._operation import Operation
from strew._table import OPERATORS
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.jax import _plans, _primitive, _random, _slope
from strew.frameworks.jax._adapter import ADAPTER, narrowed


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


def _check_countable(count: int) -> None:
    """Refuse to number more elements than JAX's integers can."""
    narrowed(np.array(count, np.int64))


class _Jax(Framework):
    """Gives each of `indices` its key wherever it is applied. An array made from one has none."""

    def __init__(self, indices: Arrays = (), keys: Sequence[_plans.PlanKey | None] = ()) -> None:
        self._keyed = [(index, key) for index, key in zip(indices, keys, strict=True) if key]

    def with_plans(self, indices: Arrays, given: Sequence[object]) -> Framework:
        return _Jax(indices, [*map(_plans.key_of, given)])

    def share(self, plan: Plan, like: Array) -> Array:
        return _plans.constant_of(plan)

    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        if any(map(_random.holds_keys, (x, *indices, *values))):
            return self._apply_to_keys(operation, _read(x), indices, tuple(map(_read, values)))
        if operation.definition.outputs != "values":
            _check_countable(max(math.prod(indices[0].shape), *x.shape, 0))
        marker = None
        if operation.along and OPERATORS[operation.along[0]].direction == "scatter":
            indices, marker = indices[:-1], tuple(indices[-1].shape)
        keys = (next((key for own, key in self._keyed if own is i), None) for i in indices)
        call = _primitive.Signature(operation.replace(planned=False), tuple(keys), marker)
        operands = _vary_alike([_read(array) for array in (x, *indices, *values)])
        results = _primitive.PRIMITIVE.bind(*operands, call=call)
        return results[0] if len(results) == 1 else tuple(results)

    def _apply_to_keys(
        self, operation: Operation, x: Array, indices: Arrays, values: Arrays
    ) -> Array:
        """Move random keys one word at a time, since a custom call cannot take them."""
        self.infer(operation, x, indices, values)
        results = []
        for i, (word, *updates) in enumerate(
            zip(*map(_random.words_of, (x, *values)), strict=True)
        ):
            fill = operation.fill and operation.fill[4 * i : 4 * i + 4]
            results.append(self.apply(operation.replace(fill=fill), word, indices, tuple(updates)))
        return _random.from_words(results, ADAPTER.dtype(x))

    def infer(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
        if any(not isinstance(index, Plan) and _random.holds_keys(index) for index in indices):
            raise TypeError("the index holds random keys, but must be of an integer dtype")
        if not _random.holds_keys(x):
            return infer(operation, x, indices, values)
        definition = operation.definition
        computes = definition.has_passes and definition.has_segments
        if not computes and operation.op in (None, "set") and len(values) < 2:
            words = [Spec(array.shape, np.dtype(np.uint32)) for array in (x, *values)]
            inferred = infer(operation.replace(fill=None), words[0], indices, (*words[1:],))
            if not values or inferred.op == "set":
                return inferred
        raise TypeError(
            "random keys can only be gathered and set; they have no arithmetic or order"
        )

    def write(self, out: Array, result: Array) -> None:
        if not isinstance(out, jax.Ref):
            raise ValueError(
                "a JAX array is immutable; use a call that returns a new array, or pass a jax.Ref"
            )
        out[...] = result

    def count(self, operation: Operation, ids: Array) -> int:
        # Inside jit, even the maximum of known ids would be traced.
        with jax.ensure_compile_time_eval():
            return super().count(operation, ids)

    def apply_slope(self, tangent: Array, slope: Array) -> Array:
        return _slope.PRIMITIVE.bind(*_vary_alike([tangent, slope]))

    def unique(self, operation: Operation, ids: Array) -> tuple[Array, Array]:
        if isinstance(ids, jax.core.Tracer):
            raise TypeError("the result's shape depends on traced ids; use segment_reduce")
        with jax.ensure_compile_time_eval():
            return find_unique(operation, ids, ids)

    def dtype(self, array: Array) -> DType:
        return ADAPTER.dtype(array)

    def constant(self, values: NumPyArray, like: Array) -> Array:
        if _random.is_record_dtype(values.dtype):
            raise TypeError("numbers cannot stand for random keys; use jax.random.wrap_key_data")
        with jax.ensure_compile_time_eval():
            return jnp.array(narrowed(values))

    def full(self, shape: Shape, value: Any, like: Array) -> Array:
        if _random.is_record_dtype(value.dtype):
            words = [jnp.full(shape, word) for word in np.frombuffer(value.tobytes(), np.uint32)]
            return _random.from_words(words, value.dtype)
        element = narrowed(np.asarray(value))
        return jnp.full(shape, element, element.dtype)

    def arange(self, count: int, like: Array) -> Array:
        _check_countable(count)
        return jnp.arange(count)

    def astype(self, array: Array, dtype: DType) -> Array:
        if self.dtype(array) == dtype and not getattr(array, "weak_type", False):
            return _read(array)  # It may hold random keys, or come from the 64-bit mode.
        return jax.lax.convert_element_type(_read(array), jax.dtypes.canonicalize_dtype(dtype))

    def where(self, condition: Array, chosen: Array, otherwise: Array) -> Array:
        return jnp.where(condition, chosen, otherwise)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return jnp.broadcast_to(array, shape)

    def moveaxis(self, array: Array, source: int, destination: int) -> Array:
        return jnp.moveaxis(array, source, destination)

    def pad(self, array: Array, shape: Shape) -> Array:
        return jnp.pad(array, [(0, n - own) for own, n in zip(array.shape, shape, strict=True)])

    def stop_gradient(self, array: Array) -> Array:
        return jax.lax.stop_gradient(_read(array))


FRAMEWORK = _Jax()
_primitive.define(_Jax)
_slope.define(FRAMEWORK)
_plans.register()
