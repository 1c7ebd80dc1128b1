"""NumPy keys, reduced to what the C++ key form takes: integer arrays, slices, None, ..., bools."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from strew._arrays import Buffer, adapter_of, dtype_of, is_literal
from strew._core import DeviceArray
from strew._types import ArrayLike, Key, Shape


def _is_mask(part: object) -> bool:
    if isinstance(part, np.ndarray | DeviceArray):
        return part.dtype.kind == "b"
    return hasattr(part, "dtype") and dtype_of(part).kind == "b"


def _axes_named(part: Any) -> int:
    if part is None or part is Ellipsis or isinstance(part, bool):
        return 0
    return int(part.ndim) if _is_mask(part) else 1


def _read_part(part: Any, read_index: Callable[[ArrayLike], Buffer]) -> Any:
    if part is None or part is Ellipsis or isinstance(part, slice | bool):
        return part
    if isinstance(part, np.bool_):
        return bool(part)
    if hasattr(part, "__index__") and not hasattr(part, "dtype"):
        part = operator.index(part)
    buffer = read_index(part)
    return bool(part) if buffer.ndim == 0 and _is_mask(buffer) else buffer


def read_key(
    key: Key, shape: Shape, read_index: Callable[[ArrayLike], Buffer], *, on_host: bool = False
) -> tuple[object, ...]:
    """Return the parts of `key` for an array of `shape`, with coordinates in place of masks.

    If the array is `on_host`, so that C++ can read the masks there, those stay as they are.
    """
    given = key if isinstance(key, tuple) else (key,)
    parts = [_read_part(part, read_index) for part in given]
    if not any(map(_is_mask, parts)):
        return tuple(parts)

    named = sum(map(_axes_named, parts))
    if named > len(shape):
        raise IndexError(f"the key indexes {named} axes, but x has only {len(shape)}")
    result: list[object] = []
    axis = 0
    for original, part in zip(given, parts, strict=True):
        end = axis + (len(shape) - named if part is Ellipsis else _axes_named(part))
        if not _is_mask(part):
            result.append(part)
        elif tuple(part.shape) != tuple(shape[axis:end]):
            raise IndexError(
                f"a mask has shape {part.shape}, but x has {shape[axis:end]} from axis {axis} on"
            )
        elif on_host and isinstance(part, np.ndarray):
            result.append(part)
        elif is_literal(original):
            # As lists, the coordinates too are sent to the device of x.
            result.extend(read_index(places.tolist()) for places in part.nonzero())
        else:
            mask = part if isinstance(part, np.ndarray) else original
            result.extend(map(read_index, adapter_of(mask).nonzero(mask)))
        axis = end
    return tuple(result)
