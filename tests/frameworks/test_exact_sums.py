"""`accumulator="exact"` reaches the kernels by every framework's route, and its gradients too."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import strew
from support import assert_same_bits

EXACT = {"accumulator": "exact"}

# In input order the first row loses its 1 even in float64. The second is subnormal, which XLA's
# threads would flush, and the third overflows on the way.
TERMS = np.float32([1e30, 1, -1e30, 2**-149, 2**-149, 2**-149, 3e38, 3e38, -3e38])
IDS = np.int32([0, 1, 2]).repeat(3)


def sums(x, ids, terms):
    return (
        strew.scatter(x, ids, terms, "add", **EXACT),
        strew.at(x)[ids].sub(terms, **EXACT),
        strew.segment_reduce(terms, ids, "mean", num_segments=3, **EXACT),
    )


ROUTES = {
    "torch": (torch.tensor, lambda f: f),
    "torch.compile": (
        torch.tensor,
        lambda f: torch.compile(f, fullgraph=True, backend="aot_eager"),
    ),
    "jax": (jnp.asarray, lambda f: f),
    "jax.jit": (jnp.asarray, jax.jit),
}


@pytest.mark.parametrize("route", ROUTES)
def test_results(route):
    make, transform = ROUTES[route]
    total = np.float32([1, 3 * 2**-149, 3e38])
    results = transform(sums)(make(np.zeros(3, np.float32)), make(IDS), make(TERMS))
    for result, expected in zip(results, (total, -total, total / 3), strict=True):
        assert_same_bits(np.asarray(result), expected)


def torch_gradient(function, x, *others, cotangent):
    x = torch.tensor(x, requires_grad=True)
    function(x, *map(torch.tensor, others)).backward(torch.tensor(cotangent))
    return x.grad.numpy()


def jax_gradient(function, x, *others, cotangent):
    def pull_back(x, others, cotangent):
        return jax.vjp(lambda x: function(x, *others), x)[1](cotangent)[0]

    return np.asarray(jax.jit(pull_back)(x, others, cotangent))


@pytest.fixture(params=[torch_gradient, jax_gradient])
def gradient(request):
    return request.param


def test_gradient_of_a_mean(gradient):
    def mean(terms, ids):
        return strew.segment_reduce(terms, ids, "mean", num_segments=3, **EXACT)

    found = gradient(mean, TERMS, IDS, cotangent=np.float32([3, 6, -9]))
    assert found.tolist() == [1] * 3 + [2] * 3 + [-3] * 3


def test_gradient_of_a_broadcast_update(gradient):
    def add(update, x, ids):
        return strew.scatter(x, ids, update, "add", **EXACT)

    arrays = np.float32([5]), np.zeros(3, np.float32), np.int32([0, 1, 2])
    assert gradient(add, *arrays, cotangent=TERMS[:3]).tolist() == [1]


@pytest.mark.parametrize(("op", "expected"), [("add", 1), ("sub", -1), ("mean", 1)])
def test_gradient_of_a_row_that_sends_many_messages(gradient, op, expected):
    def send(rows, sources, targets):
        return strew.gather_scatter(rows, sources, targets, op, size=3, **EXACT)

    arrays = np.float32([5]), np.int32([0, 0, 0]), np.int32([0, 1, 2])
    assert gradient(send, *arrays, cotangent=TERMS[:3]).tolist() == [expected]


def test_gradient_of_a_weight_on_many_columns(gradient):
    def send(weights, rows, ends):
        return strew.gather_scatter(rows, ends, ends, "add", weights=weights, **EXACT)

    # A dot product's own order would add the first of these to the third, and lose it.
    arrays = np.float32([5]), np.float32([[1, -(2**30), 2**30]]), np.int32([0])
    assert gradient(send, *arrays, cotangent=np.ones((1, 3), np.float32)).tolist() == [1]


def test_the_gradient_of_a_gradient(gradient):
    # The first is a gather, and its transpose the sum again.
    def first(cotangent, x, ids, terms):
        def add(terms):
            return strew.scatter(x, ids, terms, "add", **EXACT)

        vjp = torch.func.vjp if isinstance(x, torch.Tensor) else jax.vjp
        return vjp(add, terms)[1](cotangent)[0]

    arrays = np.float32([5]), np.float32([0]), IDS[:3], np.ones(3, np.float32)
    assert gradient(first, *arrays, cotangent=TERMS[:3]).tolist() == [1]


@pytest.mark.parametrize("function", [strew.segment_softmax, strew.segment_log_softmax])
def test_gradient_of_a_softmax_follows_a_shuffle(gradient, function, rng):
    data, cotangent = rng.standard_normal((2, 256), np.float32)
    ids, order = rng.integers(2, size=256, dtype=np.int32), rng.permutation(256)
    # A pair that cancels, between which even a double loses every term.
    data[-1], ids[-1], cotangent[0], cotangent[-1] = data[0], ids[0], 1e30, -1e30

    def follows(accumulator):
        def softmax(data, ids):
            return function(data, ids, num_segments=2, accumulator=accumulator)

        first = gradient(softmax, data, ids, cotangent=cotangent)
        second = gradient(softmax, data[order], ids[order], cotangent=cotangent[order])
        return np.array_equal(first[order], second)

    assert follows("exact")
    assert not follows("auto")
