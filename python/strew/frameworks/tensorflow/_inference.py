"""The types and shapes of a call's results in a graph, where extents may be unknown.

The call is traced on stand-ins, in a graph that never runs. What they cannot decide is checked when
the real call runs.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.tensor_util import constant_value_as_shape

from strew._core import Plan
from strew._framework import Arrays
from strew._inference import Inferred, Spec, infer, shape_from_arguments
from strew._operation import Operation
from strew._types import Array, NumPyArray, Shape
from strew.frameworks.tensorflow._array import Traced
from strew.frameworks.tensorflow._framework import TensorFlow

_placeholder = tf.compat.v1.placeholder


def _refuse_unknown(name: str) -> TypeError:
    return TypeError(
        f"{name} is a symbolic tensor, but here its value must be known while tf.function traces; "
        "pass a Python or NumPy value"
    )


class _StandIn(Traced):
    """An array without values. `source` is the argument that it stands for, if any."""

    __slots__ = ("source",)

    def __init__(self, tensor: tf.Tensor, framework: "Inference") -> None:
        super().__init__(tensor, framework)
        self.source: tf.Tensor | None = None

    @property
    def shape(self) -> Shape:
        if self.tensor.shape.rank is None:
            raise TypeError(
                "an argument has an unknown rank; give it one with tf.ensure_shape or in the "
                "input_signature, where the extents may be None"
            )
        return tuple(map(self.framework.integer, self.tensor.shape))

    def read(self, name: str) -> NumPyArray:
        # A number such as `fill_value` cannot change a shape, so any will serve. A mask can.
        if (
            self.source is None
            or self.dtype.kind == "b"
            or not self.tensor.shape.is_fully_defined()
        ):
            raise _refuse_unknown(name)
        self.framework.read_as_constant.setdefault(self.source.ref(), name)
        return np.zeros(self.shape, self.dtype)

    def __iter__(self) -> Iterator[Any]:
        # Only a shape is iterated, and TensorFlow may know some of its extents.
        shape = constant_value_as_shape(self.tensor if self.source is None else self.source)
        return map(self.framework.integer, shape)

    def __index__(self) -> int:
        known = tf.get_static_value(self.tensor)
        if known is None:
            raise _refuse_unknown("an axis, a length or another option")
        return operator.index(known)


def _known(number: Any) -> int | None:
    if not isinstance(number, Traced):
        return operator.index(number)
    value = tf.get_static_value(number.tensor)
    return None if value is None else int(value)


def _comparison(name: str) -> Callable[..., Any]:
    def compare(self: "_Integer", other: Any) -> Any:
        if not isinstance(other, int | _Integer):
            return getattr(Traced, name)(self, other)
        left, right = _known(self), _known(other)
        if left is not None and right is not None:
            return getattr(left, name)(right)
        are_equal = 0 not in (left, right)
        return {"__eq__": are_equal, "__ne__": not are_equal}.get(name, False)

    return compare


class _Integer(_StandIn):
    """An extent or a count. If unknown, it passes every check: it equals any number but 0."""

    __slots__ = ()
    __eq__, __ne__ = map(_comparison, ("__eq__", "__ne__"))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("__lt__", "__le__", "__gt__", "__ge__"))

    def __repr__(self) -> str:
        return str(_known(self))


class Inference(TensorFlow):
    """Gives each operation a placeholder for its result.

    Attributes:
        read_as_constant: For each tensor that the call reads as a constant, its name in errors.
    """

    def __init__(self) -> None:
        self.read_as_constant: dict[Any, str] = {}

    def stand_in(self, source: tf.Tensor) -> Traced:
        """Return the stand-in for a tensor of the real graph."""
        is_count = source.shape.rank == 0 and source.dtype.is_integer
        known = tf.get_static_value(source) if is_count else None
        tensor = _placeholder(source.dtype, source.shape) if known is None else tf.constant(known)
        array = self.wrap(tensor)
        array.source = source
        return array

    def wrap(self, tensor: tf.Tensor) -> _StandIn:
        is_count = tensor.shape.rank == 0 and tensor.dtype.is_integer
        return (_Integer if is_count else _StandIn)(tensor, self)

    def integer(self, value: int | None) -> Any:
        """Return `value`, or an unknown integer for None."""
        return self.wrap(_placeholder(tf.int64, ())) if value is None else value

    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        shapes = [found.shape for found in _inferences(operation, x, indices, values)]
        specs = [[self.spec(array) for array in part] for part in ((x,), indices, values)]
        extents = shape_from_arguments(operation, specs[0][0], specs[1], specs[2])
        if extents is not None:
            shape = tf.TensorShape([*map(_known, extents)])
        elif all(array.tensor.shape.is_fully_defined() for array in (x, *indices)):
            shape = tf.TensorShape(shapes[0])
        else:
            shape = _common_shape(shapes)
        found, positions = (self.wrap(_placeholder(t, shape)) for t in (x.tensor.dtype, tf.int64))
        results = {"values": found, "positions": positions, "both": (found, positions)}
        return results[operation.definition.outputs]

    def infer(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Any:
        return next(iter(_inferences(operation, x, indices, values)), None)

    def unique(self, operation: Operation, ids: Array) -> tuple[Array, Array]:
        distinct = _placeholder(ids.tensor.dtype, [None])
        return self.wrap(distinct), self.wrap(_placeholder(tf.int64, ids.tensor.shape))

    def count(self, operation: Operation, ids: Array) -> Any:
        return self.integer(None)

    def constant(self, values: NumPyArray, like: Array) -> Array:
        return self.wrap(_placeholder(values.dtype, values.shape))


def _inferences(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> list[Inferred]:
    """Run `infer`, which needs numbers, once for each trial value of the unknown extents."""

    def ask(example: int) -> Inferred:
        def number(extent: Any) -> int:
            known = _known(extent)
            return example if known is None else known

        def spec(array: Array) -> Spec | Plan:
            is_plan = isinstance(array, Plan)
            return array if is_plan else Spec(tuple(map(number, array.shape)), array.dtype)

        sized = operation.replace(size=None if operation.size is None else number(operation.size))
        return infer(sized, spec(x), (*map(spec, indices),), (*map(spec, values),))

    extents = [_known(n) for array in (x, *indices, *values) for n in array.shape]
    extents += [] if operation.size is None else [_known(operation.size)]
    if None not in extents:
        return [ask(0)]
    # The rules change at these numbers, and no more beyond the largest.
    slices = (part for part in operation.key or () if isinstance(part, tuple))
    marks = {0, 1, 2, *extents, *map(_known, operation.slice_sizes or ())}
    marks |= {sum(abs(bound or 0) for bound in part) for part in slices}
    examples = sorted(mark for mark in marks if mark is not None)
    found = []
    for example in (*examples, examples[-1] + 1, examples[-1] + 2):
        with suppress(IndexError, OverflowError, ValueError):
            found.append(ask(example))
    return found


def _common_shape(shapes: list[Shape]) -> tf.TensorShape:
    """Keep the extents that are the same in several examples."""
    if len(set(map(len, shapes))) != 1:
        return tf.TensorShape(None)
    columns = zip(*shapes, strict=True)
    return tf.TensorShape([n[0] if len(n) > 1 and len(set(n)) == 1 else None for n in columns])
