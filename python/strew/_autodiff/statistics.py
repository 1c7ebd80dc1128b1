"""The derivatives of a `segment_reduce` whose results, one for each op, are stacked."""

import functools
import math
import operator
from typing import Any

from strew._autodiff.index_map import COUNT, IndexMap, accumulator_for_long_sums, choose, filled
from strew._autodiff.indexing import ScatterRule
from strew._autodiff.op_derivatives import widen
from strew._autodiff.rule import Needs, Rule
from strew._framework import Arrays
from strew._operation import Operation
from strew._table import COMPOSED_OPS
from strew._types import Array, Shape


class StatisticsRule(Rule):
    """Each fold has its scatter's rule. Any other op has a slope for each element of the data."""

    def needs(self) -> Needs:
        return Needs(True, False, True)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        fw, tangents = self.fw, []
        for level, op in enumerate(self.operation.stacked_ops):
            if op in COMPOSED_OPS:
                terms = fw.apply_slope(self._keep(widen(fw, x_dot)), self._slopes(op, level))
                tangents.append(fw.astype(self._total(terms), fw.dtype(x_dot)))
            else:
                tangents.append(self._fold(op, level).jvp(None, (x_dot,)))
        return self._stack(tangents)

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        fw, bars = self.fw, []
        for level, op in enumerate(self.operation.stacked_ops):
            own = self._level(cotangent, level)
            if op in COMPOSED_OPS:
                spread = self._keep(self._index_map.gather(widen(fw, own)))
                bars.append(fw.apply_slope(spread, self._slopes(op, level)))
            else:
                bars.append(widen(fw, self._fold(op, level).vjp(own, (False, True))[1]))
        return (fw.astype(functools.reduce(operator.add, bars), fw.dtype(cotangent)),)

    def _level(self, stack: Array, level: int) -> Array:
        return stack[(*[slice(None)] * self.operation.mapped, level)]

    def _stack(self, tables: list[Array]) -> Array:
        fw, mapped, shape = self.fw, self.operation.mapped, self._table_shape
        first, *rest = (table.reshape((*shape[:mapped], 1, *shape[mapped:])) for table in tables)
        levels = fw.arange(len(tables), first).reshape((len(tables), *[1] * len(shape[mapped:])))
        for level, table in enumerate(rest, 1):
            first = fw.where(levels == level, table, first)
        return first

    @property
    def _table_shape(self) -> Shape:
        shape, mapped = tuple(self.result.shape), self.operation.mapped
        return (*shape[:mapped], *shape[mapped + 1 :])

    def _as(self, name: str, **fields: Any) -> Operation:
        """Return another operation over the same segments."""
        return self.operation.replace(name=name, mode=None, fill=None, ddof=None, **fields)

    def _fold(self, op: str, level: int) -> ScatterRule:
        fw, result = self.fw, self._level(self.result, level)
        scatter = self._as("segment_reduce", op=op, size=None, include_self=False)
        start = filled(fw, self._table_shape, 0, fw.dtype(result), result)
        return ScatterRule(fw, scatter, start, self.indices, (self.x,), result)

    @functools.cached_property
    def _index_map(self) -> IndexMap:
        sums = self._as("segment_reduce", op="add", size=None)
        return IndexMap(self.fw, sums, self._table_shape, self.indices, self.x.shape, self.x)

    @functools.cached_property
    def _takes_part(self) -> Array:
        lands = self._index_map.valid_mask()
        return lands & (self.x == self.x) if self.operation.nan == "skip" else lands

    def _keep(self, array: Array, otherwise: float = 0) -> Array:
        return choose(self.fw, self._takes_part, array, otherwise)

    def _total(self, terms: Array) -> Array:
        accumulator = accumulator_for_long_sums(self.operation, self.fw.dtype(terms))
        return self._index_map.total(terms, accumulator=accumulator)

    def _slopes(self, op: str, level: int) -> Array:
        if op == "logsumexp":
            return self._softmax()
        fw, deviations = self.fw, self._deviations
        # No count reaches the limit, and a larger number would not fit its type.
        freedom = self._counts - min(self.operation.ddof or 0, 2**31 - 1)
        varies, divisors = freedom > 0, fw.astype(freedom, fw.dtype(deviations))
        if op == "var":
            return self._divide(deviations + deviations, divisors, varies)
        # At no spread the root has a corner, whose slope is taken to be 0.
        roots = widen(fw, self._level(self.result, level))
        varies = varies & (roots != 0)
        return self._divide(self._divide(deviations, roots, varies), divisors, varies)

    def _divide(self, selection: Array, table: Array, where: Array) -> Array:
        """Divide each element by its segment's entry, and give 0 in the segments not `where`."""
        fw, index_map = self.fw, self._index_map
        kept = self._takes_part & index_map.gather(where)
        return choose(fw, kept, selection) / choose(fw, kept, index_map.gather(table), 1)

    @functools.cached_property
    def _counts(self) -> Array:
        return self._index_map.total(self.fw.astype(self._takes_part, COUNT))

    @functools.cached_property
    def _deviations(self) -> Array:
        """Each value less its segment's mean. The second round removes that mean's rounding."""
        values = self._keep(widen(self.fw, self.x))
        counts, has_values = self.fw.astype(self._counts, self.fw.dtype(values)), self._counts > 0
        for _ in range(2):
            means = self._total(self._divide(values, counts, has_values))
            values = self._keep(values - self._index_map.gather(means))
        return values

    def _softmax(self) -> Array:
        """Return the slopes of a log-sum-exp: 0 throughout a segment that holds only -inf."""
        fw, index_map = self.fw, self._index_map
        scores = self._keep(widen(fw, self.x), -math.inf)
        is_live = index_map.gather(index_map.total(scores != -math.inf))
        softmax = self._as("segment_softmax", nan=None, accumulator=None)
        return choose(fw, is_live, fw.apply(softmax, choose(fw, is_live, scores), self.indices, ()))
