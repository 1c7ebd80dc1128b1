"""The softmaxes within groups."""

import torch

from torch_scatter._devices import kernels_for


def scatter_softmax(
    src: torch.Tensor, index: torch.Tensor, dim: int = -1, dim_size: int | None = None
) -> torch.Tensor:
    """Return the softmax among the elements that share an index."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_softmax(src, index, dim, dim_size)
    return kernels_for(src).scatter_softmax(src, index, dim, dim_size)


def scatter_log_softmax(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    eps: float = 1e-12,
    dim_size: int | None = None,
) -> torch.Tensor:
    """Return the logarithm of `scatter_softmax`, with `eps` added to each sum."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_log_softmax(src, index, dim, eps, dim_size)
    return kernels_for(src).scatter_log_softmax(src, index, dim, eps, dim_size)
