"""What the tasks do with single blocks.

The indexed axes of `x` come first. The blocks along them are its *owners*, numbered row-major, and
a *key* numbers a slice within its owner. Each block along the other axes is a *column*.
"""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

import numpy as np

from strew import _core
from strew._dispatch.call import call
from strew._dtypes import refuse_masks
from strew._operation import Operation
from strew._table import OPERATORS
from strew._types import DType, NumPyArray, Shape
from strew.frameworks.dask._shuffle import Parcels

# An update travels as one record: its global position, its key, and then its values.
HEADER_BYTES = 16


class Routing(NamedTuple):
    """What every task of one call knows.

    Attributes:
        edges: For each indexed axis, where its blocks start, and then its extent.
        batch: The shape of all index positions.
        axis: The first indexed axis, as the caller counts.
        is_nd: Whether the caller's index had an axis for the components.
    """

    operation: Operation
    dtype: DType
    edges: tuple[NumPyArray, ...]
    batch: Shape
    axis: int
    is_nd: bool

    @property
    def extents(self) -> Shape:
        """The extents of the indexed axes."""
        return tuple(int(edges[-1]) for edges in self.edges)

    @property
    def owners(self) -> int:
        """The number of owners."""
        return math.prod(len(edges) - 1 for edges in self.edges)


def unmasked(block: NumPyArray) -> NumPyArray:
    """Refuse a mask, which a Dask array need not declare."""
    refuse_masks(block, "a block")
    return block


def _refuse(routing: Routing, index: NumPyArray, corner: Shape) -> NoReturn:
    """Raise the error of the call on one machine, with the position counted in the whole index."""
    operation = routing.operation
    # With an empty last axis this takes no memory, and every index is still checked.
    x = np.empty((1,) * routing.axis + routing.extents + (0,), routing.dtype)
    index = index if routing.is_nd else index[..., 0]
    data_shape = (*x.shape[: routing.axis], *index.shape, 0)
    updates = np.empty(data_shape if operation.name == "segment_reduce" else 0, x.dtype)

    def shift(found: re.Match[str]) -> str:
        local = map(int, found[0].split(","))
        return ", ".join(str(sum(pair)) for pair in zip(local, (*corner, 0), strict=False))

    try:
        call(
            operation.name, x, index, updates if operation.op else None, operation.op,
            axis=routing.axis, negative=operation.negative, bounds=operation.bounds,
        )  # fmt: skip
    except IndexError as error:
        raise IndexError(re.sub(r"(?<=\[)[\d, ]+(?=\] is )", shift, str(error), count=1)) from None
    raise AssertionError("the index rules refused what the call accepts")


def _locate(routing: Routing, index: NumPyArray, corner: Shape) -> tuple[NumPyArray, NumPyArray]:
    """Return the owner and key of each tuple. A skipped one has an owner past the last."""
    index, rules = np.asarray(unmasked(index)), OPERATORS[routing.operation.name]
    tuples = index.reshape(math.prod(index.shape[:-1]), index.shape[-1])
    found = np.empty(tuples.shape, np.int64)
    policies = (
        routing.operation.negative or rules.negative,
        routing.operation.bounds or rules.bounds,
    )
    if not _core.locate(found, tuples, routing.extents, *policies):
        _refuse(routing, index, corner)
    owners, keys = np.zeros((2, len(found)), np.int64)
    for edges, coordinates in zip(routing.edges, found.T, strict=True):
        places = np.searchsorted(edges, coordinates, "right") - 1
        owners = owners * (len(edges) - 1) + places
        keys = keys * (edges[places + 1] - edges[places]) + coordinates - edges[places]
    owners[(found < 0).any(1)] = routing.owners
    # NumPy sorts narrow integers by radix.
    return owners.astype(np.min_scalar_type(routing.owners)), keys


def _by_owner(rows: NumPyArray, owners: NumPyArray, count: int) -> Iterator[bytes]:
    """Cut rows at each change in their sorted owners."""
    cuts = np.searchsorted(owners, np.arange(count + 1)).tolist()
    return (rows[start:stop].tobytes() for start, stop in itertools.pairwise(cuts))


def _rows(routing: Routing, block: NumPyArray, leading: int) -> NumPyArray:
    """Return a block of values as a matrix. They travel as bytes, so its dtype must be right."""
    # A string that was a scalar on its way here has lost its padding.
    block = np.asarray(unmasked(block), routing.dtype if routing.dtype.kind in "SU" else None)
    if block.dtype != routing.dtype:
        raise TypeError(
            f"{routing.operation.name}: a block has dtype {block.dtype}, but its Dask array "
            f"declares {routing.dtype}; correct the dtype or meta where the array is made"
        )
    return block.reshape(math.prod(block.shape[:leading]), math.prod(block.shape[leading:]))


def _fields(records: NumPyArray, dtype: DType) -> tuple[NumPyArray, NumPyArray, NumPyArray]:
    """Return views of the positions, the keys and the values."""
    header = records[:, :HEADER_BYTES].view(np.int64)
    return header[:, 0], header[:, 1], records[:, HEADER_BYTES:].view(dtype)


def send_updates(
    routing: Routing, index: NumPyArray, corner: Shape, updates: NumPyArray
) -> Parcels:
    """Split one block of updates into a parcel of records for each owner."""
    owners, keys = _locate(routing, index, corner)
    order = np.argsort(owners, kind="stable")
    rows = _rows(routing, updates, len(corner))
    records = np.empty((len(rows), HEADER_BYTES + rows.shape[1] * rows.itemsize), np.uint8)
    positions, sorted_keys, values = _fields(records, routing.dtype)
    numbers = np.zeros((), np.int64)
    for start, length, extent in zip(corner, index.shape, routing.batch, strict=False):
        numbers = np.add.outer(numbers * extent, np.arange(start, start + length))
    positions[:], sorted_keys[:] = numbers.ravel()[order], keys[order]
    call("gather", rows, order, out=values, threads=routing.operation.threads)
    return Parcels.of(_by_owner(records, owners[order], routing.owners))


def apply_updates(routing: Routing, x: NumPyArray, parcels: Parcels) -> NumPyArray:
    """Apply all that one block received, in the order of the global positions.

    It takes one call, since a wide accumulator or a count must last from first update to last.
    """
    rows, operation = _rows(routing, x, len(routing.edges)), routing.operation
    records = np.frombuffer(b"".join(parcels.flat), np.uint8)
    records = records.reshape(-1, HEADER_BYTES + rows.shape[1] * rows.itemsize)
    positions = _fields(records, routing.dtype)[0]
    if (positions[1:] < positions[:-1]).any():
        records = records[np.argsort(positions, kind="stable")]
    _, keys, values = _fields(records, routing.dtype)
    result = call(
        operation.name.removesuffix("_nd"), rows, keys, values, operation.op,
        threads=operation.threads, backend=operation.backend, accumulator=operation.accumulator,
        include_self=operation.include_self, nan=operation.nan,
    )  # fmt: skip
    return np.asarray(result).reshape(x.shape)


def _distinct(
    routing: Routing, index: NumPyArray, corner: Shape
) -> tuple[NumPyArray, NumPyArray, NumPyArray]:
    """Return the owner and key of each distinct slice, in order, and each tuple's rank or -1."""
    owners, keys = _locate(routing, index, corner)
    order = np.lexsort((keys, owners))[: np.count_nonzero(owners < routing.owners)]
    ranks = np.full(len(keys), -1)
    owners, keys = owners[order], keys[order]
    is_new = np.ones(len(keys), bool)
    is_new[1:] = (keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1])
    ranks[order] = np.cumsum(is_new) - 1
    return owners[is_new], keys[is_new], ranks


def send_requests(routing: Routing, index: NumPyArray, corner: Shape) -> Parcels:
    """Ask the owners for the slices that one block of indices names, each only once."""
    owners, keys, _ = _distinct(routing, index, corner)
    return Parcels.of(_by_owner(keys, owners, routing.owners))


def send_slices(routing: Routing, x: NumPyArray, requests: Parcels) -> Parcels:
    """Answer the requests to one block."""
    rows = _rows(routing, x, len(routing.edges))
    return Parcels.of(rows[np.frombuffer(keys, np.int64)].tobytes() for keys in requests.flat)


def place_slices(
    routing: Routing, index: NumPyArray, corner: Shape, answers: Parcels, column: Shape
) -> NumPyArray:
    """Return one block of a gather's result."""
    _, keys, ranks = _distinct(routing, index, corner)
    operation, dtype = routing.operation, routing.dtype
    result = call(
        "gather",
        np.ndarray((len(keys), *column), dtype, b"".join(answers.flat)),
        ranks.reshape(index.shape[:-1]),
        negative="drop",
        fill_value=None if operation.fill is None else np.ndarray((), dtype, operation.fill),
        threads=operation.threads,
        backend=operation.backend,
    )
    return np.asarray(result)
