"""Takes the libraries through the rows in turn, and gathers the figures as plain data."""

import math
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks import costs, machine, oracle
from benchmarks.libraries import TITLES
from benchmarks.process import LibraryError, TimerProcess
from benchmarks.timing import ARRAYS, HOPELESS, Measurement, SharedWorkload
from benchmarks.workloads import MissingDataError, Row, Workload

Json = dict[str, Any]

# A peer gets no further round once its times add up to this.
_ENOUGH_SECONDS = 20.0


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


@contextmanager
def _shared(work: Workload) -> Iterator[SharedWorkload]:
    results = oracle.serial_results(work)
    size = sum(a.nbytes for a in (*(getattr(work, name) for name in ARRAYS), *results))
    with tempfile.TemporaryDirectory(prefix="strew-", dir=_folder_for(size)) as folder:
        shared = SharedWorkload.write(work, results, Path(folder))
        del work, results
        yield shared


def _time_to_beat(row: Row, peers: dict[str, Measurement]) -> float:
    return min((peers[name].seconds for name in peers if row.is_rival(name)), default=math.inf)


class Runner:
    def __init__(self, settings: Settings, announce: Callable[[str], None]) -> None:
        self._settings = settings
        self._announce = announce
        self._timers: dict[str, TimerProcess] = {}
        # The libraries that hold the present row's data.
        self._open: set[str] = set()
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
        record: Json = {key: getattr(row, key) for key in ("name", "description")}
        self._announce(f"{row.name}: making data")
        try:
            work = row.workload(self._settings.scale)
        except MissingDataError as error:
            return record | {"skipped": str(error)}
        record |= {"target": row.target, "at_most": row.at_most} | self._costs(work)

        peers: dict[str, Measurement] = {}
        trials: dict[str, list[Json]] = {}
        with _shared(work) as shared:
            del work
            for library in (name for name in self._timers if name != "strew"):
                tried = self._try_spellings(row, library, shared, _time_to_beat(row, peers))
                trials[library] = list(map(_summary, tried))
                peers[library] = min(tried, key=lambda trial: trial.seconds)
                # Each library holds its own copy of the data, so those out of the race let go.
                self._close(self._open - self._contenders(row, peers))
            # If this fails, so does strew's next call, which is reported.
            with suppress(LibraryError):
                self._open_in("strew", shared)
        ours = self._alternate(row, peers)
        self._close(self._open)

        record |= {
            "strew": {str(threads or "default"): _summary(ours[threads]) for threads in ours},
            "peers": {name: _summary(peers[name]) | {"tried": trials[name]} for name in peers},
        }
        rival = min(filter(row.is_rival, peers), key=lambda name: peers[name].seconds, default=None)
        if rival and not peers[rival].failure and not ours[None].failure:
            record |= {"rival": rival, "ratio": peers[rival].seconds / ours[None].seconds}
        return record

    def _costs(self, work: Workload) -> Json:
        sizes = {"message_bytes": costs.message_bytes(work)} if work.sources.size else {}
        # Most of a step is PyTorch's, so it has neither floor nor bound.
        if work.form == "step":
            return sizes
        floor_bytes = costs.floor_bytes(work)
        return sizes | {
            "floor_bytes": floor_bytes,
            "floor_seconds": floor_bytes / self.bandwidth,
            "memory_bound_bytes": costs.memory_bound(work, machine.cores()),
        }

    def _open_in(self, library: str, shared: SharedWorkload) -> None:
        self._timers[library].call("open", shared)
        self._open.add(library)

    def _close(self, libraries: set[str]) -> None:
        for library in libraries:
            with suppress(LibraryError):
                self._timers[library].call("close")
        self._open = self._open - libraries

    def _try_spellings(
        self, row: Row, library: str, shared: SharedWorkload, seconds_to_beat: float
    ) -> list[Measurement]:
        self._announce(f"{row.name}: trying {TITLES[library]}")
        timer, tried = self._timers[library], []
        only = row.only_spelling if row.is_rival(library) else None
        try:
            if timer.call("can_do", shared.stub.form):
                self._open_in(library, shared)
                tried = timer.call("choose", seconds_to_beat, only)
        except LibraryError as error:
            return [Measurement("", failure=str(error))]
        return tried or [Measurement("", failure="has no such operation")]

    def _contenders(self, row: Row, peers: dict[str, Measurement]) -> set[str]:
        """The peers that are worth more rounds."""
        limit = max(HOPELESS * _time_to_beat(row, peers), self._settings.seconds_per_round / 10)
        return {
            name for name, found in peers.items() if not found.failure and found.seconds <= limit
        }

    def _alternate(self, row: Row, peers: dict[str, Measurement]) -> dict[int | None, Measurement]:
        """Add rounds to `peers`, and return strew's figures."""
        settings = self._settings
        seconds = settings.seconds_per_round
        ours: dict[int | None, Measurement] = {}
        for number in range(settings.rounds):
            self._announce(f"{row.name}: round {number + 1} of {settings.rounds}")
            contenders = self._open & self._contenders(row, peers)
            for library, found in peers.items():
                if library in contenders and sum(found.rounds) < _ENOUGH_SECONDS:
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
