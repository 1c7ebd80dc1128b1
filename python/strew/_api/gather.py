"""The native gathers. Each reads the elements that the scatter of the same name writes."""

from collections.abc import Sequence

from strew._dims import GatherDims
from strew._dispatch.call import call
from strew._dispatch.shortcut import declare, entry
from strew._types import Array, ArrayLike, Backend, Bounds, Negative


@declare("gather", index="indices")
def gather(
    x: ArrayLike,
    index: ArrayLike,
    *,
    axis: int = 0,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    fill_value: ArrayLike = None,
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Read the slices of `x` that `index` names along `axis`.

    The result has the shape of `x` with `axis` replaced by the shape of `index`. What `negative`
    or `bounds` skips becomes `fill_value`, which is zero by default. The other options are those
    of `scatter`.

    >>> strew.gather(np.array([10, 11, 12]), [2, -3, 7], bounds="drop", fill_value=-1)
    array([12, 10, -1])
    """


@declare("gather_nd")
def gather_nd(
    x: ArrayLike,
    indices: ArrayLike,
    *,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    fill_value: ArrayLike = None,
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Read `x[tuple(indices[i])]` for each i.

    `indices` has shape `(..., K)`, and the result `indices.shape[:-1] + x.shape[K:]`. The options
    are those of `gather`.

    >>> strew.gather_nd(np.array([[1, 2], [3, 4]]), [[1, 0], [0, 1]])
    array([3, 2])
    """


@declare("gather_elements", index="indices")
def gather_elements(
    x: ArrayLike,
    index: ArrayLike,
    *,
    axis: int = 0,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    fill_value: ArrayLike = None,
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Read, for each p, the element at p with its coordinate on `axis` set to `index[p]`.

    The result has the shape of `index`. The options are those of `gather`.

    >>> strew.gather_elements(np.array([[1, 2], [3, 4]]), [[1, 1], [0, 1]], axis=1)
    array([[2, 2],
           [3, 4]])
    """


@entry
def gather_windows(
    x: ArrayLike,
    indices: ArrayLike,
    dims: GatherDims,
    slice_sizes: Sequence[int],
    *,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    fill_value: ArrayLike = None,
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Read a window of `x` at each index: StableHLO's gather.

    `slice_sizes` has the window's extent on each axis of `x`. The options are those of `gather`.

    >>> dims = strew.GatherDims([1], [], [0], index_vector_dim=1)
    >>> strew.gather_windows(np.arange(5), [0, 4], dims, [3], bounds="periodic")
    array([[0, 1, 2],
           [4, 0, 1]])
    """
    if not isinstance(dims, GatherDims):
        raise TypeError(f"gather_windows: dims must be a strew.GatherDims, not {dims!r}")
    return call(
        "gather_windows", x, indices, None, None, out, 0,
        negative, bounds, threads, backend, fill_value=fill_value,
        dims=dims, slice_sizes=slice_sizes,
    )  # fmt: skip
