"""The one way into the package's reductions and gathers."""

import numpy as np

from strew import _core
from strew._dispatch.steps import Steps
from strew._dispatch.trace import trace_of
from strew._types import Array, ArrayLike
from strew.dialects.torch_scatter import _traced


def run(
    function: str,
    src: ArrayLike,
    index: ArrayLike,
    out: Array | None,
    reduce: str = "",
    dim: int = 0,
    dim_size: int | None = None,
    *,
    with_arg: bool = False,
) -> tuple[Array, Array]:
    """Return the values and, if asked for, the positions of the extremes."""
    name = f"torch_scatter.{function}"
    if trace := trace_of(name, src, index, out):
        return _traced.run(trace, function, src, index, out, reduce, dim, dim_size)
    with Steps(name, src, "src", out) as steps:
        settings = steps.settings()
        where = steps.index(index)
        given = out is not None
        if given:
            result = steps.given()
        else:
            shape = _core.torch_scatter_shape(function, steps.data, where, dim, dim_size, settings)
            result = steps.output(shape)
        arg, second = steps.further(result.shape, np.dtype(np.int64)) if with_arg else (None, steps)
        _core.torch_scatter_run(
            function, result, given, arg, steps.data, where, dim, reduce, settings
        )
        return steps.finish(result), None if arg is None else second.finish(arg)
