"""A plan's index as a tensor, and the way back."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch

from strew._api.plan import plan
from strew._core import Plan, make_traced_plan
from strew._traced_plan import BY_ADDRESS, PlannedIndex
from strew._types import Array, Bounds, Negative, Shape
from strew.frameworks.torch._adapter import needs_tracing

_TENSORS: WeakKeyDictionary[Plan, Array] = WeakKeyDictionary()


def tensor_of(whole: Plan) -> Array:
    """Return the tensor over a plan's own index. The plan serves calls while that lives."""
    tensor = _TENSORS.get(whole)
    if tensor is None:
        # Autograd could never save a tensor that was made in inference mode.
        with torch.inference_mode(False):
            tensor = _TENSORS[whole] = torch.from_dlpack(PlannedIndex(whole))
    return tensor


def plan_of(index: Array) -> Plan | None:
    """Return the plan whose own index this is, if any."""
    found = BY_ADDRESS.get(index.data_ptr())
    is_whole = found is not None and found.shape == index.shape and index.is_contiguous()
    return found if is_whole else None


class PlanParts(NamedTuple):
    """A plan in a graph's arguments. Its index is an input, so a new plan needs no new graph."""

    tensor: Array
    size: int | Shape
    negative: Negative | None
    bounds: Bounds

    def plan(self) -> Plan:
        """Return the plan again, or a new one if it is gone."""
        index, size, negative, bounds = self
        if needs_tracing(index):
            return make_traced_plan(index, size, negative, bounds)
        if whole := plan_of(index):
            # The one that the tensor holds would live for ever as a key of `tensor_of`.
            return whole._alias()
        return plan(index, size, negative=negative, bounds=bounds)


_PARTS: WeakKeyDictionary[Plan, tuple[Any, ...]] = WeakKeyDictionary()


def parts_of(whole: Plan) -> tuple[Any, ...]:
    """Return `Plan._for_dynamo`."""
    parts = _PARTS.get(whole)
    if parts is None:
        parts = _PARTS[whole] = (tensor_of(whole), whole.size, whole.negative, whole.bounds)
    return parts
