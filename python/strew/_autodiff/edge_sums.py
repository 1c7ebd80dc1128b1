"""Sums along edges, of which the derivatives of message passing are made.

Take the sum, over edges and columns, of a source's row times the weight times a target's row. Its
three partial derivatives are a `gather_scatter` in each direction and a `gather_dot`, so those are
also each other's derivatives, to any order. A *gate* leaves out the terms that had no part in a
minimum, a maximum or a sum without NaNs: see `src/spec/edges.hpp`.
"""

import math
from typing import Any, NamedTuple

from strew._autodiff.index_map import accumulator_for_derivatives, filled
from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._types import Array, DType, Shape


def shared_axes(fw: Framework, weights: Array) -> int:
    """Return how many leading axes `weights` has of the messages. The rest count as 1."""
    shape = tuple(weights.shape)
    count = len(shape)
    while count > 1 and fw.surely(shape[count - 1] == 1):
        count -= 1
    return count


class EdgeSums(NamedTuple):
    """Edges from `indices[1]` to `indices[0]`, under the policies of `operation`.

    The gate's factors lie at the sources, unless `is_reversed`.
    """

    fw: Framework
    operation: Operation
    indices: Arrays
    gate: Arrays = ()
    is_reversed: bool = False

    def transposed(self) -> "EdgeSums":
        """Return the same edges in the other direction."""
        return EdgeSums(
            self.fw, self.operation, self.indices[::-1], self.gate, not self.is_reversed
        )

    def add(self, targets: int, rows: Array, weights: Any, accumulator: str | None = None) -> Array:
        """Return the sum of the weighted rows that reach each of so many `targets`."""
        accumulator = accumulator or accumulator_for_derivatives(self.operation)
        values = (rows,) if weights is None else (rows, weights)
        shape = (targets, *rows.shape[1:])
        adding = self._as("gather_scatter", "add", accumulator)
        return self._apply(adding, shape, self.fw.dtype(rows), (*values, *self.gate))

    def count_passing(self, shape: Shape, *, at_least_one: bool) -> Array:
        """Return how many terms pass the gate into each element of the targets, as floats."""
        counting = self._as("gather_scatter", "count").replace(include_self=not at_least_one)
        values = (*self.gate[:2], *self.gate)
        return self._apply(counting, shape, self.fw.dtype(self.gate[0]), values)

    def dots(self, at_sources: Array, at_targets: Array, weights: Array, dtype: DType) -> Array:
        """Return, shaped like `weights`, the dot product of the columns that share each weight."""
        if self.is_reversed:
            return self.transposed().dots(at_targets, at_sources, weights, dtype)
        shared = shared_axes(self.fw, weights)
        heads = tuple(at_sources.shape[1:shared])
        length = math.prod(at_sources.shape[shared:])
        scores = (weights.shape[0], *heads)

        def by_head(table: Array) -> Array:
            shape = (table.shape[0], *heads, length)
            return table if len(table.shape) == shared + 1 else table.reshape(shape)

        values = [by_head(at_sources), by_head(at_targets)]
        if self.gate:
            factors, gate_weights, *extremes = self.gate
            own = gate_weights.reshape(gate_weights.shape[: shared_axes(self.fw, gate_weights)])
            values += [by_head(factors), own, *map(by_head, extremes)]
        dotting = self._as("gather_dot", None, accumulator_for_derivatives(self.operation))
        result = self._apply(dotting, scores, dtype, tuple(values))
        return result if len(weights.shape) == shared else result.reshape(tuple(weights.shape))

    def _as(self, name: str, op: str | None, accumulator: str | None = None) -> Operation:
        return self.operation.replace(
            name=name,
            op=op,
            accumulator=accumulator,
            include_self=True,
            nan=self.operation.nan if self.gate else None,
            mode="reversed" if self.gate and self.is_reversed else None,
        )

    def _apply(self, operation: Operation, shape: Shape, dtype: DType, values: Arrays) -> Array:
        zeros = filled(self.fw, shape, 0, dtype, values[0])
        return self.fw.apply(operation, zeros, self.indices, values)
