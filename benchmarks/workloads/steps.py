"""Whole training steps of graph networks with two layers."""

from functools import partial

import numpy as np

from benchmarks.workloads.data_sets import pubmed
from benchmarks.workloads.model import Row, Source, Workload

FEATURES, HIDDEN, HEADS, CLASSES = 128, 64, 8, 3
_TITLES = {"gcn": "GCN", "gat": "GAT", "sage": "SAGE with max", "pna": "PNA"}

# For the geometric mean of the ratios on PubMed.
MEAN_TARGET = 2.0
# Of a model's ratio on PubMed, for the graph of ten times its size.
LEAST_SHARE_KEPT = 0.8


def _step(source: Source, *, model: str, copies: int) -> Workload:
    """Copies of PubMed have its degrees. Their nodes are shuffled, so that none fits a cache."""
    sources, targets, _ = pubmed(source)
    # Below scale 1 only some nodes have edges, and the rest are left out.
    used, ranks = np.unique(np.concatenate([sources, targets]), return_inverse=True)
    nodes, edges = copies * len(used), ranks.reshape(2, -1)
    if copies > 1:
        numbers = source.random.permutation(nodes).reshape(copies, -1)
        edges = np.concatenate(numbers[:, edges], axis=1)
    # Above scale 1 edges repeat, which a sparse matrix cannot hold.
    sources, targets = np.divmod(np.unique(edges[0] * nodes + edges[1]), nodes)
    x, labels = source.values((nodes, FEATURES)), source.random.integers(CLASSES, size=nodes)
    return Workload("step", "add", x, targets, source.values((0,)), 0, sources, labels, model=model)


_row = partial(Row, rivals=("geometric",), needs=("torch", "torch_geometric"))

ON_PUBMED = tuple(
    _row(f"step_{model}", f"a step of {title} on PubMed", partial(_step, model=model, copies=1))
    for model, title in _TITLES.items()
)
TEN_TIMES = tuple(
    _row(
        f"step_{model}_x10",
        f"step_{model} on ten shuffled copies of PubMed",
        partial(_step, model=model, copies=10),
    )
    for model in _TITLES
)
ROWS = ON_PUBMED + TEN_TIMES
