"""A segment's sum, product and mean have the types of NumPy's, unless the caller names another."""

import itertools

import numpy as np
import pytest

import strew
from support import COMPLEX, FLOATS, INTEGERS, assert_same_bits, random_values

KINDS = [[np.dtype(bool)], INTEGERS, FLOATS, COMPLEX]
KIND_OF = {dtype: kind for kind, dtypes in enumerate(KINDS) for dtype in dtypes}


@pytest.mark.parametrize(
    ("data", "op", "expected"),
    [
        ([True, True, False], "add", np.int64([2])),
        (np.uint8([200, 100]), "add", np.uint64([300])),
        (np.int8([-100, 100]), "mul", np.int64([-10_000])),
        ([1, 2], "mean", np.float64([1.5])),
        ([True, False], "mean", np.float64([0.5])),
        (np.uint8([200, 100]), "max", np.uint8([200])),
        (np.float16([1, 2]), "mean", np.float16([1.5])),
    ],
)
def test_bools_and_integers_neither_wrap_nor_floor(data, op, expected):
    ids = [0] * len(data)
    assert_same_bits(strew.segment_reduce(data, ids, op), expected)
    if op == "add":
        assert_same_bits(strew.coalesce(data, ids)[1], expected)


def test_a_scatter_keeps_the_type_of_x():
    x = np.uint8([200])
    assert_same_bits(strew.scatter(x, [0], [100], "add"), np.uint8([44]))
    assert_same_bits(strew.gather_scatter(x, [0, 0], [0, 0], "add"), np.uint8([144]))


def test_dtype_and_out_name_another_type():
    data, ids = np.uint8([200, 100]), [1, 1]
    assert_same_bits(strew.segment_reduce(data, ids, "add", dtype=np.uint8), np.uint8([0, 44]))
    assert_same_bits(strew.segment_reduce(data, ids, "mean", dtype="int32"), np.int32([0, 150]))
    assert_same_bits(strew.coalesce(data, ids, dtype=float)[1], np.float64([300]))
    out = np.empty(2, np.int16)
    assert strew.segment_reduce(data, ids, "add", out=out, fill_value=-1).tolist() == [-1, 300]
    with pytest.raises(ValueError, match=r"out has dtype int16, but the result has int32"):
        strew.segment_reduce(data, ids, "add", out=out, dtype=np.int32)


def test_fill_value_has_the_type_of_the_result():
    means = strew.segment_reduce([1, 2], [1, 1], "mean", fill_value=np.nan)
    assert_same_bits(means, np.array([np.nan, 1.5]))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("source", KIND_OF, ids=str)
def test_data_is_converted_as_numpy_converts_it(rng, source):
    values = random_values(rng, (600, 3), source)
    layouts = (values, values[::-1, ::2], np.broadcast_to(values[0], values.shape))
    for dtype, data in itertools.product(KIND_OF, layouts):
        call = (data, np.arange(600), "set")
        if KIND_OF[dtype] < KIND_OF[source]:
            with pytest.raises(TypeError, match=f"{source}, which is not converted.*{dtype}"):
                strew.segment_reduce(*call, dtype=dtype)
        elif "bfloat16" in (source.name, dtype.name):
            # ml_dtypes casts by way of float32.
            exact = data.astype(np.float32) if source.kind != "c" else data
            converted = strew.segment_reduce(exact, *call[1:], dtype=dtype)
            assert_same_bits(converted, exact.astype(dtype))
        else:
            assert_same_bits(strew.segment_reduce(*call, dtype=dtype), data.astype(dtype))


def test_an_out_that_would_lose_the_fractions_is_refused():
    out = np.full(1, 9)
    with pytest.raises(ValueError, match=r"out has dtype int64, but the result has float64"):
        strew.segment_reduce([0.5], [0], "add", out=out)
    assert out.tolist() == [9]


@pytest.mark.parametrize(
    ("data", "op", "dtype"),
    [
        (np.float64([1e8 + 1, -1e8]), "add", np.float32),
        (np.int64([200, 2]), "mean", np.int8),
        (np.int32([70000, -69990]), "add", np.float16),
        (np.int64([300, 100]), "max", np.int8),
    ],
)
def test_an_out_that_would_spoil_the_terms_needs_dtype(data, op, dtype):
    out = np.full(1, 9, dtype)
    with pytest.raises(ValueError, match=f"out has dtype {out.dtype}.*{data.dtype}.*pass dtype="):
        strew.segment_reduce(data, [0, 0], op, out=out)
    assert out.tolist() == [9]
    strew.segment_reduce(data, [0, 0], op, out=out, dtype=dtype)
    assert_same_bits(out, strew.segment_reduce(data, [0, 0], op, dtype=dtype))


def test_integers_are_summed_into_a_narrower_out():
    data, ids = np.int64([300, -299]), [0, 0]
    assert strew.segment_reduce(data, ids, "add", out=np.empty(1, np.int8)).tolist() == [1]
    assert strew.segment_reduce(data, ids, "mean", out=np.empty(1, np.float32)).tolist() == [0.5]


def test_types_that_are_only_copied_are_not_converted():
    times = np.array([5], "datetime64[s]")
    assert_same_bits(strew.segment_reduce(times, [0], "set", dtype=times.dtype), times)
    for dtype in ("datetime64[ms]", np.int64):
        with pytest.raises(TypeError, match="not converted"):
            strew.segment_reduce(times, [0], "set", dtype=dtype)


def test_a_bad_id_leaves_a_converted_out_as_it_was():
    out = np.full(1, 9.0)
    with pytest.raises(IndexError):
        strew.segment_reduce([1, 2], [0, 1], "add", out=out)
    assert out.tolist() == [9]
