"""Paths of message passing that only a large graph or table takes."""

import numpy as np
import pytest

import strew
from support import assert_same_bits

NODES, EDGES = 50_000, 2_200_000


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_weights_that_are_reordered_by_chunks_reach_their_own_edges(rng, dtype):
    sources, targets = rng.integers(NODES, size=(2, EDGES))
    targets[::1000] = NODES
    x, weights = rng.random(NODES).astype(dtype), rng.random(EDGES).astype(dtype)
    call = (
        strew.gather_scatter,
        x,
        *strew.plan_edges(sources, targets, NODES, bounds="drop"),
        "add",
    )
    # The two steps of the reordering have a copy each.
    assert strew.explain(*call, weights=weights).scratch_bytes >= 2 * weights.nbytes
    expected = strew.scatter(np.zeros_like(x), targets, x[sources] * weights, "add", bounds="drop")
    assert_same_bits(call[0](*call[1:], weights=weights), expected)


def test_a_few_edges_do_not_widen_a_whole_table(rng):
    narrow, wide = (rng.random((NODES, 20)).astype(dtype) for dtype in (np.float16, np.float32))
    sources, targets = rng.integers(NODES, size=(2, 30))
    options = {"weights": wide[:30, 0], "size": 3, "accumulator": "exact"}
    for function, rest, keywords in [
        (strew.gather_dot, (sources, wide, targets), {}),
        (strew.gather_scatter, (sources, targets % 3, "add"), options),
    ]:
        result = function(narrow, *rest, **keywords)
        expected = function(narrow.astype(np.float32), *rest, **keywords)
        assert_same_bits(result, expected.astype(result.dtype))
        assert strew.explain(function, narrow, *rest, **keywords).scratch_bytes < narrow.nbytes / 4
