"""A checked call on Dask arrays: its route, and the graph that follows it."""

import math

from strew import _core
from strew._inference import Inferred
from strew._operation import Operation
from strew._types import Array
from strew.frameworks.dask import _shuffles, _tables
from strew.frameworks.dask._blocks import rules_of
from strew.frameworks.dask._layout import Layout, from_front, is_unknown, rechunk
from strew.frameworks.dask._passes import Pass, rules_of_blocks
from strew.frameworks.dask._statistics import Statistic, statistics_of


def _route(layout: Layout, statistics: tuple[Statistic, ...]) -> str:
    if not layout.moves_table:
        return "shuffle"
    if not statistics:
        return "broadcast"
    first = Pass(layout.routing, statistics)
    return "chain" if first.is_ordered or first.second.is_ordered else "tree"


def _explanation(layout: Layout, route: str, x: Array, inferred: Inferred) -> dict[str, object]:
    """Return the fields of an `Explanation`. Those that need the indices are None."""
    operation, rules = layout.routing.operation, layout.routing.rules
    definition, steps = operation.definition, math.prod(layout.index.shape[: layout.rank])
    is_exact = operation.accumulator == "exact"
    return {
        "name": layout.routing.name,
        "form": definition.form,
        "op": operation.mode if definition.stacks_ops else operation.op or definition.op,
        "negative": rules.negative,
        "bounds": rules.bounds,
        "accumulator": inferred.running
        if inferred.op and not is_exact
        else operation.accumulator or "auto",
        "x_elements": x.size,
        "x_strides": tuple(math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)),
        "steps": None if is_unknown(steps) else steps,
        "index_depth": layout.depth,
        "window_elements": math.prod(layout.x.shape[layout.depth :]),
        "skipped": None,
        "out_of_range": None,
        "backend": "dask",
        "strategy": route,
        "kernel": None,
        "isa": None,
        "threads": operation.threads,
        "row_elements": math.prod(map(max, layout.table_chunks[layout.depth :])),
        "scratch_bytes": layout.table_bytes if layout.moves_table else layout.block_bytes,
        "pieces": _tables.pieces_of(layout) if route == "chain" else None,
        "rounds": layout.rounds if route == "shuffle" else None,
    }


def graph_of(
    operation: Operation, inferred: Inferred, x: Array, index: Array, updates: Array | None
) -> Array:
    """Return the lazy result. A function that reads its data as `x` has it in `updates` here."""
    # Dask keeps the cores busy with blocks.
    operation = operation.replace(threads=operation.threads or 1)
    definition, axis, dtype = operation.definition, operation.axis, x.dtype
    statistics: tuple[Statistic, ...] = ()
    state_bytes = x.itemsize
    if updates is not None:
        rules = rules_of_blocks(rules_of(operation), definition.form == "nd")
        statistics = statistics_of(operation, rules, dtype)
        state_bytes = sum(each.element_bytes for each in statistics)
    layout = Layout(operation, x, index, updates, state_bytes)
    if _core.explaining.get(False) is True:
        raise _core.Explained(_explanation(layout, _route(layout, statistics), x, inferred))

    graphs = _tables if layout.moves_table else _shuffles
    if updates is None:
        return from_front(graphs.gather(layout), axis, layout.rank)
    if definition.direction == "scatter":
        return _chunked_as(x, from_front(graphs.scatter(layout, statistics), axis, layout.depth))
    if definition.keeps_shape:
        result = graphs.normalize(layout, statistics)
        return _chunked_as(updates, from_front(result, axis, layout.rank))
    stack = graphs.summarize(layout, statistics)
    stack = from_front(stack, axis, 1, first=1)
    return stack if definition.stacks_ops else stack[0]


def _chunked_as(like: Array, result: Array) -> Array:
    # Rechunking an empty array drops its graph, and with it the check of the indices.
    return rechunk(result, like.chunks) if like.size else result
