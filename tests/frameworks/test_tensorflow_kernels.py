"""TensorFlow with strew's kernels, in a process of its own, against the stock one in this."""

import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from strew import _core
from support import assert_same_bits, random_values
from support import tensorflow_routes as routes
from support.differential import WEIGHTED_DTYPES, Draw

NAMES = ["update", "add", "sub", "min", "max"]
TYPE_PAIRS = list(itertools.product(["f2", "f4", "i4", "i1", "u1"], ["i4", "i8"]))
# The tensor's shape, that of the list of tuples, and their length. Every case has duplicates.
LAYOUTS = [((7,), (50,), 1), ((5, 37), (4, 10), 1), ((3, 2, 4, 5), (30,), 3)]


def make_case(rng, dtype, index_dtype, shape, steps, depth):
    indices = rng.integers(shape[:depth], size=(*steps, depth)).astype(index_dtype)
    return (
        random_values(rng, shape, dtype),
        indices,
        random_values(rng, steps + shape[depth:], dtype),
    )


_rng = np.random.default_rng(0)
CASES = [make_case(_rng, *types, *layout) for types in TYPE_PAIRS for layout in LAYOUTS]
FLOAT_CASES = [case for case in CASES if case[0].dtype == "f4"]


def operation(name):
    return f"TensorScatter{name.title()}"


@pytest.fixture(scope="module")
def process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.first = pool.submit(routes.run_then_register, "sub", CASES)
        yield pool
    assert not any(_core.tensorflow_executions().values()), "this process must stay stock"


@pytest.fixture
def registered(process):
    return lambda *arguments: process.submit(routes.counted, *arguments).result()


def assert_all_same(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)


def test_an_operation_that_has_run_eagerly_is_rerouted_too(process):
    _, calls = process.first.result()
    assert calls == {"TensorScatterSub": len(CASES)}


@pytest.mark.parametrize(
    "route", ["eager", "eager_v1", "unknown_dimensions", "unknown_rank", "session"]
)
@pytest.mark.parametrize("name", NAMES)
def test_every_route_runs_the_kernel_and_gives_the_stock_bits(registered, name, route):
    results, calls = registered(getattr(routes, route), name, CASES)
    assert calls == {operation(name): 30}
    assert_all_same(results, routes.eager(name, CASES))


@pytest.mark.parametrize("name", NAMES)
def test_a_model_saved_by_stock_tensorflow_runs_the_kernel(registered, name, tmp_path):
    routes.save(name, CASES, tmp_path)
    results, calls = registered(routes.saved_model, tmp_path, CASES)
    assert calls == {operation(name): 30}
    assert_all_same(results, routes.eager(name, CASES))


@pytest.mark.parametrize("name", NAMES)
def test_gradients_are_the_stock_ones(registered, name):
    results, calls = registered(routes.gradients, name, FLOAT_CASES)
    assert calls[operation(name)] >= len(FLOAT_CASES)
    assert_all_same(results, routes.gradients(name, FLOAT_CASES))


def test_an_input_that_is_needed_again_is_not_overwritten(registered):
    results, calls = registered(routes.chained, "sub", FLOAT_CASES)
    assert calls == {"TensorScatterSub": 3 * len(FLOAT_CASES)}
    assert_all_same(results, routes.chained("sub", FLOAT_CASES))


def test_a_call_large_enough_for_threads(registered, rng):
    cases = [make_case(rng, "f4", "i8", (5000, 64), (60_000,), 1)]
    assert_all_same(registered(routes.eager, "sub", cases)[0], routes.eager("sub", cases))


def assert_same_outcomes(registered, name, cases):
    """Return how many cases were accepted."""
    results, _ = registered(routes.with_policy, name, cases)
    expected = routes.with_policy(name, cases)
    for case, result, wanted in zip(cases, results, expected, strict=True):
        context = f"{result!r} against {wanted!r} for {case!r}"
        assert type(result) is type(wanted), context
        if isinstance(wanted, tuple):
            assert result[0] == wanted[0], context
        elif name in ("min", "max"):  # They order -0 and +0, where TensorFlow keeps the first.
            zero = np.zeros_like(wanted)
            assert_same_bits(result + zero, wanted + zero)
        else:
            assert_same_bits(result, wanted)
    return sum(not isinstance(result, tuple) for result in results)


needs_current_checks = pytest.mark.skipif(
    np.lib.NumpyVersion(tf.__version__) < "2.22.0",
    reason="the kernels check shapes as 2.22 does; the stock ones of 2.19 accept or abort on more",
)


@needs_current_checks
@pytest.mark.parametrize("name", NAMES)
def test_types_policies_and_refusals_are_the_stock_ones(registered, name):
    draw, cases = Draw("kernels", name), []
    for _ in range(400):
        shape, steps, dtype = draw.shape(), draw.shape(1, 2), draw.pick(WEIGHTED_DTYPES)
        depth, special = draw.integer(1, len(shape)), draw.chance(0.3)
        indices = draw.indices((*steps, depth), shape[:depth], draw.pick(["i4", "i8"]), 0.1)
        updates = draw.values(draw.spoiled(steps + shape[depth:]), dtype, special)
        policy = draw.pick(["", "DEFAULT", "ERROR", "IGNORE", "IGNORE"] * 5 + ["ignore"])
        cases.append((draw.values(shape, dtype, special), indices, updates, policy))
    assert 150 < assert_same_outcomes(registered, name, cases) < 350


@needs_current_checks
def test_degenerate_shapes_have_the_stock_outcome(registered):
    shapes = [shape for rank in range(4) for shape in itertools.product(range(3), repeat=rank)]
    cases = [
        (np.ones(x, "f4"), np.zeros(i, "i4"), np.ones(i[:-1] + x[i[-1] if i else 0 :], "f4"), "")
        for x, i in itertools.product(shapes, repeat=2)
    ]
    assert 100 < assert_same_outcomes(registered, "add", cases) < len(cases)


def test_ranks_above_sixteen_still_work(registered, rng):
    many = (1,) * 17
    cases = [
        (*make_case(rng, "f4", "i8", (3, 2, *many, 2), (9,), 2), ""),
        (*make_case(rng, "f4", "i8", (3, 2), (3, *many, 3), 1), ""),
    ]
    x, indices, updates, _ = cases[0]
    cases.append((x, indices, updates.swapaxes(-1, -2), ""))
    assert assert_same_outcomes(registered, "sub", cases) == 2


def test_a_bad_index_is_named(registered):
    case = np.zeros(3, "f4"), np.int32([[0], [7]]), np.ones(2, "f4"), ""
    [(kind, message)], _ = registered(routes.with_policy, "sub", [case])
    assert kind == "InvalidArgumentError"
    assert "indices[1, 0] is 7" in message
    assert 'bad_indices_policy="IGNORE"' in message


def test_strings_and_xla_keep_the_stock_code(registered):
    strings = [(np.array([b"a", b"b"], object), np.int32([[1]]), np.array([b"c"], object))]
    [result], calls = registered(routes.eager, "update", strings)
    assert (result.tolist(), calls) == ([b"a", b"c"], {})
    assert registered(routes.jit_compiled, "sub", FLOAT_CASES[:1])[1] == {}
