"""Products and quotients whose derivatives are easily lost, and the right values of those."""

import math
from fractions import Fraction

import numpy as np

inf, nan = math.inf, math.nan
BIG, SMALL = 2.0**100, 2.0**-100

# The old value and then the updates, in float32; and the slope in each of them.
HARD = {
    "mul": [
        ([1, inf, inf, 2], [inf, inf, inf, inf]),
        ([inf, -inf, 3], [-inf, inf, -inf]),
        ([2, inf, -3], [-inf, -6, inf]),
        ([2, 3, nan], [nan, nan, 6]),
        ([2, nan, inf, -1], [nan, -inf, nan, nan]),
        ([2, nan, nan], [nan, nan, nan]),
        ([2, 0, -inf, 3], [nan, -inf, 0, nan]),
        ([0, inf, 3], [inf, 0, nan]),
        ([1, 0, 0, inf], [nan, nan, nan, 0]),
        ([1, *[-inf] * 9], [-inf, *[inf] * 9]),
        ([1, 0, *[-inf] * 9], [nan, -inf, *[nan] * 9]),
        ([1, inf, *[0] * 9], [nan, 0, *[nan] * 9]),
        ([1, nan, *[inf] * 9], [nan, inf, *[nan] * 9]),
        ([1, BIG, BIG, SMALL, SMALL, 5], [5, 5 * SMALL, 5 * SMALL, 5 * BIG, 5 * BIG, 1]),
        ([SMALL, SMALL, 3, BIG, BIG], [3 * BIG, 3 * BIG, 1, 3 * SMALL, 3 * SMALL]),
        ([BIG, BIG, BIG, 0], [0, 0, 0, inf]),
        ([SMALL, SMALL, SMALL, inf], [inf, inf, inf, 0]),
        ([3, BIG, BIG, 0, SMALL], [0, 0, 0, 3 * BIG, 0]),
    ],
    "div": [
        ([3, BIG, BIG, SMALL, SMALL], [1, -3 * SMALL, -3 * SMALL, -3 * BIG, -3 * BIG]),
        ([3, SMALL, SMALL, BIG, BIG], [1, -3 * BIG, -3 * BIG, -3 * SMALL, -3 * SMALL]),
        ([SMALL, BIG, 2.0**-40], [2.0**-60, 0, -(2.0**-120)]),
        ([BIG, SMALL, 2.0**40], [2.0**60, -inf, -(2.0**120)]),
        ([BIG, SMALL, inf], [0, 0, 0]),
        ([SMALL, BIG, 0], [inf, -inf, -inf]),
        ([1, -0.0, 2], [-inf, -inf, inf]),
        ([inf, 2, 4], [0.125, -inf, -inf]),
        ([nan, 2, 4], [0.125, nan, nan]),
        ([1, 0, inf], [nan, nan, nan]),
    ],
}


def side_by_side(op):
    """Return x, the index and the updates of all the cases of `op`, and their two Jacobians."""
    cases = HARD[op]
    index = np.concatenate([[i] * (len(values) - 1) for i, (values, _) in enumerate(cases)])
    (x, updates), (in_x, in_updates) = (
        (np.float32([row[0] for row in rows]), np.float32([v for row in rows for v in row[1:]]))
        for rows in zip(*cases, strict=True)
    )
    own = np.arange(len(x))[:, None] == index
    return x, index, updates, (np.diag(in_x), np.where(own, in_updates, 0))


def exact_slopes(op, values):
    """Return the slopes in ordinary numbers, each rounded once to float64."""
    old, *updates = (Fraction(float(value)) for value in values)
    product = math.prod(updates)
    if op == "mul":
        return [float(product), *(float(old * product / update) for update in updates)]
    return [float(1 / product), *(float(-old / product / update) for update in updates)]
