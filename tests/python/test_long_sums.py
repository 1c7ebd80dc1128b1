"""The sums inside a mean and a softmax do not stall, however many terms they have."""

import ml_dtypes
import numpy as np
import pytest

import strew
from support import FLOATS, assert_same_bits, oracle


def one_group(count):
    return np.broadcast_to(np.int64(0), count)


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype(np.complex64)], ids=str)
def test_the_mean_of_equal_values_is_that_value(dtype):
    values, ids = np.broadcast_to(dtype.type(100), 5_000_000), one_group(5_000_000)
    assert strew.segment_reduce(values, ids, "mean").tolist() == [100]
    assert strew.scatter(values[:1], ids, values, "mean").tolist() == [100]
    assert strew.gather_scatter(values[:1], ids, ids, "mean").tolist() == [100]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_a_float32_accumulator_sums_a_mean_in_float32(dtype):
    values, ids = np.full(5_000_000, 100, dtype), one_group(5_000_000)
    stalled = float(np.cumsum(values, dtype=np.float32)[-1]) / len(values)
    assert stalled < 97
    mean = strew.segment_reduce(values, ids, "mean", accumulator=np.float32)
    assert mean[0] == oracle.round_once(stalled, mean.dtype)


def test_add_and_other_systems_keep_their_float32_sums():
    values, ids = np.float32([2**24, 1, 1, 0]), np.zeros(4, np.int64)
    assert strew.segment_reduce(values, ids, "add").tolist() == [2**24]
    assert strew.segment_reduce(values, ids, "mean").tolist() == [2**22 + 0.5]
    assert strew.dialects.torch_scatter.scatter_mean(values, ids).tolist() == [2**22]
    reduced = strew.dialects.torch.scatter_reduce(
        values[:1], 0, ids, values, "mean", include_self=False
    )
    assert reduced.tolist() == [2**22]


def test_explain_names_the_accumulator_of_a_mean():
    for dtype in FLOATS:
        call = (strew.segment_reduce, np.ones(2, dtype), [0, 0], "mean")
        assert strew.explain(*call).accumulator == "float64"
        assert strew.explain(*call, accumulator=np.float64).accumulator == "float64"


def test_the_weights_of_a_long_softmax_sum_to_one():
    count = 30_000_000
    scores = np.broadcast_to(np.float32(1), count)
    weights = strew.segment_softmax(scores, one_group(count))
    assert (weights == np.float32(1 / count)).all()
    logs = strew.segment_log_softmax(scores, one_group(count))
    assert (logs == np.float32(-np.log(count))).all()


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
def test_softmax_rounds_each_power_to_float32_and_each_quotient_once(rng, dtype):
    scores = rng.normal(0, 3, 3000).astype(dtype)
    shifted = scores.astype(np.float32) - scores.astype(np.float32).max()
    powers = np.exp(shifted.astype(np.float64)).astype(np.float32).astype(np.float64)
    total = np.cumsum(powers)[-1]
    expected = np.array([oracle.round_once(power / total, dtype) for power in powers])
    assert_same_bits(strew.segment_softmax(scores, one_group(3000)), expected)
