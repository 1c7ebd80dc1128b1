"""Gathers, index pairs and masks."""

import numpy as np
import torch
from torch import Tensor

from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries.torch.tensors import load
from benchmarks.workloads import Workload


def gather(work: Workload) -> Spellings:
    index, axis = load(work.index), work.axis
    shape = list(work.x.shape)
    shape[axis] = len(index)
    expanded = index.unsqueeze(1 - axis).expand(shape)

    def into_numpy(x: Tensor) -> Tensor:
        return torch.index_select(x, axis, index, out=load(np.empty(shape, work.x.dtype)))

    yield Spelling("index_select, out=np.empty", into_numpy)
    yield Spelling("index_select", lambda x: x.index_select(axis, index))
    yield Spelling("gather", lambda x: x.gather(axis, expanded))


def pairs(work: Workload) -> Spellings:
    first, second = load(work.index).T
    updates = load(work.updates)

    def flat_index(x: Tensor) -> Tensor:
        return second.add(first, alpha=x.shape[1])

    def scatter_add(x: Tensor) -> Tensor:
        return x.view(-1).scatter_add_(0, flat_index(x), updates).view_as(x)

    if work.op == "get":
        yield Spelling("x[i, j]", lambda x: x[first, second])
        yield Spelling("take, flat index", lambda x: x.take(flat_index(x)))
    else:
        yield Spelling("index_put_", lambda x: x.index_put_((first, second), updates, True))
        yield Spelling("scatter_add_, flat index", scatter_add)


def picks(work: Workload) -> Spellings:
    index = load(work.index)
    yield Spelling("gather", lambda x: x.gather(1, index))


def mask(work: Workload) -> Spellings:
    chosen, updates = load(work.index), load(work.updates)
    if work.op == "get":
        yield Spelling("masked_select", lambda x: x.masked_select(chosen))
        yield Spelling("x[mask]", lambda x: x[chosen])
    elif work.op == "set":
        yield Spelling("masked_scatter_", lambda x: x.masked_scatter_(chosen, updates))
        yield Spelling("index_put_", lambda x: x.index_put_((chosen,), updates))
    else:
        yield Spelling("masked_fill_", lambda x: x.masked_fill_(chosen, 0))
