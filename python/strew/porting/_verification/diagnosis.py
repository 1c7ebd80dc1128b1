"""Finds the rules under which a call would have given an output."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from strew._types import NumPyArray
from strew.porting._bits import same_number
from strew.porting._verification.faults import (
    LOST_UPDATE,
    addressing_faults,
    arithmetic_faults,
    liberties,
)
from strew.porting._verification.model import Batch, Model, Variant
from strew.porting._verification.sweep import Output, Sample, Tally
from strew.porting._verification.tolerance import Grade, grade

_NEIGHBOURS = 1 << 12
# The most updates of one element of which every subset is tried, by the element's size in bytes.
# With more, some subset would give almost any value.
_SUBSET_LIMITS = {1: 4, 2: 6}
_SUBSET_LIMIT = 8


def _likely_survivors(model: Model, sample: Sample, updates: NumPyArray) -> NumPyArray:
    """Return masks of what is left of many updates after the commonest kinds of loss."""
    places = np.arange(updates.size)
    masks = [places < 0, places == 0, places == places[-1]]
    masks.append(same_number(updates, np.full(updates.size, sample.got)))
    suspects = places[:64]
    if model.rules.op in ("add", "sub") and model.dtype.kind != "b":
        # Integers must wrap as they did in the kernel.
        kind = model.dtype if model.dtype.kind in "iu" else np.dtype(complex)
        terms = updates.astype(kind)
        expected, got = np.array([sample.expected, sample.got]).astype(kind)[:, None]
        missing = expected - got if model.rules.op == "add" else got - expected
        suspects = np.argsort(abs((terms - missing).astype(complex)))[:4]
        for run in (places, places[::-1]):
            lost = np.argmin(abs((np.cumsum(terms[run], dtype=kind) - missing).astype(complex)))
            masks.append(run > lost)
    return np.array([*masks, *(places != suspect for suspect in suspects)])


def _loses_updates(model: Model, samples: Iterable[Sample], is_suspected: bool) -> bool:
    """Return whether each element holds what only some of its updates give."""
    limit = _SUBSET_LIMITS.get(model.dtype.itemsize, _SUBSET_LIMIT)
    for sample in samples:
        updates = model.read_updates(sample.positions)
        if updates.size <= limit:
            masks = np.arange(2**updates.size - 1)[:, None] >> np.arange(updates.size) & 1
        elif is_suspected:
            continue
        else:
            masks = _likely_survivors(model, sample, updates)
        slots, kept = np.nonzero(masks)
        old, got = (np.full(len(masks), value) for value in (sample.old, sample.got))
        if grade(model, Batch(old, got, updates[kept], slots)).grades.min() > Grade.rounding:
            return False
    return True


class _Trials:
    """Tries variants of a call on one output."""

    def __init__(self, model: Model, output: Output, tally: Tally, is_refused: bool) -> None:
        self._model = model
        self._output = replace(output, truth=None)
        self._is_refused = is_refused
        self._limit = (
            Grade.inconclusive if is_refused or tally.counts[Grade.wrong] else Grade.identical
        )
        self._doubtful = tally.counts[Grade.inconclusive] + max(tally.counts[Grade.wrong], 1)
        first = next((sample.element for sample in tally.samples[tally.worst]), 0)
        size = output.values.size
        # Each variant is tried on the first odd element, on its neighbours, and only then on all.
        self._first = (first, min(first + 1, size))
        self._spans = (
            [(first, min(first + _NEIGHBOURS, size)), None] if size > _NEIGHBOURS else [None]
        )
        self._fits_first: dict[object, bool] = {}

    def explaining(self, variants: Iterable[Variant]) -> list[str]:
        """Return the names of those that explain the output: the closest, then the simplest."""
        found: dict[str, tuple[Grade, int]] = {}
        for variant in variants:
            if (fit := self._fit(variant)) is not None:
                rank = (fit, variant.name.count(" and "))
                found[variant.name] = min(found.get(variant.name, rank), rank)
        return sorted(found, key=found.__getitem__)

    def _fit(self, variant: Variant) -> Grade | None:
        model = self._model.varied(variant)
        # Most variants send the same updates to that element.
        key = (model.replay.pairs(*self._first)[1].tobytes(), *variant.arithmetic.items())
        if key not in self._fits_first:
            self._fits_first[key] = self._sweep(model, self._first) is not None
        if not self._fits_first[key] or (self._is_refused and model.refusal()):
            return None
        for span in self._spans:
            if (fit := self._sweep(model, span)) is None:
                break
        return fit

    def _sweep(self, model: Model, span: tuple[int, int] | None) -> Grade | None:
        try:
            tally = self._output.sweep(model, span, self._limit)
        except (TypeError, ValueError):  # The dtype has no such op or option.
            return None
        # To widen the bounds until all fits is no explanation.
        is_vague = not self._is_refused and tally.counts[Grade.inconclusive] >= self._doubtful
        return None if tally.worst > self._limit or is_vague else tally.worst


def _pairs_of_faults(model: Model) -> Iterator[Variant]:
    addressing = list(addressing_faults(model.rules))
    for first, second in product(arithmetic_faults(model.rules, model.dtype), addressing):
        yield first & second
    # An index that is out of range only shows its cut once it is no longer refused.
    for first, second in product(addressing, repeat=2):
        if "index_type" in first.addressing and "index_type" not in second.addressing:
            yield first & second


def diagnose(
    model: Model, output: Output, tally: Tally, is_refused: bool, suspects: Collection[str] | None
) -> list[str]:
    """Return the rules that explain an output that is not identical, the best first.

    Given `suspects`, rules that other outputs of the kernel have shown, it tries only those.
    """
    trials = _Trials(model, output, tally, is_refused)

    def explaining(variants: Iterable[Variant]) -> list[str]:
        return trials.explaining(v for v in variants if suspects is None or v.name in suspects)

    rules, dtype = model.rules, model.dtype
    if tally.worst != Grade.wrong and not is_refused:
        return explaining(liberties(rules, dtype))
    found = explaining([*addressing_faults(rules), *arithmetic_faults(rules, dtype)])
    may_be_lost = not (is_refused or tally.strays) and (suspects is None or LOST_UPDATE in suspects)
    if may_be_lost and _loses_updates(model, tally.samples[Grade.wrong], suspects is not None):
        found.append(LOST_UPDATE)
    if not found if suspects is None else any(" and " in name for name in suspects):
        found += explaining(_pairs_of_faults(model))
    # These explain updates that had no effect, the last two if they are ones, and seldom cause it.
    idle: tuple[str, ...] = ("minimum", "maximum")
    if all(sample.got == sample.old for sample in tally.samples[Grade.wrong]):
        idle += ("multiplied", "divided")
    return sorted(found, key=lambda name: name.startswith(idle))
