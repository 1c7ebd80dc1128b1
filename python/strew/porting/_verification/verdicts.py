"""What `verify` returns."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from strew._types import Shape
from strew.porting._text_table import format_table

Verdict: TypeAlias = Literal["identical", "rounding", "inconclusive", "wrong"]


@dataclass(frozen=True, slots=True)
class Update:
    """One update: its position in the broadcast updates, its index tuple and its value."""

    position: Shape
    index: tuple[int, ...]
    value: np.generic

    def __str__(self) -> str:
        return f"{self.value!s} from {list(self.position)}" if self.position else str(self.value)


@dataclass(frozen=True, slots=True, kw_only=True)
class Element:
    """One element of an output that is not identical.

    Attributes:
        position: Its coordinates.
        original: Its value in `x`; None if the function is no scatter.
        expected: What strew gives. If the call is refused, what the other updates give.
        got: What the output holds.
        bound: How far from the true value rounding could take it; None if nothing is rounded.
        update_count: How many updates reach it.
        updates: The first few of those updates, in order.
    """

    position: Shape
    original: np.generic | None
    expected: np.generic
    got: np.generic
    bound: float | None
    update_count: int
    updates: tuple[Update, ...]

    def _cells(self) -> dict[str, str]:
        more = self.update_count - len(self.updates)
        updates = [*map(str, self.updates), *([f"and {more:,} more"] if more else [])]
        return {
            "element": str(list(self.position)),
            "x": "" if self.original is None else str(self.original),
            "expected": str(self.expected),
            "got": str(self.got),
            "bound": "" if self.bound is None else f"{self.bound:.3g}",
            "updates": "" if self.original is None else ", ".join(updates) or "none",
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Verification:
    """The result of `verify`. It prints as a summary and a table.

    It is true if the verdict is "identical" or "rounding", so `assert strew.verify(...)` is a test.

    Attributes:
        verdict: The verdict of the worst element, or "wrong" if the call should have been refused.
        rule: What would explain the output, such as "added instead of set". For "rounding" and
            "inconclusive", the order or accumulator that gives the same bits. None if none does.
        alternatives: Other rules that explain it too; other inputs could tell them apart.
        counts: The number of elements with each verdict.
        elements: The first elements whose verdict is the worst.
        largest_error: The greatest distance from a true value, among the elements within bounds.
        largest_bound: The widest of their bounds. A smaller update could be lost unseen.
        note: Why the call is refused, or why no bound could be given.
    """

    verdict: Verdict
    rule: str | None = None
    alternatives: tuple[str, ...] = ()
    counts: dict[Verdict, int]
    elements: tuple[Element, ...] = ()
    largest_error: float = 0.0
    largest_bound: float = 0.0
    note: str | None = None

    def __bool__(self) -> bool:
        return self.verdict in ("identical", "rounding")

    def __str__(self) -> str:
        counts = [f"{count:,} {verdict}" for verdict, count in self.counts.items() if count]
        total = sum(self.counts.values())
        elements = f"{total:,} element{'s' * (total != 1)}"
        is_uniform = self.counts[self.verdict] == total or not counts
        summary = elements if is_uniform else f"of {elements}, {', '.join(counts)}"
        lines = [f"{self.verdict}: {summary}"]
        if self.note:
            lines.append(self.note)
        if self.rule or self.verdict == "wrong":
            lines.append(f"rule: {self.rule or 'no known rule'}")
        faults = (self.rule or "").count(" and ")
        as_simple = [rule for rule in self.alternatives if rule.count(" and ") <= faults]
        if as_simple and self.verdict == "wrong":
            lines.append(f"or: {'; '.join(as_simple)}")
        if self.largest_bound and self.verdict != "wrong":
            lines.append(
                f"largest error {self.largest_error:.3g}, largest bound {self.largest_bound:.3g}"
            )
        if self.verdict == "inconclusive" and not self.note:
            lines.append("the bound could hide a lost update; `strew cases` has sums that cannot")
        return "\n".join([*lines, "", self._table()] if self.elements else lines)

    def _table(self) -> str:
        """Return `elements` as text."""
        rows = [element._cells() for element in self.elements]
        header = [title for title in next(iter(rows), ()) if any(row[title] for row in rows)]
        cells = ([row[title] for title in header] for row in rows)
        return format_table(header, cells) if rows else ""
