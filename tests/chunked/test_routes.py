"""Each route gives the bits of one process, is chosen where it should be, and bounds its memory."""

import re
import time
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof
from ml_dtypes import bfloat16

import strew
from strew.dialects.numpy import bincount
from support import assert_same_bits, random_values
from support.chunked import (
    assert_same_results,
    chunked,
    lazy_segment_call,
    odd_values,
    random_segment_call,
    unknown,
)

# The second is smaller than any of these tests' tables.
BOTH_WAYS = pytest.mark.parametrize("chunk_size", ["1MB", "16B"])


def test_any_segment_call_at_any_chunking():
    rng, seen = np.random.default_rng(0), Counter()
    for _ in range(200):
        function, data, ids, options = random_segment_call(rng)
        try:
            expected = function(data, ids, **options)
        except (TypeError, ValueError) as error:
            with pytest.raises(type(error), match=f"^{re.escape(str(error))}$"):
                function(chunked(rng, data), chunked(rng, ids), **options)
            continue
        route, result = lazy_segment_call(rng, function, data, ids, options)
        seen.update([route, function])
        assert_same_results(dask.compute(result, scheduler="threads")[0], expected, options)
    assert len(seen) == 5 + 5
    assert min(seen.values()) >= 5, seen


@pytest.mark.parametrize(
    ("dtype", "op", "options", "route"),
    [
        *(
            (np.float32, op, {}, "tree")
            for op in ("min", "max", "count", "last", "first", "argmax")
        ),
        *((np.int32, op, {"dtype": np.int32}, "tree") for op in ("add", "mul", "xor", "mean")),
        *((np.float64, op, {"accumulator": "exact"}, "tree") for op in ("add", "mean")),
        *((bfloat16, op, {}, "chain") for op in ("add", "mul", "mean", "std", "logsumexp")),
        (np.float32, ("max", "add"), {}, "chain"),
    ],
)
def test_explain_names_the_route_and_computes_nothing(dtype, op, options, route):
    def fail(block):
        raise AssertionError

    data = da.ones(10**8, dtype=dtype, chunks=10**6)
    ids = da.zeros(10**8, dtype=int, chunks=10**6).map_blocks(fail, meta=np.empty(0, int))
    small = strew.explain(strew.segment_reduce, data, ids, op, num_segments=1000, **options)
    assert (small.backend, small.strategy, small.steps) == ("dask", route, 10**8)
    assert (small.pieces, small.skipped) == (1 if route == "chain" else None, None)
    large = strew.explain(strew.segment_reduce, data, ids, op, num_segments=10**9, **options)
    assert large.strategy == "shuffle"


def test_explain_on_the_other_calls():
    data, ids = da.ones(10**8, chunks=10**6), da.zeros(10**8, dtype=int, chunks=10**6)
    assert strew.explain(strew.scatter, da.zeros(4 * 10**6), ids, data, "add").pieces == 4
    assert strew.explain(strew.gather, data[:1000], ids).strategy == "broadcast"
    assert strew.explain(strew.gather, data, ids).strategy == "shuffle"
    assert strew.explain(strew.segment_softmax, data, ids, num_segments=9).strategy == "chain"
    assert strew.explain(bincount, ids[:9]).strategy == "tree"


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.complex64])
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div", "mean"])
def test_old_values_join_a_chain_in_pieces_and_unreached_ones_keep_their_bits(dtype, op):
    rng = np.random.default_rng(1)
    x, updates = odd_values(rng, 24, dtype), odd_values(rng, 200, dtype)
    x.view(np.uint8)[-2 * x.itemsize :] = 0xFF
    index, lazy = rng.integers(0, 22, 200), da.from_array(updates, 70)
    for include_self in [True] if op in ("sub", "div") else [True, False]:
        with dask.config.set({"array.chunk-size": "1kB"}):
            assert strew.explain(strew.scatter, x, index, lazy, op).pieces > 1
            found = strew.scatter(x, index, lazy, op, include_self=include_self).compute()
        assert_same_bits(found, strew.scatter(x, index, updates, op, include_self=include_self))
        assert_same_bits(found[22:], x[22:], any_nan=False)


def test_skipped_nans_in_pieces_of_which_only_one_sums_negative_zeros():
    data, ids = np.array([[-0.0, np.nan], [1, 2]]), np.array([0, 7])
    with dask.config.set({"array.chunk-size": "512B"}):
        lazy = da.from_array(np.tile(data, (8, 1))), np.tile(ids, 8), "add"
        assert strew.explain(strew.segment_reduce, *lazy, nan="skip").pieces > 1
        found = strew.segment_reduce(*lazy, nan="skip").compute()
    assert_same_bits(found[[0, 7]], np.array([[-0.0, 0], [8, 16]]))


@pytest.mark.parametrize(
    ("data", "op", "options", "expected"),
    [
        (np.float16([2048, 1, 1, 1, 1]), "add", {}, 2052),
        (np.float32([2**24, 1, 1, 2]), "mean", {}, 2**22 + 1),
        (np.float64([1e308, 1e308, 1, -1e308, -1e308]), "add", {"accumulator": "exact"}, 1),
        (np.int64([2**63 - 1] * 3), "mean", {"dtype": np.int64}, 2**63 - 1),
        (np.float64([-0.0, -0.0]), "add", {}, -0.0),
        (np.float64([1 + 2**-8 + 2**-40]), "last", {"dtype": bfloat16}, 1 + 2**-7),
        (np.complex64([complex(np.inf, 0)]), "mul", {}, complex(np.inf, 0)),
    ],
)
def test_nothing_is_rounded_between_blocks(data, op, options, expected):
    ids = np.zeros(len(data), int)
    found = strew.segment_reduce(da.from_array(data, 1), ids, op, **options).compute()
    assert_same_bits(found, np.array([expected], found.dtype))


@BOTH_WAYS
@pytest.mark.parametrize(
    "call",
    [
        lambda data, ids: strew.segment_reduce(data, ids, "add", num_segments=9),
        lambda data, ids: strew.segment_reduce(data, ids, ("std", "count"), num_segments=9),
        lambda data, ids: strew.segment_reduce(data, ids, "add", accumulator="exact"),
        lambda data, ids: strew.segment_argmin(data, ids, num_segments=9),
        lambda data, ids: strew.segment_softmax(data, ids, num_segments=9),
        lambda data, ids: bincount(ids, data),
        lambda data, ids: bincount(ids),
    ],
)
def test_a_bad_id_is_reported_as_in_one_process(call, chunk_size):
    data, ids = np.ones(12), np.arange(12) % 9
    ids[10] = -3
    with pytest.raises(IndexError) as expected:
        call(data, ids)
    lazy = da.from_array(data, 4), da.from_array(ids, 4)
    with dask.config.set({"array.chunk-size": chunk_size}):
        with pytest.raises(IndexError) as found:
            dask.compute(call(*lazy))
        assert str(found.value) == str(expected.value)
        with pytest.raises(IndexError) as found:
            dask.compute(call(*map(unknown, lazy)))
        assert str(found.value) == str(expected.value).replace("[10]", "[2] of block 2")


@BOTH_WAYS
def test_unknown_sizes_after_a_filter(chunk_size):
    rng = np.random.default_rng(2)
    data, ids = random_values(rng, (60, 2), np.float32), rng.integers(0, 9, 60)
    keep = (rng.random(60) < 0.6) & (np.arange(60) // 10 != 2)
    table = random_values(rng, (9, 2), np.float32)

    def calls(data, ids, keep):
        data, ids = data[keep], ids[keep]
        return (
            *strew.segment_reduce(data, ids, ("mean", "argmax")),
            strew.scatter(table, ids, data, "add"),
            strew.scatter(table, ids, 1, "add"),
            strew.scatter_nd(table, ids[:, None], data, "set"),
            strew.gather(table, ids),
            strew.segment_softmax(data, ids),
            bincount(ids, minlength=12),
            bincount(ids, data[:, 0]),
        )

    with dask.config.set({"array.chunk-size": chunk_size}):
        lazy = calls(*(da.from_array(each, 10) for each in (data, ids, keep)))
    for found, expected in zip(dask.compute(*lazy), calls(data, ids, keep), strict=True):
        assert_same_bits(found, expected)


@BOTH_WAYS
def test_blocks_that_do_not_match_are_named(chunk_size):
    numbers = da.arange(12, chunks=4)
    data, ids = numbers[(numbers < 5) | (numbers > 7)], numbers[numbers >= 0]
    with dask.config.set({"array.chunk-size": chunk_size}):
        result = strew.segment_reduce(data, ids, "add", num_segments=12)
    with pytest.raises(
        ValueError, match=r"not match: block 1 has shape \(1,\) in the data, and \(4"
    ):
        result.compute()
    with pytest.raises(ValueError, match=r"^segment_reduce: .* not match: there are 3 and 1"):
        strew.segment_reduce(np.ones(12), ids, "add", num_segments=12)


def test_columns_from_parquet(tmp_path):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"id": rng.integers(0, 7, 400).astype(np.int8)})
    for name in "abc":
        frame[name] = random_values(rng, 400, np.float64)
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)

    def calls(frame):
        kept = frame[frame.c > 0]
        return (
            *strew.segment_reduce(frame.a, frame.id, ("add", "var", "argmin")),
            strew.segment_reduce(kept[["a", "b"]], kept.id, "mean"),
            strew.segment_reduce(frame[["a", "b"]], frame.id, "max"),
            strew.segment_softmax(kept.b, kept.id),
            strew.gather(np.arange(7.0), frame.id),
            bincount(frame.id, frame.b),
        )

    lazy = dd.read_parquet(tmp_path)
    for found, expected in zip(dask.compute(*calls(lazy)), calls(frame), strict=True):
        assert_same_bits(found, expected)
    with pytest.raises(TypeError, match=r"^segment_reduce: a column has dtype Int8"):
        strew.segment_reduce(lazy.a, lazy.id.astype("Int8"), "add")


REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "set_index": lambda frame: frame.set_index("key"),
    "sort": lambda frame: frame.sort_values("key"),
    "merge": lambda frame: frame.merge(
        dd.from_pandas(pd.DataFrame({"key": range(50)}), 8), broadcast=False
    ),
}


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)
def test_the_columns_of_a_reordered_frame_stay_side_by_side(reorder):
    # Values equal their ids, which shows any row that has parted from its id.
    ids, keys = np.random.default_rng(0).integers(0, [[5], [50]], (2, 400))
    frame = reorder(dd.from_pandas(pd.DataFrame({"id": ids, "key": keys, "value": ids * 1.0}), 8))
    means = strew.segment_reduce(frame.value, frame.id, "mean", num_segments=5)
    shares = strew.segment_softmax(frame.value, frame.id, num_segments=5)
    largest = strew.segment_reduce(shares, frame.id, "max", num_segments=5)
    means, largest = dask.compute(means, largest, scheduler="threads", num_workers=2)
    assert means.tolist() == [0, 1, 2, 3, 4]
    assert_same_bits(largest, 1 / np.bincount(ids))


def test_columns_share_a_step_that_differs_on_each_run():
    frame = dd.from_pandas(pd.DataFrame({"id": range(40), "value": range(40)}), 2)
    frame = frame.map_partitions(pd.DataFrame.sample, frac=1)
    found = strew.segment_reduce(frame.value, frame.id, "max", num_segments=40)
    assert found.compute().tolist() == list(range(40))


def test_missing_values_in_a_column_of_integers_are_not_converted():
    frame = dd.from_pandas(pd.DataFrame({"id": [0, 1, 1], "key": [1, 2, 3]}), 2)
    frame = frame.merge(pd.DataFrame({"key": [1, 2], "n": np.int32([5, 6])}), how="left")
    with pytest.raises(TypeError, match="dtype float64, but its Dask array declares int32"):
        strew.segment_reduce(frame.n, frame.id, "add", num_segments=2).compute()


def test_a_table_of_a_few_chunks_moves_though_the_sizes_are_unknown():
    ids = unknown(da.zeros(10**9, dtype=int, chunks=10**7))
    found = strew.explain(strew.segment_reduce, ids * 0.5, ids, "add", num_segments=5 * 10**7)
    assert found.strategy == "chain"


def _unseeded():
    return np.random.default_rng().random(10)


def _delayed_blocks():
    return da.concatenate(
        [da.from_delayed(dask.delayed(_unseeded)(), (10,), float) for _ in range(9)]
    )


@pytest.mark.parametrize(
    "make", [_delayed_blocks, lambda: da.random.default_rng(0).choice(50, 90, chunks=10) / 7]
)
def test_blocks_that_are_known_to_differ_on_each_run_are_made_once(make):
    def calls(data):
        ids = np.arange(90) % 3
        return *strew.segment_reduce(data, ids, ("add", "var")), strew.segment_softmax(data, ids)

    with dask.config.set(scheduler="threads", num_workers=1):
        data, *found = dask.compute(lazy := make(), *calls(lazy))
    for ours, expected in zip(found, calls(data), strict=True):
        assert_same_bits(ours, expected)


@pytest.mark.parametrize("op", ["add", "logsumexp"])
def test_other_blocks_that_differ_on_each_run_are_refused_until_persisted(op):
    data, ids = da.map_blocks(_unseeded, chunks=((10,) * 9,), meta=np.empty(0)), np.arange(90) % 3
    with dask.config.set(scheduler="threads", num_workers=1):
        with pytest.raises(ValueError, match=r"differs each time .* persist"):
            strew.segment_reduce(data, ids, op).compute()
        data = data.persist()
        found = strew.segment_reduce(data, ids, op).compute()
    assert_same_bits(found, strew.segment_reduce(data.compute(), ids, op))


@pytest.mark.parametrize(
    "call",
    [
        lambda data, ids: strew.segment_reduce(data, ids, "add", num_segments=1),
        lambda data, ids: strew.segment_reduce(data, ids, "add", num_segments=1500),  # in pieces
        lambda data, ids: strew.segment_reduce(data, ids, "var", num_segments=1),
        lambda data, ids: strew.segment_softmax(data, ids, num_segments=1),
    ],
)
def test_few_blocks_are_in_memory_however_slowly_one_comes(call):
    def load(block_id=None):
        time.sleep(0.1 * (block_id[0] == 9))
        return np.full(4000, block_id[0] + 0.1)

    def weigh(key, result, graph, state, worker):
        held.append(sum(map(sizeof, state["cache"].values())))

    data, held = da.map_blocks(load, chunks=((4000,) * 80,), meta=np.empty(0)), []
    ids = da.zeros(len(data), dtype=np.int8, chunks=4000)
    settings = {"scheduler": "threads", "num_workers": 3, "array.chunk-size": "64kB"}
    with dask.config.set(settings), Callback(posttask=weigh):
        assert call(data, ids).sum().compute() > 0
    assert data.blocks[0].nbytes < max(held) < data.nbytes / 3


LARGE_TABLE = 40_000
INTO_A_LARGE_TABLE = {
    "sum": lambda data, ids: strew.segment_reduce(data, ids, "add", num_segments=LARGE_TABLE),
    "var": lambda data, ids: strew.segment_reduce(data, ids, "var", num_segments=LARGE_TABLE),
    "argmax": lambda data, ids: strew.segment_argmax(data, ids, num_segments=LARGE_TABLE),
    "softmax": lambda data, ids: strew.segment_softmax(data, ids, num_segments=LARGE_TABLE),
    "scatter": lambda data, ids: strew.scatter(np.full(LARGE_TABLE, 0.1), ids, data, "add"),
    "mean": lambda data, ids: strew.scatter(np.full(LARGE_TABLE, 0.1), ids, data, "mean"),
    "gather": lambda data, ids: strew.gather(data[:LARGE_TABLE], ids),
}


@pytest.mark.parametrize("call", INTO_A_LARGE_TABLE.values(), ids=INTO_A_LARGE_TABLE)
def test_no_task_of_a_shuffle_takes_more_than_a_round_whatever_the_skew(call, rng):
    def weigh(key, graph, state):
        taken.append(sum(sizeof(state["cache"][each]) for each in state["dependencies"][key]))

    data, ids, taken = rng.standard_normal(202_000), rng.integers(0, 4000, 202_000), []
    with dask.config.set({"array.chunk-size": "64kB"}):
        lazy = call(da.from_array(data, 4000), da.from_array(ids, 4000))
    with Callback(pretask=weigh):
        assert_same_bits(lazy.compute(scheduler="sync"), call(data, ids))
    # The last task joins the result.
    assert 64_000 < max(taken[:-1]) < 8 * 64_000 < (data.nbytes + ids.nbytes) / 6


def test_an_empty_table_takes_any_number_of_updates():
    data, ids = da.ones(400, dtype=int, chunks=10), da.zeros(400, dtype=int, chunks=10)
    with dask.config.set({"array.chunk-size": "100B"}):
        result = strew.segment_reduce(data, ids, "max", num_segments=0, bounds="drop")
    assert result.compute().shape == (0,)


def test_small_blocks_are_joined_so_that_the_table_is_not_copied_for_each():
    data, ids = da.ones(10**6, chunks=10**3), da.arange(10**6, chunks=10**3) % 10**5
    result = strew.segment_reduce(data, ids, "add", num_segments=10**5)
    assert sum("step" in key[0] for key in result.dask) == 20
