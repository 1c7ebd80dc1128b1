"""The functions of several steps return the kind of array that they are given."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import strew
from strew._arrays import as_numpy
from strew.dialects import torch as torch_dialect
from strew.dialects import torch_scatter
from support.misleading_ids import STEPS, misleading_ids

CALLS = {
    "segment_reduce": lambda data, ids: strew.segment_reduce(data, ids, "mean", fill_value=7),
    "segment_argmax": strew.segment_argmax,
    "segment_softmax": strew.segment_softmax,
    "coalesce": strew.coalesce,
    "gather_scatter": lambda data, ids: strew.gather_scatter(data, ids, ids, "add", weights=data),
    "gather_dot": lambda data, ids: strew.gather_dot(data[:, None], ids, data[:, None], ids),
    "plan": lambda data, ids: strew.scatter(data, strew.plan(ids, 4), data, "add"),
    "scatter": torch_scatter.scatter,
    "scatter_max": torch_scatter.scatter_max,
    "scatter_log_softmax": torch_scatter.scatter_log_softmax,
    "segment_min_csr": torch_scatter.segment_min_csr,
    "gather_coo": torch_scatter.gather_coo,
    "scatter value": lambda data, ids: torch_dialect.scatter(data, 0, ids, 0.3),
    "index_add": lambda data, ids: torch_dialect.index_add(data, 0, ids, data, alpha=3),
}


def results_of(name, data, ids):
    results = CALLS[name](data, ids)
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("make", [torch.tensor, jnp.asarray])
@pytest.mark.parametrize("name", CALLS)
def test_every_result_has_the_kind_of_the_data(name, make):
    data, ids = np.float32([0.1, 2.7, -4, 2.7]), np.int32([0, 0, 3, 3])
    actual = results_of(name, make(data), make(ids))
    for result, expected in zip(actual, results_of(name, data, ids), strict=True):
        assert type(result) is type(make(data))
        assert as_numpy(result).tolist() == expected.tolist()


def test_autograd_learns_that_out_was_written():
    weight, out = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = (weight * out).sum()
    assert torch_scatter.scatter_max(torch.tensor([5.0]), torch.tensor([1]), out=out)[0] is out
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("make", [torch.tensor, jnp.asarray])
@pytest.mark.parametrize("name", ["segment_reduce", "segment_argmax", "scatter", "scatter_max"])
def test_a_wrong_guess_at_the_size_leaves_no_stray_result(name, make):
    data, ids = np.arange(STEPS, dtype=np.float32), misleading_ids(STEPS // 2)
    actual = results_of(name, make(data), make(ids))
    for result, expected in zip(actual, results_of(name, data, ids), strict=True):
        assert as_numpy(result).tolist() == expected.tolist()
