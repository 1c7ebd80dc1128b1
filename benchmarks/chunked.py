"""strew on Dask: its speed beside other reductions and beside one process, and its memory.

groups   a sum and a maximum into few groups, beside `da.bincount` and two engines of flox
shuffle  a scatter into a large table on a local cluster, beside the same call in one process
memory   data of ten times the workers' memory, all into one group (on Linux)

The timed data is in memory beforehand. A time includes making the graph, and the least counts.
Every result of strew's must have the bits of one process.
"""

import argparse
import functools
import time
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, wait

import strew
from benchmarks.cluster import local_cluster
from strew._types import NumPyArray

_PARTS = ("groups", "shuffle", "memory")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--only", choices=_PARTS, action="append", help="run just these parts")
    add("--values", type=int, default=20_000_000, help="groups: float64 values")
    add("--groups", type=int, default=1000, help="groups: their number")
    add("--value-blocks", type=int, default=20, help="groups: blocks of the values")
    add("--rows", type=int, default=1_000_000, help="shuffle: of x, and of the updates")
    add("--width", type=int, default=64, help="shuffle: float32 values in a row")
    add("--blocks", type=int, default=16, help="shuffle: on each side")
    add("--worker-bytes", type=int, default=300_000_000, help="memory: the limit of each")
    add("--workers", type=int, default=2, help="of one thread each")
    add("--repeats", type=int, default=7, help="of each timed call")
    add("--chunk-size", default="128MiB", help="Dask's array.chunk-size")
    return parser.parse_args()


def _race(
    calls: Mapping[str, Callable[[], Any]], repeats: int, settle: Callable[[], object] = tuple
) -> dict[str, float]:
    """Return the least time of each call. They take turns, and `settle` runs before each."""
    least = dict.fromkeys(calls, float("inf"))
    for _ in range(repeats):
        for name, call in calls.items():
            settle()
            start = time.perf_counter()
            result = call()
            least[name] = min(least[name], time.perf_counter() - start)
            del result
    return least


def _forgets_all_but(client: Client) -> Callable[[], None]:
    """Return a wait for the scheduler to drop any later task, whose result could be reused."""

    def count() -> int:
        return int(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))

    def settle(kept: int) -> None:
        while count() > kept:
            time.sleep(0.01)

    return functools.partial(settle, count())


def _require(is_same: bool) -> None:
    if not is_same:
        raise SystemExit("the bits on Dask are not those of one process")


def _groups(arguments: argparse.Namespace, client: Client | None) -> None:
    from flox.core import groupby_reduce  # noqa: PLC0415 - the workers need not load it

    rng, size = da.random.default_rng(0), arguments.groups
    chunks = -(-arguments.values // arguments.value_blocks)
    data, ids = dask.persist(
        rng.random(arguments.values, chunks=chunks),
        rng.integers(0, size, arguments.values, chunks=chunks),
    )
    local = dask.compute(data, ids)
    settle = _forgets_all_but(client) if client else tuple

    def ours(op: Any) -> Any:
        return strew.segment_reduce(data, ids, op, num_segments=size).compute()

    def flox(op: str, engine: str) -> Any:
        options = {"expected_groups": np.arange(size), "fill_value": 0, "engine": engine}
        return groupby_reduce(data, ids, func=op, **options)[0].compute()

    for op in ("sum", "max"):
        calls: dict[str, Callable[[], Any]] = {"strew": functools.partial(ours, op)}
        if op == "sum":
            calls["da.bincount"] = lambda: da.bincount(ids, data, minlength=size).compute()
        for engine in ("numpy", "numbagg"):
            calls[f"flox, {engine}"] = functools.partial(flox, op, engine)
        expected = strew.segment_reduce(local[0], local[1], op, num_segments=size)
        _require(ours(op).tobytes() == expected.tobytes())
        for call in calls.values():
            np.testing.assert_allclose(call(), expected)
        times = _race(calls, arguments.repeats, settle)
        ratio = min(time for name, time in times.items() if name != "strew") / times["strew"]
        each = "; ".join(f"{name} {1000 * time:.0f} ms" for name, time in times.items())
        print(f"{op} on {'a cluster' if client else 'threads'}: {each}; ratio {ratio:.2f}")


def _digest(block: NumPyArray) -> NumPyArray:
    return np.array([[zlib.crc32(block.tobytes())]])


def _shuffle(arguments: argparse.Namespace, client: Client) -> None:
    rng, rows = da.random.default_rng(0), arguments.rows
    shape, chunks = (rows, arguments.width), (-(-rows // arguments.blocks), arguments.width)
    x, updates = (rng.random(shape, dtype=np.float32, chunks=chunks).persist() for _ in range(2))
    index = rng.integers(0, rows, rows, chunks=chunks[0]).persist()
    local = dask.compute(x, index, updates)
    settle = _forgets_all_but(client)

    def alone() -> Any:
        return strew.scatter(local[0], local[1], local[2], "add", threads=1)

    def on_the_cluster() -> Any:
        result = strew.scatter(x, index, updates, "add", threads=1).persist()
        wait(result)
        return result

    expected = alone()
    digests = on_the_cluster().map_blocks(_digest, chunks=(1, 1), dtype=int).compute()
    wanted = [_digest(expected[i : i + chunks[0]]).item() for i in range(0, rows, chunks[0])]
    _require(digests.ravel().tolist() == wanted)
    ours, theirs = _race({"": on_the_cluster, "alone": alone}, arguments.repeats, settle).values()
    route = strew.explain(strew.scatter, x, index, updates, "add").strategy
    print(
        f"{route} of {updates.nbytes / 1e6:.0f} MB in {x.npartitions} blocks: {ours:.3f} s, and "
        f"{theirs:.3f} s in one process: {ours / theirs:.1f} times"
    )


def _peak_bytes() -> int:
    status = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def _memory(arguments: argparse.Namespace, client: Client) -> None:
    length, limit = 500_000, arguments.worker_bytes
    total = 10 * arguments.workers * limit
    blocks = -(-total // (8 * length))

    def values(block_id: tuple[int]) -> NumPyArray:
        return np.arange(length) / (block_id[0] + 3)

    data = da.map_blocks(values, chunks=((length,) * blocks,), meta=np.empty(0))
    ids = da.zeros(data.shape, dtype=np.int8, chunks=length)
    expected = np.zeros(1)
    for block in range(blocks):
        strew.scatter(expected, np.zeros(length, np.int8), values((block,)), "add", out=expected)
    before = client.run(_peak_bytes)
    for op in ("sum", "max"):
        found = strew.segment_reduce(data, ids, op, num_segments=1).compute()
        _require(found[0] == (expected[0] if op == "sum" else values((0,)).max()))
    peaks = client.run(_peak_bytes)
    if peaks.keys() != before.keys():
        raise SystemExit("a worker ran out of memory")
    print(
        f"sum and max of {data.nbytes / 1e9:.1f} GB into one group, on workers of "
        f"{limit / 1e6:.0f} MB: the peak of a worker went from {max(before.values()) / 1e6:.0f} MB "
        f"to {max(peaks.values()) / 1e6:.0f} MB"
    )


def main() -> None:
    """Run each part, and print its figures."""
    arguments = _parse()
    parts = arguments.only or _PARTS
    with dask.config.set({"array.chunk-size": arguments.chunk_size}):
        if "groups" in parts:
            _groups(arguments, None)
            with local_cluster(arguments.workers) as client:
                _groups(arguments, client)
        if "shuffle" in parts:
            with local_cluster(arguments.workers) as client:
                _shuffle(arguments, client)
        if "memory" in parts:
            with local_cluster(arguments.workers, arguments.worker_bytes) as client:
                _memory(arguments, client)


if __name__ == "__main__":
    main()
