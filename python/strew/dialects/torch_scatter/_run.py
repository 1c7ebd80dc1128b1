"""The one way into the package's reductions and gathers."""

import numpy as np

from strew import _core
from strew._steps import Steps
from strew._types import Array, ArrayLike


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
    with Steps(f"torch_scatter.{function}", src, "src", out) as steps:
        settings = steps.settings()
        where = steps.index(index)
        given = out is not None
        if given:
            result = steps.given()
        else:
            shape = _core.torch_scatter_shape(function, steps.data, where, dim, dim_size, settings)
            result = steps.output(shape)
        arg = np.empty(result.shape, np.int64) if with_arg else None
        _core.torch_scatter_run(
            function, result, given, arg, steps.data, where, dim, reduce, settings
        )
        return steps.finish(result), None if arg is None else steps.wrap(arg)
