"""Python numbers that `torch.compile` has made symbolic, because they change between calls."""

from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from strew._types import Array

# Up to here float32 holds every integer, so a cast to any float type rounds at most once.
_LARGEST_EXACT = 2**24
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def has_symbols(value: object) -> bool:
    """Return whether `value` is a symbolic integer, or a nested list or tuple with one."""
    return torch.SymInt in map(type, tree_leaves(value))


def specialize(value: Any) -> Any:
    """Replace symbolic integers by their present values. Other values will need a new graph."""
    if type(value) in (list, tuple):
        return type(value)(map(specialize, value))
    # One that depends on data has no value yet.
    return int(value) if isinstance(value, torch.SymInt) and value.node.hint is not None else value


def _converts_exactly(number: object, dtype: torch.dtype) -> bool:
    """Return whether a cast does what conversion by value would. A symbol gets a guard for that."""
    if isinstance(number, torch.SymInt) and dtype is torch.int64:
        return True
    if type(number) not in (int, torch.SymInt) or dtype not in _FLOATS + _INTEGERS:
        return False
    if dtype in _FLOATS:
        high = int(min(_LARGEST_EXACT, torch.finfo(dtype).max))
        return -high <= number <= high  # type: ignore[operator]
    return bool(torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max)


def as_tensor(value: Any, dtype: torch.dtype, device: torch.device) -> Array:
    """Return nested lists of integers as a tensor, or else specialized."""
    numbers = np.array(value, object)
    if not all(_converts_exactly(number, dtype) for number in numbers.flat):
        return specialize(value)
    elements = [torch.full((), n, dtype=torch.int64, device=device) for n in numbers.flat]
    return (torch.stack(elements).reshape(numbers.shape) if numbers.ndim else elements[0]).to(dtype)
