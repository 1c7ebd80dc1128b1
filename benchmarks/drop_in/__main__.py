"""Times each function of the drop-in torch_scatter beside the original's, and compares values."""

import argparse
import fnmatch
import itertools
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.drop_in.cases import FUNCTIONS, Case
from benchmarks.drop_in.side import Side
from benchmarks.process import TimerProcess
from benchmarks.report import table

_OURS = Path(__file__).resolve().parents[2] / "packages" / "torch-scatter"
_LARGE = 100_000

Seconds = dict[Case, tuple[float, float]]


def _target(case: Case) -> float:
    return 1 if case.values >= 10_000 else 1 / 3


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def _agree(case: Case, ours: TimerProcess, original: TimerProcess) -> bool:
    """Where the original's gradient is NaN, as for a segment that does not vary, ours is 0."""
    pairs = zip(ours.call("results", case), original.call("results", case), strict=True)
    return all(
        own.shape == theirs.shape
        and np.allclose(own, np.where(np.isnan(theirs), own, theirs), rtol=1e-3, atol=1e-4)
        for own, theirs in pairs
    )


def _ratio(seconds: Seconds, case: Case) -> float:
    return seconds[case][1] / seconds[case][0]


def _report(seconds: Seconds) -> Iterator[str]:
    for backward, title in enumerate(("Forward", "Forward and backward")):
        cases = [case for case in seconds if case.backward == backward]
        shapes = list(dict.fromkeys((case.values, case.width) for case in cases))
        lines = [
            [f"`{function}`", *(f"{_ratio(seconds, case):.2f}" for case in own)]
            for function, own in itertools.groupby(cases, lambda case: case.function)
        ]
        yield table([title, *(f"{values:,} / {width}" for values, width in shapes)], lines) + "\n"
    if large := [_ratio(seconds, case) for case in seconds if case.values >= _LARGE]:
        yield f"Geometric mean from {_LARGE:,} values on: {geometric_mean(large):.2f}"
    for case, (ours, theirs) in seconds.items():
        if theirs / ours < _target(case):
            yield f"Under its target: {case}, {1e6 * ours:.1f} against {1e6 * theirs:.1f} µs"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drop_in", description=__doc__)
    add = parser.add_argument
    add("original", type=Path, help="the folder that holds the original's package")
    add("--functions", nargs="+", default=["*"], help="names or patterns (default: all)")
    add("--values", type=_numbers, default="100,10000,100000,1000000", help="in the longer tensor")
    add("--widths", type=_numbers, default="1,20", help="values in each row (default: 1,20)")
    add("--length", type=int, default=10, help="rows in the average segment (default: 10)")
    add("--rounds", type=int, default=3, help="turns that each side takes (default: 3)")
    add("--seconds", type=float, default=0.02, help="the length of a turn (default: 0.02)")
    options = parser.parse_args()
    functions = [f for f in FUNCTIONS if any(fnmatch.fnmatch(f, p) for p in options.functions)]
    if not functions or min(options.rounds, options.length, *options.values, *options.widths) < 1:
        parser.error("--functions must match one, and each number be at least 1")

    sides = [TimerProcess(str(path.resolve()), 120, Side) for path in (_OURS, options.original)]
    grid = itertools.product(functions, options.values, options.widths, (False, True))
    cases = [Case(name, values, width, options.length, back) for name, values, width, back in grid]
    wrong = [case for case in cases if not _agree(case, *sides)]
    seconds: Seconds = dict.fromkeys(cases, (math.inf, math.inf))
    for _, case in itertools.product(range(options.rounds), cases):
        ours, theirs = (side.call("seconds", case, options.seconds) for side in sides)
        seconds[case] = min(ours, seconds[case][0]), min(theirs, seconds[case][1])
    print(*_report(seconds), *(f"**The values differ** on {case}" for case in wrong), sep="\n")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
