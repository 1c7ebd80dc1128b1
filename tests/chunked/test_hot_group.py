"""Workers that may neither spill nor pause, so that any pile of blocks would end them."""

import os
import signal

import dask
import dask.array as da
import numpy as np

import strew
from support import assert_same_bits, random_values
from support.chunked import PATIENCE, local_client

WORKERS, WORKER_BYTES = 2, 250_000_000
ROWS, WIDTH = 40_000, 64


def test_ten_times_the_memory_into_one_group_with_a_worker_killed(tmp_path):
    pattern = random_values(np.random.default_rng(0), WIDTH, np.float32)
    blocks = -(-10 * WORKERS * WORKER_BYTES // (ROWS * pattern.nbytes))

    def load(block_id=None):
        if block_id[0] == 40 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return np.tile(pattern / (block_id[0] + 3), (ROWS, 1))

    data = da.map_blocks(load, chunks=((ROWS,) * blocks, (WIDTH,)), meta=pattern[None, :0])
    ids = da.zeros(len(data), dtype=np.int8, chunks=ROWS)
    settings = {f"distributed.worker.memory.{name}": False for name in ("target", "spill", "pause")}
    with (
        dask.config.set(settings | {"temporary-directory": str(tmp_path)}),
        local_client(WORKERS, WORKER_BYTES) as client,
    ):
        before = set(client.nthreads())
        lazy = strew.segment_reduce(data, ids, ("add", "max"), num_segments=1)
        total, largest = dask.compute(*lazy)
        client.wait_for_workers(WORKERS, PATIENCE)
        joined = [e for _, e in client.get_events("all") if e["action"] == "add-worker"]
        assert len(joined) == WORKERS + 1
        assert len(before - set(client.nthreads())) == 1

    rows, expected = [pattern / (block + 3) for block in range(blocks)], np.zeros_like(total)
    for row in rows:
        strew.scatter(expected, np.zeros(ROWS, np.int8), row, "add", out=expected, threads=1)
    assert_same_bits(total, expected)
    assert_same_bits(largest[0], np.max(rows, 0))
