"""The expected results, worked out without strew, and how far another result is from them."""

from benchmarks.oracle import messages, serial
from benchmarks.oracle.error import relative_error
from benchmarks.oracle.serial import UFUNCS, fold_rows, grouped, row_index
from benchmarks.workloads import Array, Workload

__all__ = ["UFUNCS", "fold_rows", "grouped", "relative_error", "row_index", "serial_results"]


def _geometric_step(work: Workload) -> tuple[Array, ...]:
    from benchmarks.libraries import geometric  # noqa: PLC0415 - only these rows need it

    spelling = next(geometric.step(work))
    assert spelling.load is not None
    return tuple(map(geometric.unload, spelling.call(spelling.load(work.x))))


def serial_results(work: Workload) -> tuple[Array, ...]:
    """Each array that the call returns. For a training step, PyTorch Geometric's stand in."""
    if work.form == "step":
        return _geometric_step(work)
    return messages.results(work) if work.has_edges else serial.results(work)
