"""Plans in a framework's graph, which holds only arrays.

There a plan is its own copy of the index, with its policies written into the operation. When the
operation runs, the address of that copy leads back to the plan.

A plan that is an input of a graph is *traced*: a `Plan` with its size and policies, whose `_held`
is the framework's array for the index.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from strew._core import Plan
from strew._types import Array

_Result = TypeVar("_Result")

BY_ADDRESS: WeakValueDictionary[int, Plan] = WeakValueDictionary()


class PlannedIndex:
    """A plan's copy of its index, as a DLPack producer.

    The array keeps an alias of the plan alive, and in `BY_ADDRESS`. It does not refer to the plan
    itself, under which it may therefore be cached.
    """

    __slots__ = ("_plan",)

    def __init__(self, plan: Plan) -> None:
        alias = plan._alias()
        self._plan = BY_ADDRESS.setdefault(plan._address, alias) if plan._address else alias

    def __dlpack__(self, *, stream: int | None = None, **options: object) -> Any:
        # A plan is complete when it is returned, so no stream has to wait for it.
        return self._plan._export(max(stream or 0, 0))

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, number = str(self._plan.device).partition(":")
        return (2, int(number)) if kind == "cuda" else (1, 0)


def run_with_plans(
    work: Callable[[tuple[Array, ...]], _Result],
    indices: Sequence[Array],
    plans: Sequence[Plan | None],
    *,
    must_fit: bool = False,
) -> _Result:
    """Give `work` each index's plan where there is one, or only the indices if it refuses that.

    A gradient may use a plan's index in a way that the plan was not made for.
    """
    if any(plans):
        try:
            return work(tuple(plan or index for plan, index in zip(plans, indices, strict=True)))
        except ValueError:
            if must_fit:
                raise
    return work(tuple(indices))
