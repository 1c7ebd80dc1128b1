"""The derivatives of a `gather_scatter` whose op needs the messages themselves, such as "mul"."""

import functools
import math
from typing import Any

from strew._autodiff.edge_sums import shared_axes
from strew._autodiff.edges import Edges
from strew._autodiff.index_map import (
    accumulator_for_derivatives,
    choose,
    filled,
    repeat_along,
    sum_along,
)
from strew._autodiff.indexing import ScatterRule
from strew._autodiff.op_derivatives import OP_DERIVATIVES, widen
from strew._autodiff.rule import Needs, Rule
from strew._framework import Arrays
from strew._types import Array, DType


class BuiltMessageRule(Rule):
    """The chain rule over the gather, the product and the scatter."""

    @functools.cached_property
    def _edges(self) -> Edges:
        return Edges(self.fw, self.operation, self.x, self.indices, self.values[0])

    @property
    def _weights(self) -> Any:
        return self.values[1] if len(self.values) == 2 else None

    @property
    def _dtype(self) -> DType:
        """That of the messages."""
        return self.fw.dtype(self.values[-1])

    @property
    def is_linear(self) -> bool:
        return OP_DERIVATIVES[str(self.operation.op)].linear and self.operation.nan != "skip"

    def needs(self) -> Needs:
        return Needs(False, not self.is_linear or self._weights is not None, False)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        rows = self.values[0]
        rows_dot, weights_dot = (*values_dot, None)[:2]
        parts = [] if rows_dot is None else [self._weigh(self._read(rows_dot))]
        if weights_dot is not None:
            sources = self._unless_nan(self._read(rows))
            parts.append(sources * self._spread(weights_dot, differentiated=True))
        if not parts:
            return self.or_zeros(None, self.result)
        tangent = self._scatter_rule(rows).jvp(None, (sum(parts[1:], parts[0]),))
        return self.fw.astype(tangent, self.fw.dtype(rows))

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        fw, edges, rows = self.fw, self._edges, self.values[0]
        wide = fw.astype(cotangent, self._dtype)
        _, messages_bar = self._scatter_rule(cotangent).vjp(wide, (False, True))
        rows_bar = weights_bar = None
        if wanted[1]:
            accumulator = accumulator_for_derivatives(self.operation)
            adding = edges.scatter.replace(
                op="add", include_self=True, nan=None, accumulator=accumulator
            )
            zeros = filled(fw, rows.shape, 0, self._dtype, cotangent)
            rows_bar = fw.apply(adding, zeros, (edges.sources,), (self._weigh(messages_bar),))
            rows_bar = fw.astype(rows_bar, fw.dtype(cotangent))
        if any(wanted[2:]):
            products = widen(fw, messages_bar) * widen(fw, self._unless_nan(self._read(rows)))
            for axis in self._columns():
                products = sum_along(fw, self.operation, products, axis)
            weights_bar = fw.astype(products.reshape(tuple(self._weights.shape)), self._dtype)
        return (None, rows_bar, weights_bar)[: len(wanted)]

    def _read(self, rows: Array) -> Array:
        return self._edges.read(self.fw.astype(rows, self._dtype))

    def _columns(self) -> range:
        """Return the axes of the messages along which a weight repeats."""
        return range(shared_axes(self.fw, self._weights), len(self.x.shape))

    def _spread(self, weights: Array, *, differentiated: bool = False) -> Array:
        """Return `weights` shaped to multiply the messages, with 0 for each skipped edge."""
        edges, rank = self._edges, len(self.x.shape)
        weights = weights.reshape((*weights.shape, *[1] * (rank - len(weights.shape))))
        if edges.may_skip:
            lands = (edges.targets >= 0).reshape((weights.shape[0], *[1] * (rank - 1)))
            weights = choose(self.fw, lands, weights)
        for axis in self._columns() if differentiated else ():
            weights = repeat_along(self.fw, edges.scatter, weights, axis, self.x.shape[axis])
        return weights

    @functools.cached_property
    def _is_number(self) -> Array:
        rows, *weights = map(self.fw.stop_gradient, self.values)
        messages = self._read(rows) * self._spread(*weights) if weights else self._read(rows)
        return messages == messages

    def _unless_nan(self, factor: Array) -> Array:
        """Zero `factor` where a NaN message is skipped, since 0 * NaN would still be NaN."""
        return choose(self.fw, self._is_number, factor) if self.operation.nan == "skip" else factor

    def _weigh(self, messages: Array) -> Array:
        if self._weights is None:
            return messages
        return messages * self._unless_nan(self._spread(self._weights))

    def _messages(self, like: Array) -> Array:
        if self.is_linear:
            shape = (self.indices[0].shape[0], *self.x.shape[1:])
            return filled(self.fw, shape, 0, self._dtype, like)
        # A skipped message is a constant, or its factors would spoil the higher derivatives.
        messages = self._weigh(self._unless_nan(self._read(self.values[0])))
        if self.operation.nan != "skip":
            return messages
        return choose(self.fw, self._is_number, messages, math.nan)

    def _scatter_rule(self, like: Array) -> ScatterRule:
        fw, edges = self.fw, self._edges
        # Where the start takes part it is 0, and these ops read only the dtype of their result.
        x = filled(fw, self.x.shape, 0, self._dtype, like)
        return ScatterRule(fw, edges.scatter, x, (edges.targets,), (self._messages(like),), x)
