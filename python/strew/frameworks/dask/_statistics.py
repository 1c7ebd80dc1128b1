"""Each result of a call as one pass over the blocks, or two.

The first pass of two finds a *centre* for each segment, its mean or its maximum. The second sums
*terms*, which C++ makes of the values and their centres.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from strew import _core
from strew._operation import Operation
from strew._types import DType, NumPyArray
from strew.frameworks.dask._folds import Fold, State, Updates, fold_for

POSITION_OPS = frozenset(("argmin", "argmax"))

_DOUBLE = np.dtype(np.float64)


def as_stack(operation: Operation) -> Operation:
    """Return `segment_argmax` or `segment_argmin` as a stack of one op, and a stack as it is."""
    if operation.definition.stacks_ops:
        return operation
    op = operation.name.removeprefix("segment_")
    return operation.replace(name="segment_reduce/integers", mode=op, fill=None)


def stack_type(operation: Operation, data: DType) -> DType:
    """Return the dtype of a stack of results."""
    return np.dtype(np.int64) if operation.definition.outputs == "positions" else data


@dataclass(frozen=True)
class TwoPass(ABC):
    """A statistic of two passes. `operation` has its op and its options, and the blocks' rules."""

    operation: Operation
    first: Fold
    second: Fold

    @property
    def element_bytes(self) -> int:
        """The size of the state of one element."""
        return self.first.element_bytes + self.second.element_bytes

    @abstractmethod
    def terms(self, updates: Updates, centres: NumPyArray) -> NumPyArray:
        """Return the rows that the second pass sums."""

    def finish(self, x: NumPyArray, first: State, second: State) -> None:
        """Write the results, wherever a value has taken part."""
        np.copyto(x, self._results(x.dtype, first, self.second.table(second)), where=first[1] > 0)

    def _results(self, dtype: DType, first: State, sums: NumPyArray) -> NumPyArray:
        return sums


class _Variance(TwoPass):
    """Each row of its terms has the deviations, and then their squares."""

    @property
    def element_bytes(self) -> int:
        return self.first.element_bytes + 2 * self.second.element_bytes

    def terms(self, updates: Updates, centres: NumPyArray) -> NumPyArray:
        terms = np.empty((len(updates.rows), 2 * centres.shape[1]))
        deviations, squares = np.hsplit(terms, 2)
        _core.variance_terms(
            self.operation, deviations, squares, updates.rows, updates.ids, centres
        )
        return terms

    def _results(self, dtype: DType, first: State, sums: NumPyArray) -> NumPyArray:
        results, (drifts, squares) = np.empty(first[0].shape, dtype), np.hsplit(sums, 2)
        counts = np.broadcast_to(first[1], results.shape)
        _core.finish_variance(self.operation, results, drifts, squares, counts)
        return results


class _LogSumExp(TwoPass):
    def terms(self, updates: Updates, centres: NumPyArray) -> NumPyArray:
        powers = np.empty(updates.rows.shape)
        _core.log_sum_exp_terms(self.operation, powers, updates.rows, updates.ids, centres)
        return powers

    def _results(self, dtype: DType, first: State, sums: NumPyArray) -> NumPyArray:
        results = np.empty(sums.shape, dtype)
        _core.finish_log_sum_exp(self.operation, results, sums, self.first.table(first))
        return results


class Softmax(TwoPass):
    """Its results for the segments are the sums of the powers, by which a third pass divides."""

    def terms(self, updates: Updates, centres: NumPyArray) -> NumPyArray:
        powers = np.empty(updates.rows.shape, self.second.dtype)
        _core.softmax_terms(self.operation, powers, updates.rows, updates.ids, centres)
        return powers

    def normalize(self, updates: Updates, maxima: NumPyArray, sums: NumPyArray) -> NumPyArray:
        """Return the rows of the result for one block."""
        rows = np.empty(updates.rows.shape, updates.rows.dtype)
        _core.finish_softmax(self.operation, rows, sums.copy(), updates.rows, updates.ids, maxima)
        return rows


Statistic = Fold | TwoPass


def _of_stack(operation: Operation, rules: Operation, op: str, dtype: DType) -> Statistic:
    if op not in ("var", "std", "logsumexp"):
        return fold_for(rules, op, dtype, operation.accumulator)
    own = rules.replace(name="segment_reduce", op=op, ddof=operation.ddof)
    sums = fold_for(rules.replace(nan=None), "add", _DOUBLE, None)
    if op == "logsumexp":
        return _LogSumExp(own, fold_for(rules, "max", dtype, None), sums)
    return _Variance(own, fold_for(rules, "mean", _DOUBLE, None), sums)


def statistics_of(operation: Operation, rules: Operation, dtype: DType) -> tuple[Statistic, ...]:
    """Return what a scatter or a segment function works out, for blocks that follow `rules`."""
    definition, accumulator = operation.definition, operation.accumulator
    if definition.direction == "scatter":
        op = str(operation.op or definition.op)
        # The `x` of segments is only what the empty ones give.
        include_self = operation.include_self and operation.name != "segment_reduce"
        return (fold_for(rules, op, dtype, accumulator, include_self),)
    if not definition.keeps_shape:
        ops = as_stack(operation).stacked_ops
        return tuple(_of_stack(operation, rules, op, dtype) for op in ops)
    own = operation.replace(axis=0)
    sum_type = np.dtype(_core.softmax_sum_type(own, np.empty(0, dtype)))
    sums = fold_for(rules, "add", sum_type, "exact" if accumulator == "exact" else "element")
    return (Softmax(own, fold_for(rules, "max", dtype, None), sums),)
