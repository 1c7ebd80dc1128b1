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
    if not torch.jit.is_tracing():
        return kernels_for(src).scatter_std(src, index, dim, out, dim_size, unbiased)
    if out is None:
        return _traced_std(src, index, dim, None, as_traced(dim_size), unbiased)
    # The ONNX exporter follows either a script's result or its write, but not both.
    result = _traced_std(src, index, dim, out.clone(), None, unbiased)
    _traced_write(src, index, dim, out)
    return result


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


@torch.jit.script_if_tracing
def _traced_write(
    src: torch.Tensor, index: torch.Tensor, dim: int, out: torch.Tensor
) -> torch.Tensor:
    scatter_std(src, index, dim, out)
    return out
