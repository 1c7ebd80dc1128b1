"""Keys and values into paged, quantised caches."""

from functools import partial

import ml_dtypes
import numpy as np

from benchmarks.workloads.data_sets import data_set
from benchmarks.workloads.model import Array, Row, Source, Workload

_PAGE_SIZE = 16
_TOKEN = (8, 128)


def _write(source: Source, slots: Array, pages: int, *, alternates: bool) -> Workload:
    # A trial run has fewer pages, into which the slots wrap.
    pages = source.extent(pages)
    slots = np.where(slots < 0, slots, slots % (pages * _PAGE_SIZE)).astype(np.int64)
    caches = np.zeros((2, pages, _PAGE_SIZE, *_TOKEN), ml_dtypes.float8_e4m3fn)
    tokens = source.values((2, len(slots), *_TOKEN), ml_dtypes.bfloat16)
    # A tenth of the values saturate.
    return Workload("paged", "set", caches, slots, tokens, 1, scale=0.001, alternates=alternates)


def _decode(source: Source) -> Workload:
    slots = source.random.choice(2048 * _PAGE_SIZE, source.count(32), replace=False)
    return _write(source, slots, 2048, alternates=True)


def _prefill(source: Source) -> Workload:
    slots = source.random.permutation(2048)[:, None] * _PAGE_SIZE + np.arange(_PAGE_SIZE)
    return _write(source, slots.ravel()[: source.count(4096)], 2048, alternates=False)


def _traced(source: Source, *, decodes: bool) -> Workload:
    """Slots simulated from Microsoft Azure's LLM inference trace (Patel et al. 2024)."""
    data = data_set("llm_kv_slots.npz")
    if decodes:
        steps = data["decode_slots"]
        slots = steps[(steps < 0).any(axis=1)][-1]
    else:
        slots = data["prefill_slots"][-source.count(4096) :]
    return _write(source, slots, int(data["num_blocks"]), alternates=decodes)


ROWS = (
    Row(
        "kv_decode",
        "bf16 keys and values of [8, 128] into paged float8: 32 tokens, two shapes in turn",
        _decode,
        3.0,
    ),
    Row("kv_prefill", "the same for 4,096 tokens, in whole pages", _prefill, 3.0),
    Row(
        "kv_trace_decode",
        "the same for one step of a trace's 64 lanes, with padding",
        partial(_traced, decodes=True),
        3.0,
    ),
    Row(
        "kv_trace_prefill",
        "the same for that trace's last 4,096 prefill slots",
        partial(_traced, decodes=False),
        3.0,
    ),
)
