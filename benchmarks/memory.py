"""How much memory a call takes. Needs Linux."""

import ctypes
import re
from contextlib import suppress
from pathlib import Path

from benchmarks.machine import find_in

# Huge pages round up the output and the scratch, and the ends of a kept workspace stay
# resident, so a measurement may be off by this much.
RESOLUTION_BYTES = 4 * 2**20

_MADV_PAGEOUT = 21
_LAZILY_FREED = re.compile(r"^(\w+)-(\w+) .*?^LazyFree: +(\d+)", re.MULTILINE | re.DOTALL)


def release_freed_memory() -> None:
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)


def _reclaim_kept_memory() -> None:
    """Has the system take back the pages offered to it, such as the workspace that strew keeps.

    While they are resident, a call that uses them again seems to need no memory.
    """
    if find_in("/proc/self/smaps_rollup", r"^LazyFree: +(\d+)") == "0":
        return
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    for start, end, size in _LAZILY_FREED.findall(Path("/proc/self/smaps").read_text()):
        if int(size):
            madvise(int(start, 16), int(end, 16) - int(start, 16), _MADV_PAGEOUT)


def _resident_bytes(field: str) -> int | None:
    found = find_in("/proc/self/status", rf"^{field}:\s*(\d+) kB")
    return None if found is None else int(found) * 1024


class PeakMemory:
    """How far this process's resident memory has risen at most."""

    def __init__(self) -> None:
        release_freed_memory()
        self._start = None
        with suppress(OSError):
            _reclaim_kept_memory()
            Path("/proc/self/clear_refs").write_text("5")
            self._start = _resident_bytes("VmRSS")

    def rise(self) -> int | None:
        peak = _resident_bytes("VmHWM")
        return None if peak is None or self._start is None else max(0, peak - self._start)
