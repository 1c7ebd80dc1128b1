"""What `compare` returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from strew._types import NumPyArray, Op, Shape
from strew.porting._bits import digest
from strew.porting._comparison.first_difference import Rule, Verdict
from strew.porting._comparison.index_stats import IndexStats
from strew.porting._text_table import format_table

# A larger result is shown by its digest.
_SHOWN_ELEMENTS = 24
_NAMES_WIDTH = 72


@dataclass(frozen=True, slots=True)
class Run:
    """One operator's result, or its refusal.

    Attributes:
        name: The operator, as `dialects` takes it.
        op: How its updates combine.
        call: The source that ran, with each dialect under its own name and NumPy as `np`.
        result: Read-only, and shared among the operators that gave it. None if it refused.
        refusal: The error's message, if it refused.
    """

    name: str
    op: str
    call: str
    result: NumPyArray | None
    refusal: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """How a second operator compares with the first.

    Attributes:
        first: The operator whose result counts as right.
        second: The one compared with it.
        verdict: "same", "rounding only", "different", or "unspecified" by either's original.
        rule: What is responsible: "op", "duplicates", "negative", "bounds", "order",
            "accumulator", "nan", or "inputs" if only one of them takes these types and shapes.
        reason: The rule's effect, in words.
        update: The row-major position of the first update at which they differ.
        index: That update's index tuple.
        elements: How many elements of the results differ, if both gave one.
        fix: Source that gives the first one's outcome on this data, in the second's dialect if
            that can be done. None if they are the same.
    """

    first: str
    second: str
    verdict: Verdict
    rule: Rule | None
    reason: str
    update: int | None
    index: Shape | None
    elements: int | None
    fix: str | None


@dataclass(frozen=True, slots=True)
class Comparison:
    """The result of `compare`. It prints as `strew compare` shows it.

    It is true if the verdict is "same" or "rounding only", so `assert strew.compare(...)` is a
    test. Without a verdict it is false.

    Attributes:
        verdict: The worst of the findings, or None if there are none.
        findings: One for each dialect that was named after the first.
        runs: Each operator's result or refusal.
        census: What the indices hold, and how each operator treats them.
        warnings: The differences that this data could not have shown.
    """

    verdict: Verdict | None
    findings: tuple[Finding, ...]
    runs: tuple[Run, ...]
    census: IndexStats
    warnings: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.verdict in ("same", "rounding only")

    def __str__(self) -> str:
        return describe(self)


def _shown(run: Run) -> str:
    if run.result is None:
        return "refused"
    if run.result.size > _SHOWN_ELEMENTS:
        return f"SHA-256 {digest(run.result)[:16]}"
    formatter: Any = {"all": lambda number: str(number).removesuffix(".0")}
    return " ".join(np.array2string(run.result, separator=", ", formatter=formatter).split())


def _lines(names: Iterable[str]) -> str:
    """Join names into lines, breaking none of them."""
    lines: list[str] = []
    for name in names:
        if lines and len(lines[-1]) + len(name) < _NAMES_WIDTH:
            lines[-1] += f", {name}"
        else:
            lines.append(name)
    return ",\n".join(lines)


def _run_paragraphs(runs: tuple[Run, ...], wrap: bool) -> Iterator[str]:
    groups: dict[tuple[str, int], list[Run]] = {}
    for run in sorted(runs, key=lambda run: get_args(Op).index(run.op)):
        groups.setdefault((run.op, id(run.result)), []).append(run)
    rows = [
        (group[0].op, _shown(group[0]), _lines(run.name for run in group))
        for group in groups.values()
    ]
    if rows:
        yield format_table(["op", "result", "operators"], rows, wrap)
    if refusals := dict.fromkeys(run.refusal for run in runs if run.refusal):
        yield "\n  ".join(["Refusals:", *refusals])


def _stats_paragraphs(census: IndexStats, with_treatments: bool, wrap: bool) -> Iterator[str]:
    kinds = {
        "duplicates": census.duplicates,
        "overlaps": census.overlaps,
        "negative": census.negative,
        "out of range": census.out_of_range,
    }
    counts = (
        f"{kind} {group.count:,}" + (f" (first: update {group.first})" if group.count else "")
        for kind, group in kinds.items()
    )
    summary = f"Updates {census.updates:,}, {', '.join(counts)}."
    if census.hottest is not None:
        hottest = f"x{list(census.hottest)}, with {census.hottest_count:,}"
        summary += f"\nThe hottest destination is {hottest}."
    yield summary
    rows = [
        (kind, treatment, _lines(names))
        for kind, group in kinds.items()
        for treatment, names in group.treatments.items()
    ]
    if rows and with_treatments:
        yield format_table(["updates", "treatment", "operators"], rows, wrap)


def _finding_paragraph(finding: Finding) -> str:
    verdict = finding.verdict + " by the original" * (finding.verdict == "unspecified")
    where = f", in {finding.elements:,} of the elements" if finding.elements else ""
    lines = [f"{finding.first} and {finding.second}: {verdict}{where}"]
    if finding.index is not None:
        lines.append(f"first at update {finding.update}, index {list(finding.index)}")
    lines.append(f"rule: {finding.rule}: {finding.reason}" if finding.rule else finding.reason)
    if finding.fix:
        lines.append(f"to do as {finding.first} does:")
        lines += (f"  {line}" for line in finding.fix.splitlines())
    return "\n  ".join(lines)


def describe(comparison: Comparison, wrap: bool = False) -> str:
    """Return the comparison as text. With `wrap`, its tables are folded to fit the terminal."""
    paragraphs = [
        *_run_paragraphs(comparison.runs, wrap),
        *_stats_paragraphs(comparison.census, not comparison.runs, wrap),
        *map(_finding_paragraph, comparison.findings),
        "\n".join(f"Warning: {warning}." for warning in comparison.warnings),
    ]
    return "\n\n".join(filter(None, paragraphs))
