"""Segments that are given by sorted ids."""

import torch

from torch_scatter._devices import kernels_for


def segment_sum_coo(
    src: torch.Tensor,
    index: torch.Tensor,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> torch.Tensor:
    """Sum each segment, in order."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.segment_sum_coo(src, index, out, dim_size)
    return kernels_for(src).segment_sum_coo(src, index, out, dim_size)


def segment_add_coo(
    src: torch.Tensor,
    index: torch.Tensor,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> torch.Tensor:
    """Do `segment_sum_coo`."""
    return segment_sum_coo(src, index, out, dim_size)


def segment_mean_coo(
    src: torch.Tensor,
    index: torch.Tensor,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> torch.Tensor:
    """Average each segment. Integers round towards zero."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.segment_mean_coo(src, index, out, dim_size)
    return kernels_for(src).segment_mean_coo(src, index, out, dim_size)


def segment_min_coo(
    src: torch.Tensor,
    index: torch.Tensor,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each segment's minimum, and its first position."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.segment_min_coo(src, index, out, dim_size)
    return kernels_for(src).segment_min_coo(src, index, out, dim_size)


def segment_max_coo(
    src: torch.Tensor,
    index: torch.Tensor,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each segment's maximum, and its first position."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.segment_max_coo(src, index, out, dim_size)
    return kernels_for(src).segment_max_coo(src, index, out, dim_size)


def segment_coo(
    src: torch.Tensor,
    index: torch.Tensor,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> torch.Tensor:
    """Do `scatter` along the last axis of `index`, whose axes are the first of `src`."""
    if not torch.jit.is_scripting() and isinstance(src, torch.Tensor):
        # This spares "min" and "max" their positions.
        return kernels_for(src).segment_coo(src, index, out, dim_size, reduce)
    if reduce in ["sum", "add"]:
        return segment_sum_coo(src, index, out, dim_size)
    if reduce == "mean":
        return segment_mean_coo(src, index, out, dim_size)
    if reduce == "min":
        return segment_min_coo(src, index, out, dim_size)[0]
    if reduce == "max":
        return segment_max_coo(src, index, out, dim_size)[0]
    raise ValueError(
        f"torch_scatter.segment_coo: reduce is {reduce}, but must be sum, add, mean, min or max"
    )


def gather_coo(
    src: torch.Tensor, index: torch.Tensor, out: torch.Tensor | None = None
) -> torch.Tensor:
    """Give each element its segment's slice of `src`."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.gather_coo(src, index, out)
    return kernels_for(src).gather_coo(src, index, out)
