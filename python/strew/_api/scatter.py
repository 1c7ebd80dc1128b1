"""The native scatters."""

from strew._dims import ScatterDims
from strew._dispatch.call import call
from strew._dispatch.shortcut import declare, entry
from strew._types import Accumulator, Array, ArrayLike, Backend, Bounds, Nan, Negative, OpName


@declare("scatter", index="indices")
def scatter(
    x: ArrayLike,
    index: ArrayLike,
    updates: ArrayLike,
    op: OpName,
    *,
    axis: int = 0,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    include_self: bool = True,
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Fold slice i of `updates` into slice `index[i]` of `x`, for i in order.

    The result has the bits of that serial loop at any thread count. A refused call writes nothing.

    Args:
        x: The starting values: a NumPy, PyTorch, JAX or CuPy array, or any DLPack producer.
        index: Integers, in an array of any rank, or a `plan` of them.
        updates: Broadcasts to the shape of `x` with `axis` replaced by the shape of `index`.
            Scalars and lists convert by value; an array only if no value of its dtype can change.
        op: "set" (the last wins), "add", "sub", "mul", "div", "min", "max" or "mean"; on integers
            and bools also "and", "or" or "xor".
        axis: The axis of `x` that `index` addresses.
        out: Where the result goes. `out=x` works in place.
        negative: What a negative index means: "from_end", "drop" (padding: skip the update) or
            "out_of_range" (leave it to `bounds`). By default a plan's rule, or else "from_end".
        bounds: What happens out of range: "error", "drop" (skip the whole window), "clamp" (move
            it inside), "crop" (skip its elements that are outside) or "periodic". By default a
            plan's rule, or else "error". On an empty axis "clamp" and "periodic" refuse every
            index. An index is checked even if its slice is empty.
        accumulator: What holds a float's running value: "auto" (double precision for "mean";
            otherwise float32 for the 16-bit floats, and the element type for the rest), "element"
            (round at every update), a dtype, which must be the element type or the next wider, or
            "exact" (for "add", "sub" and "mean" on the CPU: the exact result rounded once, which is
            the same in any order). "mean" also takes float64. Arithmetic on integers takes no
            dtype.
        include_self: If false, an element's first update replaces its old value. Not for "sub"
            and "div".
        nan: "propagate", or "skip": a NaN update takes no part, and "mean" does not count it.
        threads: An upper limit; by default `get_num_threads()`.
        backend: "reference" runs the slow serial loop that defines the result.

    Returns:
        `out`, or else a new array of the kind of `x`.

    Raises:
        IndexError: An index is out of range.
        TypeError: A dtype does not suit its argument or `op`.
        ValueError: A shape, `axis`, an option or `out` is unusable.

    Examples:
        >>> x = np.array([10, 11, 12])
        >>> strew.scatter(x, [1, 1, -1], [1, 2, 3], "add")
        array([10, 14, 15])
        >>> strew.scatter(x, [0, 7], 99, "set", bounds="drop", out=x)
        array([99, 11, 12])

    Elements that no update reaches keep their bits. An option that cannot affect the op is ignored,
    and one that could is honoured or refused. The ops follow these rules:

    - "set" takes every type. "last", "sum" and "prod" are other spellings of "set", "add" and
      "mul".
    - "add", "sub" and "mul" wrap on integers. On bools, "add" is OR and "mul" is AND, and "sub" is
      refused. A complex product is (ac - bd, ad + bc).
    - "div" takes floats, and complex numbers by Smith's method.
    - "min" and "max" take integers, floats, bools and times. -0 is below +0, and a NaN on either
      side wins.
    - "mean" counts the old value if `include_self`, and never a skipped update. Floats divide the
      sum by the count in float64 and round once. Integers sum in 128 bits, and the quotient is
      floored.

    Under `nan="skip"`, a NaN that is already in `x` stays unless an update replaces it, and a
    complex number is NaN if either part is. The option is refused for types whose NaN strew cannot
    tell, such as records. Except in the "min" and "max" of floats, it makes strew take rows element
    by element, which is slower.

    Under `accumulator="exact"`, an element's terms are its updates, negated under "sub", and its
    old value if `include_self`:

    - The sum, or the sum over the count, is rounded once to nearest, ties to even. No partial sum
      overflows. Complex numbers go part by part.
    - The result is NaN if a term is NaN or infinities of both signs meet. A sum of zero is -0 only
      if every term is -0.
    - Integers, "set", "min" and "max" round nothing, and ignore the option. "mul" and "div" on
      floats raise `ValueError`, and so do arrays on a GPU.
    - The sums in a derivative are exact too. A plain `gather` has no accumulator, so its gradient
      has the default one.
    """


@declare("scatter_nd")
def scatter_nd(
    x: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    op: OpName,
    *,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    include_self: bool = True,
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Fold `updates[i]` into `x[tuple(indices[i])]`, for i in order.

    `indices` has shape `(..., K)` and names the first K axes of `x`; K may be 0. `updates`
    broadcasts to `indices.shape[:-1] + x.shape[K:]`. The options are those of `scatter`.

    As `indices`, `[]` holds no tuples, while `()` is one tuple that addresses all of `x`.

    >>> strew.scatter_nd(np.ones((2, 2), int), [[0, 1], [1, 0], [0, 1]], [2, 3, 4], "mul")
    array([[1, 8],
           [3, 1]])
    """


@declare("scatter_elements", index="indices")
def scatter_elements(
    x: ArrayLike,
    index: ArrayLike,
    updates: ArrayLike,
    op: OpName,
    *,
    axis: int = 0,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    include_self: bool = True,
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Fold `updates[p]` into the element at p with its coordinate on `axis` set to `index[p]`.

    `index` has the rank of `x`, and may be smaller on the other axes. `updates` broadcasts to its
    shape. The options are those of `scatter`.

    >>> strew.scatter_elements(np.zeros((2, 3), int), [[2], [0]], [[5], [6]], "max", axis=1)
    array([[0, 0, 5],
           [6, 0, 0]])
    """


@entry
def scatter_windows(
    x: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    op: OpName,
    dims: ScatterDims,
    *,
    out: Array | None = None,
    negative: Negative | None = None,
    bounds: Bounds | None = None,
    accumulator: Accumulator = "auto",
    include_self: bool = True,
    nan: Nan = "propagate",
    threads: int | None = None,
    backend: Backend | None = None,
) -> Array:
    """Fold windows of `updates` into `x`, one whole window after another: StableHLO's scatter.

    `updates` does not broadcast, since it gives the windows their extent. They may overlap in
    part. The options are those of `scatter`.

    The lists in `dims` must be sorted where StableHLO says so. A window larger than its axis is
    refused.

    >>> dims = strew.ScatterDims([1], [], [0], index_vector_dim=1)
    >>> strew.scatter_windows(np.zeros(5, int), [0, 1], [[1, 2, 3], [10, 20, 30]], "add", dims)
    array([ 1, 12, 23, 30,  0])
    """
    if not isinstance(dims, ScatterDims):
        raise TypeError(f"scatter_windows: dims must be a strew.ScatterDims, not {dims!r}")
    return call(
        "scatter_windows", x, indices, updates, op, out, 0,
        negative, bounds, threads, backend, accumulator, include_self, nan, None, dims,
    )  # fmt: skip
