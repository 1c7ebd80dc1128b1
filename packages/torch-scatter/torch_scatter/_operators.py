"""The operators `torch.ops.torch_scatter.*`, which are what TorchScript calls and saves.

Each is its function again, run in Python. Like the original's, the schemas do not say that `out`
is written, so TorchScript must assume that any call has side effects.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
import torch.onnx

import strew.frameworks.torch  # noqa: F401 - a saved trace holds strew's own operators too
from torch_scatter._devices import cuda_version, has_back_end

_LIBRARY = torch.library.Library("torch_scatter", "DEF")

_ONE, _TWO = "Tensor _0", "(Tensor _0, Tensor _1)"
_BY_DIM = "Tensor _0, Tensor _1, int _2, Tensor? _3, int? _4"
_BY_IDS = "Tensor _0, Tensor _1, Tensor? _2, int? _3"
_UNSIZED = "Tensor _0, Tensor _1, Tensor? _2"
_RESULTS = {"sum": _ONE, "mean": _ONE, "min": _TWO, "max": _TWO}

_SCHEMAS = {
    **{f"scatter_{op}": (_BY_DIM, results) for op, results in (_RESULTS | {"mul": _ONE}).items()},
    **{f"segment_{op}_coo": (_BY_IDS, results) for op, results in _RESULTS.items()},
    **{f"segment_{op}_csr": (_UNSIZED, results) for op, results in _RESULTS.items()},
    "gather_coo": (_UNSIZED, _ONE),
    "gather_csr": (_UNSIZED, _ONE),
    "cuda_version": ("", "int _0"),
    # The original has no operators for these.
    "scatter_std": (f"{_BY_DIM}, bool _5", _ONE),
    "scatter_logsumexp": (f"{_BY_DIM}, float _5", _ONE),
    "scatter_softmax": ("Tensor _0, Tensor _1, int _2, int? _3", _ONE),
    "scatter_log_softmax": ("Tensor _0, Tensor _1, int _2, float _3, int? _4", _ONE),
    "has_back_end": ("Tensor _0", "bool _0"),
}


def _never(graph: Any, src: Any) -> Any:
    return graph.op("Constant", value_t=torch.tensor(False))


def register(functions: Mapping[str, Callable[..., Any]]) -> None:
    """Define each operator, with the function of its name as its kernel."""
    kernels = {**functions, "cuda_version": cuda_version, "has_back_end": has_back_end}
    for name, (arguments, results) in _SCHEMAS.items():
        _LIBRARY.define(
            f"{name}({arguments}) -> {results}",
            alias_analysis="CONSERVATIVE",
            tags=(torch.Tag.pt2_compliant_tag,),
        )
        _LIBRARY.impl(name, kernels[name], "CompositeImplicitAutograd")
    # ONNX is one more device without a back end: its exporter keeps only the plain branch.
    torch.onnx.register_custom_op_symbolic("torch_scatter::has_back_end", _never, 9)
