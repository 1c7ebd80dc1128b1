"""Each library's spellings of a workload on one device. All of them share the same tensors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import torch
from jax import lax
from torch import Tensor

import strew
from benchmarks.libraries.torch import csr_matrix
from benchmarks.workloads import Workload

jax.config.update("jax_enable_x64", True)

_JAX_DETERMINISTIC = {
    "xla_gpu_deterministic_ops": True,
    "xla_gpu_enable_scatter_determinism_expander": True,
}
_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
# Beyond these a JAX program takes minutes, or more memory than is left.
_LONGEST_LOOP = 2**16
_MOST_TEMPORARY_BYTES = 30 * 2**30


class NotRunError(Exception):
    """A spelling that is not worth starting."""


class Operands(NamedTuple):
    """A workload's arrays other than `x`."""

    indices: Any
    updates: Any
    sources: Any


@dataclass(frozen=True)
class Entrant:
    # "strew", "strew, no wait", "default" or "deterministic".
    column: str
    name: str
    # Takes the loaded `x`, and returns the result, which may be unfinished.
    call: Callable[[Any], Any]
    load: Callable[[Tensor], Any] = torch.clone
    wait: Callable[[Any], object] = lambda _: None
    unload: Callable[[Any], Tensor] = lambda result: result


def strew_call(work: Workload, operands: Operands, **options: Any) -> Callable[[Any], Any]:
    index, updates, sources = operands
    if work.strew_plans and work.form == "messages":
        sources, index = strew.plan_edges(sources, index, len(work.x), **options)
    elif work.strew_plans:
        index = strew.plan(index, len(work.x), **options)
    op: Any = work.op
    calls: dict[str, Callable[[Any], Any]] = {
        "rows": lambda x: strew.scatter(x, index, updates, op, out=x, **options),
        "nd": lambda x: strew.scatter_nd(x, index, updates, op, accumulator="element", **options),
        "elements": lambda x: strew.scatter_elements(
            x, index, updates, op, axis=work.axis, out=x, **options
        ),
        "cache": lambda x: strew.update_cache(x, index, updates, axis=work.axis, **options),
        "gather": lambda x: strew.gather(x, index, **options),
        "messages": lambda x: strew.gather_scatter(
            x, sources, index, op, weights=updates, **options
        ),
    }
    return calls[work.form]


def strew_entrants(work: Workload, operands: Operands) -> Iterator[Entrant]:
    yield Entrant("strew", "strew", strew_call(work, operands))
    yield Entrant("strew, no wait", "strew", strew_call(work, operands, bounds="clamp"))


def _prepared_spellings(work: Workload, updates: Tensor) -> dict[str, Callable[[Tensor], Tensor]]:
    """What PyTorch can do once it has sorted the index."""
    device, count = updates.device.type, len(work.index)
    if work.form == "messages":
        edges = csr_matrix(work, work.sources, work.updates, len(work.x), torch.int32, device)
        return {"CSR @ x": lambda x: edges @ x}
    ones = np.ones(count, work.x.dtype)
    sums = csr_matrix(work, np.arange(count), ones, count, torch.int32, device)
    return {"CSR addmm_": lambda x: x.addmm_(sums, updates)}


def _torch_spellings(work: Workload, operands: Operands) -> dict[str, Callable[[Tensor], Tensor]]:
    index, updates, sources = operands
    if work.form == "messages":

        def pass_messages(x: Tensor) -> Tensor:
            messages = x.index_select(0, sources).mul_(updates[:, None])
            return torch.zeros_like(x).index_add_(0, index, messages)

        return {"index_add_": pass_messages}
    if work.form == "gather":
        return {"index_select": lambda x: x.index_select(0, index), "x[index]": lambda x: x[index]}
    if work.form == "elements":
        return {"scatter_add_": lambda x: x.scatter_add_(1, index, updates)}
    if work.form == "nd":

        def index_add(x: Tensor) -> Tensor:
            flat = index[:, 0] * x.shape[1] + index[:, 1]
            return x.flatten(0, 1).index_add(0, flat, updates, alpha=-1).view_as(x)

        return {"index_add": index_add}
    if work.form == "cache":
        axis, length = work.axis, updates.shape[work.axis]
        entries = torch.arange(len(index), device=index.device)[:, None]
        steps = torch.arange(length, device=index.device)
        by_position = updates.movedim(axis, 1)
        spread = [-1, 1, 1, 1]
        spread[axis] = length

        def positions() -> Tensor:
            return index[:, None] if length == 1 else index[:, None] + steps

        def index_put(x: Tensor) -> Tensor:
            x.movedim(axis, 1).index_put_((entries, positions()), by_position)
            return x

        def scatter(x: Tensor) -> Tensor:
            return x.scatter_(axis, positions().view(spread).expand_as(updates), updates)

        return {"index_put_": index_put, "scatter_": scatter}

    expanded = index if updates.ndim == 1 else index[:, None].expand_as(updates)
    if work.op == "max":
        return {"scatter_reduce_": lambda x: x.scatter_reduce_(0, expanded, updates, "amax")}
    if work.op == "set":
        return {
            "index_copy_": lambda x: x.index_copy_(0, index, updates),
            "index_put_": lambda x: x.index_put_((index,), updates),
        }
    return {
        "index_add_": lambda x: x.index_add_(0, index, updates),
        "scatter_add_": lambda x: x.scatter_add_(0, expanded, updates),
    }


def torch_entrants(work: Workload, operands: Operands) -> Iterator[Entrant]:
    """Each entrant's mode holds until the next is asked for."""
    spellings = _torch_spellings(work, operands)
    prepared = _prepared_spellings(work, operands.updates) if work.peers_plan else {}
    for name, call in (spellings | prepared).items():
        yield Entrant("default", f"PyTorch {name}", call)
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    try:
        for name, call in spellings.items():
            # In this mode it is index_add_'s sort, on every element instead of every row.
            if not (name == "scatter_add_" and work.form == "rows" and work.updates.ndim > 1):
                yield Entrant("deterministic", f"PyTorch {name}", call)
    finally:
        torch.use_deterministic_algorithms(False)


def _jax_function(work: Workload) -> Callable[[Any, Any, Any], Any]:
    hints = {"indices_are_sorted": work.is_sorted, "unique_indices": work.is_unique, **_UNCHECKED}
    functions: dict[str, Callable[[Any, Any, Any], Any]] = {
        "rows": lambda x, i, u: getattr(x.at[i], work.op)(u, **hints),
        "nd": lambda x, i, u: x.at[i[:, 0], i[:, 1]].subtract(u, **_UNCHECKED),
        "elements": jax.vmap(lambda x, i, u: x.at[i].add(u, **_UNCHECKED)),
        "cache": jax.vmap(lambda x, i, u: lax.dynamic_update_slice_in_dim(x, u, i, work.axis - 1)),
        "gather": lambda x, i, _: x.at[i].get(**_UNCHECKED),
    }
    # JAX has no column-major arrays, so it gets their transposes.
    if work.column_major:
        return lambda x, i, u: x.at[:, i].add(u, **_UNCHECKED)
    return functions[work.form]


def _jax_messages(x: Any, index: Any, weights: Any, sources: Any) -> Any:
    messages = x.at[sources].get(**_UNCHECKED) * weights[:, None]
    return jax.numpy.zeros_like(x).at[index].add(messages, **_UNCHECKED)


def _jax_arity(work: Workload) -> int:
    """How many of the operands its program takes."""
    return 3 if work.form == "messages" else 2


def compile_jax(work: Workload, device: str) -> dict[str, Any]:
    """A program for each mode. It needs only shapes, so rows may be compiled side by side."""
    sharding = jax.sharding.SingleDeviceSharding(jax.devices(device)[0])
    shapes = [
        jax.ShapeDtypeStruct((a.T if work.column_major else a).shape, a.dtype, sharding=sharding)
        for a in (work.x, *(work.index, work.updates, work.sources)[: _jax_arity(work)])
    ]
    function = _jax_messages if work.form == "messages" else _jax_function(work)
    lowered = jax.jit(function, donate_argnums=(0,) * work.in_place).lower(*shapes)
    return {"default": lowered.compile(), "deterministic": lowered.compile(_JAX_DETERMINISTIC)}


def _refusal(work: Workload, program: Any) -> str | None:
    if work.index.size > _LONGEST_LOOP and " while(" in program.as_text():
        return "a loop with a launch for each update"
    temporary = program.memory_analysis().temp_size_in_bytes
    return f"needs {temporary / 1e9:.0f} GB" if temporary > _MOST_TEMPORARY_BYTES else None


def jax_entrants(work: Workload, operands: Operands, programs: dict[str, Any]) -> Iterator[Entrant]:
    def turned(tensor: Tensor) -> Tensor:
        return tensor.t() if work.column_major else tensor

    def load(refusal: str | None, x: Tensor) -> Any:
        if refusal:
            raise NotRunError(refusal)
        # Only a buffer of JAX's own can be donated.
        return jax.dlpack.from_dlpack(turned(x)).copy().block_until_ready()

    arrays = [jax.dlpack.from_dlpack(turned(tensor)) for tensor in operands[: _jax_arity(work)]]
    for column, program in programs.items():
        yield Entrant(
            column,
            "JAX",
            partial(lambda run, x: run(x, *arrays), program),
            partial(load, _refusal(work, program)),
            jax.block_until_ready,
            lambda result: turned(torch.from_dlpack(result)),
        )
