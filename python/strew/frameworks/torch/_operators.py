"""The operators `torch.ops.strew.*`, whose first argument is the text of an `Operation`."""

from collections.abc import Sequence

import torch

from strew._dispatch.operands import find_unique
from strew._operation import Operation
from strew._types import Array
from strew.frameworks.torch import _kernels, _onnx
from strew.frameworks.torch._adapter import carries_gradient, is_exporting
from strew.frameworks.torch._shapes import infer

LIBRARY = torch.library.Library("strew", "DEF")
# Any of them may wait for the GPU, to check an index or learn a size, which no CUDA graph can do.
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe)

# For one result, and for values with their positions.
APPLY = ("apply", "apply_with_positions")
# `size` stands outside the text so that it can be symbolic.
_ARGUMENTS = "(str operation, Tensor x, Tensor[] indices, Tensor[] values, SymInt? size=None)"
LIBRARY.define(f"{APPLY[0]}{_ARGUMENTS} -> Tensor", tags=_TAGS)
LIBRARY.define(f"{APPLY[1]}{_ARGUMENTS} -> (Tensor, Tensor)", tags=_TAGS)
LIBRARY.define("count(str operation, Tensor ids) -> Tensor", tags=_TAGS)
LIBRARY.define(
    "update(str operation, Tensor(a!)[] targets, Tensor[] indices, Tensor[] values) -> ()",
    tags=_TAGS,
)
LIBRARY.define("unique(str operation, Tensor ids) -> (Tensor, Tensor)", tags=_TAGS)


def parse(text: str, size: int | None) -> Operation:
    """Return the operation that `apply` is given."""
    operation = Operation.parse(text)
    return operation if size is None else operation.replace(size=size)


def _apply(
    text: str, x: Array, indices: Sequence[Array], values: Sequence[Array], size: int | None = None
) -> Array:
    with torch.no_grad():
        result = _kernels.apply(parse(text, size), x, indices, tuple(values))
        if isinstance(result, tuple):
            return tuple(part.contiguous() for part in result)
        return result.contiguous()


def _refuse_missing_data(x: Array, *others: Array) -> None:
    # One meta tensor sends the whole call here, which would leave a real result unwritten.
    if not x.is_meta and any(other.is_meta for other in others):
        raise ValueError(f"strew: an argument is on the meta device, but x is on {x.device}")


def _fake_apply(
    text: str, x: Array, indices: Sequence[Array], values: Sequence[Array], size: int | None = None
) -> Array:
    _refuse_missing_data(x, *indices, *values)
    operation = parse(text, size)
    shape = infer(operation, x, tuple(indices), tuple(values)).shape
    outputs = operation.definition.outputs
    if outputs == "values":
        return x.new_empty(shape)
    positions = x.new_empty(shape, dtype=torch.int64)
    return positions if outputs == "positions" else (x.new_empty(shape), positions)


def _count(text: str, ids: Array) -> Array:
    return torch.tensor(_kernels.count(Operation.parse(text), ids), device="cpu")


def _count_above_autograd(text: str, ids: Array) -> Array:
    if is_exporting():
        return _onnx.count(ids)
    with torch._C._AutoDispatchBelowAutograd():
        return torch.ops.strew.count.default(text, ids)


def _fake_count(text: str, ids: Array) -> Array:
    return ids.new_empty((), dtype=torch.int64, device="cpu")


def _update(
    text: str, targets: Sequence[Array], indices: Sequence[Array], values: Sequence[Array]
) -> None:
    with torch.no_grad():
        _kernels.update(Operation.parse(text), tuple(targets), indices, tuple(values))


def _fake_update(
    text: str, targets: Sequence[Array], indices: Sequence[Array], values: Sequence[Array]
) -> None:
    for target, own in zip(targets, _kernels.values_of_each(targets, values), strict=True):
        _refuse_missing_data(target, *indices, *own)
        infer(Operation.parse(text), target, tuple(indices), own)


def _update_without_gradients(
    text: str, targets: Sequence[Array], indices: Sequence[Array], values: Sequence[Array]
) -> None:
    if is_exporting():
        for target, own in zip(targets, _kernels.values_of_each(targets, values), strict=True):
            target.copy_(_onnx.apply(Operation.parse(text), target, tuple(indices), own))
        return
    if any(map(carries_gradient, (*targets, *values))):
        raise RuntimeError(
            "strew::update has no gradient; trace the graph with the tensors that require one"
        )
    with torch._C._AutoDispatchBelowAutograd():
        torch.ops.strew.update.default(text, targets, indices, values)


def _unique(text: str, ids: Array) -> tuple[Array, Array]:
    operation = Operation.parse(text)
    _kernels.refuse_npu(operation, ids)
    distinct, ranks = find_unique(operation, ids, ids)
    return distinct, ranks.contiguous()


def _fake_unique(text: str, ids: Array) -> tuple[Array, Array]:
    count = torch.library.get_ctx().new_dynamic_size()
    return ids.new_empty(count), ids.new_empty(ids.shape, dtype=torch.int64)


for _name, _kernel, _fake in (
    *((name, _apply, _fake_apply) for name in APPLY),
    ("count", _count, _fake_count),
    ("update", _update, _fake_update),
    ("unique", _unique, _fake_unique),
):
    LIBRARY.impl(_name, _kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"strew::{_name}", _fake, lib=LIBRARY)
LIBRARY.impl("count", _count_above_autograd, "Autograd")
LIBRARY.impl("update", _update_without_gradients, "Autograd")
