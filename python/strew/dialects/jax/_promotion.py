"""JAX's type promotion and casts."""

import numpy as np

from strew._arrays import adapter_of, as_numpy, dtype_of, is_literal
from strew._types import Array, ArrayLike, DType
from strew.dialects._casts import cast, full
from strew.dialects._numbers import kind_code

_LEVELS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def _level(dtype: DType) -> int:
    if kind_code(dtype) not in _LEVELS:
        raise TypeError(f"jax.at: {dtype} cannot be promoted; give x and the values one dtype")
    return _LEVELS[kind_code(dtype)]


def _is_weak(values: ArrayLike) -> bool:
    if is_literal(values):
        return not isinstance(values, np.generic)
    return getattr(values, "weak_type", False)


def common_dtype(x: ArrayLike, values: ArrayLike) -> DType:
    """Return the type in which `values` meet `x`.

    Python's scalars and lists are weakly typed: they have a kind, but no width of their own. So are
    the JAX arrays that are made from a scalar, such as `jnp.full(3, 0.1)`.
    """
    dtype, other = dtype_of(x), dtype_of(values)
    if other == dtype:
        return dtype
    weak = _is_weak(values)
    if not weak and getattr(x, "weak_type", False):
        dtype, other, weak = other, dtype, True
    if weak and _level(other) <= _level(dtype):
        return dtype
    if weak and kind_code(dtype) == "f":
        other = np.dtype(np.complex64)
    low, high = sorted((dtype, other), key=_level)
    if _level(low) < _LEVELS["f"] <= _level(high):
        return high
    return np.promote_types(*(np.float32 if t.name == "bfloat16" else t for t in (low, high)))


def quotient_dtype(dtype: DType) -> DType:
    """Return the type of `x / x`."""
    if _level(dtype) >= _LEVELS["f"]:
        return dtype
    return np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)


def cast_back(result: Array, dtype: DType) -> Array:
    """Cast as XLA does: floats saturate an integer, and NaN becomes 0."""
    framework = adapter_of(result).framework(result)
    if not (framework or isinstance(result, np.ndarray)):
        return cast(result, dtype, result)
    if dtype_of(result).kind == "c" and dtype.kind not in "bc":
        result = result.real
    narrow = cast(result, dtype, result)
    if kind_code(dtype_of(result)) != "f" or dtype.kind not in "iu":
        return narrow

    limits, exact = np.iinfo(dtype), cast(result, np.dtype(np.float64), result)
    ends = (exact <= float(limits.min), limits.min), (exact >= float(limits.max), limits.max)
    where = framework.where if framework else np.where
    for beyond, value in (*ends, (exact != exact, 0)):
        narrow = where(beyond, full((), value, dtype, result), narrow)
    return narrow


def cast_fill_value(x: ArrayLike, fill_value: ArrayLike) -> Array | None:
    """Cast a gather's `fill_value` to the dtype of `x`, even where that changes it."""
    if fill_value is None:
        return None
    with np.errstate(all="ignore"):
        return as_numpy(fill_value, "fill_value").astype(dtype_of(x))
