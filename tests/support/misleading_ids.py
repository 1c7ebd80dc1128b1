"""Ids that are long enough for a call to guess the number of segments from a sample."""

import numpy as np

STEPS = 40_000
GREATEST = 70


def misleading_ids(step, *, is_sorted=False):
    """Ids below 50, but for the greatest one at `step`."""
    ids = np.random.default_rng(0).integers(0, 50, STEPS)
    if is_sorted:
        ids.sort()
    ids[step] = GREATEST
    return ids
