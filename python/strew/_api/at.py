"""Scatter and gather through NumPy's keys."""

from typing import Any, TypedDict, Unpack

from strew._dispatch.call import call
from strew._dispatch.shortcut import entry
from strew._types import Accumulator, Array, ArrayLike, Backend, Bounds, Key, Nan, Negative, Op


@entry
def _call(*arguments: Any, **options: Any) -> Array:
    return call(*arguments, **options)


class Options(TypedDict, total=False):
    """The keyword arguments of an update, which are those of `scatter`."""

    out: Array | None
    negative: Negative | None
    bounds: Bounds | None
    accumulator: Accumulator
    include_self: bool
    nan: Nan
    threads: int | None
    backend: Backend | None


class Selection:
    """The elements `x[key]`. An update broadcasts to their shape, and returns the whole array."""

    __slots__ = ("_key", "_x")

    def __init__(self, x: ArrayLike, key: Key) -> None:
        self._x = x
        self._key = key

    def set(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Replace the elements; the last update of each wins."""
        return self._update(updates, "set", **options)

    def add(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Add every update, in order."""
        return self._update(updates, "add", **options)

    def sub(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Subtract every update, in order."""
        return self._update(updates, "sub", **options)

    def mul(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Multiply by every update, in order."""
        return self._update(updates, "mul", **options)

    def div(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Divide by every update, in order."""
        return self._update(updates, "div", **options)

    def min(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Keep the least of each element and its updates."""
        return self._update(updates, "min", **options)

    def max(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Keep the greatest of each element and its updates."""
        return self._update(updates, "max", **options)

    def mean(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Average each element with its updates."""
        return self._update(updates, "mean", **options)

    def and_(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Keep the bits that an element and all its updates have."""
        return self._update(updates, "and", **options)

    def or_(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Set the bits that any update has."""
        return self._update(updates, "or", **options)

    def xor(self, updates: ArrayLike, **options: Unpack[Options]) -> Array:
        """Flip the bits of every update."""
        return self._update(updates, "xor", **options)

    def get(
        self,
        *,
        out: Array | None = None,
        negative: Negative | None = None,
        bounds: Bounds | None = None,
        fill_value: ArrayLike = None,
        threads: int | None = None,
        backend: Backend | None = None,
    ) -> Array:
        """Read the elements into a new array, with the options of `gather`."""
        return _call(
            "at.get", self._x, self._key, None, None, out, 0,
            negative, bounds, threads, backend, fill_value=fill_value,
        )  # fmt: skip

    def _update(
        self,
        updates: ArrayLike,
        op: Op,
        *,
        out: Array | None = None,
        negative: Negative | None = None,
        bounds: Bounds | None = None,
        accumulator: Accumulator = "auto",
        include_self: bool = True,
        nan: Nan = "propagate",
        threads: int | None = None,
        backend: Backend | None = None,
    ) -> Array:
        return _call(
            "at", self._x, self._key, updates, op, out, 0,
            negative, bounds, threads, backend, accumulator, include_self, nan,
        )  # fmt: skip


class Indexer:
    """An array that awaits its key."""

    __slots__ = ("_x",)
    # Python would otherwise iterate through `__getitem__`, for ever.
    __iter__ = None

    def __init__(self, x: ArrayLike) -> None:
        self._x = x

    def __getitem__(self, key: Key) -> Selection:
        return Selection(self._x, key)


def at(x: ArrayLike) -> Indexer:
    """Address `x` with any NumPy key, as in `at(x)[key].add(updates)`.

    The methods are `set`, `add`, `sub`, `mul`, `div`, `min`, `max`, `mean`, `and_`, `or_` and
    `xor`, with the options of `scatter`, and `get`, with those of `gather`. Unlike in
    `x[key] += u`, every duplicate counts.

    >>> x = np.zeros((2, 3), int)
    >>> strew.at(x)[[0, 0, 1], 1:].add([1, 10])
    array([[ 0,  2, 20],
           [ 0,  1, 10]])
    >>> strew.at(x)[x == 0].get()
    array([0, 0, 0, 0, 0, 0])

    A mask in a key stands for the coordinates of its true entries, in row-major order, and
    `explain` describes that call. On the CPU, strew holds a bit for each entry, and seldom works
    the coordinates out:

    - `get` and `set` through one mask on the leading axes of a row-major `x` move the values
      directly, if an entry stands for at most 256 bytes. So does `set` of a scalar into a dense
      `x`.
    - Another op, or strided updates, work on a copy of the selection, if an entry stands for at
      most 16 bytes.
    - Most other keys with one mask take 8 bytes for each true entry.

    An update in place may rewrite elements that the mask leaves out, with the values that they
    have.
    """
    return Indexer(x)
