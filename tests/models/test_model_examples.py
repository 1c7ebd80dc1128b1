"""The examples that run whole models, in a small form."""

from unittest import mock

import numpy as np
import torch

import strew
from support import assert_same_bits


def test_graph_networks_train_on_cora_as_in_stock_pytorch(run_example, shared):
    cora = shared / "data" / "citation_graphs.npz"
    ran = run_example("torch_geometric_training.py", cora, "--steps", 10)
    assert ran.edges.shape == (2, 10556)
    assert list(ran.results) == ["GCN", "GAT", "SAGE-max"]
    for stock_losses, losses, forward, backward, declined in ran.results.values():
        assert np.mean(losses[-3:]) < 0.9 * losses[0]
        np.testing.assert_allclose(losses, stock_losses, rtol=1e-5)
        assert forward >= 2
        assert backward >= 1
        assert declined == 0


def test_a_large_index_put_gives_the_serial_bits_every_time(run_example):
    ran = run_example("repeatable_index_put.py", 50_000)
    assert ran.report.calls == {"index_put_": ran.RUNS}
    for result in ran.patched:
        assert_same_bits(result, ran.serial)
    # Whether stock PyTorch's threads race is chance. That any other order would show is not.
    backwards = np.zeros_like(ran.serial)
    np.add.at(backwards, ran.index.numpy()[::-1], ran.values.numpy()[::-1])
    assert np.mean(backwards != ran.serial) > 0.5


def test_distilgpt2_decodes_the_same_tokens_from_a_cache_that_strew_writes(run_example):
    with mock.patch.object(strew, "update_cache", wraps=strew.update_cache) as update_cache:
        ran = run_example("transformers_static_cache.py", 8)
    assert update_cache.call_count == 8 * ran.model.config.num_hidden_layers
    assert ran.tokens.shape == (2, ran.prompts.input_ids.shape[1] + 8)
    assert torch.equal(ran.tokens, ran.own_tokens)
    assert torch.equal(ran.paged_tokens, ran.own_tokens)
    assert (ran.slots == -1).any()

    # Rounding may change a token, so the float8 cache is held to the other on the prompts alone.
    assert ran.quantized_tokens.shape == ran.own_tokens.shape
    slots = ran.slots[:, : ran.prompts.input_ids.shape[1]]
    for exact, rounded in zip(ran.paged.layers, ran.quantized.layers, strict=True):
        assert rounded.keys.dtype == torch.float8_e4m3fn
        for name, scale in zip(("keys", "values"), rounded.scales, strict=True):
            wanted = strew.read_paged_cache(getattr(exact, name), slots, negative="drop")
            read = strew.read_paged_cache(
                getattr(rounded, name), slots, scale=scale, negative="drop"
            )
            assert (read - wanted).norm() < 0.15 * wanted.norm()
