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
    index = jax.device_put(work.index if work.form == "mask" else work.index.astype(np.int32))
    updates = jax.device_put(work.updates.T if work.column_major else work.updates)
    if work.op == "statistics":
        return Spelling(name, lambda x: jax.block_until_ready(compiled(x, index, updates)))
    return Spelling(name, lambda x: compiled(x, index, updates).block_until_ready())


def rows(work: Workload) -> Spellings:
    hints = {"indices_are_sorted": work.is_sorted, "unique_indices": work.is_unique, **_UNCHECKED}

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
            corner: list[Any] = list(np.array([entry, 0, 0, 0], np.int32))
            corner[work.axis] = starts[entry]
            x = lax.dynamic_update_slice(x, updates[entry : entry + 1], corner)
        return x

    def one_entry(x: Any, start: Any, updates: Any) -> Any:
        return lax.dynamic_update_slice_in_dim(x, updates, start, work.axis - 1)

    yield _jitted("dynamic_update_slice", unrolled, work)
    yield _jitted("vmap of dynamic_update_slice", jax.vmap(one_entry), work)


def paged(work: Workload) -> Spellings:
    largest = float(jnp.finfo(work.x.dtype).max)

    # As bytes, since XLA would widen a whole float8 cache to scatter into it.
    def write(caches: Any, slots: Any, tokens: Any) -> Any:
        results = []
        for cache, new in zip(caches, tokens, strict=True):
            codes = jnp.clip(new.astype(jnp.float32) / work.scale, -largest, largest)
            rows = codes.astype(work.x.dtype).view(jnp.uint8)
            results.append(cache.at[slots].set(rows, mode="drop", wrap_negative_indices=False))
        return tuple(results)

    compiled = jax.jit(write, donate_argnums=0)
    slots, tokens = jax.device_put((work.index.astype(np.int32), tuple(work.updates)))
    yield Spelling(
        "at",
        lambda caches: jax.block_until_ready(compiled(caches, slots, tokens)),
        lambda x: tuple(load(own.view(np.uint8).reshape(-1, *own.shape[2:])) for own in x),
        lambda rows: np.asarray(rows).view(work.x.dtype).reshape(work.x.shape[1:]),
    )


def gather(work: Workload) -> Spellings:
    before = (slice(None),) * work.axis
    yield _jitted("at", lambda x, index, _: x.at[(*before, index)].get(**_UNCHECKED), work)


def pairs(work: Workload) -> Spellings:
    def paired(x: Any, index: Any, updates: Any) -> Any:
        at = x.at[index[:, 0], index[:, 1]]
        return at.get(**_UNCHECKED) if work.op == "get" else at.add(updates, **_UNCHECKED)

    def flat(x: Any, index: Any, updates: Any) -> Any:
        at = x.ravel().at[index[:, 0] * x.shape[1] + index[:, 1]]
        if work.op == "get":
            return at.get(**_UNCHECKED)
        return at.add(updates, **_UNCHECKED).reshape(x.shape)

    yield _jitted("at", paired, work)
    yield _jitted("at, flat index", flat, work)


def picks(work: Workload) -> Spellings:
    def row(x: Any, index: Any) -> Any:
        return x.at[index].get(**_UNCHECKED)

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
    options = {
        "num_segments": len(work.x),
        "indices_are_sorted": work.is_sorted,
        "mode": "promise_in_bounds",
    }
    add, least, most = (
        partial(function, **options)
        for function in (jax.ops.segment_sum, jax.ops.segment_min, jax.ops.segment_max)
    )
    along_ids = (len(work.index), *[1] * (work.x.ndim - 1))

    def spread(table: Any, ids: Any) -> Any:
        return table.at[ids].get(**_UNCHECKED)

    def mean(data: Any, ids: Any) -> Any:
        return add(data, ids) / add(jnp.ones(along_ids, data.dtype), ids)

    def softmax(data: Any, ids: Any) -> Any:
        powers = jnp.exp(data - spread(most(data, ids), ids))
        return powers / spread(add(powers, ids), ids)

    def argmax(data: Any, ids: Any) -> Any:
        positions = jnp.arange(len(ids), dtype=jnp.int32).reshape(along_ids)
        return least(jnp.where(data == spread(most(data, ids), ids), positions, len(ids)), ids)

    def statistics(data: Any, ids: Any) -> Any:
        means = mean(data, ids)
        variances = jnp.maximum(mean(data * data, ids) - means * means, 0)
        return means, least(data, ids), most(data, ids), jnp.sqrt(variances)

    functions: dict[str, Callable[[Any, Any], Any]] = {
        "add": add,
        "max": most,
        "mean": mean,
        "softmax": softmax,
        "argmax": argmax,
        "statistics": statistics,
    }
    yield _jitted("jax.ops", lambda _, ids, data: functions[work.op](data, ids), work)
