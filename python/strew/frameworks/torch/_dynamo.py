"""How `torch.compile` meets a strew call.

Its front end, Dynamo, cannot read the extension. So it puts the whole call into its graph as one
node, and the next stage runs that on fake tensors, which makes it record strew's operators.
"""

from typing import Any

import torch
from torch._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from strew._api.plan import plan, plan_edges, plan_from_offsets
from strew._api.stored_plan import reduce_plan, restore_plan
from strew._arrays import lend_workspace
from strew._core import Plan
from strew._dispatch import traced_call, traced_segments
from strew._dispatch.operands import Operands, accumulator_name, convert, convert_recorded
from strew._dispatch.shortcut import ENTRIES, ON_NEW_ENTRY
from strew._dispatch.status import status_for
from strew._dispatch.trace import trace_of
from strew.frameworks.torch._adapter import ADAPTER, may_go_direct
from strew.frameworks.torch._plans import PlanParts, parts_of
from strew.frameworks.torch._symbols import has_symbols, specialize


def _pack(argument: Any) -> Any:
    if type(argument) is Plan:
        return PlanParts(*argument._for_dynamo)
    if type(argument) is tuple:
        return tuple(_pack(part) for part in argument)
    if type(argument) is list:
        return [_pack(part) for part in argument]
    return argument


def _unpack(argument: Any) -> Any:
    if isinstance(argument, PlanParts):
        return argument.plan()
    if type(argument) is tuple:
        return tuple(map(_unpack, argument))
    # A graph holds its lists in a class of its own.
    if isinstance(argument, list):
        return list(map(_unpack, argument))
    if isinstance(argument, torch.SymFloat | torch.SymBool):
        return float(argument) if isinstance(argument, torch.SymFloat) else bool(argument)
    return argument


def _run(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Keep integers symbolic where the function can take them so, and else use their values."""
    try:
        return ENTRIES[name](*arguments, **options)
    except (TypeError, ValueError):
        if not has_symbols((arguments, options)):
            raise
    known = {option: specialize(value) for option, value in options.items()}
    return ENTRIES[name](*specialize(arguments), **known)


def strew_call(name: str, /, *arguments: Any, **options: Any) -> Any:
    """Run the function that `ENTRIES` has under `name`."""
    given = {option: _unpack(value) for option, value in options.items()}
    mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
    try:
        result = _run(name, _unpack(arguments), given)
    except (IndexError, TypeError, ValueError) as error:
        if mode is None:
            raise
        # Dynamo would wrap the error in one of its own. This one breaks the graph instead, and the
        # call then fails for real.
        raise NotImplementedError(str(error)) from error
    sizes = getattr(mode, "shape_env", None)
    if sizes and (fresh := sizes.pending_fresh_unbacked_symbols):
        # A size that depends on data need not show in the result, as a softmax's segments do not.
        fresh[:] = [symbol for symbol in fresh if symbol in free_unbacked_symbols(result)]
    return result


torch.compiler.allow_in_graph(strew_call)


# A graph cannot return a plan, so these run outside it.
_PLANNERS: dict[str, Any] = {
    f"{planner.__module__}.{planner.__name__}": planner
    for planner in (plan, plan_edges, plan_from_offsets)
}


def record(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Put a call into the graph. Dynamo reads this function, and never runs it."""
    if name in _PLANNERS:
        torch._dynamo.graph_break()
        return _PLANNERS[name](*arguments, **options)
    given = {option: _pack(value) for option, value in options.items()}
    return strew_call(name, *_pack(arguments), **given)


def hide(function: object) -> None:
    """Keep Dynamo out of a function that runs for real, after a graph break."""
    if code := getattr(function, "__code__", None):
        set_code_exec_strategy(code, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP))


# Compiled as a frame of its own, `parts_of` would keep returning its first plan's index.
_CALLED_FROM_BINDINGS = (
    parts_of, trace_of, traced_call.record, traced_segments.record_several,
    convert, convert_recorded,
    Operands.allocate, Operands.finish, accumulator_name, may_go_direct, status_for,
    ADAPTER.empty, ADAPTER.stream, ADAPTER.note_write, ADAPTER.as_result_buffer,
    lend_workspace, reduce_plan, restore_plan,
)  # fmt: skip
for _function in (*ENTRIES.values(), *_CALLED_FROM_BINDINGS):
    hide(_function)
ON_NEW_ENTRY.append(hide)
