"""`gather_scatter` and `gather_dot`, for arrays that a framework traces."""

from strew._arrays import dtype_of
from strew._autodiff.edges import ROW_NUMBER_RULES, node_tables, resolved_rows
from strew._autodiff.index_map import filled
from strew._dispatch.arguments import Arguments
from strew._dispatch.trace import Trace
from strew._dispatch.traced_segments import with_start
from strew._framework import Arrays
from strew._operation import Operation
from strew._types import Array


def record_edges(trace: Trace, operation: Operation, given: Arguments) -> Array:
    """Do a `call` of an operator that gathers its updates."""
    definition = operation.definition
    rows, targets = trace.array(*given.data(definition)), trace.index(given.indices)
    values: Arrays = (rows,)
    if given.weights is not None:
        factors = given.weights_as(definition, dtype_of(rows))
        values += (trace.values(given.weights, *factors, definition.data_name),)
    if definition.takes_dots:
        shape, dtype = (*targets.shape[:1], *rows.shape[1:-1]), dtype_of(values[-1])
        trace.check_out(given.out, shape, dtype)
        start = filled(trace.framework, shape, 0, dtype, trace.like)
    else:
        operation, start = with_start(trace, operation, given, rows, targets)
    return _apply(trace, operation, start, (targets, trace.index(given.source_index)), values)


def _apply(trace: Trace, given: Operation, start: Array, ends: Arrays, values: Arrays) -> Array:
    """Record the operation. If its plans differ in policy, first resolve each index to rows."""
    targets, sources = ends
    operation = trace.with_policies(given, targets)
    source_rules = trace.with_policies(given, sources) if trace.is_plan(sources) else operation
    source_rules = source_rules.replace(negative=source_rules.negative or operation.negative)
    if _policies(source_rules) != _policies(operation):
        trace.framework.infer(given, start, tuple(map(trace.unplanned, ends)), values)
        at_targets, at_sources = (
            trace.framework.arange(table.shape[0], trace.like)
            for table in node_tables(given, start, values)
        )
        targets = resolved_rows(trace.apply, operation, at_targets, targets)
        sources = resolved_rows(trace.apply, source_rules, at_sources, sources)
        operation = operation.replace(**ROW_NUMBER_RULES)
    return trace.apply(operation, start, (targets, sources), values)


def _policies(operation: Operation) -> tuple[str, str]:
    definition = operation.definition
    return operation.negative or definition.negative, operation.bounds or definition.bounds
