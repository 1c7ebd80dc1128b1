"""Reductions by an index in any order."""

import torch

from torch_scatter import _plain
from torch_scatter._devices import has_back_end, kernels_for
from torch_scatter._tracing import as_size, as_traced
from torch_scatter.utils import broadcast as broadcast  # noqa: PLC0414 - programs import it here


def scatter_sum(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> torch.Tensor:
    """Sum the elements of `src` that share an index on `dim`, in their order."""
    if not has_back_end(src):
        return _plain.scatter_sum(src, index, dim, out, dim_size)
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_sum(src, index, dim, out, dim_size)
    if torch.jit.is_tracing():
        return _traced_sum(src, index, dim, out, as_traced(dim_size))
    return kernels_for(src).scatter_sum(src, index, dim, out, dim_size)


@torch.jit.script_if_tracing
def _traced_sum(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int,
    out: torch.Tensor | None,
    dim_size: torch.Tensor | None,
) -> torch.Tensor:
    return scatter_sum(src, index, dim, out, as_size(dim_size))


def scatter_add(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> torch.Tensor:
    """Do `scatter_sum`."""
    return scatter_sum(src, index, dim, out, dim_size)


def scatter_mul(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> torch.Tensor:
    """Multiply the elements that share an index. An empty group gives 1."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_mul(src, index, dim, out, dim_size)
    return kernels_for(src).scatter_mul(src, index, dim, out, dim_size)


def scatter_mean(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> torch.Tensor:
    """Average the elements that share an index. Integers round down."""
    if not has_back_end(src):
        return _plain.scatter_mean(src, index, dim, out, dim_size)
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_mean(src, index, dim, out, dim_size)
    if torch.jit.is_tracing():
        return _traced_mean(src, index, dim, out, as_traced(dim_size))
    return kernels_for(src).scatter_mean(src, index, dim, out, dim_size)


@torch.jit.script_if_tracing
def _traced_mean(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int,
    out: torch.Tensor | None,
    dim_size: torch.Tensor | None,
) -> torch.Tensor:
    return scatter_mean(src, index, dim, out, as_size(dim_size))


def scatter_min(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each group's minimum and its first position, as `scatter_max` does."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_min(src, index, dim, out, dim_size)
    return kernels_for(src).scatter_min(src, index, dim, out, dim_size)


def scatter_max(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each group's maximum and its first position, or else 0 and `src.size(dim)`."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.scatter_max(src, index, dim, out, dim_size)
    return kernels_for(src).scatter_max(src, index, dim, out, dim_size)


def scatter(
    src: torch.Tensor,
    index: torch.Tensor,
    dim: int = -1,
    out: torch.Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> torch.Tensor:
    """Reduce the elements of `src` that share an index on `dim`.

    `index` is broadcast to `src`. The result has `dim_size` entries on `dim`, by default the
    largest index plus 1. If `out` is given, it is written, and its values take part. `reduce` is
    "sum", "add", "mul", "mean", "min" or "max".
    """
    if reduce in ["sum", "add"]:
        return scatter_sum(src, index, dim, out, dim_size)
    if reduce == "mean":
        return scatter_mean(src, index, dim, out, dim_size)
    if not torch.jit.is_scripting() and isinstance(src, torch.Tensor):
        # This spares "min" and "max" their positions.
        return kernels_for(src).scatter(src, index, dim, out, dim_size, reduce)
    if reduce == "mul":
        return scatter_mul(src, index, dim, out, dim_size)
    if reduce == "min":
        return scatter_min(src, index, dim, out, dim_size)[0]
    if reduce == "max":
        return scatter_max(src, index, dim, out, dim_size)[0]
    raise ValueError(
        f"torch_scatter.scatter: reduce is {reduce}, but must be sum, add, mul, mean, min or max"
    )
