"""`make_fx` runs on real tensors: a graph follows its inputs, or the call is refused."""

import functools

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import strew
from strew.dialects import torch as dialect
from support import assert_same_bits

EXAMPLE = torch.tensor([1.0, 2, 3]), torch.tensor([0, 2, 1])
LATER = torch.tensor([5.0, 6, 7]), torch.tensor([1, 1, 0])

TRACERS = {
    "make_fx": lambda call: make_fx(call)(*EXAMPLE),
    "pre_dispatch": lambda call: make_fx(call, pre_dispatch=True)(*EXAMPLE),
}
tracers = pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)


@tracers
def test_a_graph_follows_its_inputs(trace):
    def call(x, ids):
        summed = dialect.index_add_(x.clone(), 0, ids, x, alpha=2)
        return strew.segment_softmax(strew.gather(summed, ids), ids, num_segments=3)

    assert_same_bits(trace(call)(*LATER), call(*LATER))


@tracers
@pytest.mark.parametrize(
    "call",
    [
        lambda x, ids: strew.gather(x, ids + 9, bounds="drop", fill_value=x[0]),
        lambda x, ids: dialect.index_add(x, 0, ids, x, alpha=x[0]),
        lambda x, ids: dialect.scatter(x, 0, ids, value=x[0]),
        lambda x, ids: strew.gather(x, strew.plan(ids, 3)),
    ],
    ids=["fill_value", "alpha", "value", "plan"],
)
def test_a_traced_tensor_is_not_taken_for_a_constant(trace, call):
    with pytest.raises(TypeError, match="is traced, but this call needs its value"):
        trace(call)


@tracers
@pytest.mark.parametrize(
    "call",
    [
        lambda x, ids: strew.segment_reduce(x, ids, "add"),
        lambda x, ids: strew.at(x)[ids[0] > 0].get(),
        lambda x, ids: strew.at(x)[: ids[0]].get(),
        lambda x, ids: strew.gather(x, [ids[0], ids[1]]),
        lambda x, ids: strew.scatter(x, [0, 1], [x[1], x[0]], "add"),
    ],
    ids=["count", "flag", "slice", "listed index", "listed updates"],
)
def test_nor_is_a_number_that_comes_from_one(trace, call):
    refusal = r"value out of a tracing tensor|a slice's bound"
    with pytest.raises((RuntimeError, TypeError), match=refusal):
        trace(call)


def test_a_tensor_that_is_no_input_may_be_planned():
    ids = torch.tensor([2, 0])
    graph = make_fx(lambda x: strew.gather(x, strew.plan(ids, 3)))(EXAMPLE[0])
    assert graph(LATER[0]).tolist() == [7, 5]


def test_functionalize_is_refused():
    with pytest.raises(RuntimeError, match="Functionalize"):
        torch.func.functionalize(functools.partial(strew.scatter, op="add"))(*EXAMPLE, 1)
