"""Times a mean of rows of 16 by `gather_scatter`, on both sides of the default scratch limit.

At 16 bytes an edge, 1 GiB is 67.1M edges. The time for each edge should not jump there.
"""

import argparse
import sys
import time

import numpy as np

import strew
from benchmarks import command, machine, memory, oracle
from benchmarks.report import table
from benchmarks.workloads.model import Array, Source, Workload

_WIDTH = 16
# About this many edges are checked: all of those that lead to some evenly spaced nodes.
_CHECKED_EDGES = 500_000


def _needed_bytes(edges: int, nodes: int) -> int:
    """Two indices, a flag for each edge and the scratch; `x`, two results and float64 sums."""
    return (16 + 1 + 16) * edges + 20 * _WIDTH * nodes


def _has_serial_bits(result: Array, x: Array, sources: Array, targets: Array) -> bool:
    spacing = max(1, len(targets) // _CHECKED_EDGES)
    edges = np.flatnonzero((np.arange(len(x)) % spacing == 0)[targets])
    found = result[::spacing]
    work = Workload("segments", "mean", found, targets[edges] // spacing, x[sources[edges]])
    return found.tobytes() == oracle.serial_results(work)[0].tobytes()


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    add = parser.add_argument
    add("--edges", type=command.counts, default="66000000,68000000", help="(default: %(default)s)")
    add("--nodes", type=int, default=1_000_000, help="(default: %(default)s)")
    add("--rounds", type=int, default=2, help="(default: %(default)s)")
    options = parser.parse_args()
    if min(options.nodes, options.rounds, min(options.edges, default=0)) < 1:
        parser.error("--edges, --nodes and --rounds must be positive")
    needed, free = _needed_bytes(max(options.edges), options.nodes), machine.available_bytes()
    if free is not None and needed > free:
        parser.error(f"this needs {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB are free")
    return options


def main() -> int:
    options = _parse()
    source = Source(1.0)
    x = source.values((options.nodes, _WIDTH))
    all_edges = source.random.integers(options.nodes, size=(2, max(options.edges)))
    seconds = dict.fromkeys(options.edges, np.inf)
    extra_bytes, right = dict.fromkeys(seconds, 0), dict.fromkeys(seconds, True)
    for _ in range(options.rounds):
        for count in seconds:
            sources, targets = all_edges[:, :count]
            peak, start = memory.PeakMemory(), time.perf_counter()
            result = strew.gather_scatter(x, sources, targets, "mean")
            seconds[count] = min(seconds[count], time.perf_counter() - start)
            extra_bytes[count] = max(extra_bytes[count], (peak.rise() or 0) - result.nbytes)
            right[count] &= _has_serial_bits(result, x, sources, targets)

    first = options.edges[0]
    lines = (
        [
            f"{count:,}",
            f"{seconds[count]:.3g}",
            f"{seconds[count] / count * 1e9:.1f}",
            f"{seconds[count] / count / (seconds[first] / first):.2f}",
            f"{extra_bytes[count] / 2**20:.0f}",
            "same" if right[count] else "WRONG",
        ]
        for count in seconds
    )
    print(table(["Edges", "Seconds", "ns an edge", "Over the first", "Extra MiB", "Bits"], lines))
    return 0 if all(right.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
