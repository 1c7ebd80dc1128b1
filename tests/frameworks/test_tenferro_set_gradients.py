"""examples/tenferro_set.py, traced by JAX on indices that the graph computes."""

import runpy
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from support import assert_same_bits

SCRIPT = str(Path(__file__).resolve().parents[2] / "examples" / "tenferro_set.py")
RECIPE = partial(runpy.run_path(SCRIPT)["set_in_graph"], select=jnp.where)


def stock(x, ids, updates):
    return x.at[ids].set(updates)


@partial(jax.jit, static_argnums=0)
def value_and_derivatives(overwrite, x, scores, updates, x_weights, update_weights):
    def apply(x, updates):
        return overwrite(x, jnp.floor(scores).astype(jnp.int32), updates)

    value, backward = jax.vjp(apply, x, updates)
    _, tangent = jax.jvp(apply, (x, updates), (x_weights, update_weights))
    return value, tangent, *backward(x_weights)


@pytest.mark.parametrize(("shape", "count"), [((6,), 11), ((4, 3), 5)])
def test_it_has_the_derivatives_of_at_set(shape, count, rng):
    for _ in range(50):
        x, x_weights = rng.normal(size=(2, *shape)).astype(np.float32)
        updates, update_weights = rng.normal(size=(2, count, *shape[1:])).astype(np.float32)
        # An overwritten or dropped value must not leak into any result.
        x[0], updates[0] = np.inf, np.nan
        scores = rng.uniform(-len(x) - 2, len(x) + 2, count).astype(np.float32)
        arguments = x, scores, updates, x_weights, update_weights
        ours, theirs = (value_and_derivatives(way, *arguments) for way in (RECIPE, stock))
        for actual, expected in zip(ours, theirs, strict=True):
            assert_same_bits(actual, expected)
