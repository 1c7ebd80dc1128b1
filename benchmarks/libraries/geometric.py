"""PyTorch Geometric's layers, on edges sorted by target, with what they can cache made ahead."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from benchmarks.libraries import Spellings
from benchmarks.libraries.torch import load, unload
from benchmarks.libraries.torch.training import steps
from benchmarks.workloads import Workload
from benchmarks.workloads.steps import CLASSES, HEADS, HIDDEN

# On import, PyTorch Geometric 2.8 scripts two classes that no layer here uses. PyTorch 2.16 has
# dropped the function for that.
if not hasattr(torch.jit, "script"):
    torch.jit.script = lambda scripted: scripted

import torch_geometric
from torch_geometric.nn import GATConv, GCNConv, PNAConv, SAGEConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_remaining_self_loops, sort_edge_index

__all__ = ["load", "step", "unload"]

VERSION = torch_geometric.__version__
COMPILES = False


class _Network(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, work: Workload) -> None:
        super().__init__()
        self.first = _layer(work, work.x.shape[1], HIDDEN, HEADS)
        self.second = _layer(work, HIDDEN, CLASSES, 1)

    def forward(self, x: Tensor, *graph: Tensor) -> Tensor:
        return self.second(self.first(x, *graph).relu_(), *graph)


def _layer(work: Workload, inputs: int, outputs: int, heads: int) -> Any:
    """The loops and GCN's weights come with the graph."""
    if work.model == "gcn":
        return GCNConv(inputs, outputs, normalize=False)
    if work.model == "gat":
        return GATConv(inputs, outputs // heads, heads, add_self_loops=False)
    if work.model == "sage":
        return SAGEConv(inputs, outputs, aggr="max")
    histogram = load(work.offsets()).diff().bincount()
    scalers = ["identity", "amplification", "attenuation"]
    return PNAConv(inputs, outputs, ["mean", "min", "max", "std"], scalers, histogram)


def step(work: Workload) -> Spellings:
    """The first spelling is also the one whose results all others are checked against."""
    nodes, model = len(work.x), partial(_Network, work)
    edges = torch.stack([load(work.sources), load(work.index)])
    weights = torch.ones(len(work.index))
    if work.model == "gcn":
        edges, weights = gcn_norm(edges, num_nodes=nodes)
    elif work.model == "gat":
        edges, weights = add_remaining_self_loops(edges, weights, num_nodes=nodes)
    edges, weights = sort_edge_index(edges, weights, nodes, sort_by_row=False)

    yield steps("edge_index", work, model, *((edges, weights) if work.model == "gcn" else (edges,)))
    # Only these two multiply by the matrix. The others turn it back into an `edge_index`.
    if work.model in ("gcn", "sage"):
        starts = torch.searchsorted(edges[1], torch.arange(nodes + 1), out_int32=True)
        matrix = torch.sparse_csr_tensor(starts, edges[0].int(), weights, (nodes, nodes))
        yield steps("CSR", work, model, matrix)
