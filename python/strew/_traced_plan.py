"""Plans in a framework's graph, which holds only arrays.

There a plan is its own copy of the index, with its policies written into the operation. When the
operation runs, the address of that copy leads back to the plan, if it is still alive.
"""

from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from strew._core import Plan
from strew._types import Array, Bounds, Negative, Shape

BY_ADDRESS: WeakValueDictionary[int, Plan] = WeakValueDictionary()


@dataclass(frozen=True, slots=True)
class TracedPlan:
    """A plan inside a compiled graph: its index as a traced array, with its size and policies."""

    index: Array
    size: int | Shape
    negative: Negative | None
    bounds: Bounds

    @property
    def shape(self) -> Shape:
        """The shape of the index."""
        return tuple(self.index.shape)

    @property
    def ndim(self) -> int:
        """The rank of the index."""
        return len(self.shape)


class PlannedIndex:
    """A plan's copy of its index, as a DLPack producer. The memory outlives the plan."""

    __slots__ = ("_plan",)

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        if plan._address:
            BY_ADDRESS[plan._address] = plan

    def __dlpack__(self, *, stream: int | None = None, **options: object) -> Any:
        # A plan is complete when it is returned, so no stream has to wait for it.
        return self._plan._export(max(stream or 0, 0))

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, number = self._plan.device.partition(":")
        return (2, int(number)) if kind == "cuda" else (1, 0)
