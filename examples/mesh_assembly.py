"""Finite-element assembly: each cell adds its local matrix and load to the global ones.

python examples/mesh_assembly.py [beam_sphere_mesh.npz]
"""

import sys

import numpy as np
from hexahedra import load_cells

import strew

cells = load_cells(*sys.argv[1:])
vertices = cells.max() + 1

# Once per mesh: the matrix's nonzeros in CSR order, and where each local entry belongs among them.
nonzeros, places = np.unique(cells[:, :, None] * vertices + cells[:, None, :], return_inverse=True)
rows, columns = np.divmod(nonzeros, vertices)

# Once per step. Random numbers stand in for the integrals over each cell.
rng = np.random.default_rng(0)
local_matrices = rng.standard_normal((len(cells), 8, 8))
local_loads = rng.standard_normal((len(cells), 8))
values = strew.scatter(np.zeros(len(nonzeros)), places, local_matrices, "add")
load = strew.scatter(np.zeros(vertices), cells, local_loads, "add")

print(f"{len(cells):,} cells, {vertices:,} vertices, {len(values):,} nonzeros.")
print(f"Trace of the matrix: {values[rows == columns].sum():.6f}; total load: {load.sum():.6f}")
