"""Segments that are given by pointers."""

import torch

from torch_scatter._devices import kernels_for


def segment_sum_csr(
    src: torch.Tensor, indptr: torch.Tensor, out: torch.Tensor | None = None
) -> torch.Tensor:
    """Sum each segment, in order."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.segment_sum_csr(src, indptr, out)
    return kernels_for(src).segment_sum_csr(src, indptr, out)


def segment_add_csr(
    src: torch.Tensor, indptr: torch.Tensor, out: torch.Tensor | None = None
) -> torch.Tensor:
    """Do `segment_sum_csr`."""
    return segment_sum_csr(src, indptr, out)


def segment_mean_csr(
    src: torch.Tensor, indptr: torch.Tensor, out: torch.Tensor | None = None
) -> torch.Tensor:
    """Average each segment. Integers round towards zero."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.segment_mean_csr(src, indptr, out)
    return kernels_for(src).segment_mean_csr(src, indptr, out)


def segment_min_csr(
    src: torch.Tensor, indptr: torch.Tensor, out: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each segment's minimum, and its first position."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.segment_min_csr(src, indptr, out)
    return kernels_for(src).segment_min_csr(src, indptr, out)


def segment_max_csr(
    src: torch.Tensor, indptr: torch.Tensor, out: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each segment's maximum, and its first position."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.segment_max_csr(src, indptr, out)
    return kernels_for(src).segment_max_csr(src, indptr, out)


def segment_csr(
    src: torch.Tensor, indptr: torch.Tensor, out: torch.Tensor | None = None, reduce: str = "sum"
) -> torch.Tensor:
    """Reduce `src` from each `indptr[..., j]` up to the next. A given `out` is overwritten."""
    if not torch.jit.is_scripting() and isinstance(src, torch.Tensor):
        # This spares "min" and "max" their positions.
        return kernels_for(src).segment_csr(src, indptr, out, reduce)
    if reduce in ["sum", "add"]:
        return segment_sum_csr(src, indptr, out)
    if reduce == "mean":
        return segment_mean_csr(src, indptr, out)
    if reduce == "min":
        return segment_min_csr(src, indptr, out)[0]
    if reduce == "max":
        return segment_max_csr(src, indptr, out)[0]
    raise ValueError(
        f"torch_scatter.segment_csr: reduce is {reduce}, but must be sum, add, mean, min or max"
    )


def gather_csr(
    src: torch.Tensor, indptr: torch.Tensor, out: torch.Tensor | None = None
) -> torch.Tensor:
    """Give each element its segment's slice of `src`."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.gather_csr(src, indptr, out)
    return kernels_for(src).gather_csr(src, indptr, out)
