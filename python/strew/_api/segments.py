"""Reductions over the slices that share an id."""

from collections.abc import Sequence
from typing import Any

from strew._dispatch.call import call
from strew._dispatch.operands import find_slots
from strew._dispatch.shortcut import declare, entry
from strew._dispatch.trace import trace_of
from strew._operation import Operation
from strew._types import Accumulator, Array, ArrayLike, Backend, Bounds, Nan, Negative, SegmentOp


@declare("segment_reduce", data="updates", ids="indices", num_segments="size")
def segment_reduce(
    data: ArrayLike,
    ids: ArrayLike,
    op: SegmentOp | Sequence[SegmentOp],
    *,
    axis: int = 0,
    num_segments: int | None = None,
    dtype: Any = None,
    ddof: int = 0,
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

    The slices with one id are a *segment*, and the result has one slice for each segment.

    Args:
        data: An array of any kind, whose shape, from `axis` on, begins with that of `ids`.
        ids: Integers in any order, in an array of any rank, or a `plan` of them.
        op: "add" or "sum", "mul" or "prod", "min", "max", "mean", "var", "std", "logsumexp",
            "count", "first", "last" or "set", "argmin", "argmax", "and", "or" or "xor". A tuple of
            ops shares one grouping, and `dtype`, `fill_value` and `out` may then be tuples too.
            A single `dtype` or `fill_value` leaves out the counts and positions among them, and
            None in `out` asks for a new array. If one op is refused, no result is written.
        axis: Where the axes of `ids` begin in `data`. The segments replace those axes.
        num_segments: By default the length of `out`, a plan's size, or the largest id plus 1,
            which may cost one more pass over the ids.
        dtype: The result's, to which `data` is converted. By default that of `out`, or else
            as in `np.sum`, `np.prod` and `np.mean`: bools and integers give 64-bit integers, and
            float64 for "mean", "var", "std" and "logsumexp". Floats are not converted to integers,
            and an `out` too narrow for the data is refused unless `dtype` names it. Counts and
            positions are always int64. PyTorch gets signed sums, and JAX without x64 gets 32 bits.
        ddof: "var" and "std" divide by the number of values less this, and give NaN if that is not
            positive.
        fill_value: What an empty segment gives: 0 by default, but 1 for "mul", all bits set for
            "and", -inf for "logsumexp", -1 for a position and NaT for a time.
        out: Where the result goes. What it held takes no part.
        negative: As in `scatter`, but "out_of_range" by default. Pass "drop" for padding.
        bounds: As in `scatter`.
        accumulator: As in `scatter`.
        nan: As in `scatter`. Under "skip", a segment of NaNs alone is empty.
        threads: As in `scatter`.
        backend: As in `scatter`.

    Returns:
        `out`, or a new array of the kind of `data`, with one slice per segment. For a tuple of ops,
        a tuple of them, each with the bits of its own call.

    Examples:
        >>> strew.segment_reduce(np.array([1, 2, 4, 8]), [2, 0, 2, 2], "add")
        array([ 2,  0, 13])
        >>> strew.segment_reduce([1.0, 2.0, 4.0], [0, -1, 0], "mean", negative="drop")
        array([2.5])
        >>> strew.segment_reduce(np.uint8([200, 100]), [0, 0], "add")
        array([300], dtype=uint64)
        >>> strew.segment_reduce([1, 5, 3], [0, 1, 0], ("count", "mean", "std"))
        (array([2, 1]), array([2., 5.]), array([1., 0.]))

    The ops that `scatter` has follow its rules. The others are:

    - "first" and "last" give that slice, and take any type.
    - "count" gives the number of values that take part.
    - "argmin" and "argmax" give what `segment_argmin` and `segment_argmax` do.
    - "var" is the sum of the squared deviations from the mean, over the count less `ddof`, and
      "std" is its root. A second pass takes the deviations and corrects for the rounding of the
      mean, so a large offset costs no accuracy. An infinite value gives NaN.
    - "logsumexp" subtracts the maximum first. It is -inf if all values are, and NaN and +inf
      propagate.

    "var", "std" and "logsumexp" take real numbers, work in float64 and round once; they refuse any
    other `accumulator`.

    On the CPU, the temporary memory of a segment function does not grow with the width of `data`.
    There are exceptions, in which a softmax, a position or a statistic takes up to 16 bytes for
    each element of `data`, and a converted copy:

    - Complex numbers, exact sums, 16-bit running values, and times under `nan="skip"`.
    - 2^32 ids or more, or ids that differ along a batch axis.
    - Ids of several axes along which they or the data are not evenly strided, as after a transpose.
      Make both contiguous.
    - More than 64 segments for each id, and more than 65,536 in all. Number the ids densely, as
      `coalesce` does.
    - An output that overlaps the ids or the data, except for a softmax exactly in place.
    - Positions between CSR offsets of several axes, and in C or C++ a softmax that skips NaN.
    """


@declare("segment_argmax", data="x", ids="indices", num_segments="size")
def segment_argmax(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    axis: int = 0,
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


@declare("segment_argmin", data="x", ids="indices", num_segments="size")
def segment_argmin(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    axis: int = 0,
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


@declare("segment_softmax", data="x", ids="indices", num_segments="size")
def segment_softmax(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    axis: int = 0,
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

    Each segment's maximum is subtracted first. Each difference and each power is rounded to the
    type in which "add" runs, the powers are summed in order, and each quotient is rounded once.
    With `accumulator="exact"` the sum is exact, and is then rounded to the type of the powers.
    `exp` and `log` are strew's own, in float64 and within one unit in the last place, so the bits
    depend on no maths library.

    >>> strew.segment_softmax([1.0, 7.0, 1.0, -np.inf], [0, 1, 0, 0])
    array([0.5, 1. , 0.5, 0. ])
    """


@declare("segment_log_softmax", data="x", ids="indices", num_segments="size")
def segment_log_softmax(
    data: ArrayLike,
    ids: ArrayLike,
    *,
    axis: int = 0,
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

    Skipped ids are left out. The call takes up to 56 bytes for each id, so 64-bit hashes are fine.

    >>> strew.coalesce(np.array([1, 2, 4]), [10**12, 7, 10**12])
    (array([            7, 1000000000000]), array([2, 5]))
    """
    operation = Operation("coalesce", negative=negative, bounds=bounds, size=num_segments)
    execution: dict[str, Any] = {"threads": threads, "backend": backend}
    if trace := trace_of("coalesce", data, ids):
        distinct, slots = trace.find_unique(operation, ids)
        count = distinct.shape[0]
    else:
        distinct, slots, count = find_slots(operation.replace(**execution), ids, data)
    sums = call(
        "coalesce/by_rank", None, slots, data, "add", size=count, dtype=dtype,
        accumulator=accumulator, **execution,
    )  # fmt: skip
    if not trace and count > distinct.shape[0]:
        sums = call("gather", sums, distinct, **execution)
    return distinct, sums
