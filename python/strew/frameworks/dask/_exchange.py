"""An all-to-all exchange, in which each sender has a *parcel* of bytes for each receiver.

The parcels are the elements of an array, which is chunked by sender. Rechunking it by receiver is
the shuffle, so Dask does the transport, the spilling and the recovery. A small exchange is *direct*
instead: the senders on one worker fill one *bundle* for each receiver, which goes straight there.
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import dask
import numpy as np
from dask.array.dispatch import concatenate_lookup
from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from strew._types import Array, NumPyArray
from strew.frameworks.dask._graphs import (
    Key,
    as_array,
    block,
    cluster,
    from_tasks,
    holders,
    small_bytes,
)

# Dask sends an array without copying it, but `bytes` cost it less to describe.
_LARGE_PARCEL = 2**16
# An exchange is small up to this many parcels, and this share of a cluster's memory.
_FEW_PARCELS, _SHARE_OF_MEMORY = 1024, 1 / 8
_POINTER = np.dtype(object)

Parcels: TypeAlias = Sequence[NumPyArray]
"""What one receiver gets: the bytes from each sender, in order."""

# The parcels of several senders end to end, and their lengths.
_Bundle: TypeAlias = tuple[NumPyArray, NumPyArray]
_Arguments: TypeAlias = Callable[[int, int], tuple[object, ...]]


class Packing(NamedTuple):
    """The rows of one sender, of which receiver `i` gets those from `cuts[i]` up to `cuts[i + 1]`.

    `write(rows, out)` puts a slice of the rows in a matrix of bytes.
    """

    cuts: Sequence[int]
    row_bytes: int
    write: Callable[[slice, NumPyArray], object]

    @classmethod
    def of(cls, matrix: NumPyArray, cuts: Sequence[int]) -> "Packing":
        """Return the packing of rows that are at hand."""
        row_bytes = matrix.shape[1] * matrix.itemsize
        return cls(cuts, row_bytes, lambda rows, out: np.copyto(out, matrix[rows].view(np.uint8)))


# A function that packs, its settings, and the number of receivers.
_Call: TypeAlias = tuple[Callable[..., Packing], object, int]


class Received(NamedTuple):
    """The tasks that deliver parcels. `by(receiver, column)` stands for `Parcels` in a task."""

    array: Array
    by: Callable[[int, int], object]


class _Parcels(np.ndarray[Any, Any]):
    """An array of parcels, by sender, receiver and column of blocks.

    Its type lets Dask measure the contents, and so know when to spill and when to stop sending.
    """


def _weigh(parcels: _Parcels) -> int:
    return parcels.nbytes + sum(map(len, parcels.flat))


def _concatenate(parts: Sequence[_Parcels], axis: int = 0) -> _Parcels:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis).view(_Parcels)


sizeof.register(_Parcels, _weigh)
concatenate_lookup.register(_Parcels, _concatenate)


def _packing(call: _Call, *arguments: object) -> Packing:
    send, settings, receivers = call
    if not arguments:
        return Packing.of(np.empty((0, 1), np.uint8), [0] * (receivers + 1))
    return send(settings, *arguments)


def _pack_parcels(call: _Call, *arguments: object) -> _Parcels:
    cuts, row_bytes, write = _packing(call, *arguments)
    rows = np.empty((cuts[-1], row_bytes), np.uint8)
    write(slice(None), rows)
    views = (rows[start:stop].reshape(-1) for start, stop in itertools.pairwise(cuts))
    parcels = (each if len(each) >= _LARGE_PARCEL else each.tobytes() for each in views)
    return np.fromiter(parcels, object).reshape(1, -1, 1).view(_Parcels)


def _open_parcels(parcels: _Parcels) -> Parcels:
    return [np.frombuffer(parcel, np.uint8) for parcel in parcels.flat]


def _pack_bundles(*packings: Packing) -> list[_Bundle]:
    lengths = np.array([np.diff(each.cuts) * each.row_bytes for each in packings]).T
    memory, bundles, end = np.empty(lengths.sum(), np.uint8), [], 0
    for receiver, own in enumerate(lengths):
        first = end
        for (cuts, row_bytes, write), length in zip(packings, own.tolist(), strict=True):
            start, stop, end = cuts[receiver], cuts[receiver + 1], end + length
            write(slice(start, stop), memory[end - length : end].reshape(stop - start, row_bytes))
        bundles.append((memory[first:end], own))
    return bundles


def _open_bundles(order: NumPyArray, *bundles: _Bundle) -> Parcels:
    parcels = [each for memory, own in bundles for each in np.split(memory, np.cumsum(own[:-1]))]
    return [parcels[i] for i in order]


def _neighbours(homes: dict[object, str], arguments: Sequence[Sequence[object]]) -> list[list[int]]:
    """Group the senders that are known to run on one worker, with a group for each of its threads.

    A sender runs where its last block is. If that moves, it costs time and nothing else.
    """
    by_home = defaultdict(list)
    for sender, own in enumerate(arguments):
        key = next((each.key for each in own[::-1] if isinstance(each, TaskRef)), None)
        by_home[homes.get(key, sender)].append(sender)
    scheduler = (cluster() if homes else None) or {}
    threads = max(1, scheduler.get("total_threads", 1) // max(1, scheduler.get("n_workers", 1)))
    return [own[i::threads] for own in by_home.values() for i in range(min(threads, len(own)))]


def _direct(
    label: str,
    call: _Call,
    arguments: _Arguments,
    shape: tuple[int, int, int],
    inputs: Sequence[Array],
) -> Received:
    senders, receivers, columns = shape
    calls = [[arguments(i, column) for i in range(senders)] for column in range(columns)]
    homes = holders(inputs)
    groups = [_neighbours(homes, own) for own in calls]
    token = tokenize(label, shape, call[1], groups, *inputs)
    name, tasks = f"{label}-{token}", []

    def bundle(group: int, receiver: int, column: int) -> Key:
        # Dask knows this name for that of a quick task. Many of one name with few inputs would pass
        # for the start of a graph, and go to any worker, with all that they read.
        return f"rechunk-split-{token}-{receiver}", group, column

    for column, own in enumerate(groups):
        for number, group in enumerate(own):
            packings = (Task(None, _packing, call, *calls[column][sender]) for sender in group)
            tasks.append(packed := Task((name, number, column), _pack_bundles, *packings))
            keys = (bundle(number, i, column) for i in range(receivers))
            tasks += (Task(key, operator.getitem, packed.ref(), i) for i, key in enumerate(keys))

    def by(receiver: int, column: int) -> object:
        bundles = (TaskRef(bundle(i, receiver, column)) for i in range(len(groups[column])))
        return Task(None, _open_bundles, np.argsort(np.concatenate(groups[column])), *bundles)

    chunks = ((1,) * max(map(len, groups)), (1,) * columns)
    return Received(as_array(name, tasks, chunks, _POINTER, inputs), by)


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
    send: Callable[..., Packing],
    arguments: _Arguments,
    shape: tuple[int, int, int],
    sender_bytes: int,
    inputs: Sequence[Array],
    settings: object,
) -> Received:
    """Deliver a parcel from each sender to each receiver.

    `shape` counts the senders, receivers and columns. Each sender says what it has for a column
    with `send(settings, *arguments(sender, column))`, or has nothing if there are no arguments.
    """
    senders, receivers, columns = shape
    call = send, settings, receivers
    method = _method(senders * receivers * columns, senders * columns * sender_bytes)
    if method == "direct":
        return _direct(label, call, arguments, shape, inputs)
    chunks = ((1,) * senders, (receivers,), (1,) * columns)
    parcels = from_tasks(
        label, _pack_parcels, lambda i, _, at: arguments(i, at), chunks, _POINTER, inputs, call
    )
    # Small senders travel together, since each pair of a sender and a receiver has a fixed cost.
    together = max(1, min(senders, small_bytes() // max(sender_bytes, 1)))
    # Dask's planner sees only pointers, and would otherwise gather all parcels in one block.
    limit = _POINTER.itemsize * max(together * receivers, senders)
    parcels = parcels.rechunk((together, receivers, 1), block_size_limit=limit, method="tasks")
    parcels = parcels.rechunk((senders, 1, 1), block_size_limit=limit, method=method)
    return Received(parcels, lambda i, at: Task(None, _open_parcels, block(parcels, (0, i, at))))
