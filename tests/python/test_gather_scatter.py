"""gather_scatter has the bits of gather, multiply and scatter, and builds no messages."""

import itertools

import numpy as np
import pytest

import strew
from strew._internals import tuned
from support import COMPLEX, NUMBERS, assert_same_bits, random_values

ROWS, SIZE, EDGES = 17, 29, 200
UFUNCS = {"add": np.add, "sub": np.subtract, "min": np.minimum, "max": np.maximum}


@pytest.fixture(params=[1, 2, 7], ids="{} threads".format)
def _threads(request):
    # Tiny caches and eager threads give small arrays the strategies of large ones.
    with tuned(threads=request.param, eager_threads=True, cache_bytes=1024):
        yield


@pytest.fixture
def edges(rng):
    return rng.integers(-ROWS, ROWS, EDGES), rng.integers(-2, SIZE - 5, EDGES)


def scaled(messages, weights):
    return messages if weights is None else (messages.T * weights).T


def in_three_steps(x, sources, targets, op, weights, include_self=None, **options):
    policies = {name: options[name] for name in ("negative", "bounds") if name in options}
    lands = strew.gather(np.ones(len(x), bool), sources, **policies)
    messages = scaled(strew.gather(x, sources, **policies), weights)
    if include_self is None:
        include_self = op in ("add", "sub", "div")
    start = np.full((SIZE, *x.shape[1:]), op == "mul" and not include_self, x.dtype)
    options |= {"include_self": include_self, "backend": "reference"}
    return strew.scatter(start, targets[lands], messages[lands], op, **options)


@pytest.mark.parametrize(
    ("op", "default", "with_zeros"),
    [
        ("mean", [4, 0], [8 / 3, 0]),
        ("min", [3, 0], [0, 0]),
        ("mul", [15, 1], [0, 0]),
        ("max", [5, 0], [5, 0]),
        ("set", [5, 0], [5, 0]),
        ("add", [8, 0], [8, 0]),
        ("sub", [-8, 0], [-8, 0]),
        ("div", [0, 0], [0, 0]),
    ],
)
def test_the_zeros_take_part_only_where_the_op_needs_them(op, default, with_zeros):
    call = ([3.0, 5.0], [0, 1], [0, 0], op)
    assert strew.gather_scatter(*call).tolist() == default
    assert strew.gather_scatter(*call, include_self=True).tolist() == with_zeros
    if op not in ("sub", "div"):
        assert strew.gather_scatter(*call, include_self=False).tolist() == default


@pytest.mark.parametrize("dtype", [*NUMBERS, np.dtype(bool)], ids=str)
def test_a_product_of_no_messages_is_one(dtype):
    assert_same_bits(strew.gather_scatter(np.zeros(2, dtype), [], [], "mul"), np.ones(2, dtype))


@pytest.mark.parametrize("op", ["set", "add", "mul", "min", "max", "mean"])
@pytest.mark.parametrize("weight", [1, np.nan, np.inf])
def test_an_edge_with_either_end_skipped_takes_no_part(op, weight):
    options = {"weights": [1, weight, weight], "negative": "drop", "include_self": False}
    result = strew.gather_scatter([3.0, 5.0], [1, -1, 0], [0, 0, -1], op, **options)
    assert result.tolist() == [5, op == "mul"]


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_it_has_the_bits_of_numpy(rng, edges, dtype):
    sources, targets = edges
    factors = [None] if dtype in COMPLEX else [None, random_values(rng, EDGES, dtype)]
    ops = ["add", "sub"] if dtype in COMPLEX else UFUNCS
    for row, op, weights in itertools.product([(), (3,), (70,), (2, 5)], ops, factors):
        x = random_values(rng, (ROWS, *row), dtype)
        expected = np.zeros((SIZE, *row), dtype)
        UFUNCS[op].at(expected, targets, scaled(x[sources], weights))
        for index in (targets, strew.plan(targets, SIZE)):
            options = {"weights": weights, "size": SIZE, "accumulator": "element"}
            options["include_self"] = True
            assert_same_bits(strew.gather_scatter(x, sources, index, op, **options), expected)


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("dtype", ["int16", "float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("op", ["set", "add", "mul", "min", "max", "mean"])
def test_it_takes_the_ops_and_options_of_scatter(rng, edges, dtype, op):
    sources, targets = edges
    x, weights = random_values(rng, (ROWS, 40), dtype), random_values(rng, EDGES, dtype)
    choices = [{}, {"include_self": False}, {"include_self": True}]
    if dtype != "int16":
        x[3, ::2] = np.nan
        choices.append({"nan": "skip"})
    if dtype == "float32":
        choices.append({"accumulator": np.float64})
    for options, index in itertools.product(choices, [targets, strew.plan(targets, SIZE)]):
        result = strew.gather_scatter(x, sources, index, op, weights=weights, size=SIZE, **options)
        assert_same_bits(result, in_three_steps(x, sources, targets, op, weights, **options))


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("negative", ["from_end", "drop", "out_of_range"])
@pytest.mark.parametrize("bounds", ["drop", "clamp", "crop", "periodic"])
def test_the_policies_apply_to_both_indices(rng, negative, bounds):
    policies = {"negative": negative, "bounds": bounds}
    sources, targets = rng.integers(-40, 40, (2, EDGES))
    x, weights = random_values(rng, (ROWS, 40), "f4"), random_values(rng, EDGES, "f4")
    plans = strew.plan(sources, ROWS, **policies), strew.plan(targets, SIZE, **policies)
    for op in ("add", "mean", "set"):
        expected = in_three_steps(x, sources, targets, op, weights, **policies)
        for pair in itertools.product((sources, plans[0]), (targets, plans[1])):
            result = strew.gather_scatter(x, *pair, op, weights=weights, size=SIZE, **policies)
            assert_same_bits(result, expected)
        assert_same_bits(strew.gather_scatter(x, *plans, op, weights=weights), expected)


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize(("x_order", "out_order"), list(itertools.product("CF", repeat=2)))
@pytest.mark.parametrize("step", [1, -2])
def test_layouts_change_nothing(rng, edges, x_order, out_order, step):
    def laid_out(array, order="C"):
        spaced = np.repeat(array, abs(step), -1)[..., :: np.sign(step)]
        return np.array(spaced, order=order)[..., ::step]

    x, weights = random_values(rng, (ROWS, 40), "f4"), random_values(rng, EDGES, "f4")
    expected = in_three_steps(x, *edges, "add", weights)
    sources, targets = laid_out(edges[0].astype(np.int8)), laid_out(edges[1])
    for index in (targets, strew.plan(targets, SIZE)):
        out = laid_out(np.full_like(expected, np.nan), out_order)
        options = {"weights": laid_out(weights), "out": out}
        assert strew.gather_scatter(laid_out(x, x_order), sources, index, "add", **options) is out
        assert_same_bits(out, expected)


def test_the_product_is_rounded_before_it_is_added():
    # (1 + 2**-12) ** 2 loses its 2**-24 in float32, and a fused multiply-add would keep it.
    x = np.float32([[-1] * 64, [1 + 2**-12] * 64])
    result = strew.gather_scatter(x, [0, 1], [0, 0], "add", weights=[1, 1 + 2**-12], size=1)
    assert_same_bits(result, np.full((1, 64), 2**-11, np.float32))


def test_out_may_be_x(rng):
    x, (sources, targets) = random_values(rng, (SIZE, 8), "f4"), rng.integers(SIZE, size=(2, EDGES))
    expected = in_three_steps(x, sources, targets, "add", None)
    assert_same_bits(strew.gather_scatter(x, sources, targets, "add", out=x), expected)


def test_size_comes_from_the_plan_then_out_then_x():
    x = np.ones(2)
    assert strew.gather_scatter(x, [0], strew.plan([-1], 4), "add").tolist() == [0, 0, 0, 1]
    assert strew.gather_scatter(x, [0], [-1], "add", out=np.ones(3)).tolist() == [0, 0, 1]
    assert strew.gather_scatter(x, [0], [-1], "add").tolist() == [0, 1]
    assert strew.gather_scatter(x, [], [], "add", weights=[], size=1).tolist() == [0]
    assert strew.gather_scatter(x[:0], [], [], "add").tolist() == []


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("planned", [False, True])
def test_it_builds_no_messages(rng, threads, dtype, planned):
    x, weights = np.ones((1000, 512), dtype), np.ones(200_000, dtype)
    sources, targets = rng.integers(1000, size=(2, 200_000))
    index = strew.plan(targets, 1000) if planned else targets
    found = strew.explain(
        strew.gather_scatter, x, sources, index, "add", weights=weights, threads=threads
    )
    assert (found.name, found.steps, found.window_elements) == ("gather_scatter", 200_000, 512)
    assert found.scratch_bytes < len(sources) * x[0].nbytes / 20


@pytest.mark.parametrize("threads", [1, 32])
@pytest.mark.parametrize("op", ["add", "mean", "max"])
def test_skipping_nans_builds_no_messages_either(op, threads):
    x, edges = np.ones((1000, 512), np.float32), np.arange(200_000) % 1000
    found = strew.explain(strew.gather_scatter, x, edges, edges, op, nan="skip", threads=threads)
    assert found.scratch_bytes < len(edges) * x[0].nbytes / 20


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"source_index": [0, 2]}, IndexError, r"source_index\[1\] is 2"),
        ({"target_index": [0, 3]}, IndexError, r"target_index\[1\] is 3"),
        ({"source_index": [0]}, ValueError, "equally long"),
        ({"source_index": [[0, 1]], "target_index": [[0, 1]]}, ValueError, "1-D"),
        ({"source_index": np.float32([0, 1])}, TypeError, "float32"),
        ({"source_index": strew.plan([0, 1], 3)}, ValueError, "plan was made for size"),
        ({"target_index": strew.plan([0, 1], 2), "size": 3}, ValueError, "plan was made for size"),
        ({"target_index": strew.plan([0, 1], 3), "bounds": "drop"}, ValueError, "made with bounds"),
        ({"source_index": strew.plan([0, 1], 2), "bounds": "drop"}, ValueError, "made with bounds"),
        ({"weights": [1]}, ValueError, "weights has shape"),
        ({"weights": np.float64([1, 1])}, TypeError, "weights has dtype float64"),
        ({"size": 4}, ValueError, "out is"),
        ({"size": -1}, ValueError, "negative"),
        ({"size": 3.0}, TypeError, "must be an integer"),
        ({"x": np.float32(1)}, ValueError, "scalar"),
        ({"op": "total"}, ValueError, "total"),
        ({"op": ("min", "max")}, ValueError, "must be a string"),
    ],
)
def test_a_refused_call_writes_nothing(change, error, words):
    out = np.full((3, 2), 7, np.float32)
    good = {"x": np.ones((2, 2), np.float32), "source_index": [0, 1], "target_index": [0, 1]}
    with pytest.raises(error, match=f"^gather_scatter: .*{words}"):
        strew.gather_scatter(**(good | {"op": "add"} | change), out=out)
    assert (out == 7).all()


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("bad", [0, 1])
def test_a_bad_index_is_found_when_the_result_is_new(edges, bad):
    edges[bad][150] = 99
    with pytest.raises(IndexError, match=r"_index\[150\] is 99"):
        strew.gather_scatter(np.ones((ROWS, 40)), *edges, "add", size=SIZE)


def test_complex_rows_take_no_weights():
    with pytest.raises(TypeError, match="weights cannot scale complex64"):
        strew.gather_scatter(np.ones(2, np.complex64), [0], [0], "add", weights=[2])


def test_explain_counts_each_skipped_edge_once():
    sources, targets = [0, -1, 7, -1, 1], [0, 0, 0, -1, 9]
    policies = {"negative": "drop", "bounds": "drop"}
    found = strew.explain(strew.gather_scatter, [3.0, 5.0], sources, targets, "mean", **policies)
    assert (found.skipped, found.out_of_range) == (4, 2)
