"""`plan_edges` gives two ordinary plans that know each other."""

import gc

import numpy as np
import pytest

import strew
from support import INTEGERS, assert_same_bits, random_values
from support.plans import are_partners


@pytest.mark.parametrize("op", ["add", "mean", "max", "set"])
@pytest.mark.parametrize(
    "policies", [{}, {"negative": "drop"}, {"bounds": "drop"}, {"bounds": "clamp"}], ids=str
)
def test_a_pair_gives_the_bits_of_its_indices_in_both_directions(rng, op, policies):
    beyond = 5 if "bounds" in policies else 0
    sizes = (40, 23)
    indices = [rng.integers(-3, size + beyond, 600) for size in sizes]
    plans = strew.plan_edges(*indices, sizes, **policies)
    weights = random_values(rng, 600, np.float32)
    for start, end in (0, 1), (1, 0):
        x = random_values(rng, (sizes[start], 19), np.float32)
        expected = strew.gather_scatter(
            x, indices[start], indices[end], op, weights=weights, size=sizes[end], **policies
        )
        result = strew.gather_scatter(x, plans[start], plans[end], op, weights=weights)
        assert_same_bits(result, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_each_is_an_ordinary_plan_of_its_own_index(dtype):
    source_index, target_index = np.array([0, 2, 2], dtype), np.int16([1, 0, 1])
    sources, targets = strew.plan_edges(source_index, target_index, [3, np.int8(2)], bounds="drop")
    source_index[:] = target_index[:] = 0
    assert are_partners(sources, targets)
    assert [(p.dtype, p.size, p.shape, p.negative, p.bounds) for p in (sources, targets)] == [
        (dtype, 3, (3,), None, "drop"),
        (np.int16, 2, (3,), None, "drop"),
    ]
    assert strew.gather([10, 20, 30], sources).tolist() == [10, 30, 30]
    del sources
    gc.collect()
    assert strew.segment_reduce([1, 2, 4], targets, "add").tolist() == [2, 5]


def test_a_graph_may_have_no_edges():
    sources, targets = strew.plan_edges([], [], 2)
    assert strew.gather_scatter(np.ones(2), sources, targets, "add").tolist() == [0, 0]


def test_plans_of_two_graphs_may_be_mixed():
    sources, _ = strew.plan_edges([0, 1], [0, 0], 2)
    _, targets = strew.plan_edges([0, 0], [1, 0], 2)
    assert strew.gather_scatter(np.array([1, 10]), sources, targets, "add").tolist() == [10, 1]


@pytest.mark.parametrize(
    ("source_index", "target_index", "size", "error", "words"),
    [
        ([0, 1], [0], 2, ValueError, "1-D and equally long"),
        ([[0]], [[0]], 2, ValueError, "1-D and equally long"),
        (0, 0, 2, ValueError, "1-D and equally long"),
        ([0, 2], [0, 2], (2, 3), IndexError, r"source_index\[1\] is 2"),
        ([0, 2], [2, 0], (3, 2), IndexError, r"target_index\[0\] is 2"),
        (np.float32([0]), [0], 2, TypeError, "source_index has dtype float32"),
        ([0], np.array([True]), 2, TypeError, "target_index has dtype bool"),
        ([0], [None], 2, TypeError, "target_index has dtype object"),
        ([0], strew.plan([0], 1), 1, TypeError, "a plan cannot be used as an array"),
        ([0], [0], -1, ValueError, "size is -1, but cannot be negative"),
        ([0], [0], (1, -1), ValueError, "cannot be negative"),
        ([0], [0], (1,), ValueError, "number of nodes, or a pair"),
        ([0], [0], (1, 1, 1), ValueError, "number of nodes, or a pair"),
        ([0], [0], None, TypeError, "size is None"),
        ([0], [0], (1, 2.0), TypeError, "must be an integer"),
    ],
)
def test_bad_arguments_are_refused(source_index, target_index, size, error, words):
    with pytest.raises(error, match=f"^plan_edges: .*{words}"):
        strew.plan_edges(source_index, target_index, size)


def test_plans_of_another_graph_are_refused():
    sources, targets = strew.plan_edges([0, 1, 2], [1, 1, 0], (3, 2))
    _, shorter = strew.plan_edges([0], [1], (3, 2))
    with pytest.raises(ValueError, match="equally long"):
        strew.gather_scatter(np.ones(3), sources, shorter, "add")
    with pytest.raises(ValueError, match="weights has shape"):
        strew.gather_scatter(np.ones(3), sources, targets, "add", weights=[1, 1])
    with pytest.raises(ValueError, match="the plan was made for size"):
        strew.gather_scatter(np.ones(4), sources, targets, "add")
    with pytest.raises(ValueError, match="the plan was made for size"):
        strew.gather_scatter(np.ones(3), sources, targets, "add", size=3)
