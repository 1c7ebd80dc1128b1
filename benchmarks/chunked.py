"""A scatter on a local Dask cluster beside the same call in one process.

Both sides start from data in memory and leave the result there. The digests of their blocks must
agree. CPU time is summed over the client, the scheduler and the workers.
"""

import argparse
import time
import uuid
import zlib
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import strew
from strew._types import NumPyArray


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=1_000_000, help="of x, and of the updates")
    add("--width", type=int, default=64, help="float32 values in a row")
    add("--blocks", type=int, default=16, help="on each side")
    add("--workers", type=int, default=2, help="of one thread each")
    add("--repeats", type=int, default=3, help="the least time counts")
    add("--chunk-size", default="128MiB", help="Dask's array.chunk-size")
    return parser.parse_args()


def _measure(
    work: Callable[[], Any], cpu: Callable[[], float], repeats: int
) -> tuple[float, float, Any]:
    """Return the least wall time, the least CPU time, and a result."""
    times, result = [], None
    for _ in range(repeats):
        result = None
        used, start = cpu(), time.perf_counter()
        result = work()
        times.append((time.perf_counter() - start, cpu() - used))
    return min(wall for wall, _ in times), min(used for _, used in times), result


def _digest(block: NumPyArray) -> NumPyArray:
    return np.array([[zlib.crc32(block.tobytes())]])


def _compare(client: Client, arguments: argparse.Namespace) -> None:
    rng, rows = da.random.default_rng(0), arguments.rows
    shape, chunks = (rows, arguments.width), (-(-rows // arguments.blocks), arguments.width)
    x, updates = (rng.random(shape, dtype=np.float32, chunks=chunks).persist() for _ in range(2))
    index = rng.integers(0, rows, rows, chunks=chunks[0]).persist()
    local = dask.compute(x, index, updates)
    tasks = len(strew.scatter(x, index, updates, "add").dask) - 3 * x.npartitions

    def on_the_cluster() -> Any:
        # A new name for the index, so that Dask can reuse no earlier result.
        fresh = index.map_blocks(np.asarray, name=f"index-{uuid.uuid4().hex}")
        result = strew.scatter(x, fresh, updates, "add", threads=1).persist()
        wait(result)
        return result

    def all_cpu() -> float:
        return float(time.process_time() + sum(client.run(time.process_time).values()))

    *alone, expected = _measure(
        lambda: strew.scatter(local[0], local[1], local[2], "add", threads=1),
        time.process_time,
        arguments.repeats,
    )
    *spread, result = _measure(on_the_cluster, all_cpu, arguments.repeats)
    digests = result.map_blocks(_digest, chunks=(1, 1), dtype=int).compute()
    wanted = [_digest(expected[i : i + chunks[0]]).item() for i in range(0, rows, chunks[0])]
    if digests.ravel().tolist() != wanted:
        raise SystemExit("the cluster's bits are not those of one process")
    print(f"{updates.nbytes / 1e6:.0f} MB of updates in {x.npartitions} blocks; {tasks:,} tasks")
    for name, ours, theirs in zip(("wall", "CPU"), spread, alone, strict=True):
        print(f"{name:4} {theirs:7.3f} s alone, {ours:7.3f} s on Dask: {ours / theirs:.1f} times")


def main() -> None:
    """Start the cluster, and print the times."""
    arguments = _parse()
    with (
        dask.config.set({"array.chunk-size": arguments.chunk_size}),
        LocalCluster(
            n_workers=arguments.workers,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        _compare(client, arguments)


if __name__ == "__main__":
    main()
