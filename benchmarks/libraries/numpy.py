"""NumPy."""

from typing import Any

import numpy as np

from benchmarks.libraries import Spelling, Spellings
from benchmarks.oracle import UFUNCS, fold_rows
from benchmarks.workloads import Array, Workload

VERSION = np.__version__
COMPILES = False
load = unload = np.asarray

_MOST_BINS = 2**27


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
        np.add(x, np.bincount(index, updates, len(x)), out=x, casting="unsafe")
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
        if work.op == "add":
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
    yield Spelling("take", lambda x: x.take(work.index, axis=work.axis))
    if work.axis == 0:
        yield Spelling("x[index]", lambda x: x[work.index])


def pairs(work: Workload) -> Spellings:
    first, second = work.index.T

    def at_flat(x: Array) -> Array:
        np.add.at(x.reshape(-1), first * x.shape[1] + second, work.updates)
        return x

    if work.op == "get":
        yield Spelling("x[i, j]", lambda x: x[first, second])
        yield Spelling("take, flat index", lambda x: x.take(first * x.shape[1] + second))
    else:
        yield Spelling("at, flat index", at_flat)


def picks(work: Workload) -> Spellings:
    row_starts = np.arange(0, work.x.size, work.x.shape[1])[:, None]
    yield Spelling("take_along_axis", lambda x: np.take_along_axis(x, work.index, 1))
    yield Spelling("take, flat index", lambda x: x.take(work.index + row_starts))


def mask(work: Workload) -> Spellings:
    chosen, updates = work.index, work.updates if work.op == "set" else np.float32(0)

    def assign(x: Array) -> Array:
        x[chosen] = updates
        return x

    def assign_flat(x: Array) -> Array:
        x.reshape(-1)[np.flatnonzero(chosen)] = updates
        return x

    if work.op == "get":
        yield Spelling("x[mask]", lambda x: x[chosen])
        yield Spelling("compress", lambda x: x.compress(chosen.ravel()))
    else:
        yield Spelling("x[mask] = updates", assign)
        yield Spelling("x[flatnonzero(mask)] = updates", assign_flat)


def segments(work: Workload) -> Spellings:
    if work.op not in ("add", "max", "mean"):
        return
    ids, data, shape = work.index, work.updates, work.x.shape
    ufunc, start = (np.maximum, -np.inf) if work.op == "max" else (np.add, 0)
    along_ids = (-1, *[1] * (data.ndim - 1))
    known_offsets = work.offsets() if work.peers_plan else None

    def finished(table: Array) -> Array:
        if work.op != "mean":
            return table
        return table / np.bincount(ids, minlength=len(table)).reshape(along_ids)

    def at(_: Array) -> Array:
        table = np.full(shape, start, data.dtype)
        if data.ndim == 1:
            ufunc.at(table, ids, data)
        else:
            fold_rows(ufunc, table, ids, data)
        return finished(table)

    def reduceat(_: Array) -> Array:
        offsets = known_offsets
        if offsets is None:
            offsets = ids.searchsorted(np.arange(shape[0] + 1, dtype=ids.dtype))
        # `reduceat` refuses the empty segments at the end.
        used = int(ids[-1]) + 1
        table = np.empty(shape, data.dtype)
        ufunc.reduceat(data, offsets[:used], out=table[:used])
        return table / np.diff(offsets).reshape(along_ids) if work.op == "mean" else table

    if work.is_sorted:
        yield Spelling("reduceat", reduceat)
    if data.ndim == 1 and work.op != "max":
        yield Spelling("bincount", lambda _: finished(np.bincount(ids, data, shape[0])))
    yield Spelling("at", at)


def coalesce(work: Workload) -> Spellings:
    ids, data = work.index, work.updates

    def by_counting(_: Array) -> tuple[Array, Array]:
        distinct = np.flatnonzero(np.bincount(ids))
        return distinct, np.bincount(ids, data)[distinct]

    def by_sorting(_: Array) -> tuple[Array, Array]:
        distinct, ranks = np.unique(ids, return_inverse=True)
        return distinct, np.bincount(ranks, data)

    if ids.max() < _MOST_BINS:
        yield Spelling("bincount", by_counting)
    yield Spelling("unique, bincount", by_sorting)


def bincount(work: Workload) -> Spellings:
    weights = work.updates if work.op == "add" else None
    yield Spelling("bincount", lambda _: np.bincount(work.index, weights))
