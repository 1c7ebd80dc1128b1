"""Smaller and plainer cases that may fail as a given one does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from strew._types import NumPyArray
from strew.porting._conformance.case import Case, Labels
from strew.porting._verification.verdicts import Element

_MOST_TRIALS = 300


def size_of(case: Case) -> int:
    """Return a key by which the easiest case to read comes first."""
    arrays = (case.x, case.updates, *case.index_arrays)
    return sum(array.size + 4 * array.ndim for array in arrays)


def _keeping(case: Case, label: str, kept: Sequence[int]) -> Case:
    def cut(array: NumPyArray, labels: Labels) -> NumPyArray:
        return array.take(np.array(kept, int), labels.index(label)) if label in labels else array

    x, index, updates = case._labels
    case = case._with_indices([cut(array, index) for array in case.index_arrays])
    return replace(case, x=cut(case.x, x), updates=cut(case.updates, updates))


def _cuts(extent: int) -> Iterator[Sequence[int]]:
    """Yield what to keep of an axis, the least first."""
    places = range(extent)
    sizes = sorted({1, 2, extent // 2, extent - extent // 4, extent - 1} & set(range(1, extent)))
    for size in sizes:
        yield places[:size]
        yield places[-size:]
    if extent <= 8:
        yield from ([*places[:i], *places[i + 1 :]] for i in places[1:-1])


def smaller(case: Case, wrong_element: Element | None) -> Iterator[Case]:
    """Yield cases with less in them, beginning with the updates that reach a wrong element."""
    x, index, updates = case._labels
    if (
        wrong_element
        and wrong_element.updates
        and len(wrong_element.updates[0].position) == len(updates)
    ):
        focused = case
        for axis, label in enumerate(updates):
            kept = sorted({update.position[axis] for update in wrong_element.updates})
            focused = _keeping(focused, label, kept)
        if focused.updates.size < case.updates.size:
            yield focused
    shapes = case.updates.shape + case.index_arrays[0].shape + case.x.shape
    for label, extent in dict(zip(updates + index + x, shapes, strict=True)).items():
        if label:
            yield from (_keeping(case, label, kept) for kept in _cuts(extent))


def _plainer(case: Case) -> Iterator[Case]:
    def counting(like: NumPyArray, start: int) -> NumPyArray:
        return np.arange(start, start + like.size).astype(like.dtype).reshape(like.shape)

    x, updates = counting(case.x, 10), counting(case.updates, 1)
    yield from (
        replace(case, x=x, updates=updates),
        replace(case, x=x),
        replace(case, updates=updates),
    )


def shrink(case: Case, wrong_element: Element | None, fails: Callable[[Case], bool]) -> Case:
    """Return the smallest case that `fails` could be made to accept."""
    trials = 0
    while trials < _MOST_TRIALS:
        for candidate in smaller(case, wrong_element):
            trials += 1
            if fails(candidate):
                case, wrong_element = candidate, None
                break
        else:
            break
    plain = replace(case, layout="dense")
    case = plain if case.layout != "dense" and fails(plain) else case
    return next(filter(fails, _plainer(case)), case)
