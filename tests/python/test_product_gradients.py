"""The derivatives of mul and div, whatever the factors hold."""

import numpy as np
import pytest

from strew._autodiff.gradients import rule_of
from strew._operation import Operation
from support.numpy_framework import NumPyFramework
from support.products import HARD, exact_slopes, side_by_side

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FW = NumPyFramework()


def call_of(op, x, index, updates):
    call = Operation("scatter", op), x, (index,), (updates,)
    return FW, *call, FW.apply(*call)


def slopes_of(op, values):
    index = np.zeros(len(values) - 1, int)
    call = call_of(op, values[:1], index, values[1:])
    return np.concatenate(rule_of(*call).vjp(np.ones_like(values[:1]), (True, True)))


@pytest.mark.parametrize("op", HARD)
def test_reverse_mode_has_every_slope(op):
    x, index, updates, expected = side_by_side(op)
    call = call_of(op, x, index, updates)
    rows = [rule_of(*call).vjp(unit, (True, True)) for unit in np.eye(len(x), dtype="f4")]
    for jacobian, right in zip(zip(*rows, strict=True), expected, strict=True):
        np.testing.assert_array_equal(jacobian, right)


@pytest.mark.parametrize("op", HARD)
def test_forward_mode_has_every_slope(op):
    x, index, updates, (in_x, in_updates) = side_by_side(op)
    call = call_of(op, x, index, updates)
    columns = [rule_of(*call).jvp(unit, (None,)) for unit in np.eye(len(x), dtype="f4")]
    np.testing.assert_array_equal(columns, in_x.T)
    columns = [rule_of(*call).jvp(None, (unit,)) for unit in np.eye(len(index), dtype="f4")]
    np.testing.assert_array_equal(columns, in_updates.T)


@pytest.mark.parametrize("op", HARD)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_factors_of_any_size_in_any_order(op, dtype, rng):
    limits = np.finfo(dtype)
    for _ in range(20):
        exponents = rng.integers(0, limits.maxexp - 20, 4)
        sizes = 2.0 ** rng.permutation([*exponents, *-exponents])
        values = (np.r_[1, sizes] * rng.uniform(0.5, 2, 9) * rng.choice([-1, 1], 9)).astype(dtype)
        np.testing.assert_allclose(slopes_of(op, values), exact_slopes(op, values), 6 * limits.eps)


@pytest.mark.parametrize("op", HARD)
@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 1000), (np.float64, 8000)])
@pytest.mark.parametrize("sizes", [(1.375, 1 / 1.375), (1.375, 1.375, 1 / 1.375**2)])
def test_many_factors_near_one_may_leave_the_range_part_way(op, dtype, count, sizes):
    sizes = np.array(sizes, dtype)
    values = np.r_[dtype(1), np.repeat(sizes, count)]
    product = np.exp(count * np.log(sizes.astype(np.longdouble)).sum())
    expected = (product if op == "mul" else -1 / product) / values
    expected[0] = abs(expected[0])
    np.testing.assert_allclose(slopes_of(op, values), expected, len(values) * np.finfo(dtype).eps)


def test_the_ends_of_the_range_are_ordinary_factors():
    values = np.float32([1, 2.0**-149, 2.0**127, 2.0**127, 3 * 2.0**-149])
    expected = [3 * 2.0**-44, 3 * 2.0**105, 0, 0, 2.0**105]
    assert slopes_of("mul", values).tolist() == expected


def test_complex_factors_may_leave_the_range_part_way():
    big, small = 2.0**100, 2.0**-100
    values = np.complex64([1, big * 1j, big, small, small * 1j, 5])
    assert slopes_of("mul", values).tolist() == [-5, 5j * small, -5 * small, -5 * big, 5j * big, -1]
