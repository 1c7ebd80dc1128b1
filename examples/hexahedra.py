"""The mesh of the three finite-element examples."""

import numpy as np


def load_cells(path: str | None = None) -> np.ndarray:
    """Return each cell's eight vertices: around its bottom face, and then around its top.

    Without a file the mesh is a block of 10 x 10 x 10 cells. `beam_sphere_mesh.npz` holds the
    `cells` of the beam-sphere mesh of the MFEM project (https://mfem.org).
    """
    if path is not None:
        with np.load(path) as mesh:
            return mesh["cells"].astype(np.int64)
    grid = np.arange(11**3).reshape(11, 11, 11)
    cubes = np.lib.stride_tricks.sliding_window_view(grid, (2, 2, 2)).reshape(-1, 8)
    return cubes[:, [0, 1, 3, 2, 4, 5, 7, 6]]
