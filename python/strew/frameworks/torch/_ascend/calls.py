"""An `Operation` on tensors on an NPU. C++ checks it, and all its data stays on the device."""

import math
from collections.abc import Callable, Sequence

import torch
import torch_npu

from strew._framework import Arrays
from strew._inference import Inferred
from strew._operation import Operation
from strew._types import Array, Shape
from strew.frameworks.torch._adapter import ADAPTER, check_storage
from strew.frameworks.torch._ascend import kernels, launch
from strew.frameworks.torch._ascend.support import (
    check_own_elements,
    check_supported,
    refusal,
    rules_of,
)
from strew.frameworks.torch._ascend.windows import Windows, find_windows, lines_of
from strew.frameworks.torch._shapes import infer

# Triton's front end lacks float64 and the 8-bit floats, so elements move as integers.
_CARRIERS = {1: torch.int8, 2: torch.int16, 4: torch.int32}
# NCHW, NHWC, ND and NCDHW. In torch_npu's other formats, the strides do not describe the memory.
_STRIDED_FORMATS = (0, 1, 2, 30)


def _memory(tensor: Array, dtype: torch.dtype) -> Array:
    """Return all that `tensor` spans, as a vector of `dtype`."""
    span = 1 + sum(
        (n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )
    return tensor.as_strided((span,), (1,)).view(dtype)


def _move(
    target: Array,
    source: Array,
    windows: tuple[Array, Array],
    lines: tuple[Array, Array],
    width: int,
) -> None:
    """Copy from `source`. Each pair holds the offsets in `target`, and then those in `source`."""
    carrier = _CARRIERS[min(target.itemsize, 4)]
    parts = target.itemsize // carrier.itemsize
    counts = len(windows[0]), len(lines[0]), width * parts
    if math.prod(counts):
        tables = [offsets * parts for offsets in (*windows, *lines)]
        memories = _memory(target, carrier), _memory(source, carrier)
        launch.launch(kernels.move, math.prod(counts), *memories, *tables, *counts)


def _format_of(codes: torch.dtype) -> dict[str, int]:
    mantissa, bias = kernels.FLOAT8.get(str(codes).removeprefix("torch."), (0, 0))
    return {"mantissa": mantissa, "bias": bias}


def _in_float32(reals: Array, shape: Shape) -> Array:
    return reals.float().expand(shape).contiguous()


def _quantize(dtype: torch.dtype, shape: Shape, values: Arrays) -> Array:
    zero_point = values[2] if len(values) > 2 else values[1].new_full((), -0.0, dtype=torch.float32)
    operands = [_in_float32(reals, shape) for reals in (*values[:2], zero_point)]
    codes = operands[0].new_empty(shape, dtype=torch.int8)
    count = codes.numel()
    launch.launch(kernels.quantize, count, codes, *operands, count, **_format_of(dtype))
    return codes.view(dtype)


def _dequantize(codes: Array, scale: Array) -> Array:
    reals, count = codes.new_empty(codes.shape, dtype=torch.float32), codes.numel()
    operands = codes.contiguous().view(torch.int8), _in_float32(scale, codes.shape)
    launch.launch(kernels.dequantize, count, reals, *operands, count, **_format_of(codes.dtype))
    return reals


def _as_ordinary_pages(operation: Operation, x: Array, tokens: Array) -> tuple[Operation, Array]:
    """Restate `scatter_pa_kv_cache`. A "PA_NZ" cache cuts each token into fragments."""
    if operation.mode != "PA_NZ":
        return operation.replace(axis=1), tokens
    return operation.replace(axis=2), tokens.reshape(len(tokens), x.shape[1], x.shape[3])


def _selection_shape(operation: Operation, x: Array, index: Array, updates: Array) -> Shape:
    """Return the shape to which a scatter broadcasts its updates."""
    form, axis = rules_of(operation).form, operation.axis % max(x.ndim, 1)
    if form == "cache":
        return tuple(updates.shape)
    if form == "nd":
        return (*index.shape[:-1], *x.shape[index.shape[-1] :])
    if form == "paged":
        return (*index.shape, *x.shape[1:axis], *x.shape[axis + 1 :])
    return (*x.shape[:axis], *index.shape, *x.shape[axis + 1 :])


def _prepare_scatter(
    operation: Operation, found: Inferred, x: Array, index: Array, values: Arrays
) -> Callable[[], None]:
    """Check the index and copy the updates, and return the function that then writes to `x`."""
    updates, *scaling = values
    if operation.name == "ascend.scatter_pa_kv_cache":
        operation, updates = _as_ordinary_pages(operation, x, updates)
    if operation.name == "ascend.quant_scatter":
        scaling = [channels.flatten() for channels in scaling]
    shape = _selection_shape(operation, x, index, updates)
    windows = find_windows(operation, x, index, shape)
    # Leading axes of extent 1 may go beyond the selection's.
    updates = updates.reshape(updates.shape[max(updates.ndim - len(shape), 0) :])
    if scaling:
        updates = _quantize(x.dtype, shape, (updates, *scaling))
    # Always a copy, since the updates may overlap `x`.
    source = (
        updates.expand(shape).permute(windows.order).clone(memory_format=torch.contiguous_format)
    )
    return lambda: _write(found, x, windows, source)


def _write(found: Inferred, x: Array, windows: Windows, source: Array) -> None:
    lines, width = lines_of(x, windows.axes)
    steps = (windows.offsets >= 0).nonzero().flatten()
    if not (len(steps) and len(lines) and width):
        return
    # A stable sort gives each destination its steps in their order.
    offsets, places = windows.offsets[steps].sort(stable=True)
    destinations, counts = offsets.unique_consecutive(return_counts=True)
    runs = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
    sources = steps[places] * (len(lines) * width)
    if found.op == "set":
        dense_lines = torch.arange(len(lines), device=x.device) * width
        _move(x, source, (destinations, sources[runs[1:] - 1]), (lines, dense_lines), width)
        return
    # Unsigned integers wrap as signed ones do.
    dtype = x.dtype if x.is_floating_point() else _CARRIERS[x.itemsize]
    sizes = len(destinations), len(lines), width
    launch.launch(
        kernels.fold, math.prod(sizes), _memory(x, dtype), _memory(source, dtype), destinations,
        runs, sources, lines, *sizes, subtracts=found.op == "sub",
        rounds_each=found.running in ("float16", "bfloat16"),
    )  # fmt: skip


def _gather(operation: Operation, shape: Shape, x: Array, index: Array, values: Arrays) -> Array:
    table = values[0] if values else x
    windows = find_windows(operation, table, index, shape)
    lines, width = lines_of(table, windows.axes)
    extents = [shape[axis] for axis in windows.order]
    result = torch.zeros(math.prod(extents) * table.itemsize, dtype=torch.int8, device=x.device)
    result = result.view(table.dtype).view(extents)
    steps = (windows.offsets >= 0).nonzero().flatten()
    dense = steps * (len(lines) * width), torch.arange(len(lines), device=x.device) * width
    _move(result, table, (dense[0], windows.offsets[steps]), (dense[1], lines), width)
    if values:
        reals = _dequantize(result, values[1].expand(shape).permute(windows.order))
        # A cast may give a NaN any bits.
        result = reals.to(x.dtype).masked_fill_(reals.isnan(), math.nan)
    if len(steps) < len(windows.offsets) and result.numel() and (operation.fill or values):
        fill = torch.tensor([*(operation.fill or bytes(x.itemsize))], dtype=torch.uint8)
        elements = result.view(-1).view(torch.uint8).view(len(windows.offsets), -1, x.itemsize)
        elements[windows.offsets < 0] = fill.to(x.device)
    return result.permute([*map(windows.order.index, range(len(shape)))]).contiguous()


def _checked(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Inferred:
    name = rules_of(operation).name
    for tensor in (x, *indices, *values):
        check_storage(tensor, f"{name}: an argument")
        if tensor.device != x.device:
            raise ValueError(f"{name}: the tensors are on both {x.device} and {tensor.device}")
    for tensor in (x, *indices, *values):
        if int(torch_npu.get_npu_format(tensor)) not in _STRIDED_FORMATS:
            raise refusal(name, "a tensor in a private format, such as FRACTAL_NZ,")
    found = infer(operation, x, indices, values)
    check_supported(operation, found, ADAPTER.dtype(x), [*map(ADAPTER.dtype, indices)])
    return found


def _plain(tensors: Sequence[Array]) -> Arrays:
    return tuple(tensor.detach().resolve_conj().resolve_neg() for tensor in tensors)


def apply(operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Array:
    """Return the result as a new tensor."""
    found = _checked(operation, x, indices, values)
    (x, index), values = _plain((x, indices[0])), _plain(values)
    if operation.definition.direction == "gather":
        return _gather(operation, found.shape, x, index, values)
    result = x.clone(memory_format=torch.contiguous_format)
    _prepare_scatter(operation, found, result, index, values)()
    return result


def update(
    operation: Operation, targets: Arrays, indices: Arrays, values: Sequence[Arrays]
) -> None:
    """Scatter into each target in place. If one is refused, none is written."""
    writes = []
    for x, own in zip(targets, values, strict=True):
        found = _checked(operation, x, indices, own)
        check_own_elements(x, "the array to update")
        writes.append(_prepare_scatter(operation, found, x.detach(), indices[0], _plain(own)))
    for x, write in zip(targets, writes, strict=True):
        write()
        ADAPTER.note_write(x)
