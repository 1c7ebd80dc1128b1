"""The derivatives of mul and div as PyTorch and JAX nest, batch and compile them."""

import itertools

import jax
import numpy as np
import pytest
import torch

import strew
from support.products import HARD, side_by_side


def product(values):
    """The first value is the old one."""
    return strew.scatter(values[:1], [0] * (len(values) - 1), values[1:], "mul")[0]


def mixed_derivative_in_pytorch(values, places):
    values = torch.tensor(values, dtype=torch.float32, requires_grad=True)
    result = product(values)
    for place in places:
        result = torch.autograd.grad(result, values, create_graph=True)[0][place]
    return result.item()


@pytest.mark.parametrize("op", HARD)
@pytest.mark.parametrize("jacobian", [jax.jacfwd, jax.jacrev])
def test_jax_has_every_slope(op, jacobian):
    x, index, updates, expected = side_by_side(op)
    both = jacobian(lambda x, updates: strew.scatter(x, index, updates, op), (0, 1))
    batch = jax.jit(jax.vmap(both, (None, 0)))(x, np.stack([updates, updates]))
    for jacobians, right in zip(batch, expected, strict=True):
        np.testing.assert_array_equal(jacobians, [right, right])


@pytest.mark.parametrize("op", HARD)
@pytest.mark.parametrize("jacobian", [torch.func.jacfwd, torch.func.jacrev])
def test_pytorch_has_every_slope(op, jacobian):
    x, index, updates, expected = side_by_side(op)
    both = jacobian(lambda x, updates: strew.scatter(x, index, updates, op), (0, 1))
    for ours, right in zip(both(torch.tensor(x), torch.tensor(updates)), expected, strict=True):
        np.testing.assert_array_equal(ours, right)


def test_a_tiny_factor_does_not_drown_the_second_derivatives():
    values, ones = torch.tensor([1, 3, 1e-20, 0.7, 1.9]), torch.ones(5)
    expected = [sum(np.delete(values, [i, j]).prod() for j in range(5) if j != i) for i in range(5)]
    _, curvature = torch.func.jvp(torch.func.grad(product), (values,), (ones,))
    np.testing.assert_allclose(curvature, expected, rtol=1e-6)


def third_derivatives(values):
    expected = np.zeros((len(values),) * 3)
    for places in itertools.permutations(range(len(values)), 3):
        expected[places] = np.delete(values, places).prod()
    return expected


WITH_ZEROS = np.float32([[1, 0, 0, 0, 7], [0, 0, 4, 0, 8], [2, 0, 0, 0, 0], [2, 4, 0, 8, 1]])


def test_third_derivatives_in_jax():
    batch = jax.jit(jax.vmap(jax.jacrev(jax.hessian(product))))(WITH_ZEROS)
    np.testing.assert_array_equal(batch, [third_derivatives(values) for values in WITH_ZEROS])


def test_third_derivatives_in_pytorch():
    batch = torch.func.vmap(torch.func.jacfwd(torch.func.hessian(product)))(
        torch.tensor(WITH_ZEROS)
    )
    np.testing.assert_array_equal(batch, [third_derivatives(values) for values in WITH_ZEROS])


@pytest.mark.parametrize(
    ("values", "places", "expected"),
    [
        ([1, 0, 0, 0, 7], [1, 2, 3], 7),
        ([0, 0, 0, 7, 0], [4, 0, 2, 1], 7),
        ([1, 0, 0, 0, 7, 0, 0], [1, 6, 3, 2, 5], 7),
        ([1, 0, 0, 0, 0, 0, 0, 7], [1, 2, 3], 0),
    ],
)
def test_each_derivative_takes_one_zero_away(values, places, expected):
    assert mixed_derivative_in_pytorch(values, places) == expected


def test_a_derivative_that_is_out_of_reach_is_refused(monkeypatch):
    # The real limit is the same test at order 6, which takes far longer to reach.
    monkeypatch.setattr("strew._autodiff.products._PIVOTS", 3)
    assert mixed_derivative_in_pytorch([2, 0, 0, 0, 7], [1, 2, 3, 4]) == 2
    with pytest.raises(NotImplementedError, match=r"order 4 is out of reach.*here 4 are"):
        mixed_derivative_in_pytorch([1, 0, 0, 0, 0, 7], [1, 2, 3, 4])
