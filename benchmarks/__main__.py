"""Times strew beside its peers, checks every result, and writes JSON, Markdown and a chart."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import command, report
from benchmarks.libraries import PEERS
from benchmarks.runner import Settings
from benchmarks.workloads import SUITES, Row

_DEFAULTS = Settings(PEERS, threads=(1,), scale=1.0, rounds=3, seconds_per_round=0.1)


def _parse() -> tuple[list[Row], Settings, Path]:
    listing = (f"{name}: {', '.join(row.name for row in rows)}." for name, rows in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, epilog=f"Rows of {' '.join(listing)}"
    )
    add, words = parser.add_argument, command.words
    add("rows", nargs="*", type=words, help="names, or patterns such as 'graph_*' (default: all)")
    add("--suite", type=words, default=list(SUITES), help=f"some of {', '.join(SUITES)}")
    add("--quick", action="store_true", help="strew alone, for two rounds at most")
    command.add_options(parser, _DEFAULTS, "build/bench")
    options = parser.parse_args()
    if options.quick:
        options.peers, options.rounds = [], min(options.rounds, 2)

    for suite in set(options.suite) - set(SUITES):
        parser.error(f"no suite is called {suite!r}; choose from {', '.join(SUITES)}")
    offered = [row for suite, rows in SUITES.items() if suite in options.suite for row in rows]
    names = [row.name for row in offered]
    patterns = [pattern for group in options.rows for pattern in group] or ["*"]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no row matches {pattern!r}; choose from {', '.join(names)}")
    rows = [row for row in offered if any(fnmatch(row.name, pattern) for pattern in patterns)]
    return rows, command.settings_from(parser, options), options.output


def main() -> int:
    rows, settings, folder = _parse()
    results = command.run(rows, settings, "benchmarks")
    print(report.summary(results), report.scaling(results), sep="\n\n", end="\n\n")
    (folder / "results.csv").write_text(report.as_csv(results), encoding="utf-8")
    (folder / "chart.svg").unlink(missing_ok=True)
    if report.mean_ratio(results["rows"]):
        try:
            from benchmarks import chart  # noqa: PLC0415 - matplotlib may be absent
        except ImportError as error:
            print(f"No chart: {error}")
        else:
            chart.draw(results, folder / "chart.svg")
    return command.finish(results, report.markdown(results), folder)


if __name__ == "__main__":
    sys.exit(main())
