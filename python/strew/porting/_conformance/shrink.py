"""Shrinks a failing case to a smaller and plainer one that fails in the same way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from strew._types import NumPyArray
from strew.porting._conformance.case import Case, Labels
from strew.porting._conformance.judge import Judgement
from strew.porting._verification.verdicts import Verification

_MOST_TRIALS = 300


def _keeping(case: Case, label: str, kept: Sequence[int]) -> Case:
    def cut(array: NumPyArray, labels: Labels) -> NumPyArray:
        return array.take(np.array(kept, int), labels.index(label)) if label in labels else array

    x, index, updates = case._labels
    case = case._with_indices([cut(array, index) for array in case.index_arrays])
    return replace(case, x=cut(case.x, x), updates=cut(case.updates, updates))


def _cuts(extent: int) -> Iterator[Sequence[int]]:
    """Yield choices of the positions to keep along an axis, the fewest first."""
    places = range(extent)
    sizes = sorted({1, 2, extent // 2, extent - extent // 4, extent - 1} & set(range(1, extent)))
    for size in sizes:
        yield places[:size]
        yield places[-size:]
    if extent <= 8:
        yield from ([*places[:i], *places[i + 1 :]] for i in places[1:-1])


def smaller(case: Case, verification: Verification | None) -> Iterator[Case]:
    """Yield cases with less in them, beginning with the updates that reach a wrong element."""
    x, index, updates = case._labels
    elements = () if verification is None else verification.elements
    reaching = elements[0].updates if elements else ()
    if reaching and len(reaching[0].position) == len(updates):
        focused = case
        for axis, label in enumerate(updates):
            focused = _keeping(focused, label, sorted({each.position[axis] for each in reaching}))
        if focused.updates.size < case.updates.size:
            yield focused
    shapes = case.updates.shape + case.index_arrays[0].shape + case.x.shape
    for label, extent in dict(zip(updates + index + x, shapes, strict=True)).items():
        if label:
            yield from (_keeping(case, label, kept) for kept in _cuts(extent))


def _plainer(case: Case) -> list[Case]:
    """Return the case with values that are easy to read: 10, 11, ... in x, 1, 2, ... as updates."""

    def counting(like: NumPyArray, start: int) -> NumPyArray:
        return np.arange(start, start + like.size).astype(like.dtype).reshape(like.shape)

    x, updates = counting(case.x, 10), counting(case.updates, 1)
    return [replace(case, x=x, updates=updates), replace(case, x=x), replace(case, updates=updates)]


def shrink(failure: Judgement, retry: Callable[[Case], Judgement | None]) -> Judgement:
    """Return the smallest failure found. `retry` runs a case, and gives None unless it fails."""
    trials, verification = 0, failure.verification
    while trials < _MOST_TRIALS:
        for candidate in smaller(failure.case, verification):
            trials += 1
            if found := retry(candidate):
                failure, verification = found, None
                break
        else:
            break
    if failure.case.layout != "dense":
        failure = retry(replace(failure.case, layout="dense")) or failure
    return next(filter(None, map(retry, _plainer(failure.case))), failure)
