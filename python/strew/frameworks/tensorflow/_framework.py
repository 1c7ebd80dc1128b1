"""TensorFlow as a `Framework`, and the record that joins strew's gradient rules to its tapes."""

import operator
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record

from strew import _core
from strew._autodiff.gradients import rule_of
from strew._dispatch.operands import find_unique
from strew._framework import Arrays, Framework
from strew._inference import Inferred, Spec, infer
from strew._operation import Operation
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.tensorflow._array import Traced, is_inexact, is_watched, unwrap
from strew.frameworks.tensorflow._graph import defer


def _with_plain_size(operation: Operation) -> Operation:
    """Read a number of segments that was given as a tensor."""
    size = operation.size
    return operation if size is None else operation.replace(size=operator.index(size))


class TensorFlow(Framework):
    """TensorFlow's eager mode, on `Traced` arrays."""

    def wrap(self, tensor: tf.Tensor) -> Traced:
        """Return `tensor` as an array of this framework."""
        return Traced(tensor, self)

    def extents(self, shape: Shape | int) -> list[Any]:
        """Return a shape as TensorFlow takes it."""
        return [n if isinstance(n, int) else tf.cast(n, tf.int64) for n in tf.nest.flatten(shape)]

    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        operation = _with_plain_size(operation)
        with record.stop_recording():
            tensors = _core.run(operation, *unwrap((x, indices, values)))
        results = tuple(map(self.wrap, tensors if isinstance(tensors, tuple) else [tensors]))
        watched = tuple(is_watched(array.tensor) for array in (x, *values))
        if any(watched) and is_inexact(results[0].tensor):
            arrays = (x, *indices, *values, results[-1])
            _record(operation, arrays, len(indices), watched, results[0].tensor)
        return results if len(results) > 1 else results[0]

    def infer(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
        return infer(_with_plain_size(operation), x, indices, values)

    def unique(self, operation: Operation, ids: Array) -> tuple[Array, Array]:
        distinct, ranks = find_unique(operation, ids.tensor, ids.tensor)
        return self.wrap(distinct), self.wrap(ranks)

    def write(self, out: Array, result: Array) -> None:
        raise ValueError("a TensorFlow tensor is immutable; use a call that returns a new array")

    def dtype(self, array: Array) -> DType:
        dtype: DType = array.dtype
        return dtype

    def constant(self, values: NumPyArray, like: Array) -> Array:
        return self.wrap(tf.convert_to_tensor(values))

    def full(self, shape: Shape, value: Any, like: Array) -> Array:
        return self.wrap(tf.fill(self._vector(shape), value))

    def arange(self, count: int, like: Array) -> Array:
        return self.wrap(tf.range(*self.extents(count), dtype=tf.int64))

    def astype(self, array: Array, dtype: DType) -> Array:
        return self.wrap(tf.cast(array.tensor, dtype))

    def where(self, condition: Array, chosen: Array, otherwise: Array) -> Array:
        return self.wrap(tf.where(condition.tensor, chosen.tensor, otherwise.tensor))

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return self.wrap(tf.broadcast_to(array.tensor, self._vector(shape)))

    def pad(self, array: Array, shape: Shape) -> Array:
        ends = self.extents(tuple(n - own for own, n in zip(array.shape, shape, strict=True)))
        return self.wrap(tf.pad(array.tensor, [(0, end) for end in ends]))

    def stop_gradient(self, array: Array) -> Array:
        return self.wrap(tf.stop_gradient(array.tensor))

    def _vector(self, shape: Shape) -> tf.Tensor:
        return tf.convert_to_tensor(self.extents(shape), tf.int64)


FRAMEWORK = TensorFlow()


def _record(
    operation: Operation, arrays: Arrays, count: int, watched: tuple[bool, ...], output: tf.Tensor
) -> None:
    """Show an operation to the tapes and accumulators that are open.

    `arrays` holds `x`, `count` indices, the values and the last result. `watched` marks which of
    `x` and the values need the derivatives of `output`.
    """

    def split(parts: Sequence[Any]) -> tuple[Array, Arrays, Arrays, Array]:
        return parts[0], tuple(parts[1 : 1 + count]), tuple(parts[1 + count : -1]), parts[-1]

    x, indices, values, result = split(arrays)
    needs = rule_of(FRAMEWORK, operation, x, indices, values).needs()
    inputs = [array.tensor for array, own in zip((x, *values), watched, strict=True) if own]
    input_specs = [*map(tf.TensorSpec.from_tensor, inputs)]
    # A tape lives long, so it keeps only the tensors that the rule reads, and the others' shapes.
    keeps = (needs.x, *[True] * count, *[needs.values] * len(values), needs.result)
    kept = [array.tensor for array, keep in zip(arrays, keeps, strict=True) if keep]
    specs = [
        None if keep else Spec(a.shape, a.dtype) for a, keep in zip(arrays, keeps, strict=True)
    ]

    def pull_back(cotangent: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
        remaining = map(FRAMEWORK.wrap, tensors)
        parts = split([spec or next(remaining) for spec in specs])
        # TensorFlow's gradients are conjugated, as PyTorch's are.
        conjugate = FRAMEWORK.wrap(tf.math.conj(cotangent))
        bars = rule_of(FRAMEWORK, operation, *parts).vjp(conjugate, watched)
        return [tf.math.conj(bar.tensor) for bar, own in zip(bars, watched, strict=True) if own]

    def backward(cotangent: tf.Tensor | tf.IndexedSlices) -> list[tf.Tensor]:
        tensors = [tf.convert_to_tensor(cotangent), *kept]
        if tf.executing_eagerly():
            return pull_back(*tensors)
        # `jacobian` runs the backward pass of an eager tape inside a graph.
        return defer(operation.name, pull_back, tensors, input_specs)

    def forward(*tangents: tf.Tensor) -> list[tf.Tensor]:
        remaining = map(FRAMEWORK.wrap, map(tf.convert_to_tensor, tangents))
        x_dot, *values_dot = (next(remaining) if own else None for own in watched)
        # An outer tape does not know `result` yet, and would take it for a constant.
        is_differentiated = needs.result and result.tensor is output
        known = FRAMEWORK.apply(operation, x, indices, values) if is_differentiated else result
        rule = rule_of(FRAMEWORK, operation, x, indices, values, known)
        return [rule.jvp(x_dot, tuple(values_dot)).tensor]

    record.record_operation("Strew", [output], inputs, backward, forward)
