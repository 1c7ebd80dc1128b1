"""The writes and reads of KV caches: static or paged, and either may be quantised."""

from typing import Any

from strew._dispatch.call import call
from strew._dispatch.shortcut import declare, entry
from strew._dispatch.trace import trace_of
from strew._types import Array, ArrayLike, Backend, Bounds, Negative


@declare("update_cache", cache="x", starts="indices", scale="cache_scale")
def update_cache(
    cache: Array | tuple[Array, ...],
    starts: ArrayLike,
    updates: ArrayLike,
    *,
    axis: int = -2,
    scale: ArrayLike = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Write batch entry i of `updates` into `cache` from position `starts[i]` on, in place.

    A batch entry out of range is always refused. Windows may overlap, and the last one wins.

    Args:
        cache: An array whose axis 0 is the batch, or a tuple of them, such as keys and values. If
            the call is refused, none of them is written.
        starts: A scalar for every batch entry of `updates`; `(n,)` for the first n entries of the
            cache; or `(n, 2)` rows of batch entry and start, where the last writer wins.
        updates: The shape of `cache` but for the batch and `axis`, or a tuple of such arrays.
        axis: The axis of positions.
        scale: As for `update_paged_cache`. It broadcasts to `updates`, so beside
            `(batch, heads, tokens, d)` a scale for each head has the shape `(heads, 1, 1)`.
        negative: As for `scatter`, and for the start only. Pass "drop" if -1 marks padding.
        bounds: As for `scatter`, and for the start only. "periodic" makes a ring buffer.
        threads: As for `scatter`.
        backend: As for `scatter`.

    Returns:
        `cache`.

    Examples:
        >>> cache = np.zeros((2, 4), int)
        >>> strew.update_cache(cache, [0, 2], [[1, 2], [3, 4]], axis=1)
        array([[1, 2, 0, 0],
               [0, 0, 3, 4]])
    """


@declare("update_paged_cache", cache="x", slots="indices", scale="cache_scale")
def update_paged_cache(
    cache: Array | tuple[Array, ...],
    slots: ArrayLike,
    updates: ArrayLike,
    *,
    axis: int = 1,
    scale: ArrayLike = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Write token i of `updates` to slot `slots[i]` of a paged cache, in place.

    Args:
        cache: An array whose axis 0 is the page, or a tuple of them, such as keys and values. If
            the call is refused, none of them is written.
        slots: Each token's `page * page_size + position`, in an array of any rank, or a `plan` of
            them. The last writer of a slot wins.
        updates: Broadcasts to the shape of `slots` followed by the cache's other axes, such as
            `(tokens, heads, d)`. A tuple of caches takes a tuple.
        axis: The axis of the positions in a page.
        scale: For a cache of int8 or an 8-bit float, which then stores `updates / scale`: worked
            out in float32, rounded to nearest even, and saturated, infinity included. NaN stays
            NaN, but is 0 in int8. The scale is float32 and broadcasts to the updates; a tuple of
            caches takes one, or a tuple. On the CPU it must be positive and finite. Such a write
            passes no gradient.
        negative: As for `scatter`, but a negative slot is refused by default. Pass "drop" if -1
            marks padding.
        bounds: As for `scatter`, on the range of all slots.
        threads: As for `scatter`.
        backend: As for `scatter`.

    Returns:
        `cache`.

    Examples:
        >>> cache = np.zeros((2, 3), np.int8)
        >>> strew.update_paged_cache(cache, [4, -1, 0], [1.3, 5, 99], scale=0.5, negative="drop")
        array([[127,   0,   0],
               [  0,   3,   0]], dtype=int8)

    With a `scale`, every device stores the same bits, and these are the extreme cases:

    | Cache | Too large a value, or infinity | NaN |
    | --- | --- | --- |
    | `int8` | -128 or 127 | 0 |
    | `float8_e4m3fn` | -448 or 448 | the byte 0x7F |
    | `float8_e5m2` | -57344 or 57344 | the byte 0x7F |

    The scale is a number, or an array of float32 or a 16-bit float. On the host every entry is
    checked, a padded token's too, and on a GPU or an NPU none is. A number may stay on the host
    beside a cache on a GPU. On CUDA a call with a scale takes a byte of temporary memory for each
    element, whatever `scratch_limit` says, and a read that may skip slots takes two.

    Under `vmap` each example may have its own cache, slots and scale. A quantised cache counts as
    integers, so a read passes a gradient only to its `scale`.
    """


@entry
def read_cache(
    cache: ArrayLike,
    starts: ArrayLike,
    length: int,
    *,
    axis: int = -2,
    scale: ArrayLike = None,
    dtype: Any = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    fill_value: ArrayLike = None,
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Read `length` positions on `axis` from each start.

    `starts` is as for `update_cache`, and a scalar serves the whole batch. `scale` and `dtype` are
    as for `read_paged_cache`, and the other options are those of `gather`.

    >>> strew.read_cache(np.array([[1, 2, 3, 4], [5, 6, 7, 8]]), [0, 2], 2, axis=1)
    array([[1, 2],
           [7, 8]])
    """
    # PyTorch's tracer would freeze a length that is a tensor, which `adopt` refuses.
    if hasattr(length, "requires_grad") and (trace := trace_of("read_cache", length)):
        trace.framework.adopt(slice(length), trace.like)
    return call(
        "read_cache", cache, starts, None, None, out, axis, negative, bounds, threads, backend,
        fill_value=fill_value, slice_sizes=(length,), dtype=dtype, cache_scale=scale,
    )  # fmt: skip


@declare("read_paged_cache", cache="x", slots="indices", scale="cache_scale")
def read_paged_cache(
    cache: ArrayLike,
    slots: ArrayLike,
    *,
    axis: int = 1,
    scale: ArrayLike = None,
    dtype: Any = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    fill_value: ArrayLike = None,
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Read the tokens at `slots` from one paged cache.

    The result has the shape of `slots` followed by the cache's other axes. With a `scale`, which
    broadcasts to that shape, it is `cache * scale`, worked out in float32 and then rounded to
    `dtype`: by default that of `out`, or else float32. `slots`, `axis` and `negative` are as for
    `update_paged_cache`, and the other options are those of `gather`.

    >>> cache = np.int8([[1, 2, 3], [4, 5, 6]])
    >>> strew.read_paged_cache(cache, [4, -1, 0], scale=0.5, negative="drop")
    array([2.5, 0. , 0.5], dtype=float32)
    """
