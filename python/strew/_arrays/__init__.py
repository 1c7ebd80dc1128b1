"""Arrays of any framework. Each has an `ArrayAdapter`, loaded when its first array is seen."""

import functools
import importlib
from typing import Any

import numpy as np

from strew._arrays.adapter import ArrayAdapter, Buffer, Workspace
from strew._arrays.numpy import NUMPY
from strew._arrays.plan import PLAN, refuse_plan
from strew._core import Plan
from strew._types import Array, ArrayLike, DType, NumPyArray, Shape

__all__ = [
    "NUMPY",
    "ArrayAdapter",
    "Buffer",
    "adapter_of",
    "as_numpy",
    "astype",
    "dtype_of",
    "from_numpy",
    "is_literal",
    "lend_workspace",
    "shape_of",
]

# The module of each framework's adapter, by the package and name of its arrays' base class.
_TENSORFLOW = "frameworks.tensorflow._adapter"
_JAX = "frameworks.jax._adapter"
_DASK = "frameworks.dask._adapter"
_MODULES = {
    ("torch", "Tensor"): "frameworks.torch._adapter",
    ("jax", "Array"): _JAX,
    ("jax", "Tracer"): _JAX,
    ("jax", "Ref"): _JAX,
    ("jax", "PRNGKeyArray"): _JAX,
    ("jaxlib", "ArrayImpl"): _JAX,
    ("dask", "Array"): _DASK,
    ("dask", "Series"): _DASK,
    ("dask", "DataFrame"): _DASK,
    ("cupy", "ndarray"): "_arrays.cupy",
    ("tensorflow", "Tensor"): _TENSORFLOW,
    ("tensorflow", "Variable"): _TENSORFLOW,
    ("keras", "Variable"): "frameworks._keras",
}
_LITERALS = (int, float, list, tuple, complex, range, np.generic, str, bytes)


@functools.lru_cache(maxsize=256)
def _adapter_of_type(cls: type) -> ArrayAdapter:
    if cls is Plan:
        return PLAN
    keys = ((base.__module__.partition(".")[0], base.__name__) for base in cls.__mro__)
    module = next((_MODULES[key] for key in keys if key in _MODULES), None)
    # On TensorFlow, Keras's variables derive from none of its classes, but follow its protocol.
    if hasattr(cls, "__tf_tensor__"):
        module = _TENSORFLOW
    if module is None:
        if issubclass(cls, (np.ndarray, *_LITERALS)) or not hasattr(cls, "__dlpack__"):
            return NUMPY
        module = "_arrays.dlpack"
    adapter: ArrayAdapter = importlib.import_module(f"strew.{module}").ADAPTER
    return adapter


def adapter_of(array: object) -> ArrayAdapter:
    """Return the adapter for `array`. Scalars and lists count as NumPy's."""
    return NUMPY if type(array) is np.ndarray else _adapter_of_type(type(array))  # type: ignore[arg-type]


def is_literal(value: object) -> bool:
    """Return whether `value` is a scalar or a list, which converts by value, and not an array."""
    return isinstance(value, _LITERALS) or (
        not hasattr(value, "__len__")
        and not hasattr(value, "__array__")
        and adapter_of(value) is NUMPY
    )


def shape_of(array: ArrayLike) -> Shape:
    """Return the shape of an array of any kind."""
    return adapter_of(array).shape(array)


def dtype_of(array: ArrayLike) -> DType:
    """Return the NumPy dtype of an array of any kind."""
    return adapter_of(array).dtype(array)


def as_numpy(array: ArrayLike, name: str = "an argument") -> NumPyArray:
    """Return a NumPy view of an array on the CPU, for reading. One on a GPU is refused."""
    buffer = adapter_of(array).as_buffer(array, name)
    if isinstance(buffer, Plan):
        refuse_plan()
    if not isinstance(buffer, np.ndarray):
        raise ValueError(f"{name} is on a GPU, but this call runs only on the CPU")
    return buffer


def from_numpy(values: NumPyArray, like: ArrayLike) -> Array:
    """Return `values` as an array of the kind of `like`, on its device. They may share memory."""
    return adapter_of(like).from_numpy(values, like)


def lend_workspace(like: ArrayLike, size: int) -> Workspace | None:
    """Borrow GPU memory from the framework of an array, or of the first of a tuple of them."""
    array = like[0] if isinstance(like, tuple) else like
    return adapter_of(array).workspace(array, size)


def astype(array: ArrayLike, dtype: Any) -> Array:
    """Cast to a NumPy dtype by the array's own rules, on its device. May return `array` itself."""
    return adapter_of(array).astype(array, np.dtype(dtype))
