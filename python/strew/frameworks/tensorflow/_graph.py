"""An eager function as one node of a graph, with derivatives of any order.

The function runs when the graph does, and so sees every extent and value. Its gradient is another
such node, which runs it again under a tape.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.framework.func_graph import FuncGraph
from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext

from strew.frameworks.tensorflow._array import is_inexact, is_watched, refuse_gradient

_Function: TypeAlias = Callable[..., Sequence[tf.Tensor]]


@dataclass(frozen=True)
class _Node:
    """The arguments of `defer`, but for the tensors."""

    name: str
    function: _Function
    specs: Sequence[tf.TensorSpec]
    constants: Mapping[int, str]

    def run(self, *tensors: tf.Tensor) -> list[tf.Tensor]:
        try:
            results = self.function(*tensors)
        except IndexError as error:
            # TensorFlow reports this one as an InvalidArgumentError, as it does its own bad index.
            raise ValueError(str(error)) from None
        pairs = [*zip(results, self.specs, strict=True)]
        for result, spec in pairs:
            spec.shape.assert_is_compatible_with(result.shape)
        # The dtype of a weighted `bincount` depends on whether it has any element.
        return [tf.cast(result, spec.dtype) for result, spec in pairs]

    def gradients(
        self, inputs: Sequence[tf.Tensor], wanted: Sequence[int], cotangents: Sequence[Any]
    ) -> list[tf.Tensor]:
        """Add the node that gives the gradients of the `wanted` inputs."""
        count = len(inputs)
        used = [
            place
            for place, (spec, cotangent) in enumerate(zip(self.specs, cotangents, strict=True))
            if cotangent is not None and is_inexact(spec)
        ]

        def pull_back(*tensors: tf.Tensor) -> list[tf.Tensor]:
            sources = [tensors[place] for place in wanted]
            with tf.GradientTape() as tape:
                tape.watch(sources)
                results = self.run(*tensors[:count])
            targets = [results[place] for place in used]
            bars: list[tf.Tensor] = tape.gradient(targets, sources, list(tensors[count:]), "zero")
            return bars

        tensors = [*inputs, *(tf.convert_to_tensor(cotangents[place]) for place in used)]
        specs = [tf.TensorSpec.from_tensor(inputs[place]) for place in wanted]
        return defer(self.name, pull_back, tensors, specs, self.constants)


# By the token of the operation, which its copies share, such as the one in a vectorized loop.
_NODES: WeakValueDictionary[bytes, _Node] = WeakValueDictionary()


@tf.RegisterGradient("Strew")  # type: ignore[untyped-decorator]
def _differentiate(operation: tf.Operation, *cotangents: Any) -> list[tf.Tensor | None]:
    """Serve `tf.gradients`, and a tape that is outside the function."""
    node, inputs = _NODES[operation.get_attr("token")], list(operation.inputs)
    wanted = [
        place
        for place, tensor in enumerate(inputs)
        if is_inexact(tensor) and not (place in node.constants and _is_constant(tensor))
    ]
    _refuse_constants(node, wanted)
    found = node.gradients(inputs, wanted, cotangents) if wanted else []
    bars = dict(zip(wanted, found, strict=True))
    return [bars.get(place) for place in range(len(inputs))]


def _is_constant(tensor: tf.Tensor) -> bool:
    return tensor.op.type in ("Const", "StopGradient")


def _refuse_constants(node: _Node, wanted: Sequence[int]) -> None:
    for place in wanted:
        if place in node.constants:
            raise refuse_gradient(f"{node.name}: {node.constants[place]}")


def _claim_graph(name: str) -> tf.Graph:
    """Return the graph that is being built, which has to run in this process."""
    graph = outer = tf.compat.v1.get_default_graph()
    if GraphOrParentsInXlaContext(graph):
        raise ValueError(
            f"{name}: XLA cannot compile a call of strew's; "
            "pass jit_compile=False to tf.function or to model.compile"
        )
    while isinstance(outer, FuncGraph):
        outer.mark_as_unsaveable(
            f"It calls strew's {name}, which needs Python, so a SavedModel cannot hold it. "
            "Save a checkpoint or a .keras file instead."
        )
        outer = outer.outer_graph
    return graph


def defer(
    name: str,
    function: _Function,
    tensors: Sequence[tf.Tensor],
    specs: Sequence[tf.TensorSpec],
    constants: Mapping[int, str] | None = None,
) -> list[tf.Tensor]:
    """Add `function(*tensors)` to the current graph. `specs` describes its results.

    `constants` names, by position, the tensors in which `function` has no gradient.
    """
    graph, node = _claim_graph(name), _Node(name, function, specs, constants or {})
    inputs = [*map(tf.convert_to_tensor, tensors)]
    watched = [place for place, tensor in enumerate(inputs) if is_watched(tensor)]
    _refuse_constants(node, watched)
    with (
        record.stop_recording(),
        tf.device("CPU:0"),
        graph.gradient_override_map({"EagerPyFunc": "Strew"}),
    ):
        dtypes = [spec.dtype for spec in specs]
        results: list[tf.Tensor] = tf.py_function(node.run, inputs, dtypes, f"strew.{name}")
    _NODES[results[0].op.get_attr("token")] = node
    for result, spec in zip(results, specs, strict=True):
        result.set_shape(spec.shape)
    if watched:
        record.record_operation(
            "Strew",
            results,
            [inputs[place] for place in watched],
            lambda *cotangents: node.gradients(inputs, watched, cotangents),
        )
    return results
