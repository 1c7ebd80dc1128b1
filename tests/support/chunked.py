"""Random calls for Dask, and a cluster to run them on."""

import signal
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pytest
from benchmarks.cluster import local_cluster
from ml_dtypes import bfloat16

import strew
from support import assert_same_bits, random_values

PATIENCE = 300
FLOATS = [np.float16, bfloat16, np.float32, np.float32, np.float64]
OPS = ["add", "mul", "min", "max", "mean", "first", "last", "count", "argmin", "argmax"]
# From these on, a table goes whole, in pieces, or not at all, while the updates go in rounds.
CHUNK_SIZES = ["1MB", "1MB", "1500B", "1500B", "300B", "60B", "30B"]


@contextmanager
def local_client(workers, worker_bytes):
    """Run worker processes of one thread on this machine, and fail if they stall."""
    settings = {
        # Or the cluster gives up on a killed worker whose successor is slow to start.
        "distributed.deploy.lost-worker-timeout": f"{PATIENCE}s",
        "distributed.worker.profile.enabled": False,
    }
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the cluster has stalled"))
    signal.setitimer(signal.ITIMER_REAL, 4 * PATIENCE, PATIENCE)
    try:
        with dask.config.set(settings), local_cluster(workers, worker_bytes) as client:
            yield client
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def chunked(rng, array, most_cuts=2):
    """Cut each axis at random, into blocks that may be empty."""
    cuts = (np.sort(rng.integers(0, n + 1, rng.integers(most_cuts + 1))) for n in array.shape)
    pairs = zip(cuts, array.shape, strict=True)
    return da.from_array(array, tuple(tuple(np.diff([0, *at, n]).tolist()) for at, n in pairs))


def unknown(array, axis=0):
    """Return the same blocks, with their sizes along `axis` forgotten."""
    chunks = [(np.nan,) * len(own) if i == axis else own for i, own in enumerate(array.chunks)]
    return array.map_blocks(np.copy, chunks=tuple(chunks), meta=array._meta)


def odd_values(rng, shape, dtype):
    """Return values with ties, and with zeros of both signs, infinities and NaNs of any payload."""
    values = random_values(rng, shape, dtype)
    odd = [0, 1]
    if values.dtype.kind not in "biu":
        odd = pick(rng, [[-0.0], [0.0, -0.0, 1], [-0.0, np.inf, -np.inf, np.nan]])
    is_odd = rng.random(shape) < pick(rng, [0, 0.1, 0.9])
    values[is_odd] = rng.choice(odd, np.count_nonzero(is_odd)).astype(dtype)
    if dtype in FLOATS:
        bits = values.view(f"u{values.itemsize}")
        bits[np.isnan(values)] |= rng.integers(0, 64, np.isnan(values).sum()).astype(bits.dtype)
    return values


def random_segment_call(rng):
    """Return a function, its data and ids, and its options."""
    dtype = pick(rng, [*FLOATS, *FLOATS, np.int8, np.uint64, np.int64, bool, np.complex64])
    before, after = pick(rng, [(), (), (2,)]), pick(rng, [(), (), (3,)])
    batch, size = pick(rng, [(40,), (40,), (90,), (5, 7), (0,)]), pick(rng, [1, 5, 5, 30])
    data = odd_values(rng, before + batch + after, dtype)
    ids = rng.integers(0, max(size - 1, 1), batch).astype(pick(rng, ["i1", "i4", "i8"]))
    options = {"axis": len(before) - data.ndim * rng.integers(2), "num_segments": size}
    if rng.random() < 0.4:
        ids[rng.random(batch) < 0.2] = pick(rng, [-1, size])
        options |= {"negative": pick(rng, ["drop", "from_end"]), "bounds": "drop"}
    if rng.random() < 0.15:
        del options["num_segments"]
    is_real, kind = dtype in FLOATS, rng.random()
    if kind < 0.2 and is_real:
        options |= {"accumulator": pick(rng, ["auto", "auto", "element", "exact"])}
        options |= {"fill_value": pick(rng, [None, 3])}
        return pick(rng, [strew.segment_softmax, strew.segment_log_softmax]), data, ids, options
    options["nan"] = pick(rng, ["propagate", "propagate", "skip"])
    if kind < 0.28 and dtype != np.complex64:
        return pick(rng, [strew.segment_argmax, strew.segment_argmin]), data, ids, options
    ops = [*OPS, "var", "std", "logsumexp"] + ([] if is_real else ["and", "or", "xor"])
    ops = ["add", "mul", "mean", "first", "count"] if dtype == np.complex64 else ops
    options["op"] = pick(rng, ops) if kind < 0.7 else tuple(pick(rng, ops) for _ in range(3))
    options |= {"fill_value": pick(rng, [None, None, 1]), "ddof": rng.integers(2)}
    if rng.random() < 0.3:
        options["op"] = pick(
            rng, ["add", "mean", ("mean", "max", "add")][: 3 - (dtype == np.complex64)]
        )
        options["accumulator"] = pick(rng, ["exact", "exact", "element"])
    if rng.random() < 0.15:
        options["dtype"] = pick(rng, [dtype, bfloat16, np.float64])
    return strew.segment_reduce, data, ids, options


def lazy_segment_call(rng, function, data, ids, options):
    """Return the call's route, and its results on randomly chunked arrays."""
    lazy_data, lazy_ids = chunked(rng, data), chunked(rng, ids, 4)
    if rng.random() < 0.25:
        axis = options["axis"] % data.ndim
        lazy_data = unknown(lazy_data.rechunk({axis: lazy_ids.chunks[0]}), axis)
        lazy_ids = unknown(lazy_ids) if ids.size else unknown(da.from_array(ids))
        lazy_data = lazy_data if ids.size else unknown(da.from_array(data), axis)
    elif rng.random() < 0.6:
        lazy_data = lazy_data.map_blocks(np.copy, meta=lazy_data._meta)
    with dask.config.set({"array.chunk-size": pick(rng, CHUNK_SIZES), "num_workers": 1}):
        found = strew.explain(function, lazy_data, lazy_ids, **options)
        route = "pieces" if (found.pieces or 1) > 1 else found.strategy
        route = "rounds" if (found.rounds or 1) > 1 else route
        return route, function(lazy_data, lazy_ids, **options)


def assert_same_results(found, expected, options):
    """Compare one result or a tuple. Only a NaN that was moved must keep its payload."""
    ops = options.get("op")
    if not isinstance(ops, tuple):
        found, expected, ops = (found,), (expected,), (ops,)
    for ours, theirs, op in zip(found, expected, ops, strict=True):
        is_moved = op in ("first", "last") and "dtype" not in options
        assert_same_bits(np.asarray(ours), theirs, any_nan=not is_moved)
