"""`strew.dialects.torch_scatter` against plain loops that state the package's rules."""

import importlib
import math
import random

import ml_dtypes
import numpy as np
import pytest

import strew
from strew._internals import tuned
from strew.dialects import torch_scatter as dialect
from support import FLOATS, assert_same_bits, random_values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = [*FLOATS, *map(np.dtype, ("uint8", "int8", "int32", "int64"))]
SEEDS = range(300)


def wide(dtype):
    return np.float32 if dtype in FLOATS[:2] else dtype.type


def worst(dtype, reduce):
    limits = ml_dtypes.finfo(dtype) if np.dtype(dtype) in FLOATS else np.iinfo(dtype)
    return limits.min if reduce == "max" else limits.max


def reduce_run(run, start, reduce, dtype, truncates):
    """Return the value of a run of (position, element) pairs, and the position that won."""
    value, arg = (dtype.type if reduce == "mul" else wide(dtype))(start), None
    for position, element in run:
        if reduce == "mul":
            value = value * element
        elif reduce in ("sum", "mean"):
            value = value + wide(dtype)(element)
        elif wide(dtype)(element) > value if reduce == "max" else wide(dtype)(element) < value:
            value, arg = wide(dtype)(element), position
    value = dtype.type(value)
    if reduce == "mean" and run:
        if dtype in FLOATS:
            return wide(dtype)(value) / wide(dtype)(len(run)), arg
        sign = -1 if truncates and value < 0 else 1
        return sign * (sign * int(value) // len(run)), arg
    return value, arg


def runs_of(src, index, dim, shape):
    runs = {place: [] for place in np.ndindex(shape)}
    for at in np.ndindex(src.shape):
        if index[at] >= 0:
            runs[(*at[:dim], index[at], *at[dim + 1 :])].append((at[dim], src[at]))
    return runs


def expected_result(family, case, reduce):
    src, out, extreme = case.src, case.out, reduce in ("min", "max")
    values = np.zeros(case.shape, src.dtype) if out is None else out.copy()
    args = np.full(case.shape, src.shape[case.dim])
    if src.size == 0:
        return values, args
    for place, run in runs_of(src, case.full_index, case.dim, case.shape).items():
        start = int(reduce == "mul")
        if extreme:
            start = worst(wide(src.dtype) if family == "csr" else src.dtype, reduce)
        if out is not None and family != "csr":
            start = out[place]
        values[place], arg = reduce_run(run, start, reduce, src.dtype, family != "scatter")
        if arg is not None:
            args[place] = arg
        elif extreme and (not run if family == "csr" else out is None):
            values[place] = 0
    return values, args


class Case:
    """One `src`, with an index in the form that `family` takes and laid out in full."""

    def __init__(self, family, seed, dtypes=DTYPES):
        self.pick = pick = random.Random(seed).choice
        self.rng = rng = np.random.default_rng(seed)
        shape = [pick([1, 2, 3, 3, 0 if seed % 9 == 0 else 4]) for _ in range(pick([1, 2, 2, 3]))]
        self.dim = dim = pick(range(len(shape)))
        shape[dim] = pick([0, 1, 6, 6, 15, 15, 15])
        self.src = self.values(shape, pick(dtypes))
        self.size = pick([1, 3, 6])
        own = [pick([n, 1]) for n in shape[:dim]] + [shape[dim]]
        if family == "csr":
            self.index = np.sort(rng.integers(0, shape[dim] + 1, [*own[:-1], self.size + 1]))
            laid = (self.index[..., None, :] <= np.arange(shape[dim])[:, None]).sum(-1) - 1
            laid[laid == self.size] = -1
        elif family == "coo":
            self.index = laid = np.sort(rng.integers(0, self.size, own))
        else:
            own = pick([own, shape, [1] * dim + [shape[dim]]])
            self.index = laid = rng.integers(0, self.size, own)
            if laid.ndim == dim + 1 and set(own[:-1]) <= {1}:
                self.index = laid.reshape(shape[dim])
        laid = laid.reshape(laid.shape + (1,) * (len(shape) - laid.ndim))
        self.full_index = np.broadcast_to(laid, shape)
        self.options = {"dim": dim - pick([0, len(shape)])} if family == "scatter" else {}
        given = pick(["out", "dim_size", "nothing"])
        if family != "csr" and given == "nothing" and self.src.size:
            self.size = int(laid.max()) + 1
        elif family != "csr" and given != "out":
            self.options["dim_size"] = self.size
        self.shape = (*shape[:dim], self.size, *shape[dim + 1 :])
        self.out = self.values(self.shape, self.src.dtype) if given == "out" else None

    def values(self, shape, dtype):
        values = random_values(self.rng, shape, dtype)
        if self.pick([True, False]):
            odd = [1, 2, worst(dtype, "max"), worst(dtype, "min")]
            for value in odd + ([np.nan, np.inf, -np.inf] if dtype in FLOATS else []):
                values[self.rng.random(shape) < self.pick([0, 0.05, 0.4])] = value
        return np.array(values, order=self.pick("CF"))

    def threads(self):
        return tuned(threads=self.pick([1, 2, 7]), eager_threads=True)


def function_names(family, reduce):
    if family == "scatter":
        return "scatter", f"scatter_{reduce}"
    return f"segment_{family}", f"segment_{reduce}_{family}"


@pytest.mark.parametrize(
    ("family", "reduce"),
    [("scatter", "mul")]
    + [(f, r) for f in ("scatter", "coo", "csr") for r in ("sum", "mean", "min", "max")],
)
def test_reductions_follow_the_packages_loops(family, reduce):
    general, special = (getattr(dialect, name) for name in function_names(family, reduce))
    for seed in SEEDS:
        case = Case(family, seed)
        values, args = expected_result(family, case, reduce)
        first, second = (None if case.out is None else case.out.copy("K") for _ in range(2))
        with case.threads():
            by_name = general(case.src, case.index, out=first, reduce=reduce, **case.options)
            result = special(case.src, case.index, out=second, **case.options)
        if reduce in ("min", "max"):
            result, positions = result
            assert_same_bits(positions, args)
        assert_same_bits(result, values)
        assert_same_bits(by_name, values)
        assert case.out is None or (by_name is first and result is second)


def expected_softmax(case, log):
    src, dim = case.src, case.dim
    rounded, compute = src.dtype.type, wide(src.dtype)
    result = np.empty(src.shape, src.dtype)
    for place, run in runs_of(src, case.full_index, dim, case.shape).items():
        top, arg = reduce_run(run, worst(src.dtype, "max"), "max", src.dtype, False)
        shifted = [rounded(compute(x) - compute(0 if arg is None else top)) for _, x in run]
        powers = [rounded(np.exp(np.float64(x))) for x in shifted]
        total, _ = reduce_run(list(enumerate(powers)), 0, "sum", src.dtype, False)
        logarithm = rounded(np.log(np.float64(rounded(compute(total) + compute(1e-12)))))
        for (position, _), x, power in zip(run, shifted, powers, strict=True):
            value = compute(x) - compute(logarithm) if log else compute(power) / compute(total)
            result[(*place[:dim], position, *place[dim + 1 :])] = value
    return result


@pytest.mark.parametrize("log", [False, True])
def test_softmax_rounds_each_of_the_packages_steps(log):
    function = dialect.scatter_log_softmax if log else dialect.scatter_softmax
    for seed in SEEDS:
        case = Case("scatter", seed, FLOATS)
        with case.threads():
            actual = function(case.src, case.index, **case.options)
        expected = expected_softmax(case, log)
        if case.src.dtype == np.float64:  # whose last bits are those of the machine's exp and log
            np.testing.assert_allclose(actual, expected, rtol=1e-15, atol=1e-15 if log else 1e-320)
        else:
            assert_same_bits(actual, expected)


def gather_case(family, seed):
    """Return a case whose `src` has one slice per segment, and what gathering it gives."""
    case = Case(family, seed)
    full = case.src.shape
    case.src = case.values(case.shape, case.src.dtype)
    case.out = None if case.out is None else case.values(full, case.src.dtype)
    expected = np.zeros(full, case.src.dtype) if case.out is None else case.out.copy()
    for at in np.ndindex(full):
        if case.full_index[at] >= 0:
            expected[at] = case.src[(*at[: case.dim], case.full_index[at], *at[case.dim + 1 :])]
    if family == "coo":
        case.index = np.broadcast_to(case.index, full[: case.dim + 1])
    elif case.out is None:
        expected = expected.take(range(case.index.max() if case.src.size else 0), case.dim)
    return case, expected


@pytest.mark.parametrize("family", ["coo", "csr"])
def test_gathers_repeat_each_segment(family):
    for seed in SEEDS:
        case, expected = gather_case(family, seed)
        with case.threads():
            actual = getattr(dialect, f"gather_{family}")(case.src, case.index, case.out)
        assert_same_bits(actual, expected)


def test_sums_of_16_bit_floats_are_wide_and_products_are_not():
    index = np.zeros(400, np.int64)
    halves, factors = (np.full(400, x, ml_dtypes.bfloat16) for x in (0.5, 1 + 2**-7))
    assert dialect.scatter_add(halves, index) == dialect.segment_add_coo(halves, index) == 200
    assert dialect.segment_add_csr(halves, [0, 400]) == 200
    assert dialect.scatter_mul(factors, index) == math.prod(factors, start=ml_dtypes.bfloat16(1))
    assert dialect.scatter_mul(factors, index) != strew.segment_reduce(factors, index, "mul")


def test_the_first_of_two_zeros_wins():
    assert dialect.scatter_max(np.array([-1, -0.0, 0.0]), [0, 0, 0])[1] == 1


def test_out_may_be_src():
    x = np.array([1, 9, 4])
    values, arg = dialect.scatter_max(x, [2, 0, 0], out=x)
    assert (values.tolist(), arg.tolist()) == ([9, 9, 4], [1, 3, 3])


def test_explain_describes_the_first_step_and_writes_nothing():
    out = np.ones(3)
    plan = strew.explain(dialect.segment_csr, np.ones(5), [1, 2, 2, 4], out, "max")
    assert (plan.name, plan.op, plan.skipped) == ("torch_scatter.segment_csr", "max", 2)
    assert out.tolist() == [1, 1, 1]


SRC = np.array([1.0, 2, 4])


@pytest.mark.parametrize(
    ("name", "arguments", "error", "words"),
    [
        ("scatter", (SRC, [0, 1]), ValueError, "does not broadcast"),
        ("scatter", (SRC, [0, 1, 0], 1), ValueError, "axis is 1"),
        ("scatter", (SRC, [0.0, 1, 0]), TypeError, "index has dtype float64"),
        ("scatter", (SRC, [0, 1, 0], 0, None, -1), ValueError, "dim_size is -1"),
        ("scatter", (SRC, [0, 1, 2**60]), ValueError, "too many elements"),
        ("scatter", (SRC, [0, 1, 0], 0, None, None, "amax"), ValueError, '"amax"'),
        ("scatter", (SRC, [0, 1, 0], 0, np.zeros(2, "f4")), TypeError, "but out has float32"),
        ("scatter", (SRC * 1j, [0, 1, 0], 0, None, None, "mul"), TypeError, "complex128"),
        ("scatter", (SRC > 1, [0, 1, 0], 0, None, None, "max"), TypeError, "bool"),
        ("scatter_softmax", ([1, 2], [0, 0]), TypeError, "int64"),
        ("segment_coo", (SRC, [0, 0, 1], None, None, "mul"), ValueError, '"mul"'),
        ("segment_coo", (SRC, [[0, 0, 1]]), ValueError, "no more than src"),
        ("segment_csr", (SRC, [0, 1, 3], np.zeros(3)), ValueError, "shape"),
        ("gather_csr", (SRC, [0, 2, 3]), ValueError, "marks 2 segments"),
    ],
)
def test_a_refusal_names_the_call_and_the_cause(name, arguments, error, words):
    with pytest.raises(error, match=rf"^torch_scatter\.{name}: (?!torch_scatter).*{words}"):
        getattr(dialect, name)(*arguments)


# The differences that docs/dialects.md lists.


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("scatter", [0, 1, 2]),
        ("scatter", [0, 1, -1]),
        ("segment_coo", [0, 1, 2]),
        ("segment_csr", [0, 2, 4]),
        ("segment_csr", [-1, 2, 3]),
        ("segment_csr", [0, 3, 2]),
    ],
)
def test_differs_in_checking_every_index_before_writing(name, index, reduce):
    out = np.array([7.0, -7])
    with pytest.raises(IndexError):
        getattr(dialect, name)(SRC, index, out=out, reduce=reduce)
    assert out.tolist() == [7, -7]


def test_differs_in_reducing_an_unsorted_coo_index():
    assert dialect.segment_coo(SRC, [1, 0, 1]).tolist() == [2, 5]


def test_differs_in_starting_the_first_coo_segment_from_its_own_out():
    assert dialect.segment_coo(SRC, [1, 1, 1], np.array([100.0, 10])).tolist() == [100, 17]


def test_differs_in_leaving_no_stale_arg():
    assert dialect.segment_max_csr([1, 2, np.nan], [0, 2, 3])[1].tolist() == [1, 3]


def test_differs_in_taking_int32_indices():
    assert dialect.scatter_max(SRC, np.int32([1, 1, 0]))[1].tolist() == [2, 1]


def test_differs_in_counting_past_a_narrow_type():
    src = np.zeros(300, np.uint8)
    src[0] = 200
    assert dialect.scatter_mean(src, np.zeros(300, np.int64)) == 0


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("composite", "scatter_softmax"),
        ("composite", "scatter_log_softmax"),
        ("scatter", "scatter"),
        ("scatter", "scatter_max"),
        ("segment_coo", "segment_coo"),
        ("segment_coo", "gather_coo"),
        ("segment_csr", "segment_csr"),
        ("segment_csr", "gather_csr"),
    ],
)
def test_functions_are_in_the_packages_own_modules_too(module, name):
    found = getattr(importlib.import_module(f"{dialect.__name__}.{module}"), name)
    assert found is getattr(dialect, name)


@pytest.mark.parametrize("unbiased", [True, False])
def test_std_is_that_of_each_group(unbiased, rng):
    src, index = rng.normal(size=(2, 9, 3)), np.array([3, 0, 3, 3, 1, 0, 3, 0, 0])
    expected = np.zeros((2, 5, 3))
    for group in (0, 3):
        expected[:, group] = src[:, index == group].std(axis=1, ddof=unbiased)
    for laid in (index, np.broadcast_to(index[:, None], src.shape)):
        found = dialect.scatter_std(src, laid, 1, dim_size=5, unbiased=unbiased)
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_std_of_integers_is_a_float_and_out_takes_the_squares():
    assert_same_bits(dialect.scatter_std([1, 3, 5], [0, 0, 0]), np.float32([1.9999995]))
    out = np.array([10.0])
    assert dialect.scatter_std([1.0, 3.0, 5.0], [0, 0, 0], out=out) == pytest.approx(3)
    assert out.tolist() == [18]


@pytest.mark.parametrize("dtype", FLOATS)
def test_logsumexp_ignores_nan_and_gives_0_for_nothing(dtype):
    src = np.array([200, 200, np.nan, -3, -np.inf, np.inf], dtype)
    found = dialect.scatter_logsumexp(src, [0, 0, 1, 1, 2, 4])
    assert found.dtype == dtype
    expected = [200 + math.log(2), -3, -np.inf, 0, float(worst(dtype, "min"))]
    np.testing.assert_allclose(
        found.astype(float), expected, rtol=float(ml_dtypes.finfo(dtype).eps) + 1e-12
    )


def test_logsumexp_includes_out_and_keeps_it_in_an_empty_group():
    out = np.array([1.0, 5.0])
    assert dialect.scatter_logsumexp([2.0], [0], out=out) is out
    np.testing.assert_allclose(out, [np.logaddexp(1, 2), 5])
    with pytest.raises(IndexError, match="is 2"):
        dialect.scatter_logsumexp([2.0], [2], out=out)
    np.testing.assert_allclose(out, [np.logaddexp(1, 2), 5])


def test_logsumexp_of_only_minus_infinity_is_minus_infinity():
    src = np.array([-np.inf, -np.inf, -np.inf, np.nan, np.nan, -np.inf, 2])
    result = strew.dialects.torch_scatter.scatter_logsumexp(src, [0, 0, 2, 2, 3, 4, 4], eps=0)
    assert result.tolist() == [-np.inf, 0, -np.inf, 0, 2]


def test_differs_in_gathering_by_an_unsorted_coo_index():
    assert dialect.gather_coo(np.array([1, 2]), [1, 0, 1]).tolist() == [2, 1, 2]


def test_coo_counts_its_segments_though_each_row_is_empty():
    assert dialect.segment_sum_coo(np.zeros((3, 0)), [0, 1, 1]).shape == (2, 0)


def test_gather_csr_refuses_an_out_of_another_dtype_as_other_gathers_do():
    with pytest.raises(ValueError, match="out has dtype float64"):
        dialect.gather_csr(np.float32([1, 2]), [0, 1, 3], out=np.zeros(3))


def test_differs_in_counting_a_broadcast_index_in_full():
    assert dialect.scatter_mean(np.array([1.0, 2.0, 6.0]), [1]).tolist() == [0, 3]
