"""ONNX Runtime's CPU kernels, in place by binding input and output to one buffer.

It has no column-major tensors, so it gets their transposes, and no scatter arithmetic in 16-bit
floats.
"""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from benchmarks.libraries import Spelling, Spellings
from benchmarks.workloads import Array, Workload

VERSION = onnxruntime.__version__
COMPILES = False
unload = np.asarray

_OPSET = 24
_REDUCTIONS = {"set": "none", "add": "add", "max": "max"}


def load(array: Array) -> Array:
    return array if array.flags.c_contiguous else array.T


def _session(nodes: list[onnx.NodeProto], inputs: dict[str, Array]) -> Any:
    def declare(name: str, array: Array, shape: tuple[int, ...] | None) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, element, shape)

    declared = [declare(name, array, array.shape) for name, array in inputs.items()]
    graph = helper.make_graph(nodes, "benchmark", declared, [declare("y", inputs["x"], None)])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)])
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def _in_place(nodes: list[onnx.NodeProto], work: Workload, **inputs: Array) -> Spelling:
    session = _session(nodes, {"x": load(work.x), **inputs})
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)

    def bind(array: Array) -> Array:
        x = load(array)
        value = onnxruntime.OrtValue.ortvalue_from_numpy(x)
        binding.bind_ortvalue_input("x", value)
        binding.bind_ortvalue_output("y", value)
        return x

    def call(x: Array) -> Array:
        session.run_with_iobinding(binding)
        return x

    return Spelling(nodes[-1].op_type, call, bind)


def _scatter(operator: str, work: Workload, index: str = "i", **attributes: Any) -> onnx.NodeProto:
    reduction = _REDUCTIONS[work.op]
    return helper.make_node(operator, ["x", index, "u"], ["y"], reduction=reduction, **attributes)


def rows(work: Workload) -> Spellings:
    index, updates = work.index, load(work.updates)
    if work.op != "set" and work.x.itemsize == 2:
        return
    if work.column_major:
        expand = helper.make_node("Expand", ["i", "shape"], ["expanded"])
        nodes = [expand, _scatter("ScatterElements", work, "expanded", axis=1)]
        yield _in_place(nodes, work, i=index, u=updates, shape=np.array(updates.shape))
        return
    if work.x.ndim == 1:
        yield _in_place([_scatter("ScatterElements", work)], work, i=index, u=updates)
    yield _in_place([_scatter("ScatterND", work)], work, i=index[:, None], u=updates)


def elements(work: Workload) -> Spellings:
    yield _in_place([_scatter("ScatterElements", work, axis=1)], work, i=work.index, u=work.updates)


def cache(work: Workload) -> Spellings:
    node = helper.make_node("TensorScatter", ["x", "u", "i"], ["y"], axis=work.axis)
    yield _in_place([node], work, i=work.index, u=work.updates)


def _read(operator: str, work: Workload, **attributes: Any) -> Spelling:
    node = helper.make_node(operator, ["x", "i"], ["y"], **attributes)
    session = _session([node], {"x": work.x, "i": work.index})
    return Spelling(operator, lambda x: session.run(None, {"x": x, "i": work.index})[0])


def gather(work: Workload) -> Spellings:
    yield _read("Gather", work, axis=work.axis)


def pairs(work: Workload) -> Spellings:
    if work.op == "get":
        yield _read("GatherND", work)
    else:
        yield _in_place([_scatter("ScatterND", work)], work, i=work.index, u=work.updates)


def picks(work: Workload) -> Spellings:
    yield _read("GatherElements", work, axis=1)
