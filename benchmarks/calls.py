"""Times the fixed cost of a call, alone and inside frameworks, beside the call that it replaces."""

import argparse
import math
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import torch

import strew
from benchmarks.report import table
from benchmarks.timing import quickest

_SCAN_STEPS = 2000


@dataclass(frozen=True)
class Pair:
    """strew's call and the peer's. Both return the same values, and do `calls` calls' work."""

    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    calls: int = 1
    around_ours: Callable[[], AbstractContextManager[object]] = nullcontext


def _ten_updates() -> tuple[Any, Any, Any]:
    torch.manual_seed(0)
    return torch.rand(8), torch.randint(8, (10,)), torch.rand(10)


def _autograd() -> Pair:
    x, index, updates = _ten_updates()
    leaves, cotangent = (x.requires_grad_(), updates.requires_grad_()), torch.rand(8)
    return Pair(
        lambda: torch.autograd.grad(strew.scatter(x, index, updates, "add"), leaves, cotangent)[1],
        lambda: torch.autograd.grad(x.index_add(0, index, updates), leaves, cotangent)[1],
    )


def _patch() -> Pair:
    x, index, updates = _ten_updates()

    def add() -> Any:
        return x.index_add(0, index, updates)

    return Pair(add, add, around_ours=lambda: strew.patch("torch"))


def _scan() -> Pair:
    rng = np.random.default_rng(0)
    x = jax.numpy.zeros(8)
    steps = jax.device_put(
        (rng.integers(8, size=(_SCAN_STEPS, 2), dtype=np.int32), rng.random((_SCAN_STEPS, 2), "f"))
    )

    def scanned(add: Callable[..., Any]) -> Callable[[], Any]:
        run = jax.jit(lambda x, steps: jax.lax.scan(lambda x, s: (add(x, *s), None), x, steps)[0])
        return lambda: run(x, steps).block_until_ready()

    return Pair(
        scanned(lambda x, index, updates: strew.scatter(x, index, updates, "add")),
        scanned(lambda x, index, updates: x.at[index].add(updates)),
        _SCAN_STEPS,
    )


def _segments() -> Pair:
    rng = np.random.default_rng(0)
    data, ids = rng.random(1000), rng.integers(100, size=1000)
    return Pair(lambda: strew.segment_reduce(data, ids, "add"), lambda: np.bincount(ids, data))


ROWS: dict[str, tuple[str, Callable[[], Pair]]] = {
    "autograd": ("10 updates in PyTorch, forward and backward, against `index_add`", _autograd),
    "patch": ("`index_add` of 10 updates under `strew.patch`, against none", _patch),
    "scan": ("2 updates in each step of `lax.scan`, against `.at[].add`", _scan),
    "segments": ("`segment_reduce` of 1,000 values into 100, against `np.bincount`", _segments),
}


def _timed(pair: Pair, rounds: int) -> list[str]:
    ours = theirs = math.inf
    with pair.around_ours():
        result = np.asarray(pair.ours())
    if result.tobytes() != np.asarray(pair.theirs()).tobytes():
        return ["WRONG", "", ""]
    for _ in range(rounds):
        with pair.around_ours():
            ours = min(ours, quickest(pair.ours, 0.1))
        theirs = min(theirs, quickest(pair.theirs, 0.1))
    return [*(f"{1e6 * t / pair.calls:.3g}" for t in (ours, theirs)), f"{theirs / ours:.2f}"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calls", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="(default: all)")
    add("--rounds", type=int, default=5, help="turns that each side takes (default: 5)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    lines = [
        [f"`{name}`", ROWS[name][0], *_timed(ROWS[name][1](), options.rounds)]
        for name in options.rows
    ]
    print(table(["Row", "Work", "strew, µs", "Peer, µs", "Ratio"], lines))
    return int(any("WRONG" in line for line in lines))


if __name__ == "__main__":
    sys.exit(main())
