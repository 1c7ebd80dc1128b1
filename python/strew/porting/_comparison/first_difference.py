"""Whether two operators agree on a scatter, and if not, at which update and by which rule.

Every answer comes from running the two again: on the first updates, on one update alone, or with
the same order and accumulator for both.
"""

import bisect
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from strew._types import NumPyArray
from strew.porting._bits import same_number
from strew.porting._comparison.call_templates import Outcome, Template, probe
from strew.porting._comparison.index_stats import bounds_rules_disagree, first_collision
from strew.porting._comparison.scatter import Scatter

Verdict = Literal["same", "rounding only", "unspecified", "different"]
Rule = Literal["op", "duplicates", "negative", "bounds", "order", "accumulator", "nan", "inputs"]

# Each update that is tried in turn costs two calls on the whole of x.
_MOST_TRIED = 256
_ELEMENTS_TRIED = 1 << 24


class FirstDifference(NamedTuple):
    """A verdict, with the position of the first update that differs and the rule responsible."""

    verdict: Verdict
    update: int | None
    rule: Rule | None
    reason: str


def differing(a: NumPyArray, b: NumPyArray) -> NumPyArray:
    """Return a bool array: True where the bits differ. Any NaN equals any other."""
    if a.dtype != b.dtype:
        return np.ones(a.shape, bool)
    return np.asarray(~same_number(a, b))


def agree(a: Outcome, b: Outcome) -> bool:
    """Return whether both are the same bits, or both are refusals."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return not differing(a, b).any()
    return isinstance(a, Exception) and isinstance(b, Exception)


def _first_update(scatter: Scatter, differ_after: Callable[[int], bool]) -> int:
    """Return the first update at which `differ_after(count)` holds. It holds after the last."""
    # A later update can undo a difference, which bisection alone would miss.
    tried = min(scatter.count, _MOST_TRIED, max(1, _ELEMENTS_TRIED // max(scatter.x.size, 1)))
    for update in range(tried):
        if differ_after(update + 1):
            return update
    later = bisect.bisect_left(range(scatter.count), True, tried + 1, key=differ_after)
    return min(later, scatter.count) - 1


def _unrounded(template: Template, scatter: Scatter) -> Outcome:
    """Run a scatter in at least float32, so that the operator's accumulator has no effect."""
    if scatter.x.dtype.name in ("float16", "bfloat16"):
        x, updates = scatter.x.astype(np.float32), scatter.updates.astype(np.float32)
        scatter = replace(scatter, x=x, updates=updates)
    options = [pair for pair in template.options if pair[0] != "accumulator"]
    return replace(template, options=tuple(options)).run(scatter)


def _differ_beyond_rounding(a: Template, b: Template, scatter: Scatter) -> bool:
    ours, theirs = _unrounded(a, scatter), _unrounded(b, scatter)
    if agree(ours, theirs):
        return False
    if isinstance(ours, Exception) or isinstance(theirs, Exception) or ours.dtype != theirs.dtype:
        return True
    if not a.op == b.op == "div":
        return True
    # Dividing by a product rounds as often as dividing in turn, but at other points.
    error = 4 * scatter.count * float(np.finfo(ours.dtype).eps)
    return not np.allclose(ours, theirs, rtol=error, atol=0, equal_nan=True)


def _is_out_of_range(template: Template, update: Scatter) -> bool:
    try:
        return bool(template.explain(update).out_of_range)
    except IndexError:
        return True


def _index_rule(a: Template, b: Template, update: Scatter) -> Rule:
    """Return "bounds" if both operators find the index out of range, or else "negative"."""
    return "bounds" if _is_out_of_range(a, update) and _is_out_of_range(b, update) else "negative"


def _destination(template: Template, update: Scatter) -> str:
    """Say where one update goes, as in "applies it to x[2]", by running it on test values."""
    dtype = probe(template).dtype
    # A product, for one, would leave a zero as it is.
    changes_zero = template.op in ("set", "add", "sub", "min", "max", "mean")
    start = np.full(update.extents, 0 if changes_zero else 1, dtype)
    result = template.run(update.filled(start, np.array(-2 if template.op == "min" else 2, dtype)))
    if isinstance(result, Exception):
        return "refuses it"
    reached = np.argwhere(result != start)
    if not reached.size:
        return "skips it"
    corners = zip(reached[0], reached[-1], strict=True)
    key = ", ".join(f"{low}" if low == high else f"{low}:{high + 1}" for low, high in corners)
    return f"applies it to x[{key}]"


def _cause(a: Template, b: Template, scatter: Scatter, position: int) -> tuple[Rule, str]:
    update = scatter.only([position])
    ours, theirs = _destination(a, update), _destination(b, update)
    if ours != theirs:
        return _index_rule(a, b, update), f"{a.name} {ours}; {b.name} {theirs}"
    ops = f"{a.name} does {a.op}; {b.name} does {b.op}"
    if a.op == b.op in ("min", "max"):
        with np.errstate(invalid="ignore"):
            has_nan = np.isnan(scatter.x).any() or np.isnan(update.updates).any()
        if has_nan:
            return "nan", f"{a.name} and {b.name} treat a NaN differently in {a.op}"
    if a.op == b.op:
        return "op", f"{a.name} and {b.name} both do {a.op}, but define it differently"
    if not _differ_beyond_rounding(a, b, update):
        return "duplicates", f"an earlier update reached its destination, and {ops}"
    return "op", ops


def _rounding(a: Template, b: Template, scatter: Scatter) -> FirstDifference:
    ours, theirs = a.rules(scatter), b.rules(scatter)

    def differ_after(count: int) -> bool:
        first = a.run(scatter.first(count, ours.column_major_order))
        return not agree(first, b.run(scatter.first(count, theirs.column_major_order)))

    update, listed = _first_update(scatter, differ_after), scatter.first(scatter.count)
    if agree(a.run(listed), b.run(listed)):
        by_column, by_row = (a, b) if ours.column_major_order else (b, a)
        reason = f"{by_column.name} visits the indices column-major; {by_row.name} row-major"
        return FirstDifference("rounding only", update, "order", reason)
    if ours.accumulator != theirs.accumulator:
        reason = (
            f"{a.name} keeps its running value in {ours.accumulator}; "
            f"{b.name} in {theirs.accumulator}"
        )
        return FirstDifference("rounding only", update, "accumulator", reason)
    rule: Rule = "order" if a.op == "div" else "accumulator"
    reason = f"{a.name} and {b.name} round at different points of {a.op}"
    return FirstDifference("rounding only", update, rule, reason)


def find_unspecified(
    template: Template, other: Template, scatter: Scatter, outcome: Outcome
) -> FirstDifference | None:
    """Return the first update whose effect the operator's original leaves unspecified."""
    found: list[tuple[int, Rule, str]] = []
    if bounds_rules_disagree(template, scatter):
        update = _first_update(scatter, lambda n: bounds_rules_disagree(template, scatter.first(n)))
        flat = _destination(template.with_options(flat_bounds=True), scatter.only([update]))
        reason = f"the tuple is out of range, but a test of its flat offset {flat}"
        found.append((update, "bounds", reason))
    if "unchecked" in template.unspecified and isinstance(outcome, IndexError):
        update = _first_update(
            scatter, lambda n: isinstance(template.run(scatter.first(n)), IndexError)
        )
        rule = _index_rule(template, other, scatter.only([update]))
        found.append((update, rule, "it does not check the index"))
    if "collisions" in template.unspecified and (collision := first_collision(scatter)) is not None:
        found.append((collision, "duplicates", "it promises nothing where updates collide"))
    if not found:
        return None
    update, rule, reason = min(found)
    reason = f"the original of {template.name}: {reason}"
    return FirstDifference("unspecified", update, rule, reason)


def _specified(
    a: Template, b: Template, scatter: Scatter, ours: Outcome, theirs: Outcome
) -> FirstDifference:
    if agree(ours, theirs):
        reason = "both refuse it" if isinstance(ours, Exception) else "bit for bit"
        return FirstDifference("same", None, None, reason)
    if not _differ_beyond_rounding(a, b, scatter.first(scatter.count)):
        return _rounding(a, b, scatter)
    update = _first_update(scatter, lambda n: _differ_beyond_rounding(a, b, scatter.first(n)))
    return FirstDifference("different", update, *_cause(a, b, scatter, update))


def first_difference(
    a: Template, b: Template, scatter: Scatter, ours: Outcome, theirs: Outcome
) -> FirstDifference:
    """Judge the outcomes `ours` and `theirs`, which the operators `a` and `b` gave."""
    for outcome in (ours, theirs):
        if isinstance(outcome, TypeError | ValueError):
            if agree(ours, theirs):
                return FirstDifference("same", None, None, "both refuse it")
            return FirstDifference("different", None, "inputs", str(outcome))
    of_each = find_unspecified(a, b, scatter, ours), find_unspecified(b, a, scatter, theirs)
    unspecified = min(filter(None, of_each), key=lambda found: found.update or 0, default=None)
    if unspecified is None:
        return _specified(a, b, scatter, ours, theirs)
    if unspecified.update:
        before = scatter.first(unspecified.update)
        earlier = _specified(a, b, before, a.run(before), b.run(before))
        if earlier.verdict == "different":
            return earlier
    return unspecified
