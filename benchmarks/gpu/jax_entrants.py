"""JAX's programs on one device, as compiled by default and for determinism."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import lax
from torch import Tensor

from benchmarks.gpu.entrants import Entrant, Operands
from benchmarks.libraries import jax_programs
from benchmarks.libraries.jax_programs import UNCHECKED, Program
from benchmarks.libraries.torch import load
from benchmarks.workloads import Workload

jax.config.update("jax_enable_x64", True)

_DETERMINISTIC = {
    "xla_gpu_deterministic_ops": True,
    "xla_gpu_enable_scatter_determinism_expander": True,
}
# Beyond these a JAX program takes minutes, or more memory than is left.
_LONGEST_LOOP = 2**16
_MOST_TEMPORARY_BYTES = 30 * 2**30


class NotRunError(Exception):
    """A spelling that is not worth starting."""


def _function(work: Workload) -> Program:
    if work.form in ("segments", "paged"):
        return jax_programs.segments(work) if work.form == "segments" else jax_programs.paged(work)
    hints = {"indices_are_sorted": work.is_sorted, "unique_indices": work.is_unique, **UNCHECKED}
    functions: dict[str, Program] = {
        "rows": lambda x, i, u: getattr(x.at[i], work.op)(u, **hints),
        "nd": lambda x, i, u: x.at[i[:, 0], i[:, 1]].subtract(u, **UNCHECKED),
        "elements": jax.vmap(lambda x, i, u: x.at[i].add(u, **UNCHECKED)),
        "cache": jax.vmap(lambda x, i, u: lax.dynamic_update_slice_in_dim(x, u, i, work.axis - 1)),
        "gather": lambda x, i, _: x.at[i].get(**UNCHECKED),
    }
    # JAX has no column-major arrays, so it gets their transposes.
    if work.column_major:
        return lambda x, i, u: x.at[:, i].add(u, **UNCHECKED)
    return functions[work.form]


def _along_edges(work: Workload, x: Any, *operands: Any) -> Any:
    targets, given_weights, sources, at_targets = operands
    if work.form == "dots":
        return (x.at[sources].get(**UNCHECKED) * at_targets.at[targets].get(**UNCHECKED)).sum(-1)
    fold = jax.ops.segment_sum if work.op == "add" else jax.ops.segment_max

    def forward(rows: Any, weights: Any) -> Any:
        # Each slot of the experts is read once, in order.
        built = rows if work.form == "experts" else rows.at[sources].get(**UNCHECKED)
        if weights.size:
            built = built * weights[..., None]
        table = fold(built, targets, work.destinations, work.is_sorted, mode="promise_in_bounds")
        return (table if work.op == "add" else jnp.nan_to_num(table, neginf=0)).astype(rows.dtype)

    if work.passes == "forward":
        return forward(x, given_weights)
    result, pull_back = jax.vjp(forward, x, given_weights)
    in_x, in_weights = pull_back(at_targets)
    if work.passes == "weight gradient":
        return (in_weights,)
    return (result, in_x, in_weights) if given_weights.size else (result, in_x)


def _arity(work: Workload) -> int:
    """How many of the operands its program takes."""
    return len(Operands._fields) if work.has_edges else 2


def compile_programs(work: Workload, device: str) -> dict[str, Any]:
    """A program for each mode. It needs only shapes, so rows may be compiled side by side."""
    # The shape of its result depends on the data.
    if work.form == "coalesce":
        return {}
    sharding = jax.sharding.SingleDeviceSharding(jax.devices(device)[0])
    x = jax_programs.paged_rows(work.x) if work.form == "paged" else work.x
    shapes = jax.tree.map(
        lambda a: jax.ShapeDtypeStruct(
            (a.T if work.column_major else a).shape, a.dtype, sharding=sharding
        ),
        (x, *Operands.of(work)[: _arity(work)]),
    )
    function = partial(_along_edges, work) if work.has_edges else _function(work)
    lowered = jax.jit(function, donate_argnums=(0,) * work.in_place).lower(*shapes)
    return {"default": lowered.compile(), "deterministic": lowered.compile(_DETERMINISTIC)}


def _refusal(work: Workload, program: Any) -> str | None:
    if work.index.size > _LONGEST_LOOP and " while(" in program.as_text():
        return "a loop with a launch for each update"
    temporary = program.memory_analysis().temp_size_in_bytes
    return f"needs {temporary / 1e9:.0f} GB" if temporary > _MOST_TEMPORARY_BYTES else None


def entrants(
    work: Workload, x: Tensor, operands: Operands, programs: Callable[[], dict[str, Any]]
) -> Iterator[Entrant]:
    def turned(tensor: Tensor) -> Tensor:
        return tensor.t() if work.column_major else tensor

    def own_copy(tensor: Tensor) -> Any:
        # Only a buffer of JAX's own can be donated.
        return jax.dlpack.from_dlpack(tensor).copy().block_until_ready()

    def load_x(refusal: str | None) -> Any:
        if refusal:
            raise NotRunError(refusal)
        if work.form == "paged":
            return tuple(own_copy(load(r).to(x.device)) for r in jax_programs.paged_rows(work.x))
        return own_copy(turned(x))

    def unload(result: Any) -> Tensor:
        if work.form == "paged":
            return load(jax_programs.paged_cache(work, result).copy())
        return turned(torch.from_dlpack(result))

    arrays = [jax.dlpack.from_dlpack(turned(tensor)) for tensor in operands[: _arity(work)]]
    for column, program in programs().items():
        yield Entrant(
            column,
            "JAX",
            partial(lambda run, own: run(own, *arrays), program),
            partial(load_x, _refusal(work, program)),
            jax.block_until_ready,
            unload,
        )
