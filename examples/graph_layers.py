"""GCN, GAT, GraphSAGE with max, and PNA for PyTorch, with no array of edges times features.

Each layer loads the `state_dict` of the PyTorch Geometric layer that its docstring names, and is
called as `layer(x, graph)`. `graph_training.py` trains them. Steps work in place where they can:
on a large graph, fresh memory costs more than the arithmetic that fills it.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import leaky_relu, linear, threshold_

import strew


class Graph:
    """The index work on a graph, which is done once for all layers and steps.

    `edge_index` is [2, edges]: sources, then targets. Build this outside `torch.compile`.
    """

    def __init__(self, edge_index: Tensor, nodes: int) -> None:
        sources, targets = edge_index
        self.edges = strew.plan_edges(sources, targets, nodes)
        self.degrees = torch.bincount(targets, minlength=nodes).float()
        # PNA sums three rows for each node, one for each of its scalers.
        rows = torch.arange(3 * nodes, device=edge_index.device)
        self.scaler_edges = strew.plan_edges(rows, rows // 3, (3 * nodes, nodes))

        # GCN and GAT give each node exactly one loop, whether it had none or several.
        loops = torch.arange(nodes, device=edge_index.device).expand(2, nodes)
        looped = torch.cat([edge_index[:, sources != targets], loops], dim=1)
        # Any order works. In this one, a forward pass reads the edges' weights in sequence.
        sources, targets = looped[:, looped[1].argsort(stable=True)]
        self.looped_edges = strew.plan_edges(sources, targets, nodes)
        scales = torch.bincount(targets, minlength=nodes).float().rsqrt()
        self.gcn_weights = scales[sources] * scales[targets]


class GCN(nn.Module):
    """`GCNConv(inputs, outputs)`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lin = nn.Linear(inputs, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))
        nn.init.xavier_uniform_(self.lin.weight)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        """Map [nodes, inputs] to [nodes, outputs]."""
        edges, weights = graph.looped_edges, graph.gcn_weights
        return strew.gather_scatter(self.lin(x), *edges, "add", weights=weights).add_(self.bias)


class GAT(nn.Module):
    """`GATConv(inputs, outputs, heads)`."""

    def __init__(self, inputs: int, outputs: int, heads: int = 1) -> None:
        super().__init__()
        self.heads = heads
        self.lin = nn.Linear(inputs, heads * outputs, bias=False)
        limit = math.sqrt(6 / (heads + outputs))
        self.att_src = nn.Parameter(torch.empty(1, heads, outputs).uniform_(-limit, limit))
        self.att_dst = nn.Parameter(torch.empty(1, heads, outputs).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.zeros(heads * outputs))
        nn.init.xavier_uniform_(self.lin.weight)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        """Map [nodes, inputs] to [nodes, heads * outputs]."""
        sources, targets = graph.looped_edges
        values = self.lin(x)
        # One product gives each head's dot with both of its attention vectors.
        vectors = torch.cat([torch.block_diag(*att[0]) for att in (self.att_src, self.att_dst)])
        as_source, as_target = linear(values, vectors).chunk(2, dim=1)
        scores = strew.gather(as_source, sources).add_(strew.gather(as_target, targets))
        attention = strew.segment_softmax(leaky_relu(scores, 0.2, inplace=True), targets)
        by_head = values.unflatten(1, (self.heads, -1))
        sums = strew.gather_scatter(by_head, sources, targets, "add", weights=attention)
        return sums.flatten(1) + self.bias


class SAGEMax(nn.Module):
    """`SAGEConv(inputs, outputs, aggr="max")`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lin_l = nn.Linear(inputs, outputs)
        self.lin_r = nn.Linear(inputs, outputs, bias=False)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        """Map [nodes, inputs] to [nodes, outputs]."""
        return self.lin_l(strew.gather_scatter(x, *graph.edges, "max")).add_(self.lin_r(x))


class DegreeScalers(nn.Module):
    """PNA's factors for each node. `histogram[d]` counts the training nodes with d edges in."""

    def __init__(self, histogram: Tensor) -> None:
        super().__init__()
        degrees, shares = torch.arange(len(histogram)), histogram / histogram.sum()
        # No scaler here uses the first, but PyTorch Geometric's `state_dict` has it.
        self.register_buffer("avg_deg_lin", (shares * degrees).sum(0, keepdim=True))
        self.register_buffer("avg_deg_log", (shares * degrees.log1p()).sum(0, keepdim=True))

    def forward(self, degrees: Tensor) -> Tensor:
        """Return [nodes, 3]: identity, amplification and attenuation, or zeros without an edge."""
        amplification = degrees.clamp(min=1).log1p() / self.avg_deg_log
        factors = [torch.ones_like(amplification), amplification, 1 / amplification]
        return torch.stack(factors, dim=1) * (degrees > 0)[:, None]


class Moments(torch.autograd.Function):
    """The mean and the standard deviation of the rows that reach each node.

    Autograd would find the same gradient from `forward`'s steps out of place, but with a new array
    for each. This has only the first derivative, in reverse mode.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, graph: Graph) -> tuple[Tensor, Tensor]:
        """Map [nodes, features] to two of the same shape."""
        squares = rows * rows
        mean, variance = (strew.gather_scatter(x, *graph.edges, "mean") for x in (rows, squares))
        variance -= torch.mul(mean, mean, out=squares)
        # As in PyTorch Geometric, a tiny variance counts as 0.
        std = threshold_(variance, 1e-5, 0).sqrt_()
        ctx.graph = graph
        ctx.save_for_backward(rows, mean, std)
        return mean, std

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, mean_grad: Tensor, std_grad: Tensor) -> tuple[Tensor, None]:
        """Each edge returns (mean_grad + (row - mean) * std_grad / std) / degree to its source."""
        (rows, mean, std), (sources, targets) = ctx.saved_tensors, ctx.graph.edges
        degrees = ctx.graph.degrees.clamp(min=1)[:, None]
        slopes = (std_grad / std).masked_fill_(std == 0, 0).div_(degrees)
        grad = strew.gather_scatter(slopes, targets, sources, "add").mul_(rows)
        offsets = slopes.mul_(mean).addcdiv_(mean_grad, degrees, value=-1)
        return grad.sub_(strew.gather_scatter(offsets, targets, sources, "add")), None


class PNA(nn.Module):
    """`PNAConv(inputs, outputs, PNA.AGGREGATORS, PNA.SCALERS, histogram)`, with one tower."""

    AGGREGATORS = ("mean", "min", "max", "std")
    SCALERS = ("identity", "amplification", "attenuation")

    def __init__(self, inputs: int, outputs: int, histogram: Tensor) -> None:
        super().__init__()
        blocks = 1 + len(self.SCALERS) * len(self.AGGREGATORS)
        self.aggr_module = DegreeScalers(histogram)
        self.pre_nns = nn.ModuleList([nn.Sequential(nn.Linear(2 * inputs, inputs))])
        self.post_nns = nn.ModuleList([nn.Sequential(nn.Linear(blocks * inputs, outputs))])
        self.lin = nn.Linear(outputs, outputs)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        """Map [nodes, inputs] to [nodes, outputs]."""
        pre, post, width = self.pre_nns[0][0], self.post_nns[0][0], x.shape[1]

        # A message is linear in its two ends: own[target] + sent[source]. Only `sent` differs among
        # a node's messages. Under autocast it is widened, or the variance would be all rounding.
        sent = linear(x, pre.weight[:, width:]).to(pre.weight.dtype)
        least, most = (strew.gather_scatter(sent, *graph.edges, op) for op in ("min", "max"))
        mean, std = Moments.apply(sent, graph)

        # Nothing comes between the last two linear layers, so they are one.
        weight, bias = self.lin.weight @ post.weight, self.lin(post.bias)
        # A scaler is one number for each node, so it can follow the product, on far fewer columns.
        blocks = weight[:, width:].unflatten(1, (len(self.SCALERS), -1, width))
        blocks = blocks.permute(2, 1, 0, 3).flatten(1, 2)  # [statistic, scaler and output, input]
        # `own` shifts the mean, the minimum and the maximum, so it meets the sum of their weights.
        shifted = blocks[:3].sum(0)
        products = linear(x, shifted @ pre.weight[:, :width], shifted @ pre.bias)
        for statistic, block in zip((mean, least, most, std), blocks, strict=True):
            # Autocast leaves the casts of a call in place to us.
            products.addmm_(statistic.to(products.dtype), block.T.to(products.dtype))

        # The scaled sum of a node's three products is a fold too, which stores no scaled copy.
        rows, scalers = products.view(-1, len(bias)), self.aggr_module(graph.degrees).flatten()
        out = strew.gather_scatter(rows, *graph.scaler_edges, "add", weights=scalers)
        return out.addmm_(x.to(out.dtype), weight[:, :width].T).add_(bias)


class Network(nn.Module):
    """Two layers, with a ReLU between them."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        """Return each node's score for each class."""
        return self.second(self.first(x, graph).relu_(), graph)


MODELS = ("gcn", "gat", "sage", "pna")


def network(
    model: str, graph: Graph, inputs: int, hidden: int, classes: int, heads: int = 8
) -> Network:
    """Build one of `MODELS`. GAT's `heads` share the hidden features, and its output has one."""
    if model == "gcn":
        return Network(GCN(inputs, hidden), GCN(hidden, classes))
    if model == "gat":
        if hidden % heads:
            raise ValueError(f"{heads} heads cannot share {hidden} hidden features equally")
        return Network(GAT(inputs, hidden // heads, heads), GAT(hidden, classes))
    if model == "sage":
        return Network(SAGEMax(inputs, hidden), SAGEMax(hidden, classes))
    if model == "pna":
        histogram = torch.bincount(graph.degrees.long())
        return Network(PNA(inputs, hidden, histogram), PNA(hidden, classes, histogram))
    raise ValueError(f"no model is called {model!r}; choose from {', '.join(MODELS)}")
