"""The rules of a scatter, a gather and a segment, one element at a time, in plain Python.

It shares nothing with the library: it is written from the description of the options.
"""

import bisect
import decimal
import functools
import itertools
import math
import operator
from collections import defaultdict
from fractions import Fraction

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


def place_slots(slots, shape, axis, negative, bounds):
    """Return, in order, the key of each slot that is not skipped in a paged cache of `shape`."""
    axis, keys = axis % len(shape), {}
    for step, slot in np.ndenumerate(slots):
        ((_, element),) = place({0: int(slot)}, [1], [shape[0] * shape[axis]], negative, bounds)
        if element is not None:
            page, position = divmod(element[0], shape[axis])
            keys[step] = (page, *[slice(None)] * (axis - 1), position)
    return keys


@functools.cache
def _finite_codes(dtype):
    """Return the finite values of a one-byte type in order, and the byte of each."""
    values = np.arange(256, dtype=np.uint8).view(dtype).astype(float).tolist()
    finite = sorted((value, code) for code, value in enumerate(values) if math.isfinite(value))
    return tuple(zip(*finite, strict=True))


def _nearest_code(value, dtype):
    values, codes = _finite_codes(dtype)
    if math.isnan(value):
        return 0 if dtype == np.int8 else 0x7F
    value = min(max(value, values[0]), values[-1])
    above = bisect.bisect_left(values, value)
    nearest = min(max(above - 1, 0), above, key=lambda i: (abs(values[i] - value), codes[i] % 2))
    if values[nearest] == 0 and dtype != np.int8:
        return 0x80 if math.copysign(1, value) < 0 else 0
    return codes[nearest]


def quantize(reals, scale, dtype, zero_point=None):
    """Return what a cache of `dtype` stores, by a search among all of its values."""
    with np.errstate(all="ignore"):
        values = reals.astype(np.float32) / np.asarray(scale, np.float32)
        values = values if zero_point is None else values + np.asarray(zero_point, np.float32)
    codes = [_nearest_code(value, np.dtype(dtype)) for value in values.ravel().tolist()]
    return np.array(codes, np.uint8).view(dtype).reshape(values.shape)


def dequantize(codes, scale, dtype=np.float32):
    """Return what a read with a scale gives."""
    with np.errstate(all="ignore"):
        reals = codes.astype(np.float32) * np.asarray(scale, np.float32)
        return np.where(reals == reals, reals, np.float32("nan")).astype(dtype)


def _extreme(values, op):
    if isinstance(values[0], np.datetime64 | np.timedelta64):
        return values[position_of_extreme(values, op)]
    if any(math.isnan(value) for value in values):
        return math.nan
    return {"min": min, "max": max}[op](values, key=lambda v: (float(v), math.copysign(1, v)))


def position_of_extreme(values, op):
    """Return where the first NaN or NaT is, or else the first "min" or "max"; -0 is below +0."""
    for place, value in enumerate(values):
        if value != value:
            return place
    is_time = isinstance(values[0], np.datetime64 | np.timedelta64)
    ranks = [(value, is_time or math.copysign(1, value)) for value in values]
    return ranks.index({"min": min, "max": max}[op](ranks))


def variance(values, ddof):
    """Return the exact variance of some floats, rounded once."""
    if len(values) <= ddof or not all(map(math.isfinite, values)):
        return math.nan
    exact = [Fraction(float(value)) for value in values]
    mean = sum(exact) / len(exact)
    return float(sum((value - mean) ** 2 for value in exact) / (len(exact) - ddof))


def log_sum_exp(values):
    """Return the logarithm of the sum of the exponentials, from 50 digits."""
    top = float(_extreme(values, "max"))
    if not math.isfinite(top):
        return top
    with decimal.localcontext(prec=50):
        powers = ((decimal.Decimal(float(value)) - decimal.Decimal(top)).exp() for value in values)
        return float(sum(powers).ln() + decimal.Decimal(top))


def statistic(op, positions, values, ddof=0, nan="propagate"):
    """Return what an op that only segments have gives for one, or None if that is empty."""
    kept = [(p, v) for p, v in zip(positions, values, strict=True) if nan != "skip" or v == v]
    if not kept:
        return None
    positions, values = zip(*kept, strict=True)
    return {
        "count": lambda: len(values),
        "first": lambda: values[0],
        "var": lambda: variance(values, ddof),
        "std": lambda: math.sqrt(variance(values, ddof)),
        "logsumexp": lambda: log_sum_exp(values),
        "argmin": lambda: positions[position_of_extreme(values, "min")],
        "argmax": lambda: positions[position_of_extreme(values, "max")],
    }[op]()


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
