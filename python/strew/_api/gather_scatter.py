"""Message passing in one step."""

import operator

from strew import _core
from strew._dispatch import traced_segments as traced
from strew._dispatch.shortcut import entry
from strew._dispatch.steps import Steps
from strew._dispatch.trace import trace_of
from strew._types import Accumulator, Array, ArrayLike, Backend, Bounds, Nan, Negative, Op


def _rows(steps: Steps, size: int | None, target_index: ArrayLike, out: Array | None) -> int:
    if size is None:
        if isinstance(target_index, _core.Plan) and isinstance(target_index.size, int):
            return target_index.size
        return next(iter((steps.data if out is None else steps.given()).shape), 0)
    if not hasattr(size, "__index__"):
        raise TypeError(f"size is {size!r}, but must be an integer")
    if size < 0:
        raise ValueError(f"size is {size}, but cannot be negative")
    return operator.index(size)


@entry
def gather_scatter(
    x: ArrayLike,
    source_index: ArrayLike,
    target_index: ArrayLike,
    op: Op,
    *,
    weights: ArrayLike = None,
    size: int | None = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    include_self: bool | None = None,
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Fold `x[source_index[i]] * weights[i]` into row `target_index[i]`, for i in order.

    The result has the bits of that gather, product and scatter, but the messages are never built. A
    row that receives none is 0, or 1 for "mul". An edge with either end skipped takes no part.

    Args:
        x: An array of any kind, with one row per source.
        source_index: A 1-D index or a plan.
        target_index: A 1-D index or a plan, equally long. This is the one that gains from a plan.
        op: As in `scatter`.
        weights: One for each edge, converted like the updates of `scatter`. Not for complex `x`.
        size: The rows of the result. By default the size of the target's plan, or else the length
            of `out`, or else that of `x`.
        out: Where the result goes. What it held takes no part, and it may be `x`.
        negative: As in `scatter`, for both indices.
        bounds: As in `scatter`, for both indices.
        accumulator: As in `scatter`.
        include_self: Whether the zeros that the result starts from take part. By default they do
            in "add", "sub" and "div", and any other op starts from a row's first message.
        nan: As in `scatter`, for each element of a message.
        threads: As in `scatter`.
        backend: As in `scatter`.

    Returns:
        `out`, or a new array of the kind and dtype of `x`.

    Examples:
        >>> x = np.array([[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]])
        >>> strew.gather_scatter(x, [0, 1, 2], [1, 1, 0], "add", weights=[2, 1, 0.5])
        array([[ 50., 100.],
               [ 12.,  24.],
               [  0.,   0.]])
        >>> strew.gather_scatter(x, [0, 1, 2], strew.plan([1, 1, 0], 2), "mean")
        array([[100. , 200. ],
               [  5.5,  11. ]])
    """
    if trace := trace_of("gather_scatter", x, source_index, target_index, weights, out):
        return traced.gather_scatter(
            trace, x, source_index, target_index, op, weights, size, out, include_self,
            negative=negative, bounds=bounds, accumulator=accumulator, nan=nan, threads=threads,
            backend=backend,
        )  # fmt: skip
    with Steps("gather_scatter", x, "x", out) as steps:
        settings = steps.settings(
            negative=negative, bounds=bounds, accumulator=accumulator, nan=nan,
            threads=threads, backend=backend,
        )  # fmt: skip
        if steps.data.ndim == 0:
            raise ValueError("x is a scalar, but must have one row per source")
        sources, targets = steps.index(source_index), steps.index(target_index)
        factors = None if weights is None else steps.values(weights, "weights")
        result = steps.output((_rows(steps, size, target_index, out), *steps.data.shape[1:]))
        _core.gather_scatter(
            result, out is None, steps.data, sources, targets, op, factors,
            include_self, settings,
        )  # fmt: skip
        return steps.finish(result)
