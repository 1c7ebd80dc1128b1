"""What a workload may cost: the bytes that any loop must move, and strew's bound on its scratch."""

import numpy as np

from benchmarks import machine
from benchmarks.oracle import row_index
from benchmarks.workloads import Workload

_SCRATCH_LIMIT = 2**30
_BYTES_PER_STEP = 16
_BYTES_PER_TABLE_ELEMENT = 32
_BYTES_PER_RESULT_ROW = 12
# Of float32 in the shape of the result, such as the counts of ties and their shares.
_BACKWARD_TABLES = 3


def floor_bytes(work: Workload) -> int:
    """Inputs once, and the touched output read and written once, or a new one written.

    A `set` need read neither the old values nor the updates that lose.
    """
    index, inputs = work.index, work.index.nbytes + work.updates.nbytes
    if work.form == "cache":
        return inputs + work.updates.nbytes
    if work.form == "paged":
        return inputs + work.updates.size * work.x.itemsize
    if work.form == "nd":
        return inputs + 2 * work.x.nbytes
    if work.form == "mask":
        return inputs + work.x.itemsize * int(index.sum()) * (2 if work.op == "get" else 1)
    if work.form in ("segments", "coalesce", "bincount"):
        return _segment_floor_bytes(work)
    if work.has_edges:
        return _message_floor_bytes(work)
    by_element = work.form in ("pairs", "elements", "picks")
    slice_bytes = work.x.itemsize if by_element else work.x.nbytes // work.x.shape[work.axis]
    slices = row_index(work)
    touched = int(np.count_nonzero(np.bincount(slices))) * slice_bytes
    if work.op == "get":
        return inputs + touched + len(slices) * slice_bytes
    return 2 * touched + (index.nbytes if work.op == "set" else inputs)


def _segment_floor_bytes(work: Workload) -> int:
    table = work.x.nbytes
    ids = work.offsets() if work.strew_plans else work.index
    written = {"softmax": work.updates.nbytes, "argmax": 8 * work.x.size, "statistics": 4 * table}
    distinct_ids = len(work.x) * ids.itemsize if work.form == "coalesce" else 0
    return ids.nbytes + work.updates.nbytes + written.get(work.op, table) + distinct_ids


def _message_floor_bytes(work: Workload) -> int:
    row = int(work.x[0].nbytes)
    edges = work.sources.nbytes + (work.offsets() if work.form == "bags" else work.index).nbytes
    # Reading `at_targets` in place of writing the result moves as many bytes.
    one_pass = (
        edges + work.updates.nbytes + (len(np.unique(work.sources)) + work.destinations) * row
    )
    if work.form == "dots":
        return one_pass + len(work.index) * work.x.itemsize
    return 2 * one_pass + work.x.nbytes + work.updates.nbytes if work.passes == "both" else one_pass


def message_bytes(work: Workload) -> int:
    """The size of an array of edges times features, which strew never builds."""
    return len(work.index) * int(work.x[0].nbytes)


def _message_state_bytes(work: Workload) -> int:
    """What a pass over edges may hold for its rows."""
    rows = work.destinations + (len(work.x) if work.passes == "both" else 0)
    tables = 0 if work.passes == "forward" else _BACKWARD_TABLES
    return _BYTES_PER_RESULT_ROW * rows + tables * 4 * work.destinations * int(work.x[0].size)


def _steps(work: Workload) -> int:
    if work.form in ("nd", "pairs"):
        return len(work.index)
    if work.form == "mask":
        return int(work.index.sum())
    return work.index.size


def memory_bound(work: Workload, threads: int) -> int:
    """The most scratch that "Memory and threads" in docs/architecture.md allows the call."""
    several_passes = work.form == "coalesce" or work.op in ("softmax", "argmax", "statistics")
    table = _BYTES_PER_TABLE_ELEMENT * work.x.size if several_passes else 0
    if work.has_edges:
        table = _message_state_bytes(work)
    tiles = threads * machine.core_cache_bytes()
    return min(_SCRATCH_LIMIT, _BYTES_PER_STEP * _steps(work) + tiles + table)
