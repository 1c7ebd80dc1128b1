"""The conformance suite passes correct kernels, and names the fault of the others."""

import math
from functools import partial

import numpy as np
import pytest

import strew
from strew.porting._conformance.judge import Answer, judge
from strew.porting._conformance.kinds import KINDS
from strew.porting._operators import dialect_operators, operator_named
from strew.testing import cases, check_kernel
from support import blind_kernels
from support.kernels import (
    checked,
    clamped,
    elements_kernel,
    from_end,
    inside,
    nd_kernel,
    overwrite,
    shuffler,
)

SUB = "ascend.tensor_scatter_sub"


def by_flat_offset(index, shape):
    offset = sum(i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(index))
    return np.unravel_index(offset, shape) if 0 <= offset < math.prod(shape) else None


def modulo(index, shape):
    return None if 0 in shape else tuple(i % n for i, n in zip(index, shape, strict=True))


def as_jax(index, shape):
    return inside(from_end(index, shape), shape)


def as_numpy(index, shape):
    return checked(from_end(index, shape), shape)


def cut_to_32_bits(x, indices, updates):
    return nd_kernel()(x, indices.astype(np.int32), updates)


def reading_before_any_write(x, indices, updates):
    """`x[i] -= u`, in which a duplicate counts once."""
    reached = []

    def locate(index, shape):
        reached.append(index)
        return inside(index, shape)

    return nd_kernel(lambda _, update: np.subtract(x[reached[-1]], update), locate)(
        x, indices, updates
    )


def racing():
    """Two threads take alternate updates, and now and then one overwrites the other's."""
    rng = np.random.default_rng(0)

    def kernel(x, indices, updates):
        tuples = indices.reshape(-1, indices.shape[-1]).tolist()
        collides = [
            a == b and rng.random() < 0.3 for a, b in zip(tuples, [*tuples[1:], None], strict=False)
        ]
        return nd_kernel(order=lambda steps: [s for s in steps if not collides[s]])(
            x, indices, updates
        )

    return kernel


def flushing(old, update):
    def flush(values):
        return np.where(abs(values) < np.finfo(values.dtype).tiny, values * 0, values)

    return old - update if old.dtype.kind != "f" else flush(flush(old) - flush(update))


def refusing_no_updates(x, indices, updates):
    if indices.size == 0:
        raise RuntimeError("cannot launch 0 blocks")
    return nd_kernel()(x, indices, updates)


def ignoring_strides(x, indices, updates):
    return nd_kernel()(x, indices, updates.ravel("K").reshape(updates.shape))


def negating_in_place(x, indices, updates):
    return nd_kernel(np.add)(x, indices, np.negative(updates, out=updates))


def saturating(old, update):
    if old.dtype.kind == "f":
        return old - update
    return np.clip(old.astype(np.int64) - update, np.iinfo(old.dtype).min, np.iinfo(old.dtype).max)


SUB_FAULTS = {
    "added instead of subtracted": lambda: nd_kernel(np.add),
    "set instead of subtracted": lambda: nd_kernel(overwrite),
    "clamped instead of dropped": lambda: nd_kernel(locate=clamped),
    "wrapped instead of dropped": lambda: nd_kernel(locate=modulo),
    "a negative index counted from the end instead of dropped": lambda: nd_kernel(locate=as_jax),
    "flat-offset bounds": lambda: nd_kernel(locate=by_flat_offset),
    "an index cut to 32 bits": lambda: cut_to_32_bits,
    "a lost update": lambda: reading_before_any_write,
    "a lost update, in a race": racing,
    "started from zeros instead of x": lambda: nd_kernel(start=np.zeros_like),
    "subnormals flushed to zero": lambda: nd_kernel(flushing),
    "refused a valid call": lambda: refusing_no_updates,
    "depends on the memory layout": lambda: ignoring_strides,
    "changed its inputs": lambda: negating_in_place,
}


@pytest.mark.parametrize("fault", SUB_FAULTS)
def test_a_faulty_tensor_scatter_sub_is_caught_named_and_shrunk(fault):
    report = check_kernel(SUB_FAULTS[fault](), SUB)
    assert sum(report.counts.values()) == 424
    assert not report
    assert (report.verdict, report.rule) == ("wrong", fault.partition(",")[0]), str(report)
    example = report.findings[0].example
    assert example.x.size <= 12, str(report)
    assert example.updates.size <= 6, str(report)


def test_a_fault_outside_the_list_has_no_known_rule():
    report = check_kernel(nd_kernel(saturating), SUB)
    assert (report.verdict, report.rule) == ("wrong", None)
    assert [finding.rule for finding in report.findings] == [None]
    assert "no known rule" in str(report)


# Besides the fault that was meant, two lack types and the last tests only the flat offset.
BLIND_RULES = {
    "sub_branchless": ["clamped instead of dropped and flat-offset bounds"],
    "update_by_descriptors": ["flat-offset bounds"],
    "scatter_add_staged": ["no kernel for a type", "an index cut to 32 bits"],
    "scatter_nd_double_buffered": ["no kernel for a type", "a lost update"],
    "sub_full_vectors": ["flat-offset bounds", None],
}


@pytest.mark.parametrize(
    ("kernel", "dialect", "options", "fault"), blind_kernels.KERNELS, ids=BLIND_RULES
)
def test_a_kernel_written_without_sight_of_the_diagnoser_is_caught(kernel, dialect, options, fault):
    report = check_kernel(kernel, dialect, **options)
    wrong = [finding for finding in report.findings if finding.verdict == "wrong"]
    assert [finding.rule for finding in wrong] == BLIND_RULES[kernel.__name__], f"{fault}\n{report}"
    assert len(wrong[-1].cases) >= 10


def in_float32(x, indices, updates):
    wide = np.float32 if x.dtype == np.float16 else x.dtype
    return nd_kernel(order=reversed)(x.astype(wide), indices, updates.astype(wide)).astype(x.dtype)


def test_the_serial_loop_is_identical():
    assert check_kernel(nd_kernel(), SUB).counts["identical"] == 424


@pytest.mark.parametrize(
    "kernel", [nd_kernel(order=reversed), nd_kernel(order=shuffler(0)), in_float32]
)
def test_another_order_or_accumulator_is_never_wrong(kernel):
    report = check_kernel(kernel, SUB)
    assert sum(report.counts.values()) == 424
    assert report.passed, str(report)
    assert report.counts["rounding"] > 0


@pytest.mark.parametrize(
    ("name", "combine"),
    [("set", overwrite), ("add", np.add), ("multiply", np.multiply), ("max", np.maximum)],
)
def test_a_shuffled_kernel_is_never_wrong_for_any_op_or_type(name, combine):
    report = check_kernel(nd_kernel(combine, as_jax, shuffler(0)), f"jax.at.{name}", count=200)
    assert report.passed, str(report)


def adding_the_extent_in_the_index_type(x, indices, updates):
    wrapped = tuple(
        np.where((i < 0) & (i.astype(int) >= -n), i + np.array(n).astype(i.dtype), i)
        for i, n in zip(indices, x.shape, strict=False)
    )
    return nd_kernel(np.add, as_jax)(x, wrapped, updates)


def wrapping_every_coordinate(cache, starts, update, axis, mode):
    axis, result = axis % cache.ndim, cache.copy()
    checked(starts.tolist(), [2**63] * starts.size)
    for position in np.ndindex(update.shape[: axis + 1]):
        where = (*position[:-1], int(starts[position[0]]) + position[-1])
        result[tuple(i % cache.shape[axis] for i in where)] = update[position]
    return result


def add_at(x, indices, updates, snapshot=np.array):
    for index in np.stack(indices, -1).reshape(-1, len(indices)).tolist():
        as_numpy(index, x.shape)
    return nd_kernel(np.add, as_numpy, start=np.asarray)(x, indices, snapshot(updates))


def add_at_even_if_read_only(x, indices, updates):
    x.flags.writeable = True
    return add_at(x, indices, updates)


def refusing_an_expanded_int32_index(x, index, src, dim):
    if index.dtype == np.int32 and index.size and 0 in index.strides:
        raise RuntimeError("expected an int64 index")
    return strew.dialects.torch.scatter_add(x, dim, index, src)


FEW = {"count": 100, "dtypes": ["float32", "int32"]}
LOOPS = {**FEW, "skip": ["hot", "wide"]}

# The kinds of fault that users of other libraries report, and that of the port to tenferro.
FIELD_FAULTS = [
    ("jax.at.set", FEW, nd_kernel(np.add, as_jax), "added instead of set"),
    (
        "jax.at.set",
        FEW,
        nd_kernel(np.add, clamped),
        (
            "added instead of set and clamped instead of dropped"
            " and a negative index clamped instead of counted from the end"
        ),
    ),
    (
        "jax.at.add",
        FEW,
        nd_kernel(np.add),
        "a negative index dropped instead of counted from the end",
    ),
    (
        "jax.at.add",
        FEW,
        adding_the_extent_in_the_index_type,
        "arithmetic in the index's narrow type",
    ),
    (
        "numpy.add.at",
        FEW,
        partial(add_at, snapshot=np.asarray),
        "updates read after they were overwritten",
    ),
    ("numpy.add.at", FEW, add_at_even_if_read_only, "took an output that it must refuse"),
    ("numpy.add.at", FEW, nd_kernel(np.add, as_numpy, start=np.asarray), "wrote before refusing"),
    ("tensorflow.tensor_scatter_nd_sub", FEW, nd_kernel(), "dropped instead of refused"),
    (
        "torch.scatter_add",
        LOOPS,
        elements_kernel(np.add, as_numpy),
        "a negative index counted from the end instead of refused",
    ),
    ("torch.scatter_add", FEW, refusing_an_expanded_int32_index, "depends on the memory layout"),
    (
        "torch.scatter_reduce",
        {**LOOPS, "reduce": "amax"},
        elements_kernel(np.fmax),
        "a NaN ignored",
    ),
    (
        "onnx.tensor_scatter",
        {**FEW, "mode": "circular"},
        wrapping_every_coordinate,
        "the leading axes wrapped too",
    ),
]


@pytest.mark.parametrize(("dialect", "options", "kernel", "rule"), FIELD_FAULTS)
def test_a_fault_from_the_field_is_caught_and_named(dialect, options, kernel, rule):
    report = check_kernel(kernel, dialect, **options)
    assert report.verdict == "wrong"
    assert rule in (report.rule or ""), str(report)
    assert report.findings[0].rule == rule, str(report)


def test_a_narrow_accumulator_is_named_but_not_wrong():
    options = {**LOOPS, "dtypes": ["bfloat16"]}
    report = check_kernel(elements_kernel(np.add), "torch.scatter_add", **options)
    assert (report.verdict, report.rule) == ("inconclusive", "rounded at every update")


@pytest.mark.parametrize("name", ["torch_scatter.scatter_std", "torch_scatter.scatter_logsumexp"])
def test_a_root_or_a_logarithm_may_round_otherwise_but_not_lose_an_update(name):
    operator = operator_named(name)

    def in_float64(x, indices, updates, **options):
        call = operator.bind(x.astype(float), indices, updates.astype(float), options)
        return call.run().astype(x.dtype)

    def losing_the_first(x, indices, updates, **options):
        updates = updates.copy()
        updates.flat[:1] = 0
        return in_float64(x, indices, updates, **options)

    options = {"count": 12, "dtypes": ["float32"], "skip": ["subnormal", "special"]}
    assert check_kernel(in_float64, name, **options).verdict == "inconclusive"
    assert check_kernel(losing_the_first, name, **options).verdict == "wrong"


NATIVE = [
    "scatter",
    "scatter_nd",
    "scatter_elements",
    "scatter_windows",
    "update_cache",
    "update_paged_cache",
]


@pytest.mark.parametrize("name", [*dialect_operators(), *NATIVE])
def test_every_operator_has_cases_that_fail_a_kernel_that_does_nothing(name):
    operator = operator_named(name)
    dtype = "float8_e5m2" if name == "ascend.quant_scatter" else "float32"
    suite = cases(name, count=len(KINDS), dtypes=[dtype], index_dtypes=["int64"])
    assert len({case.kind for case in suite}) >= 18
    idle = [
        judge(case, operator, Answer(case.x), ()).verdict
        for case in suite
        if case.kind in ("plain", "duplicates", "many", "long")
    ]
    assert idle.count("wrong") >= 3


def test_the_cases_cover_what_the_manual_says():
    suite = cases(SUB)
    pairs = {(case.x.dtype.name, case.indices.dtype.name) for case in suite}
    assert len(pairs) == 10
    for kind in ("plain", "duplicates", "negative", "above", "huge", "hot", "no-updates", "empty"):
        assert {(c.x.dtype.name, c.indices.dtype.name) for c in suite if c.kind == kind} == pairs
    assert {case.x.ndim for case in suite} == set(range(1, 9))
    assert {case.indices.shape[-1] for case in suite} >= set(range(1, 8))
    assert {case.indices.ndim for case in suite} == {1, 2, 3}
    assert all(case.x.all() for case in suite if case.kind != "special")
    everything = cases("numpy.add.at")
    assert len({(case.x.dtype, case.indices[0].dtype) for case in everything}) == 15 * 8


def test_window_cases_overlap_in_part():
    def overlaps_in_part(case):
        ones = np.ones_like(case.updates)
        counts = strew.dialects.tenferro.scatter(case.x * 0, case.indices, ones, **case.options)
        tuples = case.indices.reshape(-1, case.indices.shape[-1])
        return counts.max() > np.unique(tuples, axis=0, return_counts=True)[1].max()

    suite = cases("tenferro.scatter", dtypes=["int32"], count=200)
    assert any(overlaps_in_part(case) for case in suite if case.kind in ("duplicates", "random"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_one_update_lost_among_many_cannot_hide(dtype):
    hot = [
        c
        for c in cases("scatter", op="add", dtypes=[dtype], count=100)
        if c.kind in ("hot", "many")
    ]
    assert hot
    for case in hot:
        axis, kept = case.options["axis"], np.arange(1, case.indices.size)
        output = strew.scatter(
            case.x, case.indices[1:], case.updates.take(kept, axis), "add", axis=axis
        )
        found = strew.verify(output, strew.scatter, *case.arrays(), **case.options)
        assert (found.verdict, found.rule) == ("wrong", "a lost update")


def test_the_seed_fixes_the_cases():
    def contents(seed):
        return [(str(case), case.updates.tobytes()) for case in cases(SUB, count=30, seed=seed)]

    assert contents(3) == contents(3) != contents(4)


def test_an_output_of_another_type_is_wrong():
    report = check_kernel(lambda *arrays: nd_kernel()(*arrays).astype(float), SUB, count=5)
    assert report.rule == "another shape or type"


@pytest.mark.parametrize(
    ("dialect", "options", "message"),
    [
        ("ascend", {}, "choose one of ascend.quant_scatter, ascend.scatter, "),
        ("ascent.scatter", {}, "there is no dialect 'ascent'"),
        (SUB, {"mode": "clip"}, "has no option mode to fix; it has flat_bounds"),
        (SUB, {"dtypes": ["float64"]}, "x has dtype float64"),
        (SUB, {"dtypes": ["half"]}, "'half' is no element type"),
        (SUB, {"skip": ["odd"]}, "'odd' is no kind of case"),
        (SUB, {"count": 0}, "must be positive"),
        ("onnx.scatter_nd", {"reduction": "sum"}, '"sum"'),
    ],
)
def test_a_suite_that_cannot_be_made_is_refused(dialect, options, message):
    with pytest.raises(ValueError, match=message):
        check_kernel(nd_kernel(), dialect, **options)
