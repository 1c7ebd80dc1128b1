"""The chunks on which the arrays of a call agree, and whether the table or the updates travel."""

import itertools
import math
from collections.abc import Sequence

import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from strew._operation import Operation
from strew._types import Array, Shape
from strew.frameworks.dask._blocks import Place, Routing
from strew.frameworks.dask._graphs import Chunks, block, chunk_bytes, small_bytes
from strew.frameworks.dask._parcels import header_bytes

# The largest table that travels, in chunks. It must also be this many times less than the updates.
# A round of a shuffle has as many chunks, or that share of a larger table.
_TABLE_CHUNKS = 4


def is_unknown(extent: float) -> bool:
    """Return whether Dask will learn an extent only when the graph runs."""
    return math.isnan(extent)


def known(shape: Shape) -> Shape:
    """Return `shape`, if Dask knows all of it."""
    if any(map(is_unknown, shape)):
        raise ValueError(
            "only the first axis of the index, and the same axis of its data, may have unknown "
            "chunk sizes; call compute_chunk_sizes() first"
        )
    return shape


def _edges(lengths: Sequence[int]) -> list[int]:
    return [0, *itertools.accumulate(lengths)]


def _common(*chunkings: Sequence[int]) -> tuple[int, ...]:
    """Cut an axis wherever any of these does, which makes no block larger and none empty."""
    edges = sorted({edge for lengths in chunkings for edge in _edges(lengths)})
    return tuple(stop - start for start, stop in itertools.pairwise(edges)) or (0,)


def _largest(chunks: Chunks) -> int:
    return math.prod(map(max, chunks))


def _whole(chunks: Chunks) -> Chunks:
    return tuple((sum(lengths),) for lengths in chunks)


def _finer(chunks: Chunks, factor: float) -> Chunks:
    """Cut the leading axes until the largest block is `factor` times smaller, if they allow."""
    finer = []
    for lengths in chunks:
        longest = max(1, math.ceil(max(lengths) / max(factor, 1)))
        parts = [(length, -(-length // longest)) for length in lengths]
        finer.append(_common([(length + i) // n for length, n in parts for i in range(n)]))
        factor = factor / max(lengths) if longest == 1 and max(lengths) else 1
    return tuple(finer)


def _coarser(chunks: Chunks, factor: int) -> Chunks:
    """Join each `factor` neighbours along the last axis that is cut."""
    axis = max((i for i, lengths in enumerate(chunks) if len(lengths) > 1), default=None)
    if axis is None or factor <= 1:
        return chunks
    lengths = chunks[axis]
    joined = tuple(sum(lengths[i : i + factor]) for i in range(0, len(lengths), factor))
    return (*chunks[:axis], joined, *chunks[axis + 1 :])


def _in_row_major_order(chunks: Chunks) -> Chunks:
    """Return blocks of about the same size, each of which goes on where the one before ends."""
    first = next((i for i, lengths in enumerate(chunks) if max(lengths) > 1), len(chunks))
    rows = chunks[: first + 1] + _whole(chunks[first + 1 :])
    return _finer(rows, _largest(rows) / max(_largest(chunks), 1))


def _numbers(chunks: Chunks) -> dict[Shape, int]:
    return {place: number for number, place in enumerate(np.ndindex(*map(len, chunks)))}


def _to_front(array: Array, axis: int, count: int) -> Array:
    return da.moveaxis(array, range(axis, axis + count), range(count)) if axis else array


def from_front(array: Array, axis: int, count: int, first: int = 0) -> Array:
    """Move `count` axes from `first` on back behind the `axis` axes that follow them."""
    moved = range(first, first + count)
    return da.moveaxis(array, moved, [i + axis for i in moved]) if axis else array


def rechunk(array: Array, chunks: Chunks) -> Array:
    """Give `array` these chunks, but for any axis along which it or they are unknown."""
    changes = {
        axis: wanted
        for axis, (own, wanted) in enumerate(zip(array.chunks, chunks, strict=True))
        if own != wanted and not is_unknown(sum(own) + sum(wanted))
    }
    if not changes:
        return array
    if not array.size:  # Dask leaves some empty arrays as they are.
        return da.empty(array.shape, dtype=array.dtype, chunks=chunks)
    return array.rechunk(changes, method="tasks")


class Layout:
    """The arrays of a call, with the indexed axes first and with chunks on which all agree.

    `state_bytes` is what a route that moves the table would hold for each element of `x`.

    Attributes:
        moves_table: Whether the table travels, whole along its indexed axes, and not the updates.
        table_bytes: The size of one column of that table.
        block_bytes: The size of the largest block of updates, as records; a guess if unknown.
        rounds: In a shuffle, the senders go in this many groups of `round_size`.
        senders: The number of each block of the index, by its place. `owners` and `columns` are
            the same for `x`.
    """

    def __init__(
        self, operation: Operation, x: Array, index: Array, updates: Array | None, state_bytes: int
    ) -> None:
        is_nd, axis = operation.name.endswith("_nd"), operation.axis
        self.rank, self.depth = index.ndim - is_nd, index.shape[-1] if is_nd else 1
        x = _to_front(x, axis, self.depth)
        chunks = index.chunks[: self.rank] + x.chunks[self.depth :]
        repeats: tuple[bool, ...] = ()
        if updates is not None:
            is_data = operation.definition.has_segments and updates.ndim > 0
            if missing := len(chunks) - updates.ndim:
                updates = updates[(None,) * missing]
            updates = _to_front(updates, axis, self.rank)
            repeats = tuple(extent == 1 and not is_data for extent in updates.shape)
        batch, columns = self._agree(chunks, updates, repeats)
        owners = tuple(map(_common, x.chunks[: self.depth]))

        self.record_bytes = header_bytes(operation) + _largest(columns) * x.itemsize
        self.table_bytes = math.prod(x.shape[: self.depth]) * _largest(columns) * state_bytes
        batch, owners = self._choose(batch, owners, updates is not None)

        self.table_chunks, self.update_chunks = owners + columns, batch + columns
        self.x = rechunk(x, self.table_chunks)
        self.index = rechunk(index, batch + _whole(index.chunks[self.rank :]))
        self.updates: Array = updates
        if updates is not None:
            pairs = zip(repeats, self.update_chunks, strict=True)
            self.updates = rechunk(updates, tuple((1,) if one else own for one, own in pairs))
        self.senders, self.owners, self.columns = map(_numbers, (batch, owners, columns))
        self._places, self._column_places = list(self.senders), list(self.columns)
        self._corners = list(itertools.product(*(_edges(each)[:-1] for each in batch)))
        self._widths = list(itertools.product(*columns))
        edges = tuple(np.array(_edges(each), np.int64) for each in owners)
        self.routing = Routing(operation, x.dtype, edges, is_nd, repeats)

    def _agree(
        self, chunks: Chunks, updates: Array | None, repeats: Sequence[bool]
    ) -> tuple[Chunks, Chunks]:
        """Return the chunks of the positions and of the columns, and note if all are known."""
        agreed, self.is_known = [], True
        for axis, own in enumerate(chunks):
            other = own if updates is None or repeats[axis] else updates.chunks[axis]
            if not is_unknown(sum(own) + sum(other)):
                agreed.append(_common(own, other))
                continue
            if axis > 0 or not self.rank:
                known((sum(own), sum(other)))
            if len(own) != len(other):
                raise ValueError(
                    f"the blocks of the index and its data do not match: there are {len(own)} and "
                    f"{len(other)}, and unknown sizes cannot be aligned; filter both alike, or "
                    "call compute_chunk_sizes() first"
                )
            agreed.append(own if is_unknown(sum(own)) else other)
            self.is_known = False
        return tuple(agreed[: self.rank]), tuple(agreed[self.rank :])

    def _choose(self, batch: Chunks, owners: Chunks, is_ordered: bool) -> tuple[Chunks, Chunks]:
        """Decide what travels, and return the chunks of the positions and the owners for that."""
        limit, table = chunk_bytes(), self.table_bytes
        if self.is_known:
            batch = _in_row_major_order(batch) if is_ordered else batch
            # A small index can stand for a great deal of data.
            batch = _finer(batch, _largest(batch) * self.record_bytes / limit / 2)
            self.block_bytes = _largest(batch) * self.record_bytes
            all_bytes = math.prod(map(sum, batch)) * self.record_bytes
        else:
            batch = batch[:1] + _whole(batch[1:])
            self.block_bytes, all_bytes = limit, limit * len(batch[0])

        largest = max(self.block_bytes, small_bytes())
        if is_ordered:
            largest = max(largest, min(_TABLE_CHUNKS * limit, all_bytes // _TABLE_CHUNKS))
        self.moves_table = 0 < table <= largest
        if not self.moves_table:
            return batch, self._cut_into_rounds(math.prod(map(len, batch)), owners, all_bytes)
        # Blocks are joined until each outweighs the table, which only known sizes allow.
        if self.is_known and is_ordered:
            batch = _coarser(batch, table // max(self.block_bytes, 1))
        return batch, _whole(owners)

    def _cut_into_rounds(self, senders: int, owners: Chunks, all_bytes: int) -> Chunks:
        """Decide the rounds of a shuffle, and return the chunks of the owners for them."""
        limit, table = chunk_bytes(), self.table_bytes
        # Each round visits every owner, so shorter ones would cost more than the updates do.
        most = max(
            1, max(_TABLE_CHUNKS * limit, table // _TABLE_CHUNKS) // max(self.block_bytes, 1)
        )
        self.rounds = -(-senders // most) if table else 1
        self.round_size = -(-senders // self.rounds)
        # A small x can receive a great deal, and the states that last between rounds can be large.
        held = all_bytes if self.rounds == 1 else max(most * self.block_bytes, table)
        chunks = _largest(owners) / max(math.prod(map(sum, owners)), 1) * held / limit
        if self.rounds > 1 and 0 < chunks < 1:
            return _coarser(owners, int(1 / chunks))
        return _finer(owners, chunks)

    def index_of(self, sender: int, column: int) -> tuple[Place, TaskRef]:
        """Stand for a block of the index among the arguments of a task."""
        corner = self._corners[sender] if self.is_known else None
        place = self._places[sender] + (0,) * self.routing.is_nd
        return Place(sender, corner, self._widths[column]), block(self.index, place)

    def updates_of(self, sender: int, column: int) -> tuple[Place, TaskRef, TaskRef]:
        """Stand for that, and for its updates in one column."""
        place = self._places[sender] + self._column_places[column]
        own = (0 if one else i for one, i in zip(self.routing.repeats, place, strict=True))
        return *self.index_of(sender, column), block(self.updates, own)
