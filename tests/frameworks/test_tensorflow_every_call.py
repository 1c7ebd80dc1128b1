"""Every function and dialect inside TensorFlow, against the same call inside PyTorch."""

import numpy as np
import pytest
import tensorflow as tf
import torch

import strew
from strew.dialects import tensorflow, torch_scatter
from support import assert_same_bits
from support import differentiable_calls as shared

INDEX_NAMES = [name for name, value in vars(shared).items() if isinstance(value, torch.Tensor)]


def product(values, positions):
    return values * tf.cast(positions, values.dtype)


# These use a method of PyTorch's, or its promotion of integers.
RESPELLED = {
    "segment_argmax": lambda x, u: product(x, strew.segment_argmax(u, shared.ROWS, num_segments=4)),
    "segment_argmin": lambda x, u: product(x, strew.segment_argmin(u, shared.PLAN)),
    "torch_scatter.scatter_max": lambda x, u: product(
        *torch_scatter.scatter_max(tf.transpose(u), shared.ROWS, dim_size=4)
    ),
    "torch_scatter.segment_min_coo": lambda x, u: product(
        *torch_scatter.segment_min_coo(u, shared.SORTED, dim_size=3)
    ),
    "torch_scatter.segment_max_csr": lambda x, u: product(
        *torch_scatter.segment_max_csr(u, shared.POINTERS)
    ),
    "tensorflow.segment_max": lambda x, u: tf.tanh(
        tensorflow.unsorted_segment_max(u, shared.ROWS, 4)
    ),
}
IN_PLACE = (
    "-out",
    "_",
    "update_cache",
    "update_caches",
    "update_paged_cache",
    ".gather_csr",
    ".add.at",
)
ORIGINALS = {
    name: call
    for name, call in (shared.CALLS | shared.DATA_DEPENDENT).items()
    if not name.endswith(IN_PLACE) and not name.startswith("numpy.put")
}
every_call = pytest.mark.parametrize("name", ORIGINALS)


def call_in_tensorflow(name, x, u, indices):
    with pytest.MonkeyPatch.context() as patch:
        for index_name, index in zip(INDEX_NAMES, indices, strict=True):
            patch.setattr(shared, index_name, index)
        return RESPELLED.get(name, ORIGINALS[name])(x, u)


def tensors():
    x, u = (tf.constant(tensor.numpy()) for tensor in shared.arguments())
    return x, u, [tf.constant(getattr(shared, name).numpy()) for name in INDEX_NAMES]


def derivatives(name, x, u, indices):
    """Return the result, the gradients of a loss, and those of the gradients' squared length."""
    with tf.GradientTape() as outer:
        outer.watch((x, u))
        with tf.GradientTape() as inner:
            inner.watch((x, u))
            result = call_in_tensorflow(name, x, u, indices)
            loss = tf.reduce_sum(tf.sin(result))
        first = inner.gradient(loss, (x, u), unconnected_gradients="zero")
        length = sum(tf.reduce_sum(bar * bar) for bar in first)
    return result, *first, *outer.gradient(length, (x, u), unconnected_gradients="zero")


def derivatives_in_pytorch(name):
    inputs = shared.arguments(requires_grad=True)
    result = ORIGINALS[name](*inputs)
    first = torch.autograd.grad(
        result.sin().sum(), inputs, create_graph=True, materialize_grads=True
    )
    length = sum((bar * bar).sum() for bar in first)
    second = torch.autograd.grad(length, inputs, materialize_grads=True)
    return [tensor.detach() for tensor in (result, *first, *second)]


def assert_all_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-10, 1e-12, strict=True)


@every_call
def test_tapes_give_the_derivatives_of_pytorch(name):
    assert_all_close(derivatives(name, *tensors()), derivatives_in_pytorch(name))


@every_call
def test_forward_mode_gives_the_tangents_of_pytorch(name):
    x, u, indices = tensors()
    tangents = shared.arguments(seed=1)
    with tf.autodiff.ForwardAccumulator(
        (x, u), tuple(tf.constant(t.numpy()) for t in tangents)
    ) as a:
        result = call_in_tensorflow(name, x, u, indices)
    _, expected = torch.func.jvp(ORIGINALS[name], shared.arguments(), tangents)
    assert_all_close([a.jvp(result)], [expected])


@every_call
def test_a_graph_has_the_bits_and_the_shape_of_eager_mode(name):
    def call(x, u, indices):
        return call_in_tensorflow(name, x, u, indices)

    graph = tf.function(call, autograph=False).get_concrete_function(*tensors())
    expected = call(*tensors())
    assert_same_bits(graph(*tensors()), expected)
    assert graph.output_shapes.rank == expected.ndim
    assert graph.output_shapes == expected.shape or name in shared.DATA_DEPENDENT


@every_call
def test_a_graph_of_unknown_extents_gives_the_derivatives_of_pytorch(name):
    signature = tf.nest.map_structure(lambda t: tf.TensorSpec([None] * t.ndim, t.dtype), tensors())
    graph = tf.function(lambda *given: derivatives(name, *given), signature, autograph=False)
    assert_all_close(graph(*tensors()), derivatives_in_pytorch(name))
