"""Loops for gathers, index pairs and masks."""

from collections.abc import Callable

import numba
import numpy as np

from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries.numba.arrays import in_place, unsigned
from benchmarks.workloads import Array, Workload


@numba.njit
def _gather_rows(x: Array, index: Array, out: Array) -> None:
    for i in range(len(index)):
        row = index[i]
        for column in range(x.shape[1]):
            out[i, column] = x[row, column]


@numba.njit
def _gather_columns(x: Array, index: Array, out: Array) -> None:
    for row in range(len(x)):
        for i in range(len(index)):
            out[row, i] = x[row, index[i]]


@numba.njit
def _gather_pairs(x: Array, index: Array, out: Array) -> None:
    for i in range(len(index)):
        out[i] = x[index[i, 0], index[i, 1]]


@numba.njit
def _gather_picks(x: Array, index: Array, out: Array) -> None:
    for row in range(len(x)):
        for i in range(index.shape[1]):
            out[row, i] = x[row, index[row, i]]


@numba.njit
def _add_pairs(x: Array, index: Array, updates: Array) -> None:
    for i in range(len(index)):
        x[index[i, 0], index[i, 1]] += updates[i]


@numba.njit
def _get_masked(x: Array, chosen: Array, out: Array) -> None:
    flat, flags, count = x.ravel(), chosen.ravel(), 0
    for i in range(len(flat)):
        if flags[i]:
            out[count] = flat[i]
            count += 1


@numba.njit
def _set_masked(x: Array, chosen: Array, updates: Array) -> None:
    flat, flags, count = x.ravel(), chosen.ravel(), 0
    for i in range(len(flat)):
        if flags[i]:
            flat[i] = updates[count]
            count += 1


@numba.njit
def _fill_masked(x: Array, chosen: Array, _: Array) -> None:
    flat, flags = x.ravel(), chosen.ravel()
    for i in range(len(flat)):
        flat[i] = 0 if flags[i] else flat[i]


def _reading(
    loop: Callable[[Array, Array, Array], None], work: Workload, shape: tuple[int, ...]
) -> Spelling:
    index = unsigned(work.index)

    def call(x: Array) -> Array:
        out = np.empty(shape, x.dtype)
        loop(x, index, out)
        return out

    return Spelling("loop", call)


def gather(work: Workload) -> Spellings:
    if work.axis == 0:
        yield _reading(_gather_rows, work, (len(work.index), work.x.shape[1]))
    else:
        yield _reading(_gather_columns, work, (len(work.x), len(work.index)))


def pairs(work: Workload) -> Spellings:
    if work.op == "get":
        yield _reading(_gather_pairs, work, (len(work.index),))
    else:
        yield in_place(_add_pairs, work)


def picks(work: Workload) -> Spellings:
    yield _reading(_gather_picks, work, work.index.shape)


def mask(work: Workload) -> Spellings:
    def get(x: Array) -> Array:
        out = np.empty(np.count_nonzero(work.index), x.dtype)
        _get_masked(x, work.index, out)
        return out

    if work.op == "get":
        yield Spelling("loop", get)
    else:
        yield in_place(_set_masked if work.op == "set" else _fill_masked, work)
