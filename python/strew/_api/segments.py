"""Reductions over the slices that share an id."""

from typing import Any

import numpy as np

from strew import _core
from strew._dispatch import traced_segments as traced
from strew._dispatch.shortcut import entry
from strew._dispatch.steps import Steps
from strew._dispatch.trace import trace_of
from strew._types import Accumulator, Array, ArrayLike, Backend, Bounds, Nan, Negative, Op

_POSITION = np.dtype(np.int64)


def _count_in(steps: Steps, out: Array | None, num_segments: int | None) -> int | None:
    if num_segments is None and out is not None:
        return next(iter(steps.given().shape), None)
    return num_segments


@entry
def segment_reduce(
    data: ArrayLike,
    ids: ArrayLike,
    op: Op,
    *,
    num_segments: int | None = None,
    dtype: Any = None,
    fill_value: ArrayLike = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Fold the slices of `data` that share an id, in order.

    Args:
        data: An array of any kind, whose shape begins with that of `ids`.
        ids: Integers in any order, in an array of any rank, or a `plan` of them.
        op: "add", "mul", "min", "max", "mean", or "set" for each segment's last slice.
        num_segments: By default the length of `out`, a plan's size, or the largest id plus 1.
        dtype: That of the result, to which `data` is converted. By default that of `out`, or else
            as in `np.sum`, `np.prod` and `np.mean`: bools and integers give 64-bit integers, and
            float64 for "mean". Floats are not converted to integers, and an `out` too narrow for
            the data is refused unless `dtype` names it.
        fill_value: What an empty segment gives: 0 by default, but 1 for "mul".
        out: Where the result goes. What it held takes no part.
        negative: As in `scatter`, but "out_of_range" by default. Pass "drop" for padding.
        bounds: As in `scatter`.
        accumulator: As in `scatter`.
        nan: As in `scatter`. Under "skip", a segment of NaNs alone is empty.
        threads: As in `scatter`.
        backend: As in `scatter`.

    Returns:
        `out`, or a new array of the kind of `data`, with one slice per segment.

    Examples:
        >>> strew.segment_reduce(np.array([1, 2, 4, 8]), [2, 0, 2, 2], "add")
        array([ 2,  0, 13])
        >>> strew.segment_reduce([1.0, 2.0, 4.0], [0, -1, 0], "mean", negative="drop")
        array([2.5])
        >>> strew.segment_reduce(np.uint8([200, 100]), [0, 0], "add")
        array([300], dtype=uint64)
    """
    if trace := trace_of("segment_reduce", data, ids, out):
        return traced.segment_reduce(
            trace, data, ids, op, num_segments, dtype, fill_value, out, negative=negative,
            bounds=bounds, accumulator=accumulator, nan=nan, threads=threads, backend=backend,
        )  # fmt: skip
    with Steps("segment_reduce", data, "data", out) as steps:
        dtype = steps.result_type(op, dtype)
        settings = steps.settings(
            negative=negative, bounds=bounds, accumulator=accumulator, nan=nan,
            fill_value=fill_value, dtype=dtype, threads=threads, backend=backend,
        )  # fmt: skip
        index = steps.index(ids)
        count = _count_in(steps, out, num_segments)
        shape = _core.segment_shape("segment_reduce", steps.data, index, count, settings)
        result = steps.output(shape, dtype)
        _core.segment_reduce(result, steps.data, index, op, settings)
        return steps.finish(result)


def _find_extreme(
    name: str, data: ArrayLike, ids: ArrayLike, count: int | None, out: Array | None, **options: Any
) -> Array:
    if trace := trace_of(name, data, ids, out):
        return traced.within_segments(trace, data, ids, count, out, **options)
    with Steps(name, data, "data", out) as steps:
        settings = steps.settings(**options)
        index = steps.index(ids)
        shape = _core.segment_shape(name, steps.data, index, _count_in(steps, out, count), settings)
        result = steps.output(shape, _POSITION)
        _core.segment_arg(result, steps.data, index, name == "segment_argmax", settings)
        return steps.finish(result)


@entry
def segment_argmax(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    num_segments: int | None = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Return where each segment first has its maximum, or -1 if it is empty.

    The positions are int64, and count through `ids` in row-major order. The maximum is that of
    `segment_reduce`, whose arguments these are: a NaN wins unless `nan="skip"`, and +0 beats -0.

    >>> strew.segment_argmax([3, 8, 5, 8], [0, 0, 2, 0])
    array([ 1, -1,  2])
    """
    return _find_extreme(
        "segment_argmax", data, ids, num_segments, out,
        negative=negative, bounds=bounds, nan=nan, threads=threads, backend=backend,
    )  # fmt: skip


@entry
def segment_argmin(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    num_segments: int | None = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Return where each segment first has its minimum, or -1 if it is empty. See `segment_argmax`.

    >>> strew.segment_argmin([3, 8, 5, 3], [0, 0, 2, 0])
    array([ 0, -1,  2])
    """
    return _find_extreme(
        "segment_argmin", data, ids, num_segments, out,
        negative=negative, bounds=bounds, nan=nan, threads=threads, backend=backend,
    )  # fmt: skip


def _normalize(
    name: str, data: ArrayLike, ids: ArrayLike, count: int | None, out: Array | None, **options: Any
) -> Array:
    if trace := trace_of(name, data, ids, out):
        return traced.within_segments(trace, data, ids, count, out, **options)
    with Steps(name, data, "data", out) as steps:
        settings = steps.settings(**options)
        result = steps.output(steps.data.shape)
        log = name == "segment_log_softmax"
        _core.segment_softmax(result, steps.data, steps.index(ids), count, log, settings)
        return steps.finish(result)


@entry
def segment_softmax(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    num_segments: int | None = None,
    fill_value: ArrayLike = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Return the softmax of the floats in `data` within each segment, in the shape of `data`.

    By default each sum is held in float64, and the bits are the same on every machine.
    A segment that holds a NaN or +inf, or only -inf, is NaN throughout. A skipped id takes no part
    and gives `fill_value`, 0 by default. The other arguments are those of `segment_reduce`.

    >>> strew.segment_softmax([1.0, 7.0, 1.0, -np.inf], [0, 1, 0, 0])
    array([0.5, 1. , 0.5, 0. ])
    """
    return _normalize(
        "segment_softmax", data, ids, num_segments, out, negative=negative, bounds=bounds,
        accumulator=accumulator, fill_value=fill_value, threads=threads, backend=backend,
    )  # fmt: skip


@entry
def segment_log_softmax(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    num_segments: int | None = None,
    fill_value: ArrayLike = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Return the logarithm of `segment_softmax`, without its underflow.

    A skipped id gives `fill_value`, -inf by default.

    >>> strew.segment_log_softmax([0.0, -1000.0, 5.0], [0, 0, -1], negative="drop")
    array([    0., -1000.,   -inf])
    """
    return _normalize(
        "segment_log_softmax", data, ids, num_segments, out, negative=negative, bounds=bounds,
        accumulator=accumulator, fill_value=fill_value, threads=threads, backend=backend,
    )  # fmt: skip


@entry
def coalesce(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    num_segments: int | None = None,
    dtype: Any = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    threads: int | None = None,
    backend: Backend | None = None,
) -> tuple[Array, Array]:
    """Return the distinct ids in ascending order, and the sum of each one's slices of `data`.

    This is `segment_reduce` with "add", less the empty segments, so ids of any size cost the same.
    Both results are of the kind of `data`; the first has the dtype of `ids`, and `dtype` is that
    of the second, as in `segment_reduce`.

    >>> strew.coalesce(np.array([1, 2, 4]), [10**12, 7, 10**12])
    (array([            7, 1000000000000]), array([2, 5]))
    """
    if trace := trace_of("coalesce", data, ids):
        return traced.coalesce(
            trace, data, ids, num_segments, dtype, negative=negative, bounds=bounds,
            accumulator=accumulator, threads=threads, backend=backend,
        )  # fmt: skip
    with Steps("coalesce", data, "data", None) as steps:
        settings = steps.settings(
            negative=negative, bounds=bounds, accumulator=accumulator,
            threads=threads, backend=backend,
        )  # fmt: skip
        index = steps.index(ids)
        unique = _core.UniqueIds(index, num_segments, settings)
        sums = steps.output(unique.sums_shape(steps.data), steps.result_type("add", dtype))
        distinct, second = steps.further(sums.shape[:1], index.dtype)
        unique.coalesce(distinct, sums, steps.data, settings)
        return second.finish(distinct), steps.finish(sums)
