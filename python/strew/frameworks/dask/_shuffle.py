"""An all-to-all exchange, made of Dask's `rechunk`.

What each block has for each other block is one element of an array, which is chunked by sender.
Rechunking it by receiver is the shuffle, so Dask does the transport, the spilling and the recovery.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.dispatch import concatenate_lookup
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from dask.utils import parse_bytes

from strew._types import Array, NumPyArray

Chunks = tuple[tuple[int, ...], ...]

# Senders smaller than this share of `array.chunk-size` travel together, since each pair of a sender
# and a receiver has a fixed cost.
_SMALL_SENDER = 1 / 16


class Parcels(np.ndarray[Any, Any]):
    """An array of `bytes`, by sender, receiver and column of blocks.

    Its type lets Dask measure the contents, and so know when to spill and when to stop sending.
    """

    @classmethod
    def of(cls, contents: Iterable[bytes]) -> "Parcels":
        """Return the block of one sender."""
        return np.fromiter(contents, object).reshape(1, -1, 1).view(cls)


def _weigh(parcels: Parcels) -> int:
    return parcels.nbytes + sum(map(len, parcels.flat))


def _concatenate(parts: Sequence[Parcels], axis: int = 0) -> Parcels:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis).view(Parcels)


sizeof.register(Parcels, _weigh)
concatenate_lookup.register(Parcels, _concatenate)


def chunk_bytes() -> int:
    """Return the size that Dask is told a chunk should have."""
    return max(1, int(parse_bytes(dask.config.get("array.chunk-size"))))


def block(array: Array, place: Iterable[int]) -> Any:
    """Stand for one block among the arguments of a task."""
    return TaskRef((array.name, *place))


def from_tasks(
    label: str,
    function: Callable[..., NumPyArray],
    arguments: Callable[..., tuple[object, ...]],
    chunks: Chunks,
    meta: NumPyArray,
    inputs: Sequence[Array],
    settings: object,
) -> Array:
    """Return the array whose block at each place is `function(settings, *arguments(*place))`."""
    name = f"{label}-{tokenize(chunks, settings, *inputs)}"
    places = np.ndindex(*map(len, chunks))
    tasks = (Task((name, *place), function, settings, *arguments(*place)) for place in places)
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, inputs)
    return da.Array(graph, name, chunks, meta=meta)


def _method() -> str:
    # Dask would keep a small exchange in memory, and cannot tell how large this one is.
    chosen = dask.config.get("array.rechunk.method", None)
    with suppress(KeyError, ValueError):
        sys.modules["distributed"].default_client()
        return chosen or "p2p"
    return chosen or "tasks"


def exchange(
    label: str,
    send: Callable[..., Parcels],
    arguments: Callable[[int, int], tuple[object, ...]],
    shape: tuple[int, int, int],
    sender_bytes: int,
    inputs: Sequence[Array],
    settings: object,
) -> Array:
    """Return parcels whose block `(0, receiver, column)` holds one from each sender, in order.

    `shape` counts the senders, receivers and columns. Each sender makes its parcels for a column
    with `send(settings, *arguments(sender, column))`.
    """
    senders, receivers, columns = shape
    chunks = ((1,) * senders, (receivers,), (1,) * columns)
    meta = np.empty((0, 0, 0), object)
    parcels = from_tasks(
        label, send, lambda i, _, column: arguments(i, column), chunks, meta, inputs, settings
    )
    together = max(1, min(senders, int(chunk_bytes() * _SMALL_SENDER / max(sender_bytes, 1))))
    # Dask's planner sees only pointers, and would otherwise gather all parcels in one block.
    limit = meta.itemsize * max(together * receivers, senders)
    parcels = parcels.rechunk((together, receivers, 1), block_size_limit=limit, method="tasks")
    return parcels.rechunk((senders, 1, 1), block_size_limit=limit, method=_method())
