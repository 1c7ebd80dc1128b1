"""Messages, embedding bags, the combine of a mixture of experts, and scores for edges."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries.torch.passes import passes
from benchmarks.libraries.torch.tensors import csr_matrix, load
from benchmarks.workloads import Workload

_INDEX_TYPES = {"": torch.int32, ", int64": torch.int64}


def _csr_products(work: Workload) -> Spellings:
    weights = work.updates if work.updates.size else np.ones(len(work.index), work.x.dtype)
    narrow, wide = (
        csr_matrix(work, work.sources, weights, len(work.x), dtype)
        for dtype in _INDEX_TYPES.values()
    )

    def into_numpy(x: Tensor) -> Tensor:
        out = load(np.empty((work.destinations, x.shape[1]), work.x.dtype))
        return torch.addmm(out, narrow, x, beta=0, out=out)

    def as_bags(x: Tensor) -> Tensor:
        columns, starts, weights = narrow.col_indices(), narrow.crow_indices(), narrow.values()
        return embedding_bag(
            columns, x, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
        )

    if work.x.shape[1] == 1:
        yield Spelling("CSR mv", lambda x: torch.mv(narrow, x[:, 0])[:, None])
    yield Spelling("CSR addmm, out=np.empty", into_numpy)
    yield Spelling("CSR @ x", lambda x: narrow @ x)
    yield Spelling("CSR @ x, int64", lambda x: wide @ x)
    yield Spelling("CSR sparse.mm, sum", lambda x: torch.sparse.mm(narrow, x, "sum"))
    yield Spelling("CSR as embedding_bag", as_bags)


def _unfused(work: Workload) -> Spellings:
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


def _differentiable_sums(work: Workload) -> dict[str, Callable[[Tensor], Tensor]]:
    """Ways to sum built messages by target."""
    targets = load(work.index)

    def zeros(built: Tensor) -> Tensor:
        return built.new_zeros(work.destinations, built.shape[1])

    def scatter_add(built: Tensor) -> Tensor:
        return zeros(built).scatter_add_(0, targets[:, None].expand_as(built), built)

    return {
        "scatter_add_": scatter_add,
        "index_add_": lambda built: zeros(built).index_add_(0, targets, built),
    }


def _heads(work: Workload) -> Spellings:
    sources = load(work.sources)
    # They differ in the scatter that is their gradient.
    reads: dict[str, Callable[[Tensor], Tensor]] = {
        "gather": lambda x: x.gather(0, sources[:, None].expand(-1, x.shape[1])),
        "index_select": lambda x: x.index_select(0, sources),
    }

    def forward(
        read: Callable[[Tensor], Tensor], add: Callable[[Tensor], Tensor], x: Tensor, w: Tensor
    ) -> Tensor:
        built = read(x.flatten(1)).unflatten(1, x.shape[1:]) * w[:, :, None]
        return add(built.flatten(1)).view_as(x)

    for first, read in reads.items():
        for second, add in _differentiable_sums(work).items():
            yield passes(f"{first}, {second}", work, partial(forward, read, add))


def messages(work: Workload) -> Spellings:
    if work.updates.ndim > 1:
        return _heads(work)
    if work.passes != "forward":
        return bags(work)
    return _csr_products(work) if work.peers_plan else _unfused(work)


def bags(work: Workload) -> Spellings:
    mode = "sum" if work.op == "add" else work.op

    def forward(ids: Tensor, offsets: Tensor, x: Tensor, weights: Tensor | None) -> Tensor:
        return embedding_bag(
            ids, x, offsets, mode=mode, per_sample_weights=weights, include_last_offset=True
        )

    for suffix, dtype in _INDEX_TYPES.items():
        ids, offsets = (load(array).to(dtype) for array in (work.sources, work.offsets()))
        yield passes(f"embedding_bag{suffix}", work, partial(forward, ids, offsets))
    if work.passes == "forward" and work.op == "add":
        yield from _csr_products(work)


def experts(work: Workload) -> Spellings:
    def in_float32(add: Callable[[Tensor], Tensor], x: Tensor, gates: Tensor) -> Tensor:
        return add(x * gates[:, None]).to(x.dtype)

    def rounded_first(add: Callable[[Tensor], Tensor], x: Tensor, gates: Tensor) -> Tensor:
        return add((x * gates[:, None]).to(x.dtype))

    for name, add in _differentiable_sums(work).items():
        yield passes(f"{name}, in float32", work, partial(in_float32, add))
        yield passes(f"{name}, products rounded", work, partial(rounded_first, add))


def dots(work: Workload) -> Spellings:
    """The edges are sorted by source, so a matrix with a row for each has them in order."""
    starts = np.searchsorted(work.sources, np.arange(len(work.x) + 1))
    others, ones = load(work.at_targets).T, torch.ones(len(work.index))

    def sample(pattern: Tensor, x: Tensor) -> Tensor:
        return torch.sparse.sampled_addmm(pattern, x, others, beta=0).values()

    for suffix, dtype in _INDEX_TYPES.items():
        rows, columns = (load(array).to(dtype) for array in (starts, work.index))
        pattern = torch.sparse_csr_tensor(rows, columns, ones, (len(work.x), work.destinations))
        yield Spelling(f"sampled_addmm{suffix}", partial(sample, pattern))
