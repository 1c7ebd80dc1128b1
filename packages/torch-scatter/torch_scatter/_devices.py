"""Whether strew runs on a tensor's device, and what to do if it does not."""

from typing import Any

import torch

from strew import _core
from strew.dialects import torch_scatter as dialect

# PyTorch for AMD's GPUs calls them "cuda" too.
_SERVED = {"meta", *_core.backends()} - ({"cuda"} if torch.version.hip else set())


def has_back_end(src: torch.Tensor) -> bool:
    """Return whether strew takes `src`. TorchScript asks each time that it runs."""
    if torch.jit.is_scripting():
        return torch.ops.torch_scatter.has_back_end(src)
    # What is no tensor is a proxy of `torch.fx`, or is about to be refused.
    return not isinstance(src, torch.Tensor) or src.is_cpu or src.device.type in _SERVED


def kernels_for(src: torch.Tensor) -> Any:
    """Return the namespace whose functions take `src`."""
    if not isinstance(src, torch.Tensor):
        return torch.ops.torch_scatter
    if src.is_cpu or has_back_end(src):
        return dialect
    way_out = (
        "reinstall strew with nvcc on PATH, adding `-C cmake.define.STREW_CUDA=ON` to pip install"
        if src.is_cuda and torch.version.hip is None
        else "strew has one for the CPU and one for CUDA, so move the tensors with .cpu()"
    )
    raise NotImplementedError(
        f"torch_scatter: src is on {src.device}, for which this build of strew has no back end; "
        f"{way_out}. Only scatter_sum, scatter_add, scatter_mean and scatter_std work without one"
    )


def cuda_version() -> int:
    """Return the CUDA release that the kernels work with, as 13000 for 13.0, or -1 for none."""
    if "cuda" not in _SERVED or torch.version.cuda is None:
        return -1
    major, minor, *_ = map(int, torch.version.cuda.split("."))
    return 1000 * major + 10 * minor
