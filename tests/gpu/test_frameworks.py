"""GPU arrays of each framework give the CPU's bits, without a copy and on the right stream."""

import pickle

import cupy
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch

import strew
from strew._arrays import dtype_of, from_numpy
from support import assert_same_bits, random_values

# Enough for the host to run far ahead of the GPU.
DELAY_CYCLES = 200_000_000


class Foreign:
    """An array that strew knows only through DLPack."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def to_torch(array):
    return from_numpy(array, torch.empty(0, device="cuda"))


def to_host(array):
    if isinstance(array, torch.Tensor):
        assert array.is_cuda
        return array.cpu()
    if isinstance(array, cupy.ndarray):
        return array.get()
    assert array.device.platform == "gpu"
    return np.asarray(array)


@pytest.fixture(params=["torch", "cupy", "jax"])
def to_gpu(request):
    return {"torch": to_torch, "cupy": cupy.asarray, "jax": jnp.asarray}[request.param]


@pytest.fixture
def rows(rng):
    x, updates = (random_values(rng, (count, 8), np.float32) for count in (40, 6000))
    return x, rng.integers(-40, 40, 6000, np.int32), updates


WINDOWS = strew.ScatterDims(
    update_window_dims=(1, 2),
    inserted_window_dims=(),
    scatter_dims_to_operand_dims=(0,),
    index_vector_dim=1,
)
CALLS = {
    "slices": lambda x, i, u: strew.scatter(x, i, u, "add"),
    "mean": lambda x, i, u: strew.scatter(x, i, u, "mean", include_self=False),
    "nd": lambda x, i, u: strew.scatter_nd(x, i.reshape(-1, 2), u[::2, 0], "max", bounds="drop"),
    "elements": lambda x, i, u: strew.scatter_elements(x, i.reshape(-1, 8), u[:750], "set"),
    "windows": lambda x, i, u: strew.scatter_windows(
        x, i[:2000], u.reshape(-1, 3, 8), "sub", WINDOWS, bounds="crop"
    ),
    "key": lambda x, i, u: strew.at(x)[i, 1::2].add(u[:, :4]),
    "mask": lambda x, i, u: strew.at(x)[i[:40] > 0].set(2.5),
    "lists": lambda x, i, u: strew.scatter(x, [1, 1, -1], 0.1, "add"),
    "gather": lambda x, i, u: strew.gather(x, i * 2, bounds="drop", fill_value=7),
    "scalar": lambda x, i, u: strew.at(x)[3, 4].get(),
    "nothing": lambda x, i, u: strew.scatter(x, i[:0], u[:0], "add"),
    "dialect": lambda x, i, u: strew.dialects.jax.at(x)[i].add(u),
    "torch": lambda x, i, u: strew.dialects.torch.index_add(x, 0, abs(i) % 40, u, alpha=0.3),
    "torch_value": lambda x, i, u: strew.dialects.torch.scatter(x, 0, abs(i[:8, None]) % 40, 2.5),
    "torch_scatter": lambda x, i, u: strew.dialects.torch_scatter.scatter_sum(
        u, abs(i), 0, dim_size=45
    ),
    "empty_segments": lambda x, i, u: strew.segment_reduce(
        u, abs(i), "add", num_segments=45, fill_value=3
    ),
    "plan": lambda x, i, u: strew.scatter(x, strew.plan(i, 40), u, "add"),
    "segments": lambda x, i, u: strew.segment_reduce(u, i, "max", num_segments=45, negative="drop"),
    "counted_segments": lambda x, i, u: strew.segment_reduce(u, abs(i), "mean"),
    "softmax": lambda x, i, u: strew.segment_softmax(u, i, negative="drop"),
    "log_softmax": lambda x, i, u: strew.segment_log_softmax(u, abs(i), num_segments=45),
    "messages": lambda x, i, u: strew.gather_scatter(x, i, -1 - i, "add", weights=u[:, 0]),
    "planned_messages": lambda x, i, u: strew.gather_scatter(
        x, i, strew.plan(i // 2, 40), "mean", include_self=False
    ),
    "scatter_softmax": lambda x, i, u: strew.dialects.torch_scatter.scatter_softmax(u, abs(i), 0),
    "gather_csr": lambda x, i, u: strew.dialects.torch_scatter.gather_csr(x[:3], [0, 2, 2, 9]),
    "sqrt_n": lambda x, i, u: strew.dialects.tensorflow.unsorted_segment_sqrt_n(u, i, 45),
    "jax_segments": lambda x, i, u: strew.dialects.jax.ops.segment_sum(u, i),
}
# Each gives integers beside, or in place of, values.
SEVERAL = {
    "argmax": lambda i, u: (strew.segment_argmax(u, abs(i), num_segments=45),),
    "argmin": lambda i, u: (strew.segment_argmin(u, i, negative="drop"),),
    "coalesce": lambda i, u: strew.coalesce(u, i * 1000, negative="drop"),
    "scatter_max": lambda i, u: strew.dialects.torch_scatter.scatter_max(u, abs(i), 0),
    "min_csr": lambda i, u: strew.dialects.torch_scatter.segment_min_csr(u, [0, 7, 7, 5000]),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_form_gives_the_bits_of_the_cpu(name, to_gpu, rows):
    x, index, updates = map(to_gpu, rows)
    result = CALLS[name](x, index, updates)
    assert type(result) is type(x)
    assert_same_bits(to_host(result), CALLS[name](*rows))
    assert_same_bits(to_host(x), rows[0])


@pytest.mark.parametrize("name", SEVERAL)
def test_results_of_another_dtype_stay_on_the_gpu(name, to_gpu, rows):
    index, updates = map(to_gpu, rows[1:])
    with jax.enable_x64():
        results = SEVERAL[name](index, updates)
    for result, expected in zip(results, SEVERAL[name](*rows[1:]), strict=True):
        assert type(result) is type(updates)
        assert_same_bits(to_host(result), expected)


def test_positions_take_the_integers_that_jax_uses(rows):
    result = strew.segment_argmax(jnp.asarray(rows[2]), jnp.asarray(abs(rows[1])))
    assert_same_bits(to_host(result), strew.segment_argmax(rows[2], abs(rows[1])).astype(np.int32))


@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, np.complex64, np.int8, np.int32, np.bool_]
)
@pytest.mark.parametrize("move", [to_torch, jnp.asarray])
def test_element_types_cross(move, dtype, rng, rows):
    arrays = random_values(rng, (40, 8), dtype), rows[1], random_values(rng, (6000, 8), dtype)
    result = strew.scatter(*map(move, arrays), "add")
    assert dtype_of(result) == dtype
    assert_same_bits(to_host(result), strew.scatter(*arrays, "add"))


@pytest.mark.parametrize("move", [to_torch, cupy.asarray])
def test_a_strided_view_is_updated_in_place(move, rows):
    x, index, updates = rows
    base = move(x)
    view = base.T[1::2]
    assert strew.scatter(view, move(index), move(updates).T[:4], "add", axis=1, out=view) is view
    strew.scatter(x.T[1::2], index, updates.T[:4], "add", axis=1, out=x.T[1::2])
    assert_same_bits(to_host(base), x)


def test_negative_strides_cross(rows):
    x, index, updates = (cupy.asarray(array)[::-1] for array in rows)
    expected = strew.scatter(*(array[::-1] for array in rows), "add")
    assert_same_bits(strew.scatter(x, index, updates, "add").get(), expected)


def test_a_bad_index_raises_as_on_the_cpu(to_gpu, rows):
    rows[1][4321] = 40
    with pytest.raises(IndexError, match=r"\[4321\] is 40") as on_cpu:
        strew.scatter(*rows, "add")
    with pytest.raises(IndexError) as on_gpu:
        strew.scatter(*map(to_gpu, rows), "add")
    assert str(on_gpu.value) == str(on_cpu.value)


def test_tensors_on_two_devices_are_refused(to_gpu, rows):
    x, index, updates = rows
    with pytest.raises(ValueError, match="move one of them"):
        strew.scatter(to_gpu(x), index, to_gpu(updates), "add")
    with pytest.raises(ValueError, match="move one of them"):
        strew.scatter(x, to_gpu(index), updates, "add")


def test_what_runs_only_on_the_cpu_says_so(rows):
    x, index, updates = map(to_torch, rows)
    with pytest.raises(ValueError, match="only on the CPU"):
        strew.scatter(x, index, updates, "add", backend="reference")


def test_explain_names_the_strategy(to_gpu, rows):
    explanation = strew.explain(strew.scatter, *map(to_gpu, rows), "add")
    assert (explanation.backend, explanation.strategy) == ("cuda", "sort")


def late_copy(tensor):
    """Return a copy that the current stream fills only after a while."""
    copy = torch.zeros_like(tensor)
    torch.cuda._sleep(DELAY_CYCLES)
    return copy.copy_(tensor)


def test_a_call_queues_on_the_current_stream_and_does_not_wait(rows):
    x, index, updates = map(to_torch, rows)
    strew.scatter(x, index, updates, "add", bounds="drop")  # loads the kernels, which may wait
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        result = strew.scatter(x, index, late_copy(updates), "add", bounds="drop")
        assert not stream.query()
        assert_same_bits(result.cpu(), strew.scatter(*rows, "add"))


def test_a_call_queues_on_cupys_current_stream(rows):
    x, index, updates = map(to_torch, rows)
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, index, late = (cupy.from_dlpack(t) for t in (x, index, torch.zeros_like(updates)))
        stream.synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(DELAY_CYCLES)
        late[...] = cupy.from_dlpack(updates)
        result = strew.scatter(x, index, late, "add", bounds="drop")
        assert_same_bits(result.get(), strew.scatter(*rows, "add"))


def test_a_call_waits_for_another_frameworks_stream(to_gpu, rows):
    x, index, updates = to_gpu(rows[0]), to_gpu(rows[1]), to_torch(rows[2])
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        result = strew.scatter(x, index, late_copy(updates), "add", bounds="drop")
        assert_same_bits(to_host(result), strew.scatter(*rows, "add"))


def test_a_call_waits_for_what_jax_is_still_computing(rows):
    x, index, updates = map(jnp.asarray, rows)
    slowly = jax.jit(lambda u: jax.lax.fori_loop(0, 20_000, lambda _, v: -v, u))
    result = strew.scatter(x, index, slowly(updates), "add", bounds="drop")
    assert_same_bits(to_host(result + 0), strew.scatter(*rows, "add"))


def test_any_dlpack_producer_is_updated_in_place(rows):
    x, index, updates = map(cupy.asarray, rows)
    target = Foreign(x)
    strew.scatter(target, Foreign(index), Foreign(updates), "add", out=target)
    assert_same_bits(x.get(), strew.scatter(*rows, "add"))


def test_a_scatter_replays_in_a_graph(rows):
    x, index, updates = (torch.zeros_like(to_torch(array)) for array in rows)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = strew.scatter(x, index, updates, "add", bounds="drop")
    for tensor, array in zip((x, index, updates), rows, strict=True):
        tensor.copy_(to_torch(array))
    graph.replay()
    assert_same_bits(result.cpu(), strew.scatter(*rows, "add"))


def test_a_decode_loop_is_checked_in_a_graph():
    keys, values = (torch.zeros(2, 3, 4, 8, device="cuda") for _ in range(2))
    new = torch.ones(2, 3, 1, 8, device="cuda")
    starts = torch.tensor([0, 1], device="cuda")
    status = torch.zeros(1, dtype=torch.int32, device="cuda")
    with strew.index_status(status), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        strew.update_cache((keys, values), starts, (new, -new))
        starts += 1
        new += 1
    for step in range(5):
        graph.replay()
        assert status.item() == (step >= 3)
    assert keys[:, 0, :, 0].tolist() == [[1, 2, 3, 0], [0, 1, 2, 3]]
    assert torch.equal(values, -keys)


@pytest.mark.parametrize("name", ["empty_segments", "log_softmax", "torch_scatter", "messages"])
def test_a_call_of_several_steps_is_checked_in_a_graph(name, rows):
    x, index, updates = map(to_torch, rows)
    status = torch.zeros(1, dtype=torch.int32, device="cuda")
    with strew.index_status(status), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = CALLS[name](x, index, updates)
    graph.replay()
    assert status.item() == 0
    assert_same_bits(result.cpu(), CALLS[name](*rows))
    index[7] = 99
    graph.replay()
    assert status.item() == 1


def test_a_pickled_pair_of_plans_returns_to_the_gpu(rows):
    x, index, _ = map(to_torch, rows)
    graph = strew.plan_edges(index, index.flip(0), 40)
    loaded = pickle.loads(pickle.dumps(graph))
    assert [plan.device for plan in loaded] == [plan.device for plan in graph]
    assert torch.equal(*(strew.gather_scatter(x, *plans, "add") for plans in (graph, loaded)))


def test_a_plan_may_be_dropped_while_its_work_is_queued(rows):
    x, index, updates = map(to_torch, rows)
    plan = strew.plan(index, 40)
    assert strew.explain(strew.scatter, x, plan, updates, "add").strategy == "planned"
    strew.scatter(x, plan, updates, "add")  # loads the kernels, which may wait
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        result = strew.scatter(x, plan, late_copy(updates), "add")
    del plan
    assert not stream.query()
    others = [strew.plan(torch.zeros_like(index), 40) for _ in range(4)]
    stream.synchronize()
    assert_same_bits(result.cpu(), strew.scatter(*rows, "add"))
    del others


def test_the_status_word_must_be_on_the_gpu(rows):
    with (
        strew.index_status(np.zeros(1, np.int32)),
        pytest.raises(ValueError, match="status word is not"),
    ):
        strew.scatter(*map(to_torch, rows), "add")


def test_scalars_and_lists_are_captured_by_value(rows):
    def call(x):
        return strew.at(strew.scatter(x, [1, 1, -1], [[0.5], [2], [3]], "add"))[4].mul(3)

    x, status = to_torch(rows[0]), torch.zeros(1, dtype=torch.int32, device="cuda")
    with strew.index_status(status), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = call(x)
    graph.replay()
    assert_same_bits(result.cpu(), call(rows[0]))


def test_scratch_comes_from_pytorchs_allocator(rows):
    x, index, updates = map(to_torch, rows)
    scratch = strew.explain(strew.scatter, x, index, updates, "add", out=x).scratch_bytes
    torch.cuda.reset_peak_memory_stats()
    strew.scatter(x, index, updates, "add", out=x)
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() >= scratch > 0


def test_a_dialect_on_cupys_arrays_replays_in_a_graph(rows):
    x, index, updates = map(cupy.asarray, (rows[0], abs(rows[1]) % 40, rows[2]))
    status = cupy.zeros(1, np.int32)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream() as stream, strew.index_status(status):
        stream.begin_capture()
        strew.dialects.torch.index_add_(x, 0, index, updates)
        stream.end_capture().launch()
        assert_same_bits(x.get(), strew.scatter(rows[0], abs(rows[1]) % 40, rows[2], "add"))


@pytest.mark.parametrize("dtype", [np.float32, np.float16], ids=["the caller's", "a cast"])
@pytest.mark.parametrize("xp", [cupy, jnp], ids=["cupy", "jax"])
def test_another_frameworks_temporary_outlasts_the_work(xp, dtype, rows):
    x, index, updates = to_torch(rows[0]), to_torch(rows[1]), rows[2].astype(dtype)
    strew.scatter(x, index, xp.asarray(updates), "add", bounds="drop")  # loads the kernels
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        result = strew.scatter(x, index, xp.asarray(updates), "add", bounds="drop")
        successors = [xp.ones(updates.shape, np.float32) for _ in range(4)]
        assert_same_bits(result.cpu(), strew.scatter(*rows[:2], updates, "add"))
    del successors


def test_managed_memory_counts_as_its_own_gpus(rows):
    with cupy.cuda.Device(cupy.cuda.runtime.getDeviceCount() - 1):
        index, updates = map(cupy.asarray, rows[1:])
        with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
            x = cupy.asarray(rows[0])
    assert_same_bits(strew.scatter(x, index, updates, "add").get(), strew.scatter(*rows, "add"))
