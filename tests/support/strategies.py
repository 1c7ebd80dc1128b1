"""Hypothesis strategies for the arguments of a call."""

import numpy as np
from hypothesis import strategies as st

generators = st.integers(0, 2**32).map(np.random.default_rng)
layouts = st.sampled_from(["row_major", "column_major", "sliced", "reversed", "unaligned"])
engines = st.sampled_from(
    [{"backend": "reference"}, {}, *({"threads": n, "eager_threads": True} for n in (2, 3, 8))]
)
"""Arguments for `tuned`."""


def laid_out(array, layout):
    """Return a copy of `array` that lies in memory as `layout` says."""
    if layout == "unaligned":
        copy = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, np.uint8), 1)
    elif layout in ("sliced", "reversed"):
        step = 2 if layout == "sliced" else -1
        whole = np.zeros([abs(step) * extent for extent in array.shape], array.dtype)
        copy = whole[(slice(None, None, step),) * array.ndim + (...,)]
    else:
        copy = np.empty(array.shape, array.dtype, "F" if layout == "column_major" else "C")
    copy[...] = array
    return copy
