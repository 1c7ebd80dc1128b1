"""The ops that only segments have, tuples of ops, `axis`, times and offsets."""

import math
import re

import ml_dtypes
import numpy as np
import pytest

import strew
from strew._internals import tuned
from support import COMPLEX, FLOATS, INTEGERS, assert_same_bits, oracle
from support.segment_cases import Case

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SEEDS = range(150)
BOOL = np.dtype(bool)
REALS = [*FLOATS, *INTEGERS, BOOL]
INT64_OPS = ("count", "argmin", "argmax")
MOMENTS = ("var", "std", "logsumexp")
OPS = ("sum", "prod", "min", "max", "mean", "first", "last", *INT64_OPS, *MOMENTS)
EMPTY = {"argmin": -1, "argmax": -1, "logsumexp": -math.inf}
TIMES = ["M8[D]", "M8[ns]", "m8[s]"]
reduce = strew.segment_reduce


def expected_of(case, op, dtype, fill, **options):
    expected = np.full((case.count, *case.rest), EMPTY.get(op, 0) if fill is None else fill, dtype)
    for place, positions, values in case.columns():
        if (found := oracle.statistic(op, positions, values, **options)) is not None:
            expected[place] = found
    return expected


@pytest.mark.parametrize("op", ["first", *INT64_OPS])
def test_picks_and_counts_match_the_oracle(op):
    for seed in SEEDS:
        case = Case(seed, REALS + ([] if op.startswith("arg") else COMPLEX))
        fill, nan = case.pick([None, 1]), case.pick(["propagate", "skip"])
        expected = expected_of(case, op, case.dtype if op == "first" else np.int64, fill, nan=nan)
        assert_same_bits(case.run(reduce, op, fill_value=fill, nan=nan), expected)


@pytest.mark.parametrize("op", MOMENTS)
def test_moments_are_as_good_as_float64_allows(op):
    for seed in SEEDS:
        case = Case(seed, REALS)
        fill = case.pick([None, 5])
        options = {"ddof": case.pick([0, 1, 3]), "nan": case.pick(["propagate", "skip"])}
        dtype = case.dtype if case.dtype in FLOATS else np.dtype(float)
        exact = expected_of(case, op, float, fill, **options)
        actual = case.run(reduce, op, fill_value=fill, **options)
        assert (actual.dtype, actual.shape) == (dtype, exact.shape)
        # Half a unit of the result's type, and a few of float64's.
        limits = ml_dtypes.finfo(dtype)
        exact = np.where(np.isinf(exact.astype(dtype)), exact * math.inf, exact)
        least = max(float(limits.smallest_subnormal), 1e-15 * (op == "logsumexp"))
        np.testing.assert_allclose(actual.astype(float), exact, limits.eps / 2.0 + 2e-15, least)


def test_a_tuple_gives_the_bits_of_each_call_on_the_reference_loop():
    for seed in SEEDS:
        case = Case(seed, REALS)
        ops = tuple(case.pick(OPS) for _ in range(case.pick([1, 2, 5])))
        options = {"ddof": case.pick([0, 1]), "nan": case.pick(["propagate", "skip"])}
        results = case.run(reduce, ops, **options)
        assert type(results) is tuple
        for op, result in zip(ops, results, strict=True):
            assert_same_bits(result, case.run(reduce, op, backend="reference", **options))


@pytest.mark.parametrize("op", OPS)
def test_values_match_numpy_in_float64(op, rng):
    data, ids = rng.uniform(0.5, 1.5, (3000, 3)), rng.integers(0, 40, 3000)
    rows = np.arange(len(ids))
    function = {
        "first": lambda own, axis: own[0],
        "last": lambda own, axis: own[-1],
        "count": np.count_nonzero,
        "logsumexp": np.logaddexp.reduce,
        "var": lambda own, axis: np.var(own, axis, ddof=1),
        "std": lambda own, axis: np.std(own, axis, ddof=1),
    }.get(op) or getattr(np, op)
    expected = [function(data[ids == i], axis=0) for i in range(40)]
    if op.startswith("arg"):
        expected = [rows[ids == i][places] for i, places in enumerate(expected)]
    np.testing.assert_allclose(reduce(data, ids, op, ddof=1), expected, rtol=1e-13)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 2.0**23), (np.float64, 2.0**52)])
def test_a_large_offset_costs_a_variance_no_accuracy(dtype, offset, rng):
    steps, ids = rng.integers(0, 4, 20_000), rng.integers(0, 3, 20_000)
    expected = [np.var(steps[ids == i]) for i in range(3)]
    np.testing.assert_allclose(reduce((offset + steps).astype(dtype), ids, "var"), expected, 1e-7)
    assert reduce(np.full(20_000, 0.1, dtype), ids, "std").tolist() == [0, 0, 0]


def test_too_few_values_give_nan_and_none_give_the_fill():
    assert_same_bits(reduce([1.0, 3, 7], [0, 0, 2], "var", ddof=1), np.array([2, 0, np.nan]))


def test_skipping_nans_does_not_hide_an_infinity():
    found = reduce([1, np.inf, np.nan, 1, 3], [0, 0, 1, 1, 1], ("var", "count"), nan="skip")
    assert_same_bits(found[0], np.array([np.nan, 1]))
    assert found[1].tolist() == [2, 2]


def test_logsumexp_at_the_ends_of_the_range():
    data = [-np.inf, -np.inf, np.inf, 1e308, np.nan, np.inf, 1e308, 1e308, -1e308, -np.inf]
    found = reduce(data, [0, 0, 1, 1, 2, 2, 3, 3, 4, 4], "logsumexp", num_segments=6)
    assert_same_bits(found, np.array([-np.inf, np.inf, np.nan, 1e308, -1e308, -np.inf]))


@pytest.mark.parametrize(
    "data",
    [
        np.array([1, np.nan, 2], ml_dtypes.float8_e4m3fn),
        np.array([np.inf, np.nan, 2], ml_dtypes.float8_e5m2),
        np.array([1, complex(0, np.nan), 2], np.complex64),
        np.array([1, complex(np.nan, 0), 2]),
        np.array([1, "NaT", 2], "m8[s]"),
    ],
    ids=lambda data: str(data.dtype),
)
def test_every_kind_of_nan_is_skipped(data):
    counts, firsts = reduce(data, [0, 1, 1], ("count", "first"), nan="skip")
    assert counts.tolist() == [1, 1]
    assert_same_bits(firsts, data[[0, 2]])


@pytest.mark.parametrize("dtype", ["S1", "S2", "U1", "i4,f4", "U4"])
def test_first_takes_what_set_takes(dtype, rng):
    size = np.dtype(dtype).itemsize
    data = rng.integers(0, 256, (500, 3 * size), np.uint8).view(dtype)
    ids = rng.integers(0, 9, 500)
    places = np.unique(ids, return_index=True)[1]
    with tuned(threads=3, eager_threads=True):
        assert reduce(data, ids, "first").tobytes() == data[places].tobytes()
        assert reduce(data[:, 0], ids, "first").tobytes() == data[places, 0].tobytes()


@pytest.mark.parametrize(
    ("dtype", "expected"), [("u1", "f8"), ("?", "f8"), ("i8", "f8"), ("f2", "f2"), ("f4", "f4")]
)
def test_result_types(dtype, expected):
    results = reduce(np.ones(2, dtype), [0, 0], (*MOMENTS, *INT64_OPS))
    assert [result.dtype for result in results] == [np.dtype(expected)] * 3 + [np.int64] * 3


def test_one_dtype_or_fill_leaves_out_counts_and_positions():
    ops, call = ("mean", "count", "argmax"), {"num_segments": 2}
    means, counts, places = reduce([1, 2], [0, 0], ops, dtype="f4", fill_value=np.nan, **call)
    assert_same_bits(means, np.float32([1.5, np.nan]))
    assert_same_bits(counts, np.int64([2, 0]))
    assert_same_bits(places, np.int64([1, -1]))
    each = reduce([1, 2], [0, 0], ops, dtype=("f2", None, None), fill_value=(None, 8, 9), **call)
    assert [part.tolist() for part in each] == [[1.5, 0], [2, 8], [1, 9]]
    assert each[0].dtype == np.float16


def test_outputs_may_be_columns_or_overlap_the_inputs():
    table = np.full((3, 2), 9.0)
    lowest, counts, highest = reduce(
        [4.0, 1, 2], [0, 0, 1], ["min", "count", "max"], out=(table[:, 0], None, table[:, 1])
    )
    assert lowest.base is highest.base is table
    assert (table.tolist(), counts.tolist()) == ([[1, 4], [2, 2], [0, 0]], [2, 1, 0])

    data, ids = np.array([1.0, 3, 7]), np.array([2, 2, 0])
    reduce(data, ids, ("count", "sum", "var"), out=(ids, data, table[:, 0]))
    assert (ids.tolist(), data.tolist(), table[:, 0].tolist()) == ([1, 0, 2], [7, 0, 4], [0, 0, 1])


@pytest.mark.parametrize("op", OPS)
def test_out_may_be_an_input(op):
    data, ids = np.array([1.0, 3, 7, 2]), np.array([2, 2, 0, 2])
    expected = reduce(data, ids, op, num_segments=4)
    assert_same_bits(reduce(data, ids, op, out=ids if op in INT64_OPS else data), expected)


@pytest.mark.parametrize("ops", [OPS, *((op,) for op in OPS)], ids=str)
def test_a_refused_id_leaves_every_output_as_it_was(ops):
    outs = tuple(np.full(2, 7, np.int64 if op in INT64_OPS else float) for op in ops)
    with pytest.raises(IndexError, match=r"segment_reduce: ids\[2\] is 2"):
        reduce(np.float32([1, 2, 3]), [0, 1, 2], ops, out=outs)
    assert all(out.tolist() == [7, 7] for out in outs)


DAYS = np.array([1, 2], "M8[D]")


@pytest.mark.parametrize(
    ("data", "op", "options", "error", "message"),
    [
        ([1j, 2], "var", {}, TypeError, "op var is not defined on complex128"),
        ([1j, 2], "argmax", {}, TypeError, "op argmax is not defined on complex128"),
        ([1.0, 2], ("sum", "xor"), {}, TypeError, "op xor is not defined on float64"),
        (DAYS, ("min", "std"), {}, TypeError, "op std is not defined on datetimes and timedeltas"),
        (DAYS, "min", {"dtype": "M8[s]"}, TypeError, "is not converted"),
        ([1, 2], "std", {"dtype": "i8"}, TypeError, "op std gives floats, but .* int64"),
        ([1.0, 2], "var", {"ddof": -1}, ValueError, "ddof is -1, but cannot be negative"),
        ([1.0, 2], "var", {"ddof": 0.5}, TypeError, "ddof is 0.5, but must be an integer"),
        ([1.0, 2], "var", {"accumulator": "exact"}, ValueError, "always works in float64"),
        ([1.0, 2], "count", {"out": np.zeros(2)}, ValueError, "out has dtype float64"),
        (["a", "b"], "count", {"nan": "skip"}, TypeError, "cannot tell a NaN"),
        ([1.0, 2], (), {}, ValueError, "no op was given"),
        ([1.0, 2], ("sum", None), {}, ValueError, "an op is None, but must be a string"),
        ([1.0, 2], ("sum", "median"), {}, ValueError, 'unknown op "median"'),
        ([1.0, 2], ("sum", "sub"), {}, ValueError, "op sub needs a value to start from"),
        ([1.0, 2], ("min", "max"), {"out": np.zeros(2)}, TypeError, "needs a tuple as out"),
        ([1.0, 2], ("min", "max"), {"fill_value": (1,)}, ValueError, "2 ops, but fill_value has 1"),
        ([1.0, 2], ("min", "max"), {"out": (np.zeros(2),) * 2}, ValueError, "0 and 1 overlap"),
        ([1.0, 2], ("min", "max"), {"out": (np.zeros(2), np.zeros(3))}, ValueError, "of shape"),
        ([1.0, 2], "sum", {"axis": 1}, ValueError, "axis"),
        (np.ones((2, 3)), "std", {"axis": -1}, ValueError, "from axis 1 on must begin with"),
    ],
)
def test_refusals_name_their_cause(data, op, options, error, message):
    with pytest.raises(error, match=f"^segment_reduce: .*{message}"):
        reduce(data, [0, 1], op, **options)


@pytest.mark.parametrize("op", ["first", *INT64_OPS, *MOMENTS])
def test_other_functions_refuse_the_ops_of_segments(op):
    x = np.ones(2)
    for call in (
        lambda: strew.scatter(x, [0, 1], x, op, include_self=False, out=x),
        lambda: strew.gather_scatter(x, [0, 1], [0, 1], op),
    ):
        with pytest.raises(ValueError, match=f"op {op} is only for segment_reduce"):
            call()


@pytest.mark.parametrize(("spelling", "op"), [("sum", "add"), ("prod", "mul"), ("last", "set")])
def test_other_spellings(spelling, op):
    x, ids = np.uint8([200, 100, 3]), [1, 1, 0]
    dims = {"inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0], "index_vector_dim": 1}
    for call in (
        lambda op: reduce(x, ids, op),
        lambda op: strew.scatter(x, ids, x, op),
        lambda op: strew.scatter_nd(x, [[1]], 3, op),
        lambda op: strew.scatter_elements(x, ids, x, op),
        lambda op: strew.gather_scatter(x, ids, ids, op),
        lambda op: strew.dialects.stablehlo.scatter(x, ids, x, op, **dims),
        lambda op: strew.compare(x, ids, x, op=op).runs[0].result,
    ):
        assert_same_bits(call(spelling), call(op))
    assert strew.explain(strew.scatter, x, ids, x, spelling).op == op


WITH_AXIS = {
    **{op: lambda *a, op=op, **options: reduce(*a, op, **options) for op in OPS},
    "tuple": lambda *a, **options: np.stack(reduce(*a, ("mean", "std"), **options), -1)[..., 1],
    "segment_argmax": strew.segment_argmax,
    "segment_argmin": strew.segment_argmin,
    "segment_softmax": strew.segment_softmax,
    "segment_log_softmax": strew.segment_log_softmax,
}


@pytest.mark.parametrize("name", WITH_AXIS)
@pytest.mark.parametrize("shape", [(), (7,), (3, 4)], ids=str)
def test_axis_says_where_the_ids_begin(name, shape, rng):
    function, ids = WITH_AXIS[name], rng.integers(0, 4, shape)
    data = rng.normal(size=(*shape, 2, 5)).astype(np.float32)
    expected = function(data, ids)
    spanned = len(shape) if "softmax" in name else 1
    for axis in (1, 2):
        moved = np.moveaxis(data, range(len(shape)), range(axis, axis + len(shape))).copy()
        wanted = np.moveaxis(expected, range(spanned), range(axis, axis + spanned))
        assert_same_bits(function(moved, ids, axis=axis), wanted)
        if axis < moved.ndim:
            plan = strew.plan(ids, int(ids.max()) + 1)
            assert_same_bits(function(moved, plan, axis=axis - moved.ndim), wanted)


def test_calls_that_differ_only_in_axis_or_op_are_told_apart():
    data, ids = np.array([[1.0, 2], [4, 8]]), np.array([1, 1])
    for _ in range(2):
        assert reduce(data, ids, "sum", axis=0).tolist() == [[0, 0], [5, 10]]
        assert reduce(data, ids, "sum", axis=1).tolist() == [[0, 3], [0, 12]]
        assert reduce(data.copy(), ids.copy(), "std").tolist() == [[0, 0], [1.5, 3]]
        assert reduce(data * 2, ids.copy(), "std").tolist() == [[0, 0], [3, 6]]


def draw_times(rng, shape, dtype):
    ticks = rng.choice([-(2**63), 1 - 2**63, -5, 0, 3, 2**63 - 1], shape, p=[0.1, *[0.18] * 5])
    return ticks.view(dtype)


@pytest.mark.parametrize("dtype", TIMES)
@pytest.mark.parametrize("nan", ["propagate", "skip"])
@pytest.mark.parametrize("width", [1, 11])
def test_times_scatter_with_nat_as_nan(dtype, nan, width, rng):
    x, updates = draw_times(rng, (30, width), dtype), draw_times(rng, (80, width), dtype)
    ids = rng.integers(0, 30, 80)
    writes = [((ids[i], j), updates[i, j]) for i, j in np.ndindex(updates.shape)]
    for op, include_self in [
        ("min", True),
        ("max", True),
        ("min", False),
        ("max", False),
        ("set", True),
    ]:
        expected = oracle.fold(x, writes, op, include_self=include_self, nan=nan)
        with tuned(threads=2, eager_threads=True):
            actual = strew.scatter(x, ids, updates, op, include_self=include_self, nan=nan)
        assert (actual.dtype, actual.tobytes()) == (expected.dtype, expected.tobytes())


@pytest.mark.parametrize("dtype", TIMES)
@pytest.mark.parametrize("nan", ["propagate", "skip"])
def test_an_empty_segment_of_times_is_nat(dtype, nan, rng):
    data, ids = draw_times(rng, 90, dtype), rng.integers(0, 40, 90)
    ops = ("min", "max", "first", "last", "argmin", "argmax")
    together = reduce(data, ids, ops, num_segments=41, nan=nan)
    for op, joint in zip(ops, together, strict=True):
        expected = np.full(41, -1) if op in INT64_OPS else np.full(41, "NaT", dtype)
        for segment in range(41):
            places = np.flatnonzero(ids == segment)[:: -1 if op == "last" else 1]
            finder = {"min": "argmin", "max": "argmax", "last": "first"}.get(op, op)
            if (found := oracle.statistic(finder, places, data[places], nan=nan)) is not None:
                expected[segment] = data[found] if op in ("min", "max") else found
        alone = reduce(data, ids, op, num_segments=41, nan=nan)
        assert alone.dtype == joint.dtype == expected.dtype
        assert alone.tobytes() == joint.tobytes() == expected.tobytes()


def test_messages_of_times_start_from_nat_unless_zeros_are_asked_for():
    call = (np.array([5, -3], "m8[s]"), [1], [0], "max")
    assert strew.gather_scatter(*call).astype(str).tolist() == ["-3 seconds", "NaT"]
    assert strew.gather_scatter(*call, include_self=True).view(np.int64).tolist() == [0, 0]


def test_numpys_dialect_takes_times_only_where_nat_wins():
    ours, theirs = np.array([[4, "NaT", 1]] * 2, "m8[s]")
    call = ([0, 1, 2], np.array([7, 7, "NaT"], "m8[s]"))
    strew.dialects.numpy.maximum.at(ours, *call)
    np.maximum.at(theirs, *call)
    assert ours.tobytes() == theirs.tobytes()
    with pytest.raises(TypeError, match="takes no datetimes"):
        strew.dialects.numpy.fmax.at(ours, *call)


@pytest.mark.parametrize("op", ["first", "last", "max"])
@pytest.mark.parametrize("dtype", [np.float32, "M8[D]"])
def test_verify_finds_a_wrong_pick(op, dtype):
    data, ids = np.array([1, 9, 4, 5]).astype(dtype), [0, 0, 0, 1]
    right = reduce(data, ids, op)
    assert strew.verify(right, reduce, data, ids, op).verdict == "identical"
    found = strew.verify(right[::-1], reduce, data, ids, op)
    assert (found.verdict, found.counts["wrong"]) == ("wrong", 2)


@pytest.mark.parametrize("dtype", [*INTEGERS, list])
def test_offsets_stand_for_sorted_ids(dtype, rng):
    lengths = rng.integers(0, 5, 20)
    offsets, ids = np.cumsum([0, *lengths]), np.repeat(np.arange(20), lengths)
    given = offsets.tolist() if dtype is list else np.repeat(offsets.astype(dtype), 2)[::2]
    plan, data = strew.plan_from_offsets(given), rng.normal(size=(len(ids), 3))
    assert (plan.size, plan.shape, plan.dtype) == (20, ids.shape, np.int64)
    assert strew.gather(np.arange(20), plan).tolist() == ids.tolist()
    assert_same_bits(strew.segment_softmax(data, plan), strew.segment_softmax(data, ids))
    for op in OPS:
        assert_same_bits(reduce(data, plan, op), reduce(data, ids, op, num_segments=20))


def test_offsets_of_nothing():
    assert reduce(np.ones(0), strew.plan_from_offsets([0]), "sum").tolist() == []
    assert reduce(np.ones(0), strew.plan_from_offsets([0, 0]), "count").tolist() == [0]


@pytest.mark.parametrize(
    ("offsets", "error", "message"),
    [
        ([1, 2], IndexError, "offsets[0] is 1, but the first segment must start at 0"),
        ([0, 3, 2, 10**15], IndexError, "offsets[2] is 2, but the entry before it is 3"),
        ([0, -1], IndexError, "offsets[1] is -1, but the entry before it is 0"),
        (np.uint64([0, 2**63]), IndexError, f"offsets[1] is {2**63}, but"),
        ([0.0, 1.0], TypeError, "offsets have dtype float64, but must be integers"),
        ([], ValueError, "offsets have shape [0], but must be 1-D"),
        ([[0, 1]], ValueError, "offsets have shape [1, 2], but must be 1-D"),
    ],
)
def test_bad_offsets_are_refused(offsets, error, message):
    with pytest.raises(error, match=f"^plan_from_offsets: {re.escape(message)}"):
        strew.plan_from_offsets(offsets)


@pytest.mark.parametrize("name", WITH_AXIS)
@pytest.mark.parametrize("rows", [3, 5])
def test_offsets_must_end_where_the_data_does(name, rows):
    with pytest.raises(ValueError, match=f"the offsets end at 4, but data has {rows} rows"):
        WITH_AXIS[name](np.ones((rows, 2)), strew.plan_from_offsets([0, 1, 4]))


@pytest.mark.parametrize(("end", "error"), [(2**55, MemoryError), (2**62, ValueError)])
def test_a_last_offset_beyond_all_memory_is_named(end, error):
    with pytest.raises(error, match=f"plan_from_offsets: the offsets end at {end}: "):
        strew.plan_from_offsets([0, end])


@pytest.mark.parametrize("function", [strew.segment_softmax, strew.segment_log_softmax])
def test_a_float16_softmax_can_work_in_float64(function, rng):
    data, ids = rng.normal(size=200).astype(np.float16), rng.integers(0, 7, 200)
    expected = function(data.astype(float), ids).astype(np.float16)
    assert_same_bits(function(data, ids, accumulator="float64"), expected)
