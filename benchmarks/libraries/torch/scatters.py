"""PyTorch, eagerly, on NumPy's memory (which has huge pages where PyTorch's own has none)."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from benchmarks.libraries import Spelling, Spellings
from benchmarks.oracle import grouped
from benchmarks.workloads import Array, Workload

VERSION = str(torch.__version__)
COMPILES = False

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


def load(array: Array) -> Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def unload(tensor: Tensor) -> Array:
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def csr_matrix(
    work: Workload,
    columns: Array,
    values: Array,
    width: int,
    dtype: torch.dtype,
    device: str = "cpu",
) -> Tensor:
    """The matrix with `values[i]` at `[work.index[i], columns[i]]`."""
    places = load(np.stack([work.index, columns]))
    shape = (len(work.x), width)
    matrix = (
        torch.sparse_coo_tensor(places, load(values), shape).to(device).coalesce().to_sparse_csr()
    )
    starts, packed = matrix.crow_indices().to(dtype), matrix.col_indices().to(dtype)
    return torch.sparse_csr_tensor(starts, packed, matrix.values(), shape)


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


def _csr_products(work: Workload) -> Spellings:
    narrow, wide = (
        csr_matrix(work, work.sources, work.updates, len(work.x), dtype)
        for dtype in (torch.int32, torch.int64)
    )

    def into_numpy(x: Tensor) -> Tensor:
        out = load(np.empty(work.x.shape, work.x.dtype))
        return torch.addmm(out, narrow, x, beta=0, out=out)

    def bags(x: Tensor) -> Tensor:
        columns, starts, weights = narrow.col_indices(), narrow.crow_indices(), narrow.values()
        return embedding_bag(columns, x, starts[:-1], mode="sum", per_sample_weights=weights)

    yield Spelling("CSR addmm, out=np.empty", into_numpy)
    yield Spelling("CSR @ x", lambda x: narrow @ x)
    yield Spelling("CSR @ x, int64", lambda x: wide @ x)
    yield Spelling("CSR sparse.mm, sum", lambda x: torch.sparse.mm(narrow, x, "sum"))
    yield Spelling("CSR as embedding_bag", bags)


def messages(work: Workload) -> Spellings:
    if work.peers_plan:
        yield from _csr_products(work)
        return
    sources, targets, weights = load(work.sources), load(work.index), load(work.updates)[:, None]
    expanded = targets[:, None].expand(-1, work.x.shape[1])

    def built(x: Tensor) -> Tensor:
        out = load(np.empty(expanded.shape, work.x.dtype))
        return torch.index_select(x, 0, sources, out=out).mul_(weights)

    def zeros() -> Tensor:
        return load(np.zeros(work.x.shape, work.x.dtype))

    def own_memory(x: Tensor) -> Tensor:
        scaled = x.index_select(0, sources).mul_(weights)
        return torch.zeros_like(x).scatter_add_(0, expanded, scaled)

    yield Spelling(
        "scatter_add_, out=np.empty", lambda x: zeros().scatter_add_(0, expanded, built(x))
    )
    yield Spelling("index_add_, out=np.empty", lambda x: zeros().index_add_(0, targets, built(x)))
    yield Spelling("scatter_add_", own_memory)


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
        return torch.zeros(len(work.x)).scatter_add_(0, ids, ones).view(along_ids)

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
