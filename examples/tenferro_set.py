"""JAX's `x.at[ids].set(updates)` from the operations that tenferro has.

Its scatter only adds, and clamps every index. `set_in_graph` uses that scatter, the gather,
comparisons, integer sums and a select, and never reads `ids` on the host, so they may be computed
in the graph. It takes about log2(len(ids)) scatters and gathers of integers. Values are only moved,
so NaN, infinities and -0 keep their bits, and a gradient reaches only the update that wins.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from strew.dialects import tenferro


def total_by_id(values: Any, ids: Any, size: int) -> Any:
    """Add each value at its id, clamped, into `size` zeros."""
    return tenferro.scatter(
        np.zeros(size, values.dtype),
        ids[:, None],
        values,
        update_window_dims=[],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=1,
    )


def take_rows(table: Any, ids: Any) -> Any:
    """Return `table[ids]`, with the ids clamped."""
    return tenferro.gather(
        table,
        ids[:, None],
        offset_dims=list(range(1, table.ndim)),
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=1,
        slice_sizes=[1, *table.shape[1:]],
    )


def set_in_graph(x: Any, ids: Any, updates: Any, select: Callable[..., Any] = np.where) -> Any:
    """Return `x` with row `ids[i]` replaced by `updates[i]`, as `tenferro.set_at` does.

    `select` stands for tenferro's `where_select`; under JAX, pass `jnp.where`.
    """
    size, count = len(x), len(ids)
    if size == 0 or count == 0:
        return x
    ids = ids + select(ids < 0, size, 0)
    # 1 for an update that may still win. The others add 0, so their clamped ids do no harm.
    alive = select(ids < 0, 0, select(ids < size, 1, 0))

    # The last duplicate has the greatest position, which is found one bit at a time, from the top.
    positions = np.arange(count)
    for bit in reversed(range((count - 1).bit_length())):
        has_bit = (positions >> bit) % 2 == 1  # a constant of the graph
        alive_with_bit = select(has_bit, alive, 0)
        rivals = take_rows(total_by_id(alive_with_bit, ids, size), ids)
        alive = select(rivals > 0, alive_with_bit, alive)

    # One update is left for each row at most, so the sum is its position plus 1.
    winners = total_by_id(select(alive > 0, positions + 1, 0), ids, size)
    is_written = (winners > 0).reshape(size, *[1] * (x.ndim - 1))
    return select(is_written, take_rows(updates, winners - 1), x)


if __name__ == "__main__":
    x = np.array([10.0, 11.0, 12.0])
    ids = np.array([1, 1, -1, 5])
    updates = np.array([np.inf, 2.0, -0.0, np.nan])
    print("recipe:", set_in_graph(x, ids, updates))
    print("set_at:", tenferro.set_at(x, ids, updates))
