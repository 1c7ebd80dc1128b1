"""The Ascend operators `Scatter` and `TensorScatterSub`."""

from collections.abc import Sequence

from strew import _core
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike

__all__ = ["infer_tensor_scatter_sub", "scatter", "tensor_scatter_sub"]


@entry
def scatter(
    data: Array, indices: ArrayLike, updates: ArrayLike, axis: int, *, reduce: str = "update"
) -> Array:
    """Write `updates` into the KV cache `data`, in place, and return `data`.

    `indices` is 0-d, `(n,)` starts on `axis`, or `(n, 2)` rows of batch entry and start. `reduce`
    may be "update", "none" or empty, which all overwrite. Unlike the original this refuses a bad
    offset before writing, overlapping windows always give the last writer, and there is no limit
    on the number of indices. Pass hifloat8 as uint8.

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

    A tuple with any component out of range is skipped. `flat_bounds` gives the device kernel's test
    instead, which skips a tuple only if its flat offset falls outside `x`.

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


def infer_tensor_scatter_sub(
    x_shape: Sequence[int], indices_shape: Sequence[int], updates_shape: Sequence[int] | None = None
) -> tuple[int, ...]:
    """Return the shape of the result. -1 is an unknown extent, and `(-2,)` an unknown rank.

    Without `updates_shape` this makes the checks of the original's shape inference; with it, those
    of its tiling too. Known extents that do not fit raise `ValueError`.

    >>> strew.dialects.ascend.infer_tensor_scatter_sub((-1, 3, -1), (-1, 1))
    (-1, 3, -1)
    """
    return _core.infer_tensor_scatter_sub(x_shape, indices_shape, updates_shape)
