"""`accumulator="exact"`, against sums of fractions."""

import functools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import strew
from support import COMPLEX, FLOATS, assert_same_bits, random_values
from support.cli import printed, refusal

OPS = [("add", True), ("add", False), ("sub", True), ("mean", True), ("mean", False)]
BACKENDS = [None, "reference"]


def nearest(value, dtype):
    """Round a fraction other than zero to `dtype`, and return it as a Python float."""
    info = ml_dtypes.finfo(dtype)
    size = abs(value)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    rounded = round(size / unit) * unit  # a tie goes to the even neighbour
    result = math.inf if rounded > Fraction(float(info.max)) else float(rounded)
    return result if value > 0 else -result


def exact_value(terms, count, dtype):
    if not all(map(math.isfinite, terms)):
        return sum(term for term in terms if not math.isfinite(term))
    if total := sum(map(Fraction, terms)):
        return nearest(total / count, dtype)
    return -0.0 if all(math.copysign(1, term) < 0 for term in terms) else 0.0


def exact_scatter(x, index, updates, op, include_self=True):
    if x.dtype.kind == "c":
        result = np.empty_like(x)
        result.real = exact_scatter(x.real, index, updates.real, op, include_self)
        result.imag = exact_scatter(x.imag, index, updates.imag, op, include_self)
        return result
    result = x.copy()
    for row in np.unique(index):
        rows = updates[index == row].astype(np.float64) * (-1 if op == "sub" else 1)
        for column in np.ndindex(x.shape[1:]):
            terms = rows[(slice(None), *column)].tolist()
            terms += [float(x[(row, *column)])] * include_self
            count = len(terms) if op == "mean" else 1
            result[(row, *column)] = exact_value(terms, count, x.dtype)
    return result


def draw(rng, kind, shape, dtype):
    if dtype.kind == "c":
        parts = draw(rng, kind, (*shape, 2), np.finfo(dtype).dtype)
        return parts.view(dtype).reshape(shape)
    info = ml_dtypes.finfo(dtype)
    least, most, ulp = float(info.smallest_subnormal), float(info.max), float(info.eps)
    exponents = {
        "ordinary": (-3, 3),
        "whole_range": (info.minexp - info.nmant, info.maxexp),
        "subnormal": (info.minexp - info.nmant, info.minexp + 3),
        "huge": (info.maxexp - 2, info.maxexp),
    }
    choices = {
        "ties": [0, least, ulp / 2, ulp, 1, 1 + ulp, most],
        "zeros": [0] * 20 + [least],
        "special": [0, 1, 1, 1, 1, most, most, least, math.inf, math.nan],
    }
    if kind in choices:
        sizes = rng.choice(choices[kind], shape)
    else:
        sizes = np.ldexp(rng.random(shape), rng.integers(*exponents[kind], shape, endpoint=True))
    return (np.minimum(sizes, most) * rng.choice([-1, 1], shape)).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX, ids=str)
@pytest.mark.parametrize(
    "kind", ["ordinary", "whole_range", "subnormal", "huge", "ties", "zeros", "special"]
)
def test_each_element_is_its_exact_result_rounded_once(kind, dtype):
    rng = np.random.default_rng(1)
    for (op, include_self), (rows, steps, row) in (
        (op, shape) for op in OPS for shape in [(60, 150, ()), (2, 100, ()), (5, 12, (37,))]
    ):
        x, updates = draw(rng, kind, (rows, *row), dtype), draw(rng, kind, (steps, *row), dtype)
        if kind == "special":
            x[np.isnan(x)] = 1
        index = rng.integers(rows, size=steps)
        expected = exact_scatter(x, index, updates, op, include_self)
        for backend in BACKENDS:
            for order in (rng.permutation(steps), np.argsort(index)):
                options = {"include_self": include_self, "backend": backend}
                result = strew.scatter(
                    x, index[order], updates[order], op, accumulator="exact", **options
                )
                assert_same_bits(result, expected)


MOST = np.finfo(np.float64).max


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("dtype", "op", "terms", "expected"),
    [
        (np.float64, "add", [1e300, 1e-300, 1.0, -1e300, -1.0], 1e-300),
        (np.float64, "add", [MOST, MOST, -MOST], MOST),
        (np.float64, "add", [MOST, 2.0**970], math.inf),
        (np.float64, "add", [MOST, 2.0**970, -5e-324], MOST),
        (np.float64, "add", [MOST, MOST, -math.inf], -math.inf),
        (np.float64, "add", [1.0, math.inf, -math.inf], math.nan),
        (np.float64, "add", [1.0, 2.0**-53, 5e-324], 1 + 2.0**-52),
        (np.float64, "add", [-0.0, -0.0, -0.0], -0.0),
        (np.float64, "add", [-0.0, 1.0, -1.0], 0.0),
        (np.float64, "sub", [-0.0, 0.0, 0.0], -0.0),
        (np.float64, "sub", [-0.0, 1.0, -1.0], 0.0),
        (np.float64, "mean", [MOST, MOST, MOST], MOST),
        (np.float64, "mean", [0.1, 0.1, 0.1], 0.1),
        (np.float64, "mean", [-5e-324, 0.0, 0.0], -0.0),
        (np.float64, "mean", [3.0, 3 * 2.0**-53, 2.0**-200], 1 + 2.0**-52),
        (np.float32, "add", [1.0, 2.0**-24, 2.0**-100], 1 + 2.0**-23),
        (np.float16, "add", [2048.0, 1.0, 2.0**-24], 2050.0),
        (ml_dtypes.bfloat16, "add", [256.0, 1.0, 2.0**-40], 258.0),
    ],
)
def test_known_results(dtype, op, terms, expected, backend):
    x, updates = np.array(terms[:1], dtype), np.array(terms[1:], dtype)
    result = strew.scatter(x, [0] * len(updates), updates, op, accumulator="exact", backend=backend)
    assert_same_bits(result, np.array([expected], dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_means_that_fall_on_and_beside_ties(dtype):
    rng = np.random.default_rng(2)
    eps = np.finfo(dtype).eps
    for count in (3, 5, 6, 7, 11):
        # `count` times a number, then `count` times half its last place, then a nudge or none.
        updates = np.zeros((count, 200), dtype)
        updates[0] = (1 + rng.integers(2**18, size=200) * eps * 16) * count
        updates[1] = (rng.integers(8, size=200) + 0.5) * eps * count
        updates[2] = rng.choice([-1, 0, 1], 200) * eps * 2.0 ** rng.integers(-60, -20, 200)
        x, index = np.zeros((1, 200), dtype), np.zeros(count, int)
        result = strew.scatter(x, index, updates, "mean", accumulator="exact", include_self=False)
        assert_same_bits(result, exact_scatter(x, index, updates, "mean", include_self=False))


def test_a_mean_of_more_updates_than_a_short_division_can_take():
    count = 2**26 + 1
    index = np.broadcast_to(0, count)
    result = strew.scatter([0.7], index, 0.1, "mean", accumulator="exact")
    assert result[0] == float((Fraction(0.7) + count * Fraction(0.1)) / (count + 1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["ordinary", "whole_range"])
@pytest.mark.parametrize(("rows", "row"), [(1, ()), (20_000, ()), (3000, (16,))])
def test_large_calls_ignore_order_threads_and_plans(rows, row, kind, dtype):
    rng = np.random.default_rng(3)
    steps = 200_000 // math.prod(row)
    x, updates = (draw(rng, kind, (n, *row), np.dtype(dtype)) for n in (rows, steps))
    index = rng.integers(rows, size=steps)
    expected = strew.scatter(x, index, updates, "add", accumulator="exact", backend="reference")
    for threads in (1, 2, 5):
        order = rng.permutation(steps)
        for given in (index[order], strew.plan(index[order], rows)):
            options = {"accumulator": "exact", "threads": threads}
            assert_same_bits(strew.scatter(x, given, updates[order], "add", **options), expected)


def test_one_hot_element_is_shared_among_threads():
    arguments = np.zeros(100, np.float32), np.zeros(2**19, int), np.float32(0.1), "add"
    found = strew.explain(strew.scatter, *arguments, accumulator="exact", threads=2)
    assert (found.accumulator, found.strategy, found.threads) == ("exact", "merge", 2)


@pytest.mark.parametrize("op", ["add", "mean"])
def test_elements_that_no_update_reaches_keep_their_bits(op):
    x = np.uint32([0x7F800001, 0x80000000, 0xFFC12345, 0] * 8).view(np.float32)
    expected = x.copy()
    expected[3::4] = 6 if op == "add" else 2
    result = strew.scatter(x, np.arange(3, 32, 4).repeat(2), 3, op, accumulator="exact")
    assert_same_bits(result, expected, any_nan=False)


@pytest.fixture
def case():
    rng = np.random.default_rng(4)
    updates = draw(rng, "ordinary", (200, 3), np.dtype(np.float32))
    return np.zeros((4, 3), np.float32), rng.integers(4, size=200), updates


def test_every_form_takes_it(case):
    x, index, updates = case
    expected = exact_scatter(x, index, updates, "add")
    assert not np.array_equal(expected, strew.scatter(x, index, updates, "add"))
    exact = {"accumulator": "exact"}
    dims = strew.ScatterDims(
        update_window_dims=(1,),
        inserted_window_dims=(0,),
        scatter_dims_to_operand_dims=(0,),
        index_vector_dim=1,
    )
    for result in (
        strew.scatter_nd(x, index[:, None], updates, "add", **exact),
        strew.scatter_elements(x, index[:, None].repeat(3, 1), updates, "add", **exact),
        strew.scatter_windows(x, index[:, None], updates, "add", dims, **exact),
        strew.at(x)[index, :].add(updates, **exact),
        strew.segment_reduce(updates, index, "add", **exact),
        strew.coalesce(updates, index * 10**9, **exact)[1],
        strew.gather_scatter(updates, np.arange(200), index, "add", size=4, **exact),
    ):
        assert_same_bits(result, expected)
    means = strew.segment_reduce(updates, strew.plan(index, 4), "mean", **exact)
    assert_same_bits(means, exact_scatter(x, index, updates, "mean", include_self=False))


def test_messages_are_rounded_before_their_exact_sum(case):
    x, index, updates = case
    weights = updates[:, 0]
    result = strew.gather_scatter(
        updates, np.arange(200), index, "add", weights=weights, size=4, accumulator="exact"
    )
    assert_same_bits(result, exact_scatter(x, index, updates * weights[:, None], "add"))


@pytest.mark.parametrize("function", [strew.segment_softmax, strew.segment_log_softmax])
def test_softmax_follows_a_shuffle_bit_for_bit(case, function):
    _, ids, data = case
    data = data / 8
    order = np.random.default_rng(5).permutation(len(ids))
    rounded = functools.partial(function, accumulator="element")
    assert not np.array_equal(rounded(data[order], ids[order]), rounded(data, ids)[order])
    exact = function(data, ids, accumulator="exact")
    assert_same_bits(function(data[order], ids[order], accumulator="exact"), exact[order])
    np.testing.assert_allclose(exact, function(data, ids), rtol=1e-5)


def test_softmax_keeps_its_steps_in_float32_for_narrow_floats():
    data, ids = np.float16([0.3, -2.7, 1.9, 0.4]), [0, 0, 1, 1]
    exact = strew.segment_log_softmax(data, ids, accumulator="exact")
    assert_same_bits(exact, strew.segment_log_softmax(data, ids))


@pytest.mark.parametrize("op", ["mul", "div"])
def test_products_refuse_it(op):
    with pytest.raises(ValueError, match=f"exact is for add, sub and mean, not for {op}"):
        strew.scatter([1.0], [0], [2.0], op, accumulator="exact")


@pytest.mark.parametrize(("dtype", "op"), [("i4", "mul"), ("i4", "mean"), ("f4", "max")])
def test_it_changes_nothing_where_nothing_is_rounded(dtype, op):
    rng = np.random.default_rng(6)
    arguments = random_values(rng, 3, dtype), [0, 2, 0], random_values(rng, 3, dtype), op
    assert_same_bits(strew.scatter(*arguments, accumulator="exact"), strew.scatter(*arguments))


def test_the_command_line_takes_it():
    command = "run --x 0.0 --indices 0,0,0 --updates 1e30,1,-1e30"
    assert printed(f"{command} --op add") == [0]
    assert printed(f"{command} --op add --accumulator exact") == [1]
    assert "not for mul" in refusal(f"{command} --op mul --accumulator exact")
