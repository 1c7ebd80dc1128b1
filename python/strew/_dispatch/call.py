"""The one way from Python to an operator."""

from collections.abc import Iterable
from typing import Any

from strew._dispatch.shortcut import declare
from strew._types import Accumulator, Array, ArrayLike


@declare(None)
def call(
    name: str,
    x: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike = None,
    op: str | None = None,
    out: Array | None = None,
    axis: int = 0,
    negative: str | None = None,
    bounds: str | None = None,
    threads: int | None = None,
    backend: str | None = None,
    accumulator: Accumulator | None = None,
    include_self: bool = True,
    nan: str | None = None,
    fill_value: ArrayLike = None,
    dims: tuple[Any, ...] | None = None,
    slice_sizes: Iterable[int] | None = None,
    batch_dims: int | None = None,
    mode: str | None = None,
    *,
    size: int | Iterable[int] | None = None,
    dtype: Any = None,
    eps: float | None = None,
    bucket_size: int | None = None,
    min_size: int | None = None,
    scale: bytes | None = None,
    cache_scale: ArrayLike = None,
    zero_point: ArrayLike = None,
    like: ArrayLike = None,
    widen: bool = True,
    with_positions: bool = False,
) -> Array:
    """Run the operator `name` on arrays of any kind, or hand it to the framework that traces them.

    Most arguments are the fields of a `Request`, in `include/strew/request.hpp`. An operator that
    reduces segments takes None for `x`, and then the number of segments or the result's shape as
    `size`. One that reads `x` takes as `updates` what its result holds beforehand, if anything.

    The results have the kind and the device of `like`, by default of the data. Without `widen`, an
    array of updates must have the very dtype of `x`, as some dialects demand. `with_positions` asks
    for a pair of results, where the operator has one.
    """
