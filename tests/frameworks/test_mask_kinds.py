"""Masks and small ids on the CPU, in arrays that are not NumPy's."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import strew
from strew._internals import tuned
from support import assert_same_bits, random_values

KINDS = pytest.mark.parametrize("kind", [torch.tensor, jnp.array])


@KINDS
def test_a_mask_needs_no_index(rng, kind):
    x, mask = random_values(rng, (150, 170), np.float32), rng.random((150, 170)) < 0.4
    with tuned(threads=3, eager_threads=True, count=True) as counted:
        selection = strew.at(kind(x))[kind(mask)]
        results = [selection.get(), selection.set(kind(-x[mask])), selection.set(2)]
    assert counted.steps_resolved == 0
    expected = [x[mask], np.where(mask, -x, x), np.where(mask, 2, x)]
    for actual, wanted in zip(results, expected, strict=True):
        assert type(actual) is type(kind(x))
        assert_same_bits(actual, wanted)


def test_a_tensor_that_a_mask_updates_counts_the_write(rng):
    x = torch.tensor(random_values(rng, (150, 170), np.float32)).bfloat16()
    expected, version = x.masked_fill(x < 0, 0), x._version
    assert strew.at(x)[x < 0].set(0, out=x) is x
    assert torch.equal(x, expected)
    assert x._version > version


@KINDS
@pytest.mark.parametrize("spacing", [1, 3, 10**5])
def test_coalesce_gives_the_kind_of_its_data(rng, kind, spacing):
    data = random_values(rng, 5000, np.float32)
    ids = rng.integers(0, 100, 5000, np.int32) * spacing
    expected = strew.coalesce(data, ids)
    for actual, wanted in zip(strew.coalesce(kind(data), kind(ids)), expected, strict=True):
        assert type(actual) is type(kind(data))
        assert_same_bits(actual, wanted)
