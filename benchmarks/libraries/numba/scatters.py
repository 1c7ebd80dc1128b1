"""Loops for scatters, caches and message passing."""

import numba
import numpy as np

from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries.numba.arrays import in_place, unsigned
from benchmarks.oracle import grouped
from benchmarks.workloads import Array, Workload


@numba.njit
def add_scalars(x: Array, index: Array, updates: Array) -> None:
    for i in range(len(index)):
        x[index[i]] += updates[i]


@numba.njit
def add_rows(x: Array, index: Array, updates: Array) -> None:
    for i in range(len(index)):
        row = index[i]
        for column in range(x.shape[1]):
            x[row, column] += updates[i, column]


@numba.njit
def _add_rows_in_order(x: Array, index: Array, order: Array, updates: Array) -> None:
    for i in range(len(index)):
        row, step = index[i], order[i]
        for column in range(x.shape[1]):
            x[row, column] += updates[step, column]


@numba.njit
def _add_columns(x: Array, index: Array, updates: Array) -> None:
    for column in range(x.shape[1]):
        for i in range(len(index)):
            x[index[i], column] += updates[i, column]


@numba.njit
def max_scalars(x: Array, index: Array, updates: Array) -> None:
    for i in range(len(index)):
        x[index[i]] = max(x[index[i]], updates[i])


@numba.njit
def max_rows(x: Array, index: Array, updates: Array) -> None:
    for i in range(len(index)):
        row = index[i]
        for column in range(x.shape[1]):
            x[row, column] = max(x[row, column], updates[i, column])


@numba.njit
def _set_rows(x: Array, index: Array, updates: Array) -> None:
    for i in range(len(index)):
        row = index[i]
        for column in range(x.shape[1]):
            x[row, column] = updates[i, column]


@numba.njit
def _add_elements(x: Array, index: Array, updates: Array) -> None:
    for row in range(index.shape[0]):
        for i in range(index.shape[1]):
            x[row, index[row, i]] += updates[row, i]


@numba.njit
def _write_cache(x: Array, starts: Array, updates: Array) -> None:
    for entry in range(updates.shape[0]):
        for head in range(updates.shape[1]):
            for i in range(updates.shape[2]):
                position = starts[entry] + np.uint64(i)
                for column in range(updates.shape[3]):
                    x[entry, head, position, column] = updates[entry, head, i, column]


@numba.njit
def _write_cache_last_axis(x: Array, starts: Array, updates: Array) -> None:
    for entry in range(updates.shape[0]):
        for head in range(updates.shape[1]):
            for i in range(updates.shape[3]):
                position = starts[entry] + np.uint64(i)
                for row in range(updates.shape[2]):
                    x[entry, head, row, position] = updates[entry, head, row, i]


@numba.njit
def _pass_messages(out: Array, x: Array, sources: Array, targets: Array, weights: Array) -> None:
    for i in range(len(targets)):
        source, target, weight = sources[i], targets[i], weights[i]
        for column in range(x.shape[1]):
            out[target, column] += x[source, column] * weight


def _add_in_groups(work: Workload) -> Spelling:
    order = grouped(work)[0].view(np.uint64)
    index, updates = unsigned(work.index)[order], work.updates

    def call(x: Array) -> Array:
        _add_rows_in_order(x, index, order, updates)
        return x

    return Spelling("loop, sorted", call)


def rows(work: Workload) -> Spellings:
    if work.peers_plan:
        yield _add_in_groups(work)
    if work.op == "set":
        yield in_place(_set_rows, work)
    elif work.op == "max":
        yield in_place(max_scalars if work.x.ndim == 1 else max_rows, work)
    elif work.x.itemsize == 2:
        return
    elif work.x.ndim == 1:
        yield in_place(add_scalars, work)
    else:
        yield in_place(_add_columns if work.column_major else add_rows, work)


def elements(work: Workload) -> Spellings:
    yield in_place(_add_elements, work)


def cache(work: Workload) -> Spellings:
    yield in_place(_write_cache if work.axis == 2 else _write_cache_last_axis, work)


def messages(work: Workload) -> Spellings:
    if work.passes != "forward":
        return
    order = grouped(work)[0] if work.peers_plan else slice(None)
    edges = unsigned(work.sources)[order], unsigned(work.index)[order], work.updates[order]

    def call(x: Array) -> Array:
        out = np.zeros(x.shape, x.dtype)
        _pass_messages(out, x, *edges)
        return out

    yield Spelling("loop, sorted" if work.peers_plan else "loop", call)
