"""numbagg's grouped functions, which put the segments on the last axis."""

import numbagg
import numpy as np

from benchmarks.libraries import Spelling, Spellings
from benchmarks.workloads import Workload

VERSION = numbagg.__version__
COMPILES = True
load = unload = np.asarray

_FUNCTIONS = {
    "add": numbagg.group_nansum,
    "max": numbagg.group_nanmax,
    "mean": numbagg.group_nanmean,
    "argmax": numbagg.group_nanargmax,
}


def segments(work: Workload) -> Spellings:
    if work.op not in _FUNCTIONS:
        return
    ids, data, function, size = work.index, work.updates, _FUNCTIONS[work.op], len(work.x)
    yield Spelling("group_nan*", lambda _: function(data, ids, axis=0, num_labels=size).T)
