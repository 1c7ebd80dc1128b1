"""The tensorflow dialect against TensorFlow's CPU kernels."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from strew.dialects import tensorflow as ours
from support import FLOATS, assert_same_bits
from support.differential import DTYPES, WEIGHTED_DTYPES, Comparison, Draw

POLICIES = ["", "DEFAULT", "ERROR", "IGNORE", "IGNORE", "IGNORE"] * 4 + ["ignore"]
INDEX_DTYPES = ["i4", "i8"] * 10 + ["i2", "u1"]


def tensor_scatter_nd(name):
    raw_op = getattr(tf.raw_ops, f"TensorScatter{name.title()}")
    return lambda x, i, u, **policy: raw_op(tensor=x, indices=i, updates=u, **policy)


def draw_tuples(draw, shape, batch=()):
    depth = draw.integer(1, max(len(shape), 1)) if draw.chance(0.9) else draw.integer(0, 4)
    steps = batch + draw.shape(1 if draw.chance(0.9) else 0, 2)
    extents = (*shape, 1, 1, 1, 1)[:depth]
    indices = draw.indices((*steps, depth), extents, draw.pick(INDEX_DTYPES), negative=0.1)
    return draw.laid_out(indices), draw.spoiled(steps + shape[depth:])


@pytest.mark.parametrize("name", ["update", "add", "sub", "min", "max"])
def test_tensor_scatter_nd_agrees(name):
    draw = Draw(name)
    comparison = Comparison(
        getattr(ours, f"tensor_scatter_nd_{name}"),
        tensor_scatter_nd(name),
        signed_zeros=name not in ("min", "max"),
    )
    for _ in range(600):
        shape, dtype = draw.shape(1 if draw.chance(0.97) else 0), draw.pick(WEIGHTED_DTYPES)
        special = draw.chance(0.4)
        indices, updates_shape = draw_tuples(draw, shape)
        x, updates = (draw.laid_out(draw.values(s, dtype, special)) for s in (shape, updates_shape))
        comparison.check(x, indices, updates, bad_indices_policy=draw.pick(POLICIES))
    comparison.assert_saw_both_outcomes()


def test_scatter_nd_agrees():
    draw = Draw("scatter_nd")
    comparison = Comparison(ours.scatter_nd, tf.scatter_nd)
    for _ in range(600):
        shape = draw.shape()
        indices, updates_shape = draw_tuples(draw, shape)
        updates = draw.values(updates_shape, draw.pick(WEIGHTED_DTYPES), draw.chance(0.3))
        comparison.check(indices, updates, shape, bad_indices_policy=draw.pick(POLICIES))
    comparison.assert_saw_both_outcomes()


def test_gather_nd_agrees():
    draw = Draw("gather_nd")
    comparison = Comparison(ours.gather_nd, tf.gather_nd)
    for _ in range(600):
        batch, shape = draw.shape(0, 2), draw.shape(1 if draw.chance(0.95) else 0)
        indices, _ = draw_tuples(draw, shape, batch)
        if batch and indices.dtype.itemsize < 4:
            continue
        params = draw.values(batch + shape, draw.pick(WEIGHTED_DTYPES))
        policy = draw.pick(POLICIES)
        comparison.check(params, indices, batch_dims=len(batch), bad_indices_policy=policy)
    comparison.assert_saw_both_outcomes()


@pytest.mark.parametrize("depth", [7, 8])
def test_tuples_name_at_most_seven_axes(depth):
    x, indices = np.ones((1,) * 8, "f4"), np.zeros((2, depth), "i4")
    scatter = Comparison(ours.tensor_scatter_nd_add, tf.tensor_scatter_nd_add)
    scatter.check(x, indices, np.ones((2, *x.shape[depth:]), "f4"))
    gather = Comparison(ours.gather_nd, tf.gather_nd)
    gather.check(x, indices)
    assert scatter.refused == gather.refused == (depth == 8)


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "mean", "sqrt_n"])
def test_unsorted_segment_agrees(name):
    draw = Draw(name)
    comparison = Comparison(
        getattr(ours.math, f"unsorted_segment_{name}"),
        getattr(tf.math, f"unsorted_segment_{name}"),
        signed_zeros=name not in ("min", "max"),
    )
    for _ in range(500):
        steps, count = draw.shape(0, 2), draw.extent() if draw.chance(0.98) else -1
        dtype = draw.pick(WEIGHTED_DTYPES + FLOATS)
        data = draw.values(steps + draw.shape(0, 2), dtype, draw.chance(0.4))
        ids = draw.indices(draw.spoiled(steps), max(count, 0), draw.pick(INDEX_DTYPES))
        if data.size == 0 and (ids >= count).any():
            continue  # see test_indices_of_empty_slices_are_checked
        comparison.check(draw.laid_out(data), draw.laid_out(ids), count)
    comparison.assert_saw_both_outcomes()


def test_python_lists_become_32_bit_tensors():
    for tensor in ([1, 2, 3], [1.5, 2, 3], [2**40, 2, 3]):
        arguments = (tensor, [[0], [0]], [1, 2])
        expected = tf.tensor_scatter_nd_add(*arguments)
        assert_same_bits(ours.tensor_scatter_nd_add(*arguments), expected)


@pytest.mark.filterwarnings("ignore:Casting complex values")
@pytest.mark.parametrize("make_tensor", [np.asarray, tf.constant, np.ndarray.tolist])
@pytest.mark.parametrize("make_updates", [np.asarray, tf.constant, np.ndarray.tolist])
def test_dtypes_are_matched_as_in_tensorflow(make_tensor, make_updates):
    comparison = Comparison(ours.tensor_scatter_nd_update, tf.tensor_scatter_nd_update)
    for own, other in itertools.product(DTYPES, repeat=2):
        tensor, updates = np.array([1.1, 2.2]).astype(own), np.array([7.3]).astype(other)
        comparison.check(make_tensor(tensor), [[1]], make_updates(updates))
    assert comparison.accepted >= len(DTYPES)


def test_takes_tensorflow_tensors():
    arguments = tf.constant([1.0, 2.0]), tf.constant([[1], [1]]), tf.constant([3.0, 4.0])
    assert_same_bits(ours.tensor_scatter_nd_sub(*arguments), tf.tensor_scatter_nd_sub(*arguments))


def test_indices_of_empty_slices_are_checked():
    arguments = np.zeros((1, 0), "f4"), [5], 2
    assert tf.math.unsorted_segment_sum(*arguments).shape == (2, 0)
    with pytest.raises(IndexError, match="is 5"):
        ours.unsorted_segment_sum(*arguments)


def test_segment_counts_do_not_wrap():
    arguments = np.float16([1] + [0] * 4095), np.zeros(4096, "i4"), 1
    assert tf.math.unsorted_segment_mean(*arguments) == 1 / 2048
    assert ours.unsorted_segment_mean(*arguments) == 1 / 4096
