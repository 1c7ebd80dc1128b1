"""Decoding into a paged KV cache: at each step, each lane writes one token's keys to its slot.

    python examples/paged_cache.py [llm_kv_slots.npz]

Without a file the slots are random. The file holds `decode_slots`, `num_blocks` and `block_size`,
simulated from the request lengths in Microsoft Azure's LLM inference trace (Patel et al. 2024,
CC BY 4.0).
"""

import sys

import numpy as np

import strew

HEADS, HEAD_SIZE = 2, 32

rng = np.random.default_rng(0)
if len(sys.argv) > 1:
    with np.load(sys.argv[1]) as trace:
        blocks, block_size = int(trace["num_blocks"]), int(trace["block_size"])
        slots = trace["decode_slots"]
else:
    blocks, block_size = 256, 16
    slots = rng.integers(blocks * block_size, size=(200, 32))
    slots[rng.random(slots.shape) < 0.05] = -1
keys = rng.standard_normal((*slots.shape, HEADS, HEAD_SIZE), np.float32).astype(np.float16)

cache = np.zeros((blocks, block_size, HEADS, HEAD_SIZE), np.float16)
for step_slots, step_keys in zip(slots, keys, strict=True):
    # An idle lane's slot is -1. NumPy's indexing would take that for the last slot.
    strew.update_paged_cache(cache, step_slots, step_keys, negative="drop")

print(
    f"{len(slots):,} steps wrote {np.sum(slots >= 0):,} tokens and skipped {np.sum(slots < 0):,}."
)
print(f"{cache.any(axis=(1, 2, 3)).sum():,} of {blocks:,} blocks hold keys.")
