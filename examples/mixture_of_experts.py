"""A mixture of experts in PyTorch: tokens are sent to their experts, and the results combined.

    python examples/mixture_of_experts.py

The experts run in bfloat16, and the router's gates stay in float32.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

import strew


class Routing(NamedTuple):
    """A slot for each choice of an expert by a token. An expert's slots are adjacent."""

    tokens: Tensor  # [slots]: whose choice it is
    gates: Tensor  # [slots]: its share in that token's result
    loads: list[int]  # how many slots each expert has


def route(logits: Tensor, top: int) -> Routing:
    """Give each token its `top` experts, from scores of shape [tokens, experts]."""
    scores, experts = logits.float().topk(top)
    choices = experts.flatten().argsort(stable=True)
    loads = torch.bincount(experts.flatten(), minlength=logits.shape[1])
    return Routing(choices // top, scores.softmax(1).flatten()[choices], loads.tolist())


def dispatch(x: Tensor, tokens: Tensor) -> Tensor:
    """Copy each slot's token. The gradient sums a token's slots in float32, and rounds once."""
    return strew.gather(x, tokens)


def combine(outputs: Tensor, tokens: Tensor, gates: Tensor, count: int) -> Tensor:
    """Sum the slots of each of `count` tokens, times their gates, in float32, and round once."""
    slots = torch.arange(len(tokens), device=tokens.device)
    return strew.gather_scatter(outputs, slots, tokens, "add", weights=gates, size=count)


class MixtureOfExperts(nn.Module):
    """Maps [tokens, width] to the same shape, through `top` of the experts for each token."""

    def __init__(self, width: int, hidden: int, experts: int, top: int) -> None:
        super().__init__()
        self.top = top
        self.router = nn.Linear(width, experts, bias=False)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))
            for _ in range(experts)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Route, dispatch, run the experts and combine."""
        tokens, gates, loads = route(self.router(x), self.top)
        batches = dispatch(x, tokens).split(loads)
        outputs = [expert(batch) for expert, batch in zip(self.experts, batches, strict=True)]
        return combine(torch.cat(outputs), tokens, gates, len(x))


if __name__ == "__main__":
    torch.manual_seed(0)
    layer = MixtureOfExperts(width=32, hidden=64, experts=8, top=2)
    x = torch.randn(256, 32)
    wanted = x.roll(1, dims=1).abs()
    optimizer = torch.optim.Adam(layer.parameters(), lr=0.01)
    losses = []
    for _ in range(20):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = nn.functional.mse_loss(layer(x), wanted)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"Loss {losses[0]:.2f} -> {losses[-1]:.2f}")
    print(f"Tokens for each expert: {route(layer.router(x), layer.top).loads}")
