"""What a call would do."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ParamSpec

from strew import _core

_Arguments = ParamSpec("_Arguments")


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """The result of `explain`. It prints as a table.

    Attributes:
        name: The operator.
        form: How its indices address `x`: slices, nd, elements, windows, cache, paged or key.
        op: How updates combine; None for a gather.
        negative: The rule for negative indices.
        bounds: The rule for indices out of range.
        accumulator: The type that holds an element's running value, or "exact".
        x_elements: The number of elements in `x`.
        x_strides: The row-major strides of the shape of `x`, in elements.
        steps: The number of index positions.
        index_depth: The components in each index tuple.
        window_elements: The elements that one step addresses.
        skipped: The steps that are skipped whole.
        out_of_range: The steps that `negative` leaves out of range, whatever `bounds` then does.
        backend: The back end that would run.
        strategy: How it would divide the work. On Dask: "tree", "chain", "broadcast" or "shuffle".
        kernel: The kernel that each thread would run.
        isa: The instruction set.
        threads: The most threads it would use.
        row_elements: The elements per kernel row, once axes are merged.
        scratch_bytes: The temporary memory it would take.
        pieces: The pieces in which a chain on Dask passes on its table.
        rounds: The rounds in which a shuffle on Dask sends its updates.
    """

    name: str
    form: str
    op: str | None
    negative: str
    bounds: str
    accumulator: str
    x_elements: int
    x_strides: tuple[int, ...]
    steps: int | None
    index_depth: int
    window_elements: int
    skipped: int | None
    out_of_range: int | None
    backend: str
    strategy: str | None
    kernel: str | None
    isa: str | None
    threads: int
    row_elements: int
    scratch_bytes: int
    pieces: int | None = None
    rounds: int | None = None

    def __str__(self) -> str:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        width = max(map(len, values))
        return "\n".join(
            f"{name:<{width}}  {value}" for name, value in values.items() if value is not None
        )


def explain(
    function: Callable[_Arguments, object], /, *args: _Arguments.args, **options: _Arguments.kwargs
) -> Explanation:
    """Report what `function(*args, **options)` would do, without writing anything.

    `function` is any scatter or gather of strew or of a dialect, or a method of `at(x)[key]`. The
    indices are read, and whatever the call would refuse is refused here too. If the function
    makes several calls, or updates several caches, the first is described. On Dask arrays it
    names the route and reads no index, so `skipped` and `out_of_range` are None.

    >>> x = np.zeros((4, 3), np.float16)
    >>> found = strew.explain(strew.scatter, x, [0, 9, 0], 1, "add", bounds="drop")
    >>> found.steps, found.window_elements, found.skipped, found.accumulator
    (3, 3, 1, 'float32')
    >>> strew.explain(strew.at(x)[[0, 2], 1:].add, 1).window_elements
    2
    """
    token = _core.explaining.set(True)
    try:
        function(*args, **options)
    except _core.Explained as explained:
        return Explanation(**explained.args[0])
    finally:
        _core.explaining.reset(token)
    name = getattr(function, "__name__", function)
    raise ValueError(
        f"explain: {name} ran no scatter or gather to describe; a call inside jax.jit is only "
        "recorded, so explain it on arrays in memory"
    )
