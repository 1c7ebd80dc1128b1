"""PyTorch, eagerly, on NumPy's memory (which has huge pages where PyTorch's own has none)."""

import torch

from benchmarks.libraries.torch.caches import paged
from benchmarks.libraries.torch.indexing import gather, mask, pairs, picks
from benchmarks.libraries.torch.message_passing import bags, dots, experts, messages
from benchmarks.libraries.torch.reductions import bincount, coalesce, segments
from benchmarks.libraries.torch.scatters import cache, elements, nd, rows
from benchmarks.libraries.torch.tensors import csr_matrix, load, unload

__all__ = [
    "bags", "bincount", "cache", "coalesce", "csr_matrix", "dots", "elements", "experts", "gather",
    "load", "mask", "messages", "nd", "paged", "pairs", "picks", "rows", "segments", "unload",
]  # fmt: skip

VERSION = str(torch.__version__)
COMPILES = False
