"""Calls on which other libraries have gone wrong, and which need a framework's own arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from strew import dialects as d


@pytest.fixture(
    params=[jax.grad, jax.jacfwd, torch.func.grad, torch.func.jacfwd],
    ids=["jax-reverse", "jax-forward", "torch-reverse", "torch-forward"],
)
def gradient(request):
    """Return the gradient of a scalar function at a list of numbers, by each mode and framework."""
    if request.param in (jax.grad, jax.jacfwd):
        return lambda function, at: jax.jit(request.param(function))(np.float32(at)).tolist()
    return lambda function, at: request.param(function)(torch.tensor(np.float32(at))).tolist()


def test_a_zero_among_duplicate_factors_gets_the_others_product(gradient):
    def total(factors):
        return d.jax.at(np.float32([2, 3]))[np.array([0, 0, 0, 1])].multiply(factors).sum()

    assert gradient(total, [4, 0, 5, 6]) == [0, 40, 0, 3]


def test_an_excluded_old_value_does_not_tie_with_the_maximum(gradient):
    def total(source):
        x, index = np.zeros(2, np.float32), np.array([0, 0, 1])
        return d.torch.scatter_reduce(x, 0, index, source, "amax", include_self=False).sum()

    assert gradient(total, [0, -4, 5]) == [1, 0, 1]


def test_an_overwritten_update_gets_no_gradient(gradient):
    def total(updates):
        y = d.tensorflow.tensor_scatter_nd_update(np.zeros(3, np.float32), [[1], [1], [2]], updates)
        return 2 * y[0] + 3 * y[1] + 7 * y[2]

    assert gradient(total, [3, 4, 5]) == [0, 3, 7]


def test_a_narrow_index_works_on_a_long_jax_array():
    add = d.jax.at(jnp.zeros(300, np.int32))[jnp.array([100, 7, -1, 100], np.int8)].add
    for run in (add, jax.jit(add)):
        assert run(jnp.array([2, 3, 5, 11]))[np.array([7, 100, 299])].tolist() == [3, 13, 5]


def test_an_expanded_int32_tensor_is_an_index():
    index = torch.tensor([[2], [0], [2]], dtype=torch.int32).expand(3, 32)
    result = d.torch.scatter_add(torch.zeros(3, 32), 0, index, torch.arange(96.0).view(3, 32))
    assert result[:, ::31].tolist() == [[32, 63], [0, 0], [64, 126]]


def test_a_strided_tensor_cannot_be_its_own_source():
    x = torch.tensor([1.0, 20, 300, 4000]).repeat_interleave(2)[::2]
    with pytest.raises(ValueError, match="shares memory"):
        d.torch.scatter_(x, 0, torch.arange(1, 4), x[:-1])
    assert x.tolist() == [1, 20, 300, 4000]
