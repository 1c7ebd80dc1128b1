"""Times exact sums against strew's default ones, and checks them against `math.fsum`."""

import argparse
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatch

import numpy as np

import strew
from benchmarks.report import table
from benchmarks.workloads import ROWS, MissingDataError, Workload

_CHECKED_ELEMENTS = 200


@dataclass(frozen=True)
class Row:
    base: str
    # The most time that the exact sum may take, in units of the default's.
    target: float | None = None
    # Each update is scaled by a power of ten from this many, so that more sums outgrow a double.
    decades: int = 0

    @property
    def name(self) -> str:
        return f"{self.base}_{self.decades}_decades" if self.decades else self.base

    def workload(self, scale: float) -> Workload:
        work = next(row for row in ROWS if row.name == self.base).workload(scale)
        if not self.decades:
            return work
        exponents = np.random.default_rng(1).random(work.updates.shape, np.float32)
        return replace(work, updates=work.updates * 10 ** (exponents * -self.decades))


EXACT_ROWS = (
    Row("graph_add", 2),
    Row("embedding", 2),
    Row("mesh", 2),
    Row("hot_scalar", 1),
    Row("histogram"),
    Row("graph_add", decades=6),
    Row("graph_add", decades=30),
    Row("mesh", decades=30),
)


def _rounded_sum(terms: list[float], dtype: np.dtype[np.floating]) -> np.floating:
    total = math.fsum(terms)
    rest = math.fsum([*terms, -total])
    # Rounded to odd, a double can be rounded again.
    if dtype != np.float64 and rest and np.float64(total).view(np.int64) % 2 == 0:
        total = math.nextafter(total, math.copysign(math.inf, rest))
    return dtype.type(total)


def _is_right(work: Workload) -> bool:
    """Whether the elements that a sample of the updates reach are the rounded exact sums."""
    result = strew.scatter(work.x, work.index, work.updates, "add", accumulator="exact")
    sample = np.random.default_rng(2).integers(work.updates.size, size=_CHECKED_ELEMENTS)
    steps, *columns = np.unravel_index(sample, work.updates.shape)
    for row, *column in set(zip(work.index[steps], *columns, strict=True)):
        terms = work.updates[(np.flatnonzero(work.index == row), *column)].tolist()
        place = (row, *column)
        if result[place] != _rounded_sum([float(work.x[place]), *terms], result.dtype):
            return False
    return True


def _quickest(call: Callable[[], object], seconds: float) -> float:
    best, deadline = math.inf, time.perf_counter() + seconds
    while best == math.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return best


def _line(row: Row, work: Workload, options: argparse.Namespace) -> list[str]:
    x = work.x.copy()
    arguments = x, work.index, work.updates

    def time_of(accumulator: str) -> float:
        x[...] = work.x
        return _quickest(
            lambda: strew.scatter(*arguments, "add", out=x, accumulator=accumulator),
            options.seconds,
        )

    rounds = [(time_of("auto"), time_of("exact")) for _ in range(options.rounds)]
    default, exact = np.min(rounds, axis=0)
    plan = strew.explain(strew.scatter, *arguments, "add", out=x, accumulator="exact")
    missed = row.target is not None and exact > row.target * default
    return [
        f"`{row.name}`",
        *(f"{seconds * 1e3:#.3g}" for seconds in (default, exact)),
        f"**{exact / default:.2f}**",
        f"{row.target or '-'}{' (missed)' if missed else ''}",
        f"{plan.strategy}, {plan.threads}",
        f"{plan.scratch_bytes / 2**20:.1f}",
        "right" if _is_right(work) else "WRONG",
    ]


def main() -> int:
    names = ", ".join(row.name for row in EXACT_ROWS)
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.exact", description=__doc__, epilog=f"Rows: {names}."
    )
    add = parser.add_argument
    add("rows", nargs="*", default=["*"], help="names, or patterns such as 'mesh*' (default: all)")
    add("--scale", type=float, default=1.0, help="multiplies the number of updates (default: 1)")
    add("--rounds", type=int, default=3, help="(default: 3)")
    add("--seconds", type=float, default=0.1, help="for each sum in a round (default: 0.1)")
    options = parser.parse_args()
    if min(options.scale, options.rounds, options.seconds) <= 0:
        parser.error("--scale, --rounds and --seconds must be positive")
    for pattern in options.rows:
        if not any(fnmatch(row.name, pattern) for row in EXACT_ROWS):
            parser.error(f"no row matches {pattern!r}; choose from {names}")

    lines = []
    for row in EXACT_ROWS:
        if any(fnmatch(row.name, pattern) for pattern in options.rows):
            try:
                lines.append(_line(row, row.workload(options.scale), options))
            except MissingDataError as error:
                print(f"Skipped {row.name}: {error}", file=sys.stderr)
    header = ["Workload", "Default, ms", "Exact, ms", "Exact over default", "At most"]
    print(table([*header, "Strategy, threads", "Scratch, MiB", "Sums"], lines))
    return int(any(line[-1] != "right" for line in lines))


if __name__ == "__main__":
    sys.exit(main())
