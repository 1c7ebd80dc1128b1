"""Runs one ONNX node in ONNX Runtime, on one thread."""

import numpy as np
import onnx
import onnxruntime


def runtime(op_type):
    def run(*inputs, **attributes):
        helper = onnx.helper
        if op_type.endswith("ND") and inputs[1].dtype == np.int32:
            # Opset 29 allows these, but the runtime is asked for 24.
            inputs = (inputs[0], inputs[1].astype(np.int64), *inputs[2:])
        feeds = {f"input{i}": np.array(array, order="C") for i, array in enumerate(inputs)}
        described = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
            for name, array in [*feeds.items(), ("output", inputs[0])]
        ]
        node = helper.make_node(op_type, list(feeds), ["output"], **attributes)
        graph = helper.make_graph([node], op_type, described[:-1], described[-1:])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 24)], ir_version=10)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]

    return run
