"""Python numbers and lists that change between the calls of a compiled function."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import strew
from strew.dialects import jax, numpy, tensorflow, torch_scatter
from strew.dialects import torch as aten
from support import assert_same_bits

X = torch.arange(36.0).reshape(6, 6)


@pytest.fixture(autouse=True)
def _forget_graphs():
    torch.compiler.reset()


def graphs_needed(function, *calls):
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True)
    for arguments in calls:
        for found, expected in zip(compiled(*arguments), function(*arguments), strict=True):
            assert_same_bits(found, expected)
    return counter.frame_count


def test_changing_integers_need_no_further_graph():
    def calls(x, ids, pairs, number):
        return (
            strew.gather(x, ids),
            strew.gather_nd(x, pairs),
            strew.scatter(x[0], ids, ids, "add"),
            strew.scatter(x[:, :2].short(), ids, pairs, "mul"),
            strew.scatter(x, number, number, "set"),
            strew.at(x)[ids, number].add(ids),
            strew.at(x)[ids, [0, number]].get(),
            strew.segment_reduce(x[:2], ids, "max", num_segments=6),
            strew.gather_scatter(x, ids, ids[::-1], "add", weights=ids),
            aten.index_put(x, (ids, ids), number),
        )

    changing = [
        (X, [n % 6, 5 - n // 2], [[n // 2, -n % 6], [-n // 3, n % 5]], n % 6) for n in range(12)
    ]
    # The first graph is for constants.
    assert graphs_needed(calls, *changing[3:], *changing[:3]) <= 3


def test_other_places_take_changing_numbers_too():
    def calls(x, ids, number, reals):
        written = x.clone()
        numpy.add.at(written, ids, number)
        return (
            written,
            strew.scatter(x[0], ids, reals, "add"),
            strew.scatter(x[0], ids, [number, reals[0]], "add"),
            strew.gather(x, [9], bounds="drop", fill_value=number),
            strew.at(x)[ids, :number].get(),
            aten.scatter(x[0], 0, ids, number),
            aten.scatter(x[0], 0, ids, value=number),
            aten.index_add(x, 0, ids, x[:2], alpha=number),
            jax.at(x.int())[ids, 0].add(reals),
            jax.at(x)[ids, 0].multiply(ids),
            tensorflow.scatter_nd([[ids[0]], [ids[1]]], x[0, :2], [number + 4]),
            torch_scatter.scatter_mean(x[:2], ids, 0, dim_size=6),
        )

    graphs_needed(calls, *[(X, [n, 5 - n], n, [n / 3, n + 0.5]) for n in (2, 3, 4)])


def test_a_changed_value_is_still_checked():
    compiled = torch.compile(
        lambda x, ids, updates: strew.scatter(x, ids, updates, "set"), backend="aot_eager"
    )
    x = torch.zeros(4, dtype=torch.int8)
    assert compiled(x, [2, 3], [5, 6]).tolist() == [0, 0, 5, 6]
    assert compiled(x, [3, -4], [-128, 127]).tolist() == [127, 0, 0, -128]
    with pytest.raises(IndexError, match=r"\[1\] is 4"):
        compiled(x, [2, 4], [5, 6])
    with pytest.raises((ValueError, RuntimeError), match="128, which does not fit in int8"):
        compiled(x, [2, 3], [5, 128])
