"""The rules for changing a value's type."""

import functools
import importlib
import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from strew._types import DType, NumPyArray

_INDEX = np.dtype(np.int64)
_NUMPY_MAX_RANK = 64
# NumPy reads the arrays of these packages even if they need a gradient, so their adapters check.
_READ_WITHOUT_GRADIENT = {
    "tensorflow": "strew.frameworks.tensorflow._adapter",
    "keras": "strew.frameworks._keras",
}


def dtype_name(dtype: Any) -> str:
    """Return NumPy's name for a dtype of any framework."""
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        return str(getattr(dtype, "name", dtype)).rpartition(".")[2]


def as_dtype(dtype: Any) -> DType:
    """Return NumPy's dtype for one of any framework, or for its name."""
    name = dtype_name(dtype)
    if not hasattr(np, name):
        importlib.import_module("ml_dtypes")  # Teaches NumPy the names of its types.
    return np.dtype(name)


def in_native_order(array: NumPyArray) -> NumPyArray:
    """Return `array`, or a copy of it if its bytes are swapped."""
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


@functools.lru_cache(maxsize=256)
def _category(dtype: DType) -> str:
    """Return "integer" (bool too), "float", "complex" or "other"."""
    if dtype.type.__module__ == "ml_dtypes":
        name = dtype.type.__name__
        return "complex" if "complex" in name else "float" if "float" in name else "integer"
    if dtype.kind in "biu":
        return "integer"
    return {"f": "float", "c": "complex"}.get(dtype.kind, "other")


@functools.lru_cache(maxsize=256)
def is_lossless(source: DType, target: DType) -> bool:
    """Return whether `target` holds every value of `source`.

    This is stricter than NumPy's "safe", which lets int64 become float64.
    """
    if np.can_cast(source, target, "equiv"):
        return True
    origin, goal = _category(source), _category(target)
    if "other" in (origin, goal):
        return source.kind == target.kind in "SU" and source.itemsize <= target.itemsize
    if origin != "integer" and goal not in (origin, "complex"):
        return False
    if source.itemsize <= 2:
        # NumPy's casting table is not reliable for the types of ml_dtypes, so try every value.
        patterns = np.arange(2 if source.kind == "b" else 256**source.itemsize)
        with np.errstate(all="ignore"):
            values = patterns.astype(f"u{source.itemsize}").view(source).astype(np.float64)
            after = values.astype(target).astype(np.complex128)
        return np.array_equal(values, after, equal_nan=True)
    if origin == "integer" and goal != "integer":
        return target.itemsize >= 8 and bool(8 * source.itemsize <= np.finfo(target).nmant + 1)
    return source.itemsize <= target.itemsize and bool(np.can_cast(source, target, "safe"))


def refuse_tangents(values: object, name: str) -> None:
    """Refuse a list of tensors with derivatives, which NumPy would strip without a word."""
    for package, adapter in _READ_WITHOUT_GRADIENT.items():
        if sys.modules.get(package) and isinstance(values, Sequence):
            importlib.import_module(adapter).check_elements(values, name)
    forward_ad = sys.modules.get("torch.autograd.forward_ad")
    if forward_ad is None or forward_ad._current_level < 0:
        return
    if isinstance(values, list | tuple):
        for value in values:
            refuse_tangents(value, name)
    elif hasattr(values, "grad_fn") and forward_ad.unpack_dual(values).tangent is not None:
        raise TypeError(f"{name} is a list of tensors, whose tangents would be lost; stack them")


def refuse_masks(values: object, name: str) -> None:
    """Refuse a masked array, or a list that holds one, whose mask NumPy would drop."""
    # NumPy loads this module on first use, and until then there is no masked array.
    masked_array: Any = getattr(sys.modules.get("numpy.ma"), "MaskedArray", None)
    level: Sequence[Any] = [values] if masked_array else []
    # No array has more axes than this, and a list may hold itself.
    for depth in range(_NUMPY_MAX_RANK + 1):
        classes = set(map(type, level))
        if any(issubclass(cls, masked_array) for cls in classes):
            raise TypeError(
                f"{name} {'holds' if depth else 'is'} a masked array, whose mask would be ignored; "
                "pass its .filled(value) or its .data"
            )
        if not any(issubclass(cls, list | tuple) for cls in classes):
            return
        level = [item for part in level if isinstance(part, list | tuple) for item in part]


def _exact_array(values: object) -> NumPyArray:
    """Return `values` as an array, of objects where NumPy's choice may have rounded an integer."""
    array = np.asarray(values)
    if array.dtype == np.float64 and array.ndim > 0 and (np.abs(array) >= 2.0**53).any():
        return np.array(values, dtype=object)
    return array


def index_by_value(values: object, name: str) -> NumPyArray:
    """Convert a Python index. What is not made of integers is left for the operator to judge."""
    refuse_masks(values, name)
    array = _exact_array(values)
    if array.size == 0:
        return array.astype(_INDEX)
    if array.dtype != object:
        return in_native_order(array)
    for value in array.flat:
        if not isinstance(value, numbers.Number):
            kind = type(value).__name__
            raise TypeError(f"{name} holds a {kind}, but must be of an integer dtype")
    if not all(isinstance(value, numbers.Integral) for value in array.flat):
        return np.asarray(values)
    integers = [int(value) for value in array.flat]
    low, high = min(integers), max(integers)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.array(integers, dtype).reshape(array.shape)
    raise IndexError(f"{name} holds {max(low, high, key=abs)}, which does not fit in int64")


def _refuse_value(value: object, dtype: DType, name: str) -> ValueError:
    return ValueError(f"{name} holds {value}, which does not fit in {dtype}")


def _integer_range(dtype: DType) -> tuple[int, int]:
    if dtype.kind == "b":
        return 0, 1
    # ml_dtypes is slow to import, and whoever has one of its types has done so already.
    limits = sys.modules[dtype.type.__module__].iinfo(dtype)
    return limits.min, limits.max


def _to_integers(array: NumPyArray, dtype: DType, name: str) -> NumPyArray:
    if _category(array.dtype) != "integer":
        with np.errstate(invalid="ignore"):
            fractions = np.asarray(array % 1 != 0)
        if fractions.any():
            raise TypeError(
                f"{name} holds {array[fractions][0]}, but the result has dtype {dtype}; "
                "round it, or work in floats"
            )
    low, high = _integer_range(dtype)
    for value in (int(array.min()), int(array.max())):
        if not low <= value <= high:
            raise _refuse_value(value, dtype, name)
    return array.astype(dtype)


def _saturates(array: NumPyArray, dtype: DType) -> NumPyArray:
    """Mark the finite values that a cast would cut down to the largest number, not round to it."""
    limits = sys.modules[dtype.type.__module__].finfo(dtype)
    half_a_step = 2.0 ** (limits.maxexp - limits.nmant - 2)
    return np.asarray(np.isfinite(array) & (np.abs(array) > float(limits.max) + half_a_step))


def _to_floats(array: NumPyArray, dtype: DType, name: str) -> NumPyArray:
    if array.dtype == object:
        try:
            array = array.astype(np.complex128 if _category(dtype) == "complex" else np.float64)
        except OverflowError:
            raise _refuse_value("an integer", dtype, name) from None
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        # Some 8-bit floats have no infinity, and narrower ones no NaN either.
        overflows = (np.isfinite(array) != np.isfinite(result)) | (
            np.isnan(array) != np.isnan(result)
        )
        if dtype.itemsize == 1:
            overflows |= _saturates(array, dtype)
    if overflows.any():
        raise _refuse_value(array[overflows][0], dtype, name)
    return result


def by_value(values: Any, dtype: DType, name: str) -> NumPyArray:
    """Convert scalars or nested lists. Floats round to `dtype`; any other change is refused."""
    refuse_tangents(values, name)
    refuse_masks(values, name)
    goal = _category(dtype)
    if goal == "other":
        result = np.array(values, dtype)
        if dtype.kind in "SU" and (result != np.array(values, dtype.kind)).any():
            raise _refuse_value("a string", dtype, name)
        if dtype.kind in "Mm":
            times = np.asarray(values)
            times = times.astype(dtype.kind) if times.dtype.kind in "SUO" else times
            if times.dtype.kind == dtype.kind and ((result != times) & ~np.isnat(times)).any():
                raise _refuse_value("a time", dtype, name)
        return result
    array = _exact_array(values)
    if array.size == 0:
        return np.empty(array.shape, dtype)
    if array.dtype == object:
        are_numbers = all(isinstance(value, numbers.Number) for value in array.flat)
    else:
        are_numbers = _category(array.dtype) != "other"
    if not are_numbers:
        raise TypeError(f"{name} must hold numbers, since the result has dtype {dtype}")
    if _category(array.dtype) == "complex" and goal != "complex":
        raise TypeError(
            f"{name} is complex, but the result has dtype {dtype}; work in a complex type"
        )
    return (_to_integers if goal == "integer" else _to_floats)(array, dtype, name)
