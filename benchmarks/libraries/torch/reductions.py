"""Reductions by group."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries.torch.tensors import load
from benchmarks.workloads import Workload


def _sorted_segments(work: Workload) -> Spellings:
    ids, data = load(work.index), load(work.updates)
    reduce = "sum" if work.op == "add" else work.op
    every_id = torch.arange(len(work.x) + 1, dtype=ids.dtype)
    known_offsets = load(work.offsets()).to(ids.dtype) if work.peers_plan else None
    steps, rows_of_data = torch.arange(len(ids), dtype=ids.dtype), data.view(len(ids), -1)

    def offsets() -> Tensor:
        if known_offsets is not None:
            return known_offsets
        return torch.searchsorted(ids, every_id, out_int32=ids.dtype == torch.int32)

    def bags(_: Tensor) -> Tensor:
        return embedding_bag(steps, rows_of_data, offsets()[:-1], mode=reduce).view(work.x.shape)

    yield Spelling(
        "segment_reduce",
        lambda _: torch.segment_reduce(data, reduce, offsets=offsets(), unsafe=True),
    )
    yield Spelling("embedding_bag", bags)


def segments(work: Workload) -> Spellings:
    if work.is_sorted and work.op in ("add", "max", "mean"):
        yield from _sorted_segments(work)
    # The quick paths of `scatter` need int64.
    ids, data = load(work.index).long(), load(work.updates)
    along_ids = (-1, *[1] * (data.ndim - 1))
    expanded, ones = ids.view(along_ids).expand_as(data), torch.ones(1).expand(len(ids))
    positions = torch.arange(len(ids), dtype=torch.int32).view(along_ids)

    def table(start: float, like: Tensor) -> Tensor:
        return like.new_full(work.x.shape, start)

    def add(values: Tensor) -> Tensor:
        return table(0, values).scatter_add_(0, expanded, values)

    def most(values: Tensor) -> Tensor:
        return table(-math.inf, values).scatter_reduce_(0, expanded, values, "amax")

    def least(values: Tensor, start: float) -> Tensor:
        return table(start, values).scatter_reduce_(0, expanded, values, "amin")

    def counts() -> Tensor:
        return ones.new_zeros(len(work.x)).scatter_add_(0, ids, ones).view(along_ids)

    def softmax(_: Tensor) -> Tensor:
        powers = most(data).index_select(0, ids).neg_().add_(data).exp_()
        return powers.div_(add(powers).index_select(0, ids))

    def argmax(_: Tensor) -> Tensor:
        is_max = data == most(data).index_select(0, ids)
        return least(positions.where(is_max, len(ids)), len(ids))

    def statistics(_: Tensor) -> tuple[Tensor, ...]:
        sizes = counts()
        means = add(data).div_(sizes)
        variances = add(data * data).div_(sizes).sub_(means * means).clamp_(min=0)
        return means, least(data, math.inf), most(data), variances.sqrt_()

    calls: dict[str, Callable[[Tensor], Any]] = {
        "add": lambda _: add(data),
        "max": lambda _: most(data),
        "mean": lambda _: add(data).div_(counts()),
        "softmax": softmax,
        "argmax": argmax,
        "statistics": statistics,
    }
    yield Spelling("scatter", calls[work.op])
    if work.op == "add":
        yield Spelling("index_add_", lambda _: table(0, data).index_add_(0, ids, data))


def coalesce(work: Workload) -> Spellings:
    ids, data, size = load(work.index), load(work.updates), int(work.index.max()) + 1

    def sparse(_: Tensor) -> tuple[Tensor, Tensor]:
        merged = torch.sparse_coo_tensor(ids[None], data, (size,)).coalesce()
        return merged.indices()[0], merged.values()

    def unique(_: Tensor) -> tuple[Tensor, Tensor]:
        distinct, ranks = torch.unique(ids, return_inverse=True)
        return distinct, data.new_zeros(len(distinct)).scatter_add_(0, ranks, data)

    yield Spelling("sparse coalesce", sparse)
    yield Spelling("unique, scatter_add_", unique)


def bincount(work: Workload) -> Spellings:
    ids, weights = load(work.index), load(work.updates) if work.op == "add" else None
    yield Spelling("bincount", lambda _: torch.bincount(ids, weights))
