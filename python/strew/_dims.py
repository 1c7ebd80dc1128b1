"""StableHLO's dimension numbers."""

from collections.abc import Sequence
from typing import NamedTuple


class ScatterDims(NamedTuple):
    """How `scatter_windows` reads its indices and updates.

    Attributes:
        update_window_dims: The axes of `updates` that run along a window. The others run over the
            index positions.
        inserted_window_dims: The axes of `x` on which a window has extent 1, and which `updates`
            leaves out.
        scatter_dims_to_operand_dims: The axis of `x` that each component of an index addresses.
        index_vector_dim: The axis of `indices` that holds the components. If it equals the rank of
            `indices`, each index is a single number.
        input_batching_dims: Axes of `x` that are paired one to one with axes of `indices`.
        scatter_indices_batching_dims: Those axes of `indices`.
    """

    update_window_dims: Sequence[int]
    inserted_window_dims: Sequence[int]
    scatter_dims_to_operand_dims: Sequence[int]
    index_vector_dim: int
    input_batching_dims: Sequence[int] = ()
    scatter_indices_batching_dims: Sequence[int] = ()


class GatherDims(NamedTuple):
    """How `gather_windows` reads its indices and lays out its result.

    Each field mirrors the field of `ScatterDims` in the same position, with the result in the
    place of `updates`.
    """

    offset_dims: Sequence[int]
    collapsed_slice_dims: Sequence[int]
    start_index_map: Sequence[int]
    index_vector_dim: int
    operand_batching_dims: Sequence[int] = ()
    start_indices_batching_dims: Sequence[int] = ()
