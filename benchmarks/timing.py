"""Times and checks one library's calls, inside that library's own process."""

import gc
import importlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import memory, oracle
from benchmarks.libraries import Spelling
from benchmarks.workloads import Array, Workload

# A spelling that is this many times slower than the fastest peer gets the least possible time.
HOPELESS = 3.0
# Beyond this relative error a result has lost updates, and is no mere matter of order.
WRONG = 0.25
# Calls quicker than this are timed in batches.
_BATCH_SECONDS = 1e-3
# A call that takes longer than this is not repeated within its round.
_LONG_SECONDS = 0.5
ARRAYS = ("x", "index", "updates", "sources", "at_targets")


@dataclass
class Measurement:
    """One spelling's figures on one row."""

    spelling: str
    # The quickest call of each round.
    rounds: list[float] = field(default_factory=list)
    # None while every checked result has had the serial loop's bits.
    relative_error: float | None = None
    extra_bytes: int | None = None
    # Why the spelling does not count.
    failure: str | None = None
    explanation: dict[str, Any] | None = None

    @property
    def seconds(self) -> float:
        return math.inf if self.failure or not self.rounds else min(self.rounds)

    def add_round(self, other: "Measurement") -> None:
        self.rounds += other.rounds
        self.failure = self.failure or other.failure
        if other.relative_error is not None:
            self.relative_error = max(self.relative_error or 0.0, other.relative_error)


def batch_size(seconds_per_call: float) -> int:
    return math.ceil(_BATCH_SECONDS / seconds_per_call)


def quickest(call: Callable[[], Any], seconds: float) -> float:
    best, batch, deadline = math.inf, 1, time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        for _ in range(batch):
            call()
        best = min(best, (time.perf_counter() - start) / batch)
        batch = batch_size(best)
    return best


@dataclass(frozen=True)
class SharedWorkload:
    """A workload and its results in files, which each library's process can map."""

    folder: Path
    # The workload with empty arrays of the right types.
    stub: Workload
    result_dtypes: tuple[np.dtype[Any], ...]

    @classmethod
    def write(cls, work: Workload, results: tuple[Array, ...], folder: Path) -> "SharedWorkload":
        inputs = {name: getattr(work, name) for name in ARRAYS}
        for name, array in (*inputs.items(), *enumerate(results)):
            np.save(folder / str(name), array.view(f"u{array.itemsize}"))
        stubs: dict[str, Any] = {name: np.empty(0, array.dtype) for name, array in inputs.items()}
        return cls(folder, replace(work, **stubs), tuple(array.dtype for array in results))

    def _mapped(self, name: str | int, dtype: np.dtype[Any]) -> Array:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r")).view(dtype)

    def workload(self) -> Workload:
        arrays: dict[str, Any] = {n: self._mapped(n, getattr(self.stub, n).dtype) for n in ARRAYS}
        # `x` is copied for each call.
        arrays |= {name: _aligned_copy(array) for name, array in arrays.items() if name != "x"}
        return replace(self.stub, **arrays)

    def results(self) -> tuple[Array, ...]:
        return tuple(self._mapped(*numbered) for numbered in enumerate(self.result_dtypes))


def _aligned_copy(array: Array) -> Array:
    """Starts on a cache line, as the frameworks' own tensors do, so that none need copy it."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    order: Any = "C" if array.flags.c_contiguous else "F"
    copy: Array = np.ndarray(
        array.shape, array.dtype, memory, -memory.ctypes.data % 64, order=order
    )
    copy[...] = array
    return copy


def wait_for_idle_threads() -> None:
    """A pool that still spins would take a core from the next library."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def _in_turn(
    call: Callable[[Any], Any], other_call: Callable[[Any], Any], other_x: Any, in_place: bool
) -> Callable[[Any], Any]:
    def both(x: Any) -> Any:
        nonlocal other_x
        result = other_call(other_x)
        if in_place:
            other_x = result
        return call(x)

    return both


class Timer:
    def __init__(self, library: str) -> None:
        self._library = importlib.import_module(f"benchmarks.libraries.{library}")
        self._is_peer = library != "strew"

    def version(self) -> str:
        return str(self._library.VERSION)

    def can_do(self, form: str) -> bool:
        return hasattr(self._library, form)

    def open(self, shared: SharedWorkload) -> None:
        self._work, self._expected = shared.workload(), shared.results()
        self._twin = self._work.twin() if self._work.alternates else None
        self._chosen: tuple[Spelling, Spelling | None] | None = None

    def close(self) -> None:
        del self._work, self._twin, self._expected, self._chosen
        gc.collect()
        # What is left is the library itself, through which each collection would go again.
        gc.freeze()
        memory.release_freed_memory()

    def choose(self, seconds_to_beat: float, only: str | None) -> list[Measurement]:
        """Tries a peer's spellings, and keeps the fastest for `time_round`."""
        spellings = getattr(self._library, self._work.form)
        tried: list[Measurement] = []
        twins = {twin.name: twin for twin in spellings(self._twin)} if self._twin else {}
        for spelling in spellings(self._work):
            if only not in (None, spelling.name):
                continue
            best = min((trial.seconds for trial in tried), default=math.inf)
            pair = spelling, twins.get(spelling.name)
            tried.append(self._measure(*pair, 0.03, HOPELESS * min(best, seconds_to_beat)))
            if tried[-1].seconds < best:
                self._chosen = pair
        return tried

    def time_round(self, seconds: float) -> Measurement:
        assert self._chosen is not None
        return self._measure(*self._chosen, seconds, warm=True)

    def time_strew(self, seconds: float, threads: int | None, first: bool) -> Measurement:
        spell = self._library.spelling
        twin = spell(self._twin, threads) if self._twin else None
        found = self._measure(spell(self._work, threads), twin, seconds, warm=not first)
        if first and threads is None and not found.failure:
            found.explanation = self._library.explain(self._work, _aligned_copy(self._work.x))
        return found

    def _measure(
        self,
        spelling: Spelling,
        twin: Spelling | None,
        seconds: float,
        give_up: float = math.inf,
        warm: bool = False,
    ) -> Measurement:
        """Checks a call on a fresh `x`, then repeats it for about `seconds`."""
        work, found = self._work, Measurement(spelling.name)

        def fresh(own: Spelling = spelling, values: Array = work.x) -> Any:
            return (own.load or self._library.load)(_aligned_copy(values))

        try:
            if (self._library.COMPILES or spelling.warms_up) and not warm:
                spelling.call(fresh())
            x = fresh()
            peak = None if warm else memory.PeakMemory()
            start = time.perf_counter()
            result = spelling.call(x)
            first = time.perf_counter() - start
            if peak and (rise := peak.rise()) is not None:
                output = 0 if work.in_place else sum(array.nbytes for array in self._expected)
                found.extra_bytes = max(0, rise - output)
            self._check(result, spelling, found)
            if work.in_place:
                x = result
            del result
            # A short first call may be all warming up, so it condemns nothing.
            if found.failure or first > min(max(give_up, 0.15), _LONG_SECONDS):
                found.rounds = [first]
            elif twin and self._twin:
                both = _in_turn(spelling.call, twin.call, fresh(twin, self._twin.x), work.in_place)
                # This call compiles the twin.
                both(fresh())
                found.rounds = [self._repeat(both, x, fresh, seconds) / 2]
            else:
                found.rounds = [min(first, self._repeat(spelling.call, x, fresh, seconds))]
        except Exception as error:  # noqa: BLE001 - each library raises its own kinds
            found.failure = f"{type(error).__name__}: {error}".splitlines()[0]
        wait_for_idle_threads()
        return found

    def _comparable(self, array: Array, expected: Array) -> Array:
        work = self._work
        if array.dtype.kind in "iu" and expected.itemsize == 2:
            array = array.view(expected.dtype)
        if work.column_major and array.flags.c_contiguous:
            array = array.T
        # A peer is spared converting its result, and filling empty segments as strew does.
        if self._is_peer and work.form in ("segments", "coalesce", "bincount"):
            array = array.astype(expected.dtype)
            if work.form == "segments" and work.op != "softmax":
                empty = np.diff(work.offsets()) == 0
                array[empty] = expected[empty]
        return array

    def _check(self, result: Any, spelling: Spelling, found: Measurement) -> None:
        work, unload = self._work, spelling.unload or self._library.unload
        tensors = result if isinstance(result, tuple) else (result,)
        errors = [
            oracle.relative_error(self._comparable(unload(tensor), expected), expected, work)
            for tensor, expected in zip(tensors, self._expected, strict=True)
        ]
        differing = [error for error in errors if error is not None]
        error = found.relative_error = float(np.max(differing)) if differing else None
        # Any winner among duplicates is a fair `set` for a library that promises no order.
        if error is not None and not error <= WRONG and work.op != "set":
            found.failure = f"wrong result (relative error {error:.2g})"

    def _repeat(
        self, call: Callable[[Any], Any], x: Any, fresh: Callable[[], Any], seconds: float
    ) -> float:
        in_place = self._work.in_place
        # A second `max` on the same `x` would change nothing, and be easier than the first.
        needs_fresh = in_place and self._work.op == "max"
        best, batch, deadline = math.inf, 1, time.perf_counter() + seconds
        while True:
            if needs_fresh:
                x = fresh()
            start = time.perf_counter()
            if in_place:
                for _ in range(batch):
                    x = call(x)
            else:
                for _ in range(batch):
                    call(x)
            end = time.perf_counter()
            best = min(best, (end - start) / batch)
            if end > deadline:
                return best
            if not needs_fresh:
                batch = batch_size(best)
