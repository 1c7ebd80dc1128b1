"""TensorFlow's eager tensors and variables, on the CPU."""

import numpy as np
import tensorflow as tf

from strew._arrays.kind import Buffer, Kind, refuse_immutable
from strew._types import Array, DType, NumPyArray, Shape


class _TensorFlow(Kind):
    def expose(self, array: Array, name: str, stream: int = 0) -> Buffer:
        tensor = tf.convert_to_tensor(array)
        if tf.is_symbolic_tensor(tensor):
            raise TypeError(f"{name} is symbolic, but strew cannot run inside tf.function")
        if tf.DeviceSpec.from_string(tensor.device).device_type != "CPU":
            raise ValueError(f"{name} is on {tensor.device}; move it to the CPU")
        # A 0-d bfloat16 tensor fails to convert itself.
        return np.asarray(tensor if tensor.shape.rank else tensor.numpy())

    def expose_output(self, array: Array, name: str, stream: int = 0) -> Buffer:
        raise refuse_immutable(name, "a TensorFlow tensor")

    def empty(self, like: Array, shape: Shape) -> None:
        return None

    def finish(self, result: Array, like: Array) -> Array:
        return self.from_numpy(result, like)

    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        with tf.device(like.device):
            return tf.convert_to_tensor(values)

    def astype(self, array: Array, dtype: DType) -> Array:
        return tf.cast(array, dtype)


KIND = _TensorFlow()
