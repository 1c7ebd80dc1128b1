"""A `gather_scatter`, as the gather, the product and the scatter that it stands for."""

import functools
from collections.abc import Callable
from typing import Any

from strew._autodiff.index_map import accumulator_for_derivatives, choose, repeat_along
from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._types import Array

#: The policies for what `resolved_rows` returns.
ROW_NUMBER_RULES = {"negative": "drop", "bounds": "drop"}


def resolved_rows(
    apply: Callable[..., Array], rules: Operation, rows: Array, index: Array
) -> Array:
    """Return the row that each index addresses, or -1 if it is skipped. `rows` is an arange."""
    gather = rules.replace(name="gather", op=None, accumulator=None)
    numbers = rows.reshape((*(1,) * rules.mapped, *rows.shape)) + 1
    return apply(gather, numbers, (index,), ()) - 1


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
        self._edge_axis = operation.mapped
        self._extents = x.shape[self._edge_axis], rows.shape[self._edge_axis]
        self._may_skip = operation.negative == "drop" or operation.bounds in ("drop", "crop")
        self.scatter = operation.replace(
            name="scatter", **(ROW_NUMBER_RULES if self._may_skip else {})
        )
        accumulator = accumulator_for_derivatives(operation)
        self._gather = self.scatter.replace(name="gather", op=None, accumulator=accumulator)

    @functools.cached_property
    def _ends(self) -> Arrays:
        if not self._may_skip:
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

    def messages(self, rows: Array, weights: Any = None) -> Array:
        """Return each edge's source, times its weight."""
        sources = self.read(rows)
        return sources if weights is None else sources * self.spread(weights, sources)

    def spread(self, weights: Array, messages: Array, *, differentiated: bool = False) -> Array:
        """Return `weights` shaped to multiply `messages`, with 0 for each skipped edge."""
        if self._may_skip:
            weights = choose(self.fw, self.targets >= 0, weights)
        columns = range(self._edge_axis + 1, len(messages.shape))
        weights = weights.reshape((*weights.shape, *(1 for _ in columns)))
        for axis in columns if differentiated else ():
            weights = repeat_along(self.fw, self.scatter, weights, axis, messages.shape[axis])
        return weights
