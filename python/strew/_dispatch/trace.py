"""Converts the arguments of a traced call, as `Operands` does, but without reading any array."""

import functools
import operator
from typing import Any

import numpy as np

from strew._arrays import adapter_of, as_numpy, dtype_of, is_literal
from strew._core import Plan
from strew._dispatch.operands import (
    Named,
    check_conversion,
    is_real_number_for,
    without_repeats,
)
from strew._dtypes import by_value, index_by_value
from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._traced_plan import PlannedIndex
from strew._types import Array, ArrayLike, DType, NumPyArray, Shape


def trace_of(name: str, *arguments: object) -> "Trace | None":
    """Return the trace that the call `name` belongs to, or None if it can run on memory directly.

    An argument may be an array, a key, a tuple of arrays, or anything else.
    """
    for argument in arguments:
        if argument is None or type(argument) is np.ndarray:
            continue
        if isinstance(argument, tuple | Plan):
            parts = argument if isinstance(argument, tuple) else argument._held
            if trace := trace_of(name, *parts):
                return trace
        elif framework := adapter_of(argument).framework(argument):
            return Trace(name, framework, argument)
    return None


class Trace(Named):
    """One traced call. Inside its `with` block, errors get the call's name."""

    __slots__ = ("framework", "like")

    def __init__(self, name: str, framework: Framework, like: Array) -> None:
        super().__init__(name)
        self.framework = framework
        self.like = like

    def array(self, array: ArrayLike, name: str) -> Array:
        """Return an array of any kind as the framework's."""
        if adapter_of(array) is adapter_of(self.like):
            self.framework.check_memory(array, name)
            return self.framework.as_array(array)
        # A copy, since the framework would not notice a write to it before the backward pass.
        return self._constant(as_numpy(array, name))

    def index(self, index: ArrayLike) -> Array:
        """Return an index as the framework's array. A plan stays a plan."""
        index = self.framework.adopt(index, self.like)
        if isinstance(index, Plan):
            return index
        if adapter_of(index) is adapter_of(self.like):
            return self.array(index, "the index")
        values = (index_by_value if is_literal(index) else as_numpy)(index, "the index")
        if values.dtype.kind not in "biuf":
            raise TypeError(f"the index has dtype {values.dtype}, but must be of an integer dtype")
        array = self._constant(values)
        # JAX rounds 64-bit floats, which one dialect takes as indices.
        if values.dtype.kind == "f" and (values.astype(dtype := dtype_of(array)) != values).any():
            raise IndexError(f"the index does not fit in the {dtype} that its framework uses")
        return array

    def values(self, values: ArrayLike, dtype: DType, name: str, of: str = "the result") -> Array:
        """Return an argument that must have the `dtype` of `of`."""
        values = self.framework.adopt(values, self.like, dtype)
        if is_literal(values):
            number = operator.index(values) if _is_symbolic(values) else values
            return self._constant(by_value(number, dtype, name))
        if dtype_of(values) == dtype:
            return self.array(values, name)
        if not is_real_number_for(values, dtype):
            check_conversion(dtype_of(values), dtype, name, of)
        return self.framework.astype(self.array(values, name), dtype)

    @staticmethod
    def is_plan(index: object) -> bool:
        """Return whether `index` is a plan, traced or not."""
        return isinstance(index, Plan)

    @staticmethod
    def with_policies(operation: Operation, index: object) -> Operation:
        """Fill in the policies that `operation` leaves to a plan."""
        if not isinstance(index, Plan):
            return operation
        policies = operation.negative or index.negative, operation.bounds or index.bounds
        if policies == (operation.negative, operation.bounds):
            return operation
        return operation.replace(negative=policies[0], bounds=policies[1])

    def unplanned(self, index: Array) -> Array:
        """Return the array that a plan was made from, or an index that is no plan."""
        if not isinstance(index, Plan):
            return index
        if index._held:
            return self.index(*index._held)
        if index.device == "cpu":
            return self.framework.share(index, self.like)
        return adapter_of(self.like).from_dlpack(PlannedIndex(index))

    @staticmethod
    def extent(given: Any, name: str) -> int:
        """Return an extent that the caller gave as `name`. A symbolic one stays so."""
        if not hasattr(given, "__index__"):
            raise TypeError(f"{name} is {given!r}, but must be an integer")
        # TorchScript's tracer hands out an extent as a tensor, and warns if that is compared.
        if (operator.index(given) if hasattr(given, "item") else given) < 0:
            raise ValueError(f"{name} is {given}, but cannot be negative")
        extent: int = given if _is_symbolic(given) else operator.index(given)
        return extent

    def apply(self, operation: Operation, x: Array, indices: Arrays, values: Arrays = ()) -> Array:
        """Run `operation`, whose indices may be plans."""
        framework, operation, indices = self._without_plans(operation, x, indices, values)
        return framework.apply(operation, x, indices, values)

    def update(
        self, operation: Operation, targets: Arrays, indices: Arrays, values: list[Arrays]
    ) -> None:
        """Run a scatter in place on each of `targets`."""
        framework, operation, indices = self._without_plans(
            operation, targets[0], indices, values[0]
        )
        framework.update(operation, targets, indices, values)

    def find_unique(self, operation: Operation, ids: ArrayLike) -> tuple[Array, Array]:
        """Return the ids of a `coalesce`, and the rank of each of `ids` among them."""
        with self:
            ids = self.index(ids)
            if operation.size is not None:
                operation = operation.replace(size=int(self.extent(operation.size, "num_segments")))
            return self.framework.unique(self.with_policies(operation, ids), self.unplanned(ids))

    def target(self, out: Array, name: str) -> Array:
        """Return `out`, if the framework could write it."""
        if adapter_of(out) is not adapter_of(self.like):
            raise ValueError(
                f"{name} is a {type(out).__name__}, which cannot hold a result that is traced or "
                "has a gradient; pass an array of the same framework, or detach the arguments"
            )
        self.framework.check_output(out, name)
        self.framework.check_memory(out, name)
        return out

    def old_values(self, out: Array, name: str) -> Array:
        """Return what a `target` holds, as an array to compute with. The cast reads a `jax.Ref`."""
        return self.framework.astype(self.target(out, name), dtype_of(out))

    def check_out(self, out: Array | None, shape: Shape, dtype: DType) -> None:
        """Refuse an `out` that cannot take the result. A plain call does so before it runs too."""
        if out is None:
            return
        self.target(out, "out")
        if tuple(out.shape) != tuple(shape) or dtype_of(out) != dtype:
            raise ValueError(
                f"out is {dtype_of(out)} of shape {tuple(out.shape)}, "
                f"but the result is {dtype} of shape {tuple(shape)}"
            )

    def finish(self, result: Array, out: Array | None) -> Array:
        """Return `result`, or `out` after writing it there."""
        if out is None:
            return result
        self.framework.write(out, result)
        return out

    def _constant(self, values: NumPyArray) -> Array:
        distinct = without_repeats(values)
        array = self.framework.constant(distinct.copy(), self.like)
        repeats = distinct.shape != values.shape
        return self.framework.broadcast_to(array, values.shape) if repeats else array

    def _without_plans(
        self, operation: Operation, x: Array, indices: Arrays, values: Arrays
    ) -> tuple[Framework, Operation, Arrays]:
        if Plan not in map(type, indices):
            return self.framework, operation, indices
        self.framework.infer(operation, x, indices, values)
        # Another system's operator keeps its own rules, which the plan has to agree with.
        if operation.definition.native:
            operation = functools.reduce(self.with_policies, indices, operation)
        arrays = tuple(map(self.unplanned, indices))
        return self.framework.with_plans(arrays, indices), operation.replace(planned=True), arrays


def _is_symbolic(number: object) -> bool:
    return hasattr(number, "__index__") and not isinstance(number, int | np.generic)
