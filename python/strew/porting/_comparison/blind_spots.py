"""Warnings that a scatter's data is too plain to reveal some difference between operators."""

from collections.abc import Iterator

import numpy as np

import strew
from strew._types import NumPyArray
from strew.porting._comparison.first_difference import agree
from strew.porting._comparison.index_stats import IndexStats
from strew.porting._comparison.scatter import Scatter


def index_warnings(scatter: Scatter, stats: IndexStats) -> Iterator[str]:
    """Yield a warning for each kind of index that is absent, such as a negative one."""
    if not stats.updates or not scatter.x.size:
        yield "nothing is updated, so no rule can show"
        return
    if not stats.duplicates.count and not stats.overlaps.count:
        yield "there are no duplicates, so the order, the accumulator and who wins cannot show"
    if not stats.negative.count:
        yield "no index is negative, so the rules for those cannot show"
    if not stats.out_of_range.count:
        yield "no index is out of range, so the rules for bounds cannot show"


def value_warnings(scatter: Scatter, stats: IndexStats) -> Iterator[str]:
    """Yield a warning for each difference that the values would hide, as an `x` of zeros does."""
    if not stats.hottest_count or not scatter.x.size:
        return

    def overwrite(subject: Scatter) -> NumPyArray:
        arrays = subject.x, subject.indices, subject.updates
        return np.asarray(strew.scatter_windows(*arrays, "set", subject.dims, bounds="drop"))

    reached = overwrite(scatter.filled(np.zeros(scatter.extents, bool), np.array(True)))
    if not scatter.x[reached].any():
        yield "x is zero wherever it is updated, so adding looks like overwriting"
    if not scatter.updates.any():
        yield "every update is zero, so adding looks like skipping"
    elif stats.duplicates.count and scatter.x.itemsize in (1, 2, 4, 8, 16):
        backwards = scatter.only(np.arange(scatter.count)[::-1])
        if agree(overwrite(scatter), overwrite(backwards)):
            yield "the first and the last of each duplicate are equal, so who wins cannot show"
