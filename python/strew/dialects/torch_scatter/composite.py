"""The softmaxes, and the other functions of several steps."""

from strew import _core
from strew._dispatch.shortcut import entry
from strew._dispatch.steps import Steps
from strew._dispatch.trace import trace_of
from strew._types import Array, ArrayLike
from strew.dialects.torch_scatter import _traced
from strew.dialects.torch_scatter._statistics import scatter_logsumexp, scatter_std

__all__ = ["scatter_log_softmax", "scatter_logsumexp", "scatter_softmax", "scatter_std"]


def _normalize(
    function: str,
    src: ArrayLike,
    index: ArrayLike,
    dim: int,
    eps: float | None,
    dim_size: int | None,
) -> Array:
    name = f"torch_scatter.{function}"
    if trace := trace_of(name, src, index):
        return _traced.normalize(trace, src, index, dim, eps, dim_size)
    with Steps(name, src, "src", None) as steps:
        result = steps.output(steps.data.shape)
        where = steps.index(index)
        _core.torch_scatter_softmax(result, steps.data, where, dim, eps, dim_size, steps.settings())
        return steps.finish(result)


@entry
def scatter_softmax(
    src: ArrayLike, index: ArrayLike, dim: int = -1, dim_size: int | None = None
) -> Array:
    """Return the softmax of the floats in `src` among those that share an index.

    >>> strew.dialects.torch_scatter.scatter_softmax(np.array([1.0, 7.0, 1.0]), [0, 1, 0])
    array([0.5, 1. , 0.5])
    """
    return _normalize("scatter_softmax", src, index, dim, None, dim_size)


@entry
def scatter_log_softmax(
    src: ArrayLike, index: ArrayLike, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Array:
    """Return the logarithm of `scatter_softmax`, with `eps` added to each sum."""
    return _normalize("scatter_log_softmax", src, index, dim, float(eps), dim_size)
