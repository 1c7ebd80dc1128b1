"""A training step, which is the same for strew's layers and for PyTorch Geometric's."""

import time
import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from benchmarks.libraries import Spelling
from benchmarks.libraries.torch.tensors import load, unload
from benchmarks.workloads import Array, Workload

# From here on a step dwarfs the loading of its code, and one more would be dear.
_MANY_NODES = 100_000
_MATRIX_PRODUCTS = ("aten::mm", "aten::addmm", "aten::addmm_", "aten::bmm")


class Training:
    """A model whose parameters depend only on their names and shapes, with its data and Adam."""

    def __init__(self, model: Any, graph: tuple[Any, ...], x: Array, labels: Array) -> None:
        self._model, self._graph, self._x, self._labels = model, graph, load(x), load(labels)
        self._parameters = []
        for name, parameter in sorted(model.named_parameters()):
            seeded = torch.Generator().manual_seed(zlib.crc32(name.encode()))
            limit = parameter.shape[-1] ** -0.5
            self._parameters.append(torch.nn.init.uniform_(parameter, -limit, limit, seeded))
        self._optimizer = torch.optim.Adam(self._parameters, lr=0.003)

    def step(self) -> tuple[Tensor, ...]:
        """Returns the scores, and each parameter's gradient."""
        self._optimizer.zero_grad()
        scores = self._model(self._x, *self._graph)
        torch.nn.functional.cross_entropy(scores, self._labels).backward()
        self._optimizer.step()
        return scores.detach(), *(parameter.grad for parameter in self._parameters)


def steps(name: str, work: Workload, model: Callable[[], Any], *graph: Any) -> Spelling:
    """Steps of a new `model()`, which is called with `x` and then `graph`."""

    def start(x: Array) -> Training:
        return Training(model(), graph, x, work.at_targets)

    return Spelling(name, Training.step, start, unload, warms_up=len(work.x) < _MANY_NODES)


def _is_dense(event: Any) -> bool:
    """Whether it is an operator of PyTorch's that no call of strew's, or its gradient, ran."""
    if not event.name.startswith("aten::"):
        return False
    while event := event.cpu_parent:
        if "strew" in event.name.lower():
            return False
    return True


def dense_shares(training: Training) -> dict[str, float]:
    """The shares of a step's time in PyTorch's own operators, and in their matrix products."""
    training.step()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        start = time.perf_counter()
        training.step()
        microseconds = 1e6 * (time.perf_counter() - start)
    dense = list(filter(_is_dense, profile.events()))
    products = [event for event in dense if event.name in _MATRIX_PRODUCTS]
    return {
        name: sum(event.self_cpu_time_total for event in events) / microseconds
        for name, events in (("dense_share", dense), ("product_share", products))
    }
