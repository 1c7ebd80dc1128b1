"""Where the windows of a call lie in the memory of `x`, by its form and its index policies."""

import math
from typing import NamedTuple

import torch

from strew._operation import Operation
from strew._types import Array, Shape
from strew.frameworks.torch._ascend import kernels, launch
from strew.frameworks.torch._ascend.support import rules_of


class Component(NamedTuple):
    """The coordinate on `axis` of each step. With a `page_axis`, it counts through that as well."""

    index: Array
    axis: int
    negative: str
    bounds: str
    length: int = 1
    page_axis: int | None = None


class Windows(NamedTuple):
    """The windows of a call, in the order of its steps.

    Attributes:
        offsets: Where each begins in `x`, or a negative number if it is skipped.
        axes: The axes of `x` that a window spans whole.
        order: The axes of the updates, or of the result, as the steps' and then the window's.
    """

    offsets: Array
    axes: tuple[int, ...]
    order: tuple[int, ...]


def _resolve(operation: Operation, x: Array, steps: Shape, components: list[Component]) -> Array:
    offsets = torch.zeros(math.prod(steps), dtype=torch.int64, device=x.device)
    extents = []
    for index, axis, negative, bounds, length, page_axis in components:
        pages, page_stride = (1, 0) if page_axis is None else (x.shape[0], x.stride(0))
        extent = pages * x.shape[axis]
        extents.append(extent)
        # An empty axis has no place to clamp or wrap to.
        policy = bounds if extent or bounds in ("drop", "crop") else "error"
        launch.launch(
            kernels.resolve, len(offsets), offsets, index.long().expand(steps).contiguous(),
            len(offsets), extent, length, max(x.shape[axis], 1), page_stride, x.stride(axis),
            extent * (negative == "from_end"), kernels.PADDING.value * (negative == "drop"),
            bounds=policy,
        )  # fmt: skip
    refused = (offsets == kernels.REFUSED.value).nonzero()
    if len(refused):
        step = int(refused[0])
        place = [int(n) for n in torch.unravel_index(torch.tensor(step), steps)]
        given = [int(component.index.expand(steps)[(*place,)]) for component in components]
        window = max(component.length for component in components)
        raise IndexError(
            f"{rules_of(operation).name}: the index at {place[: len(place) - (window > 1)]} is "
            f"{given}, which does not fit the extents {extents}"
            f"{f' with a window of {window}' if window > 1 else ''}; correct it"
            f"{', or pass negative= or bounds=' if rules_of(operation).native else ''}"
        )
    return offsets


def find_windows(operation: Operation, x: Array, index: Array, shape: Shape) -> Windows:
    """Apply the index policies, or raise. `shape` is that of the updates or of the result."""
    rules = rules_of(operation)
    policies = operation.negative or rules.negative, operation.bounds or rules.bounds
    axis, order = operation.axis % max(x.ndim, 1), list(range(len(shape)))
    steps = tuple(index.shape)
    if rules.form == "slices":
        components = [Component(index, axis, *policies)]
        order = [*order[axis : axis + index.ndim], *order[:axis], *order[axis + index.ndim :]]
    elif rules.form == "nd":
        components = [Component(index[..., k], k, *policies) for k in range(steps[-1])]
        steps = steps[:-1]
    elif rules.form == "paged":
        components = [Component(index, axis, *policies, page_axis=0)]
    else:
        # Windows of a cache may overlap in part, so each position is a step of its own.
        steps = shape[0], shape[axis]
        entries = index[:, 0] if index.ndim == 2 else torch.arange(shape[0], device=x.device)
        starts = index[:, 1] if index.ndim == 2 else index.expand(shape[0])
        components = [
            Component(entries[:, None], 0, "out_of_range", "error"),
            Component(starts[:, None], axis, *policies, length=shape[axis]),
        ]
        order.insert(1, order.pop(axis))
        if shape[axis] == 0:  # The starts are checked all the same.
            _resolve(operation, x, (shape[0], 1), components)
    indexed = {a for component in components for a in (component.axis, component.page_axis)}
    axes = tuple(a for a in range(x.ndim) if a not in indexed)
    return Windows(_resolve(operation, x, steps, components), axes, tuple(order))


def lines_of(x: Array, axes: tuple[int, ...]) -> tuple[Array, int]:
    """Return the offset of each line of a window over `axes`, and the width of a line."""
    outer, width = list(axes), 1
    while outer and (x.stride(outer[-1]) == width or x.shape[outer[-1]] == 1):
        width *= x.shape[outer.pop()]
    lines = torch.zeros((), dtype=torch.int64, device=x.device)
    for axis in outer:
        lines = lines[..., None] + torch.arange(x.shape[axis], device=x.device) * x.stride(axis)
    return lines.flatten(), width
