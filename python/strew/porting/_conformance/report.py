"""What `check_kernel` and `judge_cases` return."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from strew.porting._conformance.case import Case
from strew.porting._text_table import format_table
from strew.porting._verification.verdicts import Verdict, Verification

_KINDS_SHOWN = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """A group of cases that have the same verdict, other than "identical", and the same rule.

    Attributes:
        verdict: The verdict of the example.
        rule: What explains them all; None if no known rule does.
        cases: The names of the cases.
        kinds: What they test.
        example: The smallest of them. If it is wrong and the kernel is at hand, it is shrunk.
        verification: What `strew.verify` says of the example, if it gave an output to judge.
        message: More about the example, such as the kernel's error.
    """

    verdict: Verdict
    rule: str | None
    cases: tuple[str, ...]
    kinds: tuple[str, ...]
    example: Case
    verification: Verification | None
    message: str | None

    def _cells(self) -> tuple[str, ...]:
        unnamed = "no known rule" if self.verdict == "wrong" else "another order or accumulator"
        more = len(self.kinds) - _KINDS_SHOWN
        kinds = ", ".join(self.kinds[:_KINDS_SHOWN]) + (f" and {more} more" if more > 0 else "")
        return self.verdict, str(len(self.cases)), self.rule or unnamed, kinds

    def _explained(self) -> str:
        parts = [str(self.example), self.message]
        if self.verification is not None:
            parts += [self.verification.note, self.verification._table()]
        body = textwrap.indent("\n".join(filter(None, parts)), "  ")
        return f"{self.rule or 'no known rule'}, from case {self.example.name}:\n{body}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """How a kernel did on the conformance suite. It prints as a table and an example of each fault.

    Attributes:
        operator: What the kernel was held to.
        options: The options that were held fixed.
        seed: The seed that chose the cases.
        verdict: The worst of any case.
        passed: Whether no case is wrong.
        rule: What explains every case with that verdict; None if no known rule does.
        counts: The number of cases with each verdict.
        findings: The cases that are not identical, grouped by rule, the worst first.
    """

    operator: str
    options: Mapping[str, Any]
    seed: int
    verdict: Verdict
    passed: bool
    rule: str | None
    counts: dict[Verdict, int]
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items() if count)
        name = ", ".join(
            [self.operator, *(f"{key}={value!r}" for key, value in self.options.items())]
        )
        outcome = "passed" if self.passed else "failed"
        parts = [f"{name}: {outcome}; of {sum(self.counts.values())} cases, {counts}"]
        rows = [finding._cells() for finding in self.findings]
        if rows:
            parts.append(format_table(("verdict", "cases", "rule", "kinds"), rows))
        parts += [finding._explained() for finding in self.findings if finding.verdict == "wrong"]
        return "\n\n".join(parts)
