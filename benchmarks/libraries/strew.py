"""strew, through its public interface with default options."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

import strew
from benchmarks.libraries import Spelling
from benchmarks.workloads import STATISTICS, Array, Workload
from strew.dialects.numpy import bincount

VERSION = strew.__version__
COMPILES = False
load = unload = np.asarray

Function = Callable[..., Any]

_FUNCTIONS: dict[str, Function] = {
    "rows": strew.scatter,
    "nd": strew.scatter_nd,
    "pairs": strew.scatter_nd,
    "read pairs": strew.gather_nd,
    "elements": strew.scatter_elements,
    "picks": strew.gather_elements,
    "cache": strew.update_cache,
    "gather": strew.gather,
    "coalesce": strew.coalesce,
    "bincount": bincount,
}


@dataclass(frozen=True)
class Calls:
    """Makes a workload's call on `x`."""

    # `wrap(function)` stands for strew's function.
    wrap: Callable[[Function], Function] = lambda function: function
    # Gives each array other than `x` as the call is to take it.
    load: Callable[[Array], Any] = np.asarray
    # For the call, and for its plans.
    policies: dict[str, Any] = field(default_factory=dict)

    def of(self, work: Workload) -> Callable[[Any], Any]:
        if work.form == "mask":
            return self._masked(work)
        if work.form == "segments":
            return self._segments(work)
        if work.form == "paged":
            return self._paged(work)
        return self._along_edges(work) if work.has_edges else self._indexed(work)

    def _bound(self, function: Function) -> Function:
        wrapped = self.wrap(function)
        return partial(wrapped, **self.policies) if self.policies else wrapped

    def _plan_from_offsets(self, work: Workload) -> strew.Plan:
        return strew.plan_from_offsets(self.load(work.offsets()))

    def _masked(self, work: Workload) -> Callable[[Any], Any]:
        mask, updates = self.load(work.index), self.load(work.updates) if work.op == "set" else 0
        wrap = self.wrap
        if work.op == "get":
            return lambda x: wrap(strew.at(x)[mask].get)()
        return lambda x: wrap(strew.at(x)[mask].set)(updates, out=x)

    def _segments(self, work: Workload) -> Callable[[Any], Any]:
        ids = self._plan_from_offsets(work) if work.strew_plans else self.load(work.index)
        data, size = self.load(work.updates), None if work.omits_size else len(work.x)
        if work.op in ("softmax", "argmax"):
            function = self._bound(getattr(strew, f"segment_{work.op}"))
            return lambda _: function(data, ids, num_segments=size)
        reduce = self._bound(strew.segment_reduce)
        op = STATISTICS if work.op == "statistics" else work.op
        return lambda _: reduce(data, ids, op, num_segments=size)

    def _paged(self, work: Workload) -> Callable[[Any], Any]:
        write = self._bound(strew.update_paged_cache)
        slots, tokens = self.load(work.index), tuple(self.load(work.updates))
        scale, negative = work.scale, "drop" if (work.index < 0).any() else None
        return lambda caches: write(tuple(caches), slots, tokens, scale=scale, negative=negative)

    def _along_edges(self, work: Workload) -> Callable[[Any], Any]:
        sources, targets = self.load(work.sources), self.load(work.index)
        if work.form == "bags":
            targets = self._plan_from_offsets(work)
        elif work.strew_plans:
            sources, targets = strew.plan_edges(sources, targets, len(work.x), **self.policies)
        if work.form == "dots":
            dot, others = self._bound(strew.gather_dot), self.load(work.at_targets)
            return lambda x: dot(x, sources, others, targets)
        function, op, size = self._bound(strew.gather_scatter), work.op, work.size
        weights = self.load(work.updates) if work.updates.size else None
        return lambda x: function(x, sources, targets, op, weights=weights, size=size)

    def _indexed(self, work: Workload) -> Callable[[Any], Any]:
        index, updates, op, axis = (
            self.load(work.index),
            self.load(work.updates),
            work.op,
            work.axis,
        )
        if work.strew_plans:
            index = strew.plan(index, len(work.x), **self.policies)
        form = "read pairs" if (work.form, op) == ("pairs", "get") else work.form
        function = self._bound(_FUNCTIONS[form])
        calls: dict[str, Callable[[Any], Any]] = {
            "rows": lambda x: function(x, index, updates, op, out=x),
            "nd": lambda x: function(x, index, updates, op, accumulator="element"),
            "pairs": lambda x: function(x, index, updates, op, out=x),
            "read pairs": lambda x: function(x, index),
            "elements": lambda x: function(x, index, updates, op, axis=axis, out=x),
            "picks": lambda x: function(x, index, axis=axis),
            "cache": lambda x: function(x, index, updates, axis=axis),
            "gather": lambda x: function(x, index, axis=axis),
            "coalesce": lambda _: function(updates, index),
            "bincount": lambda _: function(index, updates if op == "add" else None),
        }
        return calls[form]


def runs_layers(work: Workload) -> bool:
    """Whether the row is timed through PyTorch, in `strew_layers`."""
    return work.form in ("bags", "step") or work.passes != "forward"


def _layers() -> Any:
    """Imported late, so that the other rows run without PyTorch in the process."""
    return importlib.import_module("benchmarks.libraries.strew_layers")


_DEFAULT_THREADS = strew.get_num_threads()


def spelling(work: Workload, threads: int | None) -> Spelling:
    """Sets the process's thread count, which holds until the next spelling is made."""
    strew.set_num_threads(threads or _DEFAULT_THREADS)
    if runs_layers(work):
        return _layers().spelling(work)
    return Spelling(work.form, Calls().of(work))


def explain(work: Workload, x: Any) -> dict[str, Any]:
    """How strew divides the forward pass, or how much of a training step is not its own."""
    if work.form == "step":
        return _layers().explain_step(work, x)
    found = Calls(lambda function: partial(strew.explain, function)).of(work)(x)
    fields = ("strategy", "kernel", "isa", "threads", "scratch_bytes")
    return {name: getattr(found, name) for name in fields}
