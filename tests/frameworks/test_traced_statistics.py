"""The statistics of segments inside JAX and PyTorch."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.test_util import check_grads
from torch.fx.experimental.proxy_tensor import make_fx

import strew
from support import assert_same_bits

OPS = ("sum", "max", "first", "var", "std", "logsumexp", "count", "argmin")
IDS = np.array([3, 0, 3, 3, 0, -1])


def summary(data, ids=IDS, ops=OPS, **options):
    call = {"axis": -1, "num_segments": 4, "negative": "drop", "ddof": 1, "fill_value": 2}
    return strew.segment_reduce(data, ids, ops, **call | options)


@pytest.mark.parametrize("nan", ["propagate", "skip"])
def test_jax_has_both_modes_to_the_second_order(nan, rng):
    holes = np.where(np.arange(6) == 2, np.nan if nan == "skip" else 0, 0)
    with jax.enable_x64():
        function = jax.jit(lambda data: summary(data + holes, ops=OPS[:6], nan=nan))
        check_grads(function, (rng.normal(size=(2, 6)),), order=2)


@pytest.mark.parametrize("batches_ids", [False, True])
def test_vmap_equals_the_examples(batches_ids, rng):
    data = rng.normal(size=(3, 2, 6)).astype(np.float32)
    ids = np.stack([rng.permutation(IDS) if batches_ids else IDS for _ in data])
    expected = [np.stack(parts) for parts in zip(*map(summary, data, ids), strict=True)]
    given, axes = (ids, 0) if batches_ids else (IDS, None)
    with jax.enable_x64():
        in_jax = jax.jit(jax.vmap(summary, (0, axes)))(data, given)
    in_torch = torch.vmap(summary, (0, axes))(torch.tensor(data), torch.tensor(given))
    for wanted, *found in zip(expected, in_jax, in_torch, strict=True):
        for each in found:
            assert_same_bits(each, wanted)


@pytest.mark.parametrize("wrap", [jax.jit, lambda function: function], ids=["jit", "eager"])
def test_jax_without_x64_gets_32_bits(wrap):
    ops, fills = ("std", "count", "argmax"), (None, None, -7)
    found = wrap(lambda data: summary(data, ops=ops, fill_value=fills))(jnp.arange(6))
    assert [part.dtype for part in found] == [np.float32, np.int32, np.int32]
    assert [part.tolist() for part in found[1:]] == [[2, 0, 0, 3], [4, -7, -7, 3]]


def test_a_tuple_is_recorded_once_for_its_values_and_once_for_its_integers():
    graph = make_fx(lambda a, b: summary(a, b, OPS))(torch.ones(6), torch.tensor(IDS)).graph
    assert sum(node.target is torch.ops.strew.apply.default for node in graph.nodes) == 2


def test_an_unused_result_that_is_nan_leaves_the_gradient_finite():
    data = torch.tensor([1.0, torch.inf, 2.0], requires_grad=True)
    sums, *_ = strew.segment_reduce(data, [0, 0, 1], ("sum", "std", "prod", "logsumexp"), ddof=1)
    sums.sum().backward()
    assert data.grad.tolist() == [1, 1, 1]


def test_offsets_may_be_planned_inside_a_compiled_function():
    def spreads(data, offsets):
        return strew.segment_reduce(data, strew.plan_from_offsets(offsets), "std")

    compiled = torch.compile(spreads, backend="aot_eager")
    assert compiled(torch.tensor([1.0, 3, 5]), torch.tensor([0, 2, 3])).tolist() == [1, 0]


def test_a_traced_call_says_where_the_offsets_end():
    plan = strew.plan_from_offsets([0, 1, 4])
    with pytest.raises(ValueError, match="the offsets end at 4, but data has 3 rows"):
        jax.jit(lambda data: strew.segment_reduce(data, plan, ("mean", "std")))(jnp.ones(3))
