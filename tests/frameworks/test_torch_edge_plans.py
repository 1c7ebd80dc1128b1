"""Both passes of a model get its graph's plans, and the model can be saved and copied."""

import copy
import gc
import io
import weakref

import pytest
import torch

import strew
from strew import _core
from strew._traced_plan import BY_ADDRESS
from support import assert_same_bits
from support.plans import are_partners

NODES, EDGES = 40, 500
ENDS = torch.randint(NODES, (2, EDGES), generator=torch.Generator().manual_seed(0))
X = torch.rand(NODES, 8, generator=torch.Generator().manual_seed(1))


@pytest.fixture(autouse=True)
def _forget_graphs():
    torch.compiler.reset()


@pytest.fixture
def passes(monkeypatch):
    """For each pass along edges that runs to its end, whether it had a pair of plans."""
    run, seen = _core.run, []

    def spy(operation, x, indices, values):
        result = run(operation, x, indices, values)
        if operation.definition.gathers_updates:
            seen.append(are_partners(*indices))
        return result

    monkeypatch.setattr(_core, "run", spy)
    return seen


class Model(torch.nn.Module):
    def __init__(self, graph=(None, None)):
        super().__init__()
        self.sources, self.targets = graph

    def forward(self, x, graph=None):
        graph = graph or (self.sources, self.targets)
        for _ in range(2):
            x = strew.gather_scatter(x, *graph, "add") * 0.125
        return x


def both_passes(function):
    x = X.clone().requires_grad_()
    result = function(x)
    gc.collect(0)
    return torch.stack([result.detach(), *torch.autograd.grad(result, x, X)])


def compiled_by(backend, model):
    return model if backend is None else torch.compile(model, backend=backend, fullgraph=True)


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
def test_both_passes_get_the_pair_that_a_module_holds(passes, backend):
    model = Model()
    compiled = compiled_by(backend, model)
    for ends in ENDS, ENDS[[0, 0]]:
        expected = both_passes(lambda x, ends=ends: model(x, (*ends,)))
        model.sources, model.targets = strew.plan_edges(*ends, NODES)
        passes.clear()
        assert_same_bits(both_passes(compiled), expected)
        assert passes == [True] * 4


@pytest.mark.parametrize("backend", [None, "eager", "aot_eager", "inductor"])
def test_a_pair_that_nobody_keeps_lasts_through_the_backward_pass_and_no_longer(passes, backend):
    model = compiled_by(backend, Model())
    for ends in ENDS, ENDS.flip(0):
        expected = both_passes(lambda x, ends=ends: Model()(x, (*ends,)))
        x, graph = X.clone().requires_grad_(), strew.plan_edges(*ends, NODES)
        passes.clear()
        result = model(x, graph)
        watchers = [weakref.ref(BY_ADDRESS[plan._address]) for plan in graph]
        del graph
        assert_same_bits(torch.autograd.grad(result, x, X)[0], expected[1])
        assert passes == [True] * 4
    # Dynamo may keep the first, as the example of its graph.
    del result
    assert [watcher() for watcher in watchers] == [None, None]


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_scores_weights_and_maxima_get_the_pair_in_both_passes(passes, backend):
    def attend(x, sources, targets):
        scores = strew.gather_dot(x, sources, x, targets)
        return strew.gather_scatter(x, sources, targets, "max", weights=scores)

    expected, graph = both_passes(lambda x: attend(x, *ENDS)), strew.plan_edges(*ENDS, NODES)
    assert passes == [False] * 7
    assert_same_bits(both_passes(lambda x: compiled_by(backend, attend)(x, *graph)), expected)
    assert passes[7:] == [True] * 7


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_a_pair_that_was_first_used_for_inference_can_train(passes, backend):
    model = Model(strew.plan_edges(*ENDS, NODES))
    with torch.inference_mode():
        compiled_by("aot_eager", model)(X)
    passes.clear()
    both_passes(compiled_by(backend, model))
    assert passes == [True] * 4


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_plans_of_another_graph_are_refused(backend):
    model, x = compiled_by(backend, Model()), X.clone().requires_grad_()
    sources, _ = graph = strew.plan_edges(*ENDS, NODES)
    model(x, graph)
    with pytest.raises(ValueError, match="the plan was made for size"):
        model(x, strew.plan_edges(*ENDS, (NODES + 1, NODES)))
    # A whole graph cannot break, so Dynamo reports what tracing finds in an error of its own.
    with pytest.raises((ValueError, torch._dynamo.exc.Unsupported), match="equally long"):
        model(x, (sources, strew.plan([0, 1], NODES)))


def test_a_pair_can_be_built_inside_a_compiled_function(passes):
    def call(x):
        return Model()(x, strew.plan_edges(ENDS[0], ENDS[1].numpy(), NODES))

    assert_same_bits(both_passes(torch.compile(call, backend="aot_eager")), both_passes(call))
    assert passes == [True] * 8


def reloaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: reloaded(m, weights_only=False)])
def test_a_module_can_be_copied_and_saved(passes, clone):
    model = Model(strew.plan_edges(*ENDS, NODES))
    expected = both_passes(model)
    assert_same_bits(both_passes(clone(model)), expected)
    assert passes == [True] * 8


@pytest.mark.parametrize("ends", [ENDS, ENDS[:, :0]], ids=["edges", "none"])
def test_weights_only_needs_just_the_class(ends):
    graph = strew.plan_edges(*ends, NODES)
    with torch.serialization.safe_globals([strew.Plan]):
        loaded = reloaded({"graph": graph, "rows": strew.plan_from_offsets([0, 2])})
    assert are_partners(*loaded["graph"])
    assert_same_bits(Model(loaded["graph"])(X), Model(graph)(X))


@pytest.mark.parametrize(
    ("stored", "where", "asked"),
    [
        ("cuda:1", None, ["cuda:1"]),
        ("cuda:1", "cpu", []),
        ("cuda:1", {"cuda:1": "cuda:0"}, ["cuda:0"]),
        ("cuda:1", lambda storage, _: storage, ["cuda:1"]),
        ("cuda:2", None, []),
        ("cpu", "cuda", ["cuda"]),
        ("cpu", "meta", []),
    ],
)
def test_a_plan_loads_where_tensors_would(monkeypatch, stored, where, asked):
    class FromDevice:
        def __reduce_ex__(self, protocol):
            make, arguments, (version, fields) = strew.plan([1], 2).__reduce_ex__(protocol)
            return make, arguments, (version, fields | {"device": stored})

        __class__ = strew.Plan

    moves = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.Tensor, "to", lambda self, to: moves.append(str(to)) or self)
    plan = reloaded(FromDevice(), weights_only=False, map_location=where)
    assert (moves, strew.gather([5, 7], plan).tolist()) == (asked, [7])


def test_a_spawned_worker_gets_a_pair_and_sends_it_back():
    graph = strew.plan_edges(*ENDS, NODES)
    loader = torch.utils.data.DataLoader(
        [graph], batch_size=None, num_workers=1, multiprocessing_context="spawn"
    )
    (loaded,) = loader
    assert are_partners(*loaded)
    assert_same_bits(Model(loaded)(X), Model(graph)(X))
