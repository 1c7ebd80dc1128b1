"""What the machine is, and how fast its memory is."""

import os
import platform
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def find_in(path: str, pattern: str) -> str | None:
    try:
        match = re.search(pattern, Path(path).read_text(), re.MULTILINE)
    except OSError:
        return None
    return match[1] if match else None


def core_cache_bytes() -> int:
    """The size of a core's second-level cache, or a usual one."""
    kib = find_in("/sys/devices/system/cpu/cpu0/cache/index2/size", r"(\d+)K")
    return int(kib or 1024) * 1024


def available_bytes() -> int | None:
    kib = find_in("/proc/meminfo", r"^MemAvailable:\s*(\d+) kB")
    return None if kib is None else int(kib) * 1024


def describe() -> dict[str, Any]:
    return {
        "cpu": find_in("/proc/cpuinfo", r"^model name\s*: (.*)") or platform.machine(),
        "cores": cores(),
        "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        "huge_pages": find_in("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]"),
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
