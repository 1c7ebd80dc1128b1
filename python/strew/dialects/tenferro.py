"""The scatter and gather of tenferro, and the overwrite that it lacks.

The original was never run: this dialect follows its documentation and its source. The lists of dims
need not be sorted, and an unsorted one transposes the window.
"""

from collections.abc import Sequence

from strew._dims import GatherDims, ScatterDims
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike

__all__ = ["gather", "scatter", "set_at"]


@entry
def scatter(
    operand: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    *,
    update_window_dims: Sequence[int],
    inserted_window_dims: Sequence[int],
    scatter_dims_to_operand_dims: Sequence[int],
    index_vector_dim: int,
) -> Array:
    """Add windows of `updates` to a copy of `operand`. The keywords are those of `ScatterDims`.

    Every window is clamped inside, negative indices included, and the index positions are visited
    column-major. Float indices must hold whole numbers. Bool is refused.

    >>> strew.dialects.tenferro.scatter(
    ...     np.array([10, 11, 12]),
    ...     [[-1], [5]],
    ...     [99, 99],
    ...     update_window_dims=[],
    ...     inserted_window_dims=[0],
    ...     scatter_dims_to_operand_dims=[0],
    ...     index_vector_dim=1,
    ... )
    array([109,  11, 111])
    """
    dims = ScatterDims(
        update_window_dims, inserted_window_dims, scatter_dims_to_operand_dims, index_vector_dim
    )
    return call("tenferro.scatter", operand, indices, updates, dims=dims, widen=False)


@entry
def gather(
    operand: ArrayLike,
    indices: ArrayLike,
    *,
    offset_dims: Sequence[int],
    collapsed_slice_dims: Sequence[int],
    start_index_map: Sequence[int],
    index_vector_dim: int,
    slice_sizes: Sequence[int],
) -> Array:
    """Read windows of `operand`, each clamped inside. The keywords are those of `gather_windows`.

    >>> strew.dialects.tenferro.gather(
    ...     np.array([10, 11, 12]),
    ...     [[-1], [5]],
    ...     offset_dims=[1],
    ...     collapsed_slice_dims=[],
    ...     start_index_map=[0],
    ...     index_vector_dim=1,
    ...     slice_sizes=[2],
    ... )
    array([[10, 11],
           [11, 12]])
    """
    dims = GatherDims(offset_dims, collapsed_slice_dims, start_index_map, index_vector_dim)
    return call("tenferro.gather", operand, indices, dims=dims, slice_sizes=slice_sizes)


@entry
def set_at(x: ArrayLike, ids: ArrayLike, updates: ArrayLike) -> Array:
    """Return JAX's `x.at[ids].set(updates)`, for 1-D `ids` on axis 0.

    The last duplicate wins, negative ids count from the end, and the rest out of range are dropped.

    >>> strew.dialects.tenferro.set_at(np.array([10, 11, 12]), [-1, 5], 99)
    array([10, 11, 99])
    """
    return call("tenferro.set_at", x, ids, updates)
