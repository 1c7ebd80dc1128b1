"""The onnx dialect against ONNX Runtime on one thread, and against ONNX's own node tests."""

import importlib

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_cases
from onnx.reference import ReferenceEvaluator

from strew.dialects import onnx as ours
from support import INTEGERS, assert_same_bits
from support.differential import BOOL, Comparison, Draw
from support.onnx_runtime import runtime

FUNCTIONS = {
    "Gather": ours.gather,
    "GatherElements": ours.gather_elements,
    "GatherND": ours.gather_nd,
    "Scatter": ours.scatter,
    "ScatterElements": ours.scatter_elements,
    "ScatterND": ours.scatter_nd,
    "TensorScatter": ours.tensor_scatter,
}
REDUCTIONS = ["none", "add", "mul", "min", "max"]
NUMBERS = INTEGERS + [np.dtype("f4"), np.dtype("f8")] * 4
COPYABLE = NUMBERS + BOOL + [np.dtype("f2")]


def comparison_for(op_type, reduction="none"):
    signed_zeros = reduction not in ("min", "max")
    return Comparison(FUNCTIONS[op_type], runtime(op_type), signed_zeros=signed_zeros)


def dtypes_with_kernels(reduction):
    return {"none": COPYABLE, "add": NUMBERS + BOOL, "mul": NUMBERS + BOOL}.get(reduction, NUMBERS)


def draw_axis(draw, rank):
    return draw.integer(-rank, rank - 1) if draw.chance(0.95) else rank


def draw_tuples(draw, shape, batch=()):
    depth = draw.integer(0, len(shape) + draw.chance(0.1))
    steps = batch + draw.shape(0, 2)
    dtype = draw.pick(["i4", "i8"] * 10 + ["i2"])
    return draw.indices((*steps, depth), (*shape, 1)[:depth], dtype), steps + shape[depth:]


def draw_elements(draw, shape):
    axis = draw_axis(draw, len(shape))
    own = [draw.integer(min(n, 1), n) for n in shape]
    own[axis % len(shape)] = draw.extent(6)
    dtype = draw.pick(["i4", "i8"] * 10 + ["i2"])
    return draw.indices(draw.spoiled(own), shape[axis % len(shape)], dtype), axis


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_scatter_nd_agrees(reduction):
    draw, comparison = Draw(reduction), comparison_for("ScatterND", reduction)
    for _ in range(250):
        shape, dtype = draw.shape(), draw.pick(dtypes_with_kernels(reduction))
        indices, updates_shape = draw_tuples(draw, shape)
        data, updates = (draw.values(s, dtype, True) for s in (shape, draw.spoiled(updates_shape)))
        comparison.check(draw.laid_out(data), draw.laid_out(indices), updates, reduction=reduction)
    comparison.assert_saw_both_outcomes()


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_scatter_elements_agrees(reduction):
    draw, comparison = Draw(reduction), comparison_for("ScatterElements", reduction)
    for _ in range(250):
        shape, dtype = draw.shape(), draw.pick(dtypes_with_kernels(reduction))
        indices, axis = draw_elements(draw, shape)
        data, updates = (draw.values(s, dtype, True) for s in (shape, draw.spoiled(indices.shape)))
        comparison.check(draw.laid_out(data), indices, updates, axis=axis, reduction=reduction)
    comparison.assert_saw_both_outcomes()


def reference_mean(data, indices, updates):
    feeds = {"data": data, "indices": indices, "updates": updates}
    node = onnx.helper.make_node("ScatterND", list(feeds), ["output"], reduction="mean")
    return ReferenceEvaluator(node).run(None, feeds)[0]


def test_mean_agrees_with_the_reference_implementation():
    draw = Draw("mean")
    comparison = Comparison(lambda *inputs: ours.scatter_nd(*inputs, "mean"), reference_mean)
    for _ in range(250):
        dtype, special = draw.pick([*COPYABLE, np.dtype("c8")]), draw.chance(0.3)
        data, updates = draw.values((3, 2), dtype, special), draw.values((7, 2), dtype, special)
        comparison.check(data, draw.indices((7, 1), 3), updates)
    comparison.assert_saw_both_outcomes()


def test_a_mean_whose_sum_overflows_is_infinite():
    inputs = np.float32([3e38]), np.int64([[0]]), np.float32([3e38])
    assert reference_mean(*inputs) == inputs[0]
    assert ours.scatter_nd(*inputs, "mean") == np.inf


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter_agrees(mode):
    draw, comparison = Draw(mode), comparison_for("TensorScatter")
    for _ in range(400):
        shape, dtype = draw.shape(2, 4), draw.pick(COPYABLE)
        axis = draw.pick([*range(1, len(shape)), -1, -1, -2])
        update_shape = list(shape)
        update_shape[axis] = draw.integer(0, shape[axis])
        room = shape[axis] * 3 if mode == "circular" else shape[axis] - update_shape[axis] + 1
        inputs = [draw.values(s, dtype) for s in (shape, draw.spoiled(update_shape))]
        if draw.chance(0.85):
            inputs.append(draw.indices(draw.spoiled(shape[:1], 0.05), room, negative=0.1))
        comparison.check(*inputs, axis=axis, mode=mode)
    comparison.assert_saw_both_outcomes()


def test_gather_agrees():
    draw, comparison = Draw("gather"), comparison_for("Gather")
    for _ in range(300):
        shape = draw.shape()
        axis = draw_axis(draw, len(shape))
        indices = draw.indices(draw.shape(0, 2), shape[axis % len(shape)], draw.pick(["i4", "i8"]))
        comparison.check(draw.values(shape, draw.pick(COPYABLE)), indices, axis=axis)
    comparison.assert_saw_both_outcomes()


def test_gather_elements_agrees():
    draw, comparison = Draw("gather_elements"), comparison_for("GatherElements")
    for _ in range(300):
        shape = draw.shape()
        indices, axis = draw_elements(draw, shape)
        comparison.check(draw.values(shape, draw.pick(COPYABLE)), indices, axis=axis)
    comparison.assert_saw_both_outcomes()


def test_gather_nd_agrees():
    draw, comparison = Draw("gather_nd"), comparison_for("GatherND")
    for _ in range(300):
        batch, shape = draw.shape(0, 2), draw.shape()
        indices, result_shape = draw_tuples(draw, shape, batch)
        if indices.size > 0 and 0 in result_shape:
            continue  # see test_indices_of_empty_slices_are_checked
        data = draw.values(batch + shape, draw.pick(COPYABLE))
        comparison.check(data, indices, batch_dims=len(batch))
    comparison.assert_saw_both_outcomes()


def test_float16_rounds_at_each_update_where_the_runtime_has_no_kernel():
    inputs = np.float16([2048]), np.zeros((4, 1), "i8"), np.ones(4, "f2")
    with pytest.raises(Exception, match=r"float16|MLFloat16"):
        runtime("ScatterND")(*inputs, reduction="add")
    assert_same_bits(ours.scatter_nd(*inputs, reduction="add"), np.float16([2048]))


def test_strings_are_moved_only_at_a_fixed_width():
    data = np.array(["a", "bc"])
    assert ours.scatter_nd(data, [[0]], ["de"]).tolist() == ["de", "bc"]
    with pytest.raises(TypeError, match="object"):
        ours.gather(data.astype(object), [0])


def test_indices_of_empty_slices_are_checked():
    inputs = np.zeros((2, 0), "f4"), np.int64([[5]])
    assert runtime("GatherND")(*inputs).shape == (1, 0)
    with pytest.raises(IndexError, match="is 5"):
        ours.gather_nd(*inputs)


def test_nodes_that_onnx_forbids_are_refused():
    data, indices = np.zeros((2, 3), "f4"), np.zeros((4, 1), "i8")
    assert runtime("GatherND")(data, indices, batch_dims=1).shape == (4,)
    with pytest.raises(ValueError, match="batch axis 0"):
        ours.gather_nd(data, indices, batch_dims=1)
    updates = np.ones((4, 3), "f4")
    assert runtime("ScatterND")(data, indices, updates, reduction="sum").max() == 1
    with pytest.raises(ValueError, match="unknown reduction"):
        ours.scatter_nd(data, indices, updates, reduction="sum")


def collect_node_tests():
    # Importing an operator's module generates its cases. The public loader would import them all,
    # which takes most of a minute.
    for op_type in FUNCTIONS:
        importlib.import_module(f"{node_cases.__name__}.{op_type.lower()}")
    return [
        case for case in node_cases._NodeTestCases if case.model.graph.node[0].op_type in FUNCTIONS
    ]


NODE_TESTS = collect_node_tests()


def test_no_node_test_is_missing():
    assert len(NODE_TESTS) >= 26
    assert {case.model.graph.node[0].op_type for case in NODE_TESTS} == set(FUNCTIONS)


@pytest.mark.parametrize("case", NODE_TESTS, ids=lambda case: case.name)
def test_node_test_passes(case):
    (node,) = case.model.graph.node
    attributes = {a.name: a.s.decode() if a.type == a.STRING else a.i for a in node.attribute}
    ((inputs, (expected,)),) = case.data_sets
    assert_same_bits(FUNCTIONS[node.op_type](*inputs, **attributes), expected)
