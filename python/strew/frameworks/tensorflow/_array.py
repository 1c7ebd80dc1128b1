"""A tensor with the methods that strew's shared code uses, and TensorFlow's tensors lack."""

import operator
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.ops import gradients_util

from strew._types import DType, NumPyArray, Shape


def is_tensor(value: object) -> bool:
    """Return whether `value` is a tensor, or a variable of TensorFlow's or of Keras's."""
    return isinstance(value, tf.Variable) or hasattr(type(value), "__tf_tensor__")


def is_watched(tensor: Any) -> bool:
    """Return whether a tape or a forward accumulator follows a tensor or a variable."""
    if not record.could_possibly_record():
        return False
    # A tape begins to watch a variable when that is read.
    return bool(gradients_util.PossibleTapeGradientTypes([tf.convert_to_tensor(tensor)]))


def is_inexact(tensor: tf.Tensor) -> bool:
    """Return whether `tensor` has a type that can carry a gradient."""
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def dtype_of(tensor: Any) -> DType:
    """Return the NumPy dtype of a tensor or a variable."""
    dtype: DType = np.dtype(tf.as_dtype(tensor.dtype).as_numpy_dtype)
    return dtype


def refuse_gradient(name: str) -> TypeError:
    """Return the error for a tensor that would lose its gradient by being read as a constant."""
    return TypeError(
        f"{name} is a constant in this call, so its gradient would be lost; pass a list of tensors "
        "through tf.stack, and a constant through tf.stop_gradient"
    )


def read(tensor: Any, name: str) -> NumPyArray:
    """Return the memory of an eager tensor or variable that needs no gradient."""
    if is_watched(tensor):
        raise refuse_gradient(name)
    if not isinstance(tensor, tf.Tensor):
        tensor = tf.convert_to_tensor(tensor)
    if "device:CPU:" not in tensor.device:
        raise ValueError(f"{name} is on {tensor.device}; move it to the CPU")
    # A 0-d bfloat16 tensor fails to convert itself.
    return np.asarray(tensor if tensor.shape.rank else tensor.numpy())


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` inside nested sequences and slices. `tf.nest` skips slices, and is slow."""
    if isinstance(value, slice):
        return slice(*map_leaves(function, (value.start, value.stop, value.step)))
    if not (tf.nest.is_nested(value) and isinstance(value, Sequence)):
        return function(value)
    items = [map_leaves(function, item) for item in value]
    return getattr(value, "_make", tuple)(items) if isinstance(value, tuple) else items


def unwrap(value: Any) -> Any:
    """Replace each `Traced` in `value` by its tensor."""
    return map_leaves(lambda leaf: leaf.tensor if isinstance(leaf, Traced) else leaf, value)


def _lift(function: Callable[..., tf.Tensor]) -> Callable[..., Any]:
    """Let a function of tensors take and return `Traced` arrays. The first argument is one."""
    return lambda array, *rest: array.framework.wrap(function(array.tensor, *unwrap(rest)))


def _binary(function: Callable[[Any, Any], tf.Tensor]) -> Callable[..., Any]:
    def promoted(left: tf.Tensor, right: Any) -> tf.Tensor:
        if not isinstance(right, tf.Tensor) or right.dtype == left.dtype:
            return function(left, right)
        dtype = np.promote_types(dtype_of(left), dtype_of(right))
        return function(tf.cast(left, dtype), tf.cast(right, dtype))

    return _lift(promoted)


def _reflected(function: Callable[[Any, Any], tf.Tensor]) -> Callable[..., Any]:
    return _lift(lambda right, left: function(left, right))


class Traced:
    """A tensor inside a call that TensorFlow has to see. It never reaches the caller."""

    __slots__ = ("framework", "tensor")
    __array_ufunc__ = None  # Makes a NumPy scalar leave an operator to this class.

    def __init__(self, tensor: tf.Tensor, framework: Any) -> None:
        self.tensor = tensor
        self.framework = framework

    @property
    def shape(self) -> Shape:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        return dtype_of(self.tensor)

    def read(self, name: str) -> NumPyArray:
        """Return the values, for a use in which they are constants."""
        return read(self.tensor, name)

    def reshape(self, shape: Shape | int) -> Any:
        return self.framework.wrap(tf.reshape(self.tensor, self.framework.extents(shape)))

    def nonzero(self) -> tuple[Any, ...]:
        coordinates = tf.unstack(tf.where(self.tensor), self.ndim, axis=1)
        return tuple(map(self.framework.wrap, coordinates))

    real = property(_lift(tf.math.real))
    cumsum = _lift(tf.cumsum)
    max = _lift(tf.reduce_max)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> tf.Tensor:
        return tf.convert_to_tensor(self.tensor, dtype, name=name)

    def __iter__(self) -> Iterator[Any]:
        return map(self.framework.wrap, tf.unstack(self.tensor))

    def __index__(self) -> int:
        return operator.index(self.read("an integer argument"))

    def __bool__(self) -> bool:
        return bool(self.read("a flag"))

    # NumPy reads the elements of a list through these.
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumPyArray:
        return np.array(self.read("an element of a list"), dtype, copy=copy)

    def __int__(self) -> int:
        return int(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __complex__(self) -> complex:
        return complex(np.asarray(self))

    __getitem__ = _lift(operator.getitem)
    __abs__, __neg__, __invert__ = map(_lift, (tf.abs, tf.negative, tf.logical_not))
    __and__, __or__ = map(_binary, (operator.and_, operator.or_))
    __eq__, __ne__ = map(_binary, (tf.equal, tf.not_equal))
    __lt__, __le__ = map(_binary, (operator.lt, operator.le))
    __gt__, __ge__ = map(_binary, (operator.gt, operator.ge))
    __add__, __radd__ = _binary(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _binary(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul), _reflected(operator.mul)
    __truediv__, __rtruediv__ = _binary(operator.truediv), _reflected(operator.truediv)
    __pow__, __rpow__ = _binary(operator.pow), _reflected(operator.pow)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv), _reflected(operator.floordiv)


def _full_like(like: tf.Tensor, value: float) -> tf.Tensor:
    return tf.fill(tf.shape(like), np.array(value, dtype_of(like)))


NAMESPACE = SimpleNamespace(
    broadcast_to=lambda array, shape: array.framework.broadcast_to(array, shape),
    clip=_lift(lambda array, least, _: tf.maximum(array, least)),
    exp=_lift(tf.exp),
    full_like=_lift(_full_like),
    isfinite=_lift(tf.math.is_finite),
    isnan=_lift(tf.math.is_nan),
    log=_lift(tf.math.log),
    ones_like=_lift(tf.ones_like),
    sqrt=_lift(tf.sqrt),
    where=_lift(tf.where),
    zeros_like=_lift(tf.zeros_like),
)
"""The elementwise functions that the dialects take from an array's own library."""
