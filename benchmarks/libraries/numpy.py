"""NumPy."""

from typing import Any

import numpy as np

from benchmarks.libraries import Spelling, Spellings
from benchmarks.oracle import UFUNCS, fold_rows
from benchmarks.workloads import Array, Workload

VERSION = np.__version__
COMPILES = False
load = unload = np.asarray


def rows(work: Workload) -> Spellings:
    index, updates = work.index, work.updates

    def assign(x: Array) -> Array:
        x[index] = updates
        return x

    if work.op == "set":
        yield Spelling("x[index] = updates", assign)
        return
    ufunc = UFUNCS[work.op]
    ufunc_at = ufunc.at

    def at(x: Array) -> Array:
        ufunc_at(x, index, updates)
        return x

    def at_by_column(x: Array) -> Array:
        for column, values in zip(x.T, updates.T, strict=True):
            ufunc_at(column, index, values)
        return x

    def at_flat(x: Array) -> Array:
        fold_rows(ufunc, x, index, updates)
        return x

    def bincount(x: Array) -> Array:
        x += np.bincount(index, updates, len(x))
        return x

    def add_unique(x: Array) -> Array:
        x[index] += updates
        return x

    def reduceat(x: Array) -> Array:
        starts = np.flatnonzero(np.diff(index, prepend=-1))
        x[index[starts]] += np.add.reduceat(updates, starts)
        return x

    # On rows, plain `ufunc.at` leaves its fast path and is several times slower than these.
    if updates.ndim == 1:
        yield Spelling("at", at)
        yield Spelling("bincount", bincount)
    elif work.column_major or updates.shape[1] <= 8:
        yield Spelling("at, by column", at_by_column)
    if updates.ndim == 2 and not work.column_major:
        yield Spelling("at, flat offsets", at_flat)
    if work.is_unique:
        yield Spelling("x[index] += updates", add_unique)
    if work.is_sorted:
        yield Spelling("reduceat", reduceat)


def nd(work: Workload) -> Spellings:
    def at_flat(x: Array) -> Array:
        result = x.copy()
        index = work.index[:, 0] * x.shape[1] + work.index[:, 1]
        fold_rows(np.subtract, result.reshape(-1, x.shape[2]), index, work.updates)
        return result

    yield Spelling("at, flat offsets", at_flat)


def elements(work: Workload) -> Spellings:
    def at_by_row(x: Array) -> Array:
        for row, index, updates in zip(x, work.index, work.updates, strict=True):
            np.add.at(row, index, updates)
        return x

    yield Spelling("at, by row", at_by_row)


def cache(work: Workload) -> Spellings:
    starts, updates = work.index, work.updates
    length = updates.shape[work.axis]
    between = (slice(None),) * (work.axis - 1)
    entries = np.arange(len(starts))
    first = np.moveaxis(updates, work.axis, 0)[0]

    def slices(x: Array) -> Array:
        for entry, start in enumerate(starts.tolist()):
            window: tuple[Any, ...] = (entry, *between, slice(start, start + length))
            x[window] = updates[entry]
        return x

    key: tuple[Any, ...] = (entries, *between, starts)

    def assign(x: Array) -> Array:
        x[key] = first
        return x

    yield Spelling("slice assignment", slices)
    if length == 1:
        yield Spelling("x[entries, :, starts] = updates", assign)


def gather(work: Workload) -> Spellings:
    yield Spelling("take", lambda x: x.take(work.index, axis=0))
    yield Spelling("x[index]", lambda x: x[work.index])
