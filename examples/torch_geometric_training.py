"""Unchanged PyTorch Geometric models train under `strew.patch`, step for step beside stock PyTorch.

    python examples/torch_geometric_training.py [citation_graphs.npz] [--steps 100]

Without a file the graph is random. The file holds `cora_edge_index` and `cora_num_nodes`: the Cora
citation graph (Sen et al. 2008), as published by Yang, Cohen and Salakhutdinov (2016). Features are
random, and a fixed random network gives the labels.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

import strew

# On import, PyTorch Geometric 2.8 scripts two classes that no layer here uses. PyTorch 2.16 has
# dropped the function for that.
if not hasattr(torch.jit, "script"):
    torch.jit.script = lambda scripted: scripted

from torch_geometric.nn import GATConv, GCNConv, SAGEConv

FEATURES, HIDDEN, CLASSES = 128, 64, 7
LAYERS: dict[str, Callable[[], list[torch.nn.Module]]] = {
    "GCN": lambda: [GCNConv(FEATURES, HIDDEN), GCNConv(HIDDEN, CLASSES)],
    "GAT": lambda: [GATConv(FEATURES, HIDDEN // 8, heads=8), GATConv(HIDDEN, CLASSES)],
    "SAGE-max": lambda: [SAGEConv(FEATURES, HIDDEN, "max"), SAGEConv(HIDDEN, CLASSES, "max")],
}

parser = argparse.ArgumentParser()
parser.add_argument("graph", nargs="?")
parser.add_argument("--steps", type=int, default=100)
arguments = parser.parse_args()

torch.manual_seed(0)
if arguments.graph:
    with np.load(arguments.graph) as graph:
        nodes, edges = int(graph["cora_num_nodes"]), torch.tensor(graph["cora_edge_index"]).long()
else:
    nodes = 2000
    edges = torch.randint(nodes, (2, 10_000))
features = torch.randn(nodes, FEATURES)


def predict(layers: torch.nn.ModuleList) -> torch.Tensor:
    """Return each node's score for each class."""
    first, second = layers
    return second(first(features, edges).relu(), edges)


with torch.no_grad():
    scores = predict(torch.nn.ModuleList(LAYERS["GCN"]()))
    labels = (scores - scores.mean(0)).argmax(1)


class Training:
    """A model, and the loss and the duration of each of its steps so far."""

    def __init__(self, layers: torch.nn.ModuleList) -> None:
        self.layers = copy.deepcopy(layers)
        self.optimizer = torch.optim.Adam(self.layers.parameters(), lr=0.01)
        self.losses: list[float] = []
        self.seconds: list[float] = []

    def loss(self) -> torch.Tensor:
        """Run the forward pass."""
        return torch.nn.functional.cross_entropy(predict(self.layers), labels)

    def step(self) -> None:
        """Run both passes, and update the weights."""
        start = time.perf_counter()
        self.optimizer.zero_grad()
        loss = self.loss()
        loss.backward()
        self.optimizer.step()
        self.seconds.append(time.perf_counter() - start)
        self.losses.append(loss.item())


results = {}
for name, make_layers in LAYERS.items():
    initial = torch.nn.ModuleList(make_layers())
    stock, ours = Training(initial), Training(initial)
    with strew.patch("torch") as forward:
        loss = ours.loss()
    with strew.patch("torch") as backward:
        loss.backward()

    # The two take turns, so that whatever else the machine does slows both.
    declined = forward.declined + backward.declined
    for _ in range(arguments.steps):
        stock.step()
        with strew.patch("torch") as report:
            ours.step()
        declined += report.declined

    results[name] = stock.losses, ours.losses, forward.taken, backward.taken, declined
    gap = np.abs(np.subtract(ours.losses, stock.losses)).max()
    ours_ms, stock_ms = (1000 * statistics.median(run.seconds) for run in (ours, stock))
    print(f"{name}: loss {ours.losses[0]:.3f} -> {ours.losses[-1]:.3f}, within {gap:.0e} of stock")
    print(f"  {forward.taken} calls taken forward, {backward.taken} backward, {declined} declined")
    print(f"  median step {ours_ms:.1f} ms, stock {stock_ms:.1f} ms ({stock_ms / ours_ms:.2f}x)")
