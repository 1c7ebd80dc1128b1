"""Exact, fast scatter and gather.

Every result has the bits of the plain serial loop, at any thread count and on any device.

>>> import numpy as np, strew
>>> strew.scatter(np.array([10, 11, 12]), [1, 1, -1], [1, 2, 3], "add")
array([10, 14, 15])
"""

import importlib as _importlib
import typing as _typing

from strew import _core, dialects, frameworks
from strew._at import at
from strew._core import Plan
from strew._dims import GatherDims, ScatterDims
from strew._explain import Explanation, explain
from strew._gather import gather, gather_elements, gather_nd, gather_windows, read_cache
from strew._gather_scatter import gather_scatter
from strew._patch import Patch, patch
from strew._plan import plan
from strew._report import Report
from strew._scatter import scatter, scatter_elements, scatter_nd, scatter_windows, update_cache
from strew._segments import (
    coalesce,
    segment_argmax,
    segment_argmin,
    segment_log_softmax,
    segment_reduce,
    segment_softmax,
)
from strew._status import index_status
from strew._threads import get_num_threads, set_num_threads

# The porting tools load on first use.
_LAZY = {
    "Comparison": "porting._comparison.results",
    "Verification": "porting._verification.verdicts",
    "compare": "porting._comparison.compare",
    "testing": "testing",
    "verify": "porting._verification.examination",
}

if _typing.TYPE_CHECKING:
    from strew import testing
    from strew.porting._comparison.compare import compare
    from strew.porting._comparison.results import Comparison
    from strew.porting._verification.examination import verify
    from strew.porting._verification.verdicts import Verification
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'strew' has no attribute {name!r}")
        module = _importlib.import_module(f"strew.{_LAZY[name]}")
        return module if name == _LAZY[name] else getattr(module, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})


__version__: str = _core.version()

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
    "gather_elements",
    "gather_nd",
    "gather_scatter",
    "gather_windows",
    "get_num_threads",
    "index_status",
    "patch",
    "plan",
    "read_cache",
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
    "verify",
]
