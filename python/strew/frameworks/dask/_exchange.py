"""An all-to-all exchange, made of Dask's `rechunk`.

What each block has for each other block is one element of an array, which is chunked by sender.
Rechunking it by receiver is the shuffle, so Dask does the transport, the spilling and the recovery.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask
import numpy as np
from dask.array.dispatch import concatenate_lookup
from dask.sizeof import sizeof

from strew._types import Array, NumPyArray
from strew.frameworks.dask._graphs import cluster, from_tasks, small_bytes

# Dask sends an array without copying it, but `bytes` cost it less to describe.
_LARGE_PARCEL = 2**16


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


def _method() -> str:
    # Dask would keep a small exchange in memory, and cannot tell how large this one is.
    return dask.config.get("array.rechunk.method", None) or ("p2p" if cluster() else "tasks")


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
    chunks, pointer = ((1,) * senders, (receivers,), (1,) * columns), np.dtype(object)
    parcels = from_tasks(
        label, send, lambda i, _, column: arguments(i, column), chunks, pointer, inputs, settings
    )
    # Small senders travel together, since each pair of a sender and a receiver has a fixed cost.
    together = max(1, min(senders, small_bytes() // max(sender_bytes, 1)))
    # Dask's planner sees only pointers, and would otherwise gather all parcels in one block.
    limit = pointer.itemsize * max(together * receivers, senders)
    parcels = parcels.rechunk((together, receivers, 1), block_size_limit=limit, method="tasks")
    return parcels.rechunk((senders, 1, 1), block_size_limit=limit, method=_method())
