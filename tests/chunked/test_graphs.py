"""Calls on Dask arrays give the bits and the errors of the same calls on NumPy arrays."""

import subprocess
import sys
from collections import Counter

import dask
import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof
from ml_dtypes import bfloat16, float8_e4m3fn

import strew
from support import assert_same_bits, random_values
from support.chunked import chunked


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def random_call(rng):
    """Return a function, its arrays and its options."""
    name = str(rng.choice(["scatter", "scatter_nd", "segment_reduce", "gather", "gather_nd"]))
    dtype = [np.float32, bfloat16, np.float16, np.int8, np.complex128][rng.integers(5)]
    lengths = [0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7]
    shape, batch = (tuple(rng.choice(lengths, rank)) for rank in rng.integers([1, 0], [4, 3]))
    options = {
        "negative": [None, "from_end", "drop", "out_of_range"][rng.integers(4)],
        "bounds": [None, "drop", "clamp", "crop", "periodic"][rng.integers(5)],
    }
    axis, depth, components = 0, 1, ()
    if name.endswith("_nd"):
        depth = rng.integers(len(shape) + 1)
        components = (depth,)
    else:
        axis = rng.integers(len(shape))
        rank = len(shape) + (len(batch) - 1) * (name == "segment_reduce")
        options["axis"] = axis - rank * rng.integers(2) * (axis < rank)
    x = random_values(rng, shape, dtype)
    index = rng.integers(-2, 6, batch + components).astype(rng.choice(["i1", "i4", "i8", "u8"]))
    updates = random_values(rng, shape[:axis] + batch + shape[axis + depth :], dtype)
    if name.startswith("gather"):
        return getattr(strew, name), [x, index], options | {"fill_value": 7}
    options["op"] = str(rng.choice(["set", "add", "add", "sub", "mul", "max", "mean", "mean"]))
    options["accumulator"] = str(rng.choice(["auto", "auto", "element", "exact"]))
    if name == "segment_reduce":
        options["op"] = "first" if rng.random() < 0.2 else options["op"]
        options |= {"num_segments": shape[axis], "fill_value": [None, 7][rng.integers(2)]}
        return strew.segment_reduce, [updates, index], options
    if rng.random() < 0.3:
        updates = updates[(..., *(slice([1, None][rng.integers(2)]) for _ in updates.shape))]
    options["include_self"] = rng.random() < 0.7
    return getattr(strew, name), [x, index, updates], options


def test_any_call_at_any_chunking():
    rng, seen = np.random.default_rng(0), Counter()
    for _ in range(200):
        function, arrays, options = random_call(rng)
        lazy = [chunked(rng, each) if rng.random() < 0.8 else each for each in arrays]
        lazy[-1] = chunked(rng, arrays[-1])
        # The small sizes make the call cut blocks further, and keep senders apart.
        with dask.config.set({"array.chunk-size": str(rng.choice(["20B", "300B", "2kB", "1MB"]))}):
            try:
                expected = function(*arrays, **options)
            except (IndexError, TypeError, ValueError) as error:
                seen[type(error)] += 1
                with pytest.raises(type(error), match=f"^{function.__name__}: "):
                    function(*lazy, **options).compute()
                continue
            result = function(*lazy, **options)
        seen[function] += 1
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert_same_bits(np.asarray(result.compute()), expected)
    # Each of the five calls, and refusals of an index and of an option.
    calls = strew.scatter, strew.scatter_nd, strew.segment_reduce, strew.gather, strew.gather_nd
    assert min(seen[outcome] for outcome in (*calls, IndexError, ValueError)) >= 5, seen


def test_times_keep_their_nats():
    times, ids = np.array([4, "NaT", 1, 2], "M8[D]"), np.array([0, 0, 2, 2])
    found = strew.segment_reduce(da.from_array(times, 1), ids, "max", nan="skip").compute()
    assert found.astype(str).tolist() == ["1970-01-05", "NaT", "1970-01-03"]


def test_updates_go_in_row_major_order_and_not_in_that_of_their_blocks():
    updates = np.float32([[2**24, 1], [-(2**24), 2]])
    index = da.zeros((2, 2), dtype=int, chunks=(2, 1))
    assert strew.scatter(np.float32([0]), index, updates, "add").compute() == 2


def test_an_exact_sum_does_not_depend_on_how_the_data_is_sharded():
    rng = np.random.default_rng(1)
    ids, data = rng.integers(0, 5, 400), random_values(rng, 400, np.float32)

    def total(order, accumulator):
        shards = da.from_array(data[order], 64)
        sums = strew.segment_reduce(shards, ids[order], "add", accumulator=accumulator)
        return sums.compute().tobytes()

    orders = [np.arange(400), rng.permutation(400)]
    assert len({total(order, "auto") for order in orders}) == 2
    assert len({total(order, "exact") for order in orders}) == 1


@pytest.mark.parametrize(
    ("shape", "call"),
    [
        ((90,), lambda x, i: strew.scatter(x, i, 1, "add")),
        ((9, 10), lambda x, i: strew.scatter(x, i, 1, "set", axis=-1)),
        ((5, 9, 2), lambda x, i: strew.scatter_nd(x, i, 1, "add")),
        ((9, 10), lambda x, i: strew.gather(x, i, axis=1)),
        ((45, 2), strew.gather_nd),
        ((9, 10), lambda x, i: strew.segment_reduce(i * 0.5, i, "max", num_segments=4)),
        ((90,), lambda x, i: strew.segment_reduce(i[None], i, "first", axis=1, num_segments=4)),
    ],
)
@pytest.mark.parametrize("bad", [77, -77])
def test_a_bad_index_is_reported_as_on_one_machine(shape, call, bad):
    x, index = np.ones((4, 6)), np.zeros(shape, int)
    index.flat[67] = bad
    with pytest.raises(IndexError) as expected:
        call(x, index)
    result = call(da.from_array(x, 2), da.from_array(index, 4))
    with pytest.raises(IndexError) as found:
        result.compute()
    assert str(found.value) == str(expected.value)


def test_nothing_runs_until_asked_and_the_result_keeps_the_chunks_of_x():
    def fail(block):
        raise AssertionError

    x = da.ones((10, 6), chunks=(4, 5))
    index = da.zeros(8, dtype=int, chunks=3).map_blocks(fail, meta=np.empty(0, int))
    assert strew.scatter(x, index, da.ones((8, 6), chunks=2), "add").chunks == x.chunks
    assert strew.gather(x, index).chunks == ((3, 3, 2), (5, 1))
    assert strew.segment_reduce(x[:8], index, "add", num_segments=3).shape == (3, 6)


def test_calls_that_differ_only_in_an_option_do_not_share_tasks():
    x, index = da.from_array(np.float32([1, 2, 3]), 2), da.from_array(np.array([0, 0, 9]), 2)
    results = dask.compute(
        strew.scatter(x, index, 5, "add", bounds="drop"),
        strew.scatter(x, index, 5, "add", bounds="clamp"),
        strew.scatter(x, index, 5, "add", bounds="drop", include_self=False),
        strew.gather(x, index, bounds="drop", fill_value=8),
        strew.gather(x, index, bounds="drop"),
    )
    expected = [[11, 2, 3], [11, 2, 8], [10, 2, 3], [1, 1, 8], [1, 1, 0]]
    assert [result.tolist() for result in results] == expected


@pytest.mark.parametrize("dtype", [bool, ">f4", "S4", "U2", "M8[s]", float8_e4m3fn])
def test_any_element_type_can_be_moved(dtype):
    x = np.arange(6).astype(dtype)
    index = np.array([5, 0, 5], ">i4")
    lazy = da.from_array(x, 2), da.from_array(index, 2)
    assert_same_bits(strew.gather(*lazy).compute(), strew.gather(x, index))
    result = strew.scatter(*lazy, x[:3], "set")
    assert_same_bits(result.compute(), strew.scatter(x, index, x[:3], "set"))
    assert_same_bits(strew.scatter(lazy[0], 0, lazy[0][1], "set").compute(), x[[1, 1, 2, 3, 4, 5]])
    result = strew.segment_reduce(x[:3], lazy[1], "set")
    assert_same_bits(result.compute(), strew.segment_reduce(x[:3], index, "set"))


def test_lists_scalars_plans_and_narrower_updates():
    x = da.zeros(3, chunks=2)
    assert strew.scatter(x, [2, 2], np.float32([1, 2]), "add").compute().tolist() == [0, 0, 3]
    assert strew.scatter(x, [], 1, "add").compute().tolist() == [0, 0, 0]
    plan = strew.plan(np.array([1, 7]), 3, bounds="clamp")
    assert strew.scatter(x, plan, 1, "add").compute().tolist() == [0, 1, 1]
    ids = da.from_array(np.array([3, 1, 3]), 2)
    assert strew.segment_reduce([1, 2, 4], ids, "add").compute().tolist() == [0, 2, 0, 5]


def test_an_axis_longer_than_any_memory():
    x = da.zeros(2**36, dtype=np.int8, chunks=((2**35, 2**35 - 4, 4),))
    result = strew.scatter(x, da.from_array(np.array([-1, 2**36 - 3, -1])), 1, "add")
    assert result.blocks[-1].compute().tolist() == [0, 1, 0, 2]


def test_x_is_cut_so_that_no_block_receives_everything():
    with dask.config.set({"array.chunk-size": "64kB"}):
        ids = da.arange(160_000, chunks=4000) % 40_000
        ones = da.ones(160_000, chunks=4000)
        result = strew.segment_reduce(ones, ids, "add", num_segments=40_000)
    weights = []
    with dask.callbacks.Callback(posttask=lambda _, value, *__: weights.append(sizeof(value))):
        assert (result == 4).all().compute()
    # The lower limit shows that Dask weighs what the parcels hold.
    assert 64_000 < max(weights) < 4 * 64_000


X, INDEX = da.ones((4, 2), chunks=2), da.zeros(3, dtype=int)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: strew.scatter(X, INDEX, np.ones((5, 2)), "add"), ValueError, "updates"),
        (lambda: strew.scatter(X, INDEX * 0.5, 1, "add"), TypeError, "float64"),
        (lambda: strew.scatter(X, INDEX, 1, "add", axis=2), ValueError, "axis"),
        (lambda: strew.scatter(X, INDEX, 1, "add", out=X), ValueError, "cannot be written"),
        (lambda: strew.gather(X[X[:, 0] > 0], INDEX), ValueError, "compute_chunk_sizes"),
        (lambda: strew.gather(X.T[:, X[:, 0] > 0], INDEX), ValueError, "compute_chunk_sizes"),
        (lambda: strew.gather(X.astype(object), INDEX), TypeError, "object"),
        (lambda: strew.gather(da.ma.masked_less(X, 0), INDEX), TypeError, "of x .* no mask"),
        (lambda: strew.gather(X, da.ma.masked_less(INDEX, 0)), TypeError, "the index .* no mask"),
        (lambda: strew.scatter(X, INDEX, da.ma.masked_less(X[:3], 0), "add"), TypeError, "no mask"),
        (lambda: strew.at(X)[INDEX].add(1), TypeError, "Dask arrays work in"),
        (
            lambda: strew.gather_dot(X, INDEX, X, INDEX),
            TypeError,
            "^gather_dot: Dask arrays work in",
        ),
        (lambda: strew.gather_dot([[1.0, 2]], [0], X, [0]), TypeError, "Dask array"),
        (lambda: strew.gather_scatter(X, INDEX, INDEX, "add", weights=X[:3]), TypeError, "Dask"),
        (lambda: strew.coalesce(X[:3], INDEX), TypeError, "Dask arrays work in"),
        (lambda: strew.dialects.torch.index_add(X, 0, INDEX, X[:3]), TypeError, "Dask array"),
        (lambda: strew.dialects.numpy.bincount(INDEX[None]), ValueError, r"shape \[1, 3\]"),
        (lambda: strew.plan(INDEX, 4), TypeError, "Dask array"),
    ],
)
def test_what_can_be_refused_at_once_is(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda wrong: strew.gather(wrong, INDEX),
        lambda wrong: strew.scatter(wrong, INDEX, 1, "add"),
        lambda wrong: strew.segment_reduce(wrong[:3], INDEX, "add"),
    ],
)
def test_blocks_that_are_not_of_the_declared_dtype_are_refused(call):
    wrong = X.map_blocks(lambda block: block.astype(np.int64), dtype=np.float64)
    with pytest.raises(TypeError, match="dtype int64, but its Dask array declares float64"):
        call(wrong).compute()


@pytest.mark.parametrize(
    "call",
    [
        lambda hide: strew.gather(hide(X), INDEX),
        lambda hide: strew.gather(X, hide(INDEX)),
        lambda hide: strew.segment_reduce(hide(X[:3]), INDEX, "add"),
        lambda hide: strew.scatter(X, INDEX, hide(X[:1]), "add"),
    ],
)
def test_masks_that_a_dask_array_does_not_declare_are_refused(call):
    def hide(array):
        return array.map_blocks(lambda block: np.ma.array(block, mask=True), meta=array._meta)

    with pytest.raises(TypeError, match="a block is a masked array"):
        call(hide).compute()


def test_a_thousand_blocks_on_each_side():
    rng = np.random.default_rng(2)
    x, updates = random_values(rng, 2000, np.float32), random_values(rng, 9000, np.float32)
    index = rng.integers(0, 2000, 9000)
    lazy = da.from_array(x, 2), da.from_array(index, 9), da.from_array(updates, 9)
    assert_same_bits(strew.scatter(*lazy, "add").compute(), strew.scatter(x, index, updates, "add"))


def test_the_graph_for_a_thousand_blocks_on_each_side_without_a_cluster():
    x = da.zeros((10**9, 64), dtype=np.float32, chunks=(10**6, 64))
    index = da.zeros(250 * 10**6, dtype=int, chunks=250_000)
    updates = da.ones((len(index), 64), dtype=np.float32, chunks=(250_000, 64))
    assert len(strew.scatter(x, index, updates, "add").dask) < 100_000


def test_strew_does_not_import_dask():
    code = "import sys, strew; strew.gather([1], [0]); assert 'dask' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
