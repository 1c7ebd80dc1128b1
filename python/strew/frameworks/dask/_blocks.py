"""How a task reads one block of the index, and the updates that go with it.

The indexed axes of `x` come first. The blocks along them are its *owners*, numbered row-major, and
a *key* numbers a slice within its owner. Each block along the other axes is a *column*. Blocks of
the index are *senders*.
"""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, NoReturn

import numpy as np

from strew import _core
from strew._dtypes import refuse_masks
from strew._operation import Operation
from strew._types import DType, NumPyArray, Shape


def rules_of(own: Operation) -> Operation:
    """Return a scatter with a call's rules for indices and NaN, which runs as the call does."""
    return Operation(
        "scatter", threads=own.threads, backend=own.backend, nan=own.nan,
        negative=own.negative or own.definition.negative,
        bounds=own.bounds or own.definition.bounds,
    )  # fmt: skip


class Routing(NamedTuple):
    """What every task of one call knows.

    Attributes:
        operation: The call, with its axis counted from the front.
        edges: For each indexed axis, where its blocks start, and then its extent.
        is_nd: Whether the index has an axis for the components.
        repeats: For each axis of the updates, whether they are broadcast along it.
    """

    operation: Operation
    dtype: DType
    edges: tuple[NumPyArray, ...]
    is_nd: bool
    repeats: tuple[bool, ...]

    @property
    def extents(self) -> Shape:
        """The extents of the indexed axes."""
        return tuple(int(edges[-1]) for edges in self.edges)

    @property
    def name(self) -> str:
        """What errors call the operation."""
        return self.operation.name.partition("/")[0]

    @property
    def rules(self) -> Operation:
        """See `rules_of`."""
        return rules_of(self.operation)

    def batch_of(self, index: NumPyArray) -> Shape:
        """Return the shape of the positions in a block of the index."""
        return tuple(index.shape[:-1] if self.is_nd else index.shape)


class Place(NamedTuple):
    """Where a block of updates lies.

    Attributes:
        corner: Its first position in the index, or None if the sizes of the blocks are unknown.
        column: The shape of each of its slices.
    """

    sender: int
    corner: Shape | None
    column: Shape


def unmasked(block: NumPyArray) -> NumPyArray:
    """Refuse a mask, which a Dask array need not declare."""
    refuse_masks(block, "a block")
    return np.asarray(block)


def checked(dtype: DType, block: NumPyArray) -> NumPyArray:
    """Return a block of values. They may travel as bytes, so it must have the declared dtype."""
    # A string that was a scalar on its way here has lost its padding.
    block = np.asarray(unmasked(block), dtype if dtype.kind in "SU" else None)
    if block.dtype != dtype:
        raise TypeError(
            f"a block has dtype {block.dtype}, but its Dask array declares {dtype}; correct the "
            "dtype or meta where the array is made, or fill a column's missing values"
        )
    return block


def slices_of(routing: Routing, x: NumPyArray) -> NumPyArray:
    """Return a block of `x` as a matrix, with a row for each key."""
    x, depth = checked(routing.dtype, x), len(routing.edges)
    return x.reshape(math.prod(x.shape[:depth]), math.prod(x.shape[depth:]))


def rows_of(routing: Routing, place: Place, index: NumPyArray, updates: NumPyArray) -> NumPyArray:
    """Return a block of updates as a matrix, with a row for each position in `index`."""
    updates, batch = checked(routing.dtype, updates), routing.batch_of(index)
    shape = batch + place.column
    pairs = zip(shape, routing.repeats, strict=False)
    if updates.shape != tuple(1 if repeats else extent for extent, repeats in pairs):
        is_segmented = routing.operation.definition.has_segments
        ids, data = ("the ids", "the data") if is_segmented else ("the index", "the updates")
        raise ValueError(
            f"{routing.name}: the blocks of {data} and {ids} do not match: block {place.sender} "
            f"has shape {updates.shape} in {data}, and {index.shape} in {ids}; filter both alike, "
            "or call compute_chunk_sizes() on both"
        )
    whole = updates if updates.shape == shape else np.broadcast_to(updates, shape)
    return whole.reshape(math.prod(batch), math.prod(place.column))


def _refuse(routing: Routing, place: Place, index: NumPyArray) -> NoReturn:
    """Raise the error of the call on one machine, with the position counted in the whole index."""
    operation = routing.operation
    definition, leading = operation.definition, (1,) * operation.axis
    # With an empty last axis these take no memory, and every index is still checked.
    x = np.empty((*leading, *routing.extents, 0), routing.dtype)
    data = np.empty((*leading, *routing.batch_of(index), 0), routing.dtype)
    if operation.name == "numpy.bincount":
        x, data = x.astype(np.int64), np.ones((), np.int64)

    def shift(found: re.Match[str]) -> str:
        if place.corner is None:
            return f"{found[0]} of block {place.sender}"
        local = map(int, found[1].split(","))
        return str([sum(pair) for pair in zip(local, (*place.corner, 0), strict=False)])

    try:
        if definition.direction == "scatter":
            _core.run(operation, x, (index,), (data,))
        else:
            _core.run(operation, data if definition.has_segments else x, (index,), ())
    except IndexError as error:
        raise IndexError(re.sub(r"\[([\d, ]+)\](?= is )", shift, str(error), count=1)) from None
    raise AssertionError("a part of the call refused an index that the whole accepts")


@contextmanager
def naming_bad_indices(routing: Routing, place: Place, index: NumPyArray) -> Iterator[None]:
    """Give a refusal of one of this block's indices the message that the whole call has."""
    try:
        yield
    except IndexError:
        _refuse(routing, place, index)


class Dealt(NamedTuple):
    """The positions and keys of the tuples that land. Owner `i` has `cuts[i]` to `cuts[i + 1]`."""

    order: NumPyArray
    keys: NumPyArray
    cuts: list[int]


def deal(rules: Operation, tuples: NumPyArray, edges: tuple[NumPyArray, ...]) -> Dealt:
    """Sort a matrix of tuples by their owners, keeping their order within each."""
    order, keys = np.empty(len(tuples), np.int64), np.empty(len(tuples), np.int64)
    cuts = np.empty(math.prod(len(each) - 1 for each in edges) + 1, np.int64)
    if not _core.deal(order, keys, cuts, tuples, edges, str(rules.negative), str(rules.bounds)):
        raise IndexError("an index is out of range")
    return Dealt(order[: cuts[-1]], keys[: cuts[-1]], cuts.tolist())


def deal_block(routing: Routing, place: Place, index: NumPyArray) -> Dealt:
    """Sort a block of the index by the owners of `x`."""
    index = unmasked(index)
    tuples = index.reshape(math.prod(routing.batch_of(index)), len(routing.edges))
    with naming_bad_indices(routing, place, index):
        return deal(routing.rules, tuples, routing.edges)
