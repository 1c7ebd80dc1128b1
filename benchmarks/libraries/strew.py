"""strew, through its public interface with default options."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import strew
from benchmarks.libraries import Spelling
from benchmarks.workloads import STATISTICS, Workload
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


def _masked(work: Workload, wrap: Callable[[Function], Function]) -> Callable[[Any], Any]:
    mask, updates = work.index, work.updates if work.op == "set" else 0
    if work.op == "get":
        return lambda x: wrap(strew.at(x)[mask].get)()
    return lambda x: wrap(strew.at(x)[mask].set)(updates, out=x)


def _segments(work: Workload, wrap: Callable[[Function], Function]) -> Callable[[Any], Any]:
    ids = strew.plan_from_offsets(work.offsets()) if work.strew_plans else work.index
    data, size = work.updates, None if work.omits_size else len(work.x)
    if work.op in ("softmax", "argmax"):
        function = wrap(getattr(strew, f"segment_{work.op}"))
        return lambda _: function(data, ids, num_segments=size)
    reduce, op = wrap(strew.segment_reduce), STATISTICS if work.op == "statistics" else work.op
    return lambda _: reduce(data, ids, op, num_segments=size)


def _paged(work: Workload, wrap: Callable[[Function], Function]) -> Callable[[Any], Any]:
    write, slots, tokens = wrap(strew.update_paged_cache), work.index, tuple(work.updates)
    scale, negative = work.scale, "drop" if (slots < 0).any() else None
    return lambda caches: write(tuple(caches), slots, tokens, scale=scale, negative=negative)


def _along_edges(work: Workload, wrap: Callable[[Function], Function]) -> Callable[[Any], Any]:
    edges: tuple[Any, Any] = work.sources, work.index
    if work.form == "bags":
        edges = work.sources, strew.plan_from_offsets(work.offsets())
    elif work.strew_plans:
        edges = strew.plan_edges(*edges, len(work.x))
    sources, targets = edges
    if work.form == "dots":
        dot, others = wrap(strew.gather_dot), work.at_targets
        return lambda x: dot(x, sources, others, targets)
    function, op, size = wrap(strew.gather_scatter), work.op, work.size
    weights = work.updates if work.updates.size else None
    return lambda x: function(x, sources, targets, op, weights=weights, size=size)


def _call(work: Workload, wrap: Callable[[Function], Function]) -> Callable[[Any], Any]:
    """The call on `x`, in which `wrap(function)` stands for strew's function."""
    if work.form == "mask":
        return _masked(work, wrap)
    if work.form == "segments":
        return _segments(work, wrap)
    if work.form == "paged":
        return _paged(work, wrap)
    if work.has_edges:
        return _along_edges(work, wrap)
    index = strew.plan(work.index, len(work.x)) if work.strew_plans else work.index
    updates, op, axis = work.updates, work.op, work.axis
    form = "read pairs" if (work.form, op) == ("pairs", "get") else work.form
    function = wrap(_FUNCTIONS[form])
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


def _layers() -> Any:
    """Imported late, so that the other rows run without PyTorch in the process."""
    return importlib.import_module("benchmarks.libraries.strew_layers")


_DEFAULT_THREADS = strew.get_num_threads()


def spelling(work: Workload, threads: int | None) -> Spelling:
    """Sets the process's thread count, which holds until the next spelling is made."""
    strew.set_num_threads(threads or _DEFAULT_THREADS)
    if work.form in ("bags", "step") or work.passes != "forward":
        return _layers().spelling(work)
    return Spelling(work.form, _call(work, lambda function: function))


def explain(work: Workload, x: Any) -> dict[str, Any]:
    """How strew divides the forward pass, or how much of a training step is not its own."""
    if work.form == "step":
        return _layers().explain_step(work, x)
    found = _call(work, lambda function: partial(strew.explain, function))(x)
    fields = ("strategy", "kernel", "isa", "threads", "scratch_bytes")
    return {field: getattr(found, field) for field in fields}
