"""A public call that TensorFlow has to see, because a tape watches it or a graph is being built."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from strew import _core
from strew._arrays import as_numpy
from strew.frameworks.tensorflow._array import Traced, is_tensor, map_leaves, unwrap
from strew.frameworks.tensorflow._framework import FRAMEWORK
from strew.frameworks.tensorflow._graph import defer
from strew.frameworks.tensorflow._inference import Inference


class Redirect(_core.Redirect, TypeError):  # noqa: N818 - it is seldom an error
    """Makes the public function that is running start again, with its tensors wrapped.

    Anywhere else, as in the porting tools, it is the refusal of a symbolic tensor.
    """

    def target(self, function: Any) -> Callable[..., Any]:
        """Return what takes the arguments of `function` instead."""
        return functools.partial(_run, function)


def redirect(name: str = "an argument") -> Redirect:
    """Return the exception for an argument that a call cannot take as it is."""
    return Redirect(f"{name} is a symbolic tensor; make this call outside tf.function")


def _run(function: Any, /, *arguments: Any, **options: Any) -> Any:
    tensors: list[tf.Tensor] = []
    is_eager = tf.executing_eagerly()

    def take_out(leaf: Any) -> Any:
        if not is_tensor(leaf):
            return leaf if is_eager else _frozen(leaf)
        tensors.append(tf.convert_to_tensor(leaf))
        return _Slot(len(tensors) - 1)

    template, names = map_leaves(take_out, (arguments, [*options.values()])), [*options]

    def call(arrays: Sequence[Any]) -> Any:
        positional, named = map_leaves(
            lambda leaf: arrays[leaf.place] if isinstance(leaf, _Slot) else leaf, template
        )
        return function(*positional, **dict(zip(names, named, strict=True)))

    if is_eager:
        return unwrap(call([*map(FRAMEWORK.wrap, tensors)]))
    return _stage(function.__name__.lstrip("_"), call, tensors)


@dataclass(frozen=True, slots=True)
class _Slot:
    """Where the tensor of this number goes among the arguments."""

    place: int


def _frozen(leaf: Any) -> Any:
    """Return a read-only copy of a NumPy array, as a graph copies its constants."""
    if not isinstance(leaf, np.ndarray):
        return leaf
    copy = leaf.copy()
    copy.flags.writeable = False
    return copy


def _spec(result: Any) -> tf.TensorSpec:
    if isinstance(result, Traced):
        return tf.TensorSpec(result.tensor.shape, result.tensor.dtype)
    if isinstance(result, _core.Plan):
        raise TypeError("plan: the index is a symbolic tensor; build the plan outside tf.function")
    values = as_numpy(result)
    return tf.TensorSpec(values.shape, values.dtype)


def _stage(name: str, call: Callable[[Sequence[Any]], Any], tensors: Sequence[tf.Tensor]) -> Any:
    """Add a node that makes the call to the current graph."""
    inference = Inference()
    with tf.Graph().as_default():
        stand_ins = call([*map(inference.stand_in, tensors)])
    specs = [*map(_spec, tf.nest.flatten(stand_ins))]
    roles = (inference.read_as_constant.get(tensor.ref()) for tensor in tensors)
    constants = {place: role for place, role in enumerate(roles) if role}
    results = defer(name, lambda *own: tf.nest.flatten(call(own)), tensors, specs, constants)
    return tf.nest.pack_sequence_as(stand_ins, results)
