"""Finds the rules under which a call would have given an output."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import product

from strew.porting._bits import digest
from strew.porting._verification.faults import (
    LOST_UPDATE,
    addressing_faults,
    arithmetic_faults,
    harmless_variants,
)
from strew.porting._verification.lost_updates import loses_updates
from strew.porting._verification.model import Model, Variant
from strew.porting._verification.routing import RoutedBatch, Routing
from strew.porting._verification.sweep import Output, Tally
from strew.porting._verification.tolerance import Grade

_NEIGHBOURS = 1 << 12


class _Trials:
    """Tries variants of a call on one output."""

    def __init__(self, model: Model, output: Output, tally: Tally, is_refused: bool) -> None:
        self._model = model
        self._output = replace(output, reference=None)
        self._is_refused = is_refused
        self._limit = (
            Grade.inconclusive if is_refused or tally.counts[Grade.wrong] else Grade.identical
        )
        self._doubtful = tally.counts[Grade.inconclusive] + max(tally.counts[Grade.wrong], 1)
        first = next((sample.element for sample in tally.samples[tally.worst]), 0)
        size = output.values.size
        # A variant is tried on the first differing element, its neighbours, and only then on all.
        self._first = (first, min(first + 1, size))
        self._neighbours = (first, min(first + _NEIGHBOURS, size)) if size > _NEIGHBOURS else None
        # Most variants send that element the same updates, and share a trial through their digest.
        self._digests: dict[Routing, str] = {}
        self._first_batches: dict[str, list[RoutedBatch]] = {}
        self._first_fits: dict[object, Grade | None] = {}
        self._fits: dict[object, Grade | None] = {}

    def explaining(self, variants: Iterable[Variant]) -> list[str]:
        """Return the names of the variants that explain the output: closest, then simplest."""
        found: dict[str, tuple[Grade, int]] = {}
        for variant in variants:
            if (fit := self._fit(variant)) is not None:
                rank = (fit, variant.name.count(" and "))
                found[variant.name] = min(found.get(variant.name, rank), rank)
        return sorted(found, key=found.__getitem__)

    def _fit(self, variant: Variant) -> Grade | None:
        model = self._model.varied(variant)
        arithmetic = tuple(variant.arithmetic.items())
        key = (self._digest_of_first(model.routing), arithmetic)
        if key not in self._first_fits:
            self._first_fits[key] = self._sweep(model, self._first_batches[key[0]])
        if self._first_fits[key] is None or (self._is_refused and model.refusal()):
            return None
        if self._output.values.size <= 1:
            return self._first_fits[key]
        if (model.routing, arithmetic) not in self._fits:
            self._fits[model.routing, arithmetic] = self._fit_of_all(model)
        return self._fits[model.routing, arithmetic]

    def _digest_of_first(self, routing: Routing) -> str:
        if routing not in self._digests:
            [batch] = routing.batches(*self._first)
            self._digests[routing] = digest(batch.updates)
            self._first_batches.setdefault(self._digests[routing], [batch])
        return self._digests[routing]

    def _fit_of_all(self, model: Model) -> Grade | None:
        near = self._neighbours
        if near and self._sweep(model, model.routing.batches(*near)) is None:
            return None
        return self._sweep(model, None)

    def _sweep(self, model: Model, batches: Iterable[RoutedBatch] | None) -> Grade | None:
        try:
            tally = self._output.sweep(model, batches, self._limit)
        except (TypeError, ValueError):  # The dtype has no such op or option.
            return None
        # A variant that only turns the wrong elements inconclusive explains nothing.
        is_vague = not self._is_refused and tally.counts[Grade.inconclusive] >= self._doubtful
        return None if tally.worst > self._limit or is_vague else tally.worst


def _pairs_of_faults(model: Model) -> Iterator[Variant]:
    addressing = list(addressing_faults(model.rules))
    for first, second in product(arithmetic_faults(model.rules, model.dtype), addressing):
        yield first & second
    # A truncated index may show only together with another rule for indices out of range.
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
        return explaining(harmless_variants(rules, dtype))
    found = explaining([*addressing_faults(rules), *arithmetic_faults(rules, dtype)])
    is_tried = suspects is None or LOST_UPDATE in suspects
    may_be_lost = is_tried and not (is_refused or tally.wrong_unreached)
    if may_be_lost and loses_updates(model, tally.samples[Grade.wrong], suspects is not None):
        found.append(LOST_UPDATE)
    if not found if suspects is None else any(" and " in name for name in suspects):
        found += explaining(_pairs_of_faults(model))
    # These rules fit updates that had no effect, but are seldom the cause, so they come last.
    # A product fits if the updates are ones.
    idle: tuple[str, ...] = ("minimum", "maximum")
    if all(sample.got == sample.old for sample in tally.samples[Grade.wrong]):
        idle += ("multiplied", "divided")
    return sorted(found, key=lambda name: name.startswith(idle))
