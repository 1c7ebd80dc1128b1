"""examples/mixture_of_experts.py and examples/embedding_bags.py, beside plain PyTorch."""

import pytest
import torch
from embedding_bags import EmbeddingBag
from mixture_of_experts import MixtureOfExperts, combine, dispatch, route
from torch.testing import assert_close

import strew


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def with_gradients(result, leaves):
    cotangent = torch.arange(result.numel()).sin().view_as(result).to(result.dtype)
    return result, *torch.autograd.grad(result, leaves, cotangent)


@pytest.mark.parametrize("tokens", [50, 1])
def test_the_experts_give_what_running_all_of_them_on_every_token_does(tokens):
    layer, x = MixtureOfExperts(8, 16, experts=5, top=2), torch.randn(tokens, 8, requires_grad=True)
    scores, chosen = layer.router(x).topk(2)
    gates = torch.zeros(tokens, 5).scatter(1, chosen, scores.softmax(1))
    dense = sum(gates[:, [number]] * expert(x) for number, expert in enumerate(layer.experts))
    leaves = [x, *layer.parameters()]
    assert_close(with_gradients(layer(x), leaves), with_gradients(dense, leaves))


def test_bfloat16_rows_are_summed_in_float32_and_rounded_once():
    tokens, gates, loads = route(torch.randn(64, 8), top=4)
    assert sum(loads) == len(tokens) == 256
    x, outputs = (torch.randn(rows, 32).bfloat16().requires_grad_() for rows in (64, 256))

    def serial_sum(slots):
        sums = torch.zeros(64, 32)
        for token, slot in zip(tokens, slots.detach().float(), strict=True):
            sums[token] += slot
        return sums.bfloat16()

    combined = combine(outputs, tokens, gates, 64)
    assert combined.dtype == torch.bfloat16
    assert torch.equal(combined, serial_sum(outputs * gates[:, None]))
    assert torch.equal(torch.autograd.grad(dispatch(x, tokens), x, outputs)[0], serial_sum(outputs))


def test_the_mixture_trains_under_autocast(run_example):
    losses = run_example("mixture_of_experts.py").losses
    assert losses[-1] < 0.6 * losses[0]


@pytest.mark.parametrize(
    ("mode", "is_weighted"), [("sum", False), ("sum", True), ("mean", False), ("max", False)]
)
def test_bags_match_pytorchs_even_if_empty_or_with_an_id_twice(mode, is_weighted):
    theirs = torch.nn.EmbeddingBag(10, 6, mode=mode, include_last_offset=True)
    ours = EmbeddingBag(10, 6, mode)
    ours.load_state_dict(theirs.state_dict())
    ids, offsets = torch.randint(10, (40,)), torch.tensor([0, 0, 1, 15, 15, 22, 40, 40])
    weights = [torch.randn(40, requires_grad=True)] if is_weighted else []
    assert_close(
        with_gradients(
            ours(ids, strew.plan_from_offsets(offsets), *weights), [ours.weight, *weights]
        ),
        with_gradients(theirs(ids, offsets, *weights), [theirs.weight, *weights]),
    )


@pytest.mark.parametrize("is_real", [False, True])
def test_a_bag_of_words_trains(is_real, run_example, request):
    files = [request.getfixturevalue("shared") / "data/shakespeare_tokens.npz"] if is_real else []
    losses = run_example("embedding_bags.py", *files).losses
    assert losses[-1] < 0.5 * losses[0]
