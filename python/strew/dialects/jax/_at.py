"""JAX's `x.at[key]`."""

import typing
from typing import NoReturn, Protocol

import numpy as np

from strew._arrays import dtype_of, shape_of
from strew._dispatch.call import call
from strew._dispatch.shortcut import entry, named_as
from strew._dispatch.trace import trace_of
from strew._types import Array, ArrayLike, Key, Negative, Op
from strew.dialects._casts import cast, full, of_kind
from strew.dialects.jax._modes import Mode, mode_name
from strew.dialects.jax._promotion import cast_back, cast_fill_value, common_dtype, quotient_dtype


def _negative(wrap_negative_indices: bool) -> Negative:
    return "from_end" if wrap_negative_indices else "out_of_range"


@entry
def _update(x: ArrayLike, key: Key, values: ArrayLike, op: Op, mode: Mode, wrap: bool) -> Array:
    def scatter(x: Array, updates: Array) -> Array:
        return call("jax.at", x, key, updates, op, negative=_negative(wrap), mode=mode_name(mode))

    if type(x) is type(values) is np.ndarray and x.dtype == values.dtype:
        return scatter(x, values)
    own, dtype = dtype_of(x), common_dtype(x, values)
    if dtype == own:
        return scatter(x, cast(values, dtype, x))
    promoted = [cast(array, dtype, x) for array in (x, values)]
    if trace := trace_of("jax.at", x, key, values):
        # JAX's 64-bit types may be turned off, and a value that needs them is refused here.
        with trace:
            own = dtype_of(trace.array(x, "x"))
            promoted = [trace.array(array, "values") for array in promoted]
    return of_kind(cast_back(scatter(*promoted), own), x)


@entry
def _divide(x: ArrayLike, key: Key, values: ArrayLike, mode: Mode, wrap: bool) -> Array:
    divisors = _update(full(shape_of(x), 1, dtype_of(x), x), key, values, "mul", mode, wrap)
    dividends, divisors = (cast(array, quotient_dtype(dtype_of(x)), x) for array in (x, divisors))
    return of_kind(call("at", dividends, (), divisors, "div"), x)


@entry
def _get(x: ArrayLike, key: Key, mode: Mode, fill_value: ArrayLike, wrap: bool) -> Array:
    fill = cast_fill_value(x, fill_value)
    return call(
        "jax.at.get", x, key, negative=_negative(wrap), fill_value=fill, mode=mode_name(mode)
    )


class _Method(Protocol):
    def __call__(
        self,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
        out_sharding: object = None,
        wrap_negative_indices: bool = True,
    ) -> Array: ...


def _method(op: Op, name: str, doc: str) -> _Method:
    def method(
        self: "_Selection",
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
        out_sharding: object = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        if op == "div":
            return _divide(self._x, self._key, values, mode, wrap_negative_indices)
        return _update(self._x, self._key, values, op, mode, wrap_negative_indices)

    return typing.cast("_Method", named_as(method, f"_Selection.{name}", doc))


class _Selection:
    """`x.at[key]`. `indices_are_sorted`, `unique_indices` and `out_sharding` change nothing."""

    __slots__ = ("_key", "_x")

    def __init__(self, x: ArrayLike, key: Key) -> None:
        self._x = x
        self._key = key

    set = _method("set", "set", "Replace the elements; the last update of each wins.")
    add = _method("add", "add", "Add every update, in order.")
    subtract = _method("sub", "subtract", "Subtract every update, in order.")
    multiply = mul = _method("mul", "multiply", "Multiply by every update, in order.")
    divide = _method("div", "divide", "Divide once, by the updates' product. Integers give floats.")
    min = _method("min", "min", "Keep the least of each element and its updates.")
    max = _method("max", "max", "Keep the greatest of each element and its updates.")

    def power(self, values: ArrayLike, **options: object) -> NoReturn:
        """Refuse, since no two libraries' `pow` give the same bits."""
        raise TypeError("jax.at: power is not offered; write x ** at(ones)[key].multiply(values)")

    def apply(self, func: object, **options: object) -> NoReturn:
        """Refuse, since a scatter cannot call back into Python."""
        raise TypeError("jax.at: apply is not offered; for unique indices, set func(x[key])")

    def get(
        self,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
        fill_value: ArrayLike = None,
        out_sharding: object = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Read the elements. Out of range they are clamped, or filled under "drop" and "fill"."""
        return _get(self._x, self._key, mode, fill_value, wrap_negative_indices)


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
    `mode="clip"`), and 16-bit floats are rounded at every update. Values of another dtype are
    promoted together with `x`, and the result is cast back once.

    The methods are `set`, `add`, `subtract`, `multiply` or `mul`, `divide`, `min`, `max` and `get`,
    with JAX's keywords. `apply` and `power` are refused. Unless `mode` says otherwise, `get` clamps
    an index that is out of range.

    >>> strew.dialects.jax.at(np.array([10, 11, 12]))[np.array([-1, 5])].set(99)
    array([10, 11, 99])
    """
    return _Indexer(x)
