"""strew, through its public interface with default options."""

from collections.abc import Callable
from typing import Any

import numpy as np

import strew
from benchmarks.libraries import Spelling
from benchmarks.workloads import Workload

VERSION = strew.__version__
COMPILES = False
load = unload = np.asarray

_FUNCTIONS = {
    "rows": strew.scatter,
    "nd": strew.scatter_nd,
    "elements": strew.scatter_elements,
    "cache": strew.update_cache,
    "gather": strew.gather,
    "messages": strew.gather_scatter,
}


def _call(work: Workload, function: Callable[..., Any]) -> Callable[[Any], Any]:
    index = strew.plan(work.index, len(work.x)) if work.strew_plans else work.index
    sources, updates, op, axis = work.sources, work.updates, work.op, work.axis
    calls: dict[str, Callable[[Any], Any]] = {
        "rows": lambda x: function(x, index, updates, op, out=x),
        "nd": lambda x: function(x, index, updates, op, accumulator="element"),
        "elements": lambda x: function(x, index, updates, op, axis=axis, out=x),
        "cache": lambda x: function(x, index, updates, axis=axis),
        "gather": lambda x: function(x, index),
        "messages": lambda x: function(x, sources, index, op, weights=updates),
    }
    return calls[work.form]


_DEFAULT_THREADS = strew.get_num_threads()


def spelling(work: Workload, threads: int | None) -> Spelling:
    """Sets the process's thread count, which holds until the next spelling is made."""
    strew.set_num_threads(threads or _DEFAULT_THREADS)
    function: Any = _FUNCTIONS[work.form]
    return Spelling(function.__name__, _call(work, function))


def explain(work: Workload, x: Any) -> dict[str, Any]:
    function: Any = _FUNCTIONS[work.form]
    found = _call(work, lambda *args, **options: strew.explain(function, *args, **options))(x)
    fields = ("strategy", "kernel", "isa", "threads", "scratch_bytes")
    return {field: getattr(found, field) for field in fields}
