"""`and`, `or` and `xor` in every kind of call. The seeded comparisons cover them too."""

import numpy as np
import pytest

import strew
from strew._dispatch.call import call

UFUNCS = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


@pytest.mark.parametrize("op", UFUNCS)
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64])
def test_segments_and_messages_reduce_as_numpy_does_even_when_empty(op, dtype):
    data = np.array([[12, 0], [6, 1], [13, 1], [5, 0]]).astype(dtype)
    ids = np.array([2, 0, 2, 2])
    expected = np.stack([UFUNCS[op].reduce(data[ids == i]) for i in range(4)])
    for result in (
        strew.segment_reduce(data, ids, op, num_segments=4),
        strew.gather_scatter(data, np.arange(4), ids, op),
    ):
        assert result.dtype == dtype
        assert result.tobytes() == expected.tobytes()


@pytest.mark.parametrize("op", UFUNCS)
@pytest.mark.parametrize("width", [1, 100])
def test_any_byte_but_0_is_true(op, width):
    x = np.uint8([255, 2, 0, 0]).repeat(width).reshape(4, width).view(bool)
    updates = np.uint8([1, 4, 128, 0]).repeat(width).reshape(4, width).view(bool)
    expected = UFUNCS[op](x.view(np.uint8) != 0, updates.view(np.uint8) != 0)
    assert np.array_equal(strew.scatter(x, range(4), updates, op).view(np.uint8) != 0, expected)


@pytest.mark.parametrize("op", UFUNCS)
def test_compare_takes_them_by_name(op):
    arrays = np.int32([12, 12]), [1, 1], np.int32([5, 3])
    expected = strew.scatter(*arrays, op).tolist()
    for runs in (
        strew.compare(*arrays, dialects=[f"stablehlo.scatter(op={op})"]).runs,
        strew.compare(*arrays, dialects=["stablehlo.scatter"], op=op).runs,
    ):
        assert [run.result.tolist() for run in runs] == [expected]


def test_a_selection_has_a_method_for_each():
    selection = strew.at(np.int8([12, -1]))[[0, 0]]
    assert selection.and_([6, 13]).tolist() == [4, -1]
    assert selection.or_([6, 13]).tolist() == [15, -1]
    assert selection.xor([6, 13]).tolist() == [7, -1]


@pytest.mark.parametrize("op", UFUNCS)
def test_floats_are_refused_and_left_as_they_were(op):
    x = np.float32([1, 2])
    with pytest.raises(TypeError, match=f"op {op} is not defined on float32"):
        strew.scatter(x, [0], [1], op, out=x)
    with pytest.raises(TypeError, match=f"op {op} is not defined on float32"):
        strew.segment_reduce(x, [0, 0], op)
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize("name", ["jax.at", "jax.segment", "tensorflow.unsorted_segment"])
def test_a_system_without_them_refuses_them(name):
    with pytest.raises(ValueError, match=r"has no .* op xor"):
        call(name, np.int32([1, 2]), np.array([0]), np.int32([1]), "xor")
