"""Handles arrays of any length in bounded memory, by slicing them or spilling to a file."""

import itertools
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from strew._types import DType, NumPyArray

# The most updates that are worked on at once. An error bound takes about 200 bytes for each.
SLICE_UPDATES = 1 << 18
# A longer array of one element's updates is kept in a file.
_MOST_BYTES_IN_MEMORY = 1 << 21


def slices(length: int) -> Iterator[slice]:
    """Cut `range(length)` into bounded slices, of which there is at least one."""
    return (slice(i, i + SLICE_UPDATES) for i in range(0, max(length, 1), SLICE_UPDATES))


def parts_of(values: NumPyArray) -> Iterator[NumPyArray]:
    """Yield an array in slices of bounded length."""
    return (values[part] for part in slices(values.size))


def write(file: BinaryIO, values: NumPyArray) -> None:
    """Write an array's bytes to a temporary file."""
    try:
        file.write(np.ascontiguousarray(values).view(np.uint8).data)
        file.flush()
    except OSError as error:
        raise OSError(
            error.errno,
            f"verify: cannot sort the updates in {tempfile.gettempdir()}: {error.strerror}; "
            "set TMPDIR to a folder with more room",
        ) from None


def joined(parts: Iterable[NumPyArray], dtype: DType) -> NumPyArray:
    """Concatenate arrays: in memory if they are short, or else in a mapped temporary file."""
    parts, first, size = iter(parts), [np.empty(0, dtype)], 0
    for part in parts:
        first.append(part)
        size += part.nbytes
        if size > _MOST_BYTES_IN_MEMORY:
            break
    else:
        return np.concatenate(first, dtype=dtype)
    with tempfile.TemporaryFile() as file:
        for part in itertools.chain(first, parts):
            write(file, part)
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), dtype)


def read_only_maps(arrays: Iterable[NumPyArray]) -> Iterator[mmap.mmap]:
    """Yield the read-only mappings behind these arrays, whose pages can be dropped safely."""
    for array in arrays:
        owner: object = array
        while isinstance(owner, np.ndarray | memoryview):
            owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
        if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
            yield owner
