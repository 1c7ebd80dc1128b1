"""strew's calls under TensorFlow's tapes and forward accumulators."""

import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

import strew
from strew.dialects import jax, numpy, stablehlo, tensorflow, torch
from support import assert_same_bits
from support.products import HARD, side_by_side

Accumulator = tf.autodiff.ForwardAccumulator


def gradient(function, *arguments):
    with tf.GradientTape() as tape:
        tape.watch(arguments)
        result = function(*arguments)
    return tape.gradient(result, arguments)


def tangent(function, argument, direction):
    with Accumulator(argument, direction) as accumulator:
        result = function(argument)
    return accumulator.jvp(result)


def staged(function):
    return tf.function(function, autograph=False)


# A way to differentiate `function`, by where the graph begins.
GRADIENTS = {
    "eager": gradient,
    "tape-inside": staged(gradient),
    "tape-outside": lambda function, *given: gradient(staged(function), *given),
    "tf.gradients": lambda function, *given: staged(lambda *own: tf.gradients(function(*own), own))(
        *given
    ),
}
TANGENTS = {
    "eager": tangent,
    "inside": staged(tangent),
    "outside": lambda function, *given: tangent(staged(function), *given),
}
every_gradient = pytest.mark.parametrize("differentiate", GRADIENTS.values(), ids=GRADIENTS)
every_tangent = pytest.mark.parametrize("push", TANGENTS.values(), ids=TANGENTS)


def product(v):
    return strew.segment_reduce(v, [0, 0, 0], "mul", num_segments=1)[0]


def softmax(v):
    return strew.segment_softmax(v, [0, 0, 0], num_segments=1)


@every_gradient
@pytest.mark.parametrize("x", [tf.zeros(3), np.zeros(3, "f4")], ids=["tensor", "numpy"])
def test_a_scatter_is_on_the_tape(differentiate, x):
    def loss(v):
        return tf.reduce_sum(v) + 10 * tf.reduce_sum(strew.scatter(x, [0, 2], v, "add"))

    assert_same_bits(differentiate(loss, tf.constant([1.0, 2.0]))[0], np.float32([11, 11]))


@pytest.mark.parametrize("make", [tf.Variable, keras.Variable], ids=["tensorflow", "keras"])
@pytest.mark.parametrize("stage", [lambda function: function, staged], ids=["eager", "graph"])
def test_a_variable_is_watched_and_read_afresh(make, stage):
    table = make(np.float32([1, 2, 3]))
    read = stage(lambda: strew.gather(table, [2, 2, 0]))
    assert_same_bits(read(), np.float32([3, 3, 1]))
    table.assign(np.float32([4, 5, 6]))
    with tf.GradientTape() as tape:
        result = read()
    assert_same_bits(result, np.float32([6, 6, 4]))
    assert_same_bits(tape.gradient(result, table), np.float32([1, 0, 2]))


def test_a_persistent_tape_answers_twice_with_the_values_that_it_saw():
    v = tf.Variable([2.0, 3.0, 5.0])
    with tf.GradientTape(persistent=True) as tape:
        result = product(v)
    v.assign([0.0, 0.0, 0.0])
    for _ in range(2):
        assert_same_bits(tape.gradient(result, v), np.float32([15, 10, 6]))


@every_gradient
def test_one_tensor_in_two_places_gets_both_gradients(differentiate):
    (bar,) = differentiate(lambda v: strew.scatter(v, [0, 0], v, "mul"), tf.constant([2.0, 3.0]))
    assert_same_bits(bar, np.float32([12, 5]))


@every_gradient
def test_a_third_derivative(differentiate):
    def second(function):
        return lambda v: gradient(lambda v: gradient(function, v)[0][0], v)[0][1]

    v = tf.constant([2.0, 3.0, 5.0], tf.float64)
    (actual,) = differentiate(second(lambda v: product(v) ** 2), v)
    np.testing.assert_allclose(actual, [300, 200, 240], 1e-12)


@pytest.mark.parametrize("op", HARD)
def test_products_of_any_factors_have_their_slopes(op):
    x, index, updates, jacobians = side_by_side(op)
    bars = gradient(lambda x, u: strew.scatter(x, index, u, op), *map(tf.constant, (x, updates)))
    for bar, jacobian in zip(bars, jacobians, strict=True):
        np.testing.assert_array_equal(bar, jacobian.sum(0))


@every_gradient
def test_complex_gradients_are_conjugated_as_in_tensorflow(differentiate):
    v = tf.constant([1 + 2j, 3 - 1j, -2 + 1j])
    (actual,) = differentiate(lambda v: abs(product(v) + 1j), v)
    np.testing.assert_allclose(
        actual, gradient(lambda v: abs(v[0] * v[1] * v[2] + 1j), v)[0], 1e-12
    )


@every_gradient
def test_a_sparse_cotangent_is_taken(differentiate):
    def loss(v):
        return tf.gather(strew.scatter(tf.zeros(3), [2, 0], v, "add"), [2, 2, 1])

    assert_same_bits(differentiate(loss, tf.constant([1.0, 2.0]))[0], np.float32([2, 0]))


@every_gradient
@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_a_16_bit_mean_counts_past_its_own_precision(differentiate, dtype):
    ids = np.zeros(4096, int)
    (bar,) = differentiate(lambda v: strew.segment_reduce(v, ids, "mean"), tf.ones(4096, dtype))
    assert_same_bits(bar, np.full(4096, 2**-12, dtype.as_numpy_dtype))


@every_gradient
def test_a_dialect_differentiates_through_its_casts(differentiate):
    x = tf.ones(2, tf.float16)
    (bar,) = differentiate(jax.at(x)[np.array([1, 5])].add, tf.constant([1.0, 2.0]))
    assert_same_bits(bar, np.float32([1, 0]))


@every_gradient
def test_each_of_several_inputs_has_its_gradient(differentiate):
    def loss(u, v):
        first, second = stablehlo.scatter(
            [tf.ones(2), tf.ones(2)], [1, 1], [u, v], ["add", "mul"], update_window_dims=[],
            inserted_window_dims=[0], scatter_dims_to_operand_dims=[0], index_vector_dim=1,
        )  # fmt: skip
        return 2 * first + second

    bars = differentiate(loss, tf.constant([2.0, 3.0]), tf.constant([5.0, 7.0]))
    assert_same_bits(tf.stack(bars), np.float32([[2, 2], [7, 5]]))


@every_gradient
def test_a_count_may_be_a_tensor(differentiate):
    def loss(v):
        count = tf.shape(v)[0] - 1
        sums = tensorflow.unsorted_segment_sum(v, [1, 1, 0], count)
        return tf.reduce_sum(sums) + strew.segment_softmax(v, [1, 1, 0], num_segments=count)[0]

    assert_same_bits(differentiate(loss, tf.ones(3))[0], np.float32([1.25, 0.75, 1]))


@pytest.mark.parametrize("stage", [lambda function: function, staged], ids=["eager", "graph"])
@pytest.mark.parametrize("vectorized", [True, False])
def test_a_jacobian_and_a_hessian(stage, vectorized):
    def derivatives(function, v):
        with tf.GradientTape(persistent=True) as outer:
            outer.watch(v)
            with tf.GradientTape() as inner:
                inner.watch(v)
                result = function(v)
                loss = result[0] * result[1]
            slope = inner.gradient(loss, v)
        return [outer.jacobian(y, v, experimental_use_pfor=vectorized) for y in (result, slope)]

    v = tf.constant([1.0, 2.0, 4.0], tf.float64)
    pairs = zip(stage(derivatives)(softmax, v), derivatives(tf.nn.softmax, v), strict=True)
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, 1e-10, strict=True)


@every_tangent
def test_forward_mode_is_right_for_complex_numbers(push):
    v, direction = tf.constant([1 + 2j, 3 - 1j, -2 + 1j]), tf.constant([1j, 2, 3 - 1j])
    expected = tangent(lambda v: v[0] * v[1] * v[2], v, direction)
    np.testing.assert_allclose(push(product, v, direction), expected, 1e-12)


@every_tangent
def test_the_two_modes_nest_in_any_order(push):
    v, direction = tf.constant(np.array([1.0, 2.0, 4.0])), tf.constant(np.array([3.0, -1.0, 2.0]))

    def first(v):
        return softmax(v)[0]

    def slope(v):
        return push(first, v, direction)

    (curvature,) = gradient(lambda v: gradient(lambda v: tf.nn.softmax(v)[0], v)[0] * direction, v)
    # A tape around an accumulator around a graph gives None, for TensorFlow's own operations too.
    if push is not TANGENTS["outside"]:
        np.testing.assert_allclose(gradient(slope, v)[0], curvature, 1e-10)
    np.testing.assert_allclose(
        push(lambda v: gradient(first, v)[0], v, direction), curvature, 1e-10
    )
    np.testing.assert_allclose(tangent(slope, v, direction), np.dot(curvature, direction), 1e-10)


AS_CONSTANTS = {
    "list": lambda v: strew.scatter(tf.zeros(3), [0, 2], [v, 1.0], "add"),
    "nested-list": lambda v: strew.scatter(np.zeros((3, 1), "f4"), [0], [[v]], "add"),
    "tuple": lambda v: strew.scatter(tf.zeros(3), [0, 2], (v, v), "add"),
    "list-as-x": lambda v: strew.gather([v, v], tf.constant([0])),
    "list-in-a-dialect": lambda v: tensorflow.tensor_scatter_nd_add(tf.zeros(3), [[0]], [v]),
    "fill_value": lambda v: strew.gather(tf.zeros(3), [5], bounds="drop", fill_value=v),
    "fill_value-of-numpy": lambda v: strew.segment_reduce(
        np.ones(1, "f4"), [1], "max", fill_value=v
    ),
    "alpha": lambda v: torch.index_add(tf.zeros(3), 0, [0], tf.ones(1), alpha=v),
    "value": lambda v: torch.scatter(tf.zeros(3), 0, [0], value=v),
}


@every_gradient
@pytest.mark.parametrize("call", AS_CONSTANTS.values(), ids=AS_CONSTANTS)
def test_a_gradient_that_would_be_lost_is_refused(differentiate, call):
    v = tf.constant(7.0)
    with pytest.raises(
        TypeError, match="is a constant in this call, so its gradient would be lost"
    ):
        differentiate(call, v)
    (bar,) = differentiate(lambda v: v + 0 * tf.reduce_sum(call(tf.stop_gradient(v))), v)
    assert bar == 1
    assert_same_bits(staged(call)(v), call(v))


@pytest.mark.parametrize("call", AS_CONSTANTS.values(), ids=AS_CONSTANTS)
def test_a_tangent_that_would_be_lost_is_refused(call):
    with pytest.raises(TypeError, match="its gradient would be lost"):
        tangent(call, tf.constant(7.0), tf.constant(1.0))


WRITES = {
    "out": lambda out, v: strew.scatter(out, [0], v, "add", out=out),
    "segments": lambda out, v: strew.segment_reduce(v, [0], "add", out=out),
    "cache": lambda out, v: strew.update_cache(out[None], 0, v[None], axis=1),
    "ufunc": lambda out, v: numpy.add.at(out, [0], v),
    "put": lambda out, v: numpy.put(out, [0], v),
    "put-list": lambda out, v: numpy.put(out, [0], [v[0]]),
    "put_along_axis-list": lambda out, v: numpy.put_along_axis(out, np.array([0]), [v[0]], 0),
}


@every_gradient
@pytest.mark.parametrize("call", WRITES.values(), ids=WRITES)
def test_numpy_cannot_hold_a_watched_result(differentiate, call):
    out = np.zeros(2, "f4")
    with pytest.raises((TypeError, ValueError), match=r"cannot hold a result|be lost|read-only"):
        differentiate(lambda v: call(out, v), tf.ones(1))
    assert not out.any()


def test_a_call_that_no_tape_watches_runs_directly():
    out, v = np.zeros(2, "f4"), tf.Variable([5.0], trainable=False)
    with tf.GradientTape():
        strew.scatter(out, [1], v, "add", out=out)
    assert_same_bits(out, np.float32([0, 5]))


def test_a_tape_keeps_no_array_that_the_gradient_does_not_read():
    v = tf.Variable([1.0])
    with tf.GradientTape() as tape:
        x = tf.zeros(3)
        result = strew.scatter(x, [0], v, "add")
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None
    assert tape.gradient(result, v) == 1
