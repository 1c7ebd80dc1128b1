"""What the machine is, how fast its memory is, and how much of it a call takes."""

import ctypes
import os
import platform
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _find(path: str, pattern: str) -> str | None:
    try:
        match = re.search(pattern, Path(path).read_text(), re.MULTILINE)
    except OSError:
        return None
    return match[1] if match else None


def describe() -> dict[str, Any]:
    return {
        "cpu": _find("/proc/cpuinfo", r"^model name\s*: (.*)") or platform.machine(),
        "cores": cores(),
        "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        "huge_pages": _find("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]"),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }


def bandwidth(buffer_bytes: int) -> float:
    """Bytes moved a second by all cores: the best of reading, copying and updating a buffer."""
    parts = cores()
    source, target = (np.ones((parts, buffer_bytes // 8 // parts), np.int64) for _ in range(2))
    passes: list[tuple[int, Callable[[int], object]]] = [
        (1, lambda part: source[part].max()),
        (2, lambda part: np.copyto(target[part], source[part])),
        (3, lambda part: np.add(target[part], source[part], out=target[part])),
    ]
    best = 0.0
    with ThreadPoolExecutor(parts) as pool:
        for streams, move in passes * 5:
            start = time.perf_counter()
            list(pool.map(move, range(parts)))
            best = max(best, streams * source.nbytes / (time.perf_counter() - start))
    return best


def release_freed_memory() -> None:
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)


def _resident_bytes(field: str) -> int | None:
    found = _find("/proc/self/status", rf"^{field}:\s*(\d+) kB")
    return None if found is None else int(found) * 1024


class PeakMemory:
    """How far this process's resident memory has risen at most. Needs Linux."""

    def __init__(self) -> None:
        release_freed_memory()
        self._start = None
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
            self._start = _resident_bytes("VmRSS")

    def rise(self) -> int | None:
        peak = _resident_bytes("VmHWM")
        return None if peak is None or self._start is None else max(0, peak - self._start)
