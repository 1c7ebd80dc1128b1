"""JAX on the CPU: jitted, with `x` donated, int32 indices, and every promise that they allow.

JAX has no column-major arrays, so it gets their transposes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.libraries import Spelling, Spellings, jax_programs
from benchmarks.libraries.jax_programs import UNCHECKED
from benchmarks.workloads import Array, Workload

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

VERSION = jax.__version__
COMPILES = True


def load(array: Array) -> Any:
    # Only a buffer of JAX's own can be donated.
    return jnp.array(array if array.flags.c_contiguous else array.T).block_until_ready()


unload = np.asarray


def _jitted(name: str, function: Callable[[Any, Any, Any], Any], work: Workload) -> Spelling:
    compiled = jax.jit(function, donate_argnums=(0,) if work.in_place else ())
    index = jax.device_put(work.index if work.form == "mask" else work.index.astype(np.int32))
    updates = jax.device_put(work.updates.T if work.column_major else work.updates)
    if work.op == "statistics":
        return Spelling(name, lambda x: jax.block_until_ready(compiled(x, index, updates)))
    return Spelling(name, lambda x: compiled(x, index, updates).block_until_ready())


def rows(work: Workload) -> Spellings:
    hints = {"indices_are_sorted": work.is_sorted, "unique_indices": work.is_unique, **UNCHECKED}

    def at(x: Any, index: Any, updates: Any) -> Any:
        return getattr(x.at[index], work.op)(updates, **hints)

    def by_column(x: Any, index: Any, updates: Any) -> Any:
        return lax.map(lambda pair: at(pair[0], index, pair[1]), (x, updates))

    def widened(x: Any, index: Any, updates: Any) -> Any:
        return at(x.astype(jnp.float32), index, updates.astype(jnp.float32)).astype(x.dtype)

    if work.x.ndim == 1 and work.x.itemsize == 2:
        yield _jitted("at, in float32", widened, work)
    if work.column_major:
        yield _jitted("at, by column", by_column, work)
        yield _jitted("at, transposed", lambda x, i, u: at(x.T, i, u.T).T, work)
    else:
        yield _jitted("at", at, work)


def nd(work: Workload) -> Spellings:
    def flat(x: Any, index: Any, updates: Any) -> Any:
        at = x.reshape(-1, x.shape[2]).at[index[:, 0] * x.shape[1] + index[:, 1]]
        return at.subtract(updates, **UNCHECKED).reshape(x.shape)

    yield _jitted("at", lambda x, i, u: x.at[i[:, 0], i[:, 1]].subtract(u, **UNCHECKED), work)
    yield _jitted("at, flat index", flat, work)


def elements(work: Workload) -> Spellings:
    def row(x: Any, index: Any, updates: Any) -> Any:
        return x.at[index].add(updates, **UNCHECKED)

    yield _jitted("vmap of at", jax.vmap(row), work)
    yield _jitted("at, by row", lambda *args: lax.map(lambda one: row(*one), args), work)


def cache(work: Workload) -> Spellings:
    def unrolled(x: Any, starts: Any, updates: Any) -> Any:
        for entry in range(len(starts)):
            corner: list[Any] = list(np.array([entry, 0, 0, 0], np.int32))
            corner[work.axis] = starts[entry]
            x = lax.dynamic_update_slice(x, updates[entry : entry + 1], corner)
        return x

    def one_entry(x: Any, start: Any, updates: Any) -> Any:
        return lax.dynamic_update_slice_in_dim(x, updates, start, work.axis - 1)

    yield _jitted("dynamic_update_slice", unrolled, work)
    yield _jitted("vmap of dynamic_update_slice", jax.vmap(one_entry), work)


def paged(work: Workload) -> Spellings:
    compiled = jax.jit(jax_programs.paged(work), donate_argnums=0)
    slots, tokens = jax.device_put((work.index.astype(np.int32), tuple(work.updates)))
    yield Spelling(
        "at",
        lambda caches: jax.block_until_ready(compiled(caches, slots, tokens)),
        lambda x: tuple(map(load, jax_programs.paged_rows(x))),
        partial(jax_programs.paged_cache, work),
    )


def gather(work: Workload) -> Spellings:
    before = (slice(None),) * work.axis
    yield _jitted("at", lambda x, index, _: x.at[(*before, index)].get(**UNCHECKED), work)


def pairs(work: Workload) -> Spellings:
    def paired(x: Any, index: Any, updates: Any) -> Any:
        at = x.at[index[:, 0], index[:, 1]]
        return at.get(**UNCHECKED) if work.op == "get" else at.add(updates, **UNCHECKED)

    def flat(x: Any, index: Any, updates: Any) -> Any:
        at = x.ravel().at[index[:, 0] * x.shape[1] + index[:, 1]]
        if work.op == "get":
            return at.get(**UNCHECKED)
        return at.add(updates, **UNCHECKED).reshape(x.shape)

    yield _jitted("at", paired, work)
    yield _jitted("at, flat index", flat, work)


def picks(work: Workload) -> Spellings:
    def row(x: Any, index: Any) -> Any:
        return x.at[index].get(**UNCHECKED)

    yield _jitted("vmap of at", lambda x, index, _: jax.vmap(row)(x, index), work)


def mask(work: Workload) -> Spellings:
    def spread(x: Any, chosen: Any, updates: Any) -> Any:
        ranks = jnp.cumsum(chosen, dtype=jnp.int32).reshape(x.shape) - 1
        return jnp.where(chosen, updates.at[ranks].get(mode="clip"), x)

    # The shape of `x[mask]` depends on the data, so it cannot be jitted.
    if work.op == "fill":
        yield _jitted("where", lambda x, chosen, _: jnp.where(chosen, 0, x), work)
    elif work.op == "set":
        yield _jitted("where, cumsum", spread, work)


def segments(work: Workload) -> Spellings:
    yield _jitted("jax.ops", jax_programs.segments(work), work)
