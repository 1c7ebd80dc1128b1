"""The ways from the package's functions to their operators."""

from typing import Any

from strew._arrays import adapter_of
from strew._dispatch.call import call
from strew._types import Array, ArrayLike


def eager_gradients(src: ArrayLike, index: ArrayLike) -> Any:
    """Return the `ArrayAdapter.segment_nodes` that a call without `out` should take, if any."""
    wants_gradient = getattr(src, "requires_grad", False)
    return adapter_of(src).segment_nodes(src, index) if wants_gradient else None


def reduce_with(
    name: str,
    src: ArrayLike,
    index: ArrayLike,
    out: Array | None,
    reduce: str,
    dim: int = 0,
    dim_size: int | None = None,
    start: Array | None = None,
) -> Array:
    """Reduce `src` by the operator `name`, into `start` if given."""
    if reduce in ("min", "max"):
        return find_extremes(name, src, index, out, reduce, dim, dim_size, start, with_arg=False)
    if not reduce:
        raise ValueError(f"{name}: reduce is {reduce!r}, but must name a reduction")
    if out is not None:
        return call(name, start, index, src, None, out, dim, mode=reduce, widen=False)
    if nodes := eager_gradients(src, index):
        return nodes.reduce(src, index, name, dim, dim_size, reduce)
    return call(name, None, index, src, None, None, dim, mode=reduce, size=dim_size, widen=False)


def find_extremes(
    name: str,
    src: ArrayLike,
    index: ArrayLike,
    out: Array | None,
    reduce: str,
    dim: int = 0,
    dim_size: int | None = None,
    start: Array | None = None,
    *,
    with_arg: bool = True,
) -> Any:
    """Do `reduce_with` for "min" or "max". `with_arg` adds the positions of the extremes."""
    if out is None and (nodes := eager_gradients(src, index)):
        found = nodes.find_extremes(src, index, name, dim, dim_size, reduce)
        return found if with_arg else found[0]
    return call(
        f"{name}/arg", src, index, start, None, out, dim, mode=reduce,
        size=dim_size if out is None else None, widen=False, with_positions=with_arg,
    )  # fmt: skip
