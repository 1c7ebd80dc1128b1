"""One round of message passing: each node sums, and takes the maximum of, its neighbours' features.

    python examples/message_passing.py [citation_graphs.npz]

Without a file the graph is random. The file holds `pubmed_edge_index` and `pubmed_num_nodes`: the
PubMed citation graph (Namata et al. 2012), as published by Yang, Cohen and Salakhutdinov (2016).
"""

import sys

import numpy as np

import strew

rng = np.random.default_rng(0)
if len(sys.argv) > 1:
    with np.load(sys.argv[1]) as graph:
        nodes, (source, target) = int(graph["pubmed_num_nodes"]), graph["pubmed_edge_index"]
else:
    nodes = 2000
    source, target = rng.integers(nodes, size=(2, 10_000))
features = rng.standard_normal((nodes, 128), np.float32)

# Once per graph. Every layer can then reuse the plans, and none builds the messages.
sources, targets = strew.plan_edges(source, target, nodes)
sums = strew.gather_scatter(features, sources, targets, "add")
# A node that receives no message gets zeros.
maxima = strew.gather_scatter(features, sources, targets, "max")

busiest = np.bincount(target).argmax()
print(f"{len(source):,} messages reached {len(np.unique(target)):,} of {nodes:,} nodes.")
print(f"Node {busiest} got the most: sum {sums[busiest, :3]}, max {maxima[busiest, :3]}, ...")
