"""Plans as pytrees, and the keys by which a custom call finds a live plan.

A plan's one leaf is its index. `python/bindings/xla/plans.hpp` says how that leads back to it.
"""

from dataclasses import dataclass, field
from typing import Any
from weakref import ReferenceType, WeakKeyDictionary, WeakValueDictionary, ref

import jax
import numpy as np

from strew import _core
from strew._core import Plan
from strew._traced_plan import PlannedIndex
from strew._types import Array, DType, NumPyArray
from strew.frameworks.jax._adapter import ADAPTER, narrowed


@dataclass(frozen=True, slots=True)
class PlanKey:
    """An index's plan: as `text` for the custom call, and as itself for a call outside `jit`."""

    text: str
    plan: ReferenceType[Plan] | None = field(default=None, compare=False)

    def live_plan(self, index: Array) -> Plan | None:
        """Return the plan, if it is still alive and `index` has its values."""
        plan = None if self.plan is None else self.plan()
        if plan is None or index.device.platform != "cpu":
            return None
        # A transformation may have replaced the constant that the key was made for.
        given, own = np.asarray(index), _offer(plan).index
        is_own = given.ctypes.data == own.ctypes.data and given.shape == own.shape
        return plan if is_own or np.array_equal(given, own) else None


def _rules(plan: Plan) -> tuple[Any, ...]:
    return plan.size, plan.negative, plan.bounds


class _Offer:
    """A plan's index in the dtype that JAX holds it in. The offer stands while `index` lives."""

    __slots__ = ("_native", "index")

    def __init__(self, plan: Plan, dtype: DType) -> None:
        values = None if dtype == plan.dtype else narrowed(np.from_dlpack(PlannedIndex(plan)))
        self._native = _core.XlaOffer(plan, values, repr(_rules(plan)))
        # XLA reads an aligned NumPy array where it lies, and leaves it alone even if it is donated.
        self.index: NumPyArray = self._native.bytes().view(dtype).reshape(plan.shape)


_OFFERS: WeakKeyDictionary[Plan, dict[DType, _Offer]] = WeakKeyDictionary()
_BY_LEAF: WeakValueDictionary[int, Plan] = WeakValueDictionary()


def _offer(plan: Plan) -> _Offer:
    offers, dtype = _OFFERS.setdefault(plan, {}), ADAPTER.held_as(plan.dtype)
    if dtype not in offers:
        _BY_LEAF[id(offers.setdefault(dtype, _Offer(plan, dtype)).index)] = plan
    return offers[dtype]


def constant_of(plan: Plan) -> Array:
    """Return the index of a plan on the CPU as a JAX array."""
    with jax.ensure_compile_time_eval():
        return jax.device_put(_offer(plan).index)


def key_of(index: object) -> PlanKey | None:
    """Return the key of a traced plan, or of one whose index `constant_of` gave."""
    if not isinstance(index, Plan) or index.device not in ("cpu", None):
        return None
    return PlanKey(repr(_rules(index)), None if index._held else ref(index))


def _flatten(plan: Plan) -> tuple[tuple[Array, ...], tuple[Any, ...]]:
    if plan._held:
        return plan._held, _rules(plan)
    if plan.device == "cpu":
        return (_offer(plan).index,), _rules(plan)
    # A copy, since the caller may donate it.
    with jax.ensure_compile_time_eval():
        return (ADAPTER.from_dlpack(PlannedIndex(plan)).copy(),), _rules(plan)


def _unflatten(rules: tuple[Any, ...], leaves: tuple[Array, ...]) -> Plan:
    (index,) = leaves
    whole = _BY_LEAF.get(id(index))
    if whole is not None and _rules(whole) == rules:
        return whole
    return _core.make_traced_plan(index, *rules)


def register() -> None:
    """Make `Plan` a node of pytrees."""
    jax.tree_util.register_pytree_node(Plan, _flatten, _unflatten)
