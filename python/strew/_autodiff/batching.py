"""The rule of `vmap`. A batch of scatters or gathers is still one call."""

from collections.abc import Sequence

from strew._autodiff.edges import Edges
from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._table import OPERATORS
from strew._types import Array

Axes = Sequence[int | None]


def batch(
    fw: Framework, operation: Operation, x: Array, indices: Arrays, values: Arrays, axes: Axes
) -> Array:
    """Return the result of every example, stacked on axis 0.

    `axes` gives the batch axis of `x`, each index and each of `values`, or None if it is shared.
    """
    arrays = (x, *indices, *values)
    if operation.name not in OPERATORS:
        return _batch_function(fw, operation, arrays, axes)
    pairs = zip(arrays, axes, strict=True)
    leading = [
        array[None] if axis is None else fw.moveaxis(array, axis, 0) for array, axis in pairs
    ]
    x, indices, values = (
        leading[0],
        (*leading[1 : 1 + len(indices)],),
        (*leading[1 + len(indices) :],),
    )
    if values:
        examples = next(
            a.shape[0] for a, axis in zip(leading, axes, strict=True) if axis is not None
        )
        x = fw.broadcast_to(x, (examples, *x.shape[1:]))
    if operation.name != "gather_scatter":
        return fw.apply(operation.replace(mapped=operation.mapped + 1), x, indices, values)
    edges = Edges(fw, operation.replace(mapped=1), x, indices, values[0])
    return fw.apply(edges.scatter, x, (edges.targets,), (edges.messages(*values),))


def _batch_function(fw: Framework, operation: Operation, arrays: Arrays, axes: Axes) -> Array:
    data, ids = arrays
    data_axis, ids_axis = axes
    if data_axis is not None and ids_axis is None and operation.is_native:
        # With the same ids, the examples are only further columns.
        columns = fw.moveaxis(data, data_axis, -1)
        return fw.moveaxis(fw.apply(operation, columns, (ids,), ()), -1, 0)
    return fw.map(lambda data, ids: fw.apply(operation, data, (ids,), ()), arrays, axes)
