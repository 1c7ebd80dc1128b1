"""strew's calls inside `torch.compile` and `torch.export`, and the operators that they become."""

import inspect
import io
import subprocess
import sys

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import strew
import strew.frameworks.torch
from strew._core import Shortcut
from strew._dispatch.status import status_word
from strew._internals import tuned
from strew.dialects import torch_scatter
from support import assert_same_bits
from support.differentiable_calls import CALLS, DATA_DEPENDENT, NATIVE, PLAN, ROWS, arguments
from support.programs import run_program


@pytest.fixture(autouse=True)
def _forget_graphs():
    torch.compiler.reset()


def results_and_gradients(function, *inputs):
    leaves = [tensor.detach().requires_grad_(tensor.is_floating_point()) for tensor in inputs]
    result = function(*leaves)
    floats = [tensor for tensor in leaves if tensor.requires_grad]
    gradients = torch.autograd.grad(result, floats, result.detach(), materialize_grads=True)
    return [tensor.detach() for tensor in (result, *gradients)]


def assert_compiles(function, *inputs, backend="aot_eager", **options):
    compiled = torch.compile(function, backend=backend, **options)
    found = results_and_gradients(compiled, *inputs)
    for ours, expected in zip(found, results_and_gradients(function, *inputs), strict=True):
        assert_same_bits(ours, expected)


def together(calls):
    return lambda x, u: torch.cat([call(x, u).flatten() for call in calls])


def test_every_call_compiles_whole_to_the_same_bits():
    function, inputs = together([*CALLS.values()]), arguments()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    assert_same_bits(compiled(*inputs), function(*inputs))


@pytest.mark.parametrize(
    "name",
    [
        "scatter-max", "scatter_windows", "update_caches", "at-plan", "gather_scatter-mean",
        "torch_scatter.segment_max_csr", "torch.scatter",
    ],
)  # fmt: skip
def test_a_compiled_gradient_has_the_same_bits(name):
    assert_compiles(CALLS[name], *arguments(), fullgraph=True)


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize("name", ["segment_softmax-counted", "coalesce", "at-mask", "at.get-mask"])
def test_a_shape_may_depend_on_data(name, fullgraph):
    with torch._dynamo.config.patch(
        capture_scalar_outputs=fullgraph, capture_dynamic_output_shape_ops=fullgraph
    ):
        assert_compiles(DATA_DEPENDENT[name], *arguments(), fullgraph=fullgraph)


def test_dynamo_can_take_every_public_function():
    jax = strew.dialects.jax
    dialects = [getattr(strew.dialects, name) for name in dir(strew.dialects)]
    for module in (strew, jax.lax, jax.ops, *dialects):
        for name in module.__all__:
            function = getattr(module, name)
            if inspect.isroutine(function) and "Array" in str(inspect.signature(function)):
                takes_arrays = name not in ("at", "index_status", "compare", "verify")
                assert isinstance(function, Shortcut) or not takes_arrays, name


def test_a_compiled_function_may_open_a_block_with_a_status_word():
    word, seen = torch.zeros(1, dtype=torch.int32), []
    look = torch.compiler.disable(lambda: seen.append(status_word()))

    def step(x):
        with strew.index_status(word):
            look()
            return strew.gather(x * 2, [1, 1]) + 1

    compiled = torch.compile(step, backend="eager")
    assert [compiled(torch.arange(2.0)).tolist() for _ in range(2)] == [[3, 3]] * 2
    assert [found is word for found in (*seen, status_word())] == [True, True, False]


def test_the_first_call_may_come_from_a_function_that_dynamo_gives_up_on():
    program = """
        from strew import gather, scatter
        import torch

        def step(x, index):
            for _ in range(2):
                torch._dynamo.graph_break()
                x = scatter(x, index, gather(x, [0, 1, 2]), "add")
            return x

        x = torch.ones(3, requires_grad=True)
        print(torch.compile(step, backend="eager")(x, torch.tensor([0, 0, 1])).tolist())
    """
    assert run_program(program) == "[8.0, 3.0, 1.0]\n"


def layer(x, sources, targets):
    count = x.shape[0]
    scores = strew.segment_softmax(strew.gather(x, sources)[:, 0], targets, num_segments=count)
    summed = strew.gather_scatter(x, sources, targets, "add", weights=scores)
    messages = strew.at(summed)[sources, 1:].get()
    return torch_scatter.scatter_max(messages, targets, 0, dim_size=count)[0]


def random_graph(nodes, edges):
    generator = torch.Generator().manual_seed(nodes)
    sources, targets = (torch.randint(nodes, (edges,), generator=generator) for _ in range(2))
    return torch.randn(nodes, 3, generator=generator), sources, targets


def test_one_graph_serves_every_size():
    counter = CompileCounterWithBackend("aot_eager")
    for nodes, edges in (7, 20), (30, 11), (5, 5):
        inputs = random_graph(nodes, edges)
        assert_compiles(layer, *inputs, backend=counter, fullgraph=True, dynamic=True)
    assert counter.frame_count == 1


def test_a_slice_of_a_dynamic_axis_keeps_its_true_length():
    for rows in (7, 3, 4):
        inputs = torch.rand(rows, 2), torch.tensor([1, 1, 0])
        assert_compiles(lambda x, i: strew.at(x)[:5:2, i].get(), *inputs, dynamic=True)


def test_inductor_compiles_both_passes():
    compiled, inputs = torch.compile(layer, fullgraph=True), random_graph(7, 20)
    torch.testing.assert_close(
        results_and_gradients(compiled, *inputs), results_and_gradients(layer, *inputs)
    )


def test_a_decode_step_stays_in_place_under_inductor():
    from torch._inductor.utils import run_and_get_code  # noqa: PLC0415 - slow to import

    def step(keys, values, position, new):
        strew.update_cache((keys, values), position, (new, -new), axis=1)

    compiled = torch.compile(step, fullgraph=True, dynamic=True)
    keys, values = torch.zeros(1, 997), torch.zeros(1, 997)
    with torch._inductor.config.patch(force_disable_caches=True):
        _, (code,) = run_and_get_code(compiled, keys, values, 2, torch.ones(1, 1))
    with torch.compiler.set_stance("fail_on_recompile"):
        for position in range(3, 6):
            compiled(keys, values, position, torch.full((1, 1), float(position)))
    assert keys[0, :7].tolist() == (-values[0, :7]).tolist() == [0, 0, 1, 3, 4, 5, 0]
    allocations = [line for line in code.splitlines() if "= empty_strided_cpu(" in line]
    assert "strew.update" in code
    assert all("((), " in line or "((1, 1), " in line for line in allocations), allocations


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_new_plan_is_used_and_needs_no_new_graph(backend):
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(
        lambda u, plan: strew.segment_reduce(u, plan, "add"), backend=counter, fullgraph=True
    )
    u, ids = torch.rand(50_000, 64), torch.arange(50_000) % 5000
    for index in (ids, ids.flip(0), ids.numpy() - 1):
        plan = strew.plan(index, 5000, negative="drop")
        assert_same_bits(compiled(u, plan), strew.segment_reduce(u, plan, "add"))
        with tuned(threads=2, cache_bytes=2**16):
            assert strew.explain(compiled, u, plan).strategy == "planned"
    assert counter.frame_count == 1


def test_explain_describes_a_function_that_is_yet_to_be_compiled():
    gather = torch.compile(strew.gather, backend="aot_eager", fullgraph=True)
    assert strew.explain(gather, torch.ones(3), torch.tensor([2, 0])).steps == 2


def test_errors_surface_from_a_compiled_graph():
    gather = torch.compile(strew.gather, backend="aot_eager", fullgraph=True)
    with pytest.raises(IndexError, match=r"index\[3\] is 3"):
        gather(torch.ones(3), ROWS)
    with pytest.raises(ValueError, match="the plan was made for size"):
        gather(torch.ones(3), PLAN)


def test_a_plan_can_be_built_inside_a_compiled_function():
    def call(x, u):
        return strew.scatter(x, strew.plan(ROWS, 4), u, "max")

    assert_compiles(call, *arguments())


def test_the_first_call_of_a_program_may_be_compiled():
    program = """
import strew
import torch

@torch.compile(backend="aot_eager", fullgraph=True)
def f(x, index):
    return strew.dialects.torch.index_select(strew.scatter(x, index, x, "add"), 0, index)

x = torch.tensor([1.0, 2.0], requires_grad=True)
f(x, torch.tensor([1, 1])).sum().backward()
print(x.grad.tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[2.0, 4.0]\n"


class Layer(torch.nn.Module):
    def forward(self, x, sources, targets):
        return layer(x, sources, targets)


def test_an_exported_program_is_saved_loaded_and_differentiated():
    inputs, file = random_graph(7, 20), io.BytesIO()
    torch.export.save(torch.export.export(Layer(), inputs), file)
    file.seek(0)
    loaded = torch.export.load(file).module()
    torch.testing.assert_close(
        results_and_gradients(loaded, *inputs), results_and_gradients(layer, *inputs)
    )


def test_a_recorded_graph_has_forward_derivatives_and_batches():
    call = NATIVE["scatter-mul"]
    graph = make_fx(call)(*arguments())
    assert torch.autograd.gradcheck(graph, arguments(requires_grad=True), check_forward_ad=True)
    batch = arguments(2)
    assert_same_bits(torch.vmap(graph)(*batch), torch.vmap(call)(*batch))


def test_a_recorded_write_refuses_a_gradient():
    graph = make_fx(NATIVE["update_cache"])(*arguments())
    with pytest.raises(RuntimeError, match="strew::update has no gradient"):
        graph(*arguments(requires_grad=True))


def test_meta_tensors_give_the_shape():
    x, u = (tensor.to("meta") for tensor in arguments())
    assert strew.gather(strew.scatter(x, ROWS.to("meta"), u, "add"), [[1, 2]]).shape == (1, 2, 3)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "strew":
            self.calls.append((operator, args))
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize(
    "name",
    [
        "scatter-max", "gather", "at", "update_caches", "segment_softmax", "segment_argmin",
        "gather_scatter-add", "coalesce",
    ],
)  # fmt: skip
def test_opcheck_passes(name):
    with Recorder() as recorder:
        (CALLS | DATA_DEPENDENT)[name](*arguments())
    operator, given = recorder.calls[0]
    if operator is torch.ops.strew.apply.default and "arg" not in name:
        text, x, indices, values, *size = given
        x, *values = (tensor.clone().requires_grad_() for tensor in (x, *values))
        given = (text, x, indices, values, *size)
    assert set(torch.library.opcheck(operator, given).values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", ["apply", "apply_with_positions", "count", "update", "unique"])
def test_inductor_keeps_each_operator_out_of_cuda_graphs(name):
    strew.scatter(torch.zeros(1, requires_grad=True), [0], 1, "add")  # which defines them
    assert torch.Tag.cudagraph_unsafe in getattr(torch.ops.strew, name).default.tags
