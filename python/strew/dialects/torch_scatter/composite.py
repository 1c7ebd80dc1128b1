"""The softmaxes, and the other functions that take several scatters."""

from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike
from strew.dialects.torch_scatter._run import eager_gradients
from strew.dialects.torch_scatter._statistics import scatter_logsumexp, scatter_std

__all__ = ["scatter_log_softmax", "scatter_logsumexp", "scatter_softmax", "scatter_std"]


@entry
def scatter_softmax(
    src: ArrayLike, index: ArrayLike, dim: int = -1, dim_size: int | None = None
) -> Array:
    """Return the softmax of the floats in `src` among those that share an index.

    >>> strew.dialects.torch_scatter.scatter_softmax(np.array([1.0, 7.0, 1.0]), [0, 1, 0])
    array([0.5, 1. , 0.5])
    """
    if nodes := eager_gradients(src, index):
        return nodes.softmax(src, index, dim, dim_size, None)
    return call("torch_scatter.scatter_softmax", src, index, axis=dim, size=dim_size)


@entry
def scatter_log_softmax(
    src: ArrayLike, index: ArrayLike, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Array:
    """Return the logarithm of `scatter_softmax`, with `eps` added to each sum."""
    if nodes := eager_gradients(src, index):
        return nodes.softmax(src, index, dim, dim_size, float(eps))
    name = "torch_scatter.scatter_log_softmax"
    return call(name, src, index, axis=dim, size=dim_size, eps=float(eps))
