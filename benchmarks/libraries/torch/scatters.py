"""Scatters and caches."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries.torch.tensors import csr_matrix, load
from benchmarks.oracle import grouped
from benchmarks.workloads import Workload


def _planned_rows(work: Workload) -> Spellings:
    updates, count = load(work.updates), len(work.index)
    matrix = csr_matrix(work, np.arange(count), np.ones(count, work.x.dtype), count, torch.int32)
    order, starts = (load(array.astype(np.int32)) for array in grouped(work))
    yield Spelling("CSR addmm_", lambda x: x.addmm_(matrix, updates))
    yield Spelling(
        "embedding_bag", lambda x: x.add_(embedding_bag(order, updates, starts[:-1], mode="sum"))
    )


def rows(work: Workload) -> Spellings:
    if work.peers_plan:
        yield from _planned_rows(work)
    index, updates = load(work.index), load(work.updates)
    expanded = index if updates.ndim == 1 else index[:, None].expand_as(updates)

    def widened(x: Tensor) -> Tensor:
        return x.copy_(x.float().scatter_add_(0, index, updates.float()))

    if work.x.ndim == 1 and work.x.itemsize == 2:
        yield Spelling("scatter_add_, in float32", widened)
    if work.column_major:
        yield Spelling(
            "scatter_add_, transposed", lambda x: x.T.scatter_add_(1, expanded.T, updates.T).T
        )
        yield Spelling("scatter_add_", lambda x: x.scatter_add_(0, expanded, updates))
    elif work.op == "add":
        yield Spelling("scatter_add_", lambda x: x.scatter_add_(0, expanded, updates))
        yield Spelling("index_add_", lambda x: x.index_add_(0, index, updates))
        yield Spelling("index_put_", lambda x: x.index_put_((index,), updates, True))
    elif work.op == "max":
        yield Spelling("scatter_reduce_", lambda x: x.scatter_reduce_(0, expanded, updates, "amax"))
        yield Spelling("index_reduce_", lambda x: x.index_reduce_(0, index, updates, "amax"))
    else:
        yield Spelling("index_copy_", lambda x: x.index_copy_(0, index, updates))
        yield Spelling("index_put_", lambda x: x.index_put_((index,), updates))
        yield Spelling("scatter_", lambda x: x.scatter_(0, expanded, updates))


def nd(work: Workload) -> Spellings:
    index, updates = load(work.index), load(work.updates)

    def flat_index(x: Tensor) -> Tensor:
        return index[:, 0] * x.shape[1] + index[:, 1]

    def index_add(x: Tensor) -> Tensor:
        return x.flatten(0, 1).index_add(0, flat_index(x), updates, alpha=-1).view_as(x)

    def scatter_add(x: Tensor) -> Tensor:
        expanded = flat_index(x)[:, None].expand_as(updates)
        return x.neg().flatten(0, 1).scatter_add_(0, expanded, updates).neg_().view_as(x)

    yield Spelling("scatter_add_, negated", scatter_add)
    yield Spelling("index_add", index_add)


def elements(work: Workload) -> Spellings:
    index, updates = load(work.index), load(work.updates)
    yield Spelling("scatter_add_", lambda x: x.scatter_add_(1, index, updates))


def cache(work: Workload) -> Spellings:
    starts, updates, axis = load(work.index), load(work.updates), work.axis
    length = updates.shape[axis]
    entries, steps = torch.arange(len(starts))[:, None], torch.arange(length)
    by_position = updates.movedim(axis, 1)
    spread = [-1, 1, 1, 1]
    spread[axis] = length

    def positions() -> Tensor:
        return starts[:, None] if length == 1 else starts[:, None] + steps

    def slices(x: Tensor) -> Tensor:
        for entry, start in enumerate(starts.tolist()):
            x[entry].narrow(axis - 1, start, length).copy_(updates[entry])
        return x

    def index_put(x: Tensor) -> Tensor:
        x.movedim(axis, 1).index_put_((entries, positions()), by_position)
        return x

    yield Spelling("slice assignment", slices)
    yield Spelling("index_put_", index_put)
    yield Spelling(
        "scatter_", lambda x: x.scatter_(axis, positions().view(spread).expand_as(updates), updates)
    )
