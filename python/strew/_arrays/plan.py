"""A plan, which the bindings take as it is, and only in the place of an index."""

from types import SimpleNamespace
from typing import NoReturn

import numpy as np

from strew import _core
from strew._arrays.adapter import ArrayAdapter, dlpack_buffer
from strew._core import Plan
from strew._dtypes import dtype_name
from strew._types import Array, DType, NumPyArray, Shape


def refuse_plan() -> NoReturn:
    """Refuse a plan where a call needs an array's own values."""
    raise TypeError("a plan cannot be used as an array here; pass the index that it was made from")


class _Plan(ArrayAdapter):
    def dtype(self, array: Array) -> DType:
        return np.dtype(dtype_name(array.dtype) if array._held else array.dtype)

    def as_buffer(self, array: Plan, name: str, stream: int = 0) -> Plan:
        if not array._held:
            return array
        # What JAX hands back for a plan has only the index, so that is planned again.
        (index,) = array._held
        if not hasattr(index, "__dlpack_device__"):
            raise TypeError(
                f"{name} is a plan that holds {index!r}, but here its index must be in memory"
            )
        buffer = index if type(index) is np.ndarray else dlpack_buffer(index, stream)
        execution = SimpleNamespace(stream=stream, executor=None, status=None)
        return _core.make_plan(buffer, array.size, array.negative, array.bounds, None, execution)

    def as_output_buffer(self, array: Plan, name: str, stream: int = 0) -> NoReturn:
        refuse_plan()

    def stream(self, array: Plan) -> NoReturn:
        refuse_plan()

    def empty(self, like: Plan, shape: Shape) -> NoReturn:
        refuse_plan()

    def from_numpy(self, values: NumPyArray, like: Plan) -> NoReturn:
        refuse_plan()

    def astype(self, array: Array, dtype: DType) -> NoReturn:
        refuse_plan()


PLAN = _Plan()
