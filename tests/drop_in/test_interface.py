"""All that programs use of the original is there, and means what strew's dialect does."""

import importlib
import inspect
import pickle
import tomllib
import weakref
from pathlib import Path

import pytest
import torch

import strew
import torch_scatter
from strew.dialects import torch_scatter as dialect
from support import assert_same_bits
from support.every_call import assert_same_results
from support.segment_calls import NAMES, both_passes, inputs, options, parts
from torch_scatter.utils import broadcast

every_function = pytest.mark.parametrize("name", NAMES)

BY_DIM = "(Tensor _0, Tensor _1, int _2, Tensor? _3, int? _4)"
BY_IDS = "(Tensor _0, Tensor _1, Tensor? _2, int? _3)"
UNSIZED = "(Tensor _0, Tensor _1, Tensor? _2)"
ONE, TWO = " -> Tensor _0", " -> (Tensor _0, Tensor _1)"
SCHEMAS = {
    BY_DIM + ONE: ["scatter_sum", "scatter_mul", "scatter_mean"],
    BY_DIM + TWO: ["scatter_min", "scatter_max"],
    BY_IDS + ONE: ["segment_sum_coo", "segment_mean_coo"],
    BY_IDS + TWO: ["segment_min_coo", "segment_max_coo"],
    UNSIZED + ONE: ["segment_sum_csr", "segment_mean_csr", "gather_coo", "gather_csr"],
    UNSIZED + TWO: ["segment_min_csr", "segment_max_csr"],
}
OPERATORS = {name: schema for schema, names in SCHEMAS.items() for name in names}


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def test_it_has_the_25_functions():
    assert len(NAMES) == 25
    assert set(torch_scatter.__all__) == {*NAMES, "__version__"}


@every_function
def test_a_function_is_an_ordinary_one_with_the_dialects_parameters(name):
    function = getattr(torch_scatter, name)
    assert parameters(function) == parameters(getattr(dialect, name))
    assert inspect.getsource(function).startswith(f"def {name}(")
    assert pickle.loads(pickle.dumps(function)) is function
    assert weakref.ref(function)() is function


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("scatter", importlib.import_module(f"{dialect.__name__}.scatter").__all__),
        ("segment_coo", [name for name in NAMES if name.endswith("coo")]),
        ("segment_csr", [name for name in NAMES if name.endswith("csr")]),
        ("composite", dialect.composite.__all__),
        ("composite.softmax", ["scatter_softmax", "scatter_log_softmax"]),
        ("composite.std", ["scatter_std"]),
        ("composite.logsumexp", ["scatter_logsumexp"]),
    ],
)
def test_the_submodules_have_the_originals_names(module, names):
    found = importlib.import_module(f"torch_scatter.{module}")
    assert all(getattr(found, name) is getattr(torch_scatter, name) for name in names)


def test_the_versions_are_those_of_the_metadata():
    text = (Path(torch_scatter.__file__).parents[1] / "pyproject.toml").read_text()
    project = tomllib.loads(text)["project"]
    assert torch_scatter.__version__ == project["version"] == "2.1.2+strew"
    assert project["dependencies"] == [f"strew[torch]=={strew.__version__}+source"]


@pytest.mark.parametrize(
    ("shape", "dim", "laid"),
    [((3,), 1, (1, 3, 1)), ((3,), -2, (1, 3, 1)), ((4,), -1, (1, 1, 4)), ((2, 1), 2, (2, 1, 1))],
)
def test_broadcast_lays_a_vector_along_dim_and_gives_the_rest_trailing_axes(shape, dim, laid):
    index = torch.arange(torch.Size(shape).numel()).view(shape)
    assert broadcast(index, torch.empty(2, 3, 4), dim).equal(index.view(laid).expand(2, 3, 4))


@every_function
@pytest.mark.parametrize("size", [None, 6, torch.tensor(6)], ids=["counted", "int", "tensor"])
def test_a_function_gives_the_dialects_bits(name, size):
    def run(module):
        function = getattr(module, name)
        return both_passes(lambda *a: function(*a, **options(name, size)), *inputs(name))

    assert_same_results(run(torch_scatter), run(dialect))


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_has_the_originals_schema_and_does_what_its_function_does(name):
    operator, function = getattr(torch.ops.torch_scatter, name), getattr(torch_scatter, name)
    assert str(operator.default._schema) == f"torch_scatter::{name}{OPERATORS[name]}"
    rest = {BY_DIM: (0, None, 5), BY_IDS: (None, 5), UNSIZED: (None,)}
    arguments = (*inputs(name), *rest[OPERATORS[name].partition(" ->")[0]])
    assert_same_results(both_passes(operator, *arguments), both_passes(function, *arguments))


def test_an_operator_writes_to_out():
    out = torch.tensor([5.0, 0.0])
    values, _ = torch.ops.torch_scatter.scatter_max(torch.ones(2), torch.arange(2), 0, out, None)
    assert values is out
    assert out.tolist() == [5, 1]


def test_the_cuda_version_is_minus_one_without_that_back_end():
    has_cuda = "cuda" in strew._core.backends() and torch.version.cuda is not None
    assert (torch.ops.torch_scatter.cuda_version() > 0) == has_cuda


@pytest.mark.parametrize("name", ["scatter", "segment_coo", "segment_csr"])
def test_an_unknown_reduction_is_named(name):
    with pytest.raises(ValueError, match="median"):
        getattr(torch_scatter, name)(*inputs(name), reduce="median")


def test_fx_records_the_operators():
    def largest(src, index):
        return torch_scatter.scatter(src, index, 0, reduce="max") + torch_scatter.scatter_sum(
            src, index, 0
        )

    graph = torch.fx.symbolic_trace(largest)
    assert_same_bits(graph(*inputs("scatter")), largest(*inputs("scatter")))


@every_function
def test_a_meta_tensor_gets_the_shape(name):
    # The length of a `gather_csr` is otherwise the value of its last pointer.
    given = {"out": torch.empty(7, 3, device="meta")} if name == "gather_csr" else options(name, 4)
    function = getattr(torch_scatter, name)
    found = parts(function(*(tensor.to("meta") for tensor in inputs(name)), **given))
    assert found[0].is_meta
    assert found[0].shape == parts(function(*inputs(name), **options(name, 4)))[0].shape
