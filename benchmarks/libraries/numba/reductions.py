"""Loops for reductions by group. Single values have loops of their own, without the inner one."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries.numba.arrays import unsigned
from benchmarks.libraries.numba.scatters import add_rows, add_scalars, max_rows, max_scalars
from benchmarks.workloads import Array, Workload


@numba.njit
def _add_between(table: Array, offsets: Array, data: Array) -> None:
    for segment in range(len(table)):
        total = table[segment]
        for i in range(offsets[segment], offsets[segment + 1]):
            total += data[i]
        table[segment] = total


@numba.njit
def _max_between(table: Array, offsets: Array, data: Array) -> None:
    for segment in range(len(table)):
        most = table[segment]
        for i in range(offsets[segment], offsets[segment + 1]):
            most = max(most, data[i])
        table[segment] = most


@numba.njit
def _count(counts: Array, ids: Array) -> None:
    for i in range(len(ids)):
        counts[ids[i]] += 1


@numba.njit
def _add_and_count_scalars(sums: Array, counts: Array, ids: Array, data: Array) -> None:
    for i in range(len(ids)):
        sums[ids[i]] += data[i]
        counts[ids[i]] += 1


@numba.njit
def _add_and_count_rows(sums: Array, counts: Array, ids: Array, data: Array) -> None:
    for i in range(len(ids)):
        row = ids[i]
        counts[row, 0] += 1
        for column in range(data.shape[1]):
            sums[row, column] += data[i, column]


@numba.njit
def _argmax_scalars(most: Array, positions: Array, ids: Array, data: Array) -> None:
    for i in range(len(ids)):
        if data[i] > most[ids[i]]:
            most[ids[i]], positions[ids[i]] = data[i], i


@numba.njit
def _argmax_rows(most: Array, positions: Array, ids: Array, data: Array) -> None:
    for i in range(len(ids)):
        row = ids[i]
        for column in range(data.shape[1]):
            if data[i, column] > most[row, column]:
                most[row, column], positions[row, column] = data[i, column], i


@numba.njit(error_model="numpy")
def _softmax_scalars(out: Array, most: Array, sums: Array, ids: Array, data: Array) -> None:
    for i in range(len(ids)):
        out[i] = np.exp(data[i] - most[ids[i]])
        sums[ids[i]] += out[i]
    for i in range(len(ids)):
        out[i] /= sums[ids[i]]


@numba.njit(error_model="numpy")
def _softmax_rows(out: Array, most: Array, sums: Array, ids: Array, data: Array) -> None:
    for i in range(len(ids)):
        row = ids[i]
        for column in range(data.shape[1]):
            out[i, column] = np.exp(data[i, column] - most[row, column])
            sums[row, column] += out[i, column]
    for i in range(len(ids)):
        row = ids[i]
        for column in range(data.shape[1]):
            out[i, column] /= sums[row, column]


@numba.njit
def _summarise_rows(tables: tuple[Array, ...], ids: Array, data: Array) -> None:
    counts, sums, least, most, squares = tables
    for i in range(len(ids)):
        row = ids[i]
        counts[row, 0] += 1
        for column in range(data.shape[1]):
            value = data[i, column]
            sums[row, column] += value
            least[row, column] = min(least[row, column], value)
            most[row, column] = max(most[row, column], value)
            squares[row, column] += value * value


def segments(work: Workload) -> Spellings:
    ids, data, shape = unsigned(work.index), work.updates, work.x.shape
    scalars = data.ndim == 1
    per_segment = shape if scalars else (shape[0], 1)

    def table(start: float) -> Array:
        return np.full(shape, start, data.dtype) if start else np.zeros(shape, data.dtype)

    def folded(loop: Callable[[Array, Array, Array], None], start: float, index: Array) -> Array:
        result = table(start)
        loop(result, index, data)
        return result

    def most(_: Array) -> Array:
        return folded(max_scalars if scalars else max_rows, -np.inf, ids)

    def mean(_: Array) -> Array:
        sums, counts = table(0), np.zeros(per_segment, np.int32)
        (_add_and_count_scalars if scalars else _add_and_count_rows)(sums, counts, ids, data)
        return np.divide(sums, counts.astype(sums.dtype), out=sums)

    def argmax(_: Array) -> Array:
        positions = np.full(shape, -1)
        (_argmax_scalars if scalars else _argmax_rows)(table(-np.inf), positions, ids, data)
        return positions

    def softmax(x: Array) -> Array:
        out = np.empty_like(data)
        (_softmax_scalars if scalars else _softmax_rows)(out, most(x), table(0), ids, data)
        return out

    def statistics(_: Array) -> tuple[Array, ...]:
        counts, sums, squares = np.zeros(per_segment, data.dtype), table(0), table(0)
        extremes = table(np.inf), table(-np.inf)
        _summarise_rows((counts, sums, *extremes, squares), ids, data)
        means = sums / counts
        return means, *extremes, np.sqrt(np.maximum(squares / counts - means * means, 0))

    calls: dict[str, Callable[[Array], Any]] = {
        "add": lambda _: folded(add_scalars if scalars else add_rows, 0, ids),
        "max": most,
        "mean": mean,
        "argmax": argmax,
        "softmax": softmax,
        "statistics": statistics,
    }
    if work.peers_plan:
        offsets = unsigned(work.offsets())
        between, start = {"add": (_add_between, 0), "max": (_max_between, -np.inf)}[work.op]
        yield Spelling("loop over offsets", lambda _: folded(between, start, offsets))
    else:
        yield Spelling("loop", calls[work.op])


def bincount(work: Workload) -> Spellings:
    ids = unsigned(work.index)

    def call(_: Array) -> Array:
        bins = np.zeros(work.index.max() + 1, np.float64 if work.op == "add" else np.int64)
        if work.op == "add":
            add_scalars(bins, ids, work.updates)
        else:
            _count(bins, ids)
        return bins

    yield Spelling("loop", call)
