"""`strew.verify` on outputs whose history is known."""

import errno
import io
import tempfile
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Literal

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo

import strew
from strew.dialects import ascend, jax, numpy, tensorflow, torch, torch_scatter
from strew.porting._calls import Call
from strew.porting._verification import faults, routing, spill, sweep, verify
from strew.porting._verification.model import Model
from support import assert_same_bits
from support.differential import Draw

X = np.float32([10, 11, 12])
FLOATS = [np.float16, bfloat16, np.float32, np.float64]


def judged(*args, **options):
    found = strew.verify(*args, **options)
    return found.verdict, found.rule


def test_only_an_output_that_is_shown_to_be_right_is_true():
    def verified(total, updates):
        x, index = np.zeros(1, bfloat16), np.zeros(len(updates), int)
        found = strew.verify([total], strew.scatter, x, index, updates, "add")
        return found.verdict, bool(found)

    assert verified(3, [1, 2]) == ("identical", True)
    assert verified(516, [256, 129, 129, 4]) == ("rounding", True)
    assert verified(256, [1] * 300) == ("inconclusive", False)
    assert verified(2, [1, 2]) == ("wrong", False)


@pytest.fixture
def tiny_batches(monkeypatch):
    """Make small arrays take the path of those that do not fit in memory."""
    monkeypatch.setattr(routing, "_BATCH_UPDATES", 5)
    monkeypatch.setattr(routing, "_BINS", 4)
    monkeypatch.setattr(routing, "_READS_PER_SPILL", 1)
    monkeypatch.setattr(spill, "SLICE_UPDATES", 2)
    monkeypatch.setattr(spill, "_MOST_BYTES_IN_MEMORY", 16)
    monkeypatch.setattr(sweep, "CHUNK_BYTES", 48)
    monkeypatch.setattr(verify, "CHUNK_BYTES", 0)


@pytest.mark.parametrize(
    ("ids", "output", "verdict", "rule"),
    [
        ([1], [10, 99, 12], "identical", None),
        ([1], [10, 110, 12], "wrong", "added instead of set"),
        ([5], [10, 11, 99], "wrong", "clamped instead of dropped"),
        ([5], [10, 11, 111], "wrong", "added instead of set and clamped instead of dropped"),
        ([-1], [10, 11, 12], "wrong", "a negative index dropped instead of counted from the end"),
        ([2**32 + 1], [10, 99, 12], "wrong", "an index cut to 32 bits"),
        ([0, 1], [99, 11, 12], "wrong", "a lost update"),
        ([1], [10, 98, 12], "wrong", None),
    ],
)
def test_the_rule_that_explains_an_output_is_named(ids, output, verdict, rule):
    assert judged(output, jax.at(X)[np.array(ids)].set, 99) == (verdict, rule)


def test_a_wrong_element_comes_with_the_updates_that_reach_it():
    x, indices = np.zeros((2, 3), np.int32), [[1, 1], [0, 4], [1, 1]]
    found = strew.verify([[0, 0, 0], [0, -7, 0]], ascend.tensor_scatter_sub, x, indices, [1, 2, 4])
    assert (found.verdict, found.rule) == ("wrong", "flat-offset bounds")
    assert found.counts == {"identical": 5, "rounding": 0, "inconclusive": 0, "wrong": 1}
    [element] = found.elements
    assert (element.position, element.original, element.expected, element.got) == (
        (1, 1),
        0,
        -5,
        -7,
    )
    assert [(u.position, u.index, u.value) for u in element.updates] == [
        ((0,), (1, 1), 1),
        ((2,), (1, 1), 4),
    ]


def test_ones_that_had_no_effect_are_lost_rather_than_multiplied():
    assert judged(X, strew.scatter, X, [0, 2], 1, "add") == ("wrong", "a lost update")


def test_any_competing_update_may_win_a_set_but_not_the_old_value():
    call = (strew.scatter, X, [1, 1, 1], [1, 2, 3], "set")
    assert judged([10, 1, 12], *call) == ("rounding", "reverse order")
    assert judged([10, 2, 12], *call) == ("rounding", None)
    assert judged([10, 11, 12], *call) == ("wrong", "a lost update")


def test_an_untouched_element_must_keep_its_very_bits():
    x = np.float32([0.0, np.nan, 1])
    for place, bits, rule in ((0, 0x80000000, None), (1, 0x7FC00001, "a NaN's payload changed")):
        output = strew.scatter(x, [2], 1, "add")
        output.view(np.uint32)[place] = bits
        assert judged(output, strew.scatter, x, [2], 1, "add") == ("wrong", rule)


def test_an_output_for_a_refused_index_is_wrong():
    found = strew.verify(X, tensorflow.tensor_scatter_nd_sub, X, [[6]], [1])
    assert (found.verdict, found.rule) == ("wrong", "dropped instead of refused")
    assert "is 6" in found.note


def tree_sum(rng, terms, dtype):
    terms = [dtype(term) for term in terms]
    while len(terms) > 1:
        terms.append(terms.pop(rng.integers(len(terms))) + terms.pop(rng.integers(len(terms))))
    return terms[0]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("accumulator", ["element", "auto", "exact"])
def test_no_order_or_tree_of_sums_is_wrong(rng, dtype, accumulator):
    ids = rng.integers(40, size=400) ** 2 // 40
    x, updates = (
        (rng.normal(size=n) * 4.0 ** rng.integers(-4, 4, n)).astype(dtype) for n in (40, 400)
    )
    for inner in {dtype, np.float64}:
        output = np.array(
            [tree_sum(rng, [x[i], *updates[ids == i]], inner) for i in range(40)]
        ).astype(dtype)
        found = strew.verify(output, strew.scatter, x, ids, updates, "add", accumulator=accumulator)
        assert found.verdict != "wrong", str(found)
        assert found.largest_error <= found.largest_bound


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_bound_is_met_by_the_worst_order_and_no_wider(dtype):
    # Each update is half a unit in the last place of 1, so the serial loop loses all eight.
    roundoff = float(finfo(dtype).eps) / 2
    call = (strew.scatter, np.ones(1, dtype), [0] * 8, np.full(8, roundoff, dtype), "add")
    found = strew.verify(np.ones(1, dtype), *call, accumulator="exact")
    assert (found.verdict, found.rule) == ("inconclusive", "rounded at every update")
    assert Fraction(found.largest_error) == 8 * Fraction(roundoff)
    assert found.largest_bound < 9.1 * roundoff
    assert strew.verify(np.array([1 - 2 * roundoff], dtype), *call).verdict == "wrong"


def test_a_single_update_leaves_no_room_for_rounding():
    x, update = np.array([1], bfloat16), np.array([0.007], bfloat16)
    assert judged(x, strew.scatter, x, [0], update, "add")[0] == "wrong"


def test_the_bound_is_too_wide_after_256_bfloat16_updates(rng):
    def verdict(dtype, count):
        x, ids = np.zeros((1, 8), dtype), np.zeros(count, int)
        updates = rng.uniform(1, 2, (count, 8)).astype(dtype)
        output = strew.scatter(x, ids, updates[::-1], "add", accumulator="element")
        return strew.verify(output, strew.scatter, x, ids, updates, "add").verdict

    assert verdict(bfloat16, 256) == "inconclusive"
    assert verdict(bfloat16, 6) == verdict(np.float32, 256) == "rounding"


def test_a_sum_that_is_exact_in_any_order_has_no_tolerance():
    call = (strew.scatter, np.zeros(1, bfloat16), [0] * 256, 1, "add")
    assert judged(np.array([255], bfloat16), *call) == ("wrong", "a lost update")


@pytest.mark.parametrize("dtype", [*FLOATS, np.complex64, np.complex128])
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div", "mean"])
def test_reverse_order_is_rounding_and_a_lost_update_is_wrong(rng, dtype, op):
    def draw(*shape):
        values = rng.uniform(1.5, 2.5, shape)
        return (
            values * np.exp(1j * rng.random(shape)) if np.dtype(dtype).kind == "c" else values
        ).astype(dtype)

    x, ids, updates = draw(3, 40), np.array([0, 2, 0, 0, 2]), draw(5, 40)
    call = (strew.scatter, x, ids, updates, op)
    reverse = strew.scatter(x, ids[::-1], updates[::-1], op, accumulator="element")
    assert judged(reverse, *call, accumulator="element") == ("rounding", "reverse order")
    assert judged(strew.scatter(x, ids[:-1], updates[:-1], op), *call) == ("wrong", "a lost update")


@pytest.mark.parametrize("op", ["add", "mul", "div", "mean"])
def test_one_update_lost_late_among_many_is_named(rng, op):
    x, ids, updates = np.ones(1), np.zeros(500, int), rng.uniform(0.9, 1.1, 500)
    output = strew.scatter(x, ids[1:], np.delete(updates, 400), op)
    assert judged(output, strew.scatter, x, ids, updates, op) == ("wrong", "a lost update")


def test_overflow_in_another_order_is_inconclusive_and_not_where_none_is_possible():
    big = np.float16([60000, -60000, 60000])
    call = (strew.scatter, np.zeros(1, np.float16), [0, 0, 0])
    assert judged(np.float16([np.inf]), *call, big, "add")[0] == "inconclusive"
    for odd in (np.inf, np.nan):
        assert judged(np.float16([odd]), *call, big / 8, "add")[0] == "wrong"
    assert judged(np.float16([5]), *call, [np.inf, 1, 4], "add")[0] == "wrong"


def test_an_order_that_avoids_the_overflow_of_the_call_is_not_wrong():
    updates = np.float16([2**15, 2**15, -(2**15)])
    call = (strew.scatter, np.zeros(1, np.float16), [0, 0, 0], updates, "add")
    assert judged([2**15], *call, accumulator="element") == ("rounding", "reverse order")
    assert judged([2**14], *call, accumulator="element")[0] == "wrong"


@pytest.mark.parametrize(
    ("old", "updates", "possible"),
    [(0, [300, 300], np.nan), (0.01, [0.01, 0.01], 0), (np.nan, [300, 300], np.nan)],
)
def test_a_product_that_may_leave_the_range_does_not_excuse_any_value(old, updates, possible):
    call = (strew.scatter, np.float16([old]), [0, 0], updates, "mul")
    assert judged([possible], *call)[0] != "wrong"
    assert judged([7], *call)[0] == "wrong"


@pytest.mark.parametrize("dtype", [*FLOATS, np.complex64, np.complex128])
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div", "mean"])
def test_no_order_of_values_at_the_ends_of_the_range_is_wrong(rng, dtype, op):
    limits = finfo(dtype)
    big, small = float(limits.max), float(limits.smallest_subnormal)
    sizes = [0, 1, 0.6, 3, big, 2.0 ** (limits.maxexp - 1), big**0.5, big**-0.5, small, np.inf]

    def draw(count):
        parts = rng.choice(sizes, 2 * count) * rng.choice([-1, 1], 2 * count)
        return (parts.view(complex) if np.dtype(dtype).kind == "c" else parts[:count]).astype(dtype)

    x, ids, updates = draw(3000), rng.integers(3000, size=9000), draw(9000)
    order = rng.permutation(9000)
    output = strew.scatter(x, ids[order], updates[order], op, accumulator="element")
    found = strew.verify(output, strew.scatter, x, ids, updates, op, accumulator="element")
    assert found.verdict == "inconclusive", str(found)


@pytest.mark.parametrize(("dtype", "wide"), [("f2", "f4"), ("f4", "f8"), ("c8", "c16")])
def test_a_kernel_that_fuses_alpha_into_the_sum_is_not_wrong(rng, dtype, wide):
    x, source = rng.uniform(1, 2, (2, 200)).astype(dtype)
    alpha = np.array(-0.7 + 0.1j if dtype == "c8" else -0.7, dtype)
    call = (torch.index_add, x, 0, np.arange(200), source)
    fused = (x + source.astype(wide) * alpha).astype(dtype)
    assert judged(fused, *call, alpha=alpha.item())[0] == "rounding"
    fused[3] = x[3]
    assert judged(fused, *call, alpha=alpha.item()) == ("wrong", "a lost update")


def test_a_kernel_that_fuses_the_weights_into_the_sum_is_not_wrong(rng):
    data, ids = rng.uniform(1, 1.3, (2, 200)).astype(np.float32), np.array([0, 0])
    weights = np.float32([1.1, -1.2])
    call = (strew.gather_scatter, data, [0, 1], ids, "add")
    fused = (weights.astype(float) @ data).astype(np.float32)[None]
    assert judged(fused, *call, weights=weights, size=1)[0] == "rounding"
    assert judged(fused + 1e-5, *call, weights=weights, size=1)[0] == "wrong"


def with_nans(rng, dtype):
    """Return a call's arrays. Element 0 gets only NaNs, and element 1 none."""
    ids = np.append(rng.integers(1, 60, 170), [0, 0, 1])
    x, updates = (rng.uniform(0.6, 1.6, n).astype(dtype) for n in (60, len(ids)))
    x[1] = 2  # which no update equals
    is_nan = (ids == 0) | ((rng.random(len(ids)) < 0.3) & (ids != 1))
    updates[is_nan] = complex(1, np.nan) if x.dtype.kind == "c" else np.nan
    return x, ids, updates


@pytest.mark.parametrize("dtype", [*FLOATS, np.complex64])
@pytest.mark.parametrize("op", ["set", "add", "sub", "mul", "div", "min", "max", "mean"])
def test_the_replay_gives_the_bits_of_every_option(monkeypatch, rng, dtype, op):
    monkeypatch.setattr(verify, "CHUNK_BYTES", 0)  # or the call itself would be run
    arrays, checked = with_nans(rng, dtype), 0
    accumulators = ["auto", "element", "float32", "float64", "complex128", "exact"]
    for accumulator, nan, include_self in product(accumulators, ["propagate", "skip"], [1, 0]):
        options = {"accumulator": accumulator, "nan": nan, "include_self": bool(include_self)}
        try:
            output = strew.scatter(*arrays, op, **options)
        except (TypeError, ValueError):
            continue
        assert judged(output, strew.scatter, *arrays, op, **options) == ("identical", None), options
        checked += 1
    assert checked >= 4 or (dtype == np.complex64 and op in ("min", "max"))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex64])
@pytest.mark.parametrize("op", ["set", "add", "sub", "mul", "div", "mean"])
def test_a_skipped_nan_takes_no_part_in_bounds_or_rules(rng, dtype, op):
    x, ids, updates = with_nans(rng, dtype)
    kept = np.flatnonzero(~np.isnan(updates))

    def verdict(chosen, values=updates, **options):
        output = strew.scatter(x, ids[chosen], values[chosen], op, accumulator="element")
        return judged(output, strew.scatter, x, ids, updates, op, accumulator="element", **options)

    assert verdict(kept, nan="skip") == ("identical", None)
    assert verdict(kept[::-1], nan="skip") == ("rounding", "reverse order")
    assert verdict(kept[ids[kept] != 1], nan="skip") == ("wrong", "a lost update")
    assert verdict(slice(None), nan="skip") == ("wrong", "a NaN propagated")
    assert verdict(kept) == ("wrong", "a NaN ignored")
    if op in ("set", "mul", "mean"):
        zeroed = np.where(np.isnan(updates), 0, updates)
        assert verdict(slice(None), zeroed, nan="skip") == ("wrong", "a NaN taken for zero")


def test_an_element_that_only_skipped_nans_reach_has_no_tolerance():
    output = np.nextafter(X, np.float32([99, 11, 12]))
    assert judged(output, strew.scatter, X, [0], np.nan, "mean", nan="skip")[0] == "wrong"


@pytest.mark.parametrize(
    ("dtype", "accumulator", "count", "expected"),
    [
        (np.float32, "float32", 400, ("rounding", "rounded at every update")),
        (np.float32, "float32", 400_000, ("inconclusive", "rounded at every update")),
        (np.complex64, "complex64", 400, ("rounding", "rounded at every update")),
        (np.float16, "float32", 400_000, ("inconclusive", "accumulated in float32")),
    ],
)
def test_a_mean_that_is_summed_in_single_precision_is_named(dtype, accumulator, count, expected):
    call = (np.zeros(4, dtype), np.arange(count) % 4, np.full(count, 100.1, dtype), "mean")
    assert judged(strew.scatter(*call, accumulator=accumulator), strew.scatter, *call) == expected


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_another_op_than_a_mean_is_named(dtype):
    call = (strew.scatter, X.astype(dtype), [1, 1], [1, 2], "mean")
    assert judged([10, 14, 12], *call) == ("wrong", "added instead of averaged")


@pytest.mark.parametrize("op", ["add", "mul", "min", "mean"])
def test_an_edge_whose_source_is_skipped_reaches_nothing(op):
    call = (strew.gather_scatter, np.float32([3, 5]), [1, -1, 0], [0, 0, 1], op)
    found = strew.verify([5, 4], *call, negative="drop")
    assert found.counts == {"identical": 1, "rounding": 0, "inconclusive": 0, "wrong": 1}
    [element] = strew.verify([4, 3], *call, negative="drop").elements
    assert (element.expected, element.update_count) == (5, 1)


def test_a_segment_reduction_of_integers_is_judged_in_its_result_type():
    call = (strew.segment_reduce, np.uint8([200, 100, 1]), [0, 0, 1])
    assert judged([300, 1], *call, "add")[0] == judged([150, 1], *call, "mean")[0] == "identical"
    assert judged([44, 1], *call, "add")[0] == judged([22, 1], *call, "mean")[0] == "wrong"


def test_nan_payloads_and_the_sign_of_a_zero_are_no_fault():
    call = (strew.scatter, np.float32([0.0, 1]), [0, 1], [-0.0, np.nan], "max")
    assert judged(np.float32([0.0, -np.nan]), *call) == ("identical", None)
    assert judged(np.float32([-0.0, np.nan]), *call) == ("rounding", "the sign of a zero")


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("writable", [False, True])
def test_no_argument_is_written(request, streams, writable):
    if streams:
        request.getfixturevalue("tiny_batches")
    x = np.int32([[10, 11, 12]])
    x.flags.writeable = writable
    ids, nine = np.array([[1]]), np.int32([[9]])
    for function, args, options in [
        (numpy.put, (x, ids, nine), {}),
        (numpy.put_along_axis, (x, ids, nine, 1), {}),
        (ascend.scatter, (x, ids[0], nine, 1), {}),
        (torch.scatter_, (x, 1, ids, 9), {}),
        (strew.scatter, (x, [1], 9, "set"), {"axis": 1, "out": x}),
    ]:
        assert judged(np.int32([[10, 9, 12]]), function, *args, **options) == ("identical", None)
        assert (
            judged(np.int32([[10, 20, 12]]), function, *args, **options)[1]
            == "added instead of set"
        )
        assert x.tolist() == [[10, 11, 12]]


def test_a_function_of_another_library_writes_to_no_argument():
    def doubled_first(x):
        x *= 2
        return strew.scatter(x, [1], 1, "add")

    x = np.int32([10, 11, 12])
    assert judged([10, 14, 12], np.add.at, x, [1, 1], [1, 2])[0] == "identical"
    assert judged([20, 23, 24], doubled_first, x)[0] == "identical"
    assert x.tolist() == [10, 11, 12]


@pytest.mark.usefixtures("tiny_batches")
def test_streaming_agrees_with_the_call_itself_on_every_form():
    draw, checked = Draw("streaming"), 0
    for _ in range(120):
        dtype, bounds = (
            draw.pick(["f2", "f4", "i1", "c16"]),
            draw.pick(["drop", "clamp", "crop", "periodic"]),
        )
        if draw.chance(0.5):
            shape, indices, updates_shape, _, dims = draw.windows()
            function, more = strew.scatter_windows, (strew.ScatterDims(**dims),)
            x, updates = (draw.laid_out(draw.values(s, dtype)) for s in (shape, updates_shape))
            args = (x, indices, updates, draw.pick(["set", "add", "mean"]), *more)
        else:
            x = draw.laid_out(draw.values(draw.shape(), dtype))
            function, args = strew.at(x)[draw.key(x.shape)].add, (draw.values((), dtype),)
        try:
            output = function(*args, bounds=bounds)
        except (IndexError, ValueError):
            continue
        assert strew.verify(output, function, *args, bounds=bounds).verdict == "identical"
        if output.size:
            position = tuple(draw.integer(0, n - 1) for n in output.shape)
            output[position] = 99 if output[position] != 99 else 98
            found = strew.verify(output, function, *args, bounds=bounds)
            assert [element.position for element in found.elements] == [position]
            checked += 1
    assert checked > 60


def faulty_outputs(x, ids, updates, op):
    def run(x=x, ids=ids, updates=updates, op=op, bounds="drop"):
        return strew.scatter(x, ids, updates, op, bounds=bounds)

    yield run()
    yield run(ids=ids[::-1], updates=updates[::-1])
    yield run(ids=ids[:-9], updates=updates[:-9])
    yield run(ids=np.delete(ids, 20), updates=np.delete(updates, 20, 0))
    yield run(x=np.zeros_like(x))
    yield run(op="min")
    yield run(op="sub", bounds="clamp")


@pytest.mark.parametrize("op", ["add", "mean", "mul", "set", "max"])
@pytest.mark.parametrize(("shape", "skew"), [((40,), 1), ((40,), 6), ((1,), 1), ((9, 3), 2)])
def test_the_size_of_the_batches_changes_no_report(request, rng, op, shape, skew):
    x, updates = (rng.uniform(0.7, 1.4, s).astype(np.float32) for s in (shape, (30, *shape[1:])))
    ids = (rng.random(30) ** skew * (len(x) + 1)).astype(int)

    def reports():
        call = (strew.scatter, x, ids, updates, op)
        outputs = faulty_outputs(x, ids, updates, op)
        return [str(strew.verify(output, *call, bounds="drop")) for output in outputs]

    whole = reports()
    assert sum(report.startswith("wrong") for report in whole) >= 1
    request.getfixturevalue("tiny_batches")
    assert reports() == whole


@pytest.fixture
def reads(monkeypatch):
    """Shrink the batches, and count the indices and the spilled updates that are read."""
    counted = [0]

    class CountingReplay:
        def __init__(self, *args, real=strew._core.Replay, **deviation):
            self.real = real(*args, **deviation)

        def __getattr__(self, name):
            return getattr(self.real, name)

        def count(self, *args):
            counted[0] += min(args[-1], self.lookup_count - args[-2])
            return self.real.count(*args)

        def pairs(self, *args):
            found = self.real.pairs(*args)
            counted[0] += found[-1] - args[-2]
            return found

    def read(self, *args, real=routing._Spilled.read):
        counted[0] += self.reads_per_pass
        return real(self, *args)

    monkeypatch.setattr(strew._core, "Replay", CountingReplay)
    monkeypatch.setattr(routing._Spilled, "read", read)
    monkeypatch.setattr(routing, "_BATCH_UPDATES", 1 << 10)
    monkeypatch.setattr(routing, "_BINS", 1 << 9)
    monkeypatch.setattr(verify, "CHUNK_BYTES", 0)
    return counted


@pytest.mark.parametrize(
    ("op", "rule", "passes"), [("add", None, 8), ("sub", "subtracted instead of added", 22)]
)
@pytest.mark.parametrize(
    ("shape", "reached"),
    [((512,), 512), ((1 << 17,), 1 << 17), ((1 << 17,), 64), ((9,), 1), ((1 << 11, 64), 1 << 11)],
    ids=["small table", "large table", "many hot elements", "one hot element", "wide rows"],
)
def test_the_passes_do_not_grow_with_the_batches(rng, reads, shape, reached, op, rule, passes):
    # There are 128 batches, each of which must not cost a pass over all the updates.
    x = rng.integers(1, 1000, shape)
    ids = rng.choice(rng.permutation(len(x))[:reached], (1 << 17) // x[0].size)
    updates = rng.integers(1, 1000, (len(ids), *shape[1:]))
    output = strew.scatter(x, ids, updates, op)
    assert strew.verify(output, strew.scatter, x, ids, updates, "add").rule == rule
    assert ids.size <= reads[0] <= passes * updates.size


def test_a_diagnosis_reads_the_indices_once_for_each_way_to_address(rng, reads):
    x, ids = np.zeros(1 << 14, int), rng.integers(-99, 1 << 14, 1 << 14)
    output = strew.scatter(x, ids, 1, "add") + 12345
    assert judged(output, strew.scatter, x, ids, 1, "add") == ("wrong", None)
    assert reads[0] < 100 * ids.size  # of some 300 variants


def test_the_updates_of_one_element_need_not_fit_in_memory(monkeypatch):
    monkeypatch.setattr(spill, "SLICE_UPDATES", 1 << 12)
    monkeypatch.setattr(spill, "_MOST_BYTES_IN_MEMORY", 1 << 15)
    count = 1 << 18
    ids, ones = np.broadcast_to(0, count), np.broadcast_to(1.0, count)
    tracemalloc.start()
    found = strew.verify([count - 7], strew.scatter, np.zeros(1), ids, ones, "add")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.rule, found.elements[0].update_count) == ("a lost update", count)
    assert peak < ones.nbytes / 2


@pytest.mark.usefixtures("tiny_batches")
def test_a_full_disk_is_named(monkeypatch):
    class FullFile(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", FullFile)
    with pytest.raises(OSError, match="No space left on device; set TMPDIR"):
        strew.verify(np.ones(40), strew.scatter, np.zeros(40), np.arange(40), 1, "add")


def sparse(path, dtype, shape):
    return np.lib.format.open_memmap(path, "w+", dtype, shape)


def test_a_mapped_tensor_is_not_loaded(tmp_path):
    x, output = (sparse(tmp_path / name, np.float16, (1 << 16, 1024)) for name in ("x", "y"))
    ids = np.array([[5], [65535], [5]])
    output[5], output[65535] = -2, -1
    tracemalloc.start()
    found = strew.verify(output, ascend.tensor_scatter_sub, x, ids, np.ones((3, 1024), np.float16))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.verdict == "identical"
    assert peak < x.nbytes / 3


def test_memory_stays_bounded_when_a_whole_batch_is_wrong():
    x = np.zeros((2048, 1024), np.float16)
    ids, ones = np.arange(2048)[:, None], np.ones_like(x)
    tracemalloc.start()
    found = strew.verify(x, ascend.tensor_scatter_sub, x, ids, ones)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.counts["wrong"], found.rule) == (x.size, "a lost update")
    assert peak < 256 << 20


def test_an_offset_cut_to_32_bits_is_named():
    # Pages of zeros that are never written take no memory.
    x, output = np.zeros((2, 70001, 30720), np.uint8)
    key = (np.int32([70000, 0, 70000]), np.int32([30000, 9, 9]))
    output[0, 9] = 1
    found = strew.verify(output, numpy.add.at, x, key, np.uint8([4, 1, 2]))
    assert (found.verdict, found.rule) == ("wrong", "an offset cut to 32 bits")
    assert [element.position for element in found.elements] == [(70000, 9), (70000, 30000)]


def test_functions_other_than_one_scatter_are_judged(rng):
    data, ids = rng.uniform(1, 2, (30, 4)).astype(np.float32), rng.integers(5, size=30) * 2
    sums = strew.segment_reduce(data[::-1], ids[::-1], "add")
    assert judged(sums, strew.segment_reduce, data, ids, "add") == ("rounding", "reverse order")

    sources, weights = rng.integers(30, size=30), data[:, 0].copy()
    call = (strew.gather_scatter, data, sources, ids, "add")
    messages = data[sources] * weights[:, None]
    for kept, verdict in ((slice(None, None, -1), "rounding"), (slice(1, None), "wrong")):
        output = strew.scatter(np.zeros_like(data), ids[kept], messages[kept], "add")
        assert judged(output, *call, weights=weights, size=30)[0] == verdict

    maxima = torch_scatter.scatter_max(data, ids, 0)[0]
    assert judged(maxima, torch_scatter.scatter_max, data, ids, 0)[0] == "identical"
    assert judged(maxima + 1, torch_scatter.scatter_max, data, ids, 0)[0] == "wrong"
    assert judged([12, 10], strew.gather, X, [2, 0])[0] == "identical"
    assert judged([12, 11], strew.gather, X, [2, 0])[0] == "wrong"


@pytest.mark.usefixtures("tiny_batches")
def test_a_function_that_goes_on_after_its_scatter_gets_no_false_verdict():
    def halved(x):
        return strew.scatter(x, [0, 1, 2], 2, "add") / 2

    for function, args in ((halved, (X,)), (jax.at(X)[np.array([1, 1])].divide, (3,))):
        output = function(*args)
        assert judged(output, function, *args)[0] == "identical"
        output[1] = np.nextafter(output[1], 0)
        found = strew.verify(output, function, *args)
        assert found.verdict == "inconclusive"
        assert "no bound" in found.note


@pytest.mark.parametrize(
    "function",
    [
        # The scatter of the maxima has the shape of the result in these two.
        lambda data, ids: strew.segment_softmax(data, ids, num_segments=8),
        torch_scatter.scatter_logsumexp,
        torch_scatter.scatter_std,
        lambda data, ids: strew.scatter(data, ids, 1, "add") / 3,
        lambda data, ids: strew.scatter(data, ids, 1, "set") / 3,
    ],
)
def test_one_rounding_after_the_scatter_is_never_wrong(rng, function):
    data, ids = rng.normal(size=8).astype(np.float32), np.array([0, 0, 1, 1, 1, 2, 4, 4])
    result = function(data, ids)
    output = np.where(result == 0, result, np.nextafter(result, np.float32(9)))
    found = strew.verify(output, function, data, ids)
    assert (found.verdict, found.counts["inconclusive"]) == ("inconclusive", (result != 0).sum())


def test_a_stray_write_is_wrong_even_where_no_bound_is_known():
    assert judged([10, 5.5, 6], jax.at(X)[np.array([1, 5])].divide, 2)[0] == "wrong"


def test_a_gather_must_keep_the_payload_of_a_nan():
    x, output = np.uint32([[0x7FC00000], [0x7FC00001]]).view(np.float32)
    assert judged(output, strew.gather, x, [0])[0] == "wrong"


def test_a_replay_cannot_outlive_its_call():
    call = Call(strew.scatter, ([1.0], [0], 2.0, "add"), {})
    replay = call.observe(lambda pending: strew._core.Replay(pending, False))
    with pytest.raises(ValueError, match="the call has ended"):
        replay.pairs(0, 1, 0, 1)
    assert_same_bits(strew.scatter(X, [0], 1, "add"), np.float32([11, 11, 12]))


def test_what_cannot_be_judged_is_refused():
    call = (strew.scatter, X, [0], 1, "add")
    with pytest.raises(ValueError, match=r"has shape \(2,\), but the call gives \(3,\)"):
        strew.verify(X[:2], *call)
    with pytest.raises(TypeError, match="has dtype float64, but the call gives float32"):
        strew.verify(X.astype(float), *call)
    with pytest.raises(ValueError, match="op"):
        strew.verify(X, strew.scatter, X, [0], 1, "plus")
    with pytest.raises(TypeError, match="second argument is a str, but must be a function"):
        strew.verify(X, "jax", X, [0], 1)
    cache = np.zeros((1, 2, 1))
    with pytest.raises(ValueError, match="one at a time"):
        strew.verify(cache, strew.update_cache, (cache, cache.copy()), 0, (cache + 1, cache + 1))


def test_an_observer_of_a_step_may_make_a_large_call_of_several_steps():
    ids = np.arange(1 << 15) % 2
    observed = Call(strew.segment_reduce, (X, [0, 0, 1], "add"), {})
    sums = observed.observe(lambda _: strew.segment_reduce(np.ones(len(ids)), ids, "add"))
    assert sums.tolist() == [1 << 14] * 2


def test_an_op_without_a_word_of_its_own_is_named_apart_from_the_and_that_joins_rules(monkeypatch):
    monkeypatch.setattr(faults, "Op", Literal["add", "and", "xor"])
    call = Call(strew.scatter, (np.int32([1]), [0], 1, "add"), {})
    rules = call.observe(lambda pending: Model(pending, np.dtype(np.int32), False).rules)

    def names(op):
        found = faults.arithmetic_faults(replace(rules, op=op), np.dtype(np.int32))
        return {variant.name for variant in found}

    assert names("and") >= {"XORed instead of ANDed", "added instead of ANDed"}
    assert "XORed instead of added" not in names("add")
