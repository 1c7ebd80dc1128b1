"""A plan stands wherever an index does, and changes no result."""

import copy
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import strew
from strew._internals import tuned
from support import INTEGERS, NUMBERS, assert_same_bits, random_values

SIZE = 23
OPS = ["set", "add", "sub", "mul", "div", "min", "max", "mean"]
NEGATIVES = ["from_end", "drop", "out_of_range"]
FORGIVING = ["drop", "clamp", "crop", "periodic"]
POLICIES = [("from_end", "error"), ("drop", "error"), *itertools.product(NEGATIVES, FORGIVING)]
LAYOUTS = {
    "rows": lambda array: array,
    "columns": np.asfortranarray,
    "reversed": lambda array: array[::-1].copy()[::-1],
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
}


def ops_for(dtype):
    lacking = {"c": ("min", "max"), "i": ("div",), "u": ("div",)}.get(dtype.kind, ())
    return [op for op in OPS if op not in lacking]


def index_for(rng, shape, bounds):
    reach = SIZE if bounds == "error" else 2 * SIZE
    return rng.integers(-reach, reach, shape)


@pytest.fixture(params=[1, 2, 7], ids="{} threads".format)
def _threads(request):
    # Tiny caches and eager threads give small arrays the strategies of large ones.
    with tuned(threads=request.param, eager_threads=True, cache_bytes=1024):
        yield


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_a_planned_scatter_has_the_serial_bits(rng, dtype):
    index = rng.integers(-SIZE, SIZE - 3, 150)
    plan = strew.plan(index, SIZE)
    for row, op, include_self in itertools.product([(), (3,), (70,)], ops_for(dtype), [1, 0]):
        x, updates = (random_values(rng, (n, *row), dtype) for n in (SIZE, 150))
        options = {"include_self": include_self or op in ("sub", "div")}
        expected = strew.scatter(x, index, updates, op, backend="reference", **options)
        assert_same_bits(strew.scatter(x, plan, updates, op, **options), expected)
        assert_same_bits(strew.scatter(x, plan, updates, op, out=x, **options), expected)


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_one_plan_serves_any_layout_and_axis(rng, layout, axis):
    index = rng.integers(SIZE, size=(9, 8))
    plan = strew.plan(layout(index), SIZE)
    x = layout(np.moveaxis(random_values(rng, (SIZE, 5, 40), np.float32), 0, axis))
    assert_same_bits(strew.gather(x, plan, axis=axis), x.take(index, axis))
    updates = layout(random_values(rng, x.take(index, axis).shape, np.float32))
    expected = x.copy()
    np.add.at(expected, (slice(None),) * axis + (index,), updates)
    assert_same_bits(strew.scatter(x, plan, updates, "add", axis=axis), expected)


def values(*shape):
    return random_values(np.random.default_rng(shape), shape, np.float32)


X = values(SIZE, 40)
UPDATES = values(60, 40)
CACHE = values(60, SIZE, 4)
WINDOWS = strew.ScatterDims((1, 2), (), (0,), 1)
SLICES = strew.GatherDims((1, 2), (), (0,), 1)

# Each takes 60 indices into an axis of SIZE.
CALLS = {
    "scatter": lambda i, **o: strew.scatter(X, i, UPDATES, "add", **o),
    "gather": lambda i, **o: strew.gather(X, i, fill_value=7, **o),
    "scatter_elements": lambda i, **o: strew.scatter_elements(X[:, 0], i, values(60), "add", **o),
    "gather_elements": lambda i, **o: strew.gather_elements(X[:, 0], i, **o),
    "scatter_windows": lambda i, **o: strew.scatter_windows(
        X, i, UPDATES[:, None], "add", WINDOWS, **o
    ),
    "gather_windows": lambda i, **o: strew.gather_windows(X, i, SLICES, (1, 40), **o),
    "update_cache": lambda i, **o: strew.update_cache(CACHE.copy(), i, values(60, 1, 4), **o),
    "read_cache": lambda i, **o: strew.read_cache(CACHE, i, 1, **o),
    "at": lambda i, **o: strew.at(X)[i, 3:].add(UPDATES[:, 3:], **o),
    "at, twice": lambda i, **o: strew.at(X[:, :SIZE])[i, i].add(values(60), **o),
    "at, with an integer": lambda i, **o: strew.at(X)[i, 2].add(values(60), **o),
    "at.get": lambda i, **o: strew.at(X.T)[..., i].get(**o),
    "keywords": lambda i, **o: strew.scatter(x=X, index=i, updates=UPDATES, op="add", **o),
}
SEGMENT_CALLS = {
    "segment_reduce": lambda i, **o: strew.segment_reduce(UPDATES, i, "mean", **o),
    "segment_argmax": lambda i, **o: strew.segment_argmax(UPDATES, i, **o),
    "segment_argmin": lambda i, **o: strew.segment_argmin(UPDATES, i, **o),
    "segment_softmax": lambda i, **o: strew.segment_softmax(UPDATES, i, **o),
    "segment_log_softmax": lambda i, **o: strew.segment_log_softmax(UPDATES, i, **o),
    "coalesce ids": lambda i, **o: strew.coalesce(UPDATES, i, **o)[0],
    "coalesce sums": lambda i, **o: strew.coalesce(UPDATES, i, **o)[1],
}
every_call = pytest.mark.parametrize("name", CALLS | SEGMENT_CALLS)


@pytest.mark.usefixtures("_threads")
@every_call
def test_every_call_takes_the_plans_policies_and_size(rng, name):
    call = (CALLS | SEGMENT_CALLS)[name]
    size = {"num_segments": SIZE} if name in SEGMENT_CALLS else {}
    for negative, bounds in POLICIES:
        index, policies = index_for(rng, 60, bounds), {"negative": negative, "bounds": bounds}
        plan = strew.plan(index, SIZE, **policies)
        expected = call(index, backend="reference", **policies, **size)
        assert_same_bits(call(plan), expected)
        assert_same_bits(call(plan, **policies, **size), expected)


@every_call
@pytest.mark.parametrize("policy", [{"negative": "from_end"}, {"bounds": "error"}], ids=str)
def test_a_conflicting_policy_is_refused(name, policy):
    plan = strew.plan(np.arange(60) % SIZE, SIZE, negative="drop", bounds="clamp")
    with pytest.raises(ValueError, match=f"the plan was made with {next(iter(policy))}="):
        (CALLS | SEGMENT_CALLS)[name](plan, **policy)


@every_call
@pytest.mark.parametrize("size", [SIZE - 1, SIZE + 1])
def test_a_plan_for_another_size_is_refused(name, size):
    count = {"num_segments": SIZE} if name in SEGMENT_CALLS else {}
    with pytest.raises(ValueError, match=rf"the plan was made for size \[{size}\]"):
        (CALLS | SEGMENT_CALLS)[name](strew.plan(np.arange(60) % 5, size), **count)


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize(("negative", "bounds"), POLICIES)
def test_a_tuple_of_sizes_serves_the_nd_form(rng, negative, bounds):
    indices, policies = (
        index_for(rng, (10, 30, 2), bounds),
        {"negative": negative, "bounds": bounds},
    )
    plan = strew.plan(indices, (SIZE, SIZE + 1), **policies)
    x, updates = values(SIZE, SIZE + 1, 33), values(10, 30, 33)
    expected = strew.scatter_nd(x, indices, updates, "add", backend="reference", **policies)
    assert_same_bits(strew.scatter_nd(x, plan, updates, "add"), expected)
    assert_same_bits(strew.gather_nd(x, plan), strew.gather_nd(x, indices, **policies))
    with pytest.raises(ValueError, match="the plan was made for size"):
        strew.gather_nd(x.swapaxes(0, 1), plan)
    with pytest.raises(ValueError, match="the plan was made for size"):
        strew.gather(x, plan)


@pytest.mark.parametrize("bounds", FORGIVING)
def test_a_window_longer_than_one_is_judged_by_the_call(rng, bounds):
    starts, updates = index_for(rng, 60, bounds), values(60, 5, 4)
    expected = strew.update_cache(CACHE.copy(), starts, updates, negative="from_end", bounds=bounds)
    plan = strew.plan(starts, SIZE, negative="from_end", bounds=bounds)
    assert_same_bits(strew.update_cache(CACHE.copy(), plan, updates), expected)
    with pytest.raises(IndexError):
        strew.read_cache(CACHE, strew.plan([SIZE - 1], SIZE), 2)


@pytest.mark.parametrize("index", [[], 3, [[1, -1]], range(4), *(t.type([2, 2]) for t in INTEGERS)])
def test_any_index_can_be_planned(index):
    assert_same_bits(
        strew.scatter(X, strew.plan(index, SIZE), 1, "add"), strew.scatter(X, index, 1, "add")
    )


def test_an_empty_list_holds_no_tuples():
    assert_same_bits(strew.scatter_nd(X, strew.plan([], X.shape), 1, "add"), X)


def test_a_plan_spares_the_call_its_index_work(rng):
    index = rng.integers(5000, size=50_000)
    x, updates = values(5000, 64), values(50_000, 64)
    with tuned(threads=2, cache_bytes=2**16):
        found = strew.explain(strew.scatter, x, strew.plan(index, 5000), updates, "add")
    assert found.strategy == "planned"
    assert found.scratch_bytes < index.nbytes / 4


def test_explain_reports_the_plans_policies():
    plan = strew.plan([0, -1, 99], SIZE, negative="drop", bounds="clamp")
    found = strew.explain(strew.at(X)[plan].add, 1)
    assert (found.negative, found.bounds, found.steps, found.skipped) == ("drop", "clamp", 3, 1)


@every_call
def test_later_changes_to_the_index_do_not_reach_the_plan(rng, name):
    call, index = (CALLS | SEGMENT_CALLS)[name], rng.permutation(60) % SIZE
    expected, plan = call(index), strew.plan(index, SIZE)
    index[:] = 10**9
    del index
    assert_same_bits(call(plan), expected)


def test_threads_share_a_plan(rng):
    index = rng.integers(500, size=4000)
    plan, x = strew.plan(index, 500), values(500, 32)
    batches = [random_values(rng, (4000, 32), np.float32) for _ in range(4)] * 4
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda batch: strew.scatter(x, plan, batch, "add"), batches)
    for batch, result in zip(batches, results, strict=True):
        assert_same_bits(result, strew.scatter(x, index, batch, "add"))


@pytest.mark.parametrize(
    ("index", "size", "options", "error", "words"),
    [
        ([0, 3], 3, {}, IndexError, r"\[1\] is 3"),
        ([-4], 3, {}, IndexError, "is -4"),
        ([-1], 3, {"negative": "out_of_range"}, IndexError, "is -1"),
        ([[0, 2]], (3, 2), {}, IndexError, r"\[0, 1\] is 2"),
        ([0], 0, {}, IndexError, "is 0"),
        ([[0, 1]], (3,), {}, ValueError, "last axis"),
        ([0], -1, {}, ValueError, "negative"),
        ([0], 2.0, {}, TypeError, "must be an integer"),
        ([0], None, {}, TypeError, "must be an integer"),
        ([0], 3, {"bounds": "wrap"}, ValueError, "wrap"),
        ([0], 3, {"threads": 0}, ValueError, "threads"),
        (np.float32([0]), 3, {}, TypeError, "float32"),
        (np.array([True]), 3, {}, TypeError, "bool"),
    ],
)
def test_bad_arguments_are_refused_when_the_plan_is_built(index, size, options, error, words):
    with pytest.raises(error, match=f"^plan: .*{words}"):
        strew.plan(index, size, **options)


def test_a_size_far_beyond_memory_can_be_planned():
    plan = strew.plan([2**40, 5, 2**40], 2**41)
    ids, sums = strew.coalesce([1, 2, 4], plan)
    assert (ids.tolist(), sums.tolist()) == ([5, 2**40], [2, 5])


def test_a_plan_describes_itself_and_cannot_change():
    plan = strew.plan(np.zeros((5, 2), np.int16), (np.int64(3), 4), bounds="drop")
    facts = {"size": (3, 4), "shape": (5, 2), "ndim": 2, "dtype": np.int16, "device": "cpu"}
    for name, value in (facts | {"negative": None, "bounds": "drop"}).items():
        assert getattr(plan, name) == value
        with pytest.raises(AttributeError):
            setattr(plan, name, value)
    assert isinstance(plan, strew.Plan)
    assert copy.copy(plan) is copy.deepcopy(plan) is plan
    with pytest.raises(TypeError, match=r"strew\.plan"):
        strew.Plan([0], 1)


@pytest.mark.parametrize(
    "misuse",
    [
        np.asarray,
        lambda plan: strew.gather(plan, [0]),
        lambda plan: strew.gather(np.arange(2), [0, 1], out=plan),
        lambda plan: strew.segment_reduce(plan, [0, 1], "add"),
        lambda plan: strew.plan(plan, 2),
    ],
)
def test_a_plan_is_not_an_array(misuse):
    with pytest.raises(TypeError, match="a plan cannot be used as an array"):
        misuse(strew.plan([0, 1], 2))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_a_plan_without_negative_follows_each_calls_default(dtype):
    plan, data = strew.plan(np.array([0, 1, -1], dtype), 2), np.array([1.0, 2, 100])
    assert plan.negative is None
    assert strew.scatter(np.zeros(2), plan, data, "add").tolist() == [1, 102]
    assert strew.segment_reduce(data, plan, "add", negative="drop").tolist() == [1, 2]
    assert strew.segment_reduce(data, plan, "add", negative="from_end").tolist() == [1, 102]
    cache = np.zeros((3, 2))
    for call in (
        lambda: strew.segment_reduce(data, plan, "add"),
        lambda: strew.segment_argmax(data, plan),
        lambda: strew.segment_softmax(data, plan),
        lambda: strew.coalesce(data, plan),
        lambda: strew.update_cache(cache, plan, data[:, None], axis=1),
        lambda: strew.read_cache(cache, plan, 1, axis=1),
    ):
        with pytest.raises(IndexError, match=r"\[2\] is -1"):
            call()
    assert not cache.any()


def test_one_plan_wraps_in_a_scatter_and_drops_in_a_segment_call():
    plan, rows = strew.plan([-1], 2, bounds="drop"), np.ones((1, 64))
    assert strew.scatter(np.zeros((2, 64)), plan, rows, "add")[:, 0].tolist() == [0, 1]
    assert strew.segment_reduce(rows, plan, "add")[:, 0].tolist() == [0, 0]


def test_a_plan_without_negative_indices_serves_every_default():
    plan, rows = strew.plan([1, 0, 1], 2), np.ones((3, 64))
    assert strew.explain(strew.segment_reduce, rows, plan, "add").strategy == "planned"
    assert strew.explain(strew.scatter, rows[:2], plan, rows, "add").strategy == "planned"


def test_a_source_plan_without_negative_follows_the_target_plan():
    sources, targets = strew.plan([0, -1], 2), strew.plan([0, 0], 1, negative="drop")
    assert strew.gather_scatter([3.0, 5.0], sources, targets, "add").tolist() == [3]
