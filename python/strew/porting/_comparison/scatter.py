"""One scatter, in a form that belongs to no dialect."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from strew._arrays import as_numpy, is_literal
from strew._dims import ScatterDims
from strew._dtypes import by_value, index_by_value, is_lossless
from strew._types import ArrayLike, NumPyArray, Shape


def _read_updates(updates: ArrayLike, x: NumPyArray, shape: Shape) -> NumPyArray:
    values = by_value(updates, x.dtype, "updates") if is_literal(updates) else as_numpy(updates)
    if not is_lossless(values.dtype, x.dtype):
        raise TypeError(f"updates has dtype {values.dtype}, but x has {x.dtype}; cast one of them")
    try:
        return np.broadcast_to(values.astype(x.dtype, copy=False), shape)
    except ValueError:
        raise ValueError(
            f"updates has shape {values.shape}, but must broadcast to {shape}; "
            "indices of rank 2 or more hold tuples on their last axis"
        ) from None


@dataclass(frozen=True)
class Scatter:
    """The arrays of a scatter, without an op.

    1-D `indices` address axis 0; otherwise their last axis holds tuples for the leading axes. A
    tuple names a slice or, given a `window`, the corner of a box of that many slices. With `x` of
    shape (4, 5, 6) and `indices` of shape (7, 2), `batch` is (7,), `depth` is 2, `extents` is
    (4, 5) and `update_shape` is (6,).
    """

    x: NumPyArray
    indices: NumPyArray
    updates: NumPyArray
    window: Shape = ()

    @classmethod
    def read(
        cls, x: ArrayLike, indices: ArrayLike, updates: ArrayLike, window: int | Sequence[int]
    ) -> Self:
        """Check and convert a user's arguments. `updates=None` stands for zeros."""
        x = as_numpy(x, "x")
        index = index_by_value(indices, "indices") if is_literal(indices) else as_numpy(indices)
        if index.dtype.kind not in "iu":
            raise TypeError(f"indices has dtype {index.dtype}, but must be of an integer dtype")
        extents = tuple(map(operator.index, np.atleast_1d(np.array(window, object))))
        self = cls(x, np.atleast_1d(index), x, extents)
        if not 0 < self.depth <= x.ndim:
            raise ValueError(
                f"indices of shape {index.shape} name {self.depth} axes, but x has {x.ndim}; "
                "indices of rank 2 or more hold tuples on their last axis"
            )
        fits = (0 < length <= extent for length, extent in zip(extents, x.shape, strict=False))
        if len(extents) not in (0, self.depth) or not all(fits):
            raise ValueError(
                f"window is {extents}, but must give each indexed axis a length from 1 to its "
                f"extent in {self.extents}"
            )
        values = np.zeros((), x.dtype) if updates is None else updates
        return replace(self, updates=_read_updates(values, x, self.batch + self.update_shape))

    @property
    def depth(self) -> int:
        """The number of components in an index tuple."""
        return int(self.indices.shape[-1]) if self.indices.ndim > 1 else 1

    @property
    def batch(self) -> Shape:
        """The shape of the index positions."""
        return tuple(self.indices.shape[:-1] or self.indices.shape)

    @property
    def count(self) -> int:
        """The number of updates."""
        return math.prod(self.batch)

    @property
    def extents(self) -> Shape:
        """The extents of the indexed axes."""
        return tuple(self.x.shape[: self.depth])

    @property
    def update_shape(self) -> Shape:
        """The shape of one update."""
        return (*self.window, *self.x.shape[self.depth :])

    @property
    def dims(self) -> ScatterDims:
        """The dimension numbers with which `scatter_windows` does this scatter."""
        rank, axes = len(self.batch), list(range(self.depth))
        window = list(range(rank, rank + len(self.update_shape)))
        return ScatterDims(window, [] if self.window else axes, axes, rank)

    @functools.cached_property
    def tuples(self) -> NumPyArray:
        """The index tuples in row-major order, as an array of shape (count, depth)."""
        return self.indices.reshape(self.count, self.depth)

    def only(self, positions: Any) -> Self:
        """Return the scatter of only the updates at these row-major positions, in a 1-D batch."""
        rows = self.updates[np.unravel_index(positions, self.batch)]
        return replace(self, indices=self.tuples[positions], updates=rows)

    def first(self, count: int, column_major: bool = False) -> Self:
        """Return the scatter of the first `count` updates, reordered if `column_major`."""
        if not column_major:
            return self.only(np.arange(count))
        positions = np.arange(self.count).reshape(self.batch).ravel("F")
        return self.only(positions[positions < count])

    def filled(self, x: NumPyArray, update: NumPyArray) -> Self:
        """Return the same indices on another `x`, with one value for every update."""
        shape = self.batch + self.window + x.shape[self.depth :]
        return replace(self, x=x, updates=np.broadcast_to(update, shape))

    def without_values(self) -> Self:
        """Return the same indices on zeros that take no memory, and have only the indexed axes."""
        zero = np.zeros((), np.int8)
        return self.filled(np.broadcast_to(zero, self.extents), zero)
