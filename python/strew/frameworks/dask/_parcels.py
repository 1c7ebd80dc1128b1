"""What the tasks of a shuffle do.

An update travels as a *record*: its key, its position in its block if the call finds positions,
and then its values. Senders are in row-major order, so an owner receives its records in order.
"""

import itertools
import math

import numpy as np

from strew import _core
from strew._dispatch.call import call
from strew._operation import Operation
from strew._types import NumPyArray, Shape
from strew.frameworks.dask._blocks import Place, Routing, deal_block, rows_of, slices_of
from strew.frameworks.dask._exchange import Packing, Parcels
from strew.frameworks.dask._statistics import POSITION_OPS, as_stack

_WORD = np.dtype(np.int64)


def finds_positions(operation: Operation) -> bool:
    """Return whether the records of a call need their positions."""
    is_stack = operation.definition.outputs == "positions"
    return is_stack and not POSITION_OPS.isdisjoint(as_stack(operation).stacked_ops)


def header_bytes(operation: Operation) -> int:
    """Return what a record has besides its values."""
    return _WORD.itemsize * (1 + finds_positions(operation))


def _record_bytes(routing: Routing, width: int) -> int:
    return header_bytes(routing.operation) + width * routing.dtype.itemsize


def _fields(routing: Routing, records: NumPyArray, width: int) -> tuple[NumPyArray, NumPyArray]:
    """Return views of the headers and the values."""
    matrix, cut = (
        records.reshape(-1, _record_bytes(routing, width)),
        header_bytes(routing.operation),
    )
    return matrix[:, :cut].view(_WORD), matrix[:, cut:].view(routing.dtype)


def counts(routing: Routing, parcels: Parcels, width: int) -> list[int]:
    """Return the number of records from each sender."""
    size = _record_bytes(routing, width)
    return [len(parcel) // size for parcel in parcels]


def open_records(
    routing: Routing, parcels: Parcels, width: int, starts: NumPyArray | None = None
) -> tuple[NumPyArray, NumPyArray, NumPyArray | None]:
    """Return the keys, the values and, given each sender's first position, the positions."""
    headers, values = _fields(routing, np.concatenate(parcels), width)
    if starts is None:
        return headers[:, 0], values, None
    return headers[:, 0], values, headers[:, 1] + np.repeat(starts, counts(routing, parcels, width))


def send_updates(routing: Routing, place: Place, index: NumPyArray, updates: NumPyArray) -> Packing:
    """Split one block of updates into records for each owner."""
    rows = rows_of(routing, place, np.asanyarray(index), updates)
    order, keys, cuts = deal_block(routing, place, index)

    def write(some: slice, records: NumPyArray) -> None:
        headers, values = _fields(routing, records, rows.shape[1])
        call("gather", rows, order[some], out=values, threads=routing.operation.threads)
        headers[:, 0], headers[:, 1:] = keys[some], order[some, None]

    return Packing(cuts, _record_bytes(routing, rows.shape[1]), write)


def apply_updates(
    routing: Routing, is_stateless: bool, x: NumPyArray, parcels: Parcels
) -> NumPyArray:
    """Apply what one block of `x` received in one round.

    Unless an element is all of its own state, that takes one call, and so a copy of the parcels.
    """
    rows, operation, out = slices_of(routing, x), routing.operation, None
    for records in parcels if is_stateless else [np.concatenate(parcels)]:
        headers, values = _fields(routing, records, rows.shape[1])
        rows = out = call(
            "segment_reduce" if operation.name == "segment_reduce" else "scatter",
            rows, headers[:, 0], values, operation.op or operation.definition.op, out,
            threads=operation.threads, backend=operation.backend, nan=operation.nan,
            accumulator=operation.accumulator, include_self=operation.include_self,
        )  # fmt: skip
    return rows.reshape(np.shape(x))


def summarize_updates(
    routing: Routing, shape: Shape, parcels: Parcels, starts: NumPyArray | None
) -> NumPyArray:
    """Return a stack of results for an owner of `shape`."""
    keys, values, positions = open_records(routing, parcels, math.prod(shape[1:]), starts)
    operation = as_stack(routing.operation).replace(axis=0, size=shape[0])
    stack: NumPyArray = _core.run(operation, values, (keys,), ())
    if positions is not None:
        found = stack
        if operation.fill is not None:  # It could pass for a position.
            found = _core.run(operation.replace(fill=None), values, (keys,), ())
        for level, op in enumerate(operation.stacked_ops):
            if op in POSITION_OPS:
                is_found = found[level] >= 0
                stack[level][is_found] = positions[found[level][is_found]]
    return stack.reshape(len(stack), *shape)


def normalize_updates(routing: Routing, shape: Shape, parcels: Parcels) -> Packing:
    """Work out the softmax of all that an owner of `shape` received, and send each row back."""
    width = math.prod(shape[1:])
    keys, values, _ = open_records(routing, parcels, width)
    result = _core.run(routing.operation.replace(axis=0, size=shape[0]), values, (keys,), ())
    return Packing.of(result, [0, *itertools.accumulate(counts(routing, parcels, width))])


def _placed(
    routing: Routing, answers: Parcels, ranks: NumPyArray, column: Shape, fill: NumPyArray | None
) -> NumPyArray:
    """Give each position the answered slice of its rank, or `fill` for -1."""
    count, operation = int(ranks.max(initial=-1)) + 1, routing.operation
    slices = np.ndarray((count, *column), routing.dtype, np.concatenate(answers))
    result = call(
        "gather", slices, ranks, negative="drop", fill_value=fill,
        threads=operation.threads, backend=operation.backend,
    )  # fmt: skip
    return np.asarray(result)


def place_normalized(
    routing: Routing, place: Place, index: NumPyArray, answers: Parcels
) -> NumPyArray:
    """Return one block of a softmax."""
    order, ranks = deal_block(routing, place, index).order, np.full(np.shape(index), -1)
    ranks.flat[order] = np.arange(len(order))
    of_one_skipped = routing.operation.replace(axis=0, size=1, negative="drop")
    fill = _core.run(of_one_skipped, np.zeros(1, routing.dtype), (np.array([-1]),), ())
    return _placed(routing, answers, ranks, place.column, fill.reshape(()))


def _distinct(
    routing: Routing, place: Place, index: NumPyArray
) -> tuple[NumPyArray, list[int], NumPyArray]:
    """Return each owner's distinct keys, their cuts, and each tuple's rank among them or -1."""
    order, keys, cuts = deal_block(routing, place, index)
    owners = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
    by_key = np.lexsort((keys, owners))
    keys = keys[by_key]
    is_new = np.ones(len(keys), bool)
    is_new[1:] = (keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1])
    ranks = np.full(routing.batch_of(np.asarray(index)), -1)
    ranks.flat[order[by_key]] = np.cumsum(is_new) - 1
    return keys[is_new], np.searchsorted(owners[is_new], np.arange(len(cuts))).tolist(), ranks


def send_requests(routing: Routing, place: Place, index: NumPyArray) -> Packing:
    """Ask the owners for the slices that one block of indices names, each only once."""
    keys, cuts, _ = _distinct(routing, place, index)
    return Packing.of(keys[:, None], cuts)


def send_slices(routing: Routing, x: NumPyArray, requests: Parcels) -> Packing:
    """Answer the requests to one block."""
    rows, keys = slices_of(routing, x), np.concatenate(requests).view(_WORD)
    cuts = [0, *itertools.accumulate(len(each) // _WORD.itemsize for each in requests)]

    def write(some: slice, out: NumPyArray) -> None:
        call(
            "gather", rows, keys[some], out=out.view(rows.dtype), threads=routing.operation.threads
        )

    return Packing(cuts, rows.shape[1] * rows.itemsize, write)


def place_slices(routing: Routing, place: Place, index: NumPyArray, answers: Parcels) -> NumPyArray:
    """Return one block of a gather's result."""
    given = routing.operation.fill
    fill = None if given is None else np.ndarray((), routing.dtype, given)
    return _placed(routing, answers, _distinct(routing, place, index)[2], place.column, fill)
