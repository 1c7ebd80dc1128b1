"""What arguments may be, and how they convert."""

import array
import datetime as dt
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import strew
from support import assert_same_bits
from support.strategies import laid_out

BFLOAT16, FLOAT8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn


def put(dtype, updates):
    return strew.scatter(np.zeros(2, dtype), np.array([0, 1]), updates, "set")


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int8", [-128, 127]),
        ("uint64", [2**64 - 1, 1]),
        ("int64", [2**53 + 1, 2.0]),
        ("int32", 3.0),
        ("int32", range(2)),
        ("uint8", np.int64(200)),
        ("uint8", True),
        ("bool", [1, False]),
        ("float32", 0.1),
        ("float32", 2**70),
        ("float16", [np.inf, np.nan]),
        ("complex64", [1, 2.5j]),
        (BFLOAT16, [0.1, 3]),
        (FLOAT8, [0.3, 448]),
        (ml_dtypes.int4, [-8, 7]),
        ("S4", [b"ab", b"abcd"]),
        (ml_dtypes.float8_e5m2, [np.inf, np.nan]),
        (ml_dtypes.float4_e2m1fn, [6.9, -6]),
        ("datetime64[D]", "2001-02-03"),
        ("datetime64[D]", ["NaT", "2001-02-03T00:00"]),
        ("datetime64[s]", dt.datetime(2001, 2, 3, 4)),
        ("timedelta64[s]", [3, 4]),
        ("timedelta64[s]", [dt.timedelta(days=1), np.timedelta64(2, "m")]),
    ],
    ids=str,
)
def test_scalars_and_lists_convert_by_value(dtype, value):
    expected = np.zeros(2, dtype)
    expected[0], expected[1] = value if isinstance(value, list | range) else (value, value)
    assert_same_bits(put(dtype, value), expected)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int8", 128),
        ("int8", [0, -129]),
        ("uint8", -1),
        ("uint32", 2**32),
        ("uint64", -1),
        ("uint8", np.int64(256)),
        ("int64", 2**63),
        ("int64", [-1, 2**63]),
        ("int64", 2.0**63),
        ("uint64", 2**64),
        ("bool", 2),
        ("float16", 70_000),
        ("float32", 1e300),
        ("float64", 10**400),
        (FLOAT8, 1000),
        (FLOAT8, np.inf),
        (ml_dtypes.float4_e2m1fn, 7.1),
        (ml_dtypes.float4_e2m1fn, np.nan),
        ("datetime64[D]", "2001-02-03T12"),
        ("timedelta64[s]", np.timedelta64(1500, "ms")),
        ("S2", b"abc"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_that_does_not_fit_is_refused(dtype, value):
    with pytest.raises(ValueError, match=r"^scatter: updates holds .* does not fit"):
        put(dtype, value)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("i4", 0.5), ("i4", [1, np.nan]), ("i4", np.inf), ("f4", 1j), ("f4", "1"), ("f4", None)],
)
def test_a_value_of_the_wrong_sort_is_refused(dtype, value):
    with pytest.raises(TypeError, match=r"^scatter: updates"):
        put(dtype, value)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("bool", "float16"),
        ("int8", BFLOAT16),
        ("uint8", "int16"),
        ("int16", "float32"),
        ("int32", "float64"),
        ("uint32", "int64"),
        ("float16", "float32"),
        (BFLOAT16, "float32"),
        (FLOAT8, "float16"),
        ("float32", "complex64"),
        (">f4", "float64"),
    ],
)
def test_an_array_converts_where_no_value_can_change(source, target):
    assert_same_bits(put(target, np.array([1, 0], source)), np.array([1, 0], target))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("float64", "float32"),
        ("int64", "float64"),
        ("int32", "float32"),
        ("int16", "float16"),
        ("int8", "uint64"),
        ("uint8", "int8"),
        ("uint8", "bool"),
        ("int8", FLOAT8),
        ("float16", BFLOAT16),
        (BFLOAT16, "float16"),
        ("float16", "int64"),
        ("complex64", "float64"),
        ("int64", "timedelta64[s]"),
        ("timedelta64[s]", "timedelta64[ns]"),
    ],
)
def test_any_other_array_must_be_cast(source, target):
    with pytest.raises(TypeError, match=r"^scatter: updates has dtype .* cast updates to"):
        put(target, np.zeros(2, source))


def test_a_broadcast_array_converts_without_being_written_out():
    x, index = np.zeros((2, 1000), np.float32), np.zeros(1000, int)
    updates = np.broadcast_to(np.int8(1), (1000, 1000))
    strew.scatter(x, 0, updates[0], "set")
    tracemalloc.start()
    result = strew.scatter(x, index, updates, "add")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result[0] == 1000).all()
    assert peak < updates.size


def test_an_empty_list_is_an_index():
    x = np.float32([1, 2])
    assert_same_bits(strew.scatter(x, [], [], "add"), x)
    assert_same_bits(strew.gather(x, []), np.float32([]))


@pytest.mark.parametrize("updates", [1, [], [1, 2, 3], np.ones((0, 3)), np.ones((0, 2, 3))])
def test_an_empty_list_holds_no_tuples(updates):
    x = np.arange(6.0).reshape(2, 3)
    assert_same_bits(strew.scatter_nd(x, [], updates, "add"), x)
    assert strew.gather_nd(x, []).shape == (0,)


@pytest.mark.parametrize("indices", [(), [[]], np.zeros(0, int)])
def test_an_empty_tuple_addresses_everything(indices):
    assert strew.scatter_nd(np.arange(2), indices, 1, "add").tolist() == [1, 2]


@pytest.mark.parametrize("index", [None, slice(1)])
def test_an_index_that_is_no_number_is_named(index):
    with pytest.raises(TypeError, match=f"^gather: the index holds a {type(index).__name__},"):
        strew.gather(np.zeros(2), index)


@pytest.mark.parametrize("dtype", ["int8", "uint64", "bool", "float16", "complex64"])
def test_the_element_type_is_always_an_accumulator(dtype):
    arguments = np.array([2048, 1]).astype(dtype), [0] * 4, 1, "add"
    expected = strew.scatter(*arguments, accumulator="element")
    assert_same_bits(strew.scatter(*arguments, accumulator=np.dtype(dtype)), expected)


def test_an_integer_accumulator_cannot_hold_floats():
    with pytest.raises(ValueError, match="accumulator"):
        strew.scatter(np.zeros(2), [0], 1, "add", accumulator=np.int64)


def test_whatever_numpy_reads_as_an_array_is_one():
    result = strew.scatter([1.0, 2.0], array.array("i", [1]), array.array("f", [0.5]), "add")
    assert_same_bits(result, np.float64([1, 2.5]))


@pytest.mark.parametrize("index", [1.0, [0.0], np.float32([0]), np.float64([]), "0", [None]])
def test_an_index_must_be_of_integers(index):
    x = np.zeros(2)
    with pytest.raises(TypeError, match=r"^gather: .*dtype"):
        strew.gather(x, index)
    with pytest.raises(TypeError, match=r"^at: .*dtype"):
        strew.at(x)[index].set(1)


@pytest.mark.parametrize("index", [True, [True, False], np.array([True, False])])
def test_a_mask_is_an_index_only_in_a_key(index):
    with pytest.raises(TypeError, match="dtype bool"):
        strew.scatter(np.zeros(2), index, 1, "set")


@pytest.mark.parametrize("index", [2**64, -(2**63) - 1, [0, 10**30], [-1, 2**63]])
def test_an_index_beyond_64_bits_is_refused(index):
    with pytest.raises(IndexError, match="does not fit"):
        strew.gather(np.zeros(2), index, bounds="drop")


def test_a_huge_index_is_neither_rounded_nor_negative():
    x = np.arange(10)
    assert strew.gather(x, [1, 2**64 - 1, 2**63 + 1], bounds="periodic").tolist() == [1, 5, 9]
    with pytest.raises(IndexError, match=str(2**64 - 1)):
        strew.gather(x, 2**64 - 1)


def test_inputs_of_the_other_byte_order_are_converted():
    def swapped(values, dtype):
        return np.array(values, np.dtype(dtype).newbyteorder())

    result = strew.scatter(swapped([1, 2], "f4"), swapped([1], "i4"), swapped([3], "f4"), "add")
    assert_same_bits(result, np.float32([1, 5]))


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        (np.frombuffer(bytes(16)), "read-only"),
        (np.zeros(2, np.dtype(float).newbyteorder()), "byte order"),
        (np.zeros(2, np.float32), "dtype"),
        (np.zeros(3), "shape"),
        (np.lib.stride_tricks.as_strided(np.zeros(1), (2,), (0,)), "overlap"),
        ([0.0, 0.0], "must be an array"),
    ],
)
def test_an_unusable_out_is_refused(out, cause):
    with pytest.raises(ValueError, match=f"^scatter: out .*{cause}"):
        strew.scatter(np.ones(2), np.array([0]), np.ones(1), "add", out=out)
    with pytest.raises(ValueError, match=f"^gather: out .*{cause}"):
        strew.gather(np.ones(2), np.array([0, 1]), out=out)
    assert not np.any(out)


def test_opaque_types_of_one_size_are_not_confused():
    x = np.zeros(2, "datetime64[s]")
    with pytest.raises(ValueError, match="dtype"):
        strew.gather(x, np.array([0, 1]), out=np.zeros(2, "S8"))


def test_a_subclass_is_written_in_place(tmp_path):
    x = np.memmap(tmp_path / "x", np.int32, "w+", shape=3)
    assert strew.scatter(x, [1], 5, "add", out=x) is x
    assert x.tolist() == [0, 5, 0]


@pytest.mark.parametrize("name", ["x", "index", "updates", "out"])
def test_a_masked_array_is_refused(name):
    arguments = {key: np.zeros(2, int) for key in ("x", "index", "updates", "out")}
    arguments[name] = np.ma.array(arguments[name], mask=[True, False])
    with pytest.raises(TypeError, match="masked"):
        strew.scatter(op="add", **arguments)


@pytest.mark.parametrize("dtype", [object, "O,i8", np.dtypes.StringDType(), "S3", "V32"], ids=str)
def test_references_and_odd_sizes_are_refused(dtype):
    x = np.zeros(2, dtype)
    with pytest.raises(TypeError, match="x has dtype"):
        strew.gather(x, [0])
    with pytest.raises(TypeError, match="x has dtype"):
        strew.scatter(x, np.array([0, 1]), x, "set")


@pytest.mark.parametrize(
    "dtype", [FLOAT8, ml_dtypes.float8_e5m2fnuz, "S2", "U1", "M8[ns]", "i4,f4", "V16"], ids=str
)
def test_any_other_type_can_be_set_and_gathered(rng, dtype):
    x, updates = np.frombuffer(rng.bytes(6 * np.dtype(dtype).itemsize), dtype).reshape(2, 3)
    expected = np.concatenate([updates[1:2], x[1:2], updates[2:]])
    assert_same_bits(strew.scatter(x, [2, 0, 2], updates, "set"), expected)
    assert_same_bits(strew.gather(x, [2, 0]), x[[2, 0]])
    with pytest.raises(TypeError, match="op add"):
        strew.scatter(x, [2, 0, 2], updates, "add")


def test_fill_value_converts_like_updates():
    x = np.int8([5])
    for fill, expected in ((None, 0), (-3, -3), (np.array(True), 1)):
        assert strew.gather(x, [0, 1], bounds="drop", fill_value=fill).tolist() == [5, expected]
    for fill, error in ((300, ValueError), ([1, 2], ValueError), (0.5, TypeError)):
        with pytest.raises(error, match="fill_value"):
            strew.gather(x, [0, 1], bounds="drop", fill_value=fill)


def test_a_result_has_the_memory_order_of_x():
    x = np.zeros((2, 3, 4))
    for view in (x, x.T, x.transpose(1, 2, 0)):
        assert strew.scatter(view, [0], 1, "add").strides == view.strides
    assert strew.gather(laid_out(x, "column_major"), [0, 1, 0]).flags.f_contiguous
    assert strew.scatter(np.broadcast_to(x[0], x.shape), [0], 1, "add").flags.c_contiguous
