"""The serial loop's result, worked out without strew, and the bytes that any loop must move."""

from typing import Literal

import ml_dtypes
import numpy as np

from benchmarks.workloads import Array, Workload

UFUNCS: dict[str, np.ufunc] = {"add": np.add, "sub": np.subtract, "max": np.maximum}

_BLOCK_ELEMENTS = 2**16


def fold_rows(ufunc: np.ufunc, x: Array, index: Array, updates: Array) -> None:
    """`ufunc.at(x, index, updates)` for a row-major `x`, by NumPy's much quicker 1-D path."""
    columns = np.arange(x[0].size)
    step = max(1, _BLOCK_ELEMENTS // len(columns))
    for start in range(0, len(index), step):
        block = slice(start, start + step)
        offsets = index[block, None] * len(columns) + columns
        ufunc.at(x.reshape(-1), offsets.ravel(), updates[block].ravel())


def grouped(work: Workload) -> tuple[Array, Array]:
    """The steps in the order of their destinations, and where each destination's steps begin."""
    counts = np.bincount(work.index, minlength=len(work.x))
    return np.argsort(work.index, kind="stable"), np.concatenate([[0], np.cumsum(counts)])


def _row_index(work: Workload) -> Array:
    """Each update's destination, once the indexed axes of `x` are merged."""
    if work.form == "nd":
        return np.asarray(work.index[:, 0] * work.x.shape[1] + work.index[:, 1])
    if work.form == "elements":
        return np.ravel(work.index + np.arange(len(work.x))[:, None] * work.x.shape[1])
    return work.index


def serial_result(work: Workload) -> Array:
    if work.form == "gather":
        return np.asarray(work.x[work.index])
    if work.form == "messages":
        result = np.zeros_like(work.x)
        fold_rows(np.add, result, work.index, work.x[work.sources] * work.updates[:, None])
        return result
    if work.form == "cache":
        result = work.x.copy()
        target, source = (np.moveaxis(array, work.axis, 1) for array in (result, work.updates))
        for entry, start in enumerate(work.index):
            target[entry, start : start + source.shape[1]] = source[entry]
        return result

    accumulator = np.float32 if work.x.dtype == ml_dtypes.bfloat16 else work.x.dtype
    result = work.x.astype(accumulator, order="C")
    index = _row_index(work)
    updates = work.updates.astype(accumulator, copy=False).reshape(len(index), -1)
    rows = result.reshape(-1, updates.shape[1])
    if work.op == "set":
        last_writer = np.full(len(rows), -1)
        np.maximum.at(last_writer, index, np.arange(len(index)))
        written = last_writer >= 0
        rows[written] = updates[last_writer[written]]
    else:
        fold_rows(UFUNCS[work.op], rows, index, updates)
    return result.astype(work.x.dtype, order="F" if work.column_major else "C", copy=False)


def floor_bytes(work: Workload) -> int:
    """Inputs once, and the touched output read and written once.

    A `set` need read neither the old values nor the updates that lose.
    """
    if work.form == "cache":
        return work.index.nbytes + 2 * work.updates.nbytes
    if work.form == "nd":
        return work.index.nbytes + work.updates.nbytes + 2 * work.x.nbytes
    row_bytes = work.x.itemsize if work.form == "elements" else work.x[0].nbytes
    if work.form == "messages":
        edges = work.index.nbytes + work.sources.nbytes + work.updates.nbytes
        return edges + len(np.unique(work.sources)) * int(row_bytes) + work.x.nbytes
    touched = int(np.count_nonzero(np.bincount(_row_index(work)))) * row_bytes
    if work.form == "gather":
        return work.index.nbytes + touched + len(work.index) * row_bytes
    return work.index.nbytes + 2 * touched + (0 if work.op == "set" else work.updates.nbytes)


def relative_error(result: Array, expected: Array, work: Workload) -> float | None:
    """None if the bits agree; else the error's norm over that of the change that was asked for."""
    if result.shape != expected.shape or result.dtype != expected.dtype:
        raise ValueError(f"gave {result.dtype}{result.shape}, not {expected.dtype}{expected.shape}")
    order: Literal["C", "F"] = "F" if work.column_major else "C"
    before = np.zeros_like(expected) if work.form in ("gather", "messages") else work.x
    got, wanted, old = (array.ravel(order) for array in (result, expected, before))
    bits = f"u{expected.itemsize}"
    blocks = [slice(i, i + _BLOCK_ELEMENTS) for i in range(0, wanted.size, _BLOCK_ELEMENTS)]
    if all(np.array_equal(got[block].view(bits), wanted[block].view(bits)) for block in blocks):
        return None
    error = change = 0.0
    for block in blocks:
        right = wanted[block].astype(np.float32)
        error += float(np.square(got[block].astype(np.float32) - right).sum())
        change += float(np.square(old[block].astype(np.float32) - right).sum())
    return float(np.sqrt(error / change))
