"""What the commands that time rows share: their options, and a run that shows its progress."""

import argparse
import json
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from benchmarks import machine, report
from benchmarks.libraries import PEERS, TITLES
from benchmarks.process import LibraryError
from benchmarks.runner import Json, Runner, Settings
from benchmarks.workloads import Row


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def counts(text: str) -> list[int]:
    return [int(word) for word in words(text)]


def add_options(parser: argparse.ArgumentParser, defaults: Settings, output: str) -> None:
    def add(name: str, kind: Callable[[str], object], default: object, meaning: str) -> None:
        parser.add_argument(
            name, type=kind, default=default, help=f"{meaning} (default: %(default)s)"
        )

    add("--peers", words, ",".join(defaults.peers), f"some of {', '.join(PEERS)}, or none")
    add("--threads", counts, ",".join(map(str, defaults.threads)), "strew's other thread counts")
    add("--scale", float, defaults.scale, "multiplies the number of updates")
    add("--rounds", int, defaults.rounds, "turns for each library")
    add("--seconds", float, defaults.seconds_per_round, "for each library in a round")
    add("--output", Path, output, "the folder for the results")


def settings_from(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Settings:
    """Checks the options that `add_options` added, and makes the output folder."""
    for peer in set(options.peers) - {*PEERS, "none"}:
        parser.error(f"no peer is called {peer!r}; choose from {', '.join(PEERS)}")
    numbers = (options.scale, options.seconds, options.rounds, *options.threads)
    if not all(number > 0 for number in numbers):
        parser.error("--scale, --seconds, --rounds and --threads must be positive")
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {options.output}: {error.strerror}")
    peers = tuple(peer for peer in PEERS if peer in options.peers)
    threads = tuple(sorted(set(options.threads)))
    return Settings(peers, threads, options.scale, options.rounds, options.seconds)


def _outcome(row: Json) -> str:
    if "skipped" in row:
        return f"skipped: {row['skipped']}"
    ours = row["strew"]["default"]
    if ours["failure"]:
        return f"failed: {ours['failure']}"
    against = f", {row['ratio']:.2f}x {TITLES[row['rival']]}" if "ratio" in row else ""
    return f"{ours['seconds'] * 1e3:.4g} ms{against}"


def run(rows: list[Row], settings: Settings, program: str) -> Json:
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
        except LibraryError as error:
            sys.exit(f"cannot load strew: {error}")
        except KeyboardInterrupt:
            sys.exit(130)
        finally:
            runner.stop()
    return {
        "command": shlex.join(["python", "-m", program, *sys.argv[1:]]),
        "settings": asdict(settings),
        "machine": machine.describe(),
        "versions": runner.versions,
        "missing": runner.missing,
        "bandwidth": runner.bandwidth,
        "elapsed_seconds": time.monotonic() - start,
        "mean_ratio": report.mean_ratio(records),
        "rows": records,
    }


def finish(results: Json, markdown: str, folder: Path) -> int:
    """Writes the results, and returns the exit status."""
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / "results.md").write_text(markdown, encoding="utf-8")
    print(f"The results are in {folder}; the run took {results['elapsed_seconds']:.0f} s.")
    return 1 if report.faults(results) else 0
