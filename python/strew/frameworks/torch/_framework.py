"""PyTorch as a `Framework`, and the node that joins strew's gradient rules to its autograd."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves

from strew._autodiff import batching
from strew._autodiff.gradients import rule_of
from strew._core import Plan
from strew._framework import Arrays, Framework, refuse_to_count
from strew._inference import Inferred, Spec
from strew._operation import Operation
from strew._types import Array, DType, NumPyArray, Shape
from strew.frameworks.torch import _kernels, _onnx, _plans, _shapes, _symbols
from strew.frameworks.torch._adapter import (
    ADAPTER,
    carries_gradient,
    check_storage,
    check_writable,
    is_exporting,
    is_on_npu,
    is_transformed,
    is_watched,
    needs_tracing,
    outside_trace,
    torch_dtype,
)
from strew.frameworks.torch._ascend.support import check_own_elements
from strew.frameworks.torch._operators import APPLY, LIBRARY, parse

_unwrap_if_dead = torch._C._functorch.unwrap_if_dead


class _Call:
    """An operation, and how its tensors divide. `torch.func` would take a tuple apart."""

    __slots__ = ("_end", "operation")

    def __init__(self, operation: Operation, index_count: int) -> None:
        self.operation = operation
        self._end = 1 + index_count

    def split(self, tensors: Sequence[Any]) -> tuple[Any, Arrays, Arrays]:
        return tensors[0], tuple(tensors[1 : self._end]), tuple(tensors[self._end :])


def _conjugate(tensor: Array) -> Array:
    return tensor.conj() if isinstance(tensor, torch.Tensor) and tensor.is_complex() else tensor


def _is_read_in_python(argument: object, is_index: bool) -> bool:
    """Return whether an index or an update holds a tensor whose value becomes a Python number."""
    if isinstance(argument, torch.Tensor):
        return is_index and argument.ndim == 0 and argument.dtype is torch.bool
    parts = (argument.start, argument.stop, argument.step) if type(argument) is slice else argument
    return any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(parts))


def _dispatch(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
    text = operation.replace(size=None).text()
    apply = getattr(torch.ops.strew, APPLY[operation.definition.outputs == "both"])
    return apply.default(text, x, indices, values, operation.size)


class StrewTransformed(torch.autograd.Function):  # type: ignore[misc]
    """Unlike `torch.library.register_autograd`, this serves forward mode and `torch.func` too."""

    @staticmethod
    def forward(call: _Call, *tensors: Array) -> Array:
        """Run the operation, through the dispatcher if anyone there is waiting for it."""
        operation = call.operation
        if not needs_tracing(*tensors):
            return _kernels.apply(operation, *call.split(tensors))
        with torch._C._AutoDispatchBelowAutograd():
            return _dispatch(operation, *call.split(tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Array) -> None:
        """Keep the tensors that the derivatives read, and the shapes of the rest."""
        call, *tensors = inputs
        ctx.call = call
        ctx.set_materialize_grads(False)
        if call.operation.planned:
            ctx.call = _Call(call.operation.replace(planned=False), len(call.split(tensors)[1]))
        results = output if isinstance(output, tuple) else (output,)
        constants = [t for t in results if not (t.is_floating_point() or t.is_complex())]
        ctx.mark_non_differentiable(*constants)
        if len(constants) == len(results):
            return
        output = results[-1]
        ctx.save_for_forward(*tensors, output)
        if not any(ctx.needs_input_grad):
            return
        x, indices, values = call.split(tensors)
        needs = rule_of(FRAMEWORK, call.operation, x, indices, values).needs()
        wanted = (needs.x, *[True] * len(indices), *[needs.values] * len(values), needs.result)
        pairs = list(zip((*tensors, output), wanted, strict=True))
        ctx.save_for_backward(*(tensor if keep else None for tensor, keep in pairs))
        ctx.specs = [None if keep else Spec(t.shape, ADAPTER.dtype(t)) for t, keep in pairs]

    @staticmethod
    def backward(ctx: Any, cotangent: Array, *_: None) -> tuple[Array, ...]:
        """Apply the transpose, conjugated as PyTorch's convention has it."""
        if cotangent is None:
            return (None,) * len(ctx.needs_input_grad)
        # The function that `torch.func.vjp` returns runs after its transform has ended.
        cotangent, *saved = (
            t if t is None else _unwrap_if_dead(t) for t in (cotangent, *ctx.saved_tensors)
        )
        for tensor in saved:
            if tensor is not None:
                check_storage(tensor, "a tensor that strew saved for the backward pass")
        kept = zip(saved, ctx.specs, strict=True)
        *arrays, result = (spec or tensor for tensor, spec in kept)
        x, indices, values = ctx.call.split(arrays)
        wants_x, _, wants_values = ctx.call.split(ctx.needs_input_grad[1:])
        rule = rule_of(FRAMEWORK, ctx.call.operation, x, indices, values, result)
        bars = rule.vjp(_conjugate(cotangent), (wants_x, *wants_values))
        x_bar, *values_bar = map(_conjugate, bars)
        return (None, x_bar, *[None] * len(indices), *values_bar)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Array) -> Array:
        """Apply the derivative."""
        x_dot, _, values_dot = ctx.call.split(tangents)
        # PyTorch turns forward mode off in here, which would give an outer `jvp` zeros.
        with forward_ad._set_fwd_grad_enabled(True):
            *arrays, result = (forward_ad.unpack_dual(t).primal for t in ctx.saved_tensors)
            x, indices, values = ctx.call.split(arrays)
            operation = ctx.call.operation
            tangent = rule_of(FRAMEWORK, operation, x, indices, values, result).jvp(
                x_dot, values_dot
            )
        return (tangent, None) if operation.definition.outputs == "both" else tangent

    @staticmethod
    def vmap(info: object, axes: Sequence[Any], call: _Call, *tensors: Array) -> tuple[Array, int]:
        """Run all the examples."""
        operation = call.operation.replace(planned=False)
        return batching.batch(FRAMEWORK, operation, *call.split(tensors), axes[1:]), 0


class Strew(StrewTransformed):
    """The same outside `torch.func`, and quicker: PyTorch inspects no signature on each call."""

    setup_context = torch.autograd.Function.setup_context

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Array:
        """Run the operation, and keep what its derivatives read."""
        output = StrewTransformed.forward(*inputs)
        StrewTransformed.setup_context(ctx, inputs, output)
        return output


class _PyTorch(Framework):
    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        if operation.definition.outputs == "positions":
            x = x.detach()
        # Whole floats serve as indices in one dialect.
        indices = tuple(index.detach() if index.is_floating_point() else index for index in indices)
        tensors = (x, *indices, *values)
        if not needs_tracing(*tensors):
            return _kernels.apply(operation, x, indices, values)
        if is_exporting():
            return _onnx.apply(operation, x, indices, values)
        node = StrewTransformed if is_transformed() else Strew
        return node.apply(_Call(operation, len(indices)), *tensors)

    def infer(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
        return _shapes.infer(operation, x, indices, values)

    def update(
        self, operation: Operation, targets: Arrays, indices: Arrays, values: Sequence[Arrays]
    ) -> None:
        updates = [array for own in values for array in own]
        needs_result = is_transformed() or is_exporting()
        if not needs_result and not any(map(carries_gradient, (*targets, *updates))):
            torch.ops.strew.update.default(operation.text(), targets, indices, updates)
            return
        results = []
        for target, own in zip(targets, values, strict=True):
            needs = rule_of(self, operation, target, indices, own).needs()
            x = target.clone() if needs.x else target
            results.append(self.apply(operation, x, indices, own))
        for target, result in zip(targets, results, strict=True):
            self.write(target, result)

    def write(self, out: Array, result: Array) -> None:
        out.copy_(result)

    def count(self, operation: Operation, ids: Array) -> int:
        if not needs_tracing(ids):
            return _kernels.count(operation, ids)
        if torch.jit.is_tracing():
            return _onnx.count(ids)  # type: ignore[no-any-return]
        count: int = torch.ops.strew.count.default(operation.text(), ids.detach()).item()
        torch._check(count >= 0)
        return count

    def unique(self, operation: Operation, ids: Array) -> tuple[Array, Array]:
        if is_exporting():
            raise _onnx.refusal(operation, "ONNX's Unique has no index policies")
        distinct, ranks = torch.ops.strew.unique.default(operation.text(), ids)
        return distinct, ranks

    def surely(self, comparison: Any) -> bool:
        if isinstance(comparison, torch.SymBool) and comparison.node.hint is None:
            return bool(torch.fx.experimental.symbolic_shapes.statically_known_true(comparison))
        return bool(comparison)

    def share(self, plan: Plan, like: Array) -> Array:
        index = _plans.tensor_of(plan)
        # Lifting is how a tracer learns of a constant.
        return torch.ops.aten.lift_fresh.default(index) if is_watched() else index

    def adopt(self, value: object, like: Array, dtype: DType | None = None) -> object:
        if torch.jit.is_tracing() and _is_read_in_python(value, dtype is None):
            raise TypeError(
                "this exporter would keep the present value of a tensor that is a length, a 0-d "
                "mask, or in a list or a slice; use torch.stack, or export with dynamo=True"
            )
        if not (is_watched() and _symbols.has_symbols(value)):
            return value
        wanted = torch.int64 if dtype is None else torch_dtype(dtype)
        return _symbols.as_tensor(value, wanted, like.device)

    def check_output(self, array: Array, name: str) -> None:
        check_writable(array, name)
        for extent, stride in zip(array.shape, array.stride(), strict=True):
            if (
                self.surely(stride == 0)
                and self.surely(extent > 1)
                and not self.is_empty(array.shape)
            ):
                raise ValueError(f"{name} is expanded, so it overlaps itself; write to a copy")
        if is_on_npu(array) and torch.SymInt not in map(type, (*array.shape, *array.stride())):
            check_own_elements(array, name)

    def check_memory(self, array: Array, name: str) -> None:
        check_storage(array, name)

    def dtype(self, array: Array) -> DType:
        return array.dtype if isinstance(array, Spec) else ADAPTER.dtype(array)

    def constant(self, values: NumPyArray, like: Array) -> Array:
        return outside_trace(ADAPTER.from_numpy, values, like)

    def full(self, shape: Shape, value: Any, like: Array) -> Array:
        dtype = torch_dtype(value.dtype)
        if shape and type(shape[-1]) is int and shape[-1] == 0:
            return torch.empty(shape, dtype=dtype, device=like.device)
        return torch.full((), value.item(), dtype=dtype, device=like.device).expand(shape)

    def arange(self, count: int, like: Array) -> Array:
        return torch.arange(count, device=like.device)

    def astype(self, array: Array, dtype: DType) -> Array:
        return ADAPTER.astype(array, dtype)

    def where(self, condition: Array, chosen: Array, otherwise: Array) -> Array:
        return torch.where(condition, chosen, otherwise)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return array.expand(shape)

    def moveaxis(self, array: Array, source: int, destination: int) -> Array:
        return array.movedim(source, destination)

    def pad(self, array: Array, shape: Shape) -> Array:
        extents = zip(reversed(array.shape), reversed(shape), strict=True)
        return torch.constant_pad_nd(array, [n for own, new in extents for n in (0, new - own)])

    def stop_gradient(self, array: Array) -> Array:
        return array.detach()


FRAMEWORK = _PyTorch()


class _InsideDispatcher(_PyTorch):
    """For the operator's own rules, where `torch.func` cannot take an `autograd.Function`."""

    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
        return _dispatch(operation, x, indices, values)


# A recorded graph calls the operator itself, so that too must differentiate and batch.
def _apply_with_gradients(
    text: str, x: Array, indices: Sequence[Array], values: Sequence[Array], size: int | None = None
) -> Array:
    if is_exporting() or any(map(carries_gradient, (x, *values))):
        return FRAMEWORK.apply(parse(text, size), x, tuple(indices), tuple(values))
    with torch._C._AutoDispatchBelowAutograd():
        return _dispatch(parse(text, size), x, tuple(indices), tuple(values))


def _apply_to_batch(
    info: object, axes: Sequence[Any], text: str, x: Array, indices: Sequence[Array],
    values: Sequence[Array], size: int | None = None,
) -> tuple[Array, int]:  # fmt: skip
    operation, flat = parse(text, size).replace(planned=False), (axes[1], *axes[2], *axes[3])
    return batching.batch(_InsideDispatcher(), operation, x, (*indices,), (*values,), flat), 0


def _refuse_batched_ids(info: object, axes: Sequence[Any], text: str, ids: Array) -> NoReturn:
    raise refuse_to_count(Operation.parse(text), "the result's shape depends on batched ids")


for _name in APPLY:
    LIBRARY.impl(_name, _apply_with_gradients, "Autograd")
    torch.library.register_vmap(f"strew::{_name}", _apply_to_batch, lib=LIBRARY)
torch.library.register_vmap("strew::count", _refuse_batched_ids, lib=LIBRARY)
