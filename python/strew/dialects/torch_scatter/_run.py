"""The one way into the package's reductions."""

from strew._dispatch.call import call
from strew._types import Array, ArrayLike


def reduce_with(
    function: str,
    src: ArrayLike,
    index: ArrayLike,
    out: Array | None,
    reduce: str,
    dim: int = 0,
    dim_size: int | None = None,
    *,
    start: Array | None = None,
    with_arg: bool = False,
) -> Array:
    """Reduce `src`, into `start` if given. `with_arg` adds the positions of the extremes."""
    name = f"torch_scatter.{function}"
    if not reduce:
        raise ValueError(f"{name}: reduce is {reduce!r}, but must name a reduction")
    x, updates = start, src
    if reduce in ("min", "max"):
        name, x, updates = f"{name}/arg", src, start
    return call(
        name, x, index, updates, None, out, dim, mode=reduce,
        size=dim_size if out is None else None, widen=False, with_positions=with_arg,
    )  # fmt: skip
