"""An all-to-all exchange.

What each block has for each other block is one element of an array, which is chunked by sender.
Rechunking it by receiver is the shuffle, so Dask does the transport, the spilling and the recovery.
A small exchange is direct instead: one task collects what a worker has for a receiver, and its
result goes straight to where it is used.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.array.dispatch import concatenate_lookup
from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from strew._types import Array, NumPyArray
from strew.frameworks.dask._graphs import as_array, block, cluster, from_tasks, holders, small_bytes

# Dask sends an array without copying it, but `bytes` cost it less to describe.
_LARGE_PARCEL = 2**16
# An exchange is small up to this many parcels, and this share of a cluster's memory.
_FEW_PARCELS, _SHARE_OF_MEMORY = 1024, 1 / 8


class Parcels(np.ndarray[Any, Any]):
    """An array of strings of bytes, by sender, receiver and column of blocks.

    Its type lets Dask measure the contents, and so know when to spill and when to stop sending.
    """

    @classmethod
    def of(cls, contents: Iterable[NumPyArray]) -> "Parcels":
        """Return the block of one sender, given a dense array for each receiver."""
        parcels = (
            each.reshape(-1).view(np.uint8) if each.nbytes >= _LARGE_PARCEL else each.tobytes()
            for each in contents
        )
        return np.fromiter(parcels, object).reshape(1, -1, 1).view(cls)

    @classmethod
    def cut(cls, rows: NumPyArray, cuts: Iterable[int]) -> "Parcels":
        """Return the block of one sender, whose `rows` are in the order of the receivers."""
        return cls.of(rows[start:stop] for start, stop in itertools.pairwise(cuts))

    def opened(self) -> list[NumPyArray]:
        """Return the bytes of each parcel."""
        return [np.frombuffer(parcel, np.uint8) for parcel in self.flat]


def _weigh(parcels: Parcels) -> int:
    return parcels.nbytes + sum(map(len, parcels.flat))


def _concatenate(parts: Sequence[Parcels], axis: int = 0) -> Parcels:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis).view(Parcels)


sizeof.register(Parcels, _weigh)
concatenate_lookup.register(Parcels, _concatenate)


def _collect(receiver: int, *senders: Parcels) -> Parcels:
    # This copies the pointers, where a view would keep the other parcels alive.
    return np.concatenate([each[:, receiver : receiver + 1] for each in senders]).view(Parcels)


def _in_order(order: Sequence[int], *parts: Parcels) -> Parcels:
    return _concatenate(parts)[order].view(Parcels)


class Received(NamedTuple):
    """Parcels with one receiver in each block, and for each column the senders of each block."""

    array: Array
    groups: Sequence[Sequence[Sequence[int]]]

    def by(self, receiver: int, column: int) -> Any:
        """Stand among the arguments of a task for a parcel from each sender, in order."""
        groups = self.groups[column]
        parts = [block(self.array, (i, receiver, column)) for i in range(len(groups))]
        return (
            parts[0]
            if len(parts) == 1
            else Task(None, _in_order, np.argsort(np.concatenate(groups)), *parts)
        )


def _neighbours(
    inputs: Sequence[Array], arguments: Sequence[Sequence[tuple[object, ...]]]
) -> list[list[list[int]]]:
    """Group the senders of each column that are known to run in one process.

    A sender runs where its last block is. If that moves, it costs time and nothing else.
    """
    if cluster() is None:
        return [[list(range(len(column)))] for column in arguments]
    homes, columns = holders(inputs), []
    for column in arguments:
        groups = defaultdict(list)
        for sender, own in enumerate(column):
            key = next((each.key for each in own[::-1] if isinstance(each, TaskRef)), None)
            groups[homes.get(key, sender)].append(sender)
        columns.append(list(groups.values()))
    return columns


def _direct(parcels: Array, groups: list[list[list[int]]]) -> Received:
    name, (_, receivers, columns) = f"strew-collect-{tokenize(parcels, groups)}", parcels.shape
    tasks = (
        Task(
            (name, i, receiver, column),
            _collect,
            receiver,
            *(block(parcels, (sender, 0, column)) for sender in group),
        )
        for column, own in enumerate(groups)
        for i, group in enumerate(own)
        for receiver in range(receivers)
    )
    chunks = ((1,) * max(map(len, groups)), (1,) * receivers, (1,) * columns)
    return Received(as_array(name, tasks, chunks, parcels.dtype, [parcels]), groups)


def _method(parcels: int, size: int) -> str:
    if chosen := dask.config.get("array.rechunk.method", None):
        return str(chosen)
    # Dask's own choice would go by the pointers, and keep any exchange in memory.
    scheduler = cluster()
    fits = scheduler is None or size <= scheduler.get("total_memory", 0) * _SHARE_OF_MEMORY
    if fits and parcels <= _FEW_PARCELS:
        return "direct"
    return "tasks" if scheduler is None else "p2p"


def exchange(
    label: str,
    send: Callable[..., Parcels],
    arguments: Callable[[int, int], tuple[object, ...]],
    shape: tuple[int, int, int],
    sender_bytes: int,
    inputs: Sequence[Array],
    settings: object,
) -> Received:
    """Deliver a parcel from each sender to each receiver.

    `shape` counts the senders, receivers and columns. Each sender makes its parcels for a column
    with `send(settings, *arguments(sender, column))`.
    """
    senders, receivers, columns = shape
    chunks, pointer = ((1,) * senders, (receivers,), (1,) * columns), np.dtype(object)
    parcels = from_tasks(
        label, send, lambda i, _, column: arguments(i, column), chunks, pointer, inputs, settings
    )
    method = _method(senders * receivers * columns, senders * columns * sender_bytes)
    if method == "direct":
        by_column = [[arguments(i, column) for i in range(senders)] for column in range(columns)]
        return _direct(parcels, _neighbours(inputs, by_column))
    # Small senders travel together, since each pair of a sender and a receiver has a fixed cost.
    together = max(1, min(senders, small_bytes() // max(sender_bytes, 1)))
    # Dask's planner sees only pointers, and would otherwise gather all parcels in one block.
    limit = pointer.itemsize * max(together * receivers, senders)
    parcels = parcels.rechunk((together, receivers, 1), block_size_limit=limit, method="tasks")
    parcels = parcels.rechunk((senders, 1, 1), block_size_limit=limit, method=method)
    return Received(parcels, [[range(senders)]] * columns)
