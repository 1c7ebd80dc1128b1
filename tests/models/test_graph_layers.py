"""examples/graph_layers.py beside PyTorch Geometric, and its training."""

import copy
import pickle

import numpy as np
import pytest
import torch
from graph_layers import GAT, GCN, MODELS, PNA, Graph, SAGEMax, network
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric.nn import GATConv, GCNConv, PNAConv, SAGEConv

import strew
from support import assert_same_bits

NODES, INPUTS = 40, 12
every_model = pytest.mark.parametrize("model", MODELS)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def edge_index():
    """Node 36 only sends, 37 only receives, 38 has only its loops, and 39 is isolated."""
    odd = torch.tensor([[0, 0], [1, 1], [1, 1], [2, 3], [2, 3], [36, 4], [5, 37], [38, 38]]).T
    return torch.cat([odd, torch.randint(36, (2, 150)), odd[:, -1:]], dim=1)


def twins(model, edge_index, nodes):
    """Return our layer and PyTorch Geometric's, with the same random parameters."""
    histogram = torch.bincount(edge_index[1], minlength=nodes).bincount()
    ours, theirs = {
        "gcn": lambda: (GCN(INPUTS, 5), GCNConv(INPUTS, 5)),
        "gat": lambda: (GAT(INPUTS, 5, heads=3), GATConv(INPUTS, 5, heads=3)),
        "sage": lambda: (SAGEMax(INPUTS, 5), SAGEConv(INPUTS, 5, aggr="max")),
        "pna": lambda: (
            PNA(INPUTS, 5, histogram),
            PNAConv(INPUTS, 5, list(PNA.AGGREGATORS), list(PNA.SCALERS), histogram),
        ),
    }[model]()
    assert_close(dict(ours.named_buffers()), dict(theirs.named_buffers()))
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def both_passes(layer, x, graph, call=None):
    """Return the result, and the gradients in `x` and in each parameter, by name."""
    leaves = {"x": x.clone().requires_grad_(), **dict(layer.named_parameters())}
    result = (call or layer)(leaves["x"], graph)
    cotangent = torch.arange(result.numel()).sin().view_as(result).to(result.dtype)
    gradients = torch.autograd.grad(result, list(leaves.values()), cotangent)
    return {"result": result.detach(), **dict(zip(leaves, gradients, strict=True))}


def assert_near(found, expected, share):
    assert found.keys() == expected.keys()
    for name, wanted in expected.items():
        assert (found[name] - wanted).norm() <= share * wanted.norm(), name


def assert_identical(found, expected):
    for name, wanted in expected.items():
        assert_same_bits(found[name].numpy(), wanted.numpy())


@every_model
def test_a_layer_matches_with_isolated_nodes_loops_and_repeated_edges(model, edge_index):
    ours, theirs = twins(model, edge_index, NODES)
    x = torch.randn(NODES, INPUTS)
    found = both_passes(ours, x, Graph(edge_index, NODES))
    assert_close(found, both_passes(theirs, x, edge_index), rtol=1e-4, atol=1e-4)


@every_model
def test_a_layer_matches_on_cora(model, shared):
    with np.load(shared / "data" / "citation_graphs.npz") as data:
        edge_index, nodes = torch.tensor(data["cora_edge_index"]), int(data["cora_num_nodes"])
    # In float32, rounding would decide on which side of PNA's cut-off a few variances fall.
    ours, theirs = (layer.double() for layer in twins(model, edge_index.long(), nodes))
    x = torch.randn(nodes, INPUTS, dtype=torch.float64)
    found = both_passes(ours, x, Graph(edge_index, nodes))
    assert_near(found, both_passes(theirs, x, edge_index.long()), 1e-6)


@every_model
def test_a_layer_matches_on_a_graph_without_edges(model, edge_index):
    ours, theirs = twins(model, edge_index, NODES)
    x, no_edges = torch.randn(NODES, INPUTS), edge_index[:, :0]
    assert_close(both_passes(ours, x, Graph(no_edges, NODES)), both_passes(theirs, x, no_edges))


@every_model
def test_a_layer_works_under_autocast(model, edge_index):
    layer, graph = twins(model, edge_index, NODES)[0], Graph(edge_index, NODES)
    x = torch.randn(NODES, INPUTS)
    found = both_passes(layer, x, graph, torch.autocast("cpu", torch.bfloat16)(layer))
    expected = both_passes(layer, x, graph)
    assert not torch.equal(found["result"].float(), expected["result"])
    assert_near(found, expected, 0.1)


@every_model
def test_a_network_compiles_into_one_graph(model, edge_index):
    graph, x = Graph(edge_index, NODES), torch.randn(NODES, INPUTS)
    layers = network(model, graph, INPUTS, 16, 3)
    torch.compiler.reset()
    compiled = torch.compile(layers, fullgraph=True, backend="aot_eager")
    assert_close(both_passes(layers, x, graph, compiled), both_passes(layers, x, graph))


@every_model
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda held: pickle.loads(pickle.dumps(held))])
def test_a_network_that_holds_its_graph_can_be_copied(model, clone, edge_index):
    graph, x = Graph(edge_index, NODES), torch.randn(NODES, INPUTS)
    layers = network(model, graph, INPUTS, 16, 3)
    layers.graph = graph
    expected, twin = both_passes(layers, x, graph), clone(layers)
    del layers, graph
    assert_identical(both_passes(twin, x, twin.graph), expected)


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


@every_model
def test_no_pass_holds_an_array_of_edges_times_features(model):
    edges, width = 20_000, 32
    graph = Graph(torch.randint(NODES, (2, edges)), NODES)
    layers = network(model, graph, width, width, width, heads=2)
    with LargestTensor() as largest:
        both_passes(layers, torch.randn(NODES, width), graph)
    assert NODES * width <= largest.elements <= 3 * edges


@pytest.mark.parametrize(("name", "edges"), [("cora", 10_556), ("pubmed", 88_648)])
def test_training_repeats_bit_for_bit_whatever_threads_strew_has(name, edges, run_example, shared):
    """PyTorch keeps its own thread count, on which its matrix products may depend."""
    arguments = shared / "data" / "citation_graphs.npz", "--graph", name
    steps, before, runs = 8 if name == "cora" else 2, strew.get_num_threads(), []
    try:
        for threads in (2, 2, 1) if name == "cora" else (2, 1):
            strew.set_num_threads(threads)
            runs.append(run_example("graph_training.py", *arguments, "--steps", steps))
    finally:
        strew.set_num_threads(before)
    first, *others = runs
    assert first.edge_index.shape == (2, edges)
    assert tuple(first.results) == MODELS
    for model, (losses, weights) in first.results.items():
        assert name != "cora" or losses[-1] < 0.97 * losses[0]
        for other in others:
            assert_same_bits(other.results[model][1], weights)


def test_another_seed_gives_other_weights(run_example):
    arguments = "graph_training.py", "--models", "gcn", "--steps", 1, "--seed"
    first, second = (run_example(*arguments, seed).results["gcn"][1] for seed in (0, 1))
    assert np.mean(first != second) > 0.9
