"""JAX on the CPU: jitted, with `x` donated, and with every promise that the index allows.

JAX has no column-major arrays, so it gets their transposes.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.libraries import Spelling, Spellings
from benchmarks.workloads import Array, Workload

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

VERSION = jax.__version__
COMPILES = True

_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def load(array: Array) -> Any:
    # Only a buffer of JAX's own can be donated.
    return jnp.array(array if array.flags.c_contiguous else array.T).block_until_ready()


unload = np.asarray


def _jitted(name: str, function: Callable[[Any, Any, Any], Any], work: Workload) -> Spelling:
    compiled = jax.jit(function, donate_argnums=(0,) if work.in_place else ())
    index = jax.device_put(work.index)
    updates = jax.device_put(work.updates.T if work.column_major else work.updates)
    return Spelling(name, lambda x: compiled(x, index, updates).block_until_ready())


def rows(work: Workload) -> Spellings:
    hints = {"indices_are_sorted": work.is_sorted, "unique_indices": work.is_unique, **_UNCHECKED}

    def at(x: Any, index: Any, updates: Any) -> Any:
        return getattr(x.at[index], work.op)(updates, **hints)

    def by_column(x: Any, index: Any, updates: Any) -> Any:
        return lax.map(lambda pair: at(pair[0], index, pair[1]), (x, updates))

    if work.column_major:
        yield _jitted("at, by column", by_column, work)
        yield _jitted("at, transposed", lambda x, i, u: at(x.T, i, u.T).T, work)
    else:
        yield _jitted("at", at, work)


def nd(work: Workload) -> Spellings:
    def flat(x: Any, index: Any, updates: Any) -> Any:
        at = x.reshape(-1, x.shape[2]).at[index[:, 0] * x.shape[1] + index[:, 1]]
        return at.subtract(updates, **_UNCHECKED).reshape(x.shape)

    yield _jitted("at", lambda x, i, u: x.at[i[:, 0], i[:, 1]].subtract(u, **_UNCHECKED), work)
    yield _jitted("at, flat index", flat, work)


def elements(work: Workload) -> Spellings:
    def row(x: Any, index: Any, updates: Any) -> Any:
        return x.at[index].add(updates, **_UNCHECKED)

    yield _jitted("vmap of at", jax.vmap(row), work)
    yield _jitted("at, by row", lambda *args: lax.map(lambda one: row(*one), args), work)


def cache(work: Workload) -> Spellings:
    def unrolled(x: Any, starts: Any, updates: Any) -> Any:
        for entry in range(len(starts)):
            corner: list[Any] = [entry, 0, 0, 0]
            corner[work.axis] = starts[entry]
            x = lax.dynamic_update_slice(x, updates[entry : entry + 1], corner)
        return x

    def one_entry(x: Any, start: Any, updates: Any) -> Any:
        return lax.dynamic_update_slice_in_dim(x, updates, start, work.axis - 1)

    yield _jitted("dynamic_update_slice", unrolled, work)
    yield _jitted("vmap of dynamic_update_slice", jax.vmap(one_entry), work)


def gather(work: Workload) -> Spellings:
    yield _jitted("at", lambda x, index, _: x.at[index].get(**_UNCHECKED), work)
