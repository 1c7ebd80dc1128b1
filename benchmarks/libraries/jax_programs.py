"""The functions that JAX compiles, on the CPU and on a GPU alike. It picks no device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.workloads import Array, Workload

UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}

# Takes `x`, the index and the updates.
Program = Callable[[Any, Any, Any], Any]


def paged_rows(caches: Array) -> tuple[Array, ...]:
    """As bytes, since XLA would widen a whole float8 cache to scatter into it."""
    return tuple(own.view(np.uint8).reshape(-1, *own.shape[2:]) for own in caches)


def paged_cache(work: Workload, rows: Any) -> Array:
    """One cache again, from its `paged_rows`."""
    return np.asarray(rows).view(work.x.dtype).reshape(work.x.shape[1:])


def paged(work: Workload) -> Program:
    largest = float(jnp.finfo(work.x.dtype).max)

    def write(caches: Any, slots: Any, tokens: Any) -> Any:
        results = []
        for cache, new in zip(caches, tokens, strict=True):
            codes = jnp.clip(new.astype(jnp.float32) / work.scale, -largest, largest)
            rows = codes.astype(work.x.dtype).view(jnp.uint8)
            results.append(cache.at[slots].set(rows, mode="drop", wrap_negative_indices=False))
        return tuple(results)

    return write


def segments(work: Workload) -> Program:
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
        return table.at[ids].get(**UNCHECKED)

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
    return lambda _, ids, data: functions[work.op](data, ids)
