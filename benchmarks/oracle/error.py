"""How far a result is from the expected one."""

from typing import Literal

import numpy as np

from benchmarks.oracle.serial import BLOCK_ELEMENTS
from benchmarks.workloads import Array, Workload

# NumPy lacks strew's exponential, so each entry of a softmax is held to this share of float64's.
_SOFTMAX_TOLERANCE = 2.0**-21
# A step's layers sum in other orders, and rounding can tip a ReLU, a maximum or PNA's cut-off.
_STEP_TOLERANCE = 0.01


def relative_error(result: Array, expected: Array, work: Workload) -> float | None:
    """None if the two agree; else the error's norm over that of the change that was asked for.

    To agree is to have the same bits, but for a softmax and a training step.
    """
    if result.shape != expected.shape or result.dtype != expected.dtype:
        raise ValueError(f"gave {result.dtype}{result.shape}, not {expected.dtype}{expected.shape}")
    order: Literal["C", "F"] = "F" if work.column_major else "C"
    before = work.x if work.in_place or work.form == "nd" else np.zeros_like(expected)
    got, wanted, old = (array.ravel(order) for array in (result, expected, before))
    bits = f"u{expected.itemsize}"
    blocks = [slice(i, i + BLOCK_ELEMENTS) for i in range(0, wanted.size, BLOCK_ELEMENTS)]
    if all(np.array_equal(got[block].view(bits), wanted[block].view(bits)) for block in blocks):
        return None
    if work.op == "softmax" and np.allclose(got, wanted, rtol=_SOFTMAX_TOLERANCE, atol=0):
        return None
    error = change = 0.0
    for block in blocks:
        right = wanted[block].astype(np.float64)
        error += float(np.square(got[block].astype(np.float64) - right).sum())
        change += float(np.square(old[block].astype(np.float64) - right).sum())
    relative = float(np.sqrt(error / change)) if change else np.inf
    return None if work.form == "step" and relative <= _STEP_TOLERANCE else relative
