"""Times segment reductions over sizes, widths, index types, order and skew, and lists each loss."""

import argparse
import itertools
import random
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from benchmarks import command, report
from benchmarks.libraries import TITLES
from benchmarks.runner import Json, Settings
from benchmarks.workloads.model import Op, Row, Source, Workload
from benchmarks.workloads.segments import segments

_DEFAULTS = Settings(
    ("numba", "torch", "jax", "numpy", "groupies", "numbagg"),
    threads=(),
    scale=1.0,
    rounds=2,
    seconds_per_round=0.03,
)
# Calls on no more elements than this take turns between two shapes.
_SMALL_ELEMENTS = 100_000


@dataclass(frozen=True)
class Point:
    op: Op
    # In all of the data, so that a point costs about the same at every width.
    elements: int
    width: int
    # The rows of the data for each segment, on average.
    length: int
    index: str
    order: str
    skew: str

    @property
    def name(self) -> str:
        sizes = f"{self.count}x{self.width}>{self.size}"
        return f"{self.op}/{sizes}/{self.index}/{self.order}/{self.skew}"

    @property
    def count(self) -> int:
        return max(2, self.elements // self.width)

    @property
    def size(self) -> int:
        return max(2, self.count // self.length)

    def build(self, source: Source) -> Workload:
        work = segments(
            source,
            op=self.op,
            count=self.count,
            size=self.size,
            row=(self.width,) if self.width > 1 else (),
            is_sorted=self.order == "sorted",
            is_skewed=self.skew == "zipf",
            index_dtype=self.index,
        )
        return replace(work, alternates=work.updates.size <= _SMALL_ELEMENTS)


def _some_of(*choices: str) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(command.words(text)) - set(choices):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is none of {', '.join(choices)}")
        return command.words(text)

    return parse


def _positive(text: str) -> list[int]:
    if not all(number > 0 for number in command.counts(text)):
        raise argparse.ArgumentTypeError(f"{text!r} holds a number below 1")
    return command.counts(text)


# For each field of a point, in order: its option, how that is read, its default and its meaning.
_AXES: tuple[tuple[str, Callable[[str], list[Any]], str, str], ...] = (
    (
        "ops",
        _some_of("add", "max", "mean", "argmax", "softmax"),
        "add,max,mean",
        "or argmax, softmax",
    ),
    ("elements", _positive, "30000,500000,8000000", "in all of the data"),
    ("widths", _positive, "1,2,3,4,6,8,13,16,32,50,64,128,200", "elements in a row"),
    ("lengths", _positive, "3,30,1000", "rows for each segment, on average"),
    ("indices", _some_of("int32", "int64"), "int32,int64", "the type of the ids"),
    ("orders", _some_of("random", "sorted"), "random,sorted", "of the ids"),
    ("skews", _some_of("uniform", "zipf"), "uniform,zipf", "of the ids"),
)


def sample(axes: list[list[Any]], most: int, seed: int) -> list[Point]:
    """Every point of the grid, or `most` of them at random, in the grid's order."""
    # Tables cannot shrink below two segments, so some combinations are the same call.
    points = itertools.starmap(Point, itertools.product(*axes))
    grid = list({point.name: point for point in points}.values())
    chosen = random.Random(seed).sample(range(len(grid)), min(most, len(grid)))
    return [grid[place] for place in sorted(chosen)]


def _losses(rows: list[Json]) -> str:
    losses = sorted((row for row in rows if row["ratio"] < 1), key=lambda row: row["ratio"])
    if not losses:
        return f"strew loses at none of the {len(rows)} points."
    lines = (
        [
            f"`{row['name']}`",
            report.milliseconds(row["strew"]["default"]),
            f"{TITLES[row['rival']]} {report.milliseconds(row['peers'][row['rival']])}",
            f"{row['ratio']:.2f}",
        ]
        for row in losses
    )
    header = ["Op / rows x width > segments / ids", "strew, ms", "Fastest peer, ms", "Ratio"]
    return f"strew loses at {len(losses)} of {len(rows)} points:\n\n{report.table(header, lines)}"


def _means_by_axis(rows: list[Json]) -> str:
    def means(axis: str) -> str:
        values = sorted({row["point"][axis] for row in rows})
        groups = {value: [row for row in rows if row["point"][axis] == value] for value in values}
        return ", ".join(
            f"{value}: {report.mean_ratio(part):.2f}" for value, part in groups.items()
        )

    lines = ([axis.name, means(axis.name)] for axis in fields(Point))
    return report.table(["By", "Geometric mean of the ratio"], lines)


def markdown(results: Json) -> str:
    rows = [row for row in results["rows"] if "ratio" in row]
    parts = [_losses(rows), _means_by_axis(rows)] if rows else []
    return "\n\n".join([*parts, report.headline(rows), report.notes(results)]).strip() + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    for name, kind, default, meaning in _AXES:
        add(f"--{name}", type=kind, default=default, help=f"{meaning} (default: {default})")
    add("--points", type=int, default=128, help="the most to draw from the grid (default: 128)")
    add("--seed", type=int, default=0, help="another draws other points (default: 0)")
    command.add_options(parser, _DEFAULTS, "build/bench-sweep")
    options = parser.parse_args()
    axes = [getattr(options, name) for name, *_ in _AXES]
    if options.points < 1 or not all(axes):
        parser.error("these options leave no point to time")
    settings = command.settings_from(parser, options)

    points = sample(axes, options.points, options.seed)
    rows = [Row(point.name, "", point.build, target=None) for point in points]
    results = command.run(rows, settings, "benchmarks.sweep")
    for record, point in zip(results["rows"], points, strict=True):
        record["point"] = asdict(point)
    print(markdown(results))
    return command.finish(results, markdown(results), options.output)


if __name__ == "__main__":
    sys.exit(main())
