"""The graphs of a scatter and of a gather."""

import itertools
import math
from collections.abc import Sequence

import dask.array as da
import numpy as np

from strew._operation import Operation
from strew._types import Array, Shape
from strew.frameworks.dask import _blocks
from strew.frameworks.dask._blocks import HEADER_BYTES, Routing
from strew.frameworks.dask._shuffle import Chunks, block, chunk_bytes, exchange, from_tasks


def _edges(lengths: Sequence[int]) -> list[int]:
    return [0, *itertools.accumulate(lengths)]


def _common(*chunkings: Sequence[int]) -> tuple[int, ...]:
    """Cut an axis wherever any of these does, which makes no block larger and none empty."""
    edges = sorted({edge for lengths in chunkings for edge in _edges(lengths)})
    return tuple(stop - start for start, stop in itertools.pairwise(edges)) or (0,)


def _finer(chunks: Chunks, factor: float) -> Chunks:
    """Cut the leading axes until the largest block is `factor` times smaller, if they allow."""
    finer = []
    for lengths in chunks:
        longest = max(1, math.ceil(max(lengths) / max(factor, 1)))
        parts = [(length, -(-length // longest)) for length in lengths]
        finer.append(_common([(length + i) // n for length, n in parts for i in range(n)]))
        factor = factor / max(lengths) if longest == 1 and max(lengths) else 1
    return tuple(finer)


def _largest(chunks: Chunks) -> int:
    return math.prod(map(max, chunks))


def _places(chunks: Chunks) -> list[Shape]:
    return list(np.ndindex(*map(len, chunks)))


def _to_front(array: Array, axis: int, count: int) -> Array:
    return da.moveaxis(array, range(axis, axis + count), range(count)) if axis else array


def _from_front(array: Array, axis: int, count: int) -> Array:
    return da.moveaxis(array, range(count), range(axis, axis + count)) if axis else array


def _rechunk(array: Array, chunks: Chunks) -> Array:
    if not array.size:  # Dask leaves some empty arrays as they are.
        return da.empty(array.shape, dtype=array.dtype, chunks=chunks)
    return array.rechunk(chunks, method="tasks")


def _spread(array: Array, chunks: Chunks) -> Array:
    """Broadcast `array` to these chunks, block by block."""
    shape = tuple(map(sum, chunks))
    if array.shape != shape:  # Broadcasting would drop a mask unseen.
        array = array.map_blocks(_blocks.unmasked, meta=da.utils.meta_from_array(array))
    own = (
        lengths if n == sum(lengths) else (1,)
        for n, lengths in zip(array.shape, chunks, strict=True)
    )
    return da.broadcast_to(_rechunk(array, tuple(own)), shape, chunks)


class _Layout:
    """`x` with its indexed axes first, the index as tuples, and chunks on which all agree."""

    def __init__(self, operation: Operation, x: Array, index: Array, updates: Array | None) -> None:
        is_nd = operation.name.endswith("_nd")
        index = index if is_nd else index[..., None]
        batch, self.depth = index.shape[:-1], index.shape[-1]
        self.rank, self.axis = len(batch), 0 if is_nd else operation.axis % x.ndim
        x = _to_front(x, self.axis, self.depth)
        shape = batch + x.shape[self.depth :]
        chunks = tuple(map(_common, index.chunks[:-1] + x.chunks[self.depth :]))
        if updates is not None:
            updates = updates[(None,) * (len(shape) - updates.ndim)]
            updates = _to_front(updates, self.axis, self.rank)
            pairs = zip(chunks, updates.chunks, strict=True)
            chunks = tuple(_common(a, b) if sum(a) == sum(b) else a for a, b in pairs)
        columns = chunks[self.rank :]
        self.record_bytes = HEADER_BYTES + _largest(columns) * x.itemsize

        # A small index can stand for a great deal of data, and a small x can receive it.
        limit = chunk_bytes()
        self.batch = chunks[: self.rank]
        self.batch = _finer(self.batch, _largest(self.batch) * self.record_bytes / limit / 2)
        owners = tuple(map(_common, x.chunks[: self.depth]))
        share = _largest(owners) / max(math.prod(x.shape[: self.depth]), 1)
        owners = _finer(owners, share * math.prod(batch) * self.record_bytes / limit)

        self.x = _rechunk(x, owners + columns)
        self.index = _rechunk(index, (*self.batch, (self.depth,)))
        self.updates: Array = None if updates is None else _spread(updates, self.batch + columns)
        self.senders, self.owners, self.columns = map(_places, (self.batch, owners, columns))
        self.corners = list(itertools.product(*(_edges(each)[:-1] for each in self.batch)))
        edges = tuple(np.array(_edges(each)) for each in owners)
        self.routing = Routing(operation, x.dtype, edges, batch, self.axis, is_nd)

    def indices(self, sender: int) -> tuple[object, Shape]:
        """Return a block of the index, and the position at which it starts."""
        return block(self.index, (*self.senders[sender], 0)), self.corners[sender]


def _numbers(places: list[Shape]) -> dict[Shape, int]:
    return {place: number for number, place in enumerate(places)}


def scatter(operation: Operation, x: Array, index: Array, updates: Array) -> Array:
    """Send each update to the block that owns its destination, and apply it there."""
    layout = _Layout(operation, x, index, updates)
    received = exchange(
        "strew-send-updates",
        _blocks.send_updates,
        lambda sender, column: (
            *layout.indices(sender),
            block(layout.updates, layout.senders[sender] + layout.columns[column]),
        ),
        (len(layout.senders), len(layout.owners), len(layout.columns)),
        _largest(layout.batch) * layout.record_bytes,
        [layout.index, layout.updates],
        layout.routing,
    )
    owners, columns, depth = _numbers(layout.owners), _numbers(layout.columns), layout.depth
    result = from_tasks(
        f"strew-{operation.name}",
        _blocks.apply_updates,
        lambda *place: (
            block(layout.x, place),
            block(received, (0, owners[place[:depth]], columns[place[depth:]])),
        ),
        layout.x.chunks,
        np.empty((0,) * x.ndim, x.dtype),
        [layout.x, received],
        layout.routing,
    )
    result = _from_front(result, layout.axis, depth)
    # Rechunking an empty array drops its graph, and with it the check of the indices.
    return _rechunk(result, x.chunks) if x.size else result


def gather(operation: Operation, x: Array, index: Array) -> Array:
    """Send requests to the blocks that own the slices, and the slices back."""
    layout = _Layout(operation, x, index, None)
    senders, owners = len(layout.senders), len(layout.owners)
    requests = exchange(
        "strew-send-requests",
        _blocks.send_requests,
        lambda sender, _: layout.indices(sender),
        (senders, owners, 1),
        _largest(layout.batch) * np.dtype(np.int64).itemsize,
        [layout.index],
        layout.routing,
    )
    answers = exchange(
        "strew-send-slices",
        _blocks.send_slices,
        lambda owner, column: (
            block(layout.x, layout.owners[owner] + layout.columns[column]),
            block(requests, (0, owner, 0)),
        ),
        (owners, senders, len(layout.columns)),
        _largest(layout.batch) * layout.record_bytes * senders // owners,
        [layout.x, requests],
        layout.routing,
    )
    rank, widths = layout.rank, layout.x.chunks[layout.depth :]
    numbers, columns = _numbers(layout.senders), _numbers(layout.columns)
    result = from_tasks(
        f"strew-{operation.name}",
        _blocks.place_slices,
        lambda *place: (
            *layout.indices(numbers[place[:rank]]),
            block(answers, (0, numbers[place[:rank]], columns[place[rank:]])),
            tuple(lengths[i] for lengths, i in zip(widths, place[rank:], strict=True)),
        ),
        layout.batch + widths,
        np.empty((0,) * (rank + len(widths)), x.dtype),
        [layout.index, answers],
        layout.routing,
    )
    return _from_front(result, layout.axis, rank)
