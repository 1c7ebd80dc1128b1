"""The serial loop's result for scatters, gathers and segments."""

from dataclasses import replace

import numpy as np

from benchmarks.workloads import STATISTICS, Array, Workload

UFUNCS: dict[str, np.ufunc] = {"add": np.add, "sub": np.subtract, "max": np.maximum}

BLOCK_ELEMENTS = 2**16
_LARGEST_FLOAT8 = 448


def fold_rows(ufunc: np.ufunc, x: Array, index: Array, updates: Array) -> None:
    """`ufunc.at(x, index, updates)` for a row-major `x`, by NumPy's much quicker 1-D path."""
    columns = np.arange(x[0].size)
    step = max(1, BLOCK_ELEMENTS // len(columns))
    for start in range(0, len(index), step):
        block = slice(start, start + step)
        offsets = index[block, None].astype(np.int64, copy=False) * len(columns) + columns
        ufunc.at(x.reshape(-1), offsets.ravel(), updates[block].ravel())


def grouped(work: Workload) -> tuple[Array, Array]:
    """The steps in the order of their destinations, and where each destination's steps begin."""
    return np.argsort(work.index, kind="stable"), work.offsets()


def row_index(work: Workload) -> Array:
    """Each update's destination, once the indexed axes of `x` are merged."""
    if work.form in ("nd", "pairs"):
        return np.asarray(work.index[:, 0] * work.x.shape[1] + work.index[:, 1])
    if work.form in ("elements", "picks"):
        return np.ravel(work.index + np.arange(len(work.x))[:, None] * work.x.shape[1])
    return work.index


def _folded(work: Workload, ufunc: np.ufunc, start: float, values: Array) -> Array:
    table = np.full(work.x.shape, start, values.dtype)
    fold_rows(ufunc, table, work.index, values)
    return table


def _sums(work: Workload, values: Array) -> Array:
    return _folded(work, np.add, 0, values)


def _per_segment(work: Workload, op: str) -> Array:
    data, ids = work.updates, work.index
    along_ids = (-1, *[1] * (data.ndim - 1))
    counts = np.diff(work.offsets()).reshape(along_ids)
    divisors = np.maximum(counts, 1)
    if op == "argmax":
        is_max = data == _per_segment(work, "max")[ids]
        positions = np.where(is_max, np.arange(len(ids)).reshape(along_ids), len(ids))
        return np.where(counts > 0, _folded(work, np.minimum, len(ids), positions), -1)
    if op == "softmax":
        powers = np.exp(data.astype(np.float64) - _per_segment(work, "max")[ids])
        return np.asarray(powers / _sums(work, powers)[ids], data.dtype)
    if op == "add":
        return _sums(work, data)
    if op in ("min", "max"):
        ufunc, start = (np.minimum, np.inf) if op == "min" else (np.maximum, -np.inf)
        return np.where(counts > 0, _folded(work, ufunc, start, data), 0)
    means = _sums(work, data.astype(np.float64)) / divisors
    if op == "mean":
        return np.asarray(means, data.dtype)
    deviations = data - means[ids]
    drift = _sums(work, deviations)
    squares = _sums(work, np.square(deviations)) - drift * (drift / divisors)
    return np.asarray(np.sqrt(np.maximum(squares, 0) / divisors), data.dtype)


def results(work: Workload) -> tuple[Array, ...]:
    """Each array that the call returns."""
    if work.form == "segments":
        ops = STATISTICS if work.op == "statistics" else (work.op,)
        return tuple(_per_segment(work, op) for op in ops)
    if work.form == "coalesce":
        distinct, ranks = np.unique(work.index, return_inverse=True)
        return distinct, _sums(replace(work, index=ranks), work.updates)
    if work.form == "bincount":
        weights = work.updates if work.op == "add" else np.ones(len(work.index), np.int64)
        return (_sums(work, weights),)
    if work.form == "paged":
        return tuple(_quantized(work))
    return (_read(work) if work.op == "get" else _written(work),)


def _quantized(work: Workload) -> Array:
    quotients = work.updates.astype(np.float32) / np.float32(work.scale)
    codes, caches = (
        quotients.clip(-_LARGEST_FLOAT8, _LARGEST_FLOAT8).astype(work.x.dtype),
        work.x.copy(),
    )
    for token in np.flatnonzero(work.index >= 0):
        page, position = divmod(work.index[token], caches.shape[2])
        caches[:, page, position] = codes[:, token]
    return caches


def _read(work: Workload) -> Array:
    if work.form == "mask":
        return np.asarray(work.x[work.index])
    if work.form == "gather":
        return work.x.take(work.index, work.axis)
    values = work.x.take(row_index(work))
    return values.reshape(work.index.shape) if work.form == "picks" else values


def _written(work: Workload) -> Array:
    if work.form == "mask":
        result = work.x.copy()
        result[work.index] = work.updates if work.op == "set" else 0
        return result
    if work.form == "cache":
        result = work.x.copy()
        target, source = (np.moveaxis(array, work.axis, 1) for array in (result, work.updates))
        for entry, start in enumerate(work.index):
            target[entry, start : start + source.shape[1]] = source[entry]
        return result

    widens = work.x.itemsize == 2 and work.form == "rows" and work.op == "add"
    accumulator = np.float32 if widens else work.x.dtype
    result = work.x.astype(accumulator, order="C")
    index = row_index(work)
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
