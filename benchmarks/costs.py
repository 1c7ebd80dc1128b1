"""What a workload may cost: the bytes that any loop must move, and strew's bound on its scratch."""

import numpy as np

from benchmarks import machine
from benchmarks.oracle import row_index
from benchmarks.workloads import Workload

_SCRATCH_LIMIT = 2**30
_BYTES_PER_STEP = 16
_BYTES_PER_TABLE_ELEMENT = 32


def floor_bytes(work: Workload) -> int:
    """Inputs once, and the touched output read and written once, or a new one written.

    A `set` need read neither the old values nor the updates that lose.
    """
    index, inputs = work.index, work.index.nbytes + work.updates.nbytes
    if work.form == "cache":
        return inputs + work.updates.nbytes
    if work.form == "nd":
        return inputs + 2 * work.x.nbytes
    if work.form == "mask":
        return inputs + work.x.itemsize * int(index.sum()) * (2 if work.op == "get" else 1)
    if work.form in ("segments", "coalesce", "bincount"):
        return _segment_floor_bytes(work)
    if work.form == "messages":
        read = len(np.unique(work.sources)) * int(work.x[0].nbytes)
        return inputs + work.sources.nbytes + read + work.x.nbytes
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
    tiles = threads * machine.core_cache_bytes()
    return min(_SCRATCH_LIMIT, _BYTES_PER_STEP * _steps(work) + tiles + table)
