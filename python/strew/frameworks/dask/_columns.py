"""The columns of a Dask DataFrame as arrays whose rows stay side by side.

Dask's own conversion optimises each column alone. It would join small files differently for each,
and give each its own shuffle, whose rows come in a new order on every run.
"""

import operator

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from strew._types import Array


def _plan(frame: Array) -> Array:
    """Return the frame with tasks that its other columns share, wherever that decides the rows."""
    # Only a program that has a DataFrame is sure to have pandas.
    from dask.dataframe.dask_expr._merge import Merge  # noqa: PLC0415
    from dask.dataframe.dask_expr._shuffle import ShuffleBase  # noqa: PLC0415

    as_written = frame.expr.lower_completely()
    if any(isinstance(step, ShuffleBase | Merge) for step in as_written.walk()):
        return as_written
    with dask.config.set({"optimization.tune.active": False}):
        return frame.expr.optimize(fuse=False)


def as_dask_array(array: Array) -> Array:
    """Return a Dask array as it is, and the columns of a DataFrame as one."""
    if isinstance(array, da.Array):
        return array
    for dtype in array.dtypes if array.ndim > 1 else [array.dtype]:
        if not isinstance(dtype, np.dtype):
            raise TypeError(
                f"a column has dtype {dtype}, which is not one of NumPy's; convert it with astype"
            )
    if not array.ndim:
        return array.to_dask_array()
    plan, meta = _plan(array), array._meta.to_numpy()
    name, tasks, keys = f"strew-values-{plan._name}", plan.__dask_graph__(), plan.__dask_keys__()
    for number, key in enumerate(keys):
        place = (name, number, 0)[: 1 + meta.ndim]
        tasks[place] = Task(place, operator.methodcaller("to_numpy"), TaskRef(key))
    chunks = ((np.nan,) * len(keys), *((extent,) for extent in meta.shape[1:]))
    return da.Array(HighLevelGraph.from_collections(name, tasks), name, chunks, meta=meta)
