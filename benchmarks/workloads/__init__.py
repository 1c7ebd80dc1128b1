"""What is timed: the rows, in suites of one module each."""

from benchmarks.workloads import caches, indexing, messages, scatters, segments, steps
from benchmarks.workloads.model import STATISTICS, Array, MissingDataError, Row, Workload

__all__ = ["ROWS", "STATISTICS", "SUITES", "Array", "MissingDataError", "Row", "Workload"]

SUITES = {
    "scatters": scatters.ROWS,
    "segments": segments.ROWS,
    "indexing": indexing.ROWS,
    "caches": caches.ROWS,
    "messages": messages.ROWS,
    "steps": steps.ROWS,
}
ROWS = tuple(row for suite in SUITES.values() for row in suite)
