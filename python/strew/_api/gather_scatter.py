"""Calls that work along the edges of a graph, and build no messages."""

from strew._dispatch.shortcut import declare
from strew._types import Accumulator, Array, ArrayLike, Backend, Bounds, Nan, Negative, OpName


@declare("gather_scatter", x="updates", target_index="indices")
def gather_scatter(
    x: ArrayLike,
    source_index: ArrayLike,
    target_index: ArrayLike,
    op: OpName,
    *,
    weights: ArrayLike = None,
    size: int | None = None,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    include_self: bool | None = None,
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Fold `x[source_index[i]] * weights[i]` into row `target_index[i]`, for i in order.

    The result has the bits of that gather, product and scatter, but the messages are never built. A
    row that receives none is 0, or the identity of "mul" or "and". An edge with either end skipped
    takes no part.

    Args:
        x: An array of any kind, with one row per source.
        source_index: A 1-D index or a plan.
        target_index: A 1-D index or a plan, equally long. The pair from `plan_edges` is fastest.
        op: As in `scatter`.
        weights: Has the leading axes of the messages, and any others count as 1: `[E]`, `[E, H]`,
            `[E, H, 1]` or `[E, H, D]` for `x[N, H, D]`. It is converted like the updates of
            `scatter`, but float32 stays beside a 16-bit float: the result is then that of the call
            in float32, rounded. Not for complex `x`.
        size: The rows of the result. By default the size of the target's plan, or else the length
            of `out`, or else that of `x`.
        out: Where the result goes. What it held takes no part, and it may be `x`.
        negative: As in `scatter`, for both indices.
        bounds: As in `scatter`, for both indices.
        accumulator: As in `scatter`.
        include_self: Whether the zeros that the result starts from take part. By default they do
            in "add", "sub" and "div", and any other op starts from a row's first message.
        nan: As in `scatter`, for each element of a message.
        threads: As in `scatter`.
        backend: As in `scatter`.

    Returns:
        `out`, or a new array of the kind and dtype of `x`.

    Examples:
        >>> x = np.array([[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]])
        >>> strew.gather_scatter(x, [0, 1, 2], [1, 1, 0], "add", weights=[2, 1, 0.5])
        array([[ 50., 100.],
               [ 12.,  24.],
               [  0.,   0.]])
        >>> strew.gather_scatter(x, [0, 1, 2], strew.plan([1, 1, 0], 2), "mean")
        array([[100. , 200. ],
               [  5.5,  11. ]])

    A message is a source's row times its edge's weight, rounded to the dtype of `x`. `negative` and
    `bounds` default to the target plan's, and a source plan keeps those that it names. With
    `accumulator="exact"` the rounded messages are the terms of the sum. With float32 weights on
    16-bit rows that sum is rounded to float32 first, and a 16-bit `accumulator` is a `TypeError`.

    Derivatives exist in both modes and to any order:

    - For "add", "sub" and "mean", that in `x` is a `gather_scatter` along the reversed edges, and
      that in `weights` is a `gather_dot`.
    - For "min" and "max" they are the same, over the messages that equal the result, which each
      pass works out anew. Ties share equally. 16-bit products are compared before they are rounded.
    - Those of "set", "mul" and "div" do build the messages.

    Floats with "add", "mean", "min" or "max" have the fast kernels, whose temporary memory is at
    most 16 bytes for each edge and 12 for each row of the result. Integers, other ops, exact sums
    and `nan="skip"` are slower, and may also hold a copy of the result and a chunk of the messages.
    Beside float32 operands, those paths and `gather_dot` widen a 16-bit table, unless it has more
    than four times as many rows as there are edges. An array whose rows are not contiguous is first
    copied. A backward pass also holds a few arrays of the result's size.
    """


@declare("gather_dot", a="updates", a_index="source_index", b="weights", b_index="indices")
def gather_dot(
    a: ArrayLike,
    a_index: ArrayLike,
    b: ArrayLike,
    b_index: ArrayLike,
    *,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Score each edge e by the dot product of `a[a_index[e]]` and `b[b_index[e]]` on the last axis.

    Each product is rounded, in float32 for 16-bit floats. Sixteen partial sums start at 0, and sum
    j takes the products j, j + 16, ... in order. Then the upper half of the sums is added to the
    lower, until one is left. An edge with either end skipped gives 0.

    That order is the same on every device. The policies default as in `gather_scatter`, with
    `b_index` for the targets. The derivative in either table is a `gather_scatter` of the other's
    rows.

    Args:
        a: Integers or real floats, in an array of any kind with two axes or more.
        a_index: A 1-D index or a plan, into axis 0 of `a`.
        b: Differs from `a` only on axis 0, and is converted like the weights of `gather_scatter`.
        b_index: A 1-D index or a plan, equally long, into axis 0 of `b`.
        out: Where the result goes.
        negative: As in `scatter`, for both indices.
        bounds: As in `scatter`, for both indices.
        accumulator: "auto", or "exact" to add the products exactly, which is slower.
        threads: As in `scatter`.
        backend: As in `scatter`.

    Returns:
        `out`, or a new array of the kind of `a`: `[E, H]` for `a[N, H, D]`. It has the dtype of
        `a`, or float32 if `b` stays so.

    Examples:
        >>> x = np.array([[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]])
        >>> strew.gather_dot(x, [0, 0, 1], x, [1, 2, 1])
        array([ 50., 500., 500.])
    """
