"""The functions that need no kernel of their own, in plain PyTorch.

They serve devices for which strew has no back end, and TorchScript on its way to ONNX. Their
checks and the order of their sums are PyTorch's.
"""

import torch


def _laid(index: torch.Tensor, src: torch.Tensor, dim: int) -> torch.Tensor:
    """Do `broadcast` without its loops, in which the ONNX exporter loses count of the axes."""
    index = index.long()
    if index.dim() == 1:
        return index.expand_as(src.transpose(dim, -1)).transpose(dim, -1)
    if index.dim() == src.dim():
        return index.expand_as(src)
    return index.unsqueeze(-1).expand_as(src.flatten(index.dim())).reshape_as(src)


def scatter_sum(
    src: torch.Tensor, index: torch.Tensor, dim: int, out: torch.Tensor | None, dim_size: int | None
) -> torch.Tensor:
    index = _laid(index, src, dim)
    if out is not None:
        # Inside a branch, the ONNX exporter follows no other write than `copy_`.
        return out.copy_(out.scatter_add(dim, index, src))
    if dim_size is None:
        # The zero is the size of an empty index.
        dim_size = int(torch.cat([index.reshape(-1) + 1, index.new_zeros([1])]).max())
    # A script that edits a list of extents has no valid translation to ONNX.
    one_group = torch.zeros_like(src.narrow(dim, 0, 0).sum(dim, keepdim=True)).type_as(src)
    return one_group.index_select(dim, index.new_zeros([dim_size])).scatter_add(dim, index, src)


def _counts(src: torch.Tensor, index: torch.Tensor, dim: int, size: int) -> torch.Tensor:
    """Count in float32, which every device can sum, and give an empty group 1."""
    ones = torch.ones_like(src, dtype=torch.float32)
    return scatter_sum(ones, index, dim, None, size).clamp(min=1.0)


def scatter_mean(
    src: torch.Tensor, index: torch.Tensor, dim: int, out: torch.Tensor | None, dim_size: int | None
) -> torch.Tensor:
    sums = scatter_sum(src, index, dim, out, dim_size)
    counts = _counts(src, index, dim, sums.size(dim))
    if sums.is_floating_point():
        means = (sums / counts).type_as(sums)
    else:
        means = torch.div(sums, counts.long(), rounding_mode="floor").type_as(sums)
    return means if out is None else out.copy_(means)


def _size(out: torch.Tensor | None, dim: int, dim_size: int | None) -> int | None:
    # In the caller, this test would make the ONNX exporter lose a later write to `out`.
    return dim_size if out is None else out.size(dim)


def scatter_std(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int,
    out: torch.Tensor | None,
    dim_size: int | None,
    unbiased: bool,
) -> torch.Tensor:
    sums = scatter_sum(src, index, dim, None, _size(out, dim, dim_size))
    counts = _counts(src, index, dim, sums.size(dim))
    if sums.is_floating_point():
        counts = counts.type_as(sums)
    deviations = src - (sums / counts).gather(dim, _laid(index, src, dim))
    squares = scatter_sum(deviations * deviations, index, dim, out, sums.size(dim))
    variances = squares / (((counts - 1).clamp(min=1.0) if unbiased else counts) + 1e-6)
    # As in strew, a group that does not vary has the gradient 0.
    is_zero = variances == 0
    return variances.masked_fill(is_zero, 1.0).sqrt().masked_fill(is_zero, 0.0)
