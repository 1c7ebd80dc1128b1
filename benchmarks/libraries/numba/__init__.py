"""The plain serial loop, compiled by Numba without index checks.

Numba has no 16-bit floats: it can move them as integers, but not add them.
"""

import numba
import numpy as np

from benchmarks.libraries.numba.arrays import load
from benchmarks.libraries.numba.indexing import gather, mask, pairs, picks
from benchmarks.libraries.numba.reductions import bincount, segments
from benchmarks.libraries.numba.scatters import cache, elements, messages, rows

__all__ = [
    "bincount", "cache", "elements", "gather", "load", "mask", "messages", "pairs", "picks", "rows",
    "segments",
]  # fmt: skip

VERSION = numba.__version__
COMPILES = True
unload = np.asarray
