"""Worker processes on this machine, each with less memory than the data takes."""

import importlib
import os
import runpy
import signal
import sys
from collections import Counter
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Event, wait
from ml_dtypes import bfloat16

import strew
from support import assert_same_bits, random_values
from support.chunked import (
    PATIENCE,
    assert_same_results,
    lazy_segment_call,
    local_client,
    random_segment_call,
)

EXAMPLE = Path(__file__).parents[2] / "examples/dask_embedding_gradient.py"
WORKERS, WORKER_BYTES = 2, 360_000_000
# Smaller than the tables, which are then shuffled as on a cluster with less memory than data.
PEER_TO_PEER = {"array.chunk-size": "500B", "array.rechunk.method": "p2p"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    small = {
        "array.chunk-size": "8MB",
        "distributed.p2p.comm.buffer": "8MB",
        "distributed.p2p.storage.buffer": "8MB",
        # The default leaves no room for Python itself in so small a worker, and then only a timer
        # stands between it and the limit.
        "distributed.worker.memory.target": 0.1,
        "temporary-directory": str(tmp_path_factory.mktemp("workers")),
    }
    with (
        dask.config.set(small),
        local_client(WORKERS, WORKER_BYTES) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _no_worker_runs_out_of_memory(client, request):
    before = client.run(os.getpid)
    yield
    assert "killed" in request.node.name or client.run(os.getpid) == before


def zipf(rng, count, rows):
    return rng.zipf(1.05, count) % rows * 104_729 % rows


def compute(array):
    return np.asarray(array.compute())


@pytest.mark.parametrize(
    ("dtype", "op", "options"),
    [
        (bfloat16, "add", {}),
        (bfloat16, "mean", {"include_self": False}),
        (np.float32, "mean", {}),
        (np.float32, "add", {"accumulator": "exact"}),
        (np.int16, "set", {}),
    ],
)
def test_zipf_indices_give_the_bits_of_one_machine(dtype, op, options):
    rng = np.random.default_rng(0)
    x, updates = random_values(rng, (300, 6), dtype), random_values(rng, (20, 10, 6), dtype)
    index = zipf(rng, 200, 300).reshape(20, 10)
    with dask.config.set(PEER_TO_PEER):
        lazy = da.from_array(x, (70, 4)), da.from_array(index, 8), da.from_array(updates, 9)
        result = strew.scatter(*lazy, op, **options)
    assert any("p2p" in name for name in result.dask.layers)
    assert_same_bits(compute(result), strew.scatter(x, index, updates, op, **options))


def test_the_workers_memory_is_not_spent_on_numba(client):
    def loads_numba():
        importlib.import_module("dask.array")
        return "numba" in sys.modules

    assert list(client.run(loads_numba).values()) == [False] * WORKERS


def test_any_segment_call_at_any_chunking():
    rng, routes = np.random.default_rng(5), Counter()
    while len(routes) < 5 or min(routes.values()) < 3:
        function, data, ids, options = random_segment_call(rng)
        try:
            expected = function(data, ids, **options)
        except (TypeError, ValueError):
            continue
        route, result = lazy_segment_call(rng, function, data, ids, options)
        if routes[route] < 3:
            assert_same_results(dask.compute(result)[0], expected, options)
        routes[route] += 1
        assert routes.total() < 200, routes


def test_persisted_blocks_travel_by_worker_and_keep_their_order():
    rng = np.random.default_rng(4)
    x, updates = (
        random_values(rng, (4000, 8), np.float32),
        random_values(rng, (6000, 8), np.float32),
    )
    index = zipf(rng, 6000, 4000)
    lazy = dask.persist(*(da.from_array(each, 1000) + 0 for each in (x, index, updates)))
    wait(lazy)
    with dask.config.set({"array.chunk-size": "64kB"}):
        result = strew.scatter(*lazy, "add")
    assert 4 <= sum("split" in key[0] for key in result.dask) <= 4 * WORKERS
    assert_same_bits(compute(result), strew.scatter(x, index, updates, "add"))


def test_a_chain_on_persisted_blocks_whose_ids_are_elsewhere(client):
    rng, workers = np.random.default_rng(7), sorted(client.nthreads())
    data, ids = random_values(rng, 120, np.float32), rng.integers(0, 5, 120)

    def placed(name, array, homes):
        graph = {}
        for i, (block, home) in enumerate(zip(np.split(array, 12), homes, strict=True)):
            graph[name, i] = client.submit(np.copy, block, key=(name, i), workers=workers[home])
        wait(list(graph.values()))
        return da.Array(graph, name, ((10,) * 12,), array.dtype)

    lazy = placed("data", data, [0, 0, 1] * 4), placed("ids", ids, [0, 1] * 6)
    result = strew.segment_reduce(*lazy, "add", num_segments=5)
    kinds = Counter(key[0].split("-")[-2] for key in result.dask if "step" in key[0])
    assert kinds == {"step": 8, "fetch": 6}
    assert_same_bits(compute(result), strew.segment_reduce(data, ids, "add"))


def test_a_chain_reads_what_a_shuffle_has_made():
    rng = np.random.default_rng(6)
    data, ids = random_values(rng, (120, 6), np.float32), rng.integers(0, 5, 120)
    rows = da.from_array(data, (-1, 1)).rechunk((10, -1), method="p2p") * 2
    result = strew.segment_reduce(rows, da.from_array(ids, 10), "std", num_segments=5)
    assert_same_bits(compute(result), strew.segment_reduce(data * 2, ids, "std"))


def test_the_other_calls():
    rng = np.random.default_rng(1)
    x, data = random_values(rng, (30, 20), bfloat16), random_values(rng, 100, bfloat16)
    tuples = np.stack([zipf(rng, 100, 30), zipf(rng, 100, 20)], -1)

    def calls(x, tuples, data):
        return (
            strew.scatter_nd(x, tuples, data, "add"),
            strew.gather_nd(x, tuples),
            strew.gather(x, tuples[:, 0], axis=1, bounds="drop", fill_value=-1),
            strew.segment_reduce(data, tuples[:, 0], "mean"),
        )

    with dask.config.set(PEER_TO_PEER):
        lazy = calls(da.from_array(x, 12), da.from_array(tuples, 70), da.from_array(data, 50))
    for result, expected in zip(dask.compute(*lazy), calls(x, tuples, data), strict=True):
        assert_same_bits(result, expected)


def test_a_bad_index_has_its_global_position_and_nothing_is_stored(tmp_path):
    index = np.zeros(10_000, int)
    index[7654] = 100
    out = zarr.create_array(tmp_path / "out.zarr", shape=(100,), chunks=(10,), dtype="f8")
    with dask.config.set({"array.chunk-size": "64kB"}):
        result = strew.scatter(da.ones(100, chunks=10), da.from_array(index, 1000), 1, "add")
    with pytest.raises(IndexError, match=r"scatter: index\[7654\] is 100, .* has extent 100 "):
        da.store(result, out, lock=False)
    assert out.nchunks_initialized == 0


def test_the_graph_grows_with_the_blocks_and_not_with_their_pairs():
    x = da.zeros((10**8, 64), dtype=np.float32, chunks=(10**5, 64))
    index = da.zeros(10**7, dtype=int, chunks=10**4)
    assert len(strew.scatter(x, index, 1, "add").dask) < 15 * 1000
    assert len(strew.gather(x, index).dask) < 15 * 1000


def test_the_example_at_a_tenth_of_its_size(tmp_path, capsys):
    main = runpy.run_path(str(EXAMPLE))["main"]
    main.__globals__.update(VOCABULARY=100_000, TOKENS=32_000)
    main(tmp_path)
    assert capsys.readouterr().out.endswith("True\n")


def test_files_larger_than_a_worker(tmp_path):
    rng = np.random.default_rng(3)
    rows, width, step = 180_000, 512, 4000
    pattern = random_values(rng, (step, width), np.float32)
    x, updates = (
        np.lib.format.open_memmap(tmp_path / name, "w+", np.float32, (rows, width))
        for name in ("x.npy", "updates.npy")
    )
    assert x.nbytes > WORKER_BYTES
    for start in range(0, rows, step):
        x[start : start + step], updates[start : start + step] = (
            pattern + start,
            pattern / (start + 3),
        )
    index = zipf(rng, rows, rows)

    def read(name):
        def one(block_id=None):
            return np.load(tmp_path / name, "r")[block_id[0] * step :][:step].copy()

        return da.map_blocks(one, chunks=((step,) * (rows // step), (width,)), meta=pattern[:0])

    ids = da.from_array(index, step)
    out = zarr.create_array(
        tmp_path / "out.zarr", shape=x.shape, chunks=(step, width), dtype=x.dtype, compressors=None
    )
    da.store(strew.gather(read("x.npy"), ids), out, lock=False)
    for start in range(0, rows, step):
        assert np.array_equal(out[start : start + step], x[index[start : start + step]])

    result = strew.scatter(read("x.npy"), ids, read("updates.npy"), "mean")
    da.store(result, out, lock=False)
    expected = strew.scatter(x, index, updates, "mean")
    for start in range(0, rows, step):
        assert np.array_equal(out[start : start + step], expected[start : start + step])


# Last, since the cluster takes a while to settle afterwards.
def test_a_worker_killed_in_a_shuffle_changes_nothing(client):
    rng = np.random.default_rng(2)
    x, updates = random_values(rng, (4000, 8), bfloat16), random_values(rng, (8000, 8), bfloat16)
    index = zipf(rng, 8000, 4000)

    def hold_the_last(block, block_id=None):
        if block_id[0] == 15:
            Event("go on").wait(PATIENCE)
        return block

    def has_received(dask_worker):
        runs = dask_worker.plugins["shuffle"].shuffle_runs._active_runs.values()
        return any(run.received for run in runs)

    held = da.from_array(updates, (500, 8)).map_blocks(hold_the_last, meta=updates[:0])
    with dask.config.set(PEER_TO_PEER | {"array.chunk-size": "64kB"}):
        future = client.compute(strew.scatter(da.from_array(x, (500, 8)), index, held, "mean"))
    for _ in range(10 * PATIENCE):
        if victims := [worker for worker, has in client.run(has_received).items() if has]:
            break
        Event("never").wait(0.1)
    assert not future.done()
    os.kill(client.run(os.getpid)[victims[0]], signal.SIGKILL)
    Event("go on").set()
    assert_same_bits(future.result(PATIENCE), strew.scatter(x, index, updates, "mean"))
    client.wait_for_workers(WORKERS, PATIENCE)
    assert victims[0] not in client.nthreads()
