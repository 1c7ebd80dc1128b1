"""Trains the networks of `graph_layers.py`. A second run gives the same weights, bit for bit.

    python examples/graph_training.py [citation_graphs.npz] [--graph pubmed] [--steps 100]

Without a file the graph is random. The file holds `NAME_edge_index` and `NAME_num_nodes` for the
citation graphs Cora (Sen et al. 2008) and PubMed (Namata et al. 2012), as published by Yang, Cohen
and Salakhutdinov (2016). Features are random, and a fixed random network gives the labels.
"""

import argparse
import hashlib
import statistics
import time

import numpy as np
import torch
from graph_layers import MODELS, Graph, network

FEATURES, HIDDEN, CLASSES = 128, 64, 7

parser = argparse.ArgumentParser()
parser.add_argument("file", nargs="?")
parser.add_argument("--graph", choices=["cora", "pubmed"], default="cora")
parser.add_argument("--models", choices=MODELS, nargs="+", default=MODELS)
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

torch.manual_seed(arguments.seed)
if arguments.file:
    with np.load(arguments.file) as graphs:
        nodes = int(graphs[f"{arguments.graph}_num_nodes"])
        edge_index = torch.tensor(graphs[f"{arguments.graph}_edge_index"])
else:
    nodes = 2000
    edge_index = torch.randint(nodes, (2, 10_000))
graph, features = Graph(edge_index, nodes), torch.randn(nodes, FEATURES)
with torch.no_grad():
    scores = network("gcn", graph, FEATURES, HIDDEN, CLASSES)(features, graph)
    labels = (scores - scores.mean(0)).argmax(1)

results = {}
for name in arguments.models:
    model = network(name, graph, FEATURES, HIDDEN, CLASSES)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    losses, seconds = [], []
    for _ in range(arguments.steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(features, graph), labels)
        loss.backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
        losses.append(loss.item())

    weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
    results[name] = losses, weights
    print(
        f"{name:4} loss {losses[0]:.3f} -> {losses[-1]:.3f}, "
        f"{1000 * statistics.median(seconds):.1f} ms a step, "
        f"weights {hashlib.sha256(weights).hexdigest()[:16]}"
    )
