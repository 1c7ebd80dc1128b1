"""What a row is made of: seeded NumPy data, and no library's way of working on it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Form = Literal[
    "rows", "nd", "pairs", "elements", "picks", "cache", "paged", "gather", "mask", "messages",
    "bags", "experts", "dots", "step", "segments", "coalesce", "bincount",
]  # fmt: skip
Op = Literal[
    "set", "add", "sub", "max", "get", "fill", "count", "mean", "argmax", "softmax", "statistics",
]  # fmt: skip
Passes = Literal["forward", "both", "weight gradient"]

# What the op "statistics" gives in one call.
STATISTICS = ("mean", "min", "max", "std")


@dataclass(frozen=True)
class Workload:
    """One call's arguments. Indices are in range, and int64 unless a row says otherwise.

    | form       | meaning                                                                        |
    | ---------- | ------------------------------------------------------------------------------ |
    | `rows`     | `x[index[i]] op= updates[i]`, where `x` has rank 1 or 2                        |
    | `nd`       | `x[index[i, 0], index[i, 1]] -= updates[i]`, on a copy of `x`                  |
    | `pairs`    | `x[index[i, 0], index[i, 1]] += updates[i]` in place, or the same read         |
    | `elements` | `x[i, index[i, j]] += updates[i, j]`                                           |
    | `picks`    | `x[i, index[i, j]]`, in a new array                                            |
    | `cache`    | `updates[b]` replaces the part of `x[b]` from `index[b]` on `axis`             |
    | `paged`    | `updates[c, i] / scale` goes to slot `index[i]` of `x[c]`, unless that is -1   |
    | `gather`   | the slices of `x` at `index` along `axis`, in a new array                      |
    | `mask`     | `x[index]` with a boolean `index`: read, set to `updates`, or filled with zero |
    | `messages` | `y[index[i]] op= x[sources[i]] * updates[i]`, in a new array                   |
    | `bags`     | the same with a sorted `index`, as an embedding bag                            |
    | `experts`  | the same with each row of `x` read once, in order                              |
    | `dots`     | the dot product of `x[sources[i]]` and `at_targets[index[i]]`, for each i      |
    | `step`     | a training step of `model` on `x`, with edges from `sources` to `index`        |
    | `segments` | `op` of the `updates` that share an id in `index`, in a new array              |
    | `coalesce` | the distinct ids in `index`, and the sum of each one's `updates`               |
    | `bincount` | `np.bincount(index)`, weighted by `updates` if `op` is "add"                   |

    In the last three, `x` gives only the shape of the table of segments. A call that takes no
    updates has an empty `updates`.
    """

    form: Form
    op: Op
    x: Array
    index: Array
    updates: Array
    axis: int = 0
    sources: Array = field(default_factory=lambda: np.empty(0, np.int64))
    # Something for each destination: its cotangent, the other operand of `dots`, or its label.
    at_targets: Array = field(default_factory=lambda: np.empty(0, np.float32))
    # The number of destinations, where that is not the length of `x`.
    size: int | None = None
    # "both" gives the result, and its gradients in `x` and in any weights.
    passes: Passes = "forward"
    model: str = ""
    # Of a quantised cache.
    scale: float = 1.0
    # What a caller would know of the index, and may promise to a library that takes hints.
    is_sorted: bool = False
    is_unique: bool = False
    # Who may work on the index ahead of the timed call: strew with a plan, a peer in any way.
    # For sorted segments, that is to have their offsets.
    strew_plans: bool = False
    peers_plan: bool = False
    # Whether strew is left to find the number of segments.
    omits_size: bool = False
    # Whether the call takes turns with its `twin`, so that no library can reuse its last planning.
    alternates: bool = False

    def twin(self) -> "Workload":
        """The same work on an `x` of another shape."""
        padding = [(0, int(axis == self.axis)) for axis in range(self.x.ndim)]
        return replace(self, x=np.pad(self.x, padding), alternates=False)

    @property
    def in_place(self) -> bool:
        writes = self.form in ("rows", "pairs", "elements", "cache", "paged", "mask")
        return writes and self.op != "get"

    @property
    def destinations(self) -> int:
        return len(self.x) if self.size is None else self.size

    @property
    def has_edges(self) -> bool:
        return self.form in ("messages", "bags", "experts", "dots")

    @property
    def column_major(self) -> bool:
        return not self.x.flags.c_contiguous

    def offsets(self) -> Array:
        """Where each destination's steps begin once they are sorted, and where the last end."""
        counts = np.bincount(self.index, minlength=self.destinations)
        return np.concatenate([[0], np.cumsum(counts)])


class MissingDataError(Exception):
    """A row's data set, or a module that it needs, is not on this machine."""


class Source:
    """Seeded values, and sizes at a scale.

    The scale multiplies the number of updates. Below 1 it shrinks the destination too, so that a
    trial run is small and still has duplicates.
    """

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.random = np.random.default_rng(0)

    def count(self, updates: int) -> int:
        return max(2, round(updates * self.scale))

    def extent(self, destinations: int) -> int:
        return min(destinations, self.count(destinations))

    def values(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        """Uniform in [-0.5, 0.5), so that sums depend on their order."""
        values = self.random.random(shape, np.float64 if dtype == np.float64 else np.float32)
        values -= 0.5
        return values.astype(dtype, copy=False)

    def rows(
        self,
        op: Literal["set", "add", "max"],
        index: Array,
        size: int,
        row: tuple[int, ...],
        dtype: DTypeLike = np.float32,
    ) -> Workload:
        x = self.values((size, *row), dtype)
        return Workload("rows", op, x, index, self.values((len(index), *row), dtype))

    def zipf(self, size: int, count: int) -> Array:
        """Ids of which the k-th commonest has a share in proportion to k ** -1.1."""
        weights = np.arange(1, size + 1) ** -1.1
        return self.random.choice(self.random.permutation(size), count, p=weights / weights.sum())

    def real_index(self, index: Array) -> Array:
        """Cut short or repeated, to fit the scale."""
        return np.resize(index.astype(np.int64), self.count(len(index)))


@dataclass(frozen=True)
class Row:
    name: str
    description: str
    build: Callable[[Source], Workload]
    # The ratio to the fastest peer that strew is held to; None where the serial order must lose.
    target: float | None = 1.0
    # The libraries to compare with, where that is not all of them, and their one spelling.
    rivals: tuple[str, ...] = ()
    only_spelling: str | None = None
    # Another row, and how many times strew's own time there this row may take.
    at_most: tuple[str, float] | None = None
    # The modules without which strew cannot run the row, or be checked on it.
    needs: tuple[str, ...] = ()

    def workload(self, scale: float = 1.0) -> Workload:
        """The same data at every call. Raises `MissingDataError` if something is absent."""
        for module in self.needs:
            if not find_spec(module):
                raise MissingDataError(f"{module} is not installed")
        return self.build(Source(scale))

    def is_rival(self, library: str) -> bool:
        return not self.rivals or library in self.rivals
