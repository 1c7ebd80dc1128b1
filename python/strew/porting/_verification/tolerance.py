"""Which values of an element another order or accumulator could give. `verify` has the bounds."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

import strew
from strew._types import NumPyArray
from strew.porting._bits import same_bits, same_number
from strew.porting._floats import finfo, flush, rounds
from strew.porting._verification.model import Batch, Model

# The unit roundoff of float64, in which the bounds are worked out, and room for that work's errors.
_ROUNDOFF = 2.0**-53
_MARGIN = 1 + 2.0**-30
# The most that one operation can add to a product's relative error, in units of roundoff. A real
# quotient may go through a reciprocal.
_OPERATION_ERRORS = {("mul", False): 1, ("div", False): 2, ("mul", True): 3, ("div", True): 8}


class Grade(IntEnum):
    """The verdict on one element. The verdict on many is the greatest of theirs."""

    identical = 0
    rounding = 1
    inconclusive = 2
    wrong = 3


class Grading(NamedTuple):
    """Arrays with an entry for each element. `error` and `bound` are NaN if none was needed."""

    expected: NumPyArray
    grades: NumPyArray
    error: NumPyArray
    bound: NumPyArray


class _Interval(NamedTuple):
    centre: NumPyArray
    bound: NumPyArray
    # Where some order overflows or underflows, and could give what the output holds.
    unbounded: NumPyArray
    # The op's identity, and how far from the identity an update must be for its loss to show.
    neutral: int
    least_visible: NumPyArray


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
    limits = finfo(model.dtype)
    # The call's rounding of each product, and the kernel's.
    units = 2 * _OPERATION_ERRORS["mul", model.dtype.kind == "c"]
    sizes = batch.total(
        lambda _, updates: _finite(abs(updates.astype(complex)), 0) * (float(limits.eps) / 2)
    )
    return np.asarray(units * (sizes + batch.count() * float(limits.smallest_subnormal)))


def _gains_and_losses(
    batch: Batch, start: NumPyArray, term: Callable[[NumPyArray], NumPyArray]
) -> tuple[NumPyArray, NumPyArray]:
    """Return the absolute sums of each element's positive terms and of its negative terms."""
    gains, losses = np.maximum(start, 0), np.maximum(-start, 0)
    for slots, updates in batch.parts():
        terms = term(updates)
        gains += np.bincount(slots, np.maximum(terms, 0), start.size)
        losses -= np.bincount(slots, np.minimum(terms, 0), start.size)
    return gains, losses


def _sum_interval(model: Model, batch: Batch, slack: NumPyArray) -> _Interval:
    rules, limits, slots = model.rules, finfo(model.dtype), batch.slots
    roundoff = float(limits.eps) / 2
    counts = batch.count()
    additions = counts + rules.include_self - 1
    centre = model.fold(batch.old, slots, batch.updates, accumulator="exact", order="serial")

    old = _finite(batch.old, 0) * rules.include_self
    sign = -1 if rules.op == "sub" else 1
    # Every partial sum lies between these two.
    gains, losses = _gains_and_losses(batch, old, lambda updates: _finite(updates, 0) * sign)
    reach, mass = np.maximum(gains, losses), gains + losses
    bound = additions * roundoff * (mass + slack) + slack
    overflows = reach + bound > float(limits.max)
    weight = np.ones_like(old)
    if rules.op == "mean":
        # The count, its reciprocal and the product may each be rounded too.
        ones = np.broadcast_to(1.0, slots.shape)
        weight = model.fold(np.zeros_like(old), slots, ones, accumulator="element", order="serial")
        weight = np.where(additions < 0, 1, weight / np.maximum(counts, 1))
        bound = (bound + 3 * roundoff * (mass + bound)) * (1 + roundoff) ** 2 * weight
        bound += (additions + 2) * float(limits.smallest_subnormal)
        bound = np.where(counts == 0, 0, bound)
    else:
        # Multiples of one power of two add exactly while every partial sum fits the significand.
        quantum, digits = _lowest_bit(old), 2.0 ** (limits.nmant + 1) + 1
        for part, updates in batch.parts():
            if not (reach < quantum * digits).any():
                break
            strew.scatter(quantum, part, _lowest_bit(_finite(updates, 0)), "min", out=quantum)
        is_exact = reach < quantum * digits
        bound = np.where((is_exact | (additions <= 1)) & (slack == 0), 0, bound)
        overflows &= (additions > 1) | (slack > 0)
    bound = np.where(bound > 0, (bound + _ROUNDOFF * _finite(abs(centre), 0)) * _MARGIN, 0)
    return _Interval(centre, bound, overflows & ~np.isfinite(batch.got), 0, 2 * bound / weight)


def _survives_range_errors(model: Model, batch: Batch, bits: NumPyArray) -> NumPyArray:
    """Mark the real outputs that a product could be after an overflow or an underflow.

    An overflow leaves no finite number but zero, and underflows add at most `bits` to the exponent.
    """
    start = np.log2(abs(batch.old)) if model.rules.include_self else np.zeros(batch.old.size)
    sign = -1 if model.rules.op == "div" else 1
    exponent = start + sign * batch.total(lambda _, updates: np.log2(abs(updates)))
    is_in_reach = np.isfinite(exponent) & (np.log2(abs(batch.got)) <= exponent + bits)
    return np.asarray(is_in_reach | (batch.got == 0) | ~np.isfinite(batch.got))


def _product_interval(model: Model, batch: Batch) -> _Interval:
    rules, limits, slots = model.rules, finfo(model.dtype), batch.slots
    is_complex = model.dtype.kind == "c"
    operation_error = _OPERATION_ERRORS[rules.op, is_complex]
    operations = np.maximum(batch.count() + rules.include_self - 1, 0)
    operations += batch.count() * 2 * rules.updates_are_products
    has_choice = operations * operation_error > 1
    centre = model.fold(batch.old, slots, batch.updates, accumulator="element", order="serial")
    growth = -np.log1p(-operation_error * (float(limits.eps) / 2 + _ROUNDOFF))
    relative = np.expm1(operations * growth) * _MARGIN * has_choice

    old = _exponents(batch.old) * rules.include_self
    up, down = _gains_and_losses(batch, old, _exponents)
    reach = up + down if rules.op == "div" else np.maximum(up, down)
    unbounded = reach + np.log2(1 + relative) > -limits.minexp - 1
    if is_complex:
        unbounded |= ~np.isfinite(centre) & ~np.isfinite(batch.got)
    else:
        bits = operations * operation_error + np.log2(1 + relative)
        unbounded &= _survives_range_errors(model, batch, bits)
    bound = _finite(abs(centre), 0) * relative
    return _Interval(centre, bound, unbounded & has_choice, 1, 2 * relative)


def _could_hide_a_loss(batch: Batch, found: _Interval) -> NumPyArray:
    """Return True where over half of an element's effective updates could be lost unseen."""

    def vote(slots: NumPyArray, updates: NumPyArray) -> NumPyArray:
        effects = abs(updates - found.neutral)
        if found.neutral == 0:
            effects = _finite(effects, 0)
        return np.where(effects == 0, 0, np.where(effects <= found.least_visible[slots], 1, -1))

    return np.asarray(batch.total(vote) > 0)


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
    batch = batch.converted(lambda values: values.astype(wide, copy=False))
    got, wanted = batch.got, expected.astype(wide)
    found = _sum_interval(model, batch, slack) if is_sum else _product_interval(model, batch)

    # Under a bound of 0 the right value is the rounded one, or the true one if the call overflowed.
    error = abs(got - np.where((found.bound > 0) | ~np.isfinite(wanted), found.centre, wanted))
    is_within = error <= found.bound
    could_hide_a_loss = is_within.any() and _could_hide_a_loss(batch, found)
    grades = np.where(found.unbounded, Grade.inconclusive, Grade.wrong)
    grades = np.where(is_within, Grade.rounding + could_hide_a_loss, grades)
    grades[same_number(got, wanted)] = Grade.identical
    return Grading(expected, grades, error, found.bound)


def _grade_choices(model: Model, batch: Batch, expected: NumPyArray) -> NumPyArray:
    """Grade differing elements that have no error bound: integers, `set`, `min` and `max`."""
    rules = model.rules
    is_possible = np.zeros(expected.size, bool)
    if rules.op == "set":
        is_possible = batch.total(lambda slots, updates: same_bits(updates, batch.got[slots])) > 0
    elif rounds(model.dtype):
        is_possible = batch.got == expected  # zeros of either sign
        if rules.replaces_stored_nan and rules.nan == "propagate":
            # A NaN wipes out all that came before it.
            matches = batch.total(lambda slots, updates: same_number(updates, batch.got[slots]))
            is_possible |= (matches > 0) & (batch.total(lambda _, updates: updates != updates) > 0)
    return np.where(is_possible, Grade.rounding, Grade.wrong)


def grade(model: Model, batch: Batch, limit: Grade = Grade.wrong) -> Grading:
    """Compare what a kernel left in some elements with what the model gives.

    Once an element is found to be above `limit`, the others that differ are simply called wrong.
    """
    rules = model.rules
    if rules.flushes_subnormals:
        batch = batch.converted(flush)
    if rules.zeroes_nan:
        zeroed = batch.converted(lambda a: np.where(np.isnan(a), np.zeros((), a.dtype), a))
        batch = Batch(batch.old, batch.got, zeroed.updates, batch.slots)
    expected = model.fold(batch.old, batch.slots, batch.updates)
    if rules.flushes_subnormals:
        expected = flush(expected)
    keeps_payloads = rules.op == "set" and not rules.ignores_nan_payloads
    differs = ~(same_bits if keeps_payloads else same_number)(expected, batch.got)
    if rules.ignores_sign_of_zero:
        differs &= ~same_number(*(a + np.zeros_like(a) for a in (expected, batch.got)))
    grades = differs * np.int8(Grade.wrong)
    error, bound = np.full((2, expected.size), np.nan)
    for chosen, reaching in batch.pieces(differs) if limit > Grade.identical else ():
        piece, wanted = model.without_skipped_nans(reaching), expected[chosen]
        if rules.only_selects or not rounds(model.dtype):
            grades[chosen] = _grade_choices(model, piece, wanted)
        else:
            _, grades[chosen], error[chosen], bound[chosen] = _grade_by_bound(
                model, piece, wanted, _product_slack(model, piece)
            )
        if grades[chosen].max() > limit:
            break
    return Grading(expected, grades, error, bound)
