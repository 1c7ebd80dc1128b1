"""An operation in those of PyTorch's own that `torch.onnx.export` can translate.

Every scatter becomes `ScatterElements`, which ONNX Runtime applies in order. Its `ScatterND`
spreads the updates over threads, and so loses some where indices repeat.
"""

import math
from typing import Any

import torch

from strew._framework import Arrays
from strew._inference import Inferred
from strew._operation import Operation
from strew._types import Array
from strew.frameworks.torch._adapter import outside_trace
from strew.frameworks.torch._shapes import infer

# ONNX counts a negative index from the end, but refuses this one on any axis.
_OUT_OF_RANGE = 2**62

_TORCH_SCATTER = "torch_scatter.scatter"
_REDUCTIONS = {"mul": "prod", "min": "amin", "max": "amax"}
_OPS = ("set", "add", "sub", "mean", *_REDUCTIONS)


def refusal(operation: Operation, reason: str) -> NotImplementedError:
    """Return the error for a call that cannot be exported."""
    name = operation.name.partition("/")[0]
    return NotImplementedError(f"{name}: cannot be exported to ONNX, because {reason}")


def count(ids: Array) -> Array:
    """Return the largest id plus 1, as a tensor."""
    return torch.cat([ids.reshape(-1).long() + 1, ids.new_zeros(1, dtype=torch.int64)]).max()


def _check_operator(operation: Operation) -> None:
    definition = operation.definition
    if definition.gathers_updates:
        reason = "ONNX has no such operation; gather, multiply and scatter instead"
    elif definition.has_passes or definition.stacks_ops:
        reason = "ONNX has no such operation, only scatters that " + ", ".join(_OPS)
    elif definition.form in ("key", "windows"):
        reason = f"ONNX has no {definition.form} form; use the slices, nd or elements form"
    elif not (definition.native or operation.name.startswith("onnx.")):
        reason = (
            "" if operation.name == _TORCH_SCATTER else "ONNX has other rules than this dialect"
        )
    else:
        reason = 'ONNX has no mode="circular"' if operation.mode == "circular" else ""
    if reason or operation.mapped or operation.along:
        raise refusal(operation, reason or "it is batched by vmap, or part of a derivative")


def _check_options(operation: Operation, found: Inferred, x: Array) -> None:
    definition = operation.definition
    negative, bounds = (
        operation.negative or definition.negative,
        operation.bounds or definition.bounds,
    )
    if negative == "drop" or bounds != "error":
        option = 'negative="drop"' if negative == "drop" else f'bounds="{bounds}"'
        raise refusal(operation, f"ONNX refuses an index that is out of range, and has no {option}")
    if definition.direction == "gather" or (found.op == "set" and not found.skips_nan):
        return
    if found.op not in _OPS:
        raise refusal(operation, f'ONNX has no scatter for op "{found.op}"')
    if found.skips_nan or operation.accumulator == "exact":
        option = 'nan="skip"' if found.skips_nan else 'accumulator="exact"'
        raise refusal(operation, f"ONNX has no {option}")
    if x.is_complex() or x.dtype in (torch.bool, torch.uint64):
        raise refusal(operation, f'ONNX has no "{found.op}" for {x.dtype}')


def _resolve(index: Array, extent: Any, wraps: bool) -> Array:
    """Return int64 indices that are not negative."""
    index = index.long()
    if wraps:
        index = torch.where(index < 0, index + extent, index)
    return index.masked_fill(index < 0, _OUT_OF_RANGE)


def _row_numbers(components: list[Array], extents: tuple[Any, ...]) -> Array:
    """Flatten resolved coordinates, so that none which is too large passes for another."""
    rows, outside = components[0], components[0] >= extents[0]
    for component, extent in zip(components[1:], extents[1:], strict=True):
        rows, outside = rows * extent + component, outside | (component >= extent)
    return rows.masked_fill(outside, _OUT_OF_RANGE)


def _identity(op: str, dtype: torch.dtype) -> float:
    if op not in ("min", "max"):
        return 1 if op == "mul" else -0.0
    if dtype.is_floating_point:
        return math.inf if op == "min" else -math.inf
    return int(torch.iinfo(dtype).max if op == "min" else torch.iinfo(dtype).min)


def _divide(sums: Array, counts: Array) -> Array:
    if sums.is_floating_point():
        return sums / counts
    # One exporter rounds this towards zero, and the other takes `div` through floats.
    return torch.floor_divide(sums - torch.remainder(sums, counts), counts)


def _fold(
    operation: Operation, found: Inferred, x: Array, axis: int, index: Array, updates: Array
) -> Array:
    """Scatter element by element. `index` has the shape of `updates`."""
    op = str(found.op)
    if op == "set":
        return x.scatter(axis, index, updates)
    # Integers wrap alike in any width, and the sum of their mean must not.
    running = getattr(torch, found.running) if x.is_floating_point() else torch.int64
    start, updates = x.to(running), updates.to(running)
    if not found.include_self:
        start = start.scatter(axis, index, torch.full_like(updates, _identity(op, running)))
    if op in _REDUCTIONS:
        result = start.scatter_reduce(axis, index, updates, _REDUCTIONS[op])
    else:
        result = start.scatter_add(axis, index, -updates if op == "sub" else updates)
    if op in ("min", "max") and x.is_floating_point() and operation.definition.native:
        # ONNX lets a later number replace a NaN.
        nans = start.isnan().float().scatter_add(axis, index, updates.isnan().float())
        result = result.masked_fill(nans > 0, math.nan)
    if op == "mean":
        counts = torch.full_like(x, found.self_count, dtype=torch.int64)
        counts = counts.scatter_add(axis, index, torch.ones_like(index)).clamp(min=1).to(running)
        result = _divide(result, counts)
    return result.to(x.dtype)


class _Call:
    """One scatter or gather, with a method for each form."""

    def __init__(self, operation: Operation, found: Inferred, values: Arrays) -> None:
        self._operation, self._found, self._values = operation, found, values
        self._wraps = (operation.negative or operation.definition.negative) == "from_end"

    def elements(self, x: Array, index: Array) -> Array:
        axis = self._operation.axis % x.ndim
        index = _resolve(index, x.shape[axis], self._wraps)
        if not self._values:
            return x.gather(axis, index)
        (updates,) = self._values
        if self._operation.name == _TORCH_SCATTER:
            before = (None,) * (axis if index.ndim == 1 else 0)
            after = (None,) * (x.ndim - len(before) - index.ndim)
            index = index[(*before, ..., *after)].expand_as(updates)
        return _fold(self._operation, self._found, x, axis, index, updates.expand_as(index))

    def slices(self, x: Array, index: Array) -> Array:
        axis = self._operation.axis % x.ndim
        return self._rows(x, axis, _resolve(index, x.shape[axis], self._wraps), self._values)

    def nd(self, x: Array, indices: Array) -> Array:
        batch, depth = self._operation.batch_dims or 0, outside_trace(indices.size, -1)
        steps = indices.new_zeros(indices.shape[:-1], dtype=torch.int64)
        components = [steps + self._count_along(steps, axis) for axis in range(batch)]
        components += [
            _resolve(indices[..., k], x.shape[batch + k], self._wraps) for k in range(depth)
        ]
        if not components:
            return self._rows(x[None], 0, steps, self._values)[0 if self._values else ...]
        return self._tuples(x, components, self._values)

    def cache(self, x: Array, starts: Array) -> Array:
        axis = self._operation.axis % x.ndim
        values = tuple(updates.movedim(axis, 1) for updates in self._values)
        length = values[0].shape[1] if values else (self._operation.slice_sizes or (0,))[0]
        if starts.ndim == 2:
            entries, starts = _resolve(starts[:, 0], None, False), starts[:, 1]
        else:
            starts = starts if starts.ndim else starts.expand((values or (x,))[0].shape[0])
            entries = self._count_along(starts, 0)
        places = _resolve(starts, x.shape[axis], self._wraps)[:, None]
        places = places + torch.arange(length, device=x.device)
        components = [entries[:, None].expand_as(places), places]
        return self._tuples(x.movedim(axis, 1), components, values).movedim(1, axis)

    def paged(self, x: Array, slots: Array) -> Array:
        axis = self._operation.axis % x.ndim
        pages = x.movedim(axis, 1)
        rows = pages.flatten(0, 1)
        result = self._rows(rows, 0, _resolve(slots, rows.shape[0], self._wraps), self._values)
        return result.reshape_as(pages).movedim(1, axis) if self._values else result

    @staticmethod
    def _count_along(like: Array, axis: int) -> Array:
        numbers = torch.arange(like.shape[axis], device=like.device)
        return numbers[(..., *(None,) * (like.ndim - axis - 1))]

    def _tuples(self, x: Array, components: list[Array], values: Arrays) -> Array:
        depth = len(components)
        rows = _row_numbers(components, tuple(x.shape[:depth]))
        result = self._rows(x.flatten(0, depth - 1), 0, rows, values)
        return result.reshape_as(x) if values else result

    def _rows(self, x: Array, axis: int, index: Array, values: Arrays) -> Array:
        before, after = tuple(x.shape[:axis]), tuple(x.shape[axis + 1 :])
        flat, selection = index.reshape(-1), (*before, *index.shape, *after)
        if not values:
            rows = x.index_select(axis, flat)
            return rows if index.ndim == 1 else rows.reshape(selection)
        updates = values[0].expand(selection).reshape((*before, flat.shape[0], *after))
        each = flat[(*(None,) * axis, ..., *(None,) * len(after))].expand_as(updates)
        return _fold(self._operation, self._found, x, axis, each, updates)


def apply(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
    """Do `operation`, or say why ONNX cannot."""
    _check_operator(operation)
    if operation.is_scaled(values):
        raise refusal(operation, "no scatter or gather of ONNX's takes a scale; quantise first")
    found = outside_trace(infer, operation, x, indices, values)
    _check_options(operation, found, x)
    return getattr(_Call(operation, found, values), operation.definition.form)(x, *indices)
