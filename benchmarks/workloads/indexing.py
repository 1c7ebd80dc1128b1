"""Index pairs, narrow gathers and boolean masks."""

from functools import partial

from benchmarks.workloads.model import Op, Row, Source, Workload
from benchmarks.workloads.scatters import gathered_rows


def _pairs(source: Source, *, op: Op) -> Workload:
    x = source.values((source.extent(1024), 1024))
    index = source.random.integers(x.shape, size=(source.count(4_000_000), 2))
    return Workload("pairs", op, x, index, source.values((len(index) if op == "add" else 0,)))


def _columns(source: Source) -> Workload:
    x = source.values((source.count(2048), 4096))
    index = source.random.integers(4096, size=2048)
    return Workload("gather", "get", x, index, source.values((0,)), axis=1)


def _picks(source: Source) -> Workload:
    x = source.values((source.count(500_000), 16))
    index = source.random.integers(16, size=(len(x), 4))
    return Workload("picks", "get", x, index, source.values((0,)), axis=1)


def _mask(source: Source, *, op: Op) -> Workload:
    x = source.values((source.count(2048), 2048))
    mask = source.values(x.shape) < 0
    return Workload("mask", op, x, mask, source.values((int(mask.sum()) if op == "set" else 0,)))


ROWS = (
    Row("scatter_pairs", "f32 add, 4M pairs into [1024, 1024]", partial(_pairs, op="add"), 0.9),
    Row("gather_pairs", "f32 gather, 4M pairs from [1024, 1024]", partial(_pairs, op="get"), 0.9),
    Row("gather_columns", "f32 gather, 2,048 columns from [2048, 4096]", _columns, 1.5),
    Row("gather_3", "f32 gather, 1M rows of 3 from 100k", partial(gathered_rows, width=3), 0.9),
    Row("gather_picks", "f32 gather_elements, 4 of each row of [500k, 16]", _picks, 0.9),
    Row("mask_get", "f32 x[mask] on [2048, 2048], half set", partial(_mask, op="get"), 3.0),
    Row("mask_set", "x[mask] = updates, on the same", partial(_mask, op="set"), 3.0),
    Row("mask_fill", "x[mask] = 0, on the same", partial(_mask, op="fill"), 0.9),
)
