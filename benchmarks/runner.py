"""Takes the libraries through the rows in turn, and gathers the figures as plain data."""

import math
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks import machine, oracle
from benchmarks.libraries import TITLES
from benchmarks.process import LibraryError, TimerProcess
from benchmarks.timing import HOPELESS, Measurement, share
from benchmarks.workloads import MissingDataError, Row, Workload

Json = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    peers: tuple[str, ...]
    # The thread counts at which strew is timed, besides its default.
    threads: tuple[int, ...]
    scale: float
    rounds: int
    seconds_per_round: float


def _summary(found: Measurement) -> Json:
    if found.failure:
        return {"spelling": found.spelling, "failure": found.failure}
    return asdict(found) | {
        "seconds": found.seconds,
        "spread": max(found.rounds) / found.seconds - 1,
        "same_bits": found.relative_error is None,
    }


def _folder_for(size: int) -> str | None:
    """Memory rather than disk, whose write-back would disturb the timing."""
    with suppress(OSError):
        if shutil.disk_usage("/dev/shm").free > 2 * size:
            return "/dev/shm"
    return None


class Runner:
    def __init__(self, settings: Settings, announce: Callable[[str], None]) -> None:
        self._settings = settings
        self._announce = announce
        self._timers: dict[str, TimerProcess] = {}
        self.versions: dict[str, str] = {}
        self.missing: dict[str, str] = {}
        self.bandwidth = math.nan

    def start(self) -> None:
        """Raises `LibraryError` if strew itself cannot be loaded."""
        self._announce("measuring bandwidth")
        self.bandwidth = machine.bandwidth(max(2**24, int(2**29 * min(self._settings.scale, 1))))
        for library in ("strew", *self._settings.peers):
            self._announce(f"importing {TITLES[library]}")
            self._timers[library] = TimerProcess(library, 300 * max(self._settings.scale, 1))
            try:
                self.versions[library] = self._timers[library].call("version")
            except LibraryError as error:
                self._timers.pop(library).stop()
                if library == "strew":
                    raise
                self.missing[library] = str(error)

    def stop(self) -> None:
        for timer in self._timers.values():
            timer.stop()

    def run(self, row: Row) -> Json:
        record: Json = {key: getattr(row, key) for key in ("name", "description", "headline")}
        self._announce(f"{row.name}: making data")
        try:
            work = row.workload(self._settings.scale)
        except MissingDataError as error:
            return record | {"skipped": str(error)}
        floor_bytes = oracle.floor_bytes(work)
        self._open(work)
        del work

        trials = self._try_spellings(row)
        peers = {
            library: min(tried, key=lambda trial: trial.seconds)
            for library, tried in trials.items()
        }
        spellings = {library: list(map(_summary, tried)) for library, tried in trials.items()}
        ours = self._alternate(row, peers)
        for timer in self._timers.values():
            with suppress(LibraryError):
                timer.call("close")

        record |= {
            "target": row.target,
            "floor_bytes": floor_bytes,
            "floor_seconds": floor_bytes / self.bandwidth,
            "strew": {str(threads or "default"): _summary(ours[threads]) for threads in ours},
            "peers": {
                library: _summary(found) | {"tried": spellings[library]}
                for library, found in peers.items()
            },
        }
        rivals = [name for name in peers if not row.against or name == row.against[0]]
        rival = min(rivals, key=lambda name: peers[name].seconds, default=None)
        if rival and not peers[rival].failure and not ours[None].failure:
            record |= {"rival": rival, "ratio": peers[rival].seconds / ours[None].seconds}
        return record

    def _open(self, work: Workload) -> None:
        expected = oracle.serial_result(work)
        size = sum(a.nbytes for a in (work.x, work.index, work.updates, work.sources, expected))
        with tempfile.TemporaryDirectory(prefix="strew-", dir=_folder_for(size)) as folder:
            arguments = share(work, expected, Path(folder))
            for timer in self._timers.values():
                # A library that fails here is reported by its next call.
                with suppress(LibraryError):
                    timer.call("open", *arguments)

    def _try_spellings(self, row: Row) -> dict[str, list[Measurement]]:
        trials: dict[str, list[Measurement]] = {}
        best = math.inf
        for library in (name for name in self._timers if name != "strew"):
            self._announce(f"{row.name}: trying {TITLES[library]}")
            only = row.against[1] if row.against and row.against[0] == library else None
            try:
                tried = self._timers[library].call("choose", best, only)
            except LibraryError as error:
                tried = [Measurement("", failure=str(error))]
            trials[library] = tried or [Measurement("", failure="has no such operation")]
            best = min(best, *(trial.seconds for trial in trials[library]))
        return trials

    def _alternate(self, row: Row, peers: dict[str, Measurement]) -> dict[int | None, Measurement]:
        """Add rounds to `peers`, and return strew's figures."""
        settings = self._settings
        seconds = settings.seconds_per_round
        ours: dict[int | None, Measurement] = {}
        for number in range(settings.rounds):
            self._announce(f"{row.name}: round {number + 1} of {settings.rounds}")
            best = min((found.seconds for found in peers.values()), default=math.inf)
            for library, found in peers.items():
                hopeless = found.seconds > max(HOPELESS * best, seconds / 10)
                if not found.failure and not hopeless:
                    found.add_round(self._ask(library, "time_round", seconds))
            for threads in (None, *settings.threads):
                found = self._ask("strew", "time_strew", seconds, threads, number == 0)
                if number == 0:
                    ours[threads] = found
                else:
                    ours[threads].add_round(found)
        return ours

    def _ask(self, library: str, method: str, *arguments: object) -> Measurement:
        try:
            found: Measurement = self._timers[library].call(method, *arguments)
        except LibraryError as error:
            return Measurement("", failure=str(error))
        return found
