"""Judges a kernel's answers to cases, and finds the fewest rules that explain them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, get_args

import numpy as np

from strew._types import NumPyArray
from strew.porting._conformance.case import Case
from strew.porting._conformance.kinds import KINDS
from strew.porting._conformance.report import Finding, Report
from strew.porting._conformance.suite import Suite
from strew.porting._floats import agree_in_half_digits
from strew.porting._operators import Operator
from strew.porting._verification.faults import LOST_UPDATE
from strew.porting._verification.verdicts import Verdict, Verification
from strew.porting._verification.verify import Verifier

# After this many cases without a rule, only the rules already seen are tried.
_MOST_UNEXPLAINED = 20
_REFUSED = "refused a valid call"
_NO_KERNEL = "no kernel for a type"
_EXACT_KINDS = {kind.name for kind in KINDS if kind.values in ("exact", "ones")}
# These operators round even on values whose sums are exact.
_IRRATIONAL = ("torch_scatter.scatter_std", "torch_scatter.scatter_logsumexp")


class Answer(NamedTuple):
    """What a kernel did with a case: an `output`, a `fault`, or with neither, a refusal."""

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


Shrinker: TypeAlias = Callable[[str | None, Judgement], Judgement]
"""Given a rule and a case that is wrong under it, finds a smaller such case."""


def expected_result(case: Case, operator: Operator) -> NumPyArray | Exception:
    """Return the dialect's result, or its refusal. What a folder has stored takes precedence."""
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
    """Refine the verdict where `verify` has no bound, from what the suite knows of its values."""
    # After cancellation in a variance, its square root keeps only half of its digits.
    if operator.name in _IRRATIONAL and agree_in_half_digits(output, expected, least_size=1).all():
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
    """Judge the answers from small to large, first trying the rules that earlier ones showed."""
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
    # A rule that only a later case revealed may explain an earlier one too.
    for i, each in enumerate(judgements):
        is_diagnosed = each.verification is not None and each.verdict != "identical"
        if is_diagnosed and tried[i] < len(suspects):
            judgements[i] = judge(each.case, operator, each.answer, list(suspects))
    return judgements


def _with_missing_types(judgements: list[Judgement]) -> list[Judgement]:
    """Give a rule of their own to the refusals of types that the kernel never takes."""

    def types(case: Case) -> set[str]:
        op = case.options.get("reduce", case.options.get("op"))
        element = case.x.dtype.name + (f" under {op}" if op else "")
        return {element, f"{case.index_arrays[0].dtype} indices"}

    worked = [each for each in judgements if each.case.updates.size]
    taken = {name for each in worked if each.answer.output is not None for name in types(each.case)}
    refused = {name for each in worked if _REFUSED in each.rules for name in types(each.case)}
    missing = refused - taken if taken else set()
    advice = f"it never takes {', '.join(sorted(missing))}; choose the types to leave those out"
    return [
        replace(each, rules=(_NO_KERNEL,), message=f"{each.message or ''}\n{advice}".lstrip())
        if _REFUSED in each.rules and missing & types(each.case)
        else each
        for each in judgements
    ]


def _groups(judgements: list[Judgement]) -> Iterator[tuple[str | None, list[Judgement]]]:
    """Cover the judgements with rules, greedily: first the rule that explains the most."""
    unexplained = [each for each in judgements if not each.rules]
    left, least_group = [each for each in judgements if each.rules], len(unexplained)
    while left:
        counts = Counter(rule for each in left for rule in each.rules)
        best = Counter(each.rules[0] for each in left)
        rule = max(counts, key=lambda r: (counts[r], r != LOST_UPDATE, -r.count(" and "), best[r]))
        group = [each for each in left if rule in each.rules]
        left = [each for each in left if rule not in each.rules]
        # An unknown fault now and then looks like a known one.
        if len(group) < least_group and group[0].verification is not None:
            unexplained += group
        else:
            yield rule, group
    if unexplained:
        yield None, unexplained


def _size(case: Case) -> int:
    """Return a key by which the easiest case to read comes first."""
    return sum(array.size + 4 * array.ndim for array in (case.x, case.updates, *case.index_arrays))


def _finding(rule: str | None, group: list[Judgement], shrink: Shrinker | None) -> Finding:
    """Describe a group by its smallest case, which is shrunk further if it is wrong."""
    # The example of an unknown fault should not be a case that some known rule happens to fit.
    group = sorted(group, key=lambda each: (rule is None and bool(each.rules), _size(each.case)))
    example = shrink(rule, group[0]) if shrink and group[0].verdict == "wrong" else group[0]
    found = example.verification
    return Finding(
        verdict=example.verdict,
        rule=rule,
        cases=tuple(sorted(each.case.name for each in group)),
        kinds=tuple(kind for kind, _ in Counter(each.case.kind for each in group).most_common()),
        example=example.case,
        verification=None if found is None else replace(found, rule=rule, alternatives=()),
        message=example.message,
    )


def judge_all(
    suite: Suite, answers: Sequence[tuple[Case, Answer]], shrink: Shrinker | None = None
) -> Report:
    """Judge every answer, and group by rule those that are not identical."""
    judgements = _with_missing_types(_diagnosed(suite.operator, answers))
    by_verdict = {v: [each for each in judgements if each.verdict == v] for v in get_args(Verdict)}
    findings = [
        _finding(rule, group, shrink)
        for verdict in ("wrong", "inconclusive", "rounding")
        for rule, group in _groups(by_verdict[verdict])
    ]
    worst = findings[0].verdict if findings else "identical"
    rules = [each.rule for each in findings if each.verdict == worst]
    parts = dict.fromkeys(part for rule in rules for part in (rule or "").split(" and "))
    return Report(
        operator=suite.operator.name,
        options=suite.options,
        seed=suite.seed,
        verdict=worst,
        passed=worst != "wrong",
        rule=" and ".join(parts) if rules and all(rules) else None,
        counts={verdict: len(group) for verdict, group in by_verdict.items()},
        findings=tuple(findings),
    )
