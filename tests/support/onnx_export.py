"""Takes a PyTorch function through `torch.onnx.export`, to ONNX Runtime."""

import io
import warnings

import onnxruntime
import torch


class Wrapped(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, arguments):
        return self.function(*arguments)


def any_sizes(example):
    return (tuple(dict.fromkeys(range(t.ndim), torch.export.Dim.AUTO) for t in example),)


def by_dynamo(function, example):
    program = torch.onnx.export(
        Wrapped(function).eval(), (example,), dynamic_shapes=any_sizes(example), verbose=False
    )
    return program.model_proto.SerializeToString()


def by_program(function, example):
    program = torch.export.export(Wrapped(function), (example,), dynamic_shapes=any_sizes(example))
    return torch.onnx.export(program, verbose=False).model_proto.SerializeToString()


def by_torchscript(function, example):
    is_compiled = isinstance(function, torch.jit.ScriptModule | torch.jit.ScriptFunction)
    names, stream = [f"input{i}" for i in range(len(example))], io.BytesIO()
    axes = {n: {a: f"{n}_{a}" for a in range(t.ndim)} for n, t in zip(names, example, strict=True)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # This one says that a value was frozen.
        warnings.simplefilter("error", torch.jit.TracerWarning)
        torch.onnx.export(
            function if is_compiled else Wrapped(function), example if is_compiled else (example,),
            stream,
            dynamo=False, input_names=names, dynamic_axes=axes, opset_version=18,
        )  # fmt: skip
    return stream.getvalue()


EXPORTERS = {"dynamo": by_dynamo, "program": by_program, "torchscript": by_torchscript}


def in_runtime(model):
    """Return a function from tensors to the model's outputs. The model must use every input."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options)
    names = [given.name for given in session.get_inputs()]

    def run(*tensors):
        feeds = {name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)}
        return [torch.from_numpy(output) for output in session.run(None, feeds)]

    return run
