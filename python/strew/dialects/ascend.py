"""The Ascend operators `Scatter` and `TensorScatterSub`, and three of torch_npu's.

The originals were never run: this dialect follows their documentation.
"""

from collections.abc import Sequence

from strew import _core
from strew._arrays import adapter_of
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike

__all__ = [
    "infer_tensor_scatter_sub",
    "quant_scatter",
    "scatter",
    "scatter_nd_update",
    "scatter_pa_kv_cache",
    "tensor_scatter_sub",
]


@entry
def scatter(
    data: Array, indices: ArrayLike, updates: ArrayLike, axis: int, *, reduce: str = "update"
) -> Array:
    """Write `updates` into the KV cache `data`, in place, and return `data`.

    `indices` is 0-d, `(n,)` starts on `axis`, or `(n, 2)` rows of batch entry and start. `reduce`
    may be "update", "none" or empty, which all overwrite. Unlike the original this refuses a bad
    offset before writing, overlapping windows always give the last writer, and there is no limit
    on the number of indices. Pass hifloat8 as uint8.

    The original's description lists no element types. strew takes int8, uint8, int32, float32, and
    the 16-bit and 8-bit floats.

    >>> data = np.zeros((2, 4), np.int32)
    >>> strew.dialects.ascend.scatter(data, [[1, 0], [1, 1]], [[1, 2], [3, 4]], axis=1)
    array([[0, 0, 0, 0],
           [1, 3, 4, 0]], dtype=int32)
    """
    return call("ascend.scatter", data, indices, updates, axis=axis, mode=reduce, widen=False)


@entry
def tensor_scatter_sub(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, flat_bounds: bool = False
) -> Array:
    """Return `x` less the slices of `updates`, taken in order and rounded each time.

    A tuple with any component out of range is skipped. The description allows another reading,
    which `flat_bounds` gives: a tuple is skipped only if its flat offset falls outside `x`.

    >>> x = np.zeros((2, 3), np.int32)
    >>> strew.dialects.ascend.tensor_scatter_sub(x, [[0, 1], [0, 4]], [1, 2])
    array([[ 0, -1,  0],
           [ 0,  0,  0]], dtype=int32)
    >>> strew.dialects.ascend.tensor_scatter_sub(x, [[0, 1], [0, 4]], [1, 2], flat_bounds=True)
    array([[ 0, -1,  0],
           [ 0, -2,  0]], dtype=int32)
    """
    mode = "flat_bounds" if flat_bounds else None
    return call("ascend.tensor_scatter_sub", x, indices, updates, mode=mode, widen=False)


@entry
def scatter_nd_update(input: Array, indices: ArrayLike, updates: ArrayLike) -> Array:
    """Set `input[tuple(indices[k])] = updates[k]`, in place, as `npu_scatter_nd_update_` does.

    Unlike the original this refuses a tuple out of range, and the last of equal tuples wins.

    `indices` has two axes or more.

    >>> strew.dialects.ascend.scatter_nd_update(np.zeros((2, 2), np.int8), [[1, 0]], [5])
    array([[0, 0],
           [5, 0]], dtype=int8)
    """
    return call("ascend.scatter_nd_update", input, indices, updates, widen=False)


@entry
def scatter_pa_kv_cache(
    key: ArrayLike,
    value: ArrayLike,
    key_cache: Array,
    value_cache: Array,
    slot_mapping: ArrayLike,
    *,
    cache_mode: str | None = "PA_NZ",
) -> None:
    """Write tokens `(n, heads, d)` to their slots in two caches, as `npu_scatter_pa_kv_cache` does.

    Under "Norm" or None a cache is `(pages, page_size, heads, d)`. Under "PA_NZ" it is
    `(pages, heads * d // L, page_size, L)`, where L elements take 32 bytes. Unlike the original
    this refuses a slot out of range before it writes either cache, and the last writer of a slot
    wins. It lacks the original's compression of sequences.

    >>> keys, values = np.zeros((2, 1, 3, 1, 1), np.int8)
    >>> write = strew.dialects.ascend.scatter_pa_kv_cache
    >>> write([[[5]]], [[[6]]], keys, values, [2], cache_mode="Norm")
    >>> keys.ravel(), values.ravel()
    (array([0, 0, 5], dtype=int8), array([0, 0, 6], dtype=int8))
    """
    caches, tokens = (key_cache, value_cache), (key, value)
    call("ascend.scatter_pa_kv_cache", caches, slot_mapping, tokens, mode=cache_mode, widen=False)


@entry
def quant_scatter(
    input: Array,
    indices: ArrayLike,
    updates: ArrayLike,
    quant_scales: ArrayLike,
    quant_zero_points: ArrayLike = None,
    axis: int = -2,
    quant_axis: int = -1,
    reduce: str = "update",
) -> Array:
    """Quantise `updates` and `scatter` them, in place, as `npu_quant_scatter_` does.

    `input` stores `updates / quant_scales + quant_zero_points`, rounded and saturated as by
    `strew.update_paged_cache`. `updates` is a 16-bit float, and the other two have an entry for
    each channel of its last axis, which `quant_axis` must name.

    torch_npu's manual names no rounding, which is why strew's own is used.

    >>> cache, updates = np.zeros((1, 2, 2), np.int8), np.float16([[[1.25, 100]]])
    >>> strew.dialects.ascend.quant_scatter(cache, [1], updates, [0.5, 0.5], [10, 0])
    array([[[  0,   0],
            [ 12, 127]]], dtype=int8)
    """
    if quant_axis != -1 and quant_axis != len(adapter_of(input).shape(input)) - 1:
        raise ValueError(
            f"ascend.quant_scatter: quant_axis is {quant_axis}, but must be the last axis; pass -1"
        )
    return call(
        "ascend.quant_scatter", input, indices, updates, axis=axis, mode=reduce,
        cache_scale=quant_scales, zero_point=quant_zero_points,
    )  # fmt: skip


def infer_tensor_scatter_sub(
    x_shape: Sequence[int], indices_shape: Sequence[int], updates_shape: Sequence[int] | None = None
) -> tuple[int, ...]:
    """Return the shape of the result. -1 is an unknown extent, and `(-2,)` an unknown rank.

    Without `updates_shape` this checks only that the tuples fit the rank of `x`; with it, every
    constraint. Known extents that do not fit raise `ValueError`.

    >>> strew.dialects.ascend.infer_tensor_scatter_sub((-1, 3, -1), (-1, 1))
    (-1, 3, -1)
    """
    return _core.infer_tensor_scatter_sub(x_shape, indices_shape, updates_shape)
