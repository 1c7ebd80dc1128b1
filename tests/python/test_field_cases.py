"""Calls on which other libraries have gone wrong, through their dialects on NumPy arrays."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from strew._internals import tuned
from strew.dialects import jax, numpy, onnx, tensorflow, torch
from support import assert_same_bits


@pytest.fixture(autouse=True, params=[1, 3])
def _threads(request):
    with tuned(threads=request.param, eager_threads=True):
        yield


def test_numpy_adds_each_update_to_the_stored_value_in_turn():
    # Neighbouring float32 values near 3e8 lie 32 apart, so it swallows whatever is added to it.
    a = np.float32([1, 3e8, 0])
    rounds = np.float32([[3e8, 12, 5], [-3e8, 12, 3e8], [2, 12, -3e8]])
    numpy.add.at(a, np.tile([0, 1, 2], 3), rounds.ravel())
    assert_same_bits(a, np.float32([2, 3e8, 0]))


def test_numpy_reads_a_view_of_the_array_before_writing():
    a = 10.0 ** np.arange(4)
    numpy.add.at(a, np.arange(1, 4), a[:-1])
    assert a.tolist() == [1, 11, 110, 1100]


def test_a_read_only_array_is_not_written():
    a = np.arange(4.0, 7.0)
    a.setflags(write=False)
    with pytest.raises(ValueError, match="read-only"):
        numpy.add.at(a, np.array([1]), np.array([2.0]))
    assert a.tolist() == [4, 5, 6]


def test_int32_coordinates_reach_past_two_gibibytes():
    # The system maps only the pages that are touched.
    a = np.zeros((70_001, 30_720), np.uint8)
    rows, columns = np.int32([[70_000, 30_000], [0, 9], [70_000, 9], [70_000, 30_000]]).T
    numpy.add.at(a, (rows, columns), np.uint8([4, 1, 2, 8]))
    assert (a[0, 9], a[-1, 9], a[-1, 30_000]) == (1, 2, 12)


def add_halves(add):
    """Add 0.5 four hundred times to 0, and six times to 1."""
    return add(np.array([0, 1], bfloat16), np.repeat([0, 1], [400, 6]), np.full(406, 0.5, bfloat16))


def test_a_bfloat16_sum_stalls_in_jax():
    sums = add_halves(lambda x, index, halves: jax.at(x)[index].add(halves))
    assert_same_bits(sums, np.array([128, 4], bfloat16))


def test_a_bfloat16_sum_is_rounded_once_in_pytorch():
    sums = add_halves(lambda x, index, halves: torch.scatter_add(x, 0, index, halves))
    assert_same_bits(sums, np.array([200, 4], bfloat16))


def test_a_narrow_index_works_on_a_long_axis():
    result = jax.at(np.zeros(300, np.int32))[np.int8([100, 7, -1, 100])].add(
        np.int32([2, 3, 5, 11])
    )
    assert {i: result[i] for i in result.nonzero()[0]} == {7: 3, 100: 13, 299: 5}


def test_jax_drops_only_what_is_still_outside_after_counting_from_the_end():
    index, updates = np.array([-1, 3, -4, -3, 1]), np.int32([1, 2, 4, 8, 16])
    result = jax.at(np.int32([10, 20, 30]))[index].add(updates, mode="drop")
    assert result.tolist() == [18, 36, 31]


def test_threads_never_reorder_an_accumulation():
    steps = np.arange(200_000)
    values = np.float32(1 / (steps % 997 + 1))
    sums = torch.index_put(np.zeros(4, np.float32), (steps % 4,), values, accumulate=True)
    assert_same_bits(sums, np.float32([376.43301, 375.86758, 375.64828, 375.52155]))


def test_an_int32_index_may_be_expanded_across_rows():
    index = np.broadcast_to(np.int32([[2], [0], [2]]), (3, 32))
    rows = np.arange(96, dtype=np.float32).reshape(3, 32)
    result = torch.scatter_add(np.zeros_like(rows), 0, index, rows)
    assert_same_bits(result, np.stack([rows[1], 0 * rows[1], rows[0] + rows[2]]))


def test_pytorch_refuses_a_strided_source_inside_its_target():
    x = np.float32([1, 20, 300, 4000]).repeat(2)[::2]
    with pytest.raises(ValueError, match="shares memory"):
        torch.scatter_(x, 0, np.arange(1, 4), x[:-1])
    assert x.tolist() == [1, 20, 300, 4000]


def test_pytorch_refuses_a_negative_index_of_a_scatter():
    with pytest.raises(IndexError, match=r"index\[1\] is -2, but axis 0 of input has extent 5"):
        torch.scatter_add(np.zeros(5, np.float32), 0, np.array([3, -2]), np.float32([1, 2]))


def test_a_nan_wins_pytorchs_maximum_wherever_it_stands():
    x, source = np.float32([1, np.nan, 5, -2]), np.float32([np.nan, 9, 3, 7, np.nan, -6])
    result = torch.scatter_reduce(x, 0, np.array([0, 0, 1, 2, 2, 3]), source, "amax")
    assert_same_bits(result, np.float32([np.nan, np.nan, np.nan, -2]))


def test_tensorflow_takes_an_empty_batch():
    x = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    result = tensorflow.tensor_scatter_nd_add(x, np.empty((0, 1), np.int32), x[:0])
    assert result.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_tensorflow_says_which_index_is_out_of_range():
    x = np.float32([9, 8, 7, 6])
    with pytest.raises(IndexError, match=r"indices\[1, 0\] is 6, .*extent 4"):
        tensorflow.tensor_scatter_nd_sub(x, np.int32([[1], [6]]), np.float32([1, 2]))
    assert x.tolist() == [9, 8, 7, 6]


def test_threads_never_lose_an_update():
    ones, indices = np.ones((4096, 64), np.float32), np.tile(np.arange(4), 1024)[:, None]
    sums = onnx.scatter_nd(0 * ones[:4], indices, ones, reduction="add")
    assert_same_bits(sums, 1024 * ones[:4])


def test_onnxs_ring_buffer_wraps_the_position_but_not_the_batch():
    cache, tokens = np.zeros((4, 3, 1), np.float32), np.arange(1, 9, dtype="f4").reshape(4, 2, 1)
    result = onnx.tensor_scatter(cache, tokens, np.array([0, 1, 2, 5]), axis=1, mode="circular")
    assert result.squeeze(-1).tolist() == [[1, 2, 0], [0, 3, 4], [6, 0, 5], [8, 0, 7]]
