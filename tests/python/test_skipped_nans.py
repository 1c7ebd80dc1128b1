"""Under nan="skip" a NaN update takes no part, whatever the op, and no option goes unheeded."""

import ml_dtypes
import numpy as np
import pytest

import strew
from support import COMPLEX, FLOATS, assert_same_bits

NAN = np.nan
OF_FOUR_AND_TWO = {"set": 2, "add": 6, "mul": 8, "min": 2, "max": 4, "mean": 3}


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("op", "expected"), OF_FOUR_AND_TWO.items())
def test_each_column_skips_its_own_nans(dtype, op, expected):
    data = np.array([[NAN, 4, NAN], [4, NAN, NAN], [2, 2, NAN], [NAN, NAN, NAN]], dtype)
    for ids in ([0] * 4, strew.plan([0] * 4, 1)):
        result = strew.segment_reduce(data, ids, op, nan="skip", fill_value=7)
        assert result.tolist() == [[expected, expected, 7]]
        passed = strew.gather_scatter(data, range(4), ids, op, nan="skip", size=1)
        assert passed.tolist() == [[expected, expected, int(op == "mul")]]


def test_a_mean_does_not_count_a_nan():
    assert strew.segment_reduce([1, NAN, 3], [0, 0, 0], "mean", nan="skip").tolist() == [2]
    assert strew.scatter([8.0], [0, 0], [NAN, 2], "mean", nan="skip").tolist() == [5]
    exact = strew.segment_reduce([1, NAN, 3], [0, 0, 0], "mean", nan="skip", accumulator="exact")
    assert exact.tolist() == [2]


@pytest.mark.parametrize(("op", "expected"), [("sub", 6), ("div", 4)])
def test_the_old_value_stays_a_nan_and_keeps_its_bits(op, expected):
    x = np.array([8, NAN, -0.0])
    result = strew.scatter(x, [0, 0, 1, 2], [NAN, 2, 2, NAN], op, nan="skip")
    assert_same_bits(result, np.array([expected, NAN, -0.0]))


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_a_complex_number_is_nan_if_either_part_is(dtype):
    data = np.array([complex(NAN, 5), 1 + 2j, complex(5, NAN), 3 + 4j], dtype)
    assert strew.segment_reduce(data, [0] * 4, "mean", nan="skip").tolist() == [2 + 3j]


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_set_skips_the_nans_of_8_bit_floats(dtype):
    every = np.arange(256, dtype=np.uint8).view(dtype)
    ones = np.ones(256, dtype)
    result = strew.scatter(ones, range(256), every, "set", nan="skip")
    assert result.tobytes() == np.where(np.isnan(every), ones, every).tobytes()


def test_a_message_is_skipped_if_its_product_is_nan():
    x, sources, weights = np.array([np.inf, 3, 5]), [0, 1, 2, -1], [0, 2, NAN, 1]
    for op in OF_FOUR_AND_TWO:
        result = strew.gather_scatter(
            x, sources, [0] * 4, op, weights=weights, size=1, nan="skip", negative="drop"
        )
        assert result.tolist() == [6]


def test_a_bad_index_is_refused_even_if_its_update_is_nan():
    with pytest.raises(IndexError):
        strew.scatter(np.zeros(1), [5], [NAN], "add", nan="skip")


def test_other_systems_skip_only_in_min_and_max():
    assert np.isnan(strew.dialects.torch_scatter.scatter_sum(np.array([1, NAN]), [0, 0])).all()
    added = strew.dialects.tensorflow.tensor_scatter_nd_add(np.zeros(1), [[0]], np.array([NAN]))
    assert np.isnan(added).all()


@pytest.mark.parametrize("dtype", ["f4,f4", ml_dtypes.float8_e4m3fnuz])
def test_skip_is_refused_where_a_nan_cannot_be_told(dtype):
    x = np.zeros(1, dtype)
    with pytest.raises(TypeError, match="cannot tell a NaN"):
        strew.scatter(x, [0], x, "set", nan="skip")


@pytest.mark.parametrize("op", ["add", "sub", "mul", "mean"])
def test_a_float_accumulator_is_refused_for_integers(op):
    with pytest.raises(TypeError, match="accumulator float32 cannot hold uint8"):
        strew.scatter(np.uint8([200]), [0], [100], op, accumulator=np.float32)
