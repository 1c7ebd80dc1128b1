"""JAX's `lax.scatter*` and `lax.gather`. Negative indices do not wrap, and nothing is promoted.

The hints `indices_are_sorted` and `unique_indices` change nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn, Protocol

from strew._dims import GatherDims, ScatterDims
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry, named_as
from strew._types import Array, ArrayLike, Op
from strew.dialects.jax._modes import GatherScatterMode, Mode, mode_name
from strew.dialects.jax._promotion import cast_fill_value

__all__ = [
    "GatherDimensionNumbers",
    "GatherScatterMode",
    "ScatterDimensionNumbers",
    "gather",
    "scatter",
    "scatter_add",
    "scatter_apply",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_sub",
]

# The operators put the index vectors on the last axis, whatever `index_vector_dim` says.
_ANY_AXIS = 0


class ScatterDimensionNumbers(NamedTuple):
    """`strew.ScatterDims`, with the index vectors on the last axis. JAX's own serves as well."""

    update_window_dims: Sequence[int]
    inserted_window_dims: Sequence[int]
    scatter_dims_to_operand_dims: Sequence[int]
    operand_batching_dims: Sequence[int] = ()
    scatter_indices_batching_dims: Sequence[int] = ()


class GatherDimensionNumbers(NamedTuple):
    """`strew.GatherDims`, with the index vectors on the last axis. JAX's own serves as well."""

    offset_dims: Sequence[int]
    collapsed_slice_dims: Sequence[int]
    start_index_map: Sequence[int]
    operand_batching_dims: Sequence[int] = ()
    start_indices_batching_dims: Sequence[int] = ()


class _Scatter(Protocol):
    def __call__(
        self,
        operand: ArrayLike,
        scatter_indices: ArrayLike,
        updates: ArrayLike,
        dimension_numbers: ScatterDimensionNumbers,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
    ) -> Array: ...


def _scatter_by(op: Op, name: str, doc: str) -> _Scatter:
    def scatter(
        operand: ArrayLike,
        scatter_indices: ArrayLike,
        updates: ArrayLike,
        dimension_numbers: ScatterDimensionNumbers,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
    ) -> Array:
        dims = ScatterDims(*dimension_numbers[:3], _ANY_AXIS, *dimension_numbers[3:])
        return call(
            "jax.lax.scatter", operand, scatter_indices, updates, op,
            dims=dims, mode=mode_name(mode), widen=False,
        )  # fmt: skip

    return entry(named_as(scatter, name, doc))


scatter = _scatter_by(
    "set",
    "scatter",
    """Replace windows of `operand`. One out of range is dropped, or clamped under "clip".

    >>> lax = strew.dialects.jax.lax
    >>> points = lax.ScatterDimensionNumbers((), (0,), (0,))
    >>> lax.scatter(np.array([10, 11, 12]), [[1], [-1]], [98, 99], points)
    array([10, 98, 12])
    """,
)
scatter_add = _scatter_by("add", "scatter_add", "Add windows of `updates`, in order.")
scatter_sub = _scatter_by("sub", "scatter_sub", "Subtract windows of `updates`, in order.")
scatter_mul = _scatter_by("mul", "scatter_mul", "Multiply by windows of `updates`, in order.")
scatter_min = _scatter_by("min", "scatter_min", "Keep the least of each element and its updates.")
scatter_max = _scatter_by("max", "scatter_max", "Keep the greatest of an element and its updates.")


def scatter_apply(*arguments: object, **options: object) -> NoReturn:
    """Refuse, since a scatter cannot call back into Python."""
    raise TypeError("jax.lax: scatter_apply is not offered; gather, apply the function and scatter")


@entry
def gather(
    operand: ArrayLike,
    start_indices: ArrayLike,
    dimension_numbers: GatherDimensionNumbers,
    slice_sizes: Sequence[int],
    *,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    mode: Mode = None,
    fill_value: ArrayLike = None,
) -> Array:
    """Read slices of `operand`. One out of range is clamped, or filled under "fill" and "drop"."""
    return call(
        "jax.lax.gather",
        operand,
        start_indices,
        dims=GatherDims(*dimension_numbers[:3], _ANY_AXIS, *dimension_numbers[3:]),
        slice_sizes=slice_sizes,
        mode=mode_name(mode),
        fill_value=cast_fill_value(operand, fill_value),
    )
