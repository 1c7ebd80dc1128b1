"""A forward function as the passes that a workload times. strew's layers go through this too."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from benchmarks.libraries import Spelling
from benchmarks.libraries.torch.tensors import load, unload
from benchmarks.workloads import Array, Workload


def passes(name: str, work: Workload, forward: Callable[[Tensor, Any], Tensor]) -> Spelling:
    """`forward` takes `x`, and the weights or None."""
    weights = load(work.updates) if work.updates.size else None
    cotangent = load(work.at_targets)
    if work.passes == "forward":
        return Spelling(name, lambda x: forward(x, weights), load, unload)
    weight_leaves = [] if weights is None else [weights.requires_grad_()]

    def leaf(x: Array) -> Tensor:
        return torch.nn.Parameter(load(x))

    def both(x: Tensor) -> tuple[Tensor, ...]:
        result = forward(x, weights)
        return result.detach(), *torch.autograd.grad(result, [x, *weight_leaves], cotangent)

    def recorded(x: Array) -> Tensor:
        return forward(load(x), weights)

    def weight_gradient(result: Tensor) -> tuple[Tensor, ...]:
        return torch.autograd.grad(result, weight_leaves, cotangent, retain_graph=True)

    if work.passes == "both":
        return Spelling(name, both, leaf, unload, warms_up=True)
    return Spelling(name, weight_gradient, recorded, unload, warms_up=True)
