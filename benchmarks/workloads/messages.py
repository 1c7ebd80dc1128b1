"""Message passing, embedding bags and the combine of a mixture of experts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import ml_dtypes
import numpy as np

from benchmarks.workloads.data_sets import pubmed
from benchmarks.workloads.model import Op, Passes, Row, Source, Workload


def _random_graph(source: Source, *, width: int = 64, is_sorted: bool = False) -> Workload:
    x = source.values((source.extent(100_000), width))
    sources, targets = source.random.integers(len(x), size=(2, source.count(1_000_000)))
    if is_sorted:
        targets.sort()
    weights = source.values(targets.shape)
    return Workload("messages", "add", x, targets, weights, sources=sources, is_sorted=is_sorted)


def _pubmed(source: Source, *, row: tuple[int, ...] = (128,)) -> Workload:
    """With a weight for each edge, and for each head if `row` is (heads, features)."""
    sources, targets, nodes = pubmed(source)
    x, weights = source.values((nodes, *row)), source.values((len(targets), *row[:-1]))
    return Workload("messages", "add", x, targets, weights, sources=sources)


def _planned(base: Callable[..., Workload], **options: object) -> Callable[[Source], Workload]:
    return lambda source: replace(base(source, **options), strew_plans=True, peers_plan=True)


def _backward(
    base: Callable[[Source], Workload], passes: Passes = "both"
) -> Callable[[Source], Workload]:
    def build(source: Source) -> Workload:
        work = base(source)
        cotangent = source.values((work.destinations, *work.x.shape[1:]), work.x.dtype)
        return replace(work, passes=passes, at_targets=cotangent)

    return build


def _bags(source: Source, *, rows: int, op: Op = "add", is_weighted: bool = False) -> Workload:
    table, size = source.values((source.extent(rows), 64)), source.extent(4096)
    ids = source.random.integers(len(table), size=source.count(163_840))
    bags = np.sort(source.random.integers(size, size=len(ids)))
    weights = source.values((len(ids) * is_weighted,))
    return Workload("bags", op, table, bags, weights, sources=ids, size=size, is_sorted=True)


def _dots(source: Source) -> Workload:
    work = _pubmed(source)
    order = np.argsort(work.sources, kind="stable")
    sources, targets, others = work.sources[order], work.index[order], source.values(work.x.shape)
    return Workload("dots", "add", work.x, targets, work.updates[:0], 0, sources, others)


def _experts(source: Source) -> Workload:
    """Each token chooses 4 of 32 experts, and the slots are grouped by expert."""
    count, top = source.count(2048), 4
    chosen = source.random.random((count, 32)).argsort()[:, :top]
    tokens = np.argsort(chosen, axis=None, kind="stable") // top
    outputs = source.values((len(tokens), 1024), ml_dtypes.bfloat16)
    gates, slots = source.values(tokens.shape) + 0.5, np.arange(len(tokens))
    return Workload("experts", "add", outputs, tokens, gates, sources=slots, size=count)


_against_torch = partial(Row, rivals=("torch",))
_in_torch = partial(_against_torch, needs=("torch",))

ROWS = (
    _against_torch(
        "messages",
        "f32 gather_scatter, 1M weighted edges among 100k rows of 64, against PyTorch's gather, "
        "multiply and scatter",
        _random_graph,
        3.0,
    ),
    *(
        _against_torch(
            f"messages_sorted_{width}",
            f"planned, 1M weighted edges sorted by target among 100k rows of {width}, against a "
            "CSR product and embedding_bag",
            _planned(_random_graph, width=width, is_sorted=True),
            target,
        )
        for width, target in ((1, 1.0), (16, 1.5), (64, 1.1))
    ),
    *(
        _against_torch(
            f"messages_planned_{width}",
            f"messages_sorted_{width} with strew's edges and weights in any order",
            _planned(_random_graph, width=width),
            target,
        )
        for width, target in ((1, 0.65), (16, 1.2), (64, 0.9))
    ),
    _against_torch("pubmed_messages", "messages on PubMed, rows of 128", _pubmed, 3.0),
    _against_torch(
        "pubmed_messages_planned",
        "the same with a plan, against a CSR product and embedding_bag",
        _planned(_pubmed),
    ),
    _against_torch(
        "edge_scores",
        "planned gather_dot on PubMed, rows of 128, against sparse.sampled_addmm",
        _planned(_dots),
    ),
    _in_torch(
        "bags_1m",
        "f32 sum of 164k ids into 4,096 sorted bags, from 1M rows of 64",
        _planned(_bags, rows=1_000_000),
        1.8,
    ),
    _in_torch("bags_10k", "the same from 10k rows", _planned(_bags, rows=10_000), 0.8),
    _in_torch(
        "bags_weighted",
        "the same from 100k rows with weights, forward and backward",
        _backward(_planned(_bags, rows=100_000, is_weighted=True)),
        1.2,
    ),
    _in_torch(
        "bags_max",
        "the maximum of each bag, from 100k rows, forward and backward",
        _backward(_planned(_bags, rows=100_000, op="max")),
        1.2,
    ),
    _in_torch(
        "weight_gradient",
        "the gradient of messages_sorted_64 in its weights alone, against embedding_bag's",
        _backward(_planned(_random_graph, is_sorted=True), "weight gradient"),
        3.0,
    ),
    _in_torch(
        "heads",
        "8 weighted heads of 16 on PubMed, forward and backward, against gather, multiply and "
        "scatter",
        _backward(_planned(_pubmed, row=(8, 16))),
        4.0,
    ),
    _in_torch(
        "expert_combine",
        "2,048 tokens, top 4, rows of 1,024 in bf16 with f32 weights, forward and backward, "
        "against multiply and index_add",
        _backward(_experts),
        1.5,
    ),
)
