"""A plan's index as a tensor, and the way back."""

from weakref import WeakKeyDictionary

import torch

from strew._core import Plan
from strew._traced_plan import BY_ADDRESS, PlannedIndex
from strew._types import Array

_TENSORS: WeakKeyDictionary[Plan, Array] = WeakKeyDictionary()


def tensor_of(plan: Plan) -> Array:
    """Return the tensor over a plan's own index. The plan serves calls while that lives."""
    tensor = _TENSORS.get(plan)
    if tensor is None:
        # Autograd could never save a tensor that was made in inference mode.
        with torch.inference_mode(False):
            tensor = _TENSORS[plan] = torch.from_dlpack(PlannedIndex(plan))
    return tensor


def plan_of(index: Array) -> Plan | None:
    """Return the plan whose own index this is, if any."""
    plan = BY_ADDRESS.get(index.data_ptr())
    is_whole = plan is not None and plan.shape == index.shape and index.is_contiguous()
    return plan if is_whole else None
