"""PyTorch's scatters and gathers, by the rules of its CPU kernels.

A method such as `x.scatter_add_(dim, index, src)` is spelled `scatter_add_(x, dim, index, src)`.
Indices are int64 or int32, and only `index_put` takes negative ones. Arrays must have one dtype,
unless `torch.autocast` promotes them, and none may share memory with the one that is written.
Unlike the original, a refused call writes nothing, and duplicates are taken in order at any thread
count.

Autocast promotes a call without `out` where PyTorch's does: `index_copy` on the CPU, and
`scatter_add` and `index_put` on CUDA.
"""

import functools
from collections.abc import Callable, Sequence
from typing import ParamSpec

import numpy as np

from strew import _core
from strew._arrays import adapter_of, as_numpy, astype, dtype_of, is_literal, shape_of
from strew._dispatch.call import call
from strew._dispatch.operands import Named
from strew._dispatch.shortcut import entry
from strew._types import Array, ArrayLike, NumPyArray

__all__ = [
    "gather",
    "index_add",
    "index_add_",
    "index_copy",
    "index_copy_",
    "index_put",
    "index_put_",
    "index_reduce",
    "index_reduce_",
    "index_select",
    "scatter",
    "scatter_",
    "scatter_add",
    "scatter_add_",
    "scatter_reduce",
    "scatter_reduce_",
]


_Arguments = ParamSpec("_Arguments")


def _resizing_out(function: Callable[_Arguments, Array]) -> Callable[_Arguments, Array]:
    """Let `out` be a tensor with no elements, which PyTorch gives the shape of the result."""

    @functools.wraps(function)
    def wrapper(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Array:
        out: Array = options.get("out")
        if not hasattr(out, "resize_") or 0 not in shape_of(out):
            return function(*arguments, **options)
        options["out"] = None
        result = function(*arguments, **options)
        if dtype_of(result) != dtype_of(out):
            raise ValueError(
                f"torch.{function.__name__.lstrip('_')}: out has dtype {dtype_of(out)}, "
                f"but the result has {dtype_of(result)}"
            )
        return call("at", out.resize_(result.shape), (), result, "set", out)

    return wrapper


def _like(input: ArrayLike, source: ArrayLike, name: str) -> ArrayLike:
    """Return `source`, which PyTorch never converts, even where no value would change."""
    if getattr(source, "dtype", None) is getattr(input, "dtype", None) or is_literal(source):
        return source
    if dtype_of(source) != dtype_of(input):
        raise TypeError(
            f"{name}: the source has dtype {dtype_of(source)}, but input has {dtype_of(input)}; "
            "cast one to the other"
        )
    return source


def _autocast(operator: str, input: ArrayLike, source: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
    """Promote mixed floats where `torch.autocast` would. It leaves calls with an `out` alone."""
    own = adapter_of(input)
    return own.autocast(operator, input, source) if own is adapter_of(source) else (input, source)


def _number(value: ArrayLike, name: str) -> NumPyArray:
    number = as_numpy(value, name)
    if number.ndim == 0 and number.dtype.kind not in "OSU":
        return number
    raise TypeError(f"{name} is {value!r}, but must be a number of at most 64 bits")


def _element(number: NumPyArray, like: ArrayLike) -> NumPyArray:
    """Convert a number to the dtype of `like`, by PyTorch's rules."""
    element = np.empty((), dtype_of(like))
    _core.torch_to_element(element, number)
    return element


@entry
@_resizing_out
def scatter(
    input: ArrayLike,
    dim: int,
    index: ArrayLike,
    src: ArrayLike = None,
    *,
    value: complex | None = None,
    reduce: str | None = None,
    out: Array | None = None,
) -> Array:
    """Write `src[p]` to the element at p, with `index[p]` as its coordinate on `dim`.

    `src` may be larger than `index`, or a number, which may also be passed as `value`. `reduce` may
    be "add" or "multiply".

    >>> strew.dialects.torch.scatter(np.zeros((2, 2), int), 1, [[1], [0]], [[5, 6], [7, 8]])
    array([[0, 5],
           [7, 0]])
    >>> strew.dialects.torch.scatter(np.array([10, 11]), 0, [1, 1], 2.9, reduce="add")
    array([10, 15])
    """
    if (src is None) == (value is None):
        raise TypeError("torch.scatter: pass either src or value")
    if reduce == "":
        raise ValueError('torch.scatter: reduce is empty, but must be "add" or "multiply"')
    if value is None and not isinstance(src, int | float | complex | np.generic):
        src = _like(input, src, "torch.scatter")
        return call("torch.scatter", input, index, src, None, out, dim, mode=reduce)
    with Named("torch.scatter.value") as name:
        number = _number(src if value is None else value, "value")
        element = np.zeros((), dtype_of(input)) if 0 in shape_of(index) else _element(number, input)
    return call(name, input, index, element[()], None, out, dim, mode=reduce)


@entry
def scatter_(
    input: Array,
    dim: int,
    index: ArrayLike,
    src: ArrayLike = None,
    *,
    value: complex | None = None,
    reduce: str | None = None,
) -> Array:
    """Do `scatter` in place, and return `input`."""
    return scatter(input, dim, index, src, value=value, reduce=reduce, out=input)


@_resizing_out
def _scatter_add(
    input: ArrayLike, dim: int, index: ArrayLike, src: ArrayLike, *, out: Array | None
) -> Array:
    name = "torch.scatter_add"
    return call(name, input, index, _like(input, src, name), None, out, dim)


@entry
def scatter_add(
    input: ArrayLike, dim: int, index: ArrayLike, src: ArrayLike, *, out: Array | None = None
) -> Array:
    """Add where `scatter` writes. 16-bit floats are summed in float32 and rounded once.

    >>> strew.dialects.torch.scatter_add(np.array([10, 11, 12]), 0, [1, 1], [1, 2])
    array([10, 14, 12])
    """
    if out is None:
        input, src = _autocast("scatter_add", input, src)
    return _scatter_add(input, dim, index, src, out=out)


@entry
def scatter_add_(input: Array, dim: int, index: ArrayLike, src: ArrayLike) -> Array:
    """Do `scatter_add` in place, and return `input`."""
    return scatter_add(input, dim, index, src, out=input)


@entry
@_resizing_out
def scatter_reduce(
    input: ArrayLike,
    dim: int,
    index: ArrayLike,
    src: ArrayLike,
    reduce: str,
    *,
    include_self: bool = True,
    out: Array | None = None,
) -> Array:
    """Reduce where `scatter` writes, by "sum", "prod", "mean", "amax" or "amin".

    16-bit floats accumulate in float32. A mean rounds its sum before it divides; integers floor.

    >>> x = np.array([10, 11, 12])
    >>> strew.dialects.torch.scatter_reduce(x, 0, [1, 1], [1, 2], "amax", include_self=False)
    array([10,  2, 12])
    """
    name = "torch.scatter_reduce"
    src = _like(input, src, name)
    return call(name, input, index, src, None, out, dim, include_self=include_self, mode=reduce)


@entry
def scatter_reduce_(
    input: Array,
    dim: int,
    index: ArrayLike,
    src: ArrayLike,
    reduce: str,
    *,
    include_self: bool = True,
) -> Array:
    """Do `scatter_reduce` in place, and return `input`."""
    return scatter_reduce(input, dim, index, src, reduce, include_self=include_self, out=input)


@entry
@_resizing_out
def index_add(
    input: ArrayLike,
    dim: int,
    index: ArrayLike,
    source: ArrayLike,
    *,
    alpha: complex = 1,
    out: Array | None = None,
) -> Array:
    """Add `alpha` times slice i of `source` to slice `index[i]` along `dim`.

    16-bit floats are rounded at every update, unless `input` has two axes or more, `dim` is its
    first or last, `index` is int64 and `alpha` is 1. Each product is rounded before it is added.

    >>> strew.dialects.torch.index_add(np.array([10, 11, 12]), 0, [2, 2], [1, 2], alpha=-2)
    array([10, 11,  6])
    """
    name = "torch.index_add"
    source = _like(input, source, name)
    if type(alpha) is not int or alpha != 1:
        with Named(name):
            if (number := _number(alpha, "alpha")) != 1:
                scale = _element(number, input).tobytes()
                return call(name, input, index, source, None, out, dim, mode="scaled", scale=scale)
    return call(name, input, index, source, None, out, dim)


@entry
def index_add_(
    input: Array, dim: int, index: ArrayLike, source: ArrayLike, *, alpha: complex = 1
) -> Array:
    """Do `index_add` in place, and return `input`."""
    return index_add(input, dim, index, source, alpha=alpha, out=input)


@_resizing_out
def _index_copy(
    input: ArrayLike, dim: int, index: ArrayLike, source: ArrayLike, *, out: Array | None
) -> Array:
    name = "torch.index_copy"
    return call(name, input, index, _like(input, source, name), None, out, dim)


@entry
def index_copy(
    input: ArrayLike, dim: int, index: ArrayLike, source: ArrayLike, *, out: Array | None = None
) -> Array:
    """Write slice i of `source` to slice `index[i]` along `dim`. `index` must be int64.

    >>> strew.dialects.torch.index_copy(np.array([10, 11, 12]), 0, [2, 2], [1, 2])
    array([10, 11,  2])
    """
    if out is None:
        input, source = _autocast("index_copy", input, source)
    return _index_copy(input, dim, index, source, out=out)


@entry
def index_copy_(input: Array, dim: int, index: ArrayLike, source: ArrayLike) -> Array:
    """Do `index_copy` in place, and return `input`."""
    return index_copy(input, dim, index, source, out=input)


@entry
@_resizing_out
def index_reduce(
    input: ArrayLike,
    dim: int,
    index: ArrayLike,
    source: ArrayLike,
    reduce: str,
    *,
    include_self: bool = True,
    out: Array | None = None,
) -> Array:
    """Reduce where `index_copy` writes, by "prod", "mean", "amax" or "amin", rounding each time.

    >>> strew.dialects.torch.index_reduce(np.array([10, 11, 12]), 0, [2, 2], [1, 2], "mean")
    array([10, 11,  5])
    """
    name = "torch.index_reduce"
    source = _like(input, source, name)
    return call(name, input, index, source, None, out, dim, include_self=include_self, mode=reduce)


@entry
def index_reduce_(
    input: Array,
    dim: int,
    index: ArrayLike,
    source: ArrayLike,
    reduce: str,
    *,
    include_self: bool = True,
) -> Array:
    """Do `index_reduce` in place, and return `input`."""
    return index_reduce(input, dim, index, source, reduce, include_self=include_self, out=input)


def _has_dtype(array: ArrayLike, name: str) -> bool:
    return hasattr(array, "dtype") and dtype_of(array).name == name


def _fills_a_mask(indices: Sequence[ArrayLike], values: ArrayLike) -> bool:
    """Return whether PyTorch would hand an `index_put` that overwrites to its `masked_fill`."""
    if len(indices) != 1 or not (_has_dtype(indices[0], "bool") or _has_dtype(indices[0], "uint8")):
        return False
    if is_literal(values) or adapter_of(values).framework(values):
        return False
    buffer = adapter_of(values).as_buffer(values, "values")
    return isinstance(buffer, np.ndarray) and buffer.size == 1


def _index_put(
    input: ArrayLike,
    indices: Sequence[ArrayLike],
    values: ArrayLike,
    accumulate: bool,
    out: Array | None,
) -> Array:
    name = "torch.index_put"
    if not isinstance(indices, tuple | list):
        raise TypeError(f"{name}: indices must be a tuple of arrays, not {type(indices).__name__}")
    if not accumulate and _fills_a_mask(indices, values):
        if _has_dtype(indices[0], "uint8"):
            raise TypeError(f"{name}: a mask that takes one value must be bool, not uint8")
        with Named(name):
            values = _element(as_numpy(values).reshape(()), input)[()]
    key = tuple(astype(index, bool) if _has_dtype(index, "uint8") else index for index in indices)
    mode = "accumulate" if accumulate else None
    return call(name, input, key, _like(input, values, name), None, out, mode=mode)


@entry
def index_put(
    input: ArrayLike, indices: Sequence[ArrayLike], values: ArrayLike, accumulate: bool = False
) -> Array:
    """Return `input` after `input[indices] = values`, or after adding each value with a rounding.

    `indices` holds integer arrays, whose negative entries count from the end, and masks.

    >>> strew.dialects.torch.index_put(np.zeros((2, 2), int), ([0, 0], [-1, 1]), 3, accumulate=True)
    array([[0, 6],
           [0, 0]])
    """
    input, values = _autocast("index_put", input, values)
    return _index_put(input, indices, values, accumulate, None)


@entry
def index_put_(
    input: Array, indices: Sequence[ArrayLike], values: ArrayLike, accumulate: bool = False
) -> Array:
    """Do `index_put` in place, and return `input`."""
    return _index_put(input, indices, values, accumulate, input)


@entry
@_resizing_out
def gather(
    input: ArrayLike,
    dim: int,
    index: ArrayLike,
    *,
    sparse_grad: bool = False,
    out: Array | None = None,
) -> Array:
    """Read what `scatter` writes, in the shape of `index`. `sparse_grad` has no effect.

    >>> strew.dialects.torch.gather(np.array([[1, 2], [3, 4]]), 1, [[1], [0]])
    array([[2],
           [3]])
    """
    return call("torch.gather", input, index, None, None, out, dim)


@entry
@_resizing_out
def index_select(
    input: ArrayLike, dim: int, index: ArrayLike, *, out: Array | None = None
) -> Array:
    """Read the slices along `dim` that the 0-d or 1-D `index` names.

    >>> strew.dialects.torch.index_select(np.array([10, 11, 12]), 0, [2, 0, 2])
    array([12, 10, 12])
    """
    return call("torch.index_select", input, index, None, None, out, dim)
