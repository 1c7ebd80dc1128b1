"""Under `strew.patch`, PyTorch's scatters on a GPU give the bits that they give on the CPU."""

import pytest
import torch

import strew
from strew.frameworks.torch import _aten
from support import assert_same_bits

MODELS = {
    "scatter_add": lambda x, i, u: x.scatter_add(0, i[:, None].expand_as(u), u),
    "scatter value": lambda x, i, u: x.scatter(0, i[:9, None], 2.0) * u[:50],
    "amax": lambda x, i, u: x.scatter_reduce(0, i[:, None].expand_as(u), u, "amax"),
    "index_add": lambda x, i, u: x.index_add(0, i, u, alpha=2),
    "index_put": lambda x, i, u: x.index_put((i.cpu(),), u, accumulate=True),
    "index_select": lambda x, i, u: x.index_select(0, i) * u,
}


@pytest.mark.parametrize("name", MODELS)
def test_both_passes_give_the_bits_of_the_cpu(name):
    torch.manual_seed(0)
    arrays = torch.randn(50, 8), torch.randint(50, (20_000,)), torch.randn(20_000, 8)

    def run(device):
        x, index, updates = (array.to(device, copy=True) for array in arrays)
        inputs = x.requires_grad_(), updates.requires_grad_()
        result = MODELS[name](x, index, updates)
        gradients = torch.autograd.grad(result, inputs, result.detach())
        return [array.detach().cpu() for array in (result, *gradients)]

    with strew.patch("torch"):
        expected = run("cpu")
    with strew.patch("torch") as report:
        results = run("cuda")
    assert (report.taken > 0, report.reasons) == (True, {})
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)


def test_a_captured_graph_keeps_pytorchs_kernel():
    x, ones = torch.zeros(3, device="cuda"), torch.ones(2, device="cuda")
    index = torch.tensor([1, 1], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with strew.patch("torch") as report, torch.cuda.graph(graph):
        x.index_add_(0, index, ones)
    graph.replay()
    assert (x.tolist(), report.taken, report.declined) == ([0, 2, 0], 0, 1)


def test_a_gpu_on_which_no_kernel_starts_is_left_to_pytorch(monkeypatch):
    def fail(*_):
        raise RuntimeError("could not launch a kernel: no kernel image is available")

    monkeypatch.setattr(strew, "scatter", fail)
    monkeypatch.setattr(_aten, "_why_unusable", _aten._why_unusable.__wrapped__)
    x, index = torch.zeros(3, device="cuda"), torch.tensor([1, 1], device="cuda")
    with strew.patch("torch") as report:
        x.index_add_(0, index, torch.ones(2, device="cuda"))
    assert (x.tolist(), report.taken, report.declined) == ([0, 2, 0], 0, 1)
