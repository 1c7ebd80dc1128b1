"""How an index is lined up with its data."""

import torch


def broadcast(src: torch.Tensor, other: torch.Tensor, dim: int) -> torch.Tensor:
    """Expand the index `src` to the shape of `other`. A 1-D index lies along `dim`."""
    before = (dim + other.dim() if dim < 0 else dim) if src.dim() == 1 else 0
    for _ in range(before):
        src = src.unsqueeze(0)
    for _ in range(other.dim() - src.dim()):
        src = src.unsqueeze(-1)
    return src.expand_as(other)
