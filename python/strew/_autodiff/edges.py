"""The two ends of the edges of a `gather_scatter` or a `gather_dot`."""

import functools
from collections.abc import Callable

from strew._autodiff.index_map import COUNT, accumulator_for_derivatives, choose, filled
from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._types import Array

#: The policies for what `resolved_rows` returns.
ROW_NUMBER_RULES = {"negative": "drop", "bounds": "drop"}


def resolved_rows(
    apply: Callable[..., Array], rules: Operation, rows: Array, index: Array
) -> Array:
    """Return the entry of `rows`, an arange, that each index addresses, or -1 if it is skipped."""
    gather = rules.replace(name="gather", op=None, accumulator=None, mode=None)
    return apply(gather, rows + 1, (index,), ()) - 1


def node_tables(operation: Operation, x: Array, values: Arrays) -> Arrays:
    """Return, for each of the operation's two indices, the array whose rows it addresses."""
    return values[1] if operation.definition.takes_dots else x, values[0]


class Edges:
    """The edges of a `gather_scatter`, each from a row of `rows` to a row of `x`.

    Only the shapes of those two are read. An edge with either end skipped has -1 for both.
    """

    def __init__(
        self, fw: Framework, operation: Operation, x: Array, indices: Arrays, rows: Array
    ) -> None:
        self.fw = fw
        self._given = operation
        self._indices = indices
        self._extents = x.shape[0], rows.shape[0]
        self.may_skip = operation.negative == "drop" or operation.bounds in ("drop", "crop")
        self.scatter = operation.replace(
            name="scatter", **(ROW_NUMBER_RULES if self.may_skip else {})
        )
        accumulator = accumulator_for_derivatives(operation)
        self._gather = self.scatter.replace(name="gather", op=None, accumulator=accumulator)

    @functools.cached_property
    def _ends(self) -> Arrays:
        if not self.may_skip:
            return self._indices
        targets, sources = (
            resolved_rows(self.fw.apply, self._given, self.fw.arange(extent, index), index)
            for index, extent in zip(self._indices, self._extents, strict=True)
        )
        lands = (targets >= 0) & (sources >= 0)
        return choose(self.fw, lands, targets, -1), choose(self.fw, lands, sources, -1)

    @property
    def targets(self) -> Array:
        """The target index, for `self.scatter`."""
        return self._ends[0]

    @property
    def sources(self) -> Array:
        """The source index, under the policies of `self.scatter`."""
        return self._ends[1]

    def read(self, rows: Array) -> Array:
        """Return each edge's source row."""
        return self.fw.apply(self._gather, rows, (self.sources,), ())

    def count(self, like: Array) -> Array:
        """Return the number of edges into each row of `x`."""
        adding = self.scatter.replace(op="add", accumulator=None, include_self=True, nan=None)
        zeros = filled(self.fw, self._extents[:1], 0, COUNT, like)
        return self.fw.apply(adding, zeros, (self.targets,), (filled(self.fw, (), 1, COUNT, like),))
