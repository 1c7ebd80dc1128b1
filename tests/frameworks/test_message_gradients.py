"""The derivatives of message passing are right, and hold no array of edges times features."""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.extend.core import jaxprs_in_params
from jax.test_util import check_grads
from torch import func
from torch.autograd import gradcheck, gradgradcheck
from torch.utils._python_dispatch import TorchDispatchMode

import strew
from support import assert_same_bits

OPS = ["add", "mean", "min", "max"]
ROW = (2, 3)
WEIGHTS = {"none": None, "edge": (), "head": (2,), "head-1": (2, 1), "feature": ROW}
# No edge reaches node 1, and none leaves node 4.
SOURCES, TARGETS = np.array([[0, 1, 2, 3, 1, 0, 2, 3], [2, 0, 2, 2, 3, 4, 0, 3]])
SKIPPING = np.array([[0, 1, 9, 3, 1, -1, 2, 3], [2, 0, 2, 2, -1, 4, 0, 7]])
DROP = {"negative": "drop", "bounds": "drop"}
NANS = np.where(np.arange(30).reshape(5, *ROW) % 7 == 0, np.nan, 0)

#: The ends of the edges, and the options.
GRAPHS = {
    "plain": ((SOURCES, TARGETS), {}),
    "zeros": ((SOURCES, TARGETS), {"include_self": True, "accumulator": "exact"}),
    "skipped": (SKIPPING, DROP),
    "planned": (strew.plan_edges(*SKIPPING, 5, **DROP), {}),
    "nans": (SKIPPING, {"nan": "skip", "include_self": True, **DROP}),
}


def drawn(*shapes, seed=0):
    """Return arrays with no ties and nothing near zero."""
    rng = np.random.default_rng(seed)
    return [rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape) for shape in shapes]


def shapes_for(op, weights, nodes=5, edges=8, row=ROW):
    if op == "dot":
        return [(nodes, *row)] * 2
    return [(nodes, *row)] + ([] if weights is None else [(edges, *weights)])


def passing(op, ends, **options):
    """Return the call as a function of the rows, and of any weights or second rows."""

    def call(x, other=None):
        if op == "dot":
            return strew.gather_dot(x, ends[0], other, ends[1], **options)
        return strew.gather_scatter(x, *ends, op, weights=other, **options)

    return call


def on_graph(op, graph, convert):
    ends, options = GRAPHS[graph]
    call = passing(op, ends, **options)
    return (lambda x, *rest: call(x + convert(NANS), *rest)) if graph == "nans" else call


def leaves(arrays, dtype=None):
    return tuple(torch.tensor(array, dtype=dtype, requires_grad=True) for array in arrays)


DOTS = [("dot", "none", graph) for graph in ("plain", "skipped", "planned")]


@pytest.mark.parametrize(
    ("op", "weights", "graph"), [*itertools.product(OPS, WEIGHTS, GRAPHS), *DOTS]
)
def test_pytorch_passes_finite_differences_in_both_modes_and_to_second_order(op, weights, graph):
    call, inputs = (
        on_graph(op, graph, torch.tensor),
        leaves(drawn(*shapes_for(op, WEIGHTS[weights]))),
    )
    assert gradcheck(call, inputs, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(call, inputs, check_fwd_over_rev=True, fast_mode=True)


# Each two of op, weights and graph meet once.
PAIRS = [
    (op, weights, list(GRAPHS)[(i + j) % len(GRAPHS)])
    for (i, op), (j, weights) in itertools.product(enumerate(OPS), enumerate(WEIGHTS))
]


@pytest.mark.parametrize(("op", "weights", "graph"), PAIRS + DOTS)
def test_jax_passes_finite_differences_in_both_modes_and_to_second_order(op, weights, graph):
    with jax.enable_x64():
        inputs = [*map(jnp.asarray, drawn(*shapes_for(op, WEIGHTS[weights])))]
        check_grads(on_graph(op, graph, jnp.asarray), inputs, order=2, eps=1e-6)


@pytest.mark.parametrize("op", [*OPS, "mul"])
def test_jit_keeps_the_choice_of_whether_the_zeros_take_part(op):
    def both(x):
        return [passing(op, (SOURCES, TARGETS), include_self=own)(x) for own in (False, True)]

    x = np.float32(*drawn((5, *ROW)))
    for jitted, plain in zip(jax.jit(both)(x), both(x), strict=True):
        assert_same_bits(jitted, plain)


#: These have every rule and every shape of weights between them.
KINDS = [("add", (2, 1)), ("mean", (2,)), ("min", None), ("max", (2,)), ("max", ROW), ("dot", None)]


def squares(call):
    return lambda *arrays: (call(*arrays) ** 2).sum()


def test_compiled_gradients_have_the_eager_bits_at_any_size():
    def every_kind(ends, inputs):
        pairs = zip(KINDS, inputs, strict=True)
        results = [passing(op, ends, **DROP)(*own) for (op, _), own in pairs]
        return [*results, passing("mean", ends, nan="skip", **DROP)(*inputs[1])]

    torch.compiler.reset()
    compiled = torch.compile(every_kind, backend="aot_eager", dynamic=True, fullgraph=True)
    for stance, nodes, edges, row in [
        ("default", 5, 11, (2, 3)),
        ("fail_on_recompile", 9, 20, (4, 6)),
    ]:
        ends = [*map(torch.tensor, np.random.default_rng(0).integers(-1, nodes + 1, (2, edges)))]
        shapes = [{(2,): row[:1], (2, 1): (row[0], 1), ROW: row}.get(own) for _, own in KINDS]
        inputs = [
            leaves(drawn(*shapes_for(op, shape, nodes, edges, row)), torch.float32)
            for (op, _), shape in zip(KINDS, shapes, strict=True)
        ]

        def outcome(function, ends=ends, inputs=inputs):
            results = function(ends, inputs)
            bars = torch.autograd.grad(results, sum(inputs, ()), [r.detach() for r in results])
            return [part.detach() for part in (*results, *bars)]

        with torch.compiler.set_stance(stance):
            found = outcome(compiled)
        for ours, eager in zip(found, outcome(every_kind), strict=True):
            assert_same_bits(ours, eager)


@pytest.mark.parametrize(("op", "weights"), KINDS)
def test_batched_gradients_have_the_bits_of_a_loop_in_both_frameworks(op, weights):
    stacks = drawn(*((3, *shape) for shape in shapes_for(op, weights)))
    stacks = [*np.random.default_rng(0).integers(-1, 6, (2, 3, 8)), *stacks]
    places = tuple(range(2, len(stacks)))

    def loss(sources, targets, *arrays):
        return squares(passing(op, (sources, targets), **DROP))(*arrays)

    for mapped in [*([i] for i in range(len(stacks))), range(len(stacks))]:
        axes = tuple(0 if i in mapped else None for i in range(len(stacks)))
        arrays = [stack if i in mapped else stack[0] for i, stack in enumerate(stacks)]
        examples = [[s[n if i in mapped else 0] for i, s in enumerate(stacks)] for n in range(3)]
        each = [func.grad(loss, places)(*map(torch.tensor, own)) for own in examples]
        found = [func.vmap(func.grad(loss, places), axes)(*map(torch.tensor, arrays))]
        if len(mapped) > 1 or mapped[0] == len(stacks) - 1:
            with jax.enable_x64():
                found.append(jax.jit(jax.vmap(jax.grad(loss, places), axes))(*arrays))
        for bars in found:
            for bar, expected in zip(bars, zip(*each, strict=True), strict=True):
                assert_same_bits(bar, torch.stack(expected))


@pytest.mark.parametrize(("op", "sign"), [("max", 1), ("min", -1)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_ties_share_equally(op, sign, dtype):
    # Three messages of 4 reach node 0, two of them along the same edge; 0 ties with the zeros.
    x, weights = leaves([[[2], [4], [0]], sign * np.array([2, 1, 1, 0.5, 3])], dtype)
    ends, cotangent = ([0, 1, 1, 1, 2], [0, 0, 0, 0, 1]), torch.tensor([[6], [8], [1]], dtype=dtype)
    for include_self, share in ((False, 8), (True, 4)):
        call = passing(op, ends, include_self=include_self)
        x_bar, weights_bar = torch.autograd.grad(call(x, weights), (x, weights), cotangent)
        assert (sign * x_bar).tolist() == [[4], [4], [3 * share]]
        assert weights_bar.tolist() == [4, 8, 8, 0, 0]


@pytest.mark.parametrize("op", [*OPS, "mul", "dot"])
@pytest.mark.parametrize("nan", ["propagate", "skip"])
def test_bfloat16_rows_take_float32_weights_under_autocast(op, nan):
    features, weights = leaves(drawn(*shapes_for(op, (2,))), torch.float32)
    call = passing(op, (SOURCES, TARGETS), **({} if op == "dot" else {"nan": nan}))
    with torch.autocast("cpu", torch.bfloat16):
        x = features @ torch.eye(3)
        result = call(x, weights)
        tangent = func.jvp(call, (x.detach(), weights.detach()), (x.detach(), weights.detach()))[1]
    wide = x.detach().float().requires_grad_()
    expected = call(wide, weights)
    assert x.dtype == torch.bfloat16
    assert result.dtype == tangent.dtype == (torch.float32 if op == "dot" else torch.bfloat16)
    assert_same_bits(result.detach(), expected.detach().to(result.dtype))
    cotangent = result.detach()
    x_bar, weights_bar = torch.autograd.grad(result, (x, weights), cotangent)
    wide_bar, expected_bar = torch.autograd.grad(expected, (wide, weights), cotangent.float())
    assert_same_bits(x_bar, wide_bar.bfloat16())
    assert_same_bits(weights_bar, expected_bar)


NODES, EDGES, HEADS, COLUMNS = 50, 40_000, 4, 128
MESSAGES = EDGES * HEADS * COLUMNS
LARGE = [
    *((op, weights, {}) for op in OPS for weights in (None, (HEADS,))),
    ("max", (), {}),
    ("dot", None, DROP),
    *((op, (HEADS,), {"nan": "skip", **DROP}) for op in ("add", "mean", "max")),
    ("mean", None, {"nan": "skip"}),
    ("mean", (HEADS,), {"nan": "skip", "accumulator": "exact"}),
]


def equations_of(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations_of(inner)


@functools.cache
def scratch_of(call, avals):
    arrays = [np.zeros(aval.shape, aval.dtype) for aval in avals]
    return strew.explain(strew._core.run, *call.split(arrays)).scratch_bytes


@pytest.mark.parametrize(
    ("op", "weights", "options", "dtype"),
    [
        *((*case, "float32") for case in LARGE),
        *((op, (HEADS,), {}, "bfloat16") for op in ("add", "mean", "max", "dot")),
        ("mean", None, {"nan": "skip"}, "complex64"),
    ],
    ids=str,
)
def test_no_pass_in_jax_holds_the_messages(op, weights, options, dtype):
    shapes = shapes_for(op, weights, NODES, EDGES, (HEADS, COLUMNS))
    arrays = tuple(map(jax.ShapeDtypeStruct, shapes, (dtype, "float32")))

    def every_pass(ends, arrays):
        def loss(arrays):
            return (abs(passing(op, ends, **options)(*arrays)) ** 2).sum()

        first = jax.grad(loss)
        return (
            jax.jvp(loss, (arrays,), (arrays,)),
            jax.jvp(first, (arrays,), (arrays,)),
            jax.vjp(first, arrays)[1](arrays),
        )

    def stacked(tree):
        return jax.tree.map(lambda a: jax.ShapeDtypeStruct((2, *a.shape), a.dtype), tree)

    ends = (jax.ShapeDtypeStruct((EDGES,), np.int32),) * 2
    traces = [
        jax.make_jaxpr(every_pass)(ends, arrays),
        jax.make_jaxpr(jax.vmap(every_pass, (None, 0)))(ends, stacked(arrays)),
        jax.make_jaxpr(jax.vmap(every_pass, (0, None)))(stacked(ends), arrays),
    ]
    for examples, trace in zip((1, 2, 2), traces, strict=True):
        equations = list(equations_of(trace.jaxpr))
        largest = max(math.prod(v.aval.shape) for equation in equations for v in equation.outvars)
        assert largest <= examples * EDGES * HEADS
        calls = [equation for equation in equations if equation.primitive.name == "strew"]
        scratch = max(scratch_of(e.params["call"], tuple(v.aval for v in e.invars)) for e in calls)
        assert scratch < examples * MESSAGES * 4 / 5


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        for part in result if isinstance(result, tuple | list) else [result]:
            if isinstance(part, torch.Tensor):
                self.elements = max(self.elements, part.numel())
        return result


@pytest.mark.parametrize(("op", "weights", "options"), LARGE, ids=str)
def test_no_pass_in_pytorch_holds_the_messages(op, weights, options):
    arrays = tuple(map(torch.tensor, drawn(*shapes_for(op, weights, 5, 100, (HEADS, 10)))))
    loss = squares(passing(op, torch.arange(200).reshape(2, 100) % 5, **options))
    first = func.grad(loss, tuple(range(len(arrays))))
    with LargestTensor() as largest:
        func.jvp(first, arrays, arrays)
        func.vjp(first, *arrays)[1](arrays)
    assert arrays[0].numel() <= largest.elements <= 100 * HEADS
