"""Arrays of JAX's random keys. To strew, a key is an opaque record of 32-bit words."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from strew._types import Array, DType, NumPyArray

_KEY_TYPES: dict[DType, Any] = {}


def holds_keys(array: Array) -> bool:
    """Return whether the elements of a JAX array are random keys."""
    dtype = array.dtype
    return not isinstance(dtype, np.dtype) and jnp.issubdtype(dtype, jax.dtypes.prng_key)


@functools.cache
def record_dtype(key_type: Any) -> DType:
    """Return the NumPy dtype that stands for a type of key. Its one field has that type's name."""
    words = jax.eval_shape(jax.random.key_data, jax.ShapeDtypeStruct((), key_type))
    dtype = np.dtype([(str(key_type), words.dtype, words.shape)])
    _KEY_TYPES[dtype] = key_type
    return dtype


def is_record_dtype(dtype: DType) -> bool:
    """Return whether `dtype` came from `record_dtype`."""
    return dtype in _KEY_TYPES


def as_records(keys: Array) -> NumPyArray:
    """Return known keys in NumPy."""
    with jax.ensure_compile_time_eval():
        words = np.ascontiguousarray(jax.random.key_data(keys))
    return words.view(record_dtype(keys.dtype)).reshape(keys.shape)


def words_of(keys: Array) -> list[Array]:
    """Return the array of each key's first word, that of its second, and so on."""
    return list(jnp.unstack(jax.random.key_data(keys).reshape(*keys.shape, _length(keys)), axis=-1))


def from_words(words: Sequence[Array], dtype: DType) -> Array:
    """Undo `words_of`, for keys whose `record_dtype` is `dtype`."""
    data = jnp.stack(words, -1).reshape(*words[0].shape, *dtype[0].shape)
    return jax.random.wrap_key_data(data, impl=jax.random.key_impl(jnp.zeros(0, _KEY_TYPES[dtype])))


def _length(keys: Array) -> int:
    return record_dtype(keys.dtype).itemsize // 4
