"""JAX's `x.at[key]`."""

from strew._core import call
from strew._types import Array, ArrayLike, Key, Negative, Op

__all__ = ["at"]


def _negative(wrap_negative_indices: bool) -> Negative:
    return "from_end" if wrap_negative_indices else "out_of_range"


class _Selection:
    """`x.at[key]`. The hints `indices_are_sorted` and `unique_indices` change nothing."""

    __slots__ = ("_key", "_x")

    def __init__(self, x: ArrayLike, key: Key) -> None:
        self._x = x
        self._key = key

    def set(
        self,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: str | None = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Replace the elements; the last update of each wins."""
        return self._update(values, "set", mode, wrap_negative_indices)

    def add(
        self,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: str | None = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Add every update, in order."""
        return self._update(values, "add", mode, wrap_negative_indices)

    def subtract(
        self,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: str | None = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Subtract every update, in order."""
        return self._update(values, "sub", mode, wrap_negative_indices)

    def multiply(
        self,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: str | None = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Multiply by every update, in order."""
        return self._update(values, "mul", mode, wrap_negative_indices)

    def min(
        self,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: str | None = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Keep the least of each element and its updates."""
        return self._update(values, "min", mode, wrap_negative_indices)

    def max(
        self,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: str | None = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Keep the greatest of each element and its updates."""
        return self._update(values, "max", mode, wrap_negative_indices)

    def get(
        self,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: str | None = None,
        fill_value: ArrayLike = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Read the elements. Out of range they are clamped, or filled under "drop" and "fill"."""
        negative = _negative(wrap_negative_indices)
        return call(
            "jax.at.get", self._x, self._key, negative=negative, fill_value=fill_value, mode=mode
        )

    def _update(self, values: ArrayLike, op: Op, mode: str | None, wrap: bool) -> Array:
        return call("jax.at", self._x, self._key, values, op, negative=_negative(wrap), mode=mode)


class _Indexer:
    __slots__ = ("_x",)
    __iter__ = None

    def __init__(self, x: ArrayLike) -> None:
        self._x = x

    def __getitem__(self, key: Key) -> _Selection:
        return _Selection(self._x, key)


def at(x: ArrayLike) -> _Indexer:
    """Stand for `x.at`, as in `at(x)[key].set(values)`.

    Negative indices count from the end, updates out of range are dropped (clamped under
    `mode="clip"`), and 16-bit floats are rounded at every update.

    >>> strew.dialects.jax.at(np.array([10, 11, 12]))[np.array([-1, 5])].set(99)
    array([10, 11, 99])
    """
    return _Indexer(x)
