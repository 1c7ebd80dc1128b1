"""The arrays as the loops take them.

Results are allocated outside the loops: NumPy asks for huge pages, and Numba does not.
"""

from collections.abc import Callable

import numpy as np

from benchmarks.libraries import Spelling
from benchmarks.workloads import Array, Workload


def load(array: Array) -> Array:
    return array.view(np.uint16) if array.itemsize == 2 else array


def unsigned(index: Array) -> Array:
    """Spares Numba its test for negative indices."""
    return index.view(f"u{index.itemsize}")


def in_place(loop: Callable[[Array, Array, Array], None], work: Workload) -> Spelling:
    index, updates = unsigned(work.index), load(work.updates)

    def call(x: Array) -> Array:
        loop(x, index, updates)
        return x

    return Spelling("loop", call)
