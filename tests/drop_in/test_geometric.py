"""PyTorch Geometric's layers on the package, eager and scripted, beside the same without it."""

import pytest
import torch
from torch.testing import assert_close

from strew.dialects.torch_scatter import _run
from support import torchscript

# PyTorch Geometric 2.8 calls this on import, and PyTorch 2.16 has dropped it.
if not hasattr(torch.jit, "script"):
    torch.jit.script = torchscript.script

import torch_geometric
from torch_geometric import nn
from torch_geometric.utils import softmax
from torch_geometric.utils._scatter import scatter_argmax

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")

NODES, WIDTH = 30, 8


class Readout(torch.nn.Module):
    """On a CPU it is aggregation by pointers that calls torch_scatter."""

    def __init__(self, layer, aggregation):
        super().__init__()
        self.layer, self.aggregation = layer, aggregation

    def forward(self, x, edge_index, batch, ptr):
        hidden = self.layer(x, edge_index)
        hidden = hidden * softmax(hidden, batch, ptr, ptr.numel() - 1)
        return self.aggregation(hidden, index=None, ptr=ptr, dim_size=ptr.numel() - 1)


MODELS = {
    "gcn": lambda: Readout(nn.GCNConv(WIDTH, 4), nn.aggr.SumAggregation()),
    "graph": lambda: Readout(nn.GraphConv(WIDTH, 4, aggr="mean"), nn.aggr.MeanAggregation()),
    "sage": lambda: Readout(nn.SAGEConv(WIDTH, 4, aggr="max"), nn.aggr.MaxAggregation()),
    "gin": lambda: Readout(nn.GINConv(torch.nn.Linear(WIDTH, 4)), nn.aggr.MinAggregation()),
}


def graph():
    ptr = torch.tensor([0, 12, 13, NODES])
    batch = torch.repeat_interleave(ptr.diff())
    return torch.randn(NODES, WIDTH), torch.randint(NODES, (2, 150)), batch, ptr


def passes(model, arguments):
    result = model(*arguments)
    return result, torch.autograd.grad(result.sin().sum(), list(model.parameters()))


@pytest.fixture
def calls(monkeypatch):
    """The data of each call with a gradient that reaches strew's dialect."""
    seen, original = [], _run.adapter_of
    monkeypatch.setattr(_run, "adapter_of", lambda src: seen.append(src) or original(src))
    return seen


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_as_it_does_without_the_package(name, calls, monkeypatch):
    torch.manual_seed(0)
    model, arguments = MODELS[name](), graph()
    assert torch_geometric.typing.WITH_TORCH_SCATTER
    found = []
    for form in (model, torchscript.script(model)):
        calls.clear()
        found.append(passes(form, arguments))
        assert calls

    calls.clear()
    monkeypatch.setattr(torch_geometric.typing, "WITH_TORCH_SCATTER", False)
    expected = passes(model, arguments)
    assert not calls
    for own in found:
        assert_close(own, expected)


def test_its_argmax_takes_the_packages():
    src, index = torch.tensor([1.0, 5, 5, 2]), torch.tensor([0, 0, 0, 1])
    # Without the package the last of a tie wins.
    assert scatter_argmax(src, index).tolist() == [1, 3]
