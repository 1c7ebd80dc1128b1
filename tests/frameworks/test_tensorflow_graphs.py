"""strew's calls inside `tf.function`, Keras models and input pipelines."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import strew
from strew.dialects import jax, numpy, tensorflow, torch
from support import assert_same_bits, random_values


def spec(*shape, dtype=tf.float32):
    return tf.TensorSpec(shape, dtype)


def ids(*shape):
    return spec(*shape, dtype=tf.int32)


ON_CONSTANTS = {
    "scatter": lambda: strew.scatter(tf.zeros(3), [0, 2], tf.constant([1.0, 2.0]), "add"),
    "numpy-only": lambda: strew.gather(np.arange(3), [2, 0]),
    "at": lambda: strew.at(tf.zeros((2, 3)))[[0, 0], 1:].add(2.5),
    "plan": lambda: strew.gather(tf.range(3), strew.plan(tf.constant([2, 0]), 3)),
    "fill_value": lambda: strew.gather(tf.ones(2), [5], bounds="drop", fill_value=tf.constant(7.0)),
    "jax": lambda: jax.at(tf.range(3))[np.array([1, 1])].add(0.5),
    "buckets": lambda: jax.ops.segment_sum(tf.ones(3), [0, 1, 0], bucket_size=tf.constant(2)),
    "integer-mean": lambda: tensorflow.math.unsorted_segment_mean(tf.constant([1, 2]), [0, 0], 2),
    "empty-bincount": lambda: numpy.bincount(tf.zeros(0, tf.int32), tf.zeros(0), minlength=2),
    "byte-mask": lambda: torch.index_put(
        tf.zeros(3), (tf.constant([0, 0, 1], tf.uint8),), tf.constant([7.0]), accumulate=True
    ),
}


@pytest.mark.parametrize("call", ON_CONSTANTS.values(), ids=ON_CONSTANTS)
def test_autograph_takes_a_call_on_constants(call):
    assert_same_bits(tf.function(call)(), call())


def test_a_function_of_strews_may_be_an_argument():
    read = tf.function(lambda function, x: function(x, [[1, 0]]))
    assert_same_bits(read(strew.gather_nd, tf.eye(2)), np.float32([0]))
    assert_same_bits(read(strew.gather_elements, tf.eye(2)), np.float32([[0, 0]]))


def test_a_mask_of_bytes_is_a_mask_in_the_torch_dialect():
    assert_same_bits(ON_CONSTANTS["byte-mask"](), np.float32([0, 0, 7]))


@pytest.mark.parametrize("dtype", ["f2", tf.bfloat16.as_numpy_dtype, "f4", "c8", "u2", "?"])
def test_a_graph_has_the_bits_of_the_serial_loop(rng, dtype):
    x, updates = random_values(rng, 3, dtype), random_values(rng, 50, dtype)
    index = rng.integers(0, 3, 50)
    actual = tf.function(strew.scatter)(*map(tf.constant, (x, index, updates)), "add")
    assert_same_bits(actual, strew.scatter(x, index, updates, "add"))


def test_a_graph_keeps_subnormals():
    tiny = np.float32([1e-45, 1e-45])
    actual = tf.function(strew.segment_reduce)(tf.constant(tiny), [0, 0], "add")
    assert_same_bits(actual, np.float32([3e-45]))


SHAPES = {
    "gather": (strew.gather, [spec(None, 3), ids(None)], [None, 3]),
    "gather-known-index": (strew.gather, [spec(None, None), ids(5)], [5, None]),
    "gather_nd": (strew.gather_nd, [spec(None, None, 3), ids(None, 2)], [None, 3]),
    "gather_nd-any-depth": (strew.gather_nd, [spec(4, 3), ids(5, None)], None),
    "short-slice": (lambda x: strew.at(x)[:2].get(), [spec(None, 3)], [None, 3]),
    "far-slice": (lambda x: strew.at(x)[100:200].get(), [spec(None, 3)], [None, 3]),
    "mask": (lambda x: strew.at(x)[x > 0].get(), [spec(4, 3)], [None]),
    "cache": (lambda x: strew.read_cache(x, 0, 9), [spec(None, None, 3)], [None, 9, 3]),
    "scatter": (
        lambda *given: strew.scatter(*given, "add"),
        [spec(4, 3), ids(None), spec(None, None)],
        [4, 3],
    ),
    "counted": (lambda v, i: strew.segment_reduce(v, i, "max"), [spec(5, 3), ids(5)], [None, 3]),
    "tensor-count": (tensorflow.unsorted_segment_sum, [spec(None, 3), ids(None), ids()], [None, 3]),
    "edges": (
        lambda x, i: strew.gather_scatter(x, i, i, "add"),
        [spec(None, 3), ids(None)],
        [None, 3],
    ),
    "tensor-shape": (
        lambda i, v: tensorflow.scatter_nd(i, v, tf.shape(v)),
        [ids(None, 1), spec(None, 3)],
        [None, 3],
    ),
}


@pytest.mark.parametrize(("call", "signature", "expected"), SHAPES.values(), ids=SHAPES)
def test_a_result_has_the_extents_that_are_certain(call, signature, expected):
    graph = tf.function(call, signature, autograph=False)
    assert graph.get_concrete_function().output_shapes == tf.TensorShape(expected)


def test_one_graph_serves_every_extent_with_its_gradient():
    @tf.function(input_signature=[ids(None), spec(None)])
    def gradient(index, updates):
        return tf.gradients(strew.scatter(tf.zeros(3), index, updates, "add"), updates)[0]

    assert_same_bits(gradient([0, 2, 2], [1.0, 2.0, 3.0]), np.float32([1, 1, 1]))
    assert_same_bits(gradient([0, 2, 2], [1.0]), np.float32([3]))
    assert_same_bits(gradient([], []), np.float32([]))


def test_a_loop_and_a_branch_differentiate():
    @tf.function
    def chain(v):
        x = tf.ones(3)
        for i in tf.range(3):
            if i != 1:
                x = strew.scatter(x, [i, 0], v, "mul")
        return x

    v = tf.Variable([2.0, 3.0])
    with tf.GradientTape() as tape:
        result = chain(v)
    assert_same_bits(result, np.float32([18, 1, 2]))
    assert_same_bits(tape.gradient(result, v), np.float32([10, 12]))


def test_vectorized_map_gives_each_example_its_result_and_gradient():
    v = tf.Variable([[2.0, 3.0, 5.0], [7.0, 11.0, 13.0]])
    segments = tf.constant([[0, 0, 1], [1, 0, 1]])
    with tf.GradientTape() as tape:
        result = tf.vectorized_map(
            lambda pair: strew.segment_reduce(*pair, "mul", num_segments=2), (v, segments)
        )
    assert_same_bits(result, np.float32([[6, 5], [11, 91]]))
    assert_same_bits(tape.gradient(result, v), np.float32([[3, 2, 1], [13, 1, 7]]))


def test_an_input_pipeline_maps_rows_of_any_length():
    rows = tf.data.Dataset.range(1, 6).map(tf.range)
    sums = rows.map(lambda row: strew.coalesce(row, row % 2 * 10), num_parallel_calls=2)
    found = [(distinct.tolist(), own.tolist()) for distinct, own in sums.as_numpy_iterator()]
    assert found[0] == ([0], [0])
    assert found[1:] == [([0, 10], own) for own in ([0, 1], [2, 1], [2, 4], [6, 4])]


class Pool(keras.layers.Layer):
    """Looks up rows, and sums those of each example."""

    def __init__(self, gather, **options):
        super().__init__(**options)
        self.gather = gather

    def build(self, shape):
        self.table = self.add_weight((5, 3), keras.initializers.RandomNormal(seed=1))

    def call(self, tokens):
        return tf.reduce_sum(self.gather(self.table, tokens), 1)


def model_with(gather):
    head = keras.layers.Dense(1, kernel_initializer="ones")
    return keras.Sequential([keras.Input((None,), dtype="int32"), Pool(gather), head])


def test_a_keras_model_trains_as_with_tensorflows_own_gather(rng):
    tokens, labels = rng.integers(0, 5, (10, 4)), rng.standard_normal(10)
    ours, theirs = model_with(strew.gather), model_with(tf.gather)
    before = ours.get_weights()[0]
    for model in (ours, theirs):
        model.compile("sgd", "mse", jit_compile=False)
        model.fit(tokens, labels, batch_size=4, epochs=2, shuffle=False, verbose=0)
    assert (ours.get_weights()[0] != before).all()
    np.testing.assert_allclose(ours.get_weights()[0], theirs.get_weights()[0], 1e-4)


def test_a_numpy_argument_keeps_the_values_that_it_was_traced_with():
    index = np.array([0])
    read = tf.function(lambda x: strew.gather(x, index)).get_concrete_function(spec(2))
    index[0] = 1
    assert_same_bits(read(tf.constant([5.0, 6.0])), np.float32([5]))


def test_a_bad_index_keeps_its_message():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"gather: \w+\[1\] is 7, but axis 0"):
        tf.function(strew.gather)(tf.ones(3), tf.constant([0, 7]))


def test_a_bad_shape_is_refused_as_soon_as_it_is_known():
    def call(updates):
        return strew.scatter(tf.ones(3), [0, 1], updates, "add")

    with pytest.raises(ValueError, match="scatter: updates"):
        tf.function(call).get_concrete_function(spec(3))
    with pytest.raises(tf.errors.InvalidArgumentError, match="scatter: updates"):
        tf.function(call, [spec(None)])(tf.ones(3))


REFUSALS = {
    "rank": (lambda x: strew.gather(x, [0]), tf.TensorSpec(None), "unknown rank"),
    "axis": (lambda n: strew.gather(tf.eye(2), [0], axis=n), ids(), "axis is <tf.Tensor"),
    "length": (lambda n: strew.read_cache(tf.eye(2), 0, n, axis=1), ids(), "is <tf.Tensor"),
    "slice": (lambda n: strew.at(tf.eye(2))[:n].get(), ids(), "must be known"),
    "flag": (lambda flag: strew.at(tf.eye(2))[flag].get(), spec(dtype=tf.bool), "must be known"),
    "plan": (lambda index: strew.plan(index, 3), ids(2), "outside tf.function"),
    "out": (lambda x: strew.scatter(x, [0], 1, "add", out=x), spec(2), "immutable"),
    "porting": (lambda x: strew.compare(x, [0], [1.0], op="add"), spec(2), "outside tf.function"),
}


@pytest.mark.parametrize(("call", "signature", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_a_graph_cannot_hold_is_refused_by_its_cause(call, signature, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tf.function(call, autograph=False).get_concrete_function(signature)


def test_xla_is_refused():
    with pytest.raises(ValueError, match=r"gather: XLA cannot compile .* jit_compile=False"):
        tf.function(lambda x: strew.gather(x, [0]), jit_compile=True)(tf.ones(2))


@pytest.mark.parametrize("in_a_branch", [False, True])
def test_a_saved_model_is_refused_when_it_is_saved(tmp_path, in_a_branch):
    def read(x):
        def call():
            return strew.gather(x, [1, 0])

        return tf.cond(x[0] > 0, call, lambda: x) if in_a_branch else call()

    module = tf.Module()
    module.read = tf.function(read, [spec(2)], autograph=False)
    with pytest.raises(ValueError, match="strew's gather, which needs Python"):
        tf.saved_model.save(module, str(tmp_path))
    assert not list(tmp_path.iterdir())
