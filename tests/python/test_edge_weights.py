"""The weights of gather_scatter: for each head, for each feature, and float32 on 16-bit rows."""

import itertools

import numpy as np
import pytest

import strew
from strew._internals import tuned
from support import FLOATS, assert_same_bits, oracle, random_values

ROWS, SIZE, EDGES = 7, 6, 20
OPS = ["add", "mean", "min", "max", "mul", "set"]


def messages_of(x, sources, weights):
    factors = weights.reshape(weights.shape + (1,) * (x.ndim - weights.ndim))
    with np.errstate(all="ignore"):
        return x[sources].astype(weights.dtype) * factors


def by_the_oracle(x, sources, targets, op, weights):
    messages = messages_of(x, sources, weights)
    writes = [
        ((targets[edge], *column), message)
        for (edge, *column), message in np.ndenumerate(messages)
        if min(sources[edge], targets[edge]) >= 0
    ]
    start = np.full((SIZE, *x.shape[1:]), op == "mul", weights.dtype)
    with np.errstate(over="ignore"):
        return oracle.fold(start, writes, op, include_self=op == "add").astype(x.dtype)


def each_backend():
    for backend in (None, "reference"):
        with tuned(backend=backend, threads=3, eager_threads=True):
            yield backend


@pytest.fixture
def edges(rng):
    return rng.integers(-1, ROWS, EDGES), rng.integers(-1, SIZE - 1, EDGES)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(
    ("dtype", "factors"),
    [*((dtype, dtype) for dtype in [*FLOATS, "int16"]), *((dtype, "f4") for dtype in FLOATS[:2])],
    ids=str,
)
def test_every_shape_has_the_bits_of_the_oracle(rng, edges, op, dtype, factors):
    shapes = [((2, 5), shape) for shape in [(), (1,), (2,), (2, 1), (2, 5)]]
    for row, shape in [*shapes, ((9,), (9,)), ((3, 2, 2), (3, 2)), ((1, 3), (1, 3))]:
        x = random_values(rng, (ROWS, *row), dtype)
        weights = random_values(rng, (EDGES, *shape), factors)
        expected = by_the_oracle(x, *edges, op, weights)
        for _ in each_backend():
            result = strew.gather_scatter(
                x, *edges, op, weights=weights, size=SIZE, negative="drop"
            )
            assert_same_bits(result, expected)


@pytest.mark.parametrize("op", OPS)
def test_a_nan_product_is_skipped_in_its_own_column(rng, edges, op):
    x, weights = (
        rng.choice([0, 1.5, -3, np.inf], (ROWS, 2, 3)),
        rng.choice([0, 2, np.nan], (EDGES, 2)),
    )
    options = {"weights": weights, "size": SIZE, "negative": "drop", "nan": "skip"}
    messages = messages_of(x, edges[0], weights)
    targets = np.where(edges[0] < 0, -1, edges[1])
    start = np.full((SIZE, 2, 3), op == "mul", float)
    expected = strew.scatter(
        start, targets, messages, op, include_self=op == "add", negative="drop", nan="skip"
    )
    for _ in each_backend():
        assert_same_bits(strew.gather_scatter(x, *edges, op, **options), expected)


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_a_float32_weight_is_not_rounded_and_nor_is_its_product(dtype):
    x, weights = np.ones((1, 40), dtype), np.float32([1 + 2**-14, -1])
    result = strew.gather_scatter(x, [0, 0], [0, 0], "add", weights=weights)
    assert_same_bits(result, np.full((1, 40), 2**-14, dtype))


@pytest.mark.parametrize("nan", ["propagate", "skip"])
@pytest.mark.parametrize("shape", [None, (), (5, 7), (5, 7, 3)])
@pytest.mark.parametrize("accumulator", ["auto", "exact"])
def test_messages_that_are_built_a_few_columns_at_a_time_have_the_same_bits(
    rng, nan, shape, accumulator
):
    sources, targets = rng.integers(-1, 40, (2, 5000))
    x = random_values(rng, (40, 5, 7, 3), "f4")
    x[rng.random(x.shape) < 0.01] = np.nan
    weights = None if shape is None else random_values(rng, (5000, *shape), "f4")
    messages = x[sources] if weights is None else messages_of(x, sources, weights)
    options = {"negative": "drop", "nan": nan, "accumulator": accumulator}
    lands = np.where(sources < 0, -1, targets)
    expected = strew.segment_reduce(messages, lands, "mean", num_segments=40, **options)
    result = strew.gather_scatter(x, sources, targets, "mean", weights=weights, **options)
    assert_same_bits(result, expected)


def test_memory_does_not_grow_by_a_stage_for_each_feature():
    x = np.ones((2, 100_000), np.int32)
    found = strew.explain(strew.gather_scatter, x, [0, 1], [1, 1], "add", weights=x)
    assert found.scratch_bytes < 4 * x.nbytes
    assert strew.gather_scatter(x, [0, 1], [1, 1], "add", weights=x).sum() == x.size


@pytest.mark.parametrize(
    "shape", [(), (4,), (3, 4), (3, 1, 4), (3, 2, 3), (3, 2, 4, 1), (1,), (1, 2), (3, 0)]
)
def test_weights_that_fit_no_axes_are_refused(shape):
    x = np.ones((5, 2, 4))
    with pytest.raises(ValueError, match=r"^gather_scatter: weights has shape .* \[3, 2, 4\]"):
        strew.gather_scatter(x, [0, 1, 2], [0, 1, 2], "add", weights=np.ones(shape), out=x)
    assert (x == 1).all()


@pytest.mark.parametrize(
    ("dtype", "factors"), [("f2", "f8"), ("f2", "bfloat16"), ("i4", "f4"), ("f4", "c8")]
)
def test_weights_that_would_lose_values_are_refused(dtype, factors):
    with pytest.raises(TypeError, match=r"^gather_scatter: weights has dtype .* cast weights"):
        strew.gather_scatter(np.ones((1, 2), dtype), [0], [0], "add", weights=np.ones(1, factors))


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_float32_weights_refuse_a_16_bit_running_value(dtype):
    x, weights = np.ones((1, 2), dtype), np.float32([3])
    for op, accumulator in itertools.product(["add", "mean", "mul"], ["element", dtype]):
        with pytest.raises(TypeError, match="running values of float32 or wider"):
            strew.gather_scatter(x, [0], [0], op, weights=weights, accumulator=accumulator)
    highest = strew.gather_scatter(x, [0], [0], "max", weights=weights, accumulator="element")
    assert highest.tolist() == [[3, 3]]


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 3)])
@pytest.mark.parametrize(("bad", "name"), [(0, "source_index"), (1, "target_index")])
def test_a_bad_index_is_named_and_nothing_is_written(dtype, shape, bad, name):
    x, ends = np.ones((4, 2, 3), dtype), [[0, 1], [0, 1]]
    ends[bad][1] = 4
    for _ in each_backend():
        with pytest.raises(IndexError, match=rf"^gather_scatter: {name}\[1\] is 4"):
            strew.gather_scatter(x, *ends, "add", weights=np.ones(shape, dtype), out=x)
    assert (x == 1).all()


@pytest.mark.parametrize(("dtype", "kernel"), [("float32", "messages"), ("int32", "stages")])
@pytest.mark.parametrize("shape", [(3, 2), (3, 2, 3)])
def test_explain_describes_the_whole_call(dtype, kernel, shape):
    x, options = np.ones((4, 2, 3), dtype), {"weights": np.ones(shape, dtype), "bounds": "drop"}
    found = strew.explain(strew.gather_scatter, x, [0, 9, 1], [1, 2, 9], "max", **options)
    assert (found.op, found.accumulator, found.kernel, found.x_elements) == (
        "max",
        dtype,
        kernel,
        24,
    )
    assert (found.steps, found.window_elements, found.skipped) == (3, 6, 2)


@pytest.mark.parametrize("shape", [(2,), (2, 3)])
def test_verify_bounds_the_rounding_of_weighted_heads(rng, shape):
    sources, targets = rng.integers(3, size=(2, 30))
    x, weights = (rng.uniform(1, 2, size).astype("f4") for size in [(3, 2, 3), (30, *shape)])
    messages = messages_of(x, sources, weights)

    def verdict(kept):
        output = strew.scatter(np.zeros_like(x), targets[kept], messages[kept], "add")
        call = (strew.gather_scatter, x, sources, targets, "add")
        return strew.verify(output, *call, weights=weights).verdict

    orders = [slice(None), slice(None, None, -1), slice(1, None)]
    assert list(map(verdict, orders)) == ["identical", "rounding", "wrong"]


def test_verify_does_not_call_rounded_weights_wrong(rng):
    x, weights = random_values(rng, (ROWS, 9), "f2"), random_values(rng, EDGES, "f4")
    call = (strew.gather_scatter, x, *rng.integers(ROWS, size=(2, EDGES)), "add")
    for factors, verdict in ((weights, "identical"), (weights.astype("f2"), "inconclusive")):
        output = call[0](*call[1:], weights=factors)
        assert strew.verify(output, *call, weights=weights).verdict == verdict
