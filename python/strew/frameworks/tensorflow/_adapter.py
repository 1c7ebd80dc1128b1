"""TensorFlow's tensors and variables, on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record

from strew._arrays.adapter import ArrayAdapter, Buffer, refuse_immutable
from strew._framework import Framework
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.tensorflow import _array
from strew.frameworks.tensorflow._array import Traced
from strew.frameworks.tensorflow._calls import redirect


class _TensorFlow(ArrayAdapter):
    def framework(self, array: Array) -> Framework | None:
        if isinstance(array, Traced):
            framework: Framework = array.framework
            return framework
        # A tensor has no `reshape`, and may have unknown extents, so the call needs it wrapped.
        if not tf.executing_eagerly() or _array.is_watched(array):
            raise redirect()
        return None

    def dtype(self, array: Array) -> DType:
        return array.dtype if isinstance(array, Traced) else _array.dtype_of(array)

    def shape(self, array: Array) -> Shape:
        return tuple(array.shape)

    def as_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        if isinstance(array, Traced):
            return array.read(name)
        if tf.executing_eagerly() or isinstance(array, tf.__internal__.EagerTensor):
            return _array.read(array, name)
        known = tf.get_static_value(tf.convert_to_tensor(array))
        if known is None or _array.is_watched(array):
            raise redirect(name)
        return np.asarray(known)

    def as_output_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        raise refuse_immutable(name, "a TensorFlow tensor")

    def empty(self, like: Array, shape: Shape) -> None:
        return None

    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        if isinstance(like, Traced):
            return like.framework.constant(values, like)
        # A variable of Keras's names no device.
        with tf.device(getattr(like, "device", "CPU:0")):
            return tf.convert_to_tensor(values)

    def namespace(self, array: Array) -> Any:
        return _array.NAMESPACE if isinstance(array, Traced) else np

    def astype(self, array: Array, dtype: DType) -> Array:
        if isinstance(array, Traced):
            return array.framework.astype(array, dtype)
        return tf.cast(array, dtype)


ADAPTER = _TensorFlow()


def check_elements(values: Sequence[Any], name: str) -> None:
    """Refuse a list that holds a watched tensor, which NumPy would read without a word."""

    def check(value: object) -> None:
        if _array.is_tensor(value):
            ADAPTER.as_buffer(value, f"an element of {name}")

    if record.could_possibly_record() or not tf.executing_eagerly():
        _array.map_leaves(check, values)
