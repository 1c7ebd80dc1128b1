"""The derivatives of every operation, for every framework.

They are those of the result as it is computed, and all their sums are strew's own scatters, so they
too have the same bits in every run. None stands for zeros. Nothing is conjugated.
"""

import functools
import math
from typing import Any, NamedTuple

from strew._autodiff.edges import Edges
from strew._autodiff.pairing import (
    Pairing,
    PairingWithoutNans,
    accumulator_for_derivatives,
    accumulator_for_long_sums,
    choose,
    filled,
    sum_along,
)
from strew._autodiff.slopes import SLOPES, Slopes, widen, working_dtype
from strew._framework import Arrays, Framework
from strew._operation import Operation, Outline
from strew._table import OPERATORS
from strew._types import Array


class Needs(NamedTuple):
    """The arrays whose values `vjp` reads. Of the rest it asks only `shape`."""

    x: bool
    values: bool
    result: bool


class _Rule:
    """The derivatives of one call."""

    def __init__(
        self,
        fw: Framework,
        operation: Operation,
        x: Array,
        indices: Arrays,
        values: Arrays,
        result: Array,
    ) -> None:
        self.fw = fw
        self.operation = operation
        self.x = x
        self.indices = indices
        self.values = values
        self.result = result

    @property
    def is_linear(self) -> bool:
        return False

    def needs(self) -> Needs:
        raise NotImplementedError

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        raise NotImplementedError

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        raise NotImplementedError

    def _or_zeros(self, tangent: Any, primal: Array) -> Array:
        if tangent is not None:
            return tangent
        return filled(self.fw, primal.shape, 0, self.fw.dtype(primal), primal)


class _Gather(_Rule):
    @property
    def is_linear(self) -> bool:
        return True

    def needs(self) -> Needs:
        return Needs(False, False, False)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        zero = bytes(self.fw.dtype(x_dot).itemsize)
        return self.fw.apply(self.operation.replace(fill=zero), x_dot, self.indices, ())

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        pairing = Pairing(self.fw, self.operation, self.x.shape, self.indices, None, cotangent)
        if self.fw.is_empty(cotangent.shape):
            return (pairing.table(0, self.fw.dtype(cotangent)),)
        return (pairing.total(cotangent),)


class _Scatter(_Rule):
    @functools.cached_property
    def outline(self) -> Outline:
        return self.fw.outline(self.operation, self.x, self.indices, self.values)

    @property
    def is_linear(self) -> bool:
        return SLOPES[str(self.outline.op)].linear and not self.outline.skips_nan

    def needs(self) -> Needs:
        op = self.outline.op
        reads_x = not SLOPES[str(op)].linear and self.outline.include_self
        return Needs(reads_x, not self.is_linear, op in ("min", "max"))

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        (updates,), (updates_dot,) = self.values, values_dot
        if self.is_linear:
            x_dot, updates_dot = self._or_zeros(x_dot, self.x), self._or_zeros(updates_dot, updates)
            return self.fw.apply(self.operation, x_dot, self.indices, (updates_dot,))
        slopes, dtype = self.slopes(self.result), self.fw.dtype(self.result)
        pairing = slopes.pairing
        if x_dot is None:
            total = pairing.table(0, working_dtype(dtype))
        else:
            total = slopes.of_x(widen(self.fw, x_dot))
        if updates_dot is not None and 0 not in pairing.shape:
            terms = slopes.of_updates(pairing.fit(widen(self.fw, updates_dot), differentiated=True))
            total = pairing.scatter(total, terms, "add", **self._accumulation(terms))
        return self.fw.astype(slopes.divide(total), dtype)

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        slopes, dtype = self.slopes(cotangent), self.fw.dtype(cotangent)
        pairing = slopes.pairing
        shared = slopes.divide(widen(self.fw, cotangent) if slopes.rounds else cotangent)
        x_bar = slopes.of_x(shared) if wanted[0] else None
        updates_bar = (
            pairing.unfit(slopes.of_updates(pairing.gather(shared))) if wanted[1] else None
        )
        return tuple(
            bar if bar is None else self.fw.astype(bar, dtype) for bar in (x_bar, updates_bar)
        )

    def slopes(self, like: Array) -> Slopes:
        (updates,) = self.values
        call = (self.fw, self.operation, self.x.shape, self.indices)
        if self.outline.skips_nan:
            pairing: Pairing = PairingWithoutNans(*call, updates, like)
        else:
            pairing = Pairing(*call, updates.shape, like)
        fit = functools.partial(pairing.fit, updates)
        return SLOPES[str(self.outline.op)](pairing, self.outline, self.x, fit, self.result)

    def _accumulation(self, terms: Array) -> dict[str, Any]:
        """Return the options that keep the sum of a mean's tangents as accurate as its own."""
        if self.outline.op != "mean":
            return {}
        return {"accumulator": accumulator_for_long_sums(self.operation, self.fw.dtype(terms))}


class _GatherScatter(_Rule):
    """The chain rule over its three steps, but sums need no messages in either mode."""

    @functools.cached_property
    def _edges(self) -> Edges:
        return Edges(self.fw, self.operation, self.x, self.indices, self.values[0])

    @property
    def _weights(self) -> Any:
        return self.values[1] if len(self.values) == 2 else None

    @property
    def is_linear(self) -> bool:
        return SLOPES[str(self.operation.op)].linear and self.operation.nan != "skip"

    def needs(self) -> Needs:
        curved = not self.is_linear
        return Needs(curved, curved or self._weights is not None, curved)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        fw, edges, rows = self.fw, self._edges, self.values[0]
        rows_dot, weights_dot = (*values_dot, None)[:2]
        if self.is_linear:
            terms = []
            if x_dot is not None or rows_dot is not None:
                values = (self._or_zeros(rows_dot, rows), *self.values[1:])
                terms.append((self._or_zeros(x_dot, self.x), values))
            if weights_dot is not None:
                terms.append((self._or_zeros(None, self.x), (rows, weights_dot)))
            parts = [fw.apply(self.operation, x, self.indices, values) for x, values in terms]
            return sum(parts[1:], parts[0])
        parts = [] if rows_dot is None else [self._weigh(edges.read(rows_dot))]
        if weights_dot is not None:
            sources = self._unless_nan(edges.read(rows))
            parts.append(sources * edges.spread(weights_dot, sources, differentiated=True))
        messages_dot = sum(parts[1:], parts[0]) if parts else None
        return self._last_step(self._messages).jvp(x_dot, (messages_dot,))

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
            last = self._last_step(messages)
            x_bar, messages_bar = last.vjp(cotangent, (wanted[0], needs_messages))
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
        """Give 0 where a NaN message is skipped. Its factors may be NaN, which a product keeps."""
        return choose(self.fw, self._is_number, factor) if self.operation.nan == "skip" else factor

    def _weigh(self, messages: Array) -> Array:
        if self._weights is None:
            return messages
        return messages * self._unless_nan(self._edges.spread(self._weights, messages))

    def _per_message(self, cotangent: Array, messages: Array) -> Array:
        """Return what each message into a row of a sum or a mean gets of that row's cotangent."""
        if self.operation.op == "add":
            return cotangent
        shared = self._last_step(messages).slopes(cotangent).divide(widen(self.fw, cotangent))
        return self.fw.astype(shared, self.fw.dtype(cotangent))

    def _last_step(self, messages: Array) -> _Scatter:
        edges = self._edges
        return _Scatter(self.fw, edges.scatter, self.x, (edges.targets,), (messages,), self.result)


class _Softmax(_Rule):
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
    def _pairing(self) -> Pairing:
        operation, (ids,), shape = self.operation, self.indices, tuple(self.x.shape)
        size = 0 if operation.size is None else operation.size
        if operation.is_native:
            row, table = "segment_reduce", (size, *shape[len(ids.shape) :])
        else:
            axis = operation.axis % len(shape)
            row, table = "torch_scatter.scatter", (*shape[:axis], size, *shape[axis + 1 :])
        sums = operation.replace(name=row, op="add", size=None, eps=None)
        like = self.x if self._is_log else self.result
        return Pairing(self.fw, sums, table, self.indices, shape, like)

    @functools.cached_property
    def _landed(self) -> Array:
        return self._pairing.landed()

    @property
    def _weights(self) -> Array:
        """The slope in each element of what its segment's logarithms have subtracted."""
        if not self._is_log:
            return self._keep(widen(self.fw, self.result))
        fw, pairing, eps = self.fw, self._pairing, self.operation.eps
        name = self.operation.name.replace("log_softmax", "softmax")
        accumulator = accumulator_for_derivatives(self.operation)
        softmax = self.operation.replace(name=name, fill=None, eps=None, accumulator=accumulator)
        weights = fw.apply(softmax, widen(self.fw, self.x), self.indices, ())
        if not eps:
            return weights
        # `eps` counts as one more element that stays below the maximum by a fixed amount.
        dtype = fw.dtype(weights)
        highest = pairing.gather(pairing.scatter(pairing.table(0, dtype), weights, "max"))
        tied = fw.astype(weights == highest, dtype)
        extra = eps * highest
        return (weights + extra * tied / self._sum_within(tied)) / (1 + extra)

    def _keep(self, array: Array) -> Array:
        return choose(self.fw, self._landed, array)

    def _sum_within(self, array: Array) -> Array:
        accumulator = accumulator_for_long_sums(self.operation, self.fw.dtype(array))
        return self._pairing.gather(self._pairing.total(array, accumulator=accumulator))


def _rule_of(operation: Operation) -> type[_Rule]:
    if operation.name == "gather_scatter":
        return _GatherScatter
    if operation.name not in OPERATORS:
        return _Softmax
    return _Scatter if OPERATORS[operation.name].direction == "scatter" else _Gather


def is_linear(
    fw: Framework, operation: Operation, x: Array, indices: Arrays, values: Arrays
) -> bool:
    """Return whether the result is linear in each array, so that `vjp` is its transpose."""
    return _rule_of(operation)(fw, operation, x, indices, values, None).is_linear


def needs(fw: Framework, operation: Operation, x: Array, indices: Arrays, values: Arrays) -> Needs:
    """Return what has to be kept for `vjp`, besides the indices."""
    return _rule_of(operation)(fw, operation, x, indices, values, None).needs()


def jvp(
    fw: Framework,
    operation: Operation,
    x: Array,
    indices: Arrays,
    values: Arrays,
    result: Array,
    x_dot: Any,
    values_dot: Arrays,
) -> Array:
    """Return the tangent of `result`. At least one tangent is given."""
    return _rule_of(operation)(fw, operation, x, indices, values, result).jvp(x_dot, values_dot)


def vjp(
    fw: Framework,
    operation: Operation,
    x: Array,
    indices: Arrays,
    values: Arrays,
    result: Array,
    cotangent: Array,
    wanted: tuple[bool, ...],
) -> Arrays:
    """Return the cotangents of `x` and of each of `values`, or None for those not `wanted`.

    An array that `needs` leaves out may be anything of its shape that `fw.outline` takes.
    """
    return _rule_of(operation)(fw, operation, x, indices, values, result).vjp(cotangent, wanted)
