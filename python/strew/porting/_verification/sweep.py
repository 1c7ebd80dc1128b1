"""Grades every element of an output in one pass, in bounded memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from strew._types import NumPyArray
from strew.porting._bits import same_bits, same_number
from strew.porting._floats import agree_in_half_digits, rounds
from strew.porting._verification.model import Batch, Model
from strew.porting._verification.routing import RoutedBatch
from strew.porting._verification.tolerance import Grade, grade

CHUNK_BYTES = 1 << 23
# How many elements of each grade are remembered.
_SAMPLES = 24

Progress: TypeAlias = Callable[[int, int], None]
"""Is called with the number of elements that are done, and the total."""


class Sample(NamedTuple):
    """An element that is not identical. `updates` are all that reach it, in order."""

    element: int
    old: np.generic | None
    expected: np.generic
    got: np.generic
    updates: NumPyArray
    error: float = np.nan
    bound: float = np.nan


@dataclass
class Tally:
    """What a pass found: for each grade, the number of elements and the first of them."""

    counts: list[int] = field(default_factory=lambda: [0] * len(Grade))
    samples: list[list[Sample]] = field(default_factory=lambda: [[] for _ in Grade])
    # Wrong elements that no update reaches.
    wrong_unreached: int = 0
    # Inconclusive elements whose value the scatter alone does not give.
    unmodelled: int = 0
    # Whether the function does arithmetic on any float that its scatter gave.
    is_postprocessed: bool = False
    largest_error: float = 0.0
    largest_bound: float = 0.0

    @property
    def worst(self) -> Grade:
        """The greatest grade of any element."""
        return max((each for each in Grade if self.counts[each]), default=Grade.identical)

    def add(
        self, found: Grade, mask: NumPyArray, offset: int, sample: Callable[[int], Sample]
    ) -> int:
        """Count the elements of a mask, none of which lies before `offset`, and return how many."""
        count = int(np.count_nonzero(mask))
        self.counts[found] += count
        samples = self.samples[found]
        if count and (len(samples) < _SAMPLES or offset < samples[-1].element):
            samples += map(sample, np.flatnonzero(mask)[:_SAMPLES].tolist())
            samples.sort(key=lambda each: each.element)
            del samples[_SAMPLES:]
        return count


@dataclass(frozen=True)
class Output:
    """A kernel's result as a flat array, whose elements are numbered as in the `Model`."""

    values: NumPyArray
    # The function's own result, unless that is too large to be made.
    reference: NumPyArray | None = None
    # Where `reference` is a stored result, and differs from the function's own.
    stored_differs: NumPyArray | None = None
    progress: Progress | None = None
    # The function does arithmetic after its scatter, which another kernel may round otherwise.
    is_postprocessed: bool = False

    def sweep(
        self, model: Model, batches: Iterable[RoutedBatch] | None = None, limit: Grade = Grade.wrong
    ) -> Tally:
        """Grade some batches of elements, by default all. Stops early at a grade above `limit`."""
        tally = Tally()
        chosen = batches or model.routing.batches(0, self.values.size)
        for begin, end, reached, slots, updates in chosen:
            old, got = np.empty((2, reached.size), model.dtype)
            chunk = CHUNK_BYTES // model.dtype.itemsize
            for low in range(begin, end, chunk):
                high = min(low + chunk, end)
                part = slice(*np.searchsorted(reached, (low, high)))
                x, inside = model.read_x(low, high), reached[part] - low
                old[part], got[part] = x[inside], self.values[low:high][inside]
                self._compare_unreached(model, x, low, inside, tally)
                model.routing.release_pages()
                if tally.worst > limit:
                    return tally
                if self.progress and not batches:
                    self.progress(high, self.values.size)
            self._grade_reached(model, Batch(old, got, updates, slots), reached, tally, limit)
            del old, got, reached, slots, updates  # Free them before the next batch is loaded.
            if tally.worst > limit:
                break
        return tally

    def _postprocessed(self, modelled: NumPyArray, elements: slice | NumPyArray) -> NumPyArray:
        """Return True for the floats that the function changes after its scatter."""
        assert self.reference is not None
        if not rounds(modelled.dtype):
            return np.zeros(modelled.size, bool)
        reference = self.reference[elements]
        # A zero is what such functions fill in for an empty group.
        postprocessed = ~same_number(modelled, reference) & (reference != 0)
        if self.stored_differs is not None:
            postprocessed &= ~self.stored_differs[elements]
        return np.asarray(postprocessed)

    def _compare_unreached(
        self, model: Model, x: NumPyArray, low: int, reached: NumPyArray, tally: Tally
    ) -> None:
        got = self.values[low : low + x.size]
        expected = x if self.reference is None else self.reference[low : low + x.size]
        differs = ~(same_number if model.rules.ignores_nan_payloads else same_bits)(expected, got)
        differs[reached] = False

        def sample(i: int) -> Sample:
            return Sample(low + i, x[i], expected[i], got[i], np.empty(0, x.dtype))

        if self.reference is not None:
            postprocessed = self._postprocessed(x, slice(low, low + x.size))
            postprocessed[reached] = False
            tally.is_postprocessed |= bool(postprocessed.any())
        if self.is_postprocessed:
            is_near = differs & agree_in_half_digits(expected, got)
            tally.unmodelled += tally.add(Grade.inconclusive, is_near, low, sample)
            differs &= ~is_near
        tally.wrong_unreached += tally.add(Grade.wrong, differs, low, sample)

    def _grade_reached(
        self, model: Model, batch: Batch, reached: NumPyArray, tally: Tally, limit: Grade
    ) -> None:
        expected, grades, error, bound = grade(model, batch, limit)
        if self.reference is not None:
            # A function of several sub-calls may go on to change what its scatter gave.
            modelled, expected = expected, self.reference[reached]
            changed = ~same_number(modelled, expected)
            tally.is_postprocessed |= bool(self._postprocessed(modelled, reached).any())
            is_inexact = rounds(model.dtype) and not model.rules.only_selects
            grades[changed] = Grade.inconclusive if is_inexact else Grade.wrong
            if self.is_postprocessed:
                is_near = (grades == Grade.wrong) & agree_in_half_digits(expected, batch.got)
                grades[is_near] = Grade.inconclusive
                tally.unmodelled += int(np.count_nonzero(is_near))
            if self.stored_differs is not None:
                grades[changed & self.stored_differs[reached]] = Grade.wrong
            grades[changed & same_number(batch.got, expected)] = Grade.identical
            error[changed] = bound[changed] = np.nan
            tally.unmodelled += int(np.count_nonzero(grades[changed] == Grade.inconclusive))
        if not grades.any():
            return

        def sample(i: int) -> Sample:
            values = batch.old[i], expected[i], batch.got[i]
            return Sample(int(reached[i]), *values, batch.updates_of(i), error[i], bound[i])

        for found in (Grade.rounding, Grade.inconclusive, Grade.wrong):
            tally.add(found, grades == found, reached[0], sample)
        within = (grades != Grade.identical) & (error <= bound)
        tally.largest_error = float(error[within].max(initial=tally.largest_error))
        tally.largest_bound = float(bound[within].max(initial=tally.largest_bound))

    def compare(self, found: Grade, keeps_payloads: bool = False) -> Tally:
        """Give the grade `found` to every element that differs from `reference`, with no model."""
        reference, got, tally = self.reference, self.values, Tally()
        assert reference is not None
        differs = ~(same_bits if keeps_payloads else same_number)(reference, got)
        is_wrong = differs & (False if self.stored_differs is None else self.stored_differs)

        def sample(i: int) -> Sample:
            return Sample(i, None, reference[i], got[i], np.empty(0, got.dtype))

        tally.add(found, differs & ~is_wrong, 0, sample)
        tally.add(Grade.wrong, is_wrong, 0, sample)
        tally.unmodelled = tally.counts[Grade.inconclusive]
        return tally
