"""Times strew beside its peers, checks every result, and writes JSON, Markdown and a chart."""

import argparse
import json
import shlex
import sys
import time
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from benchmarks import machine, report
from benchmarks.libraries import PEERS, TITLES
from benchmarks.process import LibraryError
from benchmarks.runner import Json, Runner, Settings
from benchmarks.workloads import ROWS, Row


def _parse() -> tuple[list[Row], Settings, Path]:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, epilog=f"Rows: {', '.join(names)}."
    )

    def words(text: str) -> list[str]:
        return text.replace(",", " ").split()

    def counts(text: str) -> list[int]:
        return [int(word) for word in words(text)]

    add = parser.add_argument
    add("rows", nargs="*", type=words, help="names, or patterns such as 'graph_*' (default: all)")
    add("--peers", type=words, default=PEERS, help=f"some of {','.join(PEERS)}, or none")
    add("--threads", type=counts, default=[1], help="strew's other thread counts (default: 1)")
    add("--quick", action="store_true", help="strew alone, for two rounds")
    add("--scale", type=float, default=1.0, help="multiplies the number of updates (default: 1)")
    add("--rounds", type=int, help="(default: 3)")
    add("--seconds", type=float, default=0.1, help="for each library in a round (default: 0.1)")
    add("--output", type=Path, default=Path("build/bench"), help="(default: build/bench)")
    options = parser.parse_args()

    patterns = [pattern for group in options.rows for pattern in group] or ["*"]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no row matches {pattern!r}; choose from {', '.join(names)}")
    for peer in set(options.peers) - {*PEERS, "none"}:
        parser.error(f"no peer is called {peer!r}; choose from {', '.join(PEERS)}")
    rounds = (2 if options.quick else 3) if options.rounds is None else options.rounds
    if not all(number > 0 for number in (options.scale, options.seconds, rounds, *options.threads)):
        parser.error("--scale, --seconds, --rounds and --threads must be positive")
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {options.output}: {error.strerror}")

    peers = () if options.quick else tuple(peer for peer in PEERS if peer in options.peers)
    threads = tuple(sorted(set(options.threads)))
    rows = [row for row in ROWS if any(fnmatch(row.name, pattern) for pattern in patterns)]
    return rows, Settings(peers, threads, options.scale, rounds, options.seconds), options.output


def _outcome(row: Json) -> str:
    if "skipped" in row:
        return f"skipped: {row['skipped']}"
    ours = row["strew"]["default"]
    if ours["failure"]:
        return f"failed: {ours['failure']}"
    against = f", {row['ratio']:.2f}x {TITLES[row['rival']]}" if "ratio" in row else ""
    return f"{ours['seconds'] * 1e3:.4g} ms{against}"


def _run(rows: list[Row], settings: Settings) -> Json:
    start, records = time.monotonic(), []
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    # It is drawn only between calls: a thread that redrew it would disturb the timing.
    console = Console(stderr=True, highlight=False, markup=False)
    with Progress(*columns, console=console, auto_refresh=False, transient=True) as progress:
        task = progress.add_task("", total=len(rows))
        runner = Runner(
            settings, lambda text: progress.update(task, description=text, refresh=True)
        )
        try:
            runner.start()
            for row in rows:
                records.append(runner.run(row))
                console.print(f"{row.name:24} {_outcome(records[-1])}")
                progress.advance(task)
        finally:
            runner.stop()
    return {
        "command": shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]),
        "settings": asdict(settings),
        "machine": machine.describe(),
        "versions": runner.versions,
        "missing": runner.missing,
        "bandwidth": runner.bandwidth,
        "elapsed_seconds": time.monotonic() - start,
        "headline_mean_ratio": report.mean_ratio(row for row in records if row["headline"]),
        "rows": records,
    }


def main() -> int:
    rows, settings, folder = _parse()
    try:
        results = _run(rows, settings)
    except LibraryError as error:
        sys.exit(f"cannot load strew: {error}")
    except KeyboardInterrupt:
        return 130

    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / "results.md").write_text(report.markdown(results), encoding="utf-8")
    print(report.summary(results), report.scaling(results), sep="\n\n")
    (folder / "chart.svg").unlink(missing_ok=True)
    if report.mean_ratio(results["rows"]):
        try:
            from benchmarks import chart  # noqa: PLC0415 - matplotlib may be absent
        except ImportError as error:
            print(f"\nNo chart: {error}")
        else:
            chart.draw(results, folder / "chart.svg")
    print(f"\nThe results are in {folder}; the run took {results['elapsed_seconds']:.0f} s.")
    return 1 if report.faults(results) else 0


if __name__ == "__main__":
    sys.exit(main())
