"""`torch.jit.script` and `torch.jit.trace`, with gradients, and through a file."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import torch_scatter
from support.every_call import assert_same_results
from support.segment_calls import NAMES, both_passes, inputs, options
from support.torchscript import reloaded, save, script, trace
from torch_scatter import scatter, scatter_max, scatter_softmax, scatter_sum, segment_csr

pytestmark = [
    pytest.mark.filterwarnings("ignore:`torch.jit"),
    pytest.mark.filterwarnings("error::torch.jit.TracerWarning"),
]
every_function = pytest.mark.parametrize("name", NAMES)


class Pooling(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([0.5, -1.0, 2.0]))

    def forward(self, x, batch, pointers):
        weights = scatter_softmax(x * self.weight, batch, dim=0)
        size = pointers.size(0) - 1
        pooled = scatter(x * weights, batch, dim=0, dim_size=size, reduce="mean")
        largest, _ = scatter_max(x, batch, dim=0, dim_size=size)
        return pooled + largest + segment_csr(x, pointers, reduce="min")


def graph_of(rows, segments):
    return (*inputs("coo", rows, segments), inputs("csr", rows, segments)[1])


@every_function
def test_a_scripted_function_gives_the_same_bits(name):
    function = getattr(torch_scatter, name)
    scripted = reloaded(script(function))
    # TorchScript optimises a function after its first runs, and saves none of its defaults.
    for size in (None, 6, 6):
        bound = inspect.signature(function).bind(*inputs(name), **options(name, size))
        bound.apply_defaults()
        assert_same_results(both_passes(scripted, *bound.args), both_passes(function, *bound.args))


@pytest.mark.parametrize("name", ["scatter", "segment_coo", "segment_csr"])
def test_a_scripted_function_takes_every_reduction_and_names_an_unknown_one(name):
    function, arguments = getattr(torch_scatter, name), inputs(name)
    for reduce in ["sum", "add", "mean", "min", "max", *["mul"] * (name == "scatter")]:
        given = options(name) | {"reduce": reduce}
        assert script(function)(*arguments, **given).equal(function(*arguments, **given))
    with pytest.raises(torch.jit.Error, match="reduce is median"):
        script(function)(*arguments, reduce="median")


@every_function
@pytest.mark.parametrize("is_sized", [False, True])
def test_a_trace_freezes_no_size(name, is_sized):
    def call(src, index, table):
        size = table.size(0) if is_sized else None
        return getattr(torch_scatter, name)(src, index, **options(name, size))

    traced = reloaded(trace(call, (*inputs(name), torch.empty(5))))
    later = (*inputs(name, rows=20, segments=9, width=2), torch.empty(11))
    assert_same_results(both_passes(traced, *later), both_passes(call, *later))


def test_a_trace_keeps_a_given_size():
    traced = trace(lambda *a: scatter_sum(*a, dim=0, dim_size=12), inputs("scatter"))
    assert traced(*inputs("scatter", rows=20, segments=9)).shape == (12, 3)


def into_own_tensors(src, index):
    sums, largest, unwritten = torch.zeros(4, 3), torch.zeros(4, 3), torch.zeros(4, 3)
    scatter_sum(src, index, 0, sums)
    scatter_max(src, index, 0, largest)
    return sums + 0, largest + 0, unwritten + 0


@pytest.mark.parametrize(
    "record", [script, lambda f: trace(f, inputs("scatter"))], ids=["script", "trace"]
)
def test_a_write_to_out_is_neither_dropped_nor_carried_into_the_next_run(record):
    recorded = reloaded(record(into_own_tensors))
    for rows in (7, 8, 9, 10):
        arguments = inputs("scatter", rows)
        assert_same_results(recorded(*arguments), into_own_tensors(*arguments))


def test_a_scripted_sum_runs_on_strew_and_so_refuses_a_bad_index_before_writing():
    out = torch.zeros(2)
    with pytest.raises(RuntimeError, match=r"torch_scatter.scatter: index\[1\] is 2"):
        script(scatter_sum)(torch.ones(2), torch.tensor([0, 2]), out=out)
    assert out.tolist() == [0, 0]


def test_a_saved_module_trains_in_a_process_that_only_imports_the_package(tmp_path):
    model, later = Pooling(), graph_of(20, 9)
    save(script(model), tmp_path / "script.pt")
    save(trace(model, graph_of(7, 4)), tmp_path / "trace.pt")
    result = model(*later)
    torch.save(
        (later, result, *torch.autograd.grad(result.sum(), model.weight)), tmp_path / "io.pt"
    )
    program = f"""
import sys, torch
sys.path.insert(0, {str(Path(torch_scatter.__file__).parents[1])!r})
import torch_scatter
arguments, result, gradient = torch.load("io.pt")
for name in ("script.pt", "trace.pt"):
    model = torch.jit._serialization.load(name)
    found = model(*arguments)
    found.sum().backward()
    assert found.equal(result) and model.weight.grad.equal(gradient), name
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
