"""How TensorFlow converts an argument to a tensor."""

import numpy as np

from strew._arrays import NUMPY, adapter_of, as_numpy, dtype_of, is_literal
from strew._dtypes import by_value
from strew._types import Array, ArrayLike, DType
from strew.dialects._casts import cast
from strew.dialects._numbers import kind_code

# The dtypes that a list of each kind converts to, by the start of their names.
_INEXACT = ("float", "bfloat", "complex")
_LISTS_BECOME = {
    "b": ("int32", "int64", "uint64", "float", "complex128"),
    "i": ("int", "uint", *_INEXACT),
    "u": ("int", "uint", *_INEXACT),
    "f": _INEXACT,
    "c": ("complex",),
}


def as_tensor(value: ArrayLike) -> Array:
    """Give Python's floats 32 bits, and its integers too where they fit."""
    if not is_literal(value) or isinstance(value, np.generic):
        return value
    array = as_numpy(value)
    if array.dtype.kind == "f":
        return array.astype(np.float32)
    if array.dtype.kind == "i" and np.array_equal(array, array.astype(np.int32)):
        return array.astype(np.int32)
    return array


def is_tensor(value: ArrayLike) -> bool:
    """Return whether `value` is a framework's array, which TensorFlow would never cast."""
    return adapter_of(value) is not NUMPY


def converted(operator: str, name: str, value: ArrayLike, dtype: DType) -> ArrayLike:
    """Cast a NumPy array freely, a list to no lower kind of number, and a tensor never."""
    own = dtype_of(value)
    if own == dtype:
        return value
    if is_literal(value):
        if np.size(value) == 0 or dtype.name.startswith(_LISTS_BECOME.get(kind_code(own), ())):
            return by_value(value, dtype, f"{operator}: {name}")
    elif not is_tensor(value):
        drops_imaginary = own.kind == "c" and dtype.kind not in "bc"
        return cast(np.real(value) if drops_imaginary else value, dtype, value)
    raise TypeError(f"{operator}: {name} has dtype {own}, but must have {dtype}; cast it")
