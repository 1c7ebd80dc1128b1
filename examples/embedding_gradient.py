"""The gradient of an embedding table: each token adds its gradient to its own row.

    python examples/embedding_gradient.py [shakespeare_tokens.npz]

Without a file the tokens follow Zipf's law. The file holds `token_ids` and `vocab_size`: the words
of William Shakespeare, from the excerpt compiled by Andrej Karpathy.
"""

import sys

import numpy as np
from ml_dtypes import bfloat16

import strew

rng = np.random.default_rng(0)
if len(sys.argv) > 1:
    with np.load(sys.argv[1]) as text:
        vocabulary, tokens = int(text["vocab_size"]), text["token_ids"]
else:
    vocabulary = 5000
    tokens = rng.zipf(1.2, 50_000) % vocabulary
upstream = rng.standard_normal((len(tokens), 64), np.float32)

gradient = strew.scatter(np.zeros((vocabulary, 64), np.float32), tokens, upstream, "add")

# In bfloat16, strew keeps each sum in float32 and rounds it once, unless it is told otherwise.
zeros, narrow = np.zeros((vocabulary, 64), bfloat16), upstream.astype(bfloat16)
rounded_once = strew.scatter(zeros, tokens, narrow, "add")
rounded_each_time = strew.scatter(zeros, tokens, narrow, "add", accumulator="element")

counts = np.bincount(tokens)
hot = counts.argmax()
print(f"{len(tokens):,} tokens; the commonest occurs {counts[hot]:,} times. Its error in bfloat16:")
for name, table in (("rounded once", rounded_once), ("rounded each time", rounded_each_time)):
    error = np.linalg.norm(table[hot] - gradient[hot]) / np.linalg.norm(gradient[hot])
    print(f"  {name:18} {error:.2%}")
