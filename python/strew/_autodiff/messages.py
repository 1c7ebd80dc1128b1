"""The derivatives of `gather_scatter` and `gather_dot` that build no messages."""

import functools
import operator
from typing import Any

from strew._autodiff.edge_sums import EdgeSums
from strew._autodiff.edges import Edges
from strew._autodiff.index_map import COUNT, accumulator_for_long_sums, choose, filled
from strew._autodiff.op_derivatives import widen, working_dtype
from strew._autodiff.rule import Needs, Rule
from strew._framework import Arrays
from strew._inference import Spec
from strew._types import Array, DType


class _BilinearRule(Rule):
    """The result is linear in each of the first two values. Any others are a constant gate."""

    is_linear = True

    @property
    def _sums(self) -> EdgeSums:
        is_reversed = self.operation.mode == "reversed"
        return EdgeSums(self.fw, self.operation, self.indices, self.values[2:], is_reversed)

    def needs(self) -> Needs:
        return Needs(False, len(self.values) > 1, False)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        def with_tangent(place: int) -> Array:
            values = (*self.values[:place], values_dot[place], *self.values[place + 1 :])
            return self.fw.apply(self.operation, self.x, self.indices, values)

        parts = [with_tangent(i) for i, dot in enumerate(values_dot[:2]) if dot is not None]
        return functools.reduce(operator.add, parts) if parts else self.or_zeros(None, self.result)

    def _with_constants(self, *bars: Any) -> Arrays:
        """Return the cotangents of all arrays, given those of the first values."""
        return (None, *bars, *[None] * len(self.values))[: 1 + len(self.values)]

    def _cast(self, array: Array, dtype: DType) -> Array:
        return array if self.fw.dtype(array) == dtype else self.fw.astype(array, dtype)


class DotRule(_BilinearRule):
    """`gather_dot`: each array's cotangent is a sum of the other's rows, weighted by the edges'."""

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        def bar(sums: EdgeSums, own: Array, other: Array) -> Array:
            dtype = self.fw.dtype(own)
            rows = widen(self.fw, other) if dtype == working_dtype(dtype) else other
            return self._cast(sums.add(own.shape[0], rows, cotangent), dtype)

        a, b = self.values[:2]
        a_bar = bar(self._sums.transposed(), a, b) if wanted[1] else None
        return self._with_constants(a_bar, bar(self._sums, b, a) if wanted[2] else None)


class MessageSumRule(_BilinearRule):
    """`gather_scatter` with "add", "sub" or "mean", where it is given which terms take part."""

    @property
    def _weights(self) -> Any:
        return self.values[1] if len(self.values) > 1 else None

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        fw, rows, weights = self.fw, self.values[0], self._weights
        if self.operation.op != "mean":
            return self._bars(self._sums, self._per_term(cotangent), rows, weights, wanted)
        # In 16 bits, one term's share of a small cotangent could round to 0.
        shared = self._per_term(widen(fw, cotangent))
        if weights is not None and not isinstance(weights, Spec):
            weights = widen(fw, weights)
        return self._bars(self._sums, shared, rows, weights, wanted)

    def _counts(self, like: Array) -> Array:
        """Return among how many terms each element of the result is shared, or 1 for none."""
        counts = Edges(self.fw, self.operation, self.x, self.indices, self.values[0]).count(like)
        counts = counts.reshape((counts.shape[0], *[1] * (len(like.shape) - 1)))
        return self._with_start(counts)

    def _with_start(self, counts: Array) -> Array:
        if self.operation.include_self:
            return counts + 1
        return choose(self.fw, counts > 0, counts, 1)

    def _per_term(self, table: Array) -> Array:
        """Multiply by the partial derivative of the result with respect to a term in it."""
        if self.operation.op in ("add", "sub"):
            return -table if self.operation.op == "sub" else table
        return table / self._cast(self._counts(table), self.fw.dtype(table))

    def _tangent_accumulator(self, terms: Array) -> str | None:
        is_mean = self.operation.op == "mean"
        return accumulator_for_long_sums(self.operation, self.fw.dtype(terms)) if is_mean else None

    def _dot_dtype(self, shared: Array, weights: Array) -> DType:
        return max(self.fw.dtype(shared), self.fw.dtype(weights), key=lambda dtype: dtype.itemsize)

    def _bars(
        self, sums: EdgeSums, shared: Array, rows: Array, weights: Any, wanted: tuple[bool, ...]
    ) -> Arrays:
        """Return all cotangents, given what each message gets of its target's."""
        rows_bar = weights_bar = None
        if wanted[1]:
            rows_bar = sums.transposed().add(rows.shape[0], shared, weights)
            rows_bar = self._cast(rows_bar, self.fw.dtype(self.values[0]))
        if any(wanted[2:3]):
            weights_bar = sums.dots(rows, shared, weights, self._dot_dtype(shared, weights))
            weights_bar = self._cast(weights_bar, self.fw.dtype(self._weights))
        return self._with_constants(rows_bar, weights_bar)


class MaskedSumRule(MessageSumRule):
    """A sum or a mean that skips NaNs and has no weights, so that the rows show which take part."""

    is_linear = False

    def needs(self) -> Needs:
        return Needs(False, True, False)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        if values_dot[0] is None:
            return self.or_zeros(None, self.result)
        terms = choose(self.fw, self._is_number, widen(self.fw, values_dot[0]))
        total = self._sums.add(self.x.shape[0], terms, None, self._tangent_accumulator(terms))
        return self._cast(self._per_term(total), self.fw.dtype(self.values[0]))

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        shared = self._per_term(widen(self.fw, cotangent))
        _, bar = self._bars(self._sums, shared, self.values[0], None, (False, True))
        return None, choose(self.fw, self._is_number, bar)

    @functools.cached_property
    def _is_number(self) -> Array:
        rows = self.fw.stop_gradient(self.values[0])
        return rows == rows

    def _counts(self, like: Array) -> Array:
        ones = self.fw.astype(self._is_number, COUNT)
        return self._with_start(self._sums.add(self.x.shape[0], ones, None))


class GatedMessageRule(MessageSumRule):
    """A minimum or a maximum, whose ties share equally, or a weighted sum or mean that skips NaNs.

    Each is, near its arguments, a sum or a mean of the terms that pass a gate. 16-bit floats are
    widened, so a product is not rounded before it is compared.
    """

    is_linear = False

    @property
    def _is_extreme(self) -> bool:
        return self.operation.op in ("min", "max")

    def needs(self) -> Needs:
        return Needs(False, True, self._is_extreme)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        fw, (rows, weights), targets = self.fw, self._factors, self.x.shape[0]
        rows_dot, weights_dot = (d if d is None else widen(fw, d) for d in (*values_dot, None)[:2])
        accumulator = self._tangent_accumulator(rows)
        parts = [
            self._gated.add(targets, sent, scale, accumulator)
            for sent, scale in ((rows_dot, weights), (rows, weights_dot))
            if sent is not None and scale is not None
        ]
        if not parts:
            return self.or_zeros(None, self.result)
        total = functools.reduce(operator.add, parts)
        return self._cast(self._per_term(total), fw.dtype(self.values[0]))

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        shared = self._per_term(widen(self.fw, cotangent))
        return self._bars(self._gated, shared, *self._factors, wanted)

    @functools.cached_property
    def _factors(self) -> tuple[Array, Array]:
        rows = widen(self.fw, self.values[0])
        if self._weights is not None:
            return rows, widen(self.fw, self._weights)
        return rows, filled(self.fw, self.indices[0].shape, 1, self.fw.dtype(rows), rows)

    @functools.cached_property
    def _gated(self) -> EdgeSums:
        fw = self.fw
        gate = tuple(map(fw.stop_gradient, self._factors))
        dtype = fw.dtype(gate[0])
        if self._is_extreme and self._weights is not None and fw.dtype(self.result) != dtype:
            zeros = filled(fw, self.x.shape, 0, dtype, gate[0])
            gate += (fw.apply(self.operation.replace(accumulator=None), zeros, self.indices, gate),)
        elif self._is_extreme:
            gate += (widen(fw, fw.stop_gradient(self.result)),)
        return EdgeSums(fw, self.operation, self.indices, gate)

    def _counts(self, like: Array) -> Array:
        has_start = self.operation.include_self
        counts = self._gated.count_passing(self.x.shape, at_least_one=not has_start)
        if not has_start:
            return counts
        if not self._is_extreme:
            return counts + 1
        # Where no message ties, the start has won.
        return counts + self.fw.astype(self._gated.gate[2] == 0, self.fw.dtype(counts))
