"""The derivatives of the functions that make several passes over their segments."""

import functools
import math
from typing import Any

from strew._autodiff.index_map import (
    IndexMap,
    accumulator_for_derivatives,
    accumulator_for_long_sums,
    choose,
    filled,
)
from strew._autodiff.op_derivatives import widen
from strew._autodiff.rule import Needs, Rule
from strew._framework import Arrays
from strew._inference import segment_axes
from strew._operation import Operation
from strew._types import Array


class SoftmaxRule(Rule):
    """The softmaxes, and their logarithms."""

    def needs(self) -> Needs:
        return Needs(self._is_log, False, not self._is_log)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        weights, tangent = self._weights, self._keep(widen(self.fw, x_dot))
        centred = tangent - self._sum_within(weights * tangent)
        return self.fw.astype(centred if self._is_log else weights * centred, self.fw.dtype(x_dot))

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        if not self._is_log:
            return (self.jvp(cotangent, ()),)  # Its Jacobian is symmetric.
        kept = self._keep(widen(self.fw, cotangent))
        x_bar = kept - self._weights * self._sum_within(kept)
        return (self.fw.astype(x_bar, self.fw.dtype(cotangent)),)

    @property
    def _is_log(self) -> bool:
        return self.operation.name.endswith("log_softmax")

    @functools.cached_property
    def _index_map(self) -> IndexMap:
        operation, (ids,), shape = self.operation, self.indices, tuple(self.x.shape)
        axes = segment_axes(operation, self.fw.spec(self.x), self.fw.spec(ids))
        name = "segment_reduce" if operation.definition.native else "torch_scatter.scatter"
        table = axes.table_shape(shape, operation.size)
        sums = operation.replace(name=name, op="add", size=None, eps=None)
        like = self.x if self._is_log else self.result
        return IndexMap(self.fw, sums, table, self.indices, shape, like)

    @functools.cached_property
    def _valid_mask(self) -> Array:
        return self._index_map.valid_mask()

    @property
    def _weights(self) -> Array:
        """The gradient of each segment's log-sum-exp: the softmax, corrected for any `eps`."""
        if not self._is_log:
            return self._keep(widen(self.fw, self.result))
        fw, index_map, eps = self.fw, self._index_map, self.operation.eps
        name = self.operation.name.replace("log_softmax", "softmax")
        accumulator = accumulator_for_derivatives(self.operation)
        softmax = self.operation.replace(name=name, fill=None, eps=None, accumulator=accumulator)
        weights = fw.apply(softmax, widen(self.fw, self.x), self.indices, ())
        if not eps:
            return weights
        # `eps` counts as one more element that stays below the maximum by a fixed amount.
        # So a segment of only -inf has no weight, where its softmax is NaN.
        weights = choose(fw, self.x != -math.inf, weights)
        dtype = fw.dtype(weights)
        highest = index_map.gather(index_map.scatter(index_map.table(0, dtype), weights, "max"))
        tied = fw.astype(weights == highest, dtype)
        extra = eps * highest
        return (weights + extra * tied / self._sum_within(tied)) / (1 + extra)

    def _keep(self, array: Array) -> Array:
        return choose(self.fw, self._valid_mask, array)

    def _sum_within(self, array: Array) -> Array:
        accumulator = accumulator_for_long_sums(self.operation, self.fw.dtype(array))
        return self._index_map.gather(self._index_map.total(array, accumulator=accumulator))


class FirstExtremeRule(Rule):
    """torch_scatter's minima and maxima: the first of a tie takes the whole gradient.

    Where nothing won, the position lies past the end, and any old value in `values` stays.
    """

    def needs(self) -> Needs:
        return Needs(False, False, True)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        gather = Operation("gather_elements", axis=self._axis, bounds="drop")
        tangent = self.fw.apply(gather, self.or_zeros(x_dot, self.x), (self.result,), ())
        old_dot = next(iter(values_dot), None)
        return tangent if old_dot is None else self.fw.where(self._stays, old_dot, tangent)

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        fw, scatter = self.fw, Operation("scatter_elements", "add", self._axis, bounds="drop")
        zeros = filled(fw, self.x.shape, 0, fw.dtype(cotangent), cotangent)
        x_bar = fw.apply(scatter, zeros, (self.result,), (cotangent,)) if wanted[0] else None
        return (x_bar, *(choose(fw, self._stays, cotangent) for _ in self.values))

    @functools.cached_property
    def _axis(self) -> int:
        spec = self.fw.spec
        return segment_axes(self.operation, spec(self.x), spec(self.indices[0])).first

    @property
    def _stays(self) -> Array:
        return self.result == self.x.shape[self._axis]
