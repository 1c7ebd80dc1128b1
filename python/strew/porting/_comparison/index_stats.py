"""Counts a scatter's duplicate, overlapping, negative and out-of-range indices."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from strew._types import NumPyArray, Shape
from strew.porting._comparison.call_templates import Semantics, Template
from strew.porting._comparison.scatter import Scatter

_Treatment = Callable[[Template, Semantics, Scatter], str]
_OUT_OF_RANGE = {
    "error": "refused",
    "drop": "skipped",
    "crop": "cropped",
    "clamp": "clamped",
    "periodic": "wrapped around",
}


@dataclass(frozen=True, slots=True)
class UpdateGroup:
    """The updates of one kind, such as those with a negative index.

    Attributes:
        count: How many there are.
        first: The row-major position of the first, if there is one.
        treatments: Each way to treat these updates, with the operators that do so, as in
            `{"skipped": ("jax.at.add",)}`. With several entries, the operators disagree on them.
    """

    count: int
    first: int | None
    treatments: dict[str, tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class IndexStats:
    """The indices of a scatter. Destinations are counted as if a negative index were from the end.

    Attributes:
        updates: The number of index positions.
        duplicates: Updates with exactly the destination of an earlier one.
        overlaps: Other updates whose window shares elements with an earlier one's.
        negative: Updates with a negative component.
        out_of_range: Updates that do not fit, even counted from the end.
        hottest: The coordinates of the slice that most updates reach, if any reaches one.
        hottest_count: How many updates reach that slice.
    """

    updates: int
    duplicates: UpdateGroup
    overlaps: UpdateGroup
    negative: UpdateGroup
    out_of_range: UpdateGroup
    hottest: Shape | None
    hottest_count: int


def _is_repeat(values: NumPyArray) -> NumPyArray:
    repeats = np.ones(values.size, bool)
    repeats[np.unique(values, return_index=True)[1]] = False
    return repeats.reshape(values.shape)


def _corners(scatter: Scatter) -> tuple[NumPyArray, NumPyArray]:
    """Return a mask of the updates that fit, and the flat number of each one's first slice."""
    starts = scatter.tuples
    if starts.dtype == np.uint64:
        starts = np.minimum(starts, np.iinfo(np.int64).max)
    starts = starts.astype(np.int64)
    starts += (starts < 0) * np.array(scatter.extents)
    last = np.subtract(scatter.extents, scatter.window or 1)
    fits = np.asarray(((starts >= 0) & (starts <= last)).all(1))
    return fits, np.asarray(np.ravel_multi_index(tuple(starts[fits].T), scatter.extents))


def _slices(scatter: Scatter, corners: NumPyArray) -> NumPyArray:
    """Return the flat numbers of the slices that each update reaches, one row for each update."""
    if not scatter.window:
        return corners[:, None]
    offsets = np.ravel_multi_index(tuple(np.indices(scatter.window)), scatter.extents)
    return np.asarray(corners[:, None] + offsets.ravel())


def first_collision(scatter: Scatter) -> int | None:
    """Return the first update that reaches an element which an earlier one reached."""
    fits, corners = _corners(scatter)
    positions = np.flatnonzero(fits)[_is_repeat(_slices(scatter, corners)).any(1)]
    return int(positions[0]) if positions.size else None


def bounds_rules_disagree(template: Template, scatter: Scatter) -> bool:
    """Return whether a tuple is out of range, although its flat offset is not."""
    if scatter.depth == 1 or "flat_bounds" not in template.unspecified:
        return False
    bare = replace(scatter, indices=scatter.tuples.astype(np.int64)).without_values()
    by_offset = template.with_options(flat_bounds=True)
    return template.explain(bare).skipped != by_offset.explain(bare).skipped


def _collision(template: Template, rules: Semantics, scatter: Scatter) -> str:
    if "collisions" in template.unspecified:
        return "unspecified"
    if rules.op == "set":
        return "the last wins"
    is_reordered = rules.column_major_order and sum(extent > 1 for extent in scatter.batch) > 1
    text = "combined in column-major order" if is_reordered else "combined in order"
    is_narrow = scatter.x.dtype.name in ("float16", "bfloat16") and rules.op not in ("min", "max")
    is_wide = rules.accumulator != scatter.x.dtype.name
    return text + (", rounded once" if is_wide else ", rounded each time") * is_narrow


def _out_of_range(template: Template, rules: Semantics, scatter: Scatter) -> str:
    if "unchecked" in template.unspecified or bounds_rules_disagree(template, scatter):
        return "unspecified"
    if dict(template.options).get("flat_bounds") and scatter.depth > 1:
        return "judged by the flat offset"
    is_whole = rules.bounds == "crop" and max(scatter.window, default=1) == 1
    return _OUT_OF_RANGE["drop" if is_whole else rules.bounds]


def _negative(template: Template, rules: Semantics, scatter: Scatter) -> str:
    if rules.negative == "from_end":
        return "counted from the end"
    if rules.negative == "drop":
        return "skipped"
    # An operator may refuse a negative index whatever it does with a large one.
    if rules.bounds == "periodic":
        try:
            template.explain(replace(scatter, indices=scatter.indices.astype(np.int64)))
        except IndexError:
            return "refused"
    return _out_of_range(template, rules, scatter)


def index_stats(scatter: Scatter, templates: Sequence[Template]) -> IndexStats:
    """Count the updates of each kind, and group the operators by how they treat that kind."""
    rules: dict[Template, Semantics | None] = dict.fromkeys(templates)
    for template in rules:
        with suppress(TypeError, ValueError):
            rules[template] = template.rules(scatter)

    def group_of(positions: NumPyArray, treat: _Treatment, subject: Scatter) -> UpdateGroup:
        groups: dict[str, tuple[str, ...]] = {}
        for template, own in rules.items() if positions.size else ():
            treatment = treat(template, own, subject) if own else "types or ranks refused"
            groups[treatment] = (*groups.get(treatment, ()), template.name)
        return UpdateGroup(positions.size, int(positions[0]) if positions.size else None, groups)

    bare = scatter.without_values()
    fits, corners = _corners(scatter)
    inside, slices = np.flatnonzero(fits), _slices(scatter, corners)
    negative, outside = np.flatnonzero((scatter.tuples < 0).any(1)), np.flatnonzero(~fits)
    is_duplicate = _is_repeat(corners)
    numbers, counts = np.unique(slices, return_counts=True)
    hottest = np.unravel_index(numbers[counts.argmax()], scatter.extents) if inside.size else None
    return IndexStats(
        updates=scatter.count,
        duplicates=group_of(inside[is_duplicate], _collision, scatter),
        overlaps=group_of(inside[_is_repeat(slices).any(1) & ~is_duplicate], _collision, scatter),
        negative=group_of(negative, _negative, bare.only(negative)),
        out_of_range=group_of(outside, _out_of_range, bare.only(outside)),
        hottest=None if hottest is None else tuple(map(int, hottest)),
        hottest_count=int(counts.max(initial=0)),
    )
