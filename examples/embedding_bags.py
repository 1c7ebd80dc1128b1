"""Embedding bags in PyTorch: each bag of ids becomes the sum, mean or maximum of its rows.

    python examples/embedding_bags.py [shakespeare_tokens.npz]

A bag of words learns to guess the word that follows it. Without a file the tokens follow Zipf's
law. The file holds `token_ids` and `vocab_size`: the words of William Shakespeare, from the excerpt
compiled by Andrej Karpathy.
"""

import sys

import numpy as np
import torch
from torch import Tensor, nn

import strew


class EmbeddingBag(nn.Module):
    """Loads the `state_dict` of `nn.EmbeddingBag`. `mode` is "sum", "mean", "min" or "max"."""

    def __init__(self, rows: int, width: int, mode: str = "mean") -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(rows, width))
        self.mode = mode

    def forward(self, ids: Tensor, bags: strew.Plan, weights: Tensor | None = None) -> Tensor:
        """Return a row for each bag, or zeros if it is empty.

        `bags` is `strew.plan_from_offsets` of where each bag starts in `ids`, and the last ends.
        `weights`, one for each id, go with any mode.
        """
        return strew.gather_scatter(self.weight, ids, bags, self.mode, weights=weights)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    if len(sys.argv) > 1:
        with np.load(sys.argv[1]) as text:
            vocabulary, tokens = int(text["vocab_size"]), text["token_ids"]
    else:
        vocabulary = 5000
        tokens = rng.zipf(1.2, 10_000) % vocabulary
    offsets = np.concatenate([[0], rng.integers(1, 16, size=256).cumsum()])
    ids, next_words = torch.tensor(tokens[: offsets[-1]]), torch.tensor(tokens[offsets[1:]]).long()
    bags = strew.plan_from_offsets(offsets)

    torch.manual_seed(0)
    embed, guess = EmbeddingBag(vocabulary, 32), nn.Linear(32, vocabulary)
    optimizer = torch.optim.Adam([*embed.parameters(), *guess.parameters()], lr=0.05)
    losses = []
    for _ in range(10):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(guess(embed(ids, bags)), next_words)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"{len(ids):,} words in {bags.size} bags: loss {losses[0]:.2f} -> {losses[-1]:.2f}")
