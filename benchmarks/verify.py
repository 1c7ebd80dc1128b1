"""Times `strew.verify` on right and on faulty outputs, as the number of updates grows."""

import argparse
import sys
import time
from collections.abc import Callable

import numpy as np

import strew
from benchmarks.report import table
from strew._types import Op

# The shape of `x`, given the number of updated elements.
SHAPES: dict[str, Callable[[int], tuple[int, ...]]] = {
    "small_table": lambda count: (4096,),
    "large_table": lambda count: (count,),
    "hot_element": lambda count: (1,),
    "wide_rows": lambda count: (max(count // 256, 1), 64),
}
# What the kernel does, and the rule that `verify` must name.
KERNELS: dict[Op, str | None] = {"add": None, "sub": "subtracted instead of added"}


def _timed(shape: tuple[int, ...], count: int, op: Op) -> str:
    """Return the CPU time of judging a kernel that does `op` where it should add."""
    rng = np.random.default_rng(0)
    x = rng.random(shape)
    indices = rng.integers(len(x), size=count // x[0].size)
    updates = rng.random((len(indices), *shape[1:]))
    output = strew.scatter(x, indices, updates, op)
    start = time.process_time()
    found = strew.verify(output, strew.scatter, x, indices, updates, "add")
    seconds = time.process_time() - start
    is_right = (found.rule, bool(found)) == (KERNELS[op], op == "add")
    return f"{seconds:.2f}" if is_right else "WRONG"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verify", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=SHAPES, default=list(SHAPES), help="(default: all)")
    add("--millions", nargs="+", type=float, default=[4, 40], help="of updates (default: 4 40)")
    options = parser.parse_args()
    if min(options.millions) < 0.001:
        parser.error("--millions must be at least 0.001")

    lines = []
    for row in options.rows:
        for millions in options.millions:
            count = int(millions * 1e6)
            times = [_timed(SHAPES[row](count), count, op) for op in KERNELS]
            lines.append([f"`{row}`", f"{millions:g}M", *times])
    print(table(["Workload", "Updates", "Identical, s", "Wrong and diagnosed, s"], lines))
    return int(any("WRONG" in line for line in lines))


if __name__ == "__main__":
    sys.exit(main())
