"""Judges a kernel's answers to cases, and finds the fewest rules that explain them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from strew._types import NumPyArray
from strew.porting._conformance.case import Case
from strew.porting._conformance.kinds import KINDS
from strew.porting._conformance.report import Finding, Report
from strew.porting._conformance.shrink import size_of
from strew.porting._conformance.suite import Suite
from strew.porting._floats import agree_to_half_precision
from strew.porting._operators import Operator
from strew.porting._verification.faults import LOST_UPDATE
from strew.porting._verification.tolerance import Grade
from strew.porting._verification.verdicts import Verdict, Verification
from strew.porting._verification.verify import Verifier

# After this many cases without a rule, only the rules already seen are tried.
_MOST_UNEXPLAINED = 20
_REFUSED = "refused a valid call"
_EXACT_KINDS = {kind.name for kind in KINDS if kind.values in ("exact", "ones")}
# These round even on values whose sums are exact.
_IRRATIONAL = ("torch_scatter.scatter_std", "torch_scatter.scatter_logsumexp")


class Answer(NamedTuple):
    """What a kernel did with a case: it gave an `output`, refused, or committed a `fault`."""

    output: NumPyArray | None = None
    fault: str | None = None
    message: str | None = None
    # The rule to suspect because the kernel got the same values right in another layout.
    layout_fault: str | None = None


@dataclass(frozen=True)
class Judgement:
    """The verdict on an answer, and every rule that explains it."""

    case: Case
    answer: Answer
    verdict: Verdict
    rules: tuple[str, ...] = ()
    verification: Verification | None = None
    message: str | None = None


def expected_result(case: Case, operator: Operator) -> NumPyArray | Exception:
    """Return the dialect's result, or its refusal. A folder's word goes before the dialect's."""
    if isinstance(case._stored, np.ndarray):
        return case._stored
    try:
        result = case._call(operator).result(None)
    except (IndexError, ValueError) as error:
        return error
    return case._stored or result


def _without_bound(
    found: Verification, case: Case, operator: Operator, output: NumPyArray, expected: NumPyArray
) -> Verification:
    """Use what the suite knows of its values where `verify` has no bound for the function."""
    # The root of a variance that has cancelled keeps half of its digits.
    if (
        operator.name in _IRRATIONAL
        and agree_to_half_precision(output, expected, least_size=1).all()
    ):
        return replace(found, verdict="inconclusive") if found.verdict == "wrong" else found
    if found.verdict == "inconclusive" and found.note and case.kind in _EXACT_KINDS:
        return replace(found, verdict="wrong", note=None)
    return found


def judge(
    case: Case, operator: Operator, answer: Answer, suspects: Collection[str] | None = None
) -> Judgement:
    """Judge one answer. Given `suspects`, no other rule is tried on its output."""
    layout = (answer.layout_fault,) if answer.layout_fault else ()

    def wrong(rule: str, message: str | None) -> Judgement:
        return Judgement(case, answer, "wrong", (*layout, rule), message=message)

    if answer.fault:
        return wrong(answer.fault, answer.message)
    output, expected = answer.output, expected_result(case, operator)
    if output is None and not isinstance(expected, Exception):
        return wrong(_REFUSED, answer.message)
    if output is None:
        return Judgement(case, answer, "identical")
    if isinstance(expected, ValueError):
        return wrong("took an output that it must refuse", str(expected))
    if (output.shape, output.dtype) != (case.x.shape, case.x.dtype):
        return wrong("another shape or type", f"it gave {output.dtype} {list(output.shape)}")
    if not isinstance(expected, Exception) and output.tobytes() == expected.tobytes():
        return Judgement(case, answer, "identical")
    stored = None if isinstance(case._stored, Exception) else case._stored
    try:
        found = Verifier(case._call(operator), suspects=suspects, stored=stored).judge(output)
    except IndexError:
        return wrong("took an index that it must refuse", str(expected))
    if not isinstance(expected, Exception):
        found = _without_bound(found, case, operator, output, expected)
    elif found.verdict != "wrong":
        return wrong("took an index that it must refuse", str(expected))
    rules = (found.rule, *found.alternatives) if found.rule else ()
    return Judgement(case, answer, found.verdict, (*layout, *rules), found)


def _diagnosed(operator: Operator, answers: Sequence[tuple[Case, Answer]]) -> list[Judgement]:
    """Judge every answer, by the rules that smaller ones have shown where those suffice."""
    suspects: dict[str, None] = {}
    judgements, tried = [], []
    unexplained: Counter[Verdict] = Counter()
    for case, answer in sorted(answers, key=lambda pair: pair[0].x.size + pair[0].updates.size):
        judgement = judge(case, operator, answer, list(suspects))
        is_open = judgement.verdict != "identical" and not judgement.rules
        if is_open and unexplained[judgement.verdict] < _MOST_UNEXPLAINED:
            judgement = judge(case, operator, answer)
            unexplained[judgement.verdict] += not judgement.rules
        suspects |= dict.fromkeys(judgement.rules if judgement.verification is not None else ())
        judgements.append(judgement)
        tried.append(len(suspects))
    for i, judgement in enumerate(judgements):
        if (
            judgement.verification is not None
            and judgement.verdict != "identical"
            and tried[i] < len(suspects)
        ):
            judgements[i] = judge(judgement.case, operator, judgement.answer, list(suspects))
    return judgements


def _with_missing_types(judgements: list[Judgement]) -> list[Judgement]:
    """Tell the refusals of types that the kernel never takes from its other refusals."""

    def types(case: Case) -> tuple[str, str]:
        op = case.options.get("reduce", case.options.get("op"))
        element = case.x.dtype.name + (f" under {op}" if op else "")
        return element, f"{case.index_arrays[0].dtype} indices"

    worked = [judgement for judgement in judgements if judgement.case.updates.size]
    taken = {name for each in worked if each.answer.output is not None for name in types(each.case)}
    missing = {
        name for each in worked if _REFUSED in each.rules for name in types(each.case)
    } - taken
    if not taken:
        return judgements
    message = f"it never takes {', '.join(sorted(missing))}; choose the types to leave those out"
    return [
        replace(
            each,
            rules=("no kernel for a type",),
            message=f"{each.message or ''}\n{message}".lstrip(),
        )
        if _REFUSED in each.rules and missing.intersection(types(each.case))
        else each
        for each in judgements
    ]


def _groups(judgements: list[Judgement]) -> Iterator[tuple[str | None, list[Judgement]]]:
    """Cover the outcomes with rules, the one that explains the most first."""
    unexplained = [judgement for judgement in judgements if not judgement.rules]
    left = [judgement for judgement in judgements if judgement.rules]
    while left:
        counts = Counter(rule for judgement in left for rule in judgement.rules)
        best = Counter(judgement.rules[0] for judgement in left)
        rule = max(counts, key=lambda r: (counts[r], r != LOST_UPDATE, -r.count(" and "), best[r]))
        group = [judgement for judgement in left if rule in judgement.rules]
        left = [judgement for judgement in left if rule not in judgement.rules]
        # An unknown fault now and then looks like a known one.
        if (
            len(group) < sum(not judgement.rules for judgement in judgements)
            and group[0].verification is not None
        ):
            unexplained += group
        else:
            yield rule, group
    if unexplained:
        yield None, unexplained


def grouped(
    operator: Operator, answers: Sequence[tuple[Case, Answer]]
) -> tuple[list[Judgement], list[tuple[str | None, list[Judgement]]]]:
    """Return every outcome, and by rule those that are not identical, the smallest first."""
    judgements = _with_missing_types(_diagnosed(operator, answers))
    groups = [
        (
            rule,
            sorted(
                group,
                key=lambda judgement: (
                    rule is None and bool(judgement.rules),
                    size_of(judgement.case),
                ),
            ),
        )
        for verdict in ("wrong", "inconclusive", "rounding")
        for rule, group in _groups(
            [judgement for judgement in judgements if judgement.verdict == verdict]
        )
    ]
    return judgements, groups


def finding(rule: str | None, group: list[Judgement], example: Judgement) -> Finding:
    """Describe a group of outcomes."""
    found = example.verification
    return Finding(
        verdict=example.verdict,
        rule=rule,
        cases=tuple(sorted(judgement.case.name for judgement in group)),
        kinds=tuple(
            kind for kind, _ in Counter(judgement.case.kind for judgement in group).most_common()
        ),
        example=example.case,
        verification=None if found is None else replace(found, rule=rule, alternatives=()),
        message=example.message,
    )


def report(suite: Suite, judgements: list[Judgement], findings: list[Finding]) -> Report:
    """Sum up."""
    counts = Counter(judgement.verdict for judgement in judgements)
    verdict = findings[0].verdict if findings else "identical"
    rules = [each.rule for each in findings if each.verdict == verdict]
    parts = dict.fromkeys(part for rule in rules for part in (rule or "").split(" and "))
    return Report(
        operator=suite.operator.name,
        options=suite.options,
        seed=suite.seed,
        verdict=verdict,
        passed=verdict != "wrong",
        rule=" and ".join(parts) if rules and all(rules) else None,
        counts={each.name: counts[each.name] for each in Grade},  # type: ignore[misc, index]
        findings=tuple(findings),
    )
