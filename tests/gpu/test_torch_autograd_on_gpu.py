"""On CUDA tensors, results and gradients have the CPU's bits, eagerly and compiled."""

import pytest
import torch

import strew
from strew.dialects import torch_scatter
from support import assert_same_bits

NODES = 50

CALLS = {
    "set": lambda x, u, i: strew.scatter(x, i, u, "set"),
    "add": lambda x, u, i: strew.scatter(x, i, u, "add"),
    "max": lambda x, u, i: strew.scatter(x, i, u, "max", include_self=False),
    "gather": lambda x, u, i: strew.gather(x, i),
    "listed": lambda x, u, i: strew.at(x)[[3, 3], 1:].mul(2),
    "in_place": lambda x, u, i: strew.dialects.torch.index_add_(x.clone(), 0, i, u),
    "segment_reduce": lambda x, u, i: strew.segment_reduce(u, i, "add", num_segments=NODES),
    "gather_scatter": lambda x, u, i: strew.gather_scatter(x, i, i.flip(0), "add"),
    "scatter_max": lambda x, u, i: torch_scatter.scatter_max(u, i, 0, dim_size=NODES)[0],
}


def both_passes(call, device, planned=False):
    generator = torch.Generator().manual_seed(0)
    x, u = (
        torch.randn(n, 8, generator=generator).to(device).requires_grad_() for n in (NODES, 999)
    )
    index = torch.randint(NODES, (999,), generator=generator).to(device)
    result = call(x, u, strew.plan(index, NODES) if planned else index)
    assert result.device.type == device
    gradients = torch.autograd.grad(result, (x, u), result, materialize_grads=True)
    return torch.cat([tensor.detach().cpu().flatten() for tensor in (result, *gradients)])


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_both_passes_have_the_bits_of_the_cpu(call, compiled):
    on_gpu = torch.compile(call, backend="aot_eager", fullgraph=True) if compiled else call
    assert_same_bits(both_passes(on_gpu, "cuda"), both_passes(call, "cpu"))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_plan_on_the_gpu_differentiates(compiled):
    call = CALLS["max"]
    on_gpu = torch.compile(call, backend="aot_eager", fullgraph=True) if compiled else call
    assert_same_bits(both_passes(on_gpu, "cuda", planned=True), both_passes(call, "cpu"))


def test_both_passes_follow_the_current_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        found = both_passes(CALLS["max"], "cuda")
    assert_same_bits(found, both_passes(CALLS["max"], "cpu"))


def test_vmap_runs_on_the_gpu():
    x, index = torch.rand(3, NODES, device="cuda"), torch.tensor([1, 1, 4], device="cuda")

    def call(row):
        return strew.scatter(row, index, row[:3], "add")

    assert_same_bits(torch.vmap(call)(x).cpu(), torch.stack([call(row) for row in x]).cpu())


def test_a_checked_call_compiles_with_cuda_graphs():
    def call(x, u, i):
        return CALLS["add"](x * 2, u, i) * 2

    compiled = torch.compile(call, mode="reduce-overhead", fullgraph=True)
    for _ in range(3):  # It warms up, records, and then replays.
        assert_same_bits(both_passes(compiled, "cuda"), both_passes(call, "cpu"))


@pytest.mark.parametrize("name", CALLS)
def test_a_training_step_is_checked_in_a_graph(name):
    generator = torch.Generator().manual_seed(0)
    x, u = (torch.randn(n, 8, generator=generator) for n in (NODES, 999))
    on_cpu = x, u, torch.randint(NODES, (999,), generator=generator)

    def step(x, u, index):
        inputs = x.detach().requires_grad_(), u.detach().requires_grad_()
        result = CALLS[name](*inputs, index)
        return torch.autograd.grad(result, inputs, result.detach(), materialize_grads=True)

    on_gpu = [tensor.cuda() for tensor in on_cpu]
    step(*on_gpu)  # PyTorch asks for a warm-up
    status = torch.zeros(1, dtype=torch.int32, device="cuda")
    with strew.index_status(status), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        gradients = step(*on_gpu)
    graph.replay()
    assert status.item() == 0
    for found, expected in zip(gradients, step(*on_cpu), strict=True):
        assert_same_bits(found.cpu(), expected)
