"""Each plan in a compiled function is its own, however the function reaches it."""

from types import SimpleNamespace

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import strew

X = torch.tensor([1.0, 10, 100])
SUMS = {(0, 1, 2): [1, 10, 100], (1, 2, 0): [100, 1, 10], (2, 2, 0): [100, 0, 11]}
A, B, C = SUMS

first = second = None


@pytest.fixture(autouse=True)
def _forget_graphs():
    torch.compiler.reset()


def add_by(x, *plans):
    return [strew.scatter(torch.zeros(3), plan, x, "add") for plan in plans]


# Each of these takes a compiler, and returns a function of two plans.


def in_arguments(compiler):
    compiled = compiler(lambda x, p, q: add_by(x, p, q))  # noqa: PLW0108 - plans outside a tuple
    return lambda p, q: compiled(X, p, q)


def in_a_list(compiler):
    compiled = compiler(lambda x, plans: add_by(x, *plans))
    return lambda p, q: compiled(X, [p, q])


def in_a_dict(compiler):
    compiled = compiler(lambda x, plans: add_by(x, plans["p"], plans["q"]))
    return lambda p, q: compiled(X, {"p": p, "q": q})


def in_an_object(compiler):
    compiled = compiler(lambda x, graph: add_by(x, graph.p, graph.q))
    return lambda p, q: compiled(X, SimpleNamespace(p=p, q=q))


def in_a_module(compiler):
    class Layer(torch.nn.Module):
        def forward(self, x):
            return add_by(x, self.plan, *self.others)

    layer = Layer()
    compiled = compiler(layer)

    def run(p, q):
        layer.plan, layer.others = p, [q]
        return compiled(X)

    return run


def in_a_closure(compiler):
    p = q = None
    compiled = compiler(lambda x: add_by(x, p, q))

    def run(*plans):
        nonlocal p, q
        p, q = plans
        return compiled(X)

    return run


def in_globals(compiler):
    compiled = compiler(lambda x: add_by(x, first, second))

    def run(p, q):
        globals().update(first=p, second=q)
        return compiled(X)

    return run


@pytest.mark.parametrize(
    "place",
    [in_arguments, in_a_list, in_a_dict, in_an_object, in_a_module, in_a_closure, in_globals],
)
def test_two_plans_stay_apart_and_may_be_swapped(place):
    counter = CompileCounterWithBackend("aot_eager")
    run = place(torch.compile(backend=counter, fullgraph=True))
    plans = {index: strew.plan(list(index), 3) for index in SUMS}
    for p, q in (A, B), (B, A), (C, B):
        assert [result.tolist() for result in run(plans[p], plans[q])] == [SUMS[p], SUMS[q]]
    assert counter.frame_count == 1


def test_one_plan_given_twice_may_become_two():
    run = in_arguments(torch.compile(backend="aot_eager", fullgraph=True))
    plans = {index: strew.plan(list(index), 3) for index in SUMS}
    for p, q in (A, A), (A, B), (C, C):
        assert [result.tolist() for result in run(plans[p], plans[q])] == [SUMS[p], SUMS[q]]


def test_each_plan_keeps_its_own_size_and_policies():
    def sums(x, *plans):
        return [strew.segment_reduce(x, plan, "add") for plan in plans]

    compiled = torch.compile(sums, backend="aot_eager", fullgraph=True)
    dropping = strew.plan([0, 1, -1], 2, negative="drop")
    wrapping = strew.plan([0, 1, -1], 3, negative="from_end")
    assert [r.tolist() for r in compiled(X, dropping, wrapping)] == [[1, 10], [1, 10, 100]]
    assert [r.tolist() for r in compiled(X, wrapping, dropping)] == [[1, 10, 100], [1, 10]]
