"""Ascend's `TensorScatterSub`: its stated constraints, its shape inference, and its values."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import strew
from strew.dialects.ascend import infer_tensor_scatter_sub, tensor_scatter_sub
from support import assert_same_bits, random_values

UNKNOWN_RANK = (-2,)


def check(rng, x_shape, indices_shape, dtype, index_type=np.int32, updates_shape=None):
    *batch, depth = indices_shape
    shape = (*batch, *x_shape[depth:])
    x = random_values(rng, x_shape, dtype)
    indices = rng.integers(x_shape[:depth], size=indices_shape).astype(index_type)
    updates = random_values(rng, shape if updates_shape is None else updates_shape, dtype)
    before, expected = x.copy(), x.copy()
    np.subtract.at(expected, tuple(np.moveaxis(indices, -1, 0)), updates.reshape(shape))
    assert_same_bits(tensor_scatter_sub(x, indices, updates), expected)
    assert_same_bits(x, before)
    return strew.explain(tensor_scatter_sub, x, indices, updates)


@pytest.mark.parametrize(
    ("x", "indices", "updates", "dtype", "index_type", "sizes", "strides"),
    [
        ((7, 2, 3), (5, 1), (5, 2, 3), "float32", "int64", (42, 5, 1, 6), (6, 3, 1)),
        ((3, 11), (9, 2), (9,), "int8", "int32", (33, 9, 2, 1), (11, 1)),
        ((3, 2, 5, 2), (4, 3, 3), (4, 3, 2), "float16", "int32", (60, 12, 3, 2), (20, 10, 2, 1)),
        ((10,), (7, 1), (7,), "uint8", "int64", (10, 7, 1, 1), (1,)),
        ((6, 3), (2,), (1,), "int32", "int64", (18, 1, 2, 1), (3, 1)),
    ],
)
def test_explain_reports_the_tiling(rng, x, indices, updates, dtype, index_type, sizes, strides):
    tiling = check(rng, x, indices, dtype, index_type, updates)
    assert (tiling.x_elements, tiling.steps, tiling.index_depth, tiling.window_elements) == sizes
    assert tiling.x_strides == strides


@pytest.mark.parametrize(
    ("shapes", "dtypes", "error", "cause"),
    [
        (((7, 2), (5, 1), (5, 2)), "i4 i8 i1", TypeError, "updates has dtype"),
        (((7, 2), (5, 1), (5, 2)), "f2 i2 f2", TypeError, "indices have dtype"),
        (((7, 2), (5, 1), (5, 2)), "u2 i8 u2", TypeError, "x has dtype"),
        (((7, 2), (5, 1), (4, 2)), "f2 i8 f2", ValueError, "updates has shape"),
        (((7, 2), (5, 4), (5,)), "f2 i8 f2", ValueError, "only 2"),
        (((), (1, 0), (1,)), "f4 i4 f4", ValueError, "rank 0"),
        (((1,) * 9, (1, 9), (1,)), "f4 i4 f4", ValueError, "rank 9"),
        (((4,), (), ()), "f4 i4 f4", ValueError, "0-d"),
        (((4,), (0,), (4,)), "f4 i4 f4", ValueError, "at least one component"),
        (((4, 5), (3, 1), (5,)), "f4 i4 f4", ValueError, "updates has shape"),
    ],
)
def test_a_broken_constraint_is_refused(shapes, dtypes, error, cause):
    arguments = list(map(np.zeros, shapes, dtypes.split()))
    with pytest.raises(error, match=cause):
        tensor_scatter_sub(*arguments)
    with pytest.raises(error, match=cause):
        strew.explain(tensor_scatter_sub, *arguments)


@pytest.mark.parametrize(
    ("x", "indices"),
    [
        *itertools.product(
            [(7, 2, 3), (7, -1, 3), (-1, -1, -1), UNKNOWN_RANK],
            [(5, 3), (-1, 2), (5, -1), UNKNOWN_RANK],
        )
    ],
)
def test_inference_gives_the_shape_of_x(x, indices):
    assert infer_tensor_scatter_sub(x, indices) == x


@pytest.mark.parametrize(("indices", "cause"), [((), "0-d"), ((3, 3), "only 2")])
def test_what_inference_refuses(indices, cause):
    with pytest.raises(ValueError, match=cause):
        infer_tensor_scatter_sub((4, 5), indices)


def test_inference_checks_the_known_extents_of_updates():
    assert infer_tensor_scatter_sub((4, -1, 6), (-1, 1), (3, 5, -1)) == (4, -1, 6)
    with pytest.raises(ValueError, match="updates has shape"):
        infer_tensor_scatter_sub((4, -1, 6), (-1, 1), (3, 5, 7))
    assert infer_tensor_scatter_sub((4,), (1,), (-1, 1)) == (4,)
    with pytest.raises(ValueError, match="updates has shape"):
        infer_tensor_scatter_sub((4,), (1,), (-1, 2))


@pytest.mark.parametrize("index_type", ["int32", "int64"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "int32", "int8", "uint8"])
def test_the_ten_type_pairs_subtract_duplicates_in_order(rng, dtype, index_type):
    check(rng, (3, 2, 17), (200, 2), dtype, index_type)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float64, np.int16, bool])
def test_other_types_are_refused(dtype):
    with pytest.raises(TypeError, match="x has dtype"):
        tensor_scatter_sub(np.ones(2, dtype), [[0]], [1])


@pytest.mark.parametrize("depth", [1, 6, 7, 8])
def test_rank_8_at_any_depth(rng, depth):
    check(rng, (2, 1, 2, 3, 2, 1, 2, 3), (5, 30, depth), "float16")


@pytest.mark.parametrize(("depth", "updates_shape"), [(1, (5,)), (2, ()), (2, (1,)), (2, (1, 1))])
def test_a_rank_1_index_is_one_tuple(rng, depth, updates_shape):
    check(rng, (4, 5), (depth,), "float32", updates_shape=updates_shape)


def test_no_tuples_give_a_copy(rng):
    assert check(rng, (4, 5), (0, 1), "float32").steps == 0


def test_float16_is_rounded_each_time():
    assert tensor_scatter_sub(np.float16([4096]), [[0]] * 8, [1] * 8).tolist() == [4096]


@pytest.mark.parametrize(
    ("flat_bounds", "expected", "skipped"),
    [(False, [[1, 9, 9], [9, 9, 9]], 4), (True, [[1, 9, 7], [9, 8, 9]], 2)],
)
def test_tuples_out_of_range(flat_bounds, expected, skipped):
    x = np.full((2, 3), 9, np.int32)
    arguments = (x, [[0, 4], [1, -1], [2, 0], [0, 0], [-1, 2]], [1, 2, 4, 8, 16], flat_bounds)
    assert tensor_scatter_sub(*arguments).tolist() == expected
    explanation = strew.explain(tensor_scatter_sub, *arguments)
    assert (explanation.skipped, explanation.out_of_range) == (skipped, 4)
