"""A plan, which the bindings take as it is, and only in the place of an index."""

from typing import NoReturn

import numpy as np

from strew._arrays.adapter import ArrayAdapter
from strew._core import Plan
from strew._dtypes import dtype_name
from strew._types import Array, DType, NumPyArray, Shape


def refuse_plan() -> NoReturn:
    """Refuse a plan where a call needs an array's own values."""
    raise TypeError("a plan cannot be used as an array here; pass the index that it was made from")


class _Plan(ArrayAdapter):
    def dtype(self, array: Array) -> DType:
        return np.dtype(array.dtype if isinstance(array, Plan) else dtype_name(array.index.dtype))

    def as_buffer(self, array: Plan, name: str, stream: int = 0) -> Plan:
        return array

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
