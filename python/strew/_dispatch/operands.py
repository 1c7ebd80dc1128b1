"""Converts the arguments of a call that the bindings cannot read as they are."""

from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, TypeVar

import numpy as np

from strew import _core
from strew._arrays import Buffer, adapter_of, as_numpy, dtype_of, is_literal
from strew._dispatch.arguments import Arguments
from strew._dispatch.keys import read_key
from strew._dispatch.result_types import read_type, real_type, result_type
from strew._dispatch.status import status_for
from strew._dtypes import by_value, dtype_name, index_by_value, is_lossless
from strew._operation import Operation
from strew._table import OPERATORS, Operator
from strew._types import Array, ArrayLike, DType, NumPyArray, Shape

POSITION = np.dtype(np.int64)

Allocate = Callable[[Shape, bool], Buffer]
_Result = TypeVar("_Result")


class Operands:
    """The memory of one call, whose results have the kind and the device of the array `like`.

    The bindings run on `buffers`, `stream`, `executor` and `status`, ask `allocate` for each output
    that the caller did not give, and return what `finish` makes of them.

    Attributes:
        like: The memory of the array `like`.
        out: The memory of the caller's `out`, if any.
        dtype: The dtype of a new result, unless it holds positions.
        is_target: Whether `like` is the `x` of a scatter, whose result keeps its memory order.
    """

    __slots__ = (
        "_adapter",
        "_given",
        "_like",
        "_other_streams",
        "_results",
        "buffers",
        "dtype",
        "executor",
        "is_target",
        "like",
        "out",
        "status",
        "stream",
    )

    buffers: tuple[object, ...]

    def __init__(
        self, like: ArrayLike, name: str, out: Array | None = None, out_name: str = "out"
    ) -> None:
        self._like, self._given, self._adapter = like, out, adapter_of(like)
        self.is_target = False
        self._results: list[Array | None] = []
        self._other_streams: tuple[tuple[int, int | None], ...] = ()
        self.stream = self._adapter.stream(like)
        self.executor = self._adapter.executor
        self.out = None if out is None else self.output(out, out_name)
        self.like = self.out if self.out is not None and out is like else self.array(like, name)
        self.dtype = self.like.dtype
        if self.dtype.hasobject:
            raise TypeError(
                f"{name} has dtype {self.dtype}, but its elements may hold no references"
            )
        self.status = status_for(self.like, self.stream)

    def array(self, array: ArrayLike, name: str) -> Buffer:
        """Return the memory of an input."""
        return self._noted(array, adapter_of(array).as_buffer(array, name, self.stream))

    def output(self, array: Array, name: str) -> Buffer:
        """Return the memory of an array that will be written."""
        return self._noted(array, adapter_of(array).as_output_buffer(array, name, self.stream))

    def _noted(self, array: ArrayLike, buffer: Buffer) -> Buffer:
        if type(buffer) is _core.DeviceArray:
            adapter = adapter_of(array)
            stream = adapter.stream(array) if adapter.names_streams else None
            if stream != self.stream:
                self._other_streams += ((buffer.device_id, stream),)
        return buffer

    def _order_other_streams(self) -> None:
        """Keep each array's framework from reading it, or reusing its memory, under the call."""
        for device, stream in set(self._other_streams):
            if stream is None:
                _core.finish_stream(device, self.stream)
            else:
                _core.follow_stream(device, self.stream, stream)

    def with_room(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Call a function that allocates GPU memory itself, which a framework may be caching."""
        try:
            return function(*arguments)
        except MemoryError:
            if type(self.like) is not _core.DeviceArray or not self._adapter.release_cache():
                raise
        return function(*arguments)

    def index(self, index: ArrayLike) -> Buffer:
        """Return the memory of an index, to which a list is converted."""
        if not is_literal(index):
            return self.array(index, "the index")
        # With a tuple of ops, the first has converted it.
        if type(index) is _core.DeviceArray:
            return index
        values = index_by_value(index, "the index")
        # A mask is turned into coordinates first, and any other type is about to be refused.
        return self.place(values) if values.dtype.kind in "iuf" else values

    def values(self, values: ArrayLike, dtype: DType, name: str, of: str = "the result") -> Buffer:
        """Return the memory of an input in the `dtype` of `of`. One number stays on the host."""
        if is_literal(values):
            converted = by_value(values, dtype, name)
            return self.place(converted) if converted.ndim else converted
        buffer = self.array(values, name)
        if buffer.dtype == dtype:
            return buffer
        check_conversion(buffer.dtype, dtype, name, of)
        if isinstance(buffer, np.ndarray):
            return _cast(buffer, dtype)
        return self.array(adapter_of(values).astype(values, dtype), name)

    def place(self, values: NumPyArray) -> Buffer:
        """Put converted lists on the device of the call."""
        if isinstance(self.like, np.ndarray):
            return values
        return self.array(self._adapter.from_numpy(values, self._like), "an argument")

    def allocate(self, shape: Shape, holds_positions: bool) -> Buffer | None:
        """Return the memory of a new result, or None for a NumPy array like that of the data."""
        dtype, result = POSITION if holds_positions else self.dtype, None
        if self.is_target:
            result = self._adapter.empty_like(self._like)
        elif dtype == self.like.dtype:
            result = self._adapter.empty(self._like, shape)
        elif not isinstance(self.like, np.ndarray):
            result = self._adapter.empty_as(self._like, shape, dtype)
        self._results.append(result)
        if result is not None:
            return self._adapter.as_result_buffer(result, self.stream)
        return None if dtype == self.like.dtype else np.empty(shape, dtype)

    def finish(self, *filled: Any) -> Array:
        """Return the call's result, or a pair of them, given the buffers that hold them."""
        if self._other_streams:
            self._order_other_streams()
        results = []
        if self._given is not None:
            results.append(self._given)
            for array in self._given if isinstance(self._given, tuple) else results:
                adapter_of(array).note_write(array)
        # A call that guessed too few segments has allocated its results twice.
        buffers = filled[len(results) :]
        for made, buffer in zip(
            self._results[len(self._results) - len(buffers) :], buffers, strict=True
        ):
            finish = self._adapter.from_numpy if made is None else self._adapter.finish
            results.append(finish(buffer if made is None else made, self._like))
        return results[0] if len(results) == 1 else tuple(results)


def convert(name: str, op: object, given: Arguments) -> Operands:
    """Convert the arrays of a `call`. Its buffers are in the order of `Arguments`."""
    definition = OPERATORS[name]
    try:
        if given.has_several_caches(definition):
            return _convert_caches(definition, given)
        return _convert(definition, op, given)
    except (IndexError, TypeError, ValueError) as error:
        add_name(error, name)
        raise


def _convert(definition: Operator, op: object, given: Arguments) -> Operands:
    array, name = given.data(definition)
    out_name = "the array to update" if definition.in_place else "out"
    operands = Operands(array if given.like is None else given.like, name, given.out, out_name)
    data = operands.like if given.like is None else operands.array(array, name)
    operands.dtype = data.dtype

    x = updates = fill = sources = weights = None
    if given.omits_x(definition):
        updates = data
        if definition.converts_data:
            operands.dtype = result_type(adapter_of(array), data.dtype, op, given.dtype, given.out)
    else:
        x = data
        operands.is_target = definition.direction == "scatter" and given.like is None
        if given.updates is not None or definition.direction == "scatter":
            updates = _convert_updates(operands, definition, given, data.dtype)
        elif definition.takes_scale:
            operands.dtype = read_type(adapter_of(array), data.dtype, given)

    if definition.gathers_updates:
        sources = operands.index(given.source_index)
    if given.weights is not None:
        factors = given.weights_as(definition, data.dtype)
        weights = operands.values(given.weights, *factors, definition.data_name)
        if definition.takes_dots:
            operands.dtype = weights.dtype

    out, wanted = operands.out, POSITION if definition.outputs == "positions" else operands.dtype
    if out is not None and out.dtype != wanted:
        raise ValueError(f"out has dtype {out.dtype}, but the result has {wanted}")
    if given.fill_value is not None:
        fill = read_fill_value(given.fill_value, operands.dtype)

    if given.has_no_tuples(definition):
        index: object = operands.place(no_tuples(data.shape, updates))
    elif definition.form == "key" and not definition.has_segments:
        on_host = isinstance(data, np.ndarray)
        index = read_key(given.indices, data.shape, operands.index, on_host=on_host)
    else:
        index = operands.index(given.indices)
    scaling = _convert_scaling(operands, definition, given)
    operands.buffers = (x, index, updates, out, fill, sources, weights, *scaling)
    return operands


def _convert_updates(
    operands: Operands, definition: Operator, given: Arguments, dtype: DType
) -> Buffer:
    if given.cache_scale is None:
        given.check_scale_is_given(definition, dtype)
        check_same_dtype(given, definition, dtype)
    else:
        dtype = real_type(given.updates)
    return operands.values(given.updates, dtype, given.updates_name(definition))


def _convert_scaling(
    operands: Operands, definition: Operator, given: Arguments
) -> list[Buffer | None]:
    """Return the scale and the zero point."""
    if given.cache_scale is None:
        return [None, None]
    pairs = given.scaling(definition)
    return [*(operands.values(part, real_type(part), name) for part, name in pairs), None][:2]


def _convert_caches(definition: Operator, given: Arguments) -> Operands:
    name = "the array to update"
    operands = Operands(given.x[0], name, given.x[0], name)
    operands._given = given.x
    caches = tuple(operands.output(cache, name) for cache in given.x)
    parts = given.for_each_cache()
    pairs = zip(parts, caches, strict=True)
    updates = tuple(_convert_updates(operands, definition, part, own.dtype) for part, own in pairs)
    scales = tuple(_convert_scaling(operands, definition, part)[0] for part in parts)
    index = operands.index(given.indices)
    operands.buffers = (caches, index, updates, caches, None, None, None, scales, None)
    return operands


def convert_recorded(
    operation: Operation, x: Array, indices: Sequence[Array], values: Sequence[Array]
) -> Operands:
    """Convert the arrays of an operation that a framework has recorded."""
    with Named(operation.along[0] if operation.along else operation.name):
        operands = Operands(x, "x")
        operands.is_target = operation.definition.direction == "scatter"
        if operation.definition.gathers_updates or operation.is_scaled(values):
            updates = [operands.array(array, "an operand") for array in values]
        else:
            updates = [operands.values(array, operands.dtype, "updates") for array in values]
        operands.buffers = (operands.like, [*map(operands.index, indices)], updates)
    return operands


def _read_ids(ids: ArrayLike, like: ArrayLike) -> tuple[Buffer, Operands, Allocate]:
    operands = Operands(like, "data")
    index = operands.index(ids)
    operands.dtype = index.dtype

    def allocate(shape: Shape, holds_ranks: bool) -> Buffer:
        buffer = operands.allocate(shape, holds_ranks)
        return np.empty(shape, operands.like.dtype) if buffer is None else buffer

    return index, operands, allocate


def find_unique(operation: Operation, ids: ArrayLike, like: ArrayLike) -> tuple[Array, Array]:
    """Return the ids of a `coalesce`, and the rank of each of `ids` among them, -1 if skipped."""
    with Named(operation.name):
        index, operands, allocate = _read_ids(ids, like)
        rules = operation.replace(name="segment_reduce")
        found = operands.with_room(_core.unique, rules, index, operands, allocate)
        distinct, ranks = operands.finish(*found)
    return distinct, ranks


def find_slots(operation: Operation, ids: ArrayLike, data: ArrayLike) -> tuple[Array, Array, int]:
    """Return the ids of a `coalesce`, the slot for each of `ids`, and the number of slots.

    With one slot for each distinct id, the slots are ranks. With more, they are the ids themselves.
    """
    with Named(operation.name):
        index, operands, allocate = _read_ids(ids, data)
        if isinstance(index, np.ndarray) and isinstance(operands.like, np.ndarray):
            rules = operation.replace(name="segment_reduce")
            distinct, slots, count = _core.unique_slots(rules, index, operands, allocate)
            return operands.finish(distinct), slots, count
    distinct, ranks = find_unique(operation, ids, data)
    return distinct, ranks, distinct.shape[0]


def add_name(error: BaseException, name: str) -> None:
    """Begin the message of one of strew's errors with the name of the call."""
    if type(error) in (IndexError, TypeError, ValueError):
        message, name = str(error), name.partition("/")[0]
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


def accumulator_name(dtype: Any, x: ArrayLike) -> str:
    """Return the `accumulator` name of a dtype: "element" if it is the integer type of `x`."""
    name = dtype_name(dtype)
    is_integer = name.startswith(("int", "uint", "bool"))
    return "element" if is_integer and name == dtype_of(x).name else name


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


def check_same_dtype(given: Arguments, definition: Operator, dtype: DType) -> None:
    """Refuse an array of updates that lacks the `dtype` of `x`, unless the call may `widen` it."""
    updates = given.updates
    if given.widen or is_literal(updates) or is_real_number_for(updates, dtype):
        return
    if dtype_of(updates) != dtype:
        # A gather's `updates` is only what its `out` held, and a wrong `out` is a ValueError.
        is_result = definition.direction == "gather" and definition.outputs == "values"
        raise (ValueError if is_result else TypeError)(
            f"{given.updates_name(definition)} has dtype {dtype_of(updates)}, "
            f"but {given.data(definition)[1]} has {dtype}; cast one of them"
        )


def is_real_number_for(values: Array, dtype: DType) -> bool:
    """Return whether `values` is a Python number that JAX has traced, which any float takes."""
    if not getattr(values, "weak_type", False) or adapter_of(values).framework(values) is None:
        return False
    return ("float" in dtype.name or dtype.kind == "c") and dtype_of(values).kind != "c"


def check_conversion(source: DType, dtype: DType, name: str, of: str = "the result") -> None:
    """Refuse to convert an array of another dtype if a value could change."""
    if not is_lossless(source, dtype):
        raise TypeError(
            f"{name} has dtype {source}, and not all of its values fit in the {dtype} of {of}; "
            f"cast {name} to {dtype}, or work in a wider type"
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
