"""The way into the functions that are more than one row of the operator table."""

from types import TracebackType
from typing import Any, Self

import numpy as np

from strew._arrays import Buffer, kind_of
from strew._core import Settings
from strew._dispatch.operands import Operands, add_name, read_fill_value
from strew._dispatch.result_types import result_type
from strew._dispatch.status import status_for
from strew._types import Array, ArrayLike, DType, Shape


class Steps(Operands):
    """The arrays of one such call, whose results have the kind of `data`.

    Inside its `with` block, errors get the call's name.
    """

    __slots__ = ("_data_name", "_name", "data")

    data: Buffer

    def __init__(self, name: str, data: ArrayLike, data_name: str, out: Array | None) -> None:
        self._name = name
        self._data_name = data_name
        self._out = out
        self._widen = True
        self._result = None
        self._settle_kind(data)

    def __enter__(self) -> Self:
        try:
            self.data = self._expose(self._x, self._data_name)
        except (TypeError, ValueError) as error:
            add_name(error, self._name)
            raise
        self._on_cpu = isinstance(self.data, np.ndarray)
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is not None:
            add_name(error, self._name)

    def index(self, index: ArrayLike) -> Buffer:
        """Return the memory of an index."""
        return self._read_index(index)

    def values(self, values: ArrayLike, name: str) -> Buffer:
        """Return the memory of an argument that has the dtype of `data`."""
        return self._read_values(values, self.data.dtype, name)

    def settings(
        self,
        *,
        negative: str | None = None,
        bounds: str | None = None,
        accumulator: Any = None,
        nan: str | None = None,
        fill_value: ArrayLike = None,
        dtype: DType | None = None,
        threads: int | None = None,
        backend: str | None = None,
    ) -> Settings:
        """Return the call's options as the bindings take them. `dtype` is the result's."""
        wanted = self.data.dtype if dtype is None else dtype
        fill = None if fill_value is None else read_fill_value(fill_value, wanted)
        return Settings(
            self.stream, self.executor, status_for(self.data, self.stream),
            negative, bounds, accumulator, nan, fill, threads, backend,
        )  # fmt: skip

    def result_type(self, op: object, dtype: Any) -> DType:
        """Return the dtype of a reduction of `data`."""
        return result_type(self._kind, self.data.dtype, op, dtype, self._out)

    def given(self) -> Buffer:
        """Return the memory of `out`."""
        return kind_of(self._out).expose_output(self._out, "out", self.stream)

    def output(self, shape: Shape, dtype: DType | None = None) -> Buffer:
        """Return the memory of `out`, or of a new result, by default of the dtype of `data`."""
        wanted = self.data.dtype if dtype is None else dtype
        if self._out is None:
            buffer = self.allocate(shape, None if wanted == self.data.dtype else wanted)
            return np.empty(shape, wanted) if buffer is None else buffer
        buffer = self.given()
        if buffer.shape != shape or buffer.dtype != wanted:
            raise ValueError(
                f"out is {buffer.dtype} of shape {buffer.shape}, "
                f"but the result is {wanted} of shape {shape}"
            )
        return buffer

    def finish(self, filled: Buffer) -> Array:
        """Return the result whose memory `output` or `given` gave."""
        if self._out is None and self._result is None and isinstance(filled, np.ndarray):
            return self._kind.from_numpy(filled, self._x)
        return super().finish(filled)

    def further(self, shape: Shape, dtype: DType) -> "tuple[Buffer, Steps]":
        """Return the memory of a further result, and the steps that `finish` it."""
        steps = Steps(self._name, self._x, self._data_name, None)
        steps.data, steps._on_cpu = self.data, self._on_cpu
        return steps.output(shape, dtype), steps
