"""Groups a scatter's updates by the range of elements that they reach, in near linear time.

Updates come in the order of the indices, but are judged by destination, a bounded number at a time.
Reading all the indices again for each batch costs little if there are few batches, or if each index
moves a wide row. Otherwise one pass sorts the updates into a temporary file, batch by batch.
"""

import functools
import math
import mmap
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

from strew import _core
from strew._types import DType, NumPyArray
from strew.porting._verification import spill

# The most updates in a batch, unless they all reach one element.
_BATCH_UPDATES = 1 << 20
# The most bins, each of consecutive elements, for which one pass counts the updates.
_BINS = 1 << 16
# To sort an update through a file costs about as much as to read this many indices.
_READS_PER_SPILL = 6


class RoutedBatch(NamedTuple):
    """The updates that reach the elements from `begin` up to `end`, each element's in order."""

    begin: int
    end: int
    # The elements that are reached, ascending, and for each update its position in `reached`.
    reached: NumPyArray
    slots: NumPyArray
    updates: NumPyArray


class _Range(NamedTuple):
    begin: int
    end: int
    updates: int


# Updates that can be read any number of times, through `count`, `read` and `reads_per_pass`.
_Source: TypeAlias = "Routing | _Spilled"


@dataclass(frozen=True)
class _Spilled:
    """One range's updates in a file: from byte `start`, records of an offset and an update."""

    file: BinaryIO
    start: int
    span: _Range
    record: DType
    dtype: DType

    @property
    def reads_per_pass(self) -> int:
        return self.span.updates

    def count(self, begin: int, end: int, width: int) -> NumPyArray:
        counts = np.zeros(-((begin - end) // width), np.int64)
        for elements, _ in self.read(begin, end):
            counts += np.bincount((elements - begin) // width, minlength=counts.size)
        return counts

    def read(self, begin: int, end: int) -> Iterator[tuple[NumPyArray, NumPyArray]]:
        for part in spill.slices(self.span.updates):
            first, last, _ = part.indices(self.span.updates)
            self.file.seek(self.start + first * self.record.itemsize)
            data = self.file.read((last - first) * self.record.itemsize)
            records = np.frombuffer(data, self.record)
            elements = records["offset"].astype(np.int64) + self.span.begin
            updates = records["update"].copy().view(self.dtype)
            if (begin, end) != self.span[:2]:
                inside = (elements >= begin) & (elements < end)
                elements, updates = elements[inside], updates[inside]
            yield elements, updates


def _spill(
    source: _Source, ranges: Sequence[_Range], width: int, dtype: DType, file: BinaryIO
) -> list[_Spilled]:
    """Sort updates into a file, stably, by ranges that begin at multiples of `width`."""
    begins, ends, counts = np.array(ranges).T
    offset_type = np.min_scalar_type((ends - begins).max() - 1)
    record = np.dtype([("offset", offset_type), ("update", f"V{dtype.itemsize}")])
    starts = (np.cumsum(counts) - counts) * record.itemsize
    # These numbers have at most 16 bits, which NumPy sorts in linear time.
    numbers = np.arange(len(ranges), dtype=np.min_scalar_type(len(ranges) - 1))
    range_of_bin = np.repeat(numbers, -((begins - ends) // width))
    cursors = starts.tolist()
    for elements, updates in source.read(ranges[0].begin, ranges[-1].end):
        owners = range_of_bin[(elements - begins[0]) // width]
        records = np.empty(elements.size, record)
        records["offset"] = elements - begins[owners]
        records["update"] = updates.view(record["update"])
        records = records.take(np.argsort(owners, kind="stable"))
        sizes = np.bincount(owners)
        stops = np.cumsum(sizes)
        for owner in np.flatnonzero(sizes).tolist():
            piece = records[stops[owner] - sizes[owner] : stops[owner]]
            file.seek(cursors[owner])
            spill.write(file, piece)
            cursors[owner] += piece.nbytes
    return [
        _Spilled(file, start, span, record, dtype)
        for start, span in zip(starts.tolist(), ranges, strict=True)
    ]


def _cut(counts: NumPyArray, begin: int, end: int, width: int) -> Iterator[_Range]:
    """Join neighbouring bins while their updates fit a batch. A fuller bin stands alone."""
    totals = np.cumsum(counts)
    first = done = 0
    while first < totals.size:
        last = max(int(np.searchsorted(totals, done + _BATCH_UPDATES, side="right")), first + 1)
        total = int(totals[last - 1])
        yield _Range(begin + first * width, min(begin + last * width, end), total - done)
        first, done = last, total


def _load(source: _Source, begin: int, end: int, dtype: DType) -> RoutedBatch:
    parts = source.read(begin, end)
    if end - begin == 1:
        updates = spill.joined((updates for _, updates in parts), dtype)
        reached = np.arange(begin, end if updates.size else begin)
        return RoutedBatch(begin, end, reached, np.broadcast_to(np.intp(0), updates.shape), updates)
    nothing = np.empty(0, np.int64), np.empty(0, dtype)
    elements, updates = map(np.concatenate, zip(nothing, *parts, strict=True))
    if end - begin > 4 * elements.size:
        return RoutedBatch(begin, end, *np.unique(elements, return_inverse=True), updates)
    # Where the reached elements are dense, marking them is quicker than sorting them.
    elements -= begin
    is_reached = np.zeros(end - begin, bool)
    is_reached[elements] = True
    offsets = np.flatnonzero(is_reached)
    places = np.empty(end - begin, np.int32)
    places[offsets] = np.arange(offsets.size)
    return RoutedBatch(begin, end, offsets + begin, places[elements].astype(np.intp), updates)


def _batches(source: _Source, span: _Range, dtype: DType) -> Iterator[RoutedBatch]:
    """Yield the batches of a range, whose number of updates may be overstated."""
    begin, end, most_updates = span
    if most_updates <= _BATCH_UPDATES or end - begin <= 1:
        yield _load(source, begin, end, dtype)
        return
    width = 1 << ((end - begin - 1) // _BINS).bit_length()
    counts = source.count(begin, end, width)
    ranges = list(_cut(counts, begin, end, width))
    if (len(ranges) - 1) * source.reads_per_pass <= _READS_PER_SPILL * int(counts.sum()):
        for each in ranges:
            yield from _batches(source, each, dtype)
        return
    with tempfile.TemporaryFile() as file:
        for part, each in zip(_spill(source, ranges, width, dtype, file), ranges, strict=True):
            yield from _batches(part, each, dtype)


@dataclass(frozen=True, eq=False)
class Routing:
    """Where a stopped scatter, or a variant of it, sends its updates."""

    replay: _core.Replay
    dtype: DType
    # The files behind the call's arrays, whose pages are given back as a pass goes on.
    maps: Sequence[mmap.mmap]

    @property
    def reads_per_pass(self) -> int:
        """How many index tuples a pass reads."""
        return self.replay.lookup_count

    @functools.cached_property
    def is_in_range(self) -> bool:
        """Whether no index is negative or too large."""
        return all(self.replay.is_in_range(first, _BATCH_UPDATES) for first in self._pass())

    def release_pages(self) -> None:
        """Let the system drop the pages that have been read of the mapped files."""
        if hasattr(mmap, "MADV_DONTNEED"):  # not on Windows
            for file in self.maps:
                file.madvise(mmap.MADV_DONTNEED)

    def batches(self, begin: int, end: int) -> Iterator[RoutedBatch]:
        """Cut a range of elements into batches, in ascending order."""
        most_updates = math.prod(self.replay.rules()["updates_shape"])
        return _batches(self, _Range(begin, end, most_updates), self.dtype)

    def count(self, begin: int, end: int, width: int) -> NumPyArray:
        """Return how many updates reach each bin of `width` elements in a range."""
        counts = np.zeros(-((begin - end) // width), np.int64)
        for first in self._pass():
            counts += self.replay.count(begin, end, width, first, _BATCH_UPDATES)
        return counts

    def read(self, begin: int, end: int) -> Iterator[tuple[NumPyArray, NumPyArray]]:
        """Yield, in bounded parts and in order, the elements reached in a range and the updates."""
        for elements, positions in self.pairs(begin, end):
            updates = np.empty(positions.size, self.dtype)
            self.replay.read_updates(positions, updates)
            yield elements, updates

    def pairs(self, begin: int, end: int) -> Iterator[tuple[NumPyArray, NumPyArray]]:
        """Like `read`, but yield the updates' positions in place of their values."""
        first = 0
        while first < self.replay.lookup_count:
            elements, positions, first = self.replay.pairs(begin, end, first, spill.SLICE_UPDATES)
            if elements.size:
                yield elements, positions
            self.release_pages()

    def _pass(self) -> Iterator[int]:
        for first in range(0, self.replay.lookup_count, _BATCH_UPDATES):
            yield first
            self.release_pages()
