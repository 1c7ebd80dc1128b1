"""The way into a call for everything that is not already a NumPy array of the right dtype."""

from types import TracebackType
from typing import Any

import numpy as np

from strew._arrays import Buffer, as_numpy, dtype_of, is_literal, kind_of
from strew._dispatch.keys import read_key
from strew._dispatch.status import status_for
from strew._dtypes import by_value, dtype_name, index_by_value, is_lossless
from strew._table import OPERATORS, Operator
from strew._types import Array, ArrayLike, DType, NumPyArray, Shape


class Operands:
    """The array arguments of one call, converted.

    `_core.call` makes this, runs on `buffers`, `stream`, `executor` and `status`, asks `allocate`
    for an output if there is none, and returns what `finish` makes of it. Without `widen`, an array
    of updates must have the very dtype of x, as some dialects demand.
    """

    __slots__ = (
        "_kind",
        "_on_cpu",
        "_out",
        "_result",
        "_widen",
        "_x",
        "buffers",
        "executor",
        "status",
        "stream",
    )

    def __init__(
        self,
        name: str,
        x: ArrayLike,
        indices: ArrayLike,
        updates: ArrayLike,
        out: Array | None,
        fill_value: ArrayLike,
        widen: bool,
    ) -> None:
        row = OPERATORS[name]
        self._out = out
        self._widen = widen
        self._result: Array | None = None
        target = "the array to update" if row.in_place else "out"
        try:
            if has_several_caches(row, x):
                self._read_caches(x, indices, updates, target)
                return
            self._settle_kind(x)
            source, destination = self._read_target(x, out, target)
            if row.form == "key":
                index: object = read_key(indices, source.shape, self._read_index)
            else:
                index = self._read_index(indices)
            values = fill = None
            if row.direction == "scatter":
                values = self._read_values(updates, source.dtype, "updates")
            elif fill_value is not None:
                fill = read_fill_value(fill_value, source.dtype)
            if means_no_tuples(row, indices):
                index = self._place(no_tuples(source.shape, values))
            self.buffers: tuple[object, ...] = (source, index, values, destination, fill)
        except (IndexError, TypeError, ValueError) as error:
            add_name(error, name)
            raise

    def allocate(self, shape: Shape, dtype: DType | None = None) -> Buffer | None:
        """Return the memory of a new result, or None to ask for a NumPy array."""
        if dtype is None:
            self._result = self._kind.empty(self._x, shape)
        elif not self._on_cpu:
            self._result = self._kind.empty_as(self._x, shape, dtype)
        if self._result is None:
            return None
        return self._kind.expose_result(self._result, self.stream)

    def finish(self, filled: Buffer) -> Array:
        """Return the call's result."""
        if self._out is None:
            return self._kind.finish(filled if self._result is None else self._result, self._x)
        for array in self._out if isinstance(self._out, tuple) else (self._out,):
            kind_of(array).note_write(array)
        return self._out

    def _settle_kind(self, x: ArrayLike) -> None:
        self._x = x
        self._kind = kind_of(x)
        self.stream = self._kind.stream(x)
        self.executor = self._kind.executor

    def _read_caches(
        self, caches: tuple[Array, ...], starts: ArrayLike, updates: ArrayLike, name: str
    ) -> None:
        check_caches(caches, updates)
        self._settle_kind(caches[0])
        targets = tuple(self._read_target(cache, cache, name)[0] for cache in caches)
        values = tuple(
            self._read_values(part, target.dtype, "updates")
            for part, target in zip(updates, targets, strict=True)
        )
        self.buffers = (targets, self._read_index(starts), values, targets, None)

    def _read_target(
        self, x: ArrayLike, out: Array | None, name: str
    ) -> tuple[Buffer, Buffer | None]:
        destination = None if out is None else kind_of(out).expose_output(out, name, self.stream)
        if destination is not None and out is x:
            source = destination
        else:
            source = self._kind.expose(x, "x", self.stream)
        if source.dtype.hasobject:
            raise TypeError(f"x has dtype {source.dtype}, but its elements may hold no references")
        if destination is not None and destination.dtype != source.dtype:
            raise ValueError(f"out has dtype {destination.dtype}, but x has {source.dtype}")
        self._on_cpu = isinstance(source, np.ndarray)
        self.status = status_for(source, self.stream)
        return source, destination

    def _expose(self, array: Array, name: str) -> Buffer:
        return kind_of(array).expose(array, name, self.stream)

    def _place(self, values: NumPyArray) -> Buffer:
        """Put converted scalars or lists on the device of x."""
        if self._on_cpu:
            return values
        return self._expose(self._kind.from_numpy(values, self._x), "an argument")

    def _read_index(self, index: ArrayLike) -> Buffer:
        if not is_literal(index):
            return self._expose(index, "the index")
        values = index_by_value(index, "the index")
        # A mask is turned into coordinates first, and any other type is about to be refused.
        return self._place(values) if values.dtype.kind in "iuf" else values

    def _read_values(self, values: ArrayLike, dtype: DType, name: str) -> Buffer:
        if is_literal(values):
            return self._place(by_value(values, dtype, name))
        buffer = self._expose(values, name)
        if buffer.dtype == dtype:
            return buffer
        check_conversion(buffer.dtype, dtype, name, self._widen)
        if isinstance(buffer, np.ndarray):
            return _cast(buffer, dtype)
        return self._expose(kind_of(values).astype(values, dtype), name)


def add_name(error: BaseException, name: str) -> None:
    """Begin the message of one of strew's errors with the name of the call."""
    if type(error) in (IndexError, TypeError, ValueError):
        message = str(error)
        if not message.startswith(f"{name}: "):
            error.args = (f"{name}: {message}",)


class Named:
    """A `with` block inside which errors get the name of a call."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> str:
        return self.name

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is not None:
            add_name(error, self.name)


def has_several_caches(row: Operator, x: object) -> bool:
    """Return whether `x` is a tuple of caches, to be updated in one call."""
    return row.in_place and row.form == "cache" and isinstance(x, tuple)


def check_caches(caches: tuple[Array, ...], updates: object) -> None:
    """Refuse updates that are not one for each cache."""
    if not caches or not isinstance(updates, tuple) or len(updates) != len(caches):
        raise ValueError("a tuple of caches needs an equally long tuple of updates, not empty")


def accumulator_name(dtype: Any, x: ArrayLike) -> str:
    """Return the option's value for a dtype. Only floats have names of their own there."""
    name = dtype_name(dtype)
    is_integer = name.startswith(("int", "uint", "bool"))
    return "element" if is_integer and name == dtype_of(x).name else name


def means_no_tuples(row: Operator, indices: object) -> bool:
    """Return whether `indices` is the `[]` that `no_tuples` stands for."""
    return row.native and row.form == "nd" and isinstance(indices, list) and not indices


def no_tuples(shape: Shape, updates: Buffer | None) -> NumPyArray:
    """Return what `[]` means as a list of tuples: none, of a length that suits the updates.

    Its own shape would make it one tuple of length 0, which addresses the whole of x.
    """
    given = () if updates is None else updates.shape

    def suits(depth: int) -> bool:
        wanted = (0, *shape[depth:])
        pairs = zip(reversed(given), reversed(wanted), strict=False)
        return len(given) <= len(wanted) and all(ours in (1, theirs) for ours, theirs in pairs)

    return np.empty((0, next(filter(suits, range(len(shape), -1, -1)), len(shape))), np.int64)


def check_conversion(source: DType, dtype: DType, name: str, widen: bool = True) -> None:
    """Refuse to convert an array of another dtype, unless it may `widen` and no value changes."""
    if not widen:
        raise TypeError(f"{name} has dtype {source}, but x has {dtype}; cast one of them")
    if not is_lossless(source, dtype):
        raise TypeError(
            f"{name} has dtype {source}, and not all of its values fit in the {dtype} of x; "
            f"cast {name} to {dtype}, or x to a wider type"
        )


def _cast(array: NumPyArray, dtype: DType) -> NumPyArray:
    """Cast without writing out the repeats of a broadcast array."""
    if 0 not in array.strides:
        return array.astype(dtype)
    return np.broadcast_to(without_repeats(array).astype(dtype), array.shape)


def without_repeats(array: NumPyArray) -> NumPyArray:
    """Return a view with each broadcast axis cut to one entry."""
    return array[(..., *(slice(None) if stride else slice(1) for stride in array.strides))]


def read_fill_value(value: Any, dtype: DType) -> NumPyArray:
    """Return `fill_value` as one element of `dtype`."""
    if is_literal(value):
        fill = by_value(value, dtype, "fill_value")
    else:
        fill = as_numpy(value, "fill_value")
        check_conversion(fill.dtype, dtype, "fill_value")
    if fill.ndim != 0:
        raise ValueError(f"fill_value has shape {fill.shape}, but must be a scalar")
    return fill.astype(dtype, copy=False)
