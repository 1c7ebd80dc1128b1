"""The derivatives of scatters and gathers."""

import functools
import math
from typing import Any

import numpy as np

from strew._autodiff.index_map import (
    IndexMap,
    IndexMapWithoutNans,
    accumulator_for_long_sums,
    choose,
    filled,
)
from strew._autodiff.op_derivatives import OP_DERIVATIVES, OpDerivative, widen, working_dtype
from strew._autodiff.rule import Needs, Rule
from strew._framework import Arrays
from strew._inference import Inferred, Spec
from strew._operation import Operation
from strew._types import Array, Shape


class GatherRule(Rule):
    """Every gather. A skipped element is `fill_value`, or comes from `values[0]` if given."""

    is_linear = True

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        self.operation = self.operation.replace(fill=bytes(self.fw.dtype(self.x).itemsize))
        return super().jvp(x_dot, values_dot)

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        fw = self.fw
        index_map = IndexMap(fw, self.operation, self.x.shape, self.indices, None, cotangent)
        if fw.is_empty(cotangent.shape) or (self.values and fw.is_empty(self.x.shape)):
            return (index_map.table(0, fw.dtype(cotangent)), cotangent)[: len(wanted)]
        x_bar = index_map.total(cotangent) if wanted[0] else None
        return (x_bar, *(choose(fw, ~index_map.valid_mask(), cotangent) for _ in self.values))


class ScatterRule(Rule):
    """Every scatter, by the derivative of its op."""

    @functools.cached_property
    def inferred(self) -> Inferred:
        return self.fw.infer(self.operation, self.x, self.indices, self.values)

    @property
    def is_linear(self) -> bool:
        return OP_DERIVATIVES[str(self.inferred.op)].linear and not self.inferred.skips_nan

    def needs(self) -> Needs:
        op = self.inferred.op
        reads_x = not OP_DERIVATIVES[str(op)].linear and self.inferred.include_self
        return Needs(reads_x, not self.is_linear, op in ("min", "max"))

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        if self.is_linear:
            return super().jvp(x_dot, values_dot)
        (updates_dot,) = values_dot
        derivative, dtype = self.derivative(self.result), self.fw.dtype(self.result)
        index_map = derivative.index_map
        if x_dot is None:
            total = index_map.table(0, working_dtype(dtype))
        else:
            total = derivative.of_x(widen(self.fw, x_dot))
        if updates_dot is not None and 0 not in index_map.shape:
            terms = derivative.of_updates(
                index_map.fit(widen(self.fw, updates_dot), differentiated=True)
            )
            total = index_map.scatter(total, terms, "add", **self._accumulation(terms))
        return self.fw.astype(derivative.divide(total), dtype)

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        derivative, dtype = self.derivative(cotangent), self.fw.dtype(cotangent)
        index_map = derivative.index_map
        shared = derivative.divide(widen(self.fw, cotangent) if derivative.rounds else cotangent)
        x_bar = derivative.of_x(shared) if wanted[0] else None
        updates_bar = (
            index_map.unfit(derivative.of_updates(index_map.gather(shared))) if wanted[1] else None
        )
        if wanted[1] and (scale := self.operation.scale):
            updates_bar = updates_bar * self.fw.full((), np.ndarray((), dtype, scale), cotangent)
        return tuple(
            bar if bar is None else self.fw.astype(bar, dtype) for bar in (x_bar, updates_bar)
        )

    def derivative(self, like: Array) -> OpDerivative:
        (updates,) = self.values
        call = (self.fw, self.operation, self.x.shape, self.indices)
        if self.inferred.skips_nan:
            index_map: IndexMap = IndexMapWithoutNans(*call, updates, like)
        else:
            index_map = IndexMap(*call, updates.shape, like)
        fit = functools.partial(index_map.fit, updates)
        return OP_DERIVATIVES[str(self.inferred.op)](
            index_map, self.inferred, self.x, fit, self.result
        )

    def _accumulation(self, terms: Array) -> dict[str, Any]:
        """Return the options that keep the sum of a mean's tangents as accurate as its own."""
        if self.inferred.op != "mean":
            return {}
        return {"accumulator": accumulator_for_long_sums(self.operation, self.fw.dtype(terms))}


class FlatRule(Rule):
    """NumPy's `put` and its kin: the rule of the operator on one axis, between two reshapes."""

    is_linear = True

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        fw, dtype, (index,) = self.fw, self.fw.dtype(cotangent), self.indices
        operation = self.operation.replace(name=self.operation.name.removesuffix("/flat"))
        shape, x = tuple(self.x.shape), Spec(self._flat(self.x.shape), dtype)
        if not self.values:
            (x_bar,) = GatherRule(fw, operation, x, (index,), (), None).vjp(cotangent, wanted)
            return (x_bar.reshape(shape),)

        updates = given = Spec(tuple(self.values[0].shape), dtype)
        if repeats := operation.name == "numpy.put":
            index = index.reshape(self._flat(index.shape))
            index = index[..., :0] if fw.is_empty(given.shape) else index
            updates = Spec((*given.shape[: operation.mapped], index.shape[-1]), dtype)
        rule = ScatterRule(fw, operation, x, (index,), (updates,), None)
        x_bar, bar = rule.vjp(cotangent.reshape(x.shape), wanted)
        if repeats and wanted[1]:
            wrap = Operation("scatter", "add", -1, bounds="periodic")
            zeros = filled(fw, self._flat(given.shape), 0, dtype, cotangent)
            places = fw.arange(index.shape[-1], cotangent)
            bar = fw.apply(wrap, zeros, (places,), (bar,)).reshape(given.shape)
        return (x_bar if x_bar is None else x_bar.reshape(shape)), bar

    def _flat(self, shape: Shape) -> Shape:
        return (*shape[: self.operation.mapped], math.prod(shape[self.operation.mapped :]))
