"""The rules of a scatter and a gather, one element at a time, in plain Python.

It shares nothing with the library: it is written from the description of the options.
"""

import functools
import itertools
import math
import operator
from collections import defaultdict

import numpy as np


def place(start, window, shape, negative, bounds):
    """Yield each offset in a window with the element it reaches, or None if that is skipped.

    `start` maps the indexed axes to their index values.
    """
    start, skipped = dict(start), False
    if negative == "drop" and any(value < 0 for value in start.values()):
        skipped = True
    for axis, given in start.items():
        value = given + shape[axis] if given < 0 and negative == "from_end" else given
        last = shape[axis] - window[axis]
        if not skipped and not 0 <= value <= last:
            if bounds == "error":
                raise IndexError(given)
            skipped = bounds == "drop"
            value = min(max(value, 0), last) if bounds == "clamp" else value
        start[axis] = value
    for offset in itertools.product(*map(range, window)):
        element = tuple(start.get(axis, 0) + step for axis, step in enumerate(offset))
        if bounds == "periodic":
            element = tuple(value % extent for value, extent in zip(element, shape, strict=True))
        inside = all(0 <= value < extent for value, extent in zip(element, shape, strict=True))
        yield offset, element if inside and not skipped else None


def _extreme(values, op):
    if any(math.isnan(value) for value in values):
        return math.nan
    return {"min": min, "max": max}[op](values, key=lambda v: (float(v), math.copysign(1, v)))


def _fold_floats(old, updates, op, accumulator, include_self):
    values = [old, *updates] if include_self else updates
    if op in ("min", "max"):
        return _extreme(values, op)
    step = {"sub": np.subtract, "mul": np.multiply, "div": np.divide}.get(op, np.add)
    total = accumulator.type(values[0])
    for value in values[1:]:
        total = step(total, accumulator.type(value))
    return round_once(float(total) / len(values), old.dtype) if op == "mean" else total


def round_once(value, dtype):
    """Round a Python float to `dtype`; ml_dtypes would go through float32 and round twice."""
    if dtype.name != "bfloat16" or not math.isfinite(value):
        return dtype.type(value)
    unit = 2.0 ** max(math.frexp(value)[1] - 8, -133)
    return dtype.type(math.copysign(round(value / unit) * unit, value))


def _fold_integers(old, updates, op, include_self):
    values = [int(value) for value in ([old, *updates] if include_self else updates)]
    total = {
        "add": sum,
        "sub": lambda v: v[0] - sum(v[1:]),
        "mul": math.prod,
        "min": min,
        "max": max,
        "mean": lambda v: sum(v) // len(v),
        "and": lambda v: functools.reduce(operator.and_, v),
        "or": lambda v: functools.reduce(operator.or_, v),
        "xor": lambda v: functools.reduce(operator.xor, v),
    }[op](values)
    lowest = np.iinfo(old.dtype).min
    return (total - lowest) % 256**old.itemsize + lowest


def fold(x, writes, op, accumulator="auto", include_self=True, nan="propagate"):
    """Return `x` after `writes`, which are pairs of element and update, in order."""
    if accumulator == "auto" and op == "mean":
        accumulator = np.float64
    elif accumulator == "auto":
        accumulator = np.float32 if x.itemsize == 2 else x.dtype
    elif accumulator == "element":
        accumulator = x.dtype
    arrivals = defaultdict(list)
    for element, update in writes:
        if element is not None and (nan != "skip" or update == update):
            arrivals[element].append(update)
    result = x.copy()
    with np.errstate(all="ignore"):
        for element, updates in arrivals.items():
            if op == "set":
                result[element] = updates[-1]
            elif x.dtype.kind in "iu":
                result[element] = _fold_integers(x[element], updates, op, include_self)
            else:
                wide = np.dtype(accumulator)
                result[element] = _fold_floats(x[element], updates, op, wide, include_self)
    return result
