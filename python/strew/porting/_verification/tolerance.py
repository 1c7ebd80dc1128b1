"""Which values of an element another order or accumulator could give. See docs/porting.md."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

import strew
from strew._types import NumPyArray, Op
from strew.porting._bits import same_bits, same_number
from strew.porting._floats import flush, limits_of, rounds
from strew.porting._verification.model import Batch, Model

# The unit roundoff of float64, in which the bounds are worked out, and room for that work's errors.
_ROUNDOFF = 2.0**-53
_MARGIN = 1 + 2.0**-30
# The most that one step can add to a product's relative error, in units of roundoff. A real
# quotient may go through a reciprocal.
_STEP_ERRORS = {("mul", False): 1, ("div", False): 2, ("mul", True): 3, ("div", True): 8}
# Working out a bound takes about 200 bytes for each update.
_PIECE_UPDATES = 1 << 18


class Grade(IntEnum):
    """The verdict on one element. That on many is the greatest."""

    identical = 0
    rounding = 1
    inconclusive = 2
    wrong = 3


class Grading(NamedTuple):
    """For each element of a batch. `error` and `bound` are NaN where no bound was needed."""

    expected: NumPyArray
    grades: NumPyArray
    error: NumPyArray
    bound: NumPyArray


class _Interval(NamedTuple):
    centre: NumPyArray
    bound: NumPyArray
    # Where some order overflows or underflows, and could give what the output holds.
    unbounded: NumPyArray
    # For each update, whether the bound is too wide to show its loss, and whether it has an effect.
    hidden: NumPyArray
    matters: NumPyArray


def _finite(values: NumPyArray, otherwise: float) -> NumPyArray:
    return np.where(np.isfinite(values), values, otherwise)


def _exponents(values: NumPyArray) -> NumPyArray:
    """Return log2 of each size, or 0 for zeros, infinities and NaNs."""
    # The size of a finite complex number can overflow.
    return _finite(np.log2(np.minimum(abs(_finite(values, 0)), np.finfo(float).max)), 0)


def _lowest_bit(values: NumPyArray) -> NumPyArray:
    fractions, exponents = np.frexp(values)
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return np.where(digits == 0, np.inf, np.ldexp((digits & -digits).astype(float), exponents - 53))


def _product_slack(model: Model, batch: Batch) -> NumPyArray:
    """Return how far a sum can move if its updates are products that are not rounded first."""
    if not model.rules.updates_are_products:
        return np.zeros(batch.old.size)
    limits = limits_of(model.dtype)
    # The call's rounding of each product, and the kernel's.
    units = 2 * _STEP_ERRORS["mul", model.dtype.kind == "c"]
    sizes = _finite(abs(batch.updates.astype(complex)), 0)
    errors = units * (sizes * (float(limits.eps) / 2) + float(limits.smallest_subnormal))
    return np.bincount(batch.slots, errors, batch.old.size)


def _sum_interval(model: Model, batch: Batch, slack: NumPyArray) -> _Interval:
    rules, limits, slots = model.rules, limits_of(model.dtype), batch.slots
    roundoff = float(limits.eps) / 2
    additions = batch.count() + rules.include_self - 1
    centre = model.fold(batch.old, slots, batch.updates, accumulator="exact", order="serial")

    old = _finite(batch.old, 0) * rules.include_self
    terms = _finite(batch.updates, 0) * (-1 if rules.op == "sub" else 1)
    # Every partial sum lies between these two.
    gains, losses = (
        strew.scatter(
            np.maximum(old * sign, 0),
            slots,
            np.maximum(terms * sign, 0),
            "add",
            accumulator="exact",
        )
        for sign in (1, -1)
    )
    reach, mass = np.maximum(gains, losses), gains + losses
    bound = additions * roundoff * (mass + slack) + slack
    overflows = reach + bound > float(limits.max)
    weight = np.ones_like(old)
    if rules.op == "mean":
        # The count, its reciprocal and the product may each be rounded too.
        weight = model.fold(
            np.zeros_like(old), slots, np.ones_like(terms), accumulator="element", order="serial"
        )
        weight = np.where(additions < 0, 1, weight / np.maximum(batch.count(), 1))
        bound = (bound + 3 * roundoff * (mass + bound)) * (1 + roundoff) ** 2 * weight
        bound += (additions + 2) * float(limits.smallest_subnormal)
    else:
        # Multiples of one power of two add exactly for as long as the digits last.
        grain = strew.scatter(_lowest_bit(old), slots, _lowest_bit(terms), "min")
        is_exact = reach < grain * (2.0 ** (limits.nmant + 1) + 1)
        bound = np.where((is_exact | (additions <= 1)) & (slack == 0), 0, bound)
        overflows &= (additions > 1) | (slack > 0)
    bound = np.where(bound > 0, (bound + _ROUNDOFF * _finite(abs(centre), 0)) * _MARGIN, 0)
    hidden = abs(terms) <= 2 * (bound / weight)[slots]
    return _Interval(centre, bound, overflows & ~np.isfinite(batch.got), hidden, terms != 0)


def _survives_range_errors(model: Model, batch: Batch, bits: NumPyArray) -> NumPyArray:
    """Mark the real outputs that a product could be after an overflow or an underflow.

    An overflow leaves no finite number but zero, and underflows add at most `bits` to the exponent.
    """
    start = np.log2(abs(batch.old)) if model.rules.include_self else np.zeros(batch.old.size)
    op: Op = "sub" if model.rules.op == "div" else "add"
    exponent = strew.scatter(start, batch.slots, np.log2(abs(batch.updates)), op)
    is_in_reach = np.isfinite(exponent) & (np.log2(abs(batch.got)) <= exponent + bits)
    return np.asarray(is_in_reach | (batch.got == 0) | ~np.isfinite(batch.got))


def _product_interval(model: Model, batch: Batch) -> _Interval:
    rules, limits, slots = model.rules, limits_of(model.dtype), batch.slots
    is_complex = model.dtype.kind == "c"
    step_error = _STEP_ERRORS[rules.op, is_complex]
    steps = np.maximum(batch.count() + rules.include_self - 1, 0)
    steps += batch.count() * 2 * rules.updates_are_products
    has_choice = steps * step_error > 1
    centre = model.fold(batch.old, slots, batch.updates, accumulator="element", order="serial")
    growth = -np.log1p(-step_error * (float(limits.eps) / 2 + _ROUNDOFF))
    relative = np.expm1(steps * growth) * _MARGIN * has_choice

    old = _exponents(batch.old) * rules.include_self
    factors = _exponents(batch.updates)
    up, down = (
        strew.scatter(np.maximum(old * sign, 0), slots, np.maximum(factors * sign, 0), "add")
        for sign in (1, -1)
    )
    reach = up + down if rules.op == "div" else np.maximum(up, down)
    unbounded = reach + np.log2(1 + relative) > -limits.minexp - 1
    if is_complex:
        unbounded |= ~np.isfinite(centre) & ~np.isfinite(batch.got)
    else:
        bits = steps * step_error + np.log2(1 + relative)
        unbounded &= _survives_range_errors(model, batch, bits)
    hidden = abs(batch.updates - 1) <= 2 * relative[slots]
    bound = _finite(abs(centre), 0) * relative
    return _Interval(centre, bound, unbounded & has_choice, hidden, batch.updates != 1)


def _grade_by_bound(model: Model, batch: Batch, expected: NumPyArray, slack: NumPyArray) -> Grading:
    is_sum = model.rules.op in ("add", "sub", "mean")
    arrays = (batch.old, batch.got, batch.updates, expected)
    if is_sum and expected.dtype.kind == "c":
        real, imaginary = (
            _grade_by_bound(model, Batch(old, got, updates, batch.slots), wanted, slack)
            for old, got, updates, wanted in (map(np.real, arrays), map(np.imag, arrays))
        )
        return Grading(expected, *map(np.fmax, real[1:], imaginary[1:]))
    wide = complex if expected.dtype.kind == "c" else float
    old, got, updates, wanted = (array.astype(wide) for array in arrays)
    batch = Batch(old, got, updates, batch.slots)
    found = _sum_interval(model, batch, slack) if is_sum else _product_interval(model, batch)

    # With no room, the right value is the rounded one, or the true one if the call overflowed.
    error = abs(got - np.where((found.bound > 0) | ~np.isfinite(wanted), found.centre, wanted))
    is_blunt = 2 * batch.count(found.hidden & found.matters) > batch.count(found.matters)
    grades = np.where(found.unbounded, Grade.inconclusive, Grade.wrong)
    grades = np.where(error <= found.bound, Grade.rounding + is_blunt, grades)
    grades[same_number(got, wanted)] = Grade.identical
    return Grading(expected, grades, error, found.bound)


def _grade_choices(model: Model, batch: Batch, expected: NumPyArray) -> NumPyArray:
    """Grade what `set`, `min` and `max` chose, or what integers came to."""
    rules = model.rules
    is_possible = np.zeros(expected.size, bool)
    if rules.op == "set":
        is_possible = batch.count(same_bits(batch.updates, batch.got[batch.slots])) > 0
    elif rounds(model.dtype):
        is_possible = batch.got == expected  # zeros of either sign
        if rules.replaces_stored_nan and rules.nan == "propagate":
            # A NaN wipes out all that came before it.
            is_update = batch.count(same_number(batch.updates, batch.got[batch.slots])) > 0
            is_possible |= is_update & (batch.count(batch.updates != batch.updates) > 0)
    return np.where(is_possible, Grade.rounding, Grade.wrong)


def _in_pieces(batch: Batch, chosen: NumPyArray) -> Iterator[NumPyArray]:
    """Cut a mask of elements into masks that each have a bounded number of updates."""
    if chosen.any():
        pieces = np.cumsum(batch.count() * chosen) // _PIECE_UPDATES
        yield from (chosen & (pieces == piece) for piece in np.unique(pieces[chosen]))


def grade(model: Model, batch: Batch) -> Grading:
    """Compare what a kernel left in some elements with what the model gives."""
    rules = model.rules
    if rules.flushes_subnormals:
        batch = Batch(flush(batch.old), flush(batch.got), flush(batch.updates), batch.slots)
    expected = model.fold(batch.old, batch.slots, batch.updates)
    if rules.flushes_subnormals:
        expected = flush(expected)
    keeps_payloads = rules.op == "set" and not rules.ignores_nan_payloads
    differs = ~(same_bits if keeps_payloads else same_number)(expected, batch.got)
    if rules.ignores_sign_of_zero:
        differs &= ~same_number(*(a + np.zeros_like(a) for a in (expected, batch.got)))
    grades = np.zeros(expected.size, np.int8)
    error, bound = np.full((2, expected.size), np.nan)
    for chosen in _in_pieces(batch, differs):
        piece, wanted = batch.only(chosen), expected[chosen]
        if rules.op in ("set", "min", "max") or not rounds(model.dtype):
            grades[chosen] = _grade_choices(model, piece, wanted)
        else:
            _, grades[chosen], error[chosen], bound[chosen] = _grade_by_bound(
                model, piece, wanted, _product_slack(model, piece)
            )
    return Grading(expected, grades, error, bound)
