"""numpy_groupies, on its Numba back end."""

import numpy as np
import numpy_groupies

from benchmarks.libraries import Spelling, Spellings
from benchmarks.workloads import Workload

VERSION = numpy_groupies.__version__
COMPILES = True
load = unload = np.asarray

_FUNCTIONS = {"add": "sum", "max": "max", "mean": "mean", "argmax": "argmax"}


def segments(work: Workload) -> Spellings:
    if work.op not in _FUNCTIONS:
        return
    ids, data, function, size = work.index, work.updates, _FUNCTIONS[work.op], len(work.x)
    axis = None if data.ndim == 1 else 0
    yield Spelling(
        "aggregate", lambda _: numpy_groupies.aggregate(ids, data, function, size=size, axis=axis)
    )
