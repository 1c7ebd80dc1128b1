"""Run one scatter under several systems' rules, and tell whether they agree.

A list of indices addresses axis 0. Otherwise their last axis holds tuples for the leading axes.

  strew compare --x 10,11,12 --indices 1,1 --updates 99
  strew compare jax tenferro --x 10,11,12 --indices -1 --updates 99
  strew compare torch.index_add "jax.at.add(mode=clip)" --x x.npy --indices i.npy --updates u.npy
  strew compare --shape 4096,64 --indices i.npy --op add

Each operator that is named is judged against the first. The exit status is 3 if one is different,
and 4 if an original leaves the result unspecified.
"""

import argparse
import hashlib
import re
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np

import strew
from strew._types import NumPyArray, Op
from strew.cli._errors import FAILED, UNDECIDED, UsageError
from strew.cli._reader import ArraySource, parse_dtype, read_x
from strew.cli._tables import print_json, print_table, public_fields
from strew.porting._census import Census
from strew.porting._compare import Comparison, Finding, Run

# A larger result is shown by its digest.
_SHOWN_ELEMENTS = 24
_JSON_ELEMENTS = 1024
_NAMES_WIDTH = 72


def _extents(text: str) -> tuple[int, ...]:
    words = re.split(r"\s*[x,]\s*", text.strip("[](), "))
    if not all(re.fullmatch("[0-9]+", word) for word in words):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of extents, such as 4,5")
    return tuple(map(int, words))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("dialects", nargs="*", metavar="NAME", help="a dialect or operator (default: all)")
    add("--dialect", action="append", default=[], metavar="NAME", help="the same, as an option")
    target = parser.add_mutually_exclusive_group(required=True).add_argument
    target("--x", metavar="ARRAY", help="the starting values")
    target("--shape", type=_extents, help="the shape of x, to study the indices alone")
    add("--indices", required=True, metavar="ARRAY", help="where the updates go")
    add("--updates", metavar="ARRAY", help="the values to fold in")
    add("--op", choices=get_args(Op), help="only the operators that do this")
    add("--window", type=_extents, default=(), help="an update's length along each indexed axis")
    add("--dtype", help="the type of lists (default: that of an x file, else float32)")
    add("--strict", action="store_true", help="fail on a difference in rounding too")
    add("--json", action="store_true", help="print one JSON object")


def _digest(result: NumPyArray) -> str:
    return hashlib.sha256(np.ascontiguousarray(result).view(np.uint8).data).hexdigest()


def _show(run: Run) -> str:
    if run.result is None:
        return "refused"
    if run.result.size > _SHOWN_ELEMENTS:
        return f"SHA-256 {_digest(run.result)[:16]}"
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


def _print_runs(runs: tuple[Run, ...]) -> None:
    groups: dict[tuple[str, int], list[Run]] = {}
    for run in sorted(runs, key=lambda run: get_args(Op).index(run.op)):
        groups.setdefault((run.op, id(run.result)), []).append(run)
    rows = [
        (group[0].op, _show(group[0]), _lines(run.name for run in group))
        for group in groups.values()
    ]
    print_table(["op", "result", "operators"], rows)
    if refusals := dict.fromkeys(run.refusal for run in runs if run.refusal):
        print("\nRefusals:", *refusals, sep="\n  ")


def _print_census(census: Census, with_treatments: bool) -> None:
    kinds = {
        "duplicates": census.duplicates,
        "overlaps": census.overlaps,
        "negative": census.negative,
        "out of range": census.out_of_range,
    }
    counts = (
        f"{kind} {tally.count:,}" + (f" (first: update {tally.first})" if tally.count else "")
        for kind, tally in kinds.items()
    )
    print(f"Updates {census.updates:,}", *counts, sep=", ", end=".\n")
    if census.hottest is not None:
        print(f"The hottest destination is x{list(census.hottest)}, with {census.hottest_count:,}.")
    rows = [
        (kind, treatment, _lines(names))
        for kind, tally in kinds.items()
        for treatment, names in tally.treatments.items()
    ]
    if rows and with_treatments:
        print()
        print_table(["updates", "treatment", "operators"], rows)


def _print_finding(finding: Finding) -> None:
    verdict = finding.verdict + " by the original" * (finding.verdict == "unspecified")
    where = f", in {finding.elements:,} of the elements" if finding.elements else ""
    print(f"{finding.first} and {finding.second}: {verdict}{where}")
    if finding.index is not None:
        print(f"  first at update {finding.update}, index {list(finding.index)}")
    print(f"  rule: {finding.rule}: {finding.reason}" if finding.rule else f"  {finding.reason}")
    if finding.fix:
        print(f"  to do as {finding.first} does:", *finding.fix.splitlines(), sep="\n    ")


def _print(comparison: Comparison) -> None:
    if comparison.runs:
        _print_runs(comparison.runs)
        print()
    _print_census(comparison.census, with_treatments=not comparison.runs)
    for finding in comparison.findings:
        print()
        _print_finding(finding)
    if comparison.warnings:
        print("", *(f"Warning: {warning}." for warning in comparison.warnings), sep="\n")


def _as_json(comparison: Comparison) -> dict[str, object]:
    results = {id(run.result): run.result for run in comparison.runs}
    digests = {key: None if each is None else _digest(each) for key, each in results.items()}
    runs = [
        public_fields(run)
        | {"sha256": digests[id(run.result)]}
        | ({"result": None} if run.result is not None and run.result.size > _JSON_ELEMENTS else {})
        for run in comparison.runs
    ]
    return public_fields(comparison) | {"runs": runs}


def execute(arguments: argparse.Namespace) -> int:
    """Compare, print, and return the verdict's status."""
    if (arguments.x is None) != (arguments.updates is None):
        raise UsageError("give --x with --updates, or else --shape alone")
    updates = None
    if arguments.x is None:
        zero = np.zeros((), parse_dtype(arguments.dtype or "float32"))
        x = np.broadcast_to(zero, arguments.shape)
    else:
        x = read_x(ArraySource.parse("--x", arguments.x), arguments.dtype)
        source = ArraySource.parse("--updates", arguments.updates)
        updates = source.values(x.dtype)
        updates = updates.reshape(()) if source.is_one_number else updates
    comparison = strew.compare(
        x,
        ArraySource.parse("--indices", arguments.indices).indices(),
        updates,
        dialects=[*arguments.dialects, *arguments.dialect] or None,
        op=arguments.op,
        window=arguments.window,
    )
    if arguments.json:
        print_json(_as_json(comparison))
    else:
        _print(comparison)
    if comparison.verdict == "unspecified":
        return UNDECIDED
    failures = ("different", "rounding only") if arguments.strict else ("different",)
    return FAILED if comparison.verdict in failures else 0
