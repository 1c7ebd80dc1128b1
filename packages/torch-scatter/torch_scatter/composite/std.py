"""The standard deviation of groups."""

import torch

from torch_scatter import _plain
from torch_scatter._devices import has_back_end, kernels_for
from torch_scatter._tracing import as_size, as_traced


def scatter_std(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> torch.Tensor:
    """Return each group's standard deviation. `out` has the squared deviations added to it."""
    if not has_back_end(src):
        return _plain.scatter_std(src, index, dim, out, dim_size, unbiased)
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_std(src, index, dim, out, dim_size, unbiased)
    if torch.jit.is_tracing():
        return _traced_std(src, index, dim, out, as_traced(dim_size), unbiased)
    return kernels_for(src).scatter_std(src, index, dim, out, dim_size, unbiased)


@torch.jit.script_if_tracing
def _traced_std(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int,
    out: torch.Tensor | None,
    dim_size: torch.Tensor | None,
    unbiased: bool,
) -> torch.Tensor:
    return scatter_std(src, index, dim, out, as_size(dim_size), unbiased)
