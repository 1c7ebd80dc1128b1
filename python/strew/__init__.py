"""Exact, fast scatter and gather.

Every result has the bits of the plain serial loop, at any thread count and on any device.

>>> import numpy as np, strew
>>> strew.scatter(np.array([10, 11, 12]), [1, 1, -1], [1, 2, 3], "add")
array([10, 14, 15])
"""

import importlib as _importlib

# Every name loads on first use. `python -m strew` runs this file before the command can answer
# Ctrl-C, so it imports nothing slow: not NumPy, not the extension, and not even `typing`.
_SUBMODULES = ("dialects", "frameworks", "testing")
_DEFINED_IN = {
    name: module
    for module, names in {
        "_api.at": ["at"],
        "_api.caches": ["read_cache", "read_paged_cache", "update_cache", "update_paged_cache"],
        "_core": ["Plan"],
        "_dims": ["GatherDims", "ScatterDims"],
        "_api.explain": ["Explanation", "explain"],
        "_api.gather": ["gather", "gather_elements", "gather_nd", "gather_windows"],
        "_api.gather_scatter": ["gather_dot", "gather_scatter"],
        "_api.patch": ["Patch", "patch"],
        "_api.plan": ["plan", "plan_edges", "plan_from_offsets"],
        "_report": ["Report"],
        "_api.scatter": ["scatter", "scatter_elements", "scatter_nd", "scatter_windows"],
        "_api.segments": [
            "coalesce",
            "segment_argmax",
            "segment_argmin",
            "segment_log_softmax",
            "segment_reduce",
            "segment_softmax",
        ],
        "_dispatch.status": ["index_status"],
        "_api.threads": ["get_num_threads", "set_num_threads"],
        "porting._comparison.compare": ["compare"],
        "porting._comparison.results": ["Comparison"],
        "porting._verification.verify": ["verify"],
        "porting._verification.verdicts": ["Verification"],
    }.items()
    for name in names
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from strew import dialects, frameworks, testing
    from strew._api.at import at
    from strew._api.caches import read_cache, read_paged_cache, update_cache, update_paged_cache
    from strew._api.explain import Explanation, explain
    from strew._api.gather import gather, gather_elements, gather_nd, gather_windows
    from strew._api.gather_scatter import gather_dot, gather_scatter
    from strew._api.patch import Patch, patch
    from strew._api.plan import plan, plan_edges, plan_from_offsets
    from strew._api.scatter import scatter, scatter_elements, scatter_nd, scatter_windows
    from strew._api.segments import (
        coalesce,
        segment_argmax,
        segment_argmin,
        segment_log_softmax,
        segment_reduce,
        segment_softmax,
    )
    from strew._api.threads import get_num_threads, set_num_threads
    from strew._core import Plan
    from strew._dims import GatherDims, ScatterDims
    from strew._dispatch.status import index_status
    from strew._report import Report
    from strew.porting._comparison.compare import compare
    from strew.porting._comparison.results import Comparison
    from strew.porting._verification.verdicts import Verification
    from strew.porting._verification.verify import verify

    __version__: str
else:
    del TYPE_CHECKING

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            value = _importlib.import_module(f"strew.{name}")
        elif name in _DEFINED_IN:
            value = getattr(_importlib.import_module(f"strew.{_DEFINED_IN[name]}"), name)
        elif name == "__version__":
            value = _importlib.import_module("strew._core").version()
        else:
            raise AttributeError(f"module 'strew' has no attribute {name!r}")
        return globals().setdefault(name, value)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Comparison",
    "Explanation",
    "GatherDims",
    "Patch",
    "Plan",
    "Report",
    "ScatterDims",
    "Verification",
    "__version__",
    "at",
    "coalesce",
    "compare",
    "dialects",
    "explain",
    "frameworks",
    "gather",
    "gather_dot",
    "gather_elements",
    "gather_nd",
    "gather_scatter",
    "gather_windows",
    "get_num_threads",
    "index_status",
    "patch",
    "plan",
    "plan_edges",
    "plan_from_offsets",
    "read_cache",
    "read_paged_cache",
    "scatter",
    "scatter_elements",
    "scatter_nd",
    "scatter_windows",
    "segment_argmax",
    "segment_argmin",
    "segment_log_softmax",
    "segment_reduce",
    "segment_softmax",
    "set_num_threads",
    "testing",
    "update_cache",
    "update_paged_cache",
    "verify",
]
