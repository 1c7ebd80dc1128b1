"""TensorFlow as a `Framework`, and the record that joins strew's gradient rules to its tapes."""

import operator
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record

from strew._autodiff import gradients
from strew._dispatch import native
from strew._framework import Arrays, Framework, Spec
from strew._operation import Operation, Outline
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
            result = self.wrap(native.run(operation, *unwrap((x, indices, values))))
        watched = tuple(is_watched(array.tensor) for array in (x, *values))
        if any(watched) and is_inexact(result.tensor):
            _record(operation, (x, *indices, *values, result), len(indices), watched)
        return result

    def outline(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Outline:
        return native.outline(_with_plain_size(operation), x, indices, values)

    def unique(self, operation: Operation, ids: Array) -> tuple[Array, Array]:
        distinct, ranks = native.unique(operation, ids.tensor)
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


def _record(operation: Operation, arrays: Arrays, count: int, watched: tuple[bool, ...]) -> None:
    """Show an operation to the tapes and accumulators that are open.

    `arrays` holds `x`, `count` indices, the values and the result. `watched` marks which of `x` and
    the values need derivatives.
    """

    def split(parts: Sequence[Any]) -> tuple[Array, Arrays, Arrays, Array]:
        return parts[0], tuple(parts[1 : 1 + count]), tuple(parts[1 + count : -1]), parts[-1]

    x, indices, values, result = split(arrays)
    needs = gradients.needs(FRAMEWORK, operation, x, indices, values)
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
        bars = gradients.vjp(FRAMEWORK, operation, *parts, conjugate, watched)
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
        known = FRAMEWORK.apply(operation, x, indices, values) if needs.result else result
        primals = (x, indices, values, known)
        return [gradients.jvp(FRAMEWORK, operation, *primals, x_dot, tuple(values_dot)).tensor]

    record.record_operation("Strew", [result.tensor], inputs, backward, forward)
