"""strew on PyTorch's tensors: the rows that have gradients, or that run an example's code."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

import strew
from benchmarks.libraries import Spelling
from benchmarks.libraries.torch import load, training
from benchmarks.libraries.torch.passes import passes
from benchmarks.workloads import Array, Workload
from benchmarks.workloads.steps import CLASSES, HEADS, HIDDEN
from examples import graph_layers, mixture_of_experts
from examples.embedding_bags import EmbeddingBag


def _bags(work: Workload) -> Spelling:
    ids, bags = load(work.sources), strew.plan_from_offsets(load(work.offsets()))
    layer = EmbeddingBag(0, 0, work.op)
    # `x` is to stand in for the parameter.
    del layer.weight

    def forward(x: Tensor, weights: Tensor | None) -> Tensor:
        layer.weight = x
        return layer(ids, bags, weights)

    return passes("EmbeddingBag", work, forward)


def _experts(work: Workload) -> Spelling:
    tokens, count = load(work.index), work.destinations
    return passes(
        "combine", work, lambda x, gates: mixture_of_experts.combine(x, tokens, gates, count)
    )


def _messages(work: Workload) -> Spelling:
    sources, targets = strew.plan_edges(load(work.sources), load(work.index), len(work.x))
    return passes(
        "gather_scatter",
        work,
        lambda x, w: strew.gather_scatter(x, sources, targets, "add", weights=w),
    )


def _step(work: Workload) -> Spelling:
    graph = graph_layers.Graph(torch.stack([load(work.sources), load(work.index)]), len(work.x))
    sizes = work.x.shape[1], HIDDEN, CLASSES, HEADS
    model = partial(graph_layers.network, work.model, graph, *sizes)
    return training.steps(work.model, work, model, graph)


def spelling(work: Workload) -> Spelling:
    forms = {"bags": _bags, "experts": _experts, "messages": _messages, "step": _step}
    return forms[work.form](work)


def explain_step(work: Workload, x: Array) -> dict[str, Any]:
    start = _step(work).load
    assert start is not None
    return training.dense_shares(start(x))
