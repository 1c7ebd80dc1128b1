"""Paged, quantised caches."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from benchmarks.libraries import Spelling, Spellings
from benchmarks.libraries.torch.tensors import load, unload
from benchmarks.workloads import Array, Workload

_CODE = torch.float8_e4m3fn
_LARGEST = torch.finfo(_CODE).max


def paged(work: Workload) -> Spellings:
    slots, tokens, scale = load(work.index), tuple(load(work.updates).flatten(2)), work.scale
    is_padded = bool((work.index < 0).any())
    reals, codes = (torch.empty(tokens[0].shape, dtype=dtype) for dtype in (torch.float32, _CODE))

    # Rows of int64 are the quickest for PyTorch to copy.
    def as_rows(x: Array) -> tuple[Tensor, ...]:
        return tuple(load(x.view(np.int64)).flatten(1, 2).flatten(2))

    def as_cache(rows: Tensor) -> Array:
        return np.asarray(unload(rows).view(work.x.dtype).reshape(work.x.shape[1:]))

    def fresh(new: Tensor) -> Tensor:
        return new.float().div_(scale).clamp_(-_LARGEST, _LARGEST).to(_CODE)

    def reused(new: Tensor) -> Tensor:
        return codes.copy_(reals.copy_(new).div_(scale).clamp_(-_LARGEST, _LARGEST))

    def spelling(name: str, quantize: Callable[[Tensor], Tensor]) -> Spelling:
        def write(caches: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            kept = (slots >= 0).nonzero()[:, 0] if is_padded else None
            where = slots if kept is None else slots.index_select(0, kept)
            for cache, new in zip(caches, tokens, strict=True):
                rows = quantize(new).view(torch.int64)
                cache.index_copy_(0, where, rows if kept is None else rows.index_select(0, kept))
            return caches

        return Spelling(name, write, as_rows, as_cache)

    yield spelling("index_copy_", fresh)
    yield spelling("index_copy_, with buffers kept", reused)
