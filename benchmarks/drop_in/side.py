"""One of the two packages, inside its own process: they have the same name."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

import torch

from benchmarks.drop_in.cases import Case
from benchmarks.timing import quickest, wait_for_idle_threads
from benchmarks.workloads import Array


class Side:
    def __init__(self, folder: str) -> None:
        sys.path.insert(0, folder)
        self._package = importlib.import_module("torch_scatter")
        if not str(self._package.__file__).startswith(folder):
            raise ImportError(f"there is no torch_scatter in {folder}")

    def _call(self, case: Case, extra_rows: int = 0) -> Callable[[], tuple[Any, ...]]:
        function, arguments = getattr(self._package, case.function), case.arguments(extra_rows)

        def forward() -> tuple[Any, ...]:
            results = function(**arguments)
            return results if isinstance(results, tuple) else (results,)

        if not case.backward:
            return forward
        cotangent = torch.randn(forward()[0].shape, generator=torch.Generator().manual_seed(0))
        return lambda: torch.autograd.grad(forward()[0], arguments["src"], cotangent)

    def results(self, case: Case) -> list[Array]:
        return [part.numpy() for part in self._call(case)()]

    def seconds(self, case: Case, budget: float) -> float:
        """Two shapes take turns, so that nothing gains from repeating the last call."""
        first, second = self._call(case), self._call(case, extra_rows=1)
        best = quickest(lambda: (first(), second()), budget) / 2
        wait_for_idle_threads()
        return best
