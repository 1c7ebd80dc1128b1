"""StableHLO's `scatter` and `gather`.

The keywords that end in `dims`, `dim` or `map` are those of `ScatterDims` and `GatherDims`, and
default as in MLIR's text. The promises `indices_are_sorted` and `unique_indices` change nothing.

Computations that mix the inputs, divide integers or order complex numbers have no `op`. For JAX's
arrays, a `computation_dtype` of 64 bits needs `jax_enable_x64`.
"""

from collections.abc import Sequence
from typing import Any, Literal

from strew._arrays import dtype_of, is_literal, shape_of
from strew._dims import GatherDims, ScatterDims
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._dtypes import as_dtype, by_value
from strew._types import Array, ArrayLike, DType, OpName
from strew.dialects._casts import cast, of_kind, place
from strew.dialects._numbers import kind_code

__all__ = ["gather", "scatter"]

_SCATTER = "stablehlo.scatter"


def _check_promotable(dtype: DType, wider: DType) -> None:
    kinds = {kind_code(each).replace("u", "i") for each in (dtype, wider)}
    if len(kinds) > 1 or wider.itemsize < dtype.itemsize:
        raise TypeError(
            f"{_SCATTER}: {dtype} cannot be promoted to {wider}; "
            "computation_dtype must be of the same kind, and no narrower"
        )


def _scatter_one(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, op: OpName, dtype: Any, **options: Any
) -> Array:
    if dtype is None:
        return call(_SCATTER, x, indices, updates, op, widen=False, **options)
    own, wider = dtype_of(x), as_dtype(dtype)
    _check_promotable(own, wider)
    if is_literal(updates):
        updates = place(by_value(updates, own, f"{_SCATTER}: updates"), x)
    elif dtype_of(updates) != own:
        raise TypeError(f"{_SCATTER}: updates has dtype {dtype_of(updates)}, unlike its input")
    wide, updates = cast(x, wider, x), cast(updates, wider, x)
    result = of_kind(call(_SCATTER, wide, indices, updates, op, **options), x)
    if dtype_of(result) != wider:
        raise TypeError(f"{_SCATTER}: computation_dtype is {wider}, which needs jax_enable_x64")
    return result


def _one_each(name: str, value: Any, count: int) -> Sequence[Any]:
    values = value if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(f"{_SCATTER}: there are {count} inputs, but {name} has {len(values)}")
    return values


@entry
def scatter(
    inputs: ArrayLike | Sequence[Array],
    scatter_indices: ArrayLike,
    updates: ArrayLike | Sequence[Array],
    op: OpName | Sequence[OpName],
    *,
    update_window_dims: Sequence[int] = (),
    inserted_window_dims: Sequence[int] = (),
    scatter_dims_to_operand_dims: Sequence[int] = (),
    index_vector_dim: int = 0,
    input_batching_dims: Sequence[int] = (),
    scatter_indices_batching_dims: Sequence[int] = (),
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    computation_dtype: Any = None,
    bounds: Literal["crop", "drop"] = "crop",
) -> Array | tuple[Array, ...]:
    """Combine windows of `updates` with a copy of the input, with `op` as the update computation.

    Of a window that lies partly outside, the specification skips the elements outside ("crop"),
    while XLA skips it whole ("drop"). A wider `computation_dtype` is also the result's.

    Several inputs of one shape come as a list or tuple of arrays, with as many updates, and give a
    tuple. `op` and `computation_dtype` may then have an entry for each.

    >>> dims = dict(update_window_dims=[0], scatter_dims_to_operand_dims=[0])
    >>> strew.dialects.stablehlo.scatter(np.array([0, 0, 0, 0]), [3], [1, 2], "set", **dims)
    array([0, 0, 0, 1])
    """
    dims = ScatterDims(
        update_window_dims,
        inserted_window_dims,
        scatter_dims_to_operand_dims,
        index_vector_dim,
        input_batching_dims,
        scatter_indices_batching_dims,
    )
    several = isinstance(inputs, list | tuple) and not all(map(is_literal, inputs))
    if not several:
        inputs, updates = [inputs], [updates]
    count = len(inputs)
    updates = _one_each("updates", updates, count)
    for name, arrays in (("inputs", inputs), ("updates", updates)):
        if count > 1 and len(shapes := set(map(shape_of, arrays))) > 1:
            raise ValueError(f"{_SCATTER}: all {name} must have one shape, not {sorted(shapes)}")
    ops = _one_each("op", op, count)
    dtypes = _one_each("computation_dtype", computation_dtype, count)
    results = tuple(
        _scatter_one(x, scatter_indices, *own, dims=dims, bounds=bounds)
        for x, *own in zip(inputs, updates, ops, dtypes, strict=True)
    )
    return results if several else results[0]


@entry
def gather(
    operand: ArrayLike,
    start_indices: ArrayLike,
    *,
    slice_sizes: Sequence[int],
    offset_dims: Sequence[int] = (),
    collapsed_slice_dims: Sequence[int] = (),
    start_index_map: Sequence[int] = (),
    index_vector_dim: int = 0,
    operand_batching_dims: Sequence[int] = (),
    start_indices_batching_dims: Sequence[int] = (),
    indices_are_sorted: bool = False,
) -> Array:
    """Read slices of `operand`, each clamped inside.

    >>> dims = dict(offset_dims=[0], start_index_map=[0])
    >>> strew.dialects.stablehlo.gather(np.array([10, 11, 12]), [5], slice_sizes=[2], **dims)
    array([11, 12])
    """
    dims = GatherDims(
        offset_dims,
        collapsed_slice_dims,
        start_index_map,
        index_vector_dim,
        operand_batching_dims,
        start_indices_batching_dims,
    )
    return call("stablehlo.gather", operand, start_indices, dims=dims, slice_sizes=slice_sizes)
