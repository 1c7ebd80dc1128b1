"""The quick autograd nodes of the torch_scatter dialect, beside the shared rules."""

import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from strew.dialects import torch_scatter
from support import assert_same_bits
from support.segment_calls import NAMES, inputs, options, parts

every_function = pytest.mark.parametrize("name", NAMES)


def bound(name, index, **given):
    return lambda src: parts(getattr(torch_scatter, name)(src, index, **given))[0]


def gradients(function, src):
    """Return the gradient from a node, and from the rules, which is what `torch.func` takes."""
    result, pull_back = torch.func.vjp(function, src)
    cotangent = torch.arange(result.numel()).add(1).sin().view(result.shape).to(result.dtype)
    leaf = src.clone().requires_grad_()
    return *torch.autograd.grad(function(leaf), leaf, cotangent), *pull_back(cotangent)


def assert_agree(name, function, src):
    found, expected = gradients(function, src)
    # The node of a product rounds once, and the rule at each factor.
    (assert_close if name == "scatter_mul" else assert_same_bits)(found, expected)


def node_names(node):
    own = {type(node).__name__}
    return own.union(*(node_names(source) for source, _ in node.next_functions if source))


@every_function
def test_an_eager_call_does_not_take_the_shared_rules(name):
    src, index = inputs(name)
    result = bound(name, index, **options(name))(src.requires_grad_())
    assert "StrewBackward" not in node_names(result.grad_fn)


@every_function
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_node_has_the_gradient_of_the_rules(name, dtype):
    src, index = inputs(name, rows=40, segments=9, dtype=dtype)
    assert_agree(name, bound(name, index.int(), **options(name, 11)), src)


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("scatter_")])
@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((5,), 1),
        ((4,), -1),
        ((1,), 1),
        ((), 0),
        ((3, 5), 1),
        ((3, 1), 2),
        ((1, 5, 4), -2),
        ((3, 5, 4), 0),
    ],
)
def test_so_it_has_for_an_index_of_any_shape(name, shape, dim):
    torch.manual_seed(0)
    src = torch.randn(4, 5, 3).permute(2, 1, 0)
    assert_agree(name, bound(name, torch.randint(3, shape), dim=dim), src)


@pytest.mark.parametrize("op", ["sum", "mean", "max"])
@pytest.mark.parametrize(
    ("form", "index"),
    [
        ("csr", [1, 2]),
        ("csr", [2]),
        ("csr", [[1, 1, 3, 4]]),
        ("csr", [[0, 2, 5], [1, 1, 4], [2, 2, 2]]),
        ("coo", [[0, 0, 2, 2, 2]]),
        ("coo", [[0], [1], [1]]),
    ],
)
def test_and_for_pointers_and_ids_of_any_shape(op, form, index):
    torch.manual_seed(0)
    name = f"segment_{op}_{form}"
    assert_agree(name, bound(name, torch.tensor(index)), torch.randn(3, 5, 4))


@pytest.mark.parametrize(
    ("name", "index"),
    [("gather_csr", [[1, 1, 3], [0, 2, 3]]), ("gather_csr", [0, 0, 0]), ("gather_coo", [[0], [1]])],
)
def test_and_for_their_gathers(name, index):
    assert_agree(name, bound(name, torch.tensor(index)), torch.arange(12.0).view(2, 2, 3))


@every_function
def test_the_derivatives_pass_finite_differences_to_second_order(name):
    src, index = inputs(name, width=1, dtype=torch.float64)
    function = bound(name, index, **options(name), **({"eps": 0} if "log_" in name else {}))
    assert gradcheck(function, src.requires_grad_())
    assert gradgradcheck(function, src)


@pytest.mark.parametrize(
    "factors",
    [
        [0, 2, 3],
        [0, 0, 3],
        [math.inf, 2, 3],
        [math.nan, 2, 3],
        [1e-30, 1e-30, 1e30],
        [1e-38] * 9 + [1e38] * 9,
    ],
)
def test_a_product_that_cannot_be_divided_keeps_its_slopes(factors):
    src = torch.tensor([*factors, 5.0, 7.0])
    index = torch.tensor([0] * len(factors) + [1, 1])
    assert_close(*gradients(bound("scatter_mul", index), src), rtol=1e-4, atol=0, equal_nan=True)


def test_a_hook_on_such_a_product_runs_once():
    src, seen = torch.tensor([0.0, 2.0], requires_grad=True), []
    src.register_hook(seen.append)
    torch_scatter.scatter_mul(src, torch.tensor([0, 0])).sum().backward()
    assert [gradient.tolist() for gradient in seen] == [[2, 0]]


def test_a_large_eps_shows_in_the_gradient():
    src, index = inputs("scatter")
    assert_agree("log_softmax", bound("scatter_log_softmax", index, dim=0, eps=0.5), src)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"scatter_mul"}))
def test_a_program_may_change_the_input_and_the_result_in_place(name):
    src, index = inputs(name)
    function = bound(name, index, **options(name))

    def in_place(leaf):
        copy = leaf.clone()
        result = function(copy)
        copy += 1
        return result.mul_(2)

    leaf = src.requires_grad_()
    found, expected = (
        torch.autograd.grad(f(leaf).sin().sum(), leaf)
        for f in (in_place, lambda x: 2 * function(x))
    )
    assert_same_bits(*found, *expected)


def test_an_index_that_was_changed_since_is_refused():
    src, index = inputs("scatter")
    total = torch_scatter.scatter_sum(src.requires_grad_(), index, 0).sum()
    index.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


def test_a_masked_group_of_a_log_softmax_spoils_no_gradient():
    src, index = torch.tensor([-math.inf, -math.inf, 1, 2]), torch.tensor([0, 0, 1, 1])
    found, expected = gradients(bound("scatter_log_softmax", index), src)
    assert_same_bits(found, expected)
    assert_same_bits(found[:2], torch.tensor([1.0, 2]).sin())


@every_function
def test_a_backward_pass_can_be_batched(name):
    src, index = inputs(name)
    result = bound(name, index, **options(name))(src.requires_grad_())

    def pull_back(cotangent):
        return torch.autograd.grad(result, src, cotangent, retain_graph=True)[0]

    cotangents = torch.stack([result.detach().cos(), result.detach().sin()])
    assert_close(torch.vmap(pull_back)(cotangents), torch.stack([*map(pull_back, cotangents)]))


@every_function
@pytest.mark.parametrize("size", [None, torch.tensor(3)])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_result_is_contiguous_even_in_the_shape_of_a_strided_src(name, size, requires_grad):
    src = torch.ones(2, 3, requires_grad=requires_grad).t()
    index = torch.arange(4 if name.endswith("csr") else 3)
    results = parts(getattr(torch_scatter, name)(src, index, **options(name, size)))
    assert all(part.shape == (3, 2) and part.is_contiguous() for part in results)
