"""More than 2^31 elements or updates.

A large array here is zeros but for a few rows, since pages that are never written take no memory.
"""

import numpy as np
import pytest

import strew
from support import assert_same_bits

SIZE = 2**31 + 2**20
# An offset in bytes or in elements passes 2^31 or 2^32 at one of these.
EDGES = [0, 2**29, 2**30, 2**31, SIZE]
TURNS = 2**21 + 3  # of 1024 updates each


def nonzero_elements(array):
    return np.count_nonzero(array.reshape(-1).view(f"u{array.itemsize}"))


def subtract(x, ids, updates, out):
    return strew.scatter(x, ids, updates, "sub", out=out)


def subtract_nd(x, ids, updates, out):
    return strew.scatter_nd(x, ids[:, None], updates, "sub", out=out)


def subtract_as_ascend(x, ids, updates, out):
    return strew.dialects.ascend.tensor_scatter_sub(x, ids[:, None], updates)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize(
    ("function", "width", "index_dtype", "in_place"),
    [
        (subtract, 1, np.int64, True),
        (subtract, 1, np.uint32, False),
        (subtract_nd, 64, np.int32, True),
        (subtract_as_ascend, 64, np.int32, False),
    ],
)
def test_a_large_target(rng, dtype, function, width, index_dtype, in_place):
    count = SIZE // width
    near = np.add.outer(np.array(EDGES) // width, np.arange(-4, 4)).clip(0, count - 1)
    rows = np.union1d(near, rng.integers(0, count, 100))
    before = rng.uniform(1, 100, (len(rows), width)).astype(dtype)
    # Every other row is only copied.
    chosen = rng.choice(np.arange(0, len(rows), 2), 50_000)
    updates = rng.uniform(-9, 9, (len(chosen), width)).astype(dtype)
    # Ascend rounds at each step, while strew's own calls keep a float16's running value in float32.
    is_wide = dtype is np.float16 and function is not subtract_as_ascend
    running = before.astype(np.float32 if is_wide else dtype)
    np.subtract.at(running, chosen, updates.astype(running.dtype))
    expected = running.astype(dtype)

    x = np.zeros((count, width), dtype)
    x[rows] = before
    result = function(x, rows[chosen].astype(index_dtype), updates, x if in_place else None)
    assert (result is x) == in_place
    assert_same_bits(result[rows], expected)
    assert nonzero_elements(result) == nonzero_elements(expected)
    assert_same_bits(strew.gather(result, rows.astype(index_dtype)), expected)
    assert_same_bits(x[rows], expected if in_place else before)


def repeated(values):
    return np.broadcast_to(values, (TURNS, 1024))


def test_each_of_many_updates_counts_once():
    turns = np.arange(TURNS)[:, None]
    result = strew.scatter(np.zeros(512, int), repeated(np.arange(1024) // 2), turns, "add")
    assert result.tolist() == [TURNS * (TURNS - 1)] * 512


def test_the_last_of_many_updates_wins():
    turns = np.arange(TURNS, dtype=np.float32)[:, None]
    result = strew.scatter(np.zeros(1024, np.float32), repeated(np.arange(1024)), turns, "set")
    assert result.tolist() == [TURNS - 1] * 1024


def test_a_mean_counts_many_updates_of_one_element():
    turns = np.arange(TURNS, dtype=np.float64)[:, None]
    # The sum is a whole number below 2^53, and so exact.
    result = strew.scatter(np.zeros(1), repeated(0), turns, "mean", include_self=False)
    assert result.tolist() == [(TURNS - 1) / 2]


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
def test_many_elements_of_updates_fold_in_order(rng, dtype):
    ids, column = rng.integers(0, 1000, TURNS), rng.uniform(-9, 9, (TURNS, 1)).astype(dtype)
    expected = np.zeros(1000, dtype)
    np.subtract.at(expected, ids, column[:, 0])
    x = np.zeros((1000, 1024), dtype)
    strew.scatter(x, ids, repeated(column), "sub", out=x, accumulator="element")
    assert_same_bits(x, np.broadcast_to(expected[:, None], x.shape))


def test_a_bad_index_after_many_good_ones_is_found_before_any_write():
    x, ids = np.zeros(4, np.int32), np.zeros((TURNS, 1), np.int32)
    ids[-1] = 4
    with pytest.raises(IndexError, match=rf"\[{TURNS - 1}, 0\] is 4"):
        strew.scatter(x, repeated(ids), 1, "add", out=x)
    assert not x.any()


def test_a_large_gather(rng):
    x, ids = rng.integers(-128, 128, (1000, 1024), np.int8), rng.integers(0, 1000, TURNS)
    result = strew.gather(x, ids)
    for start in range(0, TURNS, 4096):
        assert np.array_equal(result[start : start + 4096], x[ids[start : start + 4096]])
