"""PyTorch's route to a GPU, with real tensors that claim to be on one.

PyTorch's own operations still run on the host, so here the streams do their work at once.
"""

import contextlib
import contextvars
import importlib.util
import threading

import cupy
import emulator
import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import strew
from emulated.gpu import CPU, CUDA, Graph, counting, graph_pools, relabel
from strew._dispatch.status import status_word
from strew.frameworks.torch import _adapter, _aten
from support import assert_same_bits, differentiable_calls

STREAM = emulator.new_stream(False)
INDEX = torch.tensor([2, 0, 2, 3, 2])


def _would_wait(*_):
    raise AssertionError("on a GPU, PyTorch would wait here")


def _kept_by_graph(allocate):
    def keep(*arguments, **options):
        memory = allocate(*arguments, **options)
        if graph_pools:
            graph_pools[-1].append(memory)
        return memory

    return keep


@contextlib.contextmanager
def on_gpu(*, may_wait=True):
    export, adopt = _adapter.to_dlpack, torch.from_dlpack

    def from_dlpack(producer):
        return adopt(relabel(producer.__dlpack__(stream=STREAM), CPU, 0))

    with pytest.MonkeyPatch.context() as patch, counting() as counts:
        patch.setattr(torch.Tensor, "is_cuda", True)
        patch.setattr(torch.Tensor, "is_cpu", False)
        patch.setattr(torch.Tensor, "get_device", lambda _: 0)
        patch.setattr(torch, "empty", _kept_by_graph(torch.empty))
        patch.setattr(_adapter._Torch, "workspace", _kept_by_graph(_adapter._Torch.workspace))
        patch.setattr(_adapter, "to_dlpack", lambda tensor: relabel(export(tensor), CUDA, 0))
        patch.setattr(torch, "from_dlpack", from_dlpack)
        patch.setattr(_adapter, "_current_stream", lambda _: STREAM)
        if not may_wait:
            patch.setattr(torch, "from_numpy", _would_wait)
            for name in ("item", "tolist", "nonzero", "__bool__"):
                patch.setattr(torch.Tensor, name, _would_wait)
        emulator.machine.is_prompt = True
        yield counts
    assert may_wait or (counts.waits, counts.allocations) == (0, 0)


def inputs():
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(n, 3, generator=generator).requires_grad_() for n in (4, 5)]


def differentiate(*arguments, **options):
    """Autograd's threads for a GPU see no context variable, and so neither does this backward."""
    is_threaded = torch.autograd.is_multithreading_enabled()
    context = contextvars.Context() if is_threaded else contextvars.copy_context()
    return context.run(torch.autograd.grad, *arguments, **options)


def both_passes(call):
    result = call(*(tensors := inputs()))
    gradients = differentiate(result, tensors, result, materialize_grads=True)
    return torch.cat([tensor.detach().flatten() for tensor in (result, *gradients)])


def new_word():
    return torch.zeros(1, dtype=torch.int32)


package = strew.dialects.torch_scatter
STEPS = {
    "scatter": lambda x, u: strew.scatter(x, INDEX, u, "max"),
    "gather": lambda x, u: strew.gather(x, INDEX),
    "lists": lambda x, u: strew.at(x)[[3, 3], 1:].mul([2, 0.5]),
    "number": lambda x, u: strew.at(x)[1].add(2.5),
    "alpha": lambda x, u: strew.dialects.torch.index_add(x, 0, INDEX, u, alpha=0.3),
    "messages": lambda x, u: strew.gather_scatter(x, INDEX, INDEX.flip(0), "mean", weights=u),
    "softmax": lambda x, u: strew.segment_softmax(u, INDEX, num_segments=4),
    "statistics": lambda x, u: sum(strew.segment_reduce(u, INDEX, ("max", "std"), num_segments=4)),
    "recomputed": lambda x, u: checkpoint(
        lambda x: strew.gather(x, INDEX).square(), x, use_reentrant=False, preserve_rng_state=False
    ),
    **{
        f"torch_scatter.{op}": lambda x, u, op=op: package.scatter(u, INDEX, 0, None, 4, op)
        for op in ("sum", "mul", "mean", "max")
    },
    "torch_scatter.std": lambda x, u: package.scatter_std(u, INDEX, 0, None, 4),
    "torch_scatter.softmax": lambda x, u: package.scatter_softmax(u, INDEX, 0, 4),
}


@pytest.fixture(scope="module")
def calls_on_gpu():
    """The same calls, with their plans made on the GPU."""
    copy = importlib.util.module_from_spec(differentiable_calls.__spec__)
    with on_gpu():
        copy.__loader__.exec_module(copy)
        copy.OFFSET_PLAN = strew.plan_from_offsets(torch.tensor([0, 2, 2, 5]))
    return copy.CALLS


@pytest.mark.parametrize("name", differentiable_calls.CALLS)
def test_both_passes_have_the_bits_of_the_cpu(name, calls_on_gpu):
    expected = both_passes(differentiable_calls.CALLS[name])
    with on_gpu() as counts:
        found = both_passes(calls_on_gpu[name])
    assert counts.launches > 0
    assert_same_bits(found, expected)


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_training_step_with_a_status_word_neither_waits_nor_allocates(step):
    expected, word = both_passes(step), new_word()
    with on_gpu(may_wait=False), strew.index_status(word):
        found = both_passes(step)
    assert word.item() == 0
    assert_same_bits(found, expected)


def test_a_training_step_along_plans_neither_waits_nor_allocates():
    def step_with(sources, targets):
        return lambda x, u: strew.gather_scatter(x, sources, targets, "add", weights=u[:, 0])

    expected, word = both_passes(step_with(INDEX, INDEX.flip(0))), new_word()
    with on_gpu():
        step = step_with(*strew.plan_edges(INDEX, INDEX.flip(0), 4))
    with on_gpu(may_wait=False), strew.index_status(word):
        found = both_passes(step)
    assert_same_bits(found, expected)


def test_a_compiled_backward_pass_gets_the_word_too():
    step = torch.compile(STEPS["gather"], backend="aot_eager", fullgraph=True)
    expected, (x, u) = both_passes(step), inputs()
    result = step(x, u)  # before the tensors change their story, which would compile it again
    with on_gpu(may_wait=False), strew.index_status(new_word()):
        (gradient,) = differentiate(result, x, result)
    assert_same_bits(gradient.flatten(), expected[15:27])


def test_the_word_reaches_another_of_autograds_threads_and_nothing_else():
    seen = []

    class Nested(torch.autograd.Function):
        """Past a depth of 60, autograd moves a nested backward pass to another thread."""

        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, cotangent):
            if threading.current_thread() is threading.main_thread():
                with torch.enable_grad():
                    Nested.apply(torch.ones((), requires_grad=True)).backward()
            else:
                seen.append(strew.gather(torch.ones(2), torch.tensor([2])))
            return cotangent

    word = new_word()
    with on_gpu(), strew.index_status(word):
        Nested.apply(torch.ones((), requires_grad=True)).backward()
        with pytest.raises(IndexError):  # as another task on this thread would
            contextvars.Context().run(strew.gather, torch.ones(2), torch.tensor([2]))
    assert (len(seen), word.item()) == (1, 1)


def test_blocks_that_end_out_of_turn_leave_no_word_behind():
    """As those of two asyncio tasks do."""
    tasks = [(contextvars.Context(), strew.index_status(new_word())) for _ in range(2)]
    for context, block in tasks:
        context.run(block.__enter__)
    for context, block in tasks:
        context.run(block.__exit__, None, None, None)
    x, seen = torch.ones((), requires_grad=True), []
    x.register_hook(lambda _: seen.append(status_word()))
    x.backward()
    assert seen == [None]


def test_a_number_on_the_host_lends_no_scratch():
    ids, out = cupy.asarray(np.array(1)), cupy.asarray(np.zeros(3, np.float32))

    def allocations(number):
        with counting() as counts:
            strew.segment_reduce(number, ids, "mean", out=out, bounds="drop")
        assert out.get()[1] == 2
        return counts.allocations

    assert allocations(torch.tensor(2.0)) == allocations(np.float32(2)) > 0


@pytest.mark.parametrize("count", [1, 3, 20_000])
def test_scalars_and_lists_are_captured_by_value(count):
    index, values = [1, 0, 1] * count, [2**24, 0.5, 1] * count
    x, expected = torch.zeros(2), np.zeros(2, np.float32)
    with on_gpu(may_wait=False), Graph(STREAM) as graph:
        strew.scatter(x, index, values, "set", out=x, bounds="drop")
        strew.scatter(x, 1, 2.5, "set", out=x, bounds="drop")
    assert x.tolist() == [0, 0]
    graph.replay()
    assert_same_bits(x, strew.scatter(strew.scatter(expected, index, values, "set"), 1, 2.5, "set"))


def test_a_list_is_uploaded_inside_a_transform():
    def slope(x):
        return torch.func.grad(lambda x: strew.gather(x, [1, 1], bounds="drop").sum())(x)

    x = torch.ones(3, 2)
    with on_gpu(may_wait=False):
        found = torch.vmap(slope)(x)
    assert found.tolist() == [[0, 2]] * 3


@pytest.mark.parametrize("dtype", [np.float32, np.float16], ids=["the caller's", "a cast"])
def test_another_frameworks_temporary_outlasts_the_work_without_a_wait(dtype):
    x = torch.zeros(4)
    with on_gpu(may_wait=False):
        emulator.machine.is_prompt = False
        strew.scatter(x, INDEX[:1], cupy.asarray(np.array([7], dtype)), "set", out=x, bounds="drop")
    emulator.synchronize(0)  # CuPy's stream, which releases the temporary
    emulator.synchronize(STREAM)
    assert x.tolist() == [0, 0, 7, 0]


def test_another_frameworks_out_is_complete_on_its_own_stream():
    x, out = torch.arange(4.0), cupy.empty((5,), np.float32)
    with on_gpu(may_wait=False):
        emulator.machine.is_prompt = False
        strew.gather(x, INDEX, out=out, bounds="drop")
    assert out.get().tolist() == INDEX.tolist()


@pytest.mark.parametrize("has_kernels", [True, False])
def test_patch_takes_a_call_unless_the_gpu_has_no_kernels(has_kernels, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    # The dispatcher knows that these tensors are the CPU's, so give them the kernels for CUDA.
    or_stock, get_kernel = _aten._or_stock, torch.library.get_kernel
    monkeypatch.setattr(torch.library, "get_kernel", lambda name, _: get_kernel(name, "CPU"))
    monkeypatch.setattr(_aten, "_or_stock", lambda op, f, _, count: or_stock(op, f, "CUDA", count))
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    _aten._why_unusable.cache_clear()
    emulator.machine.has_kernels = has_kernels
    with on_gpu(), strew.patch("torch") as report:
        result = torch.zeros(4).index_add_(0, INDEX, torch.ones(5))
    assert result.tolist() == [1, 0, 3, 1]
    assert (report.taken, report.declined) == (has_kernels, not has_kernels)
