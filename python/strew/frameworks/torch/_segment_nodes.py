"""Autograd nodes for the torch_scatter dialect, where nothing but eager autograd follows a call.

The shared rules of `strew._autodiff` take hundreds of microseconds to set up, which is several
times the original's whole call on 10,000 values. So each node here states its first derivative in
one or two direct calls. Where that would not do, it asks those rules, and the tests hold the two
together.

`name` is an operator of the dialect, and `src` a plain tensor of floats that is not empty.
"""

from collections.abc import Callable
from typing import Any

import torch

from strew._dispatch.call import call
from strew._dispatch.status import status_word
from strew._types import Array, Shape
from strew.frameworks.torch._adapter import ADAPTER, check_storage, needs_tracing

_SCATTER = "torch_scatter.scatter"
_SEGMENT_CSR = "torch_scatter.segment_csr"
_GATHER_CSR = "torch_scatter.gather_csr"
_SOFTMAX = "torch_scatter.scatter_softmax"
_LOG_SOFTMAX = "torch_scatter.scatter_log_softmax"

_SAVED = "a tensor that strew saved for the backward pass"
_DOUBLE = torch.finfo(torch.float64)


def _node(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """Return `function.apply`, less its Python wrapper, which only serves `torch.func`."""
    apply: Callable[..., Any] = super(torch.autograd.Function, function).apply
    return apply


def _axis(name: str, src: Array, index: Array, dim: int) -> int:
    axis: int = dim % src.ndim if name == _SCATTER else index.ndim - 1
    return axis


def _total(src: Array, index: Array, name: str, dim: int, size: int | None) -> Array:
    """Sum each segment."""
    if src.requires_grad and ADAPTER.segment_nodes(src, index):
        return _sum(src, index, name, dim, size)
    return call(name, None, index, src, axis=dim, size=size)


def spread(table: Array, index: Array, name: str, dim: int, shape: Shape) -> Array:
    """Give each element of a `src` of `shape` its segment's entry: the transpose of its sum."""
    size = None
    if name == _SEGMENT_CSR:
        name, size = _GATHER_CSR, shape[dim]
    elif index.shape == (shape[dim],):
        name = "gather"
    else:
        laid = (*[1] * (dim if index.ndim == 1 else 0), *index.shape)
        index = index.view(*laid, *[1] * (len(shape) - len(laid))).expand(shape)
        name = "gather_elements"
    if table.requires_grad and ADAPTER.segment_nodes(table, index):
        return gather(table, index, name, dim, size)
    return call(name, table, index, axis=dim, size=size)


def _saved(ctx: Any) -> tuple[Array, ...]:
    """Return the saved tensors, for PyTorch's own operations to read."""
    tensors: tuple[Array, ...] = ctx.saved_tensors
    for tensor in tensors:
        check_storage(tensor, _SAVED)
    return tensors


def _by_shared_rule(forward: Callable[[Array], Array], src: Array, cotangent: Array) -> Array:
    """Differentiate a `call` once more. The alias keeps the hooks of `src` out of it."""
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        alias = src.view_as(src)
        return torch.autograd.grad(forward(alias), alias, cotangent, create_graph=differentiable)[0]


class _Sum(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, src: Array, index: Array, name: str, dim: int, size: int | None) -> Array:
        sums = call(name, None, index, src, axis=dim, size=size)
        ctx.save_for_backward(index)
        ctx.segments = name, _axis(name, src, index, dim), src.shape
        return sums

    @staticmethod
    def backward(ctx: Any, cotangent: Array) -> tuple[Array, ...]:
        return spread(cotangent, *ctx.saved_tensors, *ctx.segments), None, None, None, None


class _Gather(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, src: Array, index: Array, name: str, dim: int | None, size: int | None
    ) -> Array:
        dim = index.ndim - 1 if dim is None else dim
        gathered = call(name, src, index, axis=dim, size=size)
        ctx.save_for_backward(index)
        ctx.segments = _SEGMENT_CSR if name == _GATHER_CSR else _SCATTER, dim, src.shape[dim]
        return gathered

    @staticmethod
    def backward(ctx: Any, cotangent: Array) -> tuple[Array, ...]:
        return _total(cotangent, *ctx.saved_tensors, *ctx.segments), None, None, None, None


class _Mean(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, src: Array, index: Array, name: str, dim: int, size: int | None) -> Array:
        means = call(name, None, index, src, axis=dim, size=size, mode="mean")
        ctx.save_for_backward(index)
        ctx.segments = name, _axis(name, src, index, dim), src.shape
        return means

    @staticmethod
    def backward(ctx: Any, cotangent: Array) -> tuple[Array, ...]:
        (index,), (name, dim, shape) = ctx.saved_tensors, ctx.segments
        if name == _SEGMENT_CSR:
            check_storage(index, _SAVED)
            counts = index.diff()
        elif index.shape == (shape[dim],):
            counts = call("segment_reduce", None, index, index, "count", size=cotangent.shape[dim])
        else:
            ones = torch.ones((), dtype=torch.int64, device=index.device).expand(shape)
            counts = call(name, None, index, ones, axis=dim, size=cotangent.shape[dim])
        if counts.ndim < len(shape):
            counts = counts.view(*counts.shape, *[1] * (len(shape) - dim - 1))
        # A 16-bit float cannot hold a count.
        wide = cotangent.float() if cotangent.itemsize < 4 else cotangent
        shares = wide / counts.clamp_(min=1)
        shares = shares if wide is cotangent else shares.to(cotangent.dtype)
        return spread(shares, index, name, dim, shape), None, None, None, None


class _Product(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, src: Array, index: Array, name: str, dim: int, size: int | None) -> Array:
        products = call(name, None, index, src, axis=dim, size=size, mode="mul")
        ctx.save_for_backward(src, index)
        ctx.dim = dim % src.ndim
        return products

    @staticmethod
    def backward(ctx: Any, cotangent: Array) -> tuple[Array, ...]:
        (src, index), dim = _saved(ctx), ctx.dim

        def multiply(factors: Array) -> Array:
            size = cotangent.shape[dim]
            return call(_SCATTER, None, index, factors, axis=dim, size=size, mode="mul")

        if torch.is_grad_enabled() or needs_tracing(cotangent):
            return _by_shared_rule(multiply, src, cotangent), None, None, None, None
        factors = src.double()
        products = multiply(factors)
        slopes = spread(products, index, _SCATTER, dim, src.shape).div_(factors)
        slopes *= spread(cotangent, index, _SCATTER, dim, src.shape)
        # Only from such products can each factor be divided out.
        least, greatest = products.abs().aminmax()
        is_right = (least >= _DOUBLE.tiny) & (greatest <= _DOUBLE.max) & slopes.sum().isfinite()
        gradient = slopes.to(src.dtype)
        if src.is_cuda and status_word() is not None:  # so the host may not wait to choose
            gradient = torch.where(is_right, gradient, _by_shared_rule(multiply, src, cotangent))
        elif not is_right:
            gradient = _by_shared_rule(multiply, src, cotangent)
        return gradient, None, None, None, None


class _Extremes(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, src: Array, index: Array, name: str, dim: int, size: int | None, reduce: str
    ) -> tuple[Array, Array]:
        values, positions = call(
            f"{name}/arg", src, index, axis=dim, size=size, mode=reduce, with_positions=True
        )
        ctx.save_for_backward(positions)
        ctx.set_materialize_grads(False)
        ctx.dim, ctx.shape = _axis(name, src, index, dim), src.shape
        return values, positions

    @staticmethod
    def backward(ctx: Any, cotangent: Array, _: None) -> tuple[Array, ...]:
        if cotangent is None:
            return (None,) * 6
        (positions,), zeros = ctx.saved_tensors, cotangent.new_zeros(ctx.shape)
        out = None if cotangent.requires_grad else zeros
        # Where nothing won, the position lies past the end.
        gradient = call(
            "scatter_elements", zeros, positions, cotangent, "add", out, ctx.dim, bounds="drop"
        )
        return gradient, None, None, None, None, None


def _normalize(src: Array, index: Array, dim: int, size: int | None, eps: float | None) -> Array:
    return call(_SOFTMAX if eps is None else _LOG_SOFTMAX, src, index, axis=dim, size=size, eps=eps)


class _Softmax(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, src: Array, index: Array, dim: int, size: int | None, eps: float | None
    ) -> Array:
        result = _normalize(src, index, dim, size, eps)
        ctx.save_for_backward(result if eps is None else src, index)
        ctx.options = dim % src.ndim, size, eps
        return result

    @staticmethod
    def backward(ctx: Any, cotangent: Array) -> tuple[Array, ...]:
        (saved, index), (dim, size, eps) = _saved(ctx), ctx.options

        def sum_within(terms: Array) -> Array:
            sums = call(_SCATTER, None, index, terms, axis=dim, size=size, accumulator="float64")
            return spread(sums, index, _SCATTER, dim, terms.shape)

        if eps is None:
            return saved * (cotangent - sum_within(saved * cotangent)), None, None, None, None
        weights = _normalize(saved, index, dim, size, None)
        if eps:
            weights = weights.masked_fill(saved.isneginf(), 0)
        gradient = cotangent - weights * sum_within(cotangent)
        return gradient, None, None, None, None


_sum, _gather, _extremes, _softmax = map(_node, (_Sum, _Gather, _Extremes, _Softmax))
_REDUCTIONS = {"sum": _sum, "add": _sum, "mean": _node(_Mean), "mul": _node(_Product)}


def reduce(src: Array, index: Array, name: str, dim: int, size: int | None, mode: str) -> Array:
    """Do any reduction but "min" and "max"."""
    if mode in ("sum", "add", "mean", "mul"):
        return _REDUCTIONS[mode](src, index, name, dim, size)
    return call(name, None, index, src, axis=dim, size=size, mode=mode)


def find_extremes(
    src: Array, index: Array, name: str, dim: int, size: int | None, mode: str
) -> tuple[Array, Array]:
    """Return the minima or the maxima, and their positions."""
    found: tuple[Array, Array] = _extremes(src, index, name, dim, size, mode)
    return found


def gather(
    src: Array, index: Array, name: str, dim: int | None = None, size: int | None = None
) -> Array:
    """Gather, by default along the last axis of `index`."""
    return _gather(src, index, name, dim, size)


def softmax(src: Array, index: Array, dim: int, size: int | None, eps: float | None) -> Array:
    """Return a softmax, or with `eps` its logarithm."""
    # The node neither widens 16-bit floats, nor allows for an `eps` that a gradient would show.
    if src.itemsize < 4 or (eps and not 0 < eps < torch.finfo(src.dtype).eps / 4):
        normalize: Callable[..., Array] = _normalize
    else:
        normalize = _softmax
    # A program may change in place what the original does not keep for its backward pass.
    if eps is None:
        return normalize(src, index, dim, size, eps).clone()
    return normalize(src.clone(), index, dim, size, eps)
