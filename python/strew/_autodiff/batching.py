"""The rule of `vmap`. A batch of scatters or gathers is still one call."""

from collections.abc import Sequence

from strew._autodiff.edges import ROW_NUMBER_RULES, node_tables, resolved_rows
from strew._framework import Arrays, Framework
from strew._inference import Spec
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
    shares_ids = axes[1] is None and not operation.mapped and not definition.gathers_updates
    if definition.native and definition.has_passes and shares_ids:
        # With the same ids, the examples are only further columns.
        columns = fw.apply(operation, fw.moveaxis(x, axes[0] or 0, -1), indices, ())
        return fw.moveaxis(columns, -1, 0)

    pairs = list(zip((x, *indices, *values), axes, strict=True))
    examples = next(array.shape[axis] for array, axis in pairs if axis is not None)
    given = indices
    x, *rest = (
        array[None] if axis is None else fw.moveaxis(array, axis, 0) for array, axis in pairs
    )
    indices, values = (*rest[: len(indices)],), (*rest[len(indices) :],)

    def for_each_example(array: Array) -> Array:
        return fw.broadcast_to(array, (examples, *array.shape[1:]))

    def example(array: Array) -> Spec:
        return Spec(tuple(array.shape[1:]), fw.dtype(array))

    if values or definition.has_passes:
        x = for_each_example(x)
    if definition.has_passes or definition.gathers_updates:
        values = tuple(map(for_each_example, values))
    if not definition.gathers_updates:
        return fw.apply(operation.replace(mapped=operation.mapped + 1), x, indices, values)
    # For its errors, which should speak of one example's arrays.
    fw.infer(operation, example(x), (*map(example, indices),), (*map(example, values),))
    if axes[1] is not None or axes[2] is not None:
        return _as_one_graph(fw, operation, x, indices, values)
    # With the same edges, the examples are only further heads.
    x, *heads = (fw.moveaxis(array, 0, 1) for array in (x, *values))
    return fw.moveaxis(fw.apply(operation, x, given, tuple(heads)), 1, 0)


def _as_one_graph(
    fw: Framework, operation: Operation, x: Array, indices: Arrays, values: Arrays
) -> Array:
    """Number the nodes and the edges of each example after those of the last."""

    def joined(array: Array) -> Array:
        return array.reshape((array.shape[0] * array.shape[1], *array.shape[2:]))

    def renumbered(index: Array, table: Array) -> Array:
        rows = fw.arange(table.shape[0] * table.shape[1], index).reshape(tuple(table.shape[:2]))
        return joined(resolved_rows(fw.apply, operation.replace(mapped=1), rows, index))

    ends = tuple(map(renumbered, indices, node_tables(operation, x, values)))
    whole = operation.replace(**ROW_NUMBER_RULES)
    return fw.apply(whole, joined(x), ends, tuple(map(joined, values))).reshape(tuple(x.shape))
