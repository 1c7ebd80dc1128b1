"""The log-sum-exp of groups."""

import torch

from torch_scatter._devices import kernels_for


def scatter_logsumexp(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> torch.Tensor:
    """Return the logarithm of each group's summed exponentials. An empty group gives 0."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_logsumexp(src, index, dim, out, dim_size, eps)
    return kernels_for(src).scatter_logsumexp(src, index, dim, out, dim_size, eps)
