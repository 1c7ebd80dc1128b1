"""What the operators do with tensors that have memory."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from strew import _core
from strew._dispatch.call import call
from strew._dispatch.operands import Operands
from strew._framework import Arrays
from strew._operation import ELLIPSIS, INDEX, Operation
from strew._traced_plan import BY_ADDRESS, run_with_plans
from strew._types import Array, Key
from strew.frameworks.torch._adapter import is_on_npu
from strew.frameworks.torch._ascend.support import refusal
from strew.frameworks.torch._plans import plan_of

_Result = TypeVar("_Result")


def _with_plans(
    operation: Operation, indices: Sequence[Array], work: Callable[[Arrays], _Result]
) -> _Result:
    plans = [*map(plan_of, indices)] if BY_ADDRESS else []
    return run_with_plans(work, indices, plans, must_fit=operation.planned)


def _npu_calls() -> Any:
    try:
        return importlib.import_module("strew.frameworks.torch._ascend.calls")
    except ModuleNotFoundError as error:
        raise ImportError(f"tensors on an NPU need {error.name}; install strew[ascend]") from error


def values_of_each(targets: Sequence[Array], values: Sequence[Array]) -> list[Arrays]:
    """Divide the `values` of `update` among its targets."""
    each = len(values) // len(targets)
    return [tuple(values[first : first + each]) for first in range(0, len(values), each)]


def apply(operation: Operation, x: Array, indices: Sequence[Array], values: Arrays) -> Array:
    """Return a new tensor, or a pair of them."""
    if any(map(is_on_npu, (x, *indices, *values))):
        return _npu_calls().apply(operation, x, tuple(indices), values)
    return _with_plans(operation, indices, lambda where: _core.run(operation, x, where, values))


def refuse_npu(operation: Operation, ids: Array) -> None:
    """Raise if the ids of a segment function are on an NPU."""
    if is_on_npu(ids):
        raise refusal(operation.name, "this function")


def count(operation: Operation, ids: Array) -> int:
    """Return the default number of segments."""
    refuse_npu(operation, ids)
    operands = Operands(ids, "the index")
    return _core.count(operation, operands.like, operands)


def _key(operation: Operation, indices: Arrays) -> Key:
    remaining = iter(indices)

    def restore(part: object) -> object:
        if isinstance(part, tuple):
            return slice(*part)
        return next(remaining) if part == INDEX else ... if part == ELLIPSIS else part

    return indices[0] if operation.key is None else tuple(map(restore, operation.key))


def update(operation: Operation, targets: Arrays, indices: Sequence[Array], values: Arrays) -> None:
    """Scatter in place. `values` has each target's updates, and any scale and zero point."""
    own = values_of_each(targets, values)
    if any(map(is_on_npu, (*targets, *indices, *values))):
        _npu_calls().update(operation, targets, tuple(indices), own)
        return
    columns = (targets, *zip(*own, strict=True))
    x, updates, *scaling = (column[0] for column in columns) if len(targets) == 1 else columns
    defaults = Operation._field_defaults
    options = {
        field: getattr(operation, field)
        for field, default in defaults.items()
        if field not in ("key", "planned") and getattr(operation, field) != default
    }
    options |= zip(("cache_scale", "zero_point"), scaling, strict=False)
    _with_plans(
        operation,
        indices,
        lambda where: call(operation.name, x, _key(operation, where), updates, out=x, **options),
    )
