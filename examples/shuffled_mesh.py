"""Assembles one matrix from cells in several orders: only the exact sum keeps its bits.

python examples/shuffled_mesh.py [beam_sphere_mesh.npz]
"""

import sys

import numpy as np
from hexahedra import load_cells

import strew

cells = load_cells(*sys.argv[1:])

pairs = cells[:, :, None] * (cells.max() + 1) + cells[:, None, :]
nonzeros, places = np.unique(pairs, return_inverse=True)
zeros = np.zeros(len(nonzeros))

# Random numbers stand in for the integrals over each cell.
rng = np.random.default_rng(0)
local_matrices = rng.standard_normal(pairs.shape)
# A partitioner, or another number of processes, would renumber the cells like this.
orders = [np.arange(len(cells)), *(rng.permutation(len(cells)) for _ in range(3))]

print(f"{len(cells):,} cells, {len(nonzeros):,} nonzeros. Those whose bits a shuffle changes:")
matrices = {}
for accumulator in ("auto", "exact"):
    first, *shuffled = matrices[accumulator] = [
        strew.scatter(zeros, places[order], local_matrices[order], "add", accumulator=accumulator)
        for order in orders
    ]
    changed = [np.count_nonzero(other.view("u8") != first.view("u8")) for other in shuffled]
    print(f"  {accumulator:5}", *(f"{count:7,}" for count in changed))
