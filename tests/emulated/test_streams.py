"""Streams, graphs, the status word, scratch and devices, through CuPy and DLPack."""

from types import SimpleNamespace

import cupy
import emulator
import numpy as np
import pytest

import strew
from emulated.gpu import Graph, counting
from strew._arrays import dtype_of, shape_of
from support import assert_same_bits, random_values


class Foreign:
    """An array that strew knows only through DLPack and the array API, and so not its stream."""

    def __init__(self, array):
        self.array, self.dtype, self.device = array, array.dtype, array.device

    def __dlpack__(self, **options):
        with cupy.cuda.Stream(null=True):
            return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __array_namespace__(self):
        return SimpleNamespace(
            float32=np.float32,
            empty=lambda shape, dtype, device: Foreign(cupy.empty(shape, dtype)),
            asarray=lambda values, device: Foreign(cupy.asarray(values)),
            astype=Foreign._astype,
        )

    def _astype(self, dtype):
        with cupy.cuda.Stream(null=True):
            return Foreign(self.array.astype(dtype))


@pytest.fixture
def rows(rng):
    x, updates = (random_values(rng, (count, 3), np.float32) for count in (9, 300))
    return x, rng.integers(-9, 9, 300), updates


@pytest.fixture
def stream():
    with cupy.cuda.Stream() as own:
        yield own


def test_a_call_only_queues_work_on_the_current_stream(rows, stream):
    x, index, updates = map(cupy.asarray, rows)
    with counting() as counts:
        result = strew.scatter(x, index, updates, "add", bounds="drop")
    assert counts.waits == 0
    emulator.synchronize(0)
    assert result.host.tobytes() != strew.scatter(*rows, "add").tobytes()
    assert_same_bits(result.get(), strew.scatter(*rows, "add"))


def test_scratch_comes_from_the_framework(rows):
    x, index, updates = map(cupy.asarray, rows)
    assert strew.explain(strew.scatter, x, index, updates, "add").scratch_bytes > 0
    strew.scatter(x, index, updates, "add")  # which pins this thread's word
    with counting() as counts:
        strew.scatter(x, index, updates, "add")
        strew.segment_reduce(updates, index, ("mean", "var"), num_segments=9, negative="drop")
        strew.dialects.torch_scatter.scatter_softmax(updates, abs(index), 0, dim_size=10)
    assert counts.allocations == 0


def test_a_plan_that_finds_no_memory_has_the_framework_release_its_cache(rows, monkeypatch):
    make_plan, is_full = strew._core.make_plan, [True]

    def make_plan_if_there_is_room(*arguments):
        if is_full:
            raise MemoryError
        return make_plan(*arguments)

    pool = SimpleNamespace(free_all_blocks=is_full.clear)
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool, raising=False)
    monkeypatch.setattr(strew._core, "make_plan", make_plan_if_there_is_room)
    assert strew.plan(cupy.asarray(rows[1]), 9).device == "cuda:0"


def test_a_producer_without_a_stream_gets_its_result_finished(rows):
    x, index, updates = (Foreign(cupy.asarray(array)) for array in rows)
    result = strew.scatter(x, rows[1].tolist(), updates, "add", bounds="drop")
    assert_same_bits(result.array.host, strew.scatter(*rows, "add"))
    strew.scatter(x, index, updates, "add", bounds="drop", out=x)
    assert_same_bits(x.array.host, strew.scatter(*rows, "add"))


@pytest.mark.parametrize("dtype", [np.float32, np.float16], ids=["the caller's", "a cast"])
def test_a_temporary_of_such_a_producer_outlasts_the_work(rows, dtype):
    x, index, updates = rows[0], rows[1], rows[2].astype(dtype)
    temporaries = [Foreign(cupy.asarray(updates))]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        result = strew.scatter(
            cupy.asarray(x), cupy.asarray(index), temporaries.pop(), "add", bounds="drop"
        )
    emulator.synchronize(0)
    stream.synchronize()
    assert_same_bits(result.host, strew.scatter(x, index, updates, "add"))


def test_a_plan_may_be_dropped_while_its_work_is_queued(rows):
    x, index, updates = map(cupy.asarray, rows)
    plan = strew.plan(index, 9)
    with cupy.cuda.Stream(non_blocking=True):
        with counting() as counts:
            result = strew.scatter(x, plan, updates, "add")
        del plan
        assert_same_bits(result.get(), strew.scatter(*rows, "add"))
    assert counts.waits == 0


CAPTURED = {
    "scatter": lambda x, i, u: strew.scatter(x, i, u, "add"),
    "scalar": lambda x, i, u: strew.at(x)[i].max(0.5),
    "gather": lambda x, i, u: strew.gather(x, i),
    "softmax": lambda x, i, u: strew.segment_softmax(u, abs(i), num_segments=10),
    "tuple": lambda x, i, u: strew.segment_reduce(u, abs(i), ("max", "var"), num_segments=10)[1],
    "messages": lambda x, i, u: strew.gather_scatter(x, i, -1 - i, "add", weights=u[:, 0]),
    "dots": lambda x, i, u: strew.gather_dot(x, i, x, -1 - i),
    "dialect": lambda x, i, u: strew.dialects.torch_scatter.scatter_max(u, abs(i), 0, None, 10)[0],
}


@pytest.mark.parametrize("call", CAPTURED.values(), ids=CAPTURED)
def test_a_checked_call_replays_in_a_graph(call, rows, stream):
    arrays, word = [*map(cupy.empty_like, rows)], cupy.asarray(np.int32([0]))
    with strew.index_status(word), Graph(stream.ptr) as graph:
        result = call(*arrays)
    for array, values in zip(arrays, rows, strict=True):
        array.set(values)
    graph.replay()
    assert word.get() == 0
    assert_same_bits(result.get(), call(*rows))
    arrays[1][7].set(99)
    graph.replay()
    assert word.get() == 1


def test_asking_for_a_dtype_or_a_shape_leaves_a_capture_whole(rows, stream):
    x = cupy.asarray(rows[0])
    with Graph(stream.ptr):
        assert (dtype_of(x), shape_of(x)) == (np.float32, (9, 3))


def test_a_call_that_must_wait_is_refused_and_leaves_the_capture_whole(rows, stream):
    x, index, updates = map(cupy.asarray, rows)
    with Graph(stream.ptr):
        with pytest.raises(ValueError, match="status word"):
            strew.scatter(x, index, updates, "add")
        with pytest.raises(ValueError, match="make it beforehand"):
            strew.plan(index, 9)


def test_a_set_word_stops_every_write(rows):
    x, index, updates = map(cupy.asarray, rows)
    word = cupy.asarray(np.int32([0]))
    with strew.index_status(word), counting() as counts:
        strew.scatter(x, [9], 1, "add", out=x)
        strew.scatter(x, index, updates, "add", out=x)
    assert (counts.waits, word.get()) == (0, 1)
    assert_same_bits(x.get(), rows[0])


def test_arrays_and_the_word_must_be_on_one_device(rows):
    x, index, updates = map(cupy.asarray, rows)
    with cupy.cuda.Device(1):
        far_index, far_word = cupy.asarray(rows[1]), cupy.asarray(np.int32([0]))
    for elsewhere in (far_index, strew.plan(far_index, 9), rows[1]):
        with pytest.raises(ValueError, match="move one of them"):
            strew.scatter(x, elsewhere, updates, "add")
    with strew.index_status(far_word), pytest.raises(ValueError, match="status word is not"):
        strew.scatter(x, index, updates, "add")


def test_managed_memory_counts_as_its_own_gpus(rows):
    with cupy.cuda.Device(1):
        x, index = cupy.asarray(rows[0], is_managed=True), cupy.asarray(rows[1])
        updates = cupy.asarray(rows[2])
    assert_same_bits(strew.scatter(x, index, updates, "add").get(), strew.scatter(*rows, "add"))
