"""The rule of `vmap`. A batch of scatters or gathers is still one call."""

from collections.abc import Sequence

from strew._autodiff.edges import Edges
from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._types import Array

Axes = Sequence[int | None]


def batch(
    fw: Framework, operation: Operation, x: Array, indices: Arrays, values: Arrays, axes: Axes
) -> Array:
    """Return the result of every example, stacked on axis 0.

    `axes` gives the batch axis of `x`, each index and each of `values`, or None if it is shared.
    """
    definition = operation.definition
    if definition.native and definition.has_passes and not operation.mapped and axes[1] is None:
        # With the same ids, the examples are only further columns.
        columns = fw.apply(operation, fw.moveaxis(x, axes[0] or 0, -1), indices, ())
        return fw.moveaxis(columns, -1, 0)

    pairs = list(zip((x, *indices, *values), axes, strict=True))
    examples = next(array.shape[axis] for array, axis in pairs if axis is not None)
    x, *rest = (
        array[None] if axis is None else fw.moveaxis(array, axis, 0) for array, axis in pairs
    )
    indices, values = (*rest[: len(indices)],), (*rest[len(indices) :],)

    def for_each_example(array: Array) -> Array:
        return fw.broadcast_to(array, (examples, *array.shape[1:]))

    if values or definition.has_passes:
        x = for_each_example(x)
    if definition.has_passes:
        values = tuple(map(for_each_example, values))
    if not definition.gathers_updates:
        return fw.apply(operation.replace(mapped=operation.mapped + 1), x, indices, values)
    edges = Edges(fw, operation.replace(mapped=1), x, indices, values[0])
    return fw.apply(edges.scatter, x, (edges.targets,), (edges.messages(*values),))
