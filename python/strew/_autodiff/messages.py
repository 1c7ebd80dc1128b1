"""The derivatives of `gather_scatter`."""

import functools
import math
from typing import Any

from strew._autodiff.edges import Edges
from strew._autodiff.index_map import accumulator_for_derivatives, choose, filled, sum_along
from strew._autodiff.indexing import ScatterRule
from strew._autodiff.op_derivatives import OP_DERIVATIVES, widen
from strew._autodiff.rule import Needs, Rule
from strew._framework import Arrays
from strew._types import Array


class GatherScatterRule(Rule):
    """The chain rule over gather, product and scatter. Sums stay fused where they can."""

    @functools.cached_property
    def _edges(self) -> Edges:
        return Edges(self.fw, self.operation, self.x, self.indices, self.values[0])

    @property
    def _weights(self) -> Any:
        return self.values[1] if len(self.values) == 2 else None

    @property
    def is_linear(self) -> bool:
        return OP_DERIVATIVES[str(self.operation.op)].linear and self.operation.nan != "skip"

    def needs(self) -> Needs:
        curved = not self.is_linear
        return Needs(curved, curved or self._weights is not None, curved)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        fw, edges, rows = self.fw, self._edges, self.values[0]
        rows_dot, weights_dot = (*values_dot, None)[:2]
        if self.is_linear:
            terms = []
            if x_dot is not None or rows_dot is not None:
                values = (self.or_zeros(rows_dot, rows), *self.values[1:])
                terms.append((self.or_zeros(x_dot, self.x), values))
            if weights_dot is not None:
                terms.append((self.or_zeros(None, self.x), (rows, weights_dot)))
            parts = [fw.apply(self.operation, x, self.indices, values) for x, values in terms]
            return sum(parts[1:], parts[0])
        parts = [] if rows_dot is None else [self._weigh(edges.read(rows_dot))]
        if weights_dot is not None:
            sources = self._unless_nan(edges.read(rows))
            parts.append(sources * edges.spread(weights_dot, sources, differentiated=True))
        messages_dot = sum(parts[1:], parts[0]) if parts else None
        return self._scatter_rule(self._messages).jvp(x_dot, (messages_dot,))

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        fw, edges, rows = self.fw, self._edges, self.values[0]
        dtype = fw.dtype(cotangent)
        wants_weights = any(wanted[2:])
        shape = (self.indices[0].shape[0], *rows.shape[1:])
        messages = filled(fw, shape, 0, dtype, cotangent) if self.is_linear else self._messages
        fuses = self.is_linear and self.operation.op in ("add", "mean")
        needs_messages = wants_weights or (wanted[1] and not fuses)
        x_bar = messages_bar = rows_bar = weights_bar = None
        if wanted[0] or needs_messages:
            scatter = self._scatter_rule(messages)
            x_bar, messages_bar = scatter.vjp(cotangent, (wanted[0], needs_messages))
        if wanted[1]:
            zeros = filled(fw, rows.shape, 0, dtype, cotangent)
            accumulator = accumulator_for_derivatives(self.operation)
            adding = {"op": "add", "include_self": True, "nan": None, "accumulator": accumulator}
            if fuses:
                values = (self._per_message(cotangent, messages), *self.values[1:])
                rows_bar = fw.apply(
                    self.operation.replace(**adding), zeros, self.indices[::-1], values
                )
            else:
                terms = (self._weigh(messages_bar),)
                rows_bar = fw.apply(edges.scatter.replace(**adding), zeros, (edges.sources,), terms)
        if wants_weights:
            products = widen(fw, messages_bar) * widen(fw, self._unless_nan(edges.read(rows)))
            for axis in range(1, len(products.shape)):
                products = sum_along(fw, self.operation, products, axis)
            weights_bar = fw.astype(products.reshape(tuple(self._weights.shape)), dtype)
        return (x_bar, rows_bar, weights_bar)[: len(wanted)]

    @functools.cached_property
    def _messages(self) -> Array:
        if self._weights is None or self.operation.nan != "skip":
            return self._edges.messages(*self.values)
        # A skipped message is a constant, or its factors would spoil the higher derivatives.
        sources = self._unless_nan(self._edges.read(self.values[0]))
        return choose(self.fw, self._is_number, self._weigh(sources), math.nan)

    @functools.cached_property
    def _is_number(self) -> Array:
        messages = self._edges.messages(*map(self.fw.stop_gradient, self.values))
        return messages == messages

    def _unless_nan(self, factor: Array) -> Array:
        """Zero `factor` where a NaN message is skipped, since 0 * NaN would still be NaN."""
        return choose(self.fw, self._is_number, factor) if self.operation.nan == "skip" else factor

    def _weigh(self, messages: Array) -> Array:
        if self._weights is None:
            return messages
        return messages * self._unless_nan(self._edges.spread(self._weights, messages))

    def _per_message(self, cotangent: Array, messages: Array) -> Array:
        """Return each row's cotangent per message: whole for a sum, over the count for a mean."""
        if self.operation.op == "add":
            return cotangent
        shared = (
            self._scatter_rule(messages).derivative(cotangent).divide(widen(self.fw, cotangent))
        )
        return self.fw.astype(shared, self.fw.dtype(cotangent))

    def _scatter_rule(self, messages: Array) -> ScatterRule:
        edges = self._edges
        return ScatterRule(
            self.fw, edges.scatter, self.x, (edges.targets,), (messages,), self.result
        )
