"""Ascend's `Scatter`, and each of its documented constraints."""

import ml_dtypes
import numpy as np
import pytest

from strew.dialects import ascend
from support import assert_same_bits
from support.strategies import laid_out

TYPES = [np.int8, np.uint8, np.int32, np.float16, np.float32]
TYPES += [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


def random_bits(rng, shape, dtype):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    return rng.integers(256, size=size, dtype=np.uint8).view(dtype).reshape(shape)


def check(data, indices, updates, axis):
    expected = data.copy()
    rows = indices if indices.ndim == 2 else enumerate(np.atleast_1d(indices))
    for (entry, start), window in zip(rows, np.moveaxis(updates, axis, 1), strict=True):
        np.moveaxis(expected, axis, 1)[entry, start : start + len(window)] = window
    assert ascend.scatter(data, indices, updates, axis) is data
    assert_same_bits(data, expected, any_nan=False)


@pytest.mark.parametrize("indices", [3, [3, 0], [[2, 1], [0, 3], [2, 2]]], ids=["0d", "1d", "2d"])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_and_rank_of_index(rng, dtype, index_type, indices):
    indices = np.array(indices, index_type)
    updates = random_bits(rng, (len(np.atleast_1d(indices)), 2, 2, 4), dtype)
    check(random_bits(rng, (3, 2, 5, 4), dtype), indices, updates, -2)


@pytest.mark.parametrize("layout", ["row_major", "column_major", "sliced", "reversed"])
@pytest.mark.parametrize("rank", [2, 5, 8])
def test_every_legal_axis_in_any_layout(rng, rank, layout):
    for axis in [*range(1 - rank, 0), *range(1, rank)]:
        shape = [2] * rank
        updates = laid_out(random_bits(rng, shape, np.int32), layout)
        shape[axis] = 5
        data = laid_out(random_bits(rng, shape, np.int32), layout)
        check(data, laid_out(np.array([3, 1]), layout), updates, axis)


def test_there_is_no_limit_on_indices_and_the_last_writer_wins(rng):
    count = 20_000  # 320 kB of indices, which no on-chip buffer holds.
    indices = rng.integers(3, size=(count, 2))
    check(np.ones((count, 5), np.int32), indices, random_bits(rng, (count, 3), np.int32), 1)


@pytest.mark.parametrize("reduce", ["update", "none", ""])
def test_every_reduce_overwrites(reduce):
    data = np.int32([[1, 2]])
    assert ascend.scatter(data, [1], [[5]], 1, reduce=reduce).tolist() == [[1, 5]]


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"data": None}, TypeError, "object"),
        ({"indices": None}, TypeError, "index"),
        ({"updates": None}, TypeError, "updates"),
        *(
            (
                {"data": ones(3, 2, 6, dtype=t), "updates": ones(2, 2, 2, dtype=t)},
                TypeError,
                "dtype",
            )
            for t in (np.complex64, np.float64, np.int64, np.int16, bool)
        ),
        ({"updates": ones(2, 2, 2, dtype=np.int32)}, TypeError, "updates has dtype"),
        ({"updates": ones(2, 2, 2, dtype=np.float16)}, TypeError, "updates has dtype"),
        ({"indices": np.int16([0, 1])}, TypeError, "int32, int64"),
        ({"indices": np.float32([0, 1])}, TypeError, "int32, int64"),
        ({"data": ones(3, 0, 6), "updates": ones(2, 0, 2)}, ValueError, "empty"),
        ({"updates": ones(2, 2, 0)}, ValueError, "empty"),
        ({"indices": [], "updates": ones(0, 2, 2)}, ValueError, "empty"),
        ({"updates": ones(2, 4)}, ValueError, "rank of data"),
        ({"data": ones(3), "updates": ones(2)}, ValueError, "rank 1"),
        ({"data": ones(*[2] * 9), "updates": ones(*[2] * 9)}, ValueError, "rank 9"),
        ({"indices": [[[0, 0]], [[1, 0]]]}, ValueError, "shape"),
        ({"indices": [[0, 0, 0], [1, 0, 0]]}, ValueError, "shape"),
        ({"indices": 0}, ValueError, "0-d"),
        ({"indices": [0, 0, 0]}, ValueError, "3 entries"),
        ({"indices": [0] * 4, "updates": ones(4, 2, 2)}, ValueError, "only 3"),
        ({"indices": [[0, 0]] * 4, "updates": ones(4, 2, 2)}, ValueError, "only 3"),
        ({"updates": ones(2, 1, 2)}, ValueError, "may differ only"),
        ({"axis": 1}, ValueError, "may differ only"),
        ({"updates": ones(2, 2, 7)}, ValueError, "window"),
        *(({"axis": axis}, ValueError, "axis") for axis in (0, -3, 3, -4)),
        ({"reduce": "add"}, ValueError, "reduce"),
        ({"indices": [0, 5]}, IndexError, r"\[1\] is 5"),
        ({"indices": [0, -1]}, IndexError, r"\[1\] is -1"),
        ({"indices": [[0, 0], [3, 0]]}, IndexError, r"\[1, 0\] is 3"),
        ({"indices": [[0, 0], [-1, 0]]}, IndexError, r"\[1, 0\] is -1"),
    ],
)
def test_a_broken_constraint_is_refused_before_writing(change, error, cause):
    data = 2 * ones(3, 2, 6)
    arguments = {"data": data, "indices": [0, 4], "updates": ones(2, 2, 2), "axis": -1}
    with pytest.raises(error, match=f"^ascend.scatter: .*{cause}"):
        ascend.scatter(**arguments | change)
    assert (data == 2).all()
