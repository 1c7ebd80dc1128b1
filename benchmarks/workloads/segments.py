"""Reductions by group."""

from dataclasses import replace
from functools import partial

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from benchmarks.workloads.model import Op, Row, Source, Workload
from benchmarks.workloads.scatters import uniform_rows


def segments(
    source: Source,
    *,
    op: Op = "add",
    count: int = 4_000_000,
    size: int = 100_000,
    row: tuple[int, ...] = (),
    is_sorted: bool = False,
    is_skewed: bool = False,
    index_dtype: DTypeLike = np.int64,
) -> Workload:
    size, count = source.extent(size), source.count(count)
    ids = source.zipf(size, count) if is_skewed else source.random.integers(size, size=count)
    if is_sorted:
        ids.sort()
    table, data = np.zeros((size, *row), np.float32), source.values((count, *row))
    return Workload("segments", op, table, ids.astype(index_dtype), data, is_sorted=is_sorted)


def _offsets(source: Source, *, op: Op = "add", size: int = 100_000) -> Workload:
    work = segments(source, op=op, size=size, is_sorted=True)
    return replace(work, strew_plans=True, peers_plan=True)


def _without_size(source: Source) -> Workload:
    work = segments(source)
    return replace(work, x=work.x[: work.index.max() + 1], omits_size=True)


def _coalesce(source: Source, *, below: int) -> Workload:
    ids = source.random.integers(below, size=source.count(1_000_000))
    table = np.zeros(len(np.unique(ids)), np.float32)
    return Workload("coalesce", "add", table, ids, source.values(ids.shape))


def _bincount(source: Source, *, op: Op) -> Workload:
    ids = source.random.integers(source.extent(1000), size=source.count(2_000_000))
    weights = source.values((len(ids) if op == "add" else 0,), np.float64)
    return Workload("bincount", op, np.zeros(ids.max() + 1), ids, weights)


def _half_precision_row(name: str, dtype: DTypeLike, label: str, size: int) -> Row:
    build = partial(uniform_rows, count=4_000_000, size=size, dtype=dtype)
    description = f"{name} scatter add, summed in float32, 4M into {size:,}"
    return Row(f"{name}_add_{label}", description, build, 1.2)


_sorted = partial(segments, is_sorted=True)
_rows_of_8 = partial(segments, count=1_000_000, row=(8,))

ROWS = (
    Row("segment_add", "f32 segment add, 4M into 100k", segments, 1.2),
    Row(
        "segment_add_unsized",
        "segment_add without num_segments, which the peers are still told",
        _without_size,
        at_most=("segment_add", 1.2),
    ),
    Row("segment_add_1k", "f32 segment add, 4M into 1,000", partial(segments, size=1000), 0.95),
    Row("segment_mean", "f32 segment mean, 4M into 100k", partial(segments, op="mean"), 1.3),
    Row("segment_max", "f32 segment max, 4M into 100k", partial(segments, op="max"), 1.2),
    Row(
        "scatter_max",
        "f32 scatter max, 4M into 100k",
        partial(uniform_rows, count=4_000_000, size=100_000, op="max"),
        1.2,
    ),
    Row("sorted_add", "segment_add with sorted ids", _sorted, 3.0),
    Row("sorted_max", "segment_max with sorted ids", partial(_sorted, op="max"), 3.0),
    Row("segment_add_8", "f32 segment add, 1M rows of 8 into 100k", _rows_of_8),
    Row("segment_max_8", "f32 segment max, 1M rows of 8 into 100k", partial(_rows_of_8, op="max")),
    Row(
        "sorted_add_64",
        "f32 segment add, 1M rows of 64 into 100k, sorted ids",
        partial(_sorted, count=1_000_000, row=(64,)),
    ),
    Row("offsets_add", "f32 sum between offsets, 4M into 100k", _offsets, 1.8),
    Row("offsets_max", "f32 max between offsets, 4M into 100k", partial(_offsets, op="max"), 1.8),
    Row(
        "offsets_add_few",
        "f32 sum between offsets, 4M into 4, which a peer may reorder",
        partial(_offsets, size=4),
        None,
    ),
    Row(
        "softmax",
        "f32 segment softmax, 1M in 100k",
        partial(segments, op="softmax", count=1_000_000),
    ),
    Row(
        "softmax_8",
        "f32 segment softmax, 1M rows of 8 in 100k",
        partial(_rows_of_8, op="softmax"),
        1.7,
    ),
    Row("argmax", "f32 segment argmax, 4M into 100k", partial(segments, op="argmax"), 1.8),
    Row(
        "argmax_64",
        "f32 segment argmax, 250k rows of 64 into 10k",
        partial(segments, op="argmax", count=250_000, size=10_000, row=(64,)),
        5.0,
    ),
    Row(
        "statistics",
        "f32 mean, min, max and std in one call, 1M rows of 16 into 100k",
        partial(segments, op="statistics", count=1_000_000, row=(16,)),
        3.0,
    ),
    _half_precision_row("f16", np.float16, "4k", 4096),
    _half_precision_row("f16", np.float16, "1m", 1_000_000),
    _half_precision_row("bf16", ml_dtypes.bfloat16, "4k", 4096),
    _half_precision_row("bf16", ml_dtypes.bfloat16, "1m", 1_000_000),
    Row("coalesce", "f32 coalesce of 1M, ids below 100k", partial(_coalesce, below=100_000)),
    Row("coalesce_wide", "f32 coalesce of 1M, 60-bit ids", partial(_coalesce, below=2**60)),
    Row("bincount", "the dialect's bincount, 2M into 1,000", partial(_bincount, op="count")),
    Row("bincount_weights", "the same with f64 weights", partial(_bincount, op="add")),
)
