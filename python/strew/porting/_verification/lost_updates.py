"""Tells whether a wrong element is what a subset of its updates would give."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from strew._types import DType, NumPyArray
from strew.porting._bits import same_number
from strew.porting._floats import rounds
from strew.porting._verification import spill
from strew.porting._verification.model import Batch, Model
from strew.porting._verification.sweep import Sample
from strew.porting._verification.tolerance import Grade, grade

# The most updates of one element of which every subset is tried, by the element's size in bytes.
# With more, some subset would give almost any value.
_SUBSET_LIMITS = {1: 4, 2: 6}
_SUBSET_LIMIT = 8
# With more updates, single ones are left out in turn: the `_LIKELIEST`, and up to `_FIRST` from
# the start, as long as those trials together hold at most `_MOST_TRIED` updates.
_LIKELIEST = 4
_FIRST = 64
_MOST_TRIED = 1 << 18


def _nearest(parts: Iterable[NumPyArray], wanted: NumPyArray, count: int) -> list[int]:
    """Return the positions, in the concatenated parts, of the values nearest to `wanted`."""
    places, distances, done = np.empty(0, int), np.empty(0), 0
    for part in parts:
        own = abs((part - wanted).astype(complex))
        best = np.argpartition(own, min(count, own.size) - 1)[:count]
        places, distances = np.append(places, best + done), np.append(distances, own[best])
        done += part.size
    return list(places[np.argsort(distances, kind="stable")[:count]])


def _running_sums(parts: Iterable[NumPyArray]) -> Iterator[NumPyArray]:
    carried: NumPyArray | int = 0
    for part in parts:
        sums = np.cumsum(part, dtype=part.dtype) + carried
        carried = sums[-1:]
        yield sums


def _missing_update(model: Model, sample: Sample, compute_dtype: DType) -> NumPyArray | None:
    """Return the update whose loss would turn the expected value into the output, if known."""
    op = model.rules.op
    expected, got = np.array([sample.expected, sample.got]).astype(compute_dtype)[:, None]
    if op in ("add", "sub"):
        return np.asarray(expected - got if op == "add" else got - expected)
    if op in ("mul", "div") and rounds(model.dtype):
        return np.asarray(expected / got if op == "mul" else got / expected)
    if op == "mean" and rounds(model.dtype):
        return np.asarray(got + (expected - got) * (sample.updates.size + model.rules.include_self))
    return None


def _likely_survivors(model: Model, sample: Sample) -> Iterator[NumPyArray]:
    """Yield the updates that would be left after each of the commonest kinds of loss."""
    updates, dtype = sample.updates, model.dtype
    yield from (updates[:0], updates[:1], updates[-1:])
    parts = spill.parts_of(updates)
    yield spill.joined((a[same_number(a, np.full(a.size, sample.got))] for a in parts), dtype)
    # Integers must wrap as they did in the kernel.
    compute_dtype = dtype if dtype.kind in "iu" else np.dtype(complex)

    def terms(values: NumPyArray) -> Iterator[NumPyArray]:
        return (part.astype(compute_dtype) for part in spill.parts_of(values))

    is_number = dtype.kind in "iu" or rounds(dtype)
    missing = _missing_update(model, sample, compute_dtype) if is_number else None
    suspects = [] if missing is None else _nearest(terms(updates), missing, _LIKELIEST)
    if missing is not None and model.rules.op in ("add", "sub"):
        for direction in (1, -1):
            [last_lost] = _nearest(_running_sums(terms(updates[::direction])), missing, 1)
            yield updates[::direction][last_lost + 1 :][::direction]
    else:
        suspects += range(min(_FIRST, _MOST_TRIED // updates.size, updates.size))
    for suspect in suspects:
        before, after = spill.parts_of(updates[:suspect]), spill.parts_of(updates[suspect + 1 :])
        yield spill.joined(chain(before, after), dtype)


def _trials(model: Model, sample: Sample, tries_all: bool) -> Iterator[Batch]:
    """Yield batches of copies of the element, each copy with a subset of its updates."""
    updates = sample.updates
    if not tries_all:
        old, got = np.array([[sample.old], [sample.got]], model.dtype)
        return (Batch.of_one(old, got, kept) for kept in _likely_survivors(model, sample))
    masks = np.arange(2**updates.size - 1)[:, None] >> np.arange(updates.size) & 1
    slots, kept = np.nonzero(masks)
    old, got = (np.full(len(masks), value) for value in (sample.old, sample.got))
    return iter([Batch(old, got, updates[kept], slots)])


def loses_updates(model: Model, samples: Iterable[Sample], is_suspected: bool) -> bool:
    """Return whether each sampled element is what a proper subset of its updates gives."""
    limit = _SUBSET_LIMITS.get(model.dtype.itemsize, _SUBSET_LIMIT)
    for reached in samples:
        old, got = np.array([[reached.old], [reached.got]], model.dtype)
        batch = model.without_skipped_nans(Batch.of_one(old, got, reached.updates))
        if not batch.updates.size:
            return False
        sample = reached._replace(updates=batch.updates)
        has_few = sample.updates.size <= limit
        if has_few or not is_suspected:
            gradings = (grade(model, trial) for trial in _trials(model, sample, has_few))
            if all(found.grades.min() > Grade.rounding for found in gradings):
                return False
    return True
