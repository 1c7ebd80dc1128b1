"""The segment functions against plain loops and 50-digit arithmetic."""

import decimal
import hashlib
import itertools
from fractions import Fraction
from functools import partial

import ml_dtypes
import numpy as np
import pytest

import strew
from strew._internals import available_isas, tuned
from strew.dialects import torch_scatter
from support import COMPLEX, FLOATS, INTEGERS, assert_same_bits, oracle, random_values
from support.segment_cases import Case

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SEEDS = range(250)
BOOL = np.dtype(bool)
POSITIONS = [strew.segment_argmax, strew.segment_argmin]
SOFTMAXES = [strew.segment_softmax, strew.segment_log_softmax]


def add(data, ids, **options):
    return strew.segment_reduce(data, ids, "add", **options)


EVERY = [add, *POSITIONS, *SOFTMAXES, strew.coalesce]


def first_extreme(values, op, nan):
    """Return an index into `values`, or None."""
    numbers = [i for i, value in enumerate(values) if value == value]
    if nan == "propagate" and len(numbers) < len(values):
        return min(set(range(len(values))) - set(numbers))
    best = max if op == "max" else min
    return best(numbers, key=lambda i: (values[i], not np.signbit(values[i])), default=None)


def result_type(op, dtype):
    function = {"add": np.sum, "mul": np.prod, "mean": np.mean}.get(op)
    return function(np.ones(1, dtype)).dtype if function and dtype.kind in "biu" else dtype


def fold(values, op, dtype, accumulator="auto"):
    running = dtype.type
    if accumulator == "auto" and dtype in FLOATS:
        running = np.float64 if op == "mean" else np.float32 if dtype.itemsize == 2 else running
    if op == "set":
        return values[-1]
    total = running(values[0])
    for value in values[1:]:
        total = total * running(value) if op == "mul" else total + running(value)
    return oracle.round_once(float(total) / len(values), dtype) if op == "mean" else total


@pytest.mark.parametrize("op", ["set", "add", "mul", "mean", "min", "max"])
def test_reduce_folds_each_segment_in_order(op):
    for seed in SEEDS:
        case = Case(seed, [*FLOATS, *INTEGERS, BOOL, *(COMPLEX if op in ("set", "add") else [])])
        fill, nan = (
            case.pick([None, 1 if case.dtype == BOOL else 5]),
            case.pick(["propagate", "skip"]),
        )
        accumulator, dtype = case.pick(["auto", "element"]), result_type(op, case.dtype)
        expected = np.full((case.count, *case.rest), fill or int(op == "mul"), dtype)
        for place, _, values in case.columns():
            if op in ("min", "max"):
                if (winner := first_extreme(values, op, nan)) is not None:
                    expected[place] = values[winner]
            elif kept := [value for value in values if nan == "propagate" or value == value]:
                expected[place] = fold(kept, op, dtype, accumulator)
        actual = case.run(
            strew.segment_reduce, op, fill_value=fill, nan=nan, accumulator=accumulator
        )
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("nan", ["propagate", "skip"])
@pytest.mark.parametrize("op", ["min", "max"])
def test_positions_are_those_of_the_first_extreme(op, nan):
    for seed in SEEDS:
        case = Case(seed, [*FLOATS, *FLOATS, *INTEGERS, np.dtype(bool)])
        expected = np.full((case.count, *case.rest), -1)
        for place, positions, values in case.columns():
            if (winner := first_extreme(values, op, nan)) is not None:
                expected[place] = positions[winner]
        assert_same_bits(case.run(getattr(strew, f"segment_arg{op}"), nan=nan), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_ends_of_an_integer_type_have_positions(dtype):
    data = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    for function in POSITIONS:
        assert function(data, [2, 0]).tolist() == [1, -1, 0]


def test_coalesce_gives_the_segments_that_are_not_empty():
    for seed in SEEDS:
        case = Case(seed, FLOATS + INTEGERS + COMPLEX)
        accumulator = case.pick(["auto", "element"])
        sums = np.zeros((case.count, *case.rest), result_type("add", case.dtype))
        for place, _, values in case.columns():
            if values:
                sums[place] = fold(values, "add", sums.dtype, accumulator)
        present = np.flatnonzero([len(positions) for positions in case.members])
        unique, actual = case.run(strew.coalesce, accumulator=accumulator)
        assert_same_bits(unique, present.astype(case.ids.dtype))
        assert_same_bits(actual, sums[present])


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.uint64])
def test_coalesce_sorts_ids_of_any_size(rng, dtype, threads):
    pool = rng.integers(0, np.iinfo(dtype).max, 3000, dtype, endpoint=True)
    ids = rng.choice(np.append(pool, dtype(np.iinfo(dtype).max)), 50_000)
    data = random_values(rng, ids.shape, np.float32)
    expected, inverse = np.unique(ids, return_inverse=True)
    sums = np.zeros(expected.size, np.float32)
    np.add.at(sums, inverse, data)
    with tuned(eager_threads=True):
        unique, actual = strew.coalesce(data, ids, threads=threads)
    assert_same_bits(unique, expected)
    assert_same_bits(actual, sums)


def spread_ids(rng, kind, count):
    """Return ids that are ranked by a table, by one level of the sort, or by many."""
    return {
        "small": lambda: rng.integers(0, count // 10 + 1, count),
        "far from 0": lambda: 2**40 - 100 + rng.integers(0, 3 * count, count),
        "beyond a sample": lambda: np.append(rng.integers(0, 50, count - 1), 2 * count),
        "skewed": lambda: rng.zipf(1.2, count),
        "sparse": lambda: rng.integers(0, 40 * count, count),
        "hashes": lambda: rng.integers(0, 2**60, count),
        "few hashes": lambda: rng.choice(rng.integers(0, 2**62, 50), count),
        "every magnitude": lambda: rng.integers(0, 2**62, count) >> rng.integers(0, 62, count),
        "one outlier": lambda: np.append(rng.integers(0, 500, count - 1), 2**62),
        "falling": lambda: np.arange(count)[::-1] ** 3,
        "equal": lambda: np.full(count, 2**50),
    }[kind]()


@pytest.mark.parametrize("isa", available_isas())
@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize(
    "kind",
    [
        *("small", "far from 0", "sparse", "hashes", "few hashes"),
        *("beyond a sample", "skewed", "every magnitude", "one outlier", "falling", "equal"),
    ],
)
def test_coalesce_ranks_ids_of_any_spread(rng, kind, threads, isa):
    for count, padding in [(1, 0), (20, 0.5), (700, 0), (700, 1), (30_000, 0), (30_000, 0.2)]:
        ids = np.where(rng.random(count) < padding, -1, spread_ids(rng, kind, count))
        data = random_values(rng, count, np.float32)
        expected, inverse = np.unique(ids[ids >= 0], return_inverse=True)
        sums = np.zeros(expected.size, np.float32)
        np.add.at(sums, inverse, data[ids >= 0])
        with tuned(isa=isa, eager_threads=True):
            unique, actual = strew.coalesce(data, ids, negative="drop", threads=threads)
        assert_same_bits(unique, expected)
        assert_same_bits(actual, sums)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("width", [1, 100])
@pytest.mark.parametrize("negative", ["drop", "from_end"])
@pytest.mark.parametrize("bounds", ["drop", "clamp"])
def test_coalesce_applies_its_policies_to_small_ids(rng, bounds, negative, width, dtype):
    """Narrow data is summed by the ids themselves, and wide data by their ranks."""
    ids = (rng.integers(-3, 40, 3000) * 3).astype(dtype)
    data = random_values(rng, (ids.size, width), np.float32)
    policies = {"num_segments": 100, "negative": negative, "bounds": bounds}
    present = np.flatnonzero(add(np.ones(ids.size), ids, backend="reference", **policies))
    for view in (ids, np.repeat(ids, 2)[::2]):
        unique, sums = strew.coalesce(data, view, **policies)
        assert_same_bits(unique, present.astype(dtype))
        assert_same_bits(sums, add(data, ids, backend="reference", **policies)[present])


def test_coalesce_ranks_the_largest_unsigned_ids():
    unique, sums = strew.coalesce([1, 2, 4], np.uint64([2**64 - 1, 2**64 - 3, 2**64 - 1]))
    assert (unique.tolist(), sums.tolist()) == ([2**64 - 3, 2**64 - 1], [2, 5])


def test_coalesce_refuses_an_id_that_its_dtype_cannot_hold():
    with pytest.raises(TypeError, match="stands for 299"):
        strew.coalesce([1], np.int8([-1]), num_segments=300, negative="from_end")


def exact_softmax(values, log):
    with decimal.localcontext(prec=50):
        numbers = [decimal.Decimal(float(value)) for value in values]
        shifted = [number - max(numbers) for number in numbers]
        total = sum(number.exp() for number in shifted)
        return [(x - total.ln() if log else x.exp() / total, x) for x in shifted]


@pytest.mark.parametrize("log", [False, True])
def test_softmax_is_as_accurate_as_its_steps_allow(log):
    for seed in SEEDS:
        case = Case(seed, FLOATS, odd=False)
        accumulator = case.pick(["auto", "float64"]) if case.dtype == np.float32 else "auto"
        step = 2.0**-53 if "float64" in (case.dtype.name, accumulator) else 2.0**-24
        limits, fill = ml_dtypes.finfo(case.dtype), case.pick([None, 5])
        actual = case.run(SOFTMAXES[log], fill_value=fill, accumulator=accumulator)
        assert (actual.shape, actual.dtype) == (case.data.shape, case.dtype)
        rows = actual.reshape(case.rows.shape)
        for (_, *at), positions, values in case.columns():
            results = exact_softmax(values, log)
            for position, (exact, shifted) in zip(positions, results, strict=True):
                # The subtraction's error grows through exp; each term of the sum adds one more.
                working = step * (abs(float(shifted)) + len(values) + 4)
                working *= 1 if log else float(exact)
                final = float(limits.eps) / 2 * abs(float(exact)) + float(limits.smallest_subnormal)
                error = abs(Fraction(float(rows[(position, *at)])) - Fraction(exact))
                assert error <= working + final, seed
        skipped = sorted(set(range(len(rows))).difference(*case.members))
        assert (rows[skipped] == (fill or (-np.inf if log else 0))).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_keeps_infinities_and_nans_within_their_segment(dtype):
    inf, nan, big = np.inf, np.nan, float(ml_dtypes.finfo(dtype).max)
    data = np.array([3, -inf, nan, 1, inf, 1, -inf, -inf, big, -big, -big, -big, nan], dtype)
    ids = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 6, 6, -1]
    expected = np.array([1, 0, *[nan] * 6, 1, 0, 0.5, 0.5, 0])
    assert_same_bits(strew.segment_softmax(data, ids, negative="drop"), expected.astype(dtype))
    logs = strew.segment_log_softmax(data, ids, negative="drop")
    assert_same_bits(logs, np.log(expected).astype(dtype))


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize(
    ("single", "bits"), [(True, "a75e290116e8b1f0"), (False, "10d215d4a9b11a77")]
)
def test_softmax_has_the_same_bits_everywhere(threads, single, bits):
    # The digests were recorded from this library on x86-64, so they pin bits, not their accuracy.
    steps = np.arange(60_000)
    data, ids = (steps * 7919 % 4001 / 64).reshape(-1, 3), steps[:20_000] ** 2 % 1009
    digest = hashlib.sha256()
    for dtype in FLOATS:
        accumulator = np.float32 if single and dtype != np.float64 else "auto"
        for function in SOFTMAXES:
            with tuned(eager_threads=True):
                result = function(data.astype(dtype), ids, accumulator=accumulator, threads=threads)
            digest.update(result.tobytes())
    assert digest.hexdigest()[:16] == bits


@pytest.mark.parametrize("function", [add, *POSITIONS, *SOFTMAXES])
def test_out_may_be_an_input(function):
    ids = np.array([3, 0, 0, 1])
    data = np.array([5, -2, 7, 1], np.int64 if function in POSITIONS else np.float64)
    expected = function(data, ids)
    for shared in (0, 1):
        arguments = [data.copy(), ids.copy()]
        out = arguments[shared].view(expected.dtype)[::-1]
        assert function(*arguments, out=out) is out
        assert_same_bits(out, expected)


def test_out_gives_the_number_of_segments():
    assert add([1, 2], [1, 1], out=np.full(3, 9)).tolist() == [0, 3, 0]
    with pytest.raises(ValueError, match=r"out is int64 of shape \[3\]"):
        add([1, 2], [1, 1], out=np.full(3, 9), num_segments=2)


@pytest.mark.parametrize("function", EVERY)
@pytest.mark.parametrize(
    ("ids", "options", "error", "words"),
    [
        ([0, -1], {}, IndexError, r'ids\[1\] is -1.*negative="drop"'),
        ([0, 2], {"num_segments": 2}, IndexError, r'ids\[1\] is 2.*bounds="drop"'),
        ([0, 0, 0], {}, ValueError, "must begin with the shape of ids"),
        ([0.0, 1.0], {}, TypeError, "float64"),
        ([0, 1], {"num_segments": -1}, ValueError, "num_segments is -1"),
        ([0, 1], {"num_segments": 2.0}, TypeError, "num_segments is 2.0"),
        ([0, 1], {"bounds": "wrap"}, ValueError, "wrap"),
        ([0, 1], {"threads": 0}, ValueError, "threads"),
    ],
)
def test_a_refusal_names_the_call_and_writes_nothing(function, ids, options, error, words):
    name = "segment_reduce" if function is add else function.__name__
    out = np.full(2, 9, np.int64 if function in POSITIONS else np.float64)
    given = {} if function is strew.coalesce else {"out": out}
    with pytest.raises(error, match=f"^{name}: (?!{name}).*{words}"):
        function(np.array([1.0, 2.0]), ids, **options, **given)
    assert out.tolist() == [9, 9]


@pytest.mark.parametrize("function", [add, *POSITIONS, *SOFTMAXES])
@pytest.mark.parametrize("largest", [2**50, 2**62, 2**63 - 1, 2**64 - 1])
def test_an_absurd_number_of_segments_is_refused(function, largest):
    with pytest.raises((MemoryError, ValueError)):
        function([1.0], [largest])
    with pytest.raises((MemoryError, ValueError)):
        function([1.0], [0], num_segments=largest)


def test_ops_and_types_without_a_meaning_are_refused():
    with pytest.raises(ValueError, match="needs a value to start from"):
        strew.segment_reduce([1.0], [0], "sub")
    with pytest.raises(TypeError, match="data has dtype int64"):
        strew.segment_softmax([1], [0])
    with pytest.raises(TypeError, match="data has dtype complex128"):
        strew.segment_argmax([1j], [0])
    with pytest.raises(TypeError, match="accumulator"):
        strew.segment_softmax([1.0], [0], accumulator="float32")


@pytest.mark.parametrize("function", EVERY)
def test_explain_describes_the_scatter(function):
    plan = strew.explain(function, np.ones((3, 4)), [5, -1, 5], negative="drop")
    assert (plan.steps, plan.window_elements, plan.skipped) == (3, 4, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("row", [(), (3,)])
@pytest.mark.parametrize("fill_value", [None, -0.0, 7])
@pytest.mark.parametrize("zeros", [0, 0.02, 0.9])
def test_a_sum_into_zeros_keeps_the_sign_of_each_zero(dtype, row, fill_value, zeros):
    rng = np.random.default_rng(0)
    for count, segments in [(5, 9), (3000, 40), (3000, 2000), (150_000, 60_000)]:
        data = rng.integers(1, 3, (count, *row)) * rng.choice([-1.0, 1.0], (count, *row))
        data = np.where(rng.random(data.shape) < zeros, -0.0, data).astype(dtype)
        ids = rng.integers(segments, size=count)
        # -0 changes no sum, as 0 would.
        expected = np.full((segments, *row), fill_value if fill_value is not None else 0, dtype)
        expected[ids] = -0.0
        np.add.at(expected, ids, data)
        options = {"num_segments": segments, "fill_value": fill_value, "dtype": dtype}
        assert_same_bits(strew.segment_reduce(data, ids, "add", **options), expected)


@pytest.mark.parametrize("op", ["add", "mean", "max", "argmax", "std", ("min", "logsumexp")])
def test_sorted_ids_and_offsets_fold_in_runs(op):
    data, ids = np.ones(5000), np.arange(5000) % 7
    offsets = strew.plan_from_offsets([0, 10, 10, 5000])
    strategies = [
        strew.explain(strew.segment_reduce, data, index, op).strategy
        for index in (ids, np.sort(ids), offsets)
    ]
    assert strategies == ["tables", "runs", "planned"]


@pytest.mark.parametrize(
    "call",
    [
        strew.segment_softmax,
        strew.segment_log_softmax,
        strew.segment_argmax,
        lambda data, ids, **options: strew.segment_reduce(data, ids, ("mean", "std"), **options),
    ],
)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_no_temporary_has_the_size_of_the_data(call, dtype):
    data, ids = np.ones((50_000, 64), dtype), np.arange(50_000) % 100
    assert strew.explain(call, data, ids, threads=2).scratch_bytes < data.nbytes // 4


@pytest.mark.parametrize("call", SOFTMAXES)
@pytest.mark.parametrize(
    ("dtype", "accumulator"),
    [("float32", "exact"), ("float64", "exact"), ("float16", "element"), ("bfloat16", "element")],
)
def test_a_softmax_with_another_accumulator_has_no_such_temporary(call, dtype, accumulator):
    data, ids = np.ones((50_000, 256), dtype), np.arange(50_000) % 100
    found = strew.explain(call, data, ids, accumulator=accumulator, threads=2)
    assert found.scratch_bytes < data.nbytes // 4


def test_torch_scatters_half_softmax_and_csr_positions_have_no_such_temporary(request):
    data, ids = np.ones(2_000_000, np.float16), np.arange(2_000_000) % 100
    pointers = np.arange(0, len(data) + 1, 1000)
    request.addfinalizer(partial(strew.set_num_threads, strew.get_num_threads()))
    strew.set_num_threads(2)
    softmax = strew.explain(torch_scatter.scatter_softmax, data, ids)
    positions = strew.explain(torch_scatter.segment_max_csr, data, pointers)
    assert max(softmax.scratch_bytes, positions.scratch_bytes) < data.nbytes // 2


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_one_id_out_of_order_is_noticed_wherever_it_lies(dtype):
    data, ordered = np.arange(2100, dtype=np.float32), (np.arange(2100) // 100 + 1).astype(dtype)
    for place, odd in itertools.product(range(len(data)), (-1, 1)):
        ids = ordered.copy()
        ids[place] += odd
        sums = strew.segment_reduce(data, ids, "add", num_segments=23)
        assert np.array_equal(sums, np.bincount(ids, data, 23))


def test_a_softmax_rounds_its_powers_as_the_reference_does():
    # The short series must hand over near a tie, and where powers are subnormal or 0.
    scores = np.random.default_rng(0).uniform(-110, 0, (100_000, 2)).astype(np.float32)
    scores[:, 0] = 0
    ids = np.arange(scores.size).reshape(scores.shape) // 2
    assert_same_bits(
        strew.segment_softmax(scores, ids), strew.segment_softmax(scores, ids, backend="reference")
    )


@pytest.mark.parametrize("isa", available_isas())
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_largest_id_is_found_wherever_it_lies(isa, dtype):
    for place in range(140):
        ids = np.full(140, np.iinfo(dtype).min, dtype)
        ids[::3] = 1
        ids[place] = 5
        with tuned(isa=isa):
            assert len(strew.segment_reduce(np.ones(140), ids, "add", negative="drop")) == 6


@pytest.mark.parametrize("op", ["add", "mul", "mean", "max"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, ml_dtypes.bfloat16, np.float16])
@pytest.mark.parametrize("row", [(), (3,)])
@pytest.mark.parametrize("order", [np.sort, np.flip])
@pytest.mark.parametrize("nan", ["propagate", "skip"])
def test_an_element_that_takes_no_update_keeps_a_signalling_nan(op, dtype, row, order, nan):
    bits = f"u{np.dtype(dtype).itemsize}"
    signalling = np.array(np.inf, dtype).view(bits) + 1
    x = np.full((400, *row), signalling, bits).view(dtype)
    ids = order(np.repeat(np.arange(0, 400, 2), 100))
    updates = np.ones((len(ids), *row), dtype)
    if nan == "skip" and op != "max":
        ids[:5], updates[:5] = 1, np.nan
    assert strew.explain(strew.scatter, x, ids, updates, op, nan=nan).kernel.startswith("terms")
    assert (strew.scatter(x, ids, updates, op, nan=nan).view(bits)[1::2] == signalling).all()


@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax"])
def test_times_have_their_extremes_in_every_strategy(op):
    rng = np.random.default_rng(0)
    ends = np.iinfo(np.int64)
    ticks = rng.choice([ends.min, ends.min + 1, -1, 0, 7, ends.max], (3000, 2)).view("M8[ns]")
    ids = rng.integers(1200, size=len(ticks))
    for index in (ids, np.sort(ids)):
        assert strew.explain(strew.segment_reduce, ticks, index, op).kernel.startswith("terms")
        expected = strew.segment_reduce(ticks, index, op, backend="reference")
        assert strew.segment_reduce(ticks, index, op).tobytes() == expected.tobytes()


def test_an_op_that_is_not_fused_leaves_the_others_of_its_tuple_fused():
    data, ids = np.ones((50_000, 16), np.int64), np.arange(50_000) % 100
    found = strew.explain(strew.segment_reduce, data, ids, ("argmax", "prod"), threads=2)
    assert found.scratch_bytes < data.nbytes // 2


def test_a_count_refuses_another_dtype():
    with pytest.raises(TypeError, match="op count gives int64"):
        strew.segment_reduce([1.0], [0], "count", dtype=np.float32)
    means, counts = strew.segment_reduce([1.0], [0], ("mean", "count"), dtype=np.float32)
    assert (means.dtype, counts.dtype) == (np.float32, np.int64)
