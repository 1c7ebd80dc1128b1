"""PyTorch's spellings on one device, with its atomics and in its deterministic mode."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks.gpu.entrants import Entrant, Operands, from_spelling
from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries import torch as library
from benchmarks.libraries.torch.passes import passes
from benchmarks.workloads import Workload

# These forms have spellings of their own here. The others take the CPU benchmark's.
_OWN_FORMS = ("rows", "nd", "elements", "cache", "gather")
_ONLY_FOR_A_CPU = re.compile(r"np\.empty|sparse\.mm")
# cuSPARSE promises no order, whatever PyTorch's mode.
_SPARSE = re.compile(r"CSR (?!as embedding_bag)|sampled_addmm")
_BY_ELEMENT = re.compile(r"scatter|gather")


def _own_calls(work: Workload, operands: Operands) -> dict[str, Callable[[Tensor], Tensor]]:
    index, updates = operands.indices, operands.updates
    if work.form == "gather":
        return {"index_select": lambda x: x.index_select(0, index), "x[index]": lambda x: x[index]}
    if work.form == "elements":
        return {"scatter_add_": lambda x: x.scatter_add_(1, index, updates)}
    if work.form == "nd":

        def index_add(x: Tensor) -> Tensor:
            flat = index[:, 0] * x.shape[1] + index[:, 1]
            return x.flatten(0, 1).index_add(0, flat, updates, alpha=-1).view_as(x)

        return {"index_add": index_add}
    if work.form == "cache":
        axis, length = work.axis, updates.shape[work.axis]
        entries = torch.arange(len(index), device=index.device)[:, None]
        steps = torch.arange(length, device=index.device)
        by_position = updates.movedim(axis, 1)
        spread = [-1, 1, 1, 1]
        spread[axis] = length

        def positions() -> Tensor:
            return index[:, None] if length == 1 else index[:, None] + steps

        def index_put(x: Tensor) -> Tensor:
            x.movedim(axis, 1).index_put_((entries, positions()), by_position)
            return x

        def scatter(x: Tensor) -> Tensor:
            return x.scatter_(axis, positions().view(spread).expand_as(updates), updates)

        return {"index_put_": index_put, "scatter_": scatter}

    expanded = index if updates.ndim == 1 else index[:, None].expand_as(updates)
    if work.op == "max":
        return {"scatter_reduce_": lambda x: x.scatter_reduce_(0, expanded, updates, "amax")}
    if work.op == "set":
        return {
            "index_copy_": lambda x: x.index_copy_(0, index, updates),
            "index_put_": lambda x: x.index_put_((index,), updates),
        }
    return {
        "index_add_": lambda x: x.index_add_(0, index, updates),
        "scatter_add_": lambda x: x.scatter_add_(0, expanded, updates),
    }


def _sorted_rows(work: Workload, updates: Tensor) -> Callable[[Tensor], Tensor]:
    count = len(work.index)
    ones = np.ones(count, work.x.dtype)
    sums = library.csr_matrix(work, np.arange(count), ones, count, torch.int32)
    return lambda x: x.addmm_(sums, updates)


def _built_messages(work: Workload, operands: Operands) -> Spelling:
    """Row by row, which suits a GPU, and needs nothing prepared."""
    targets, _, sources, others = operands
    if work.form == "dots":
        return Spelling(
            "index_select, sum",
            lambda x: x.index_select(0, sources).mul_(others.index_select(0, targets)).sum(-1),
        )

    def forward(x: Tensor, weights: Tensor | None) -> Tensor:
        built, table = x.index_select(0, sources), x.new_zeros(work.destinations, x.shape[1])
        if weights is not None:
            scale = built.mul_ if work.passes == "forward" else built.mul
            built = scale(weights[:, None])
        if work.op == "add":
            return table.index_add_(0, targets, built)
        return table.index_reduce_(0, targets, built, "amax", include_self=False)

    return passes("index_add_" if work.op == "add" else "index_reduce_", work, forward)


def _shared_spellings(work: Workload, operands: Operands) -> Spellings:
    # Those of heads and of experts build their messages already.
    if work.has_edges and work.form != "experts" and work.updates.ndim == 1:
        yield _built_messages(work, operands)
    for spelling in getattr(library, work.form)(work):
        if not _ONLY_FOR_A_CPU.search(spelling.name):
            yield spelling


def _is_tried_deterministically(work: Workload, name: str) -> bool:
    # In this mode a scatter is index_add_'s sort, on every element instead of every row.
    sums_rows = work.op == "add" and work.x.ndim > 1 and work.form != "elements"
    return not _SPARSE.match(name) and not (sums_rows and _BY_ELEMENT.search(name))


def entrants(work: Workload, x: Tensor, operands: Operands) -> Iterator[Entrant]:
    """Each entrant's mode holds until the next is asked for."""
    with x.device:
        if work.form in _OWN_FORMS:
            calls = _own_calls(work, operands)
            if work.peers_plan:
                calls["CSR addmm_"] = _sorted_rows(work, operands.updates)
            makers = {name: partial(Entrant, call=c, load=x.clone) for name, c in calls.items()}
        else:
            makers = {
                spelling.name: partial(from_spelling, spelling=spelling, work=work, x=x)
                for spelling in _shared_spellings(work, operands)
            }
    for name, make in makers.items():
        yield make("default", f"PyTorch {name}")
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    try:
        for name, make in makers.items():
            if _is_tried_deterministically(work, name):
                yield make("deterministic", f"PyTorch {name}")
    finally:
        torch.use_deterministic_algorithms(False)
