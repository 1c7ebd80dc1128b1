"""Index work that is done once."""

import importlib
import sys

import numpy as np

from strew import _core
from strew._arrays import is_literal
from strew._core import Plan
from strew._dispatch.operands import Named, Operands
from strew._dispatch.shortcut import entry
from strew._dtypes import index_by_value
from strew._types import ArrayLike, Bounds, Negative


def _introduce_to_jax() -> None:
    """Make plans pytrees, which JAX must know before it meets one among a function's arguments."""
    if sys.modules.get("jax"):
        importlib.import_module("strew.frameworks.jax")


@entry
def plan(
    index: ArrayLike,
    size: int | tuple[int, ...],
    *,
    negative: Negative | None = None,
    bounds: Bounds = "error",
    threads: int | None = None,
) -> Plan:
    """Copy and check `index` and group it by destination, for all the calls that will use it.

    The plan can be passed for any index, and changes no result. A call takes `bounds` from it, and
    `negative` if that is set; a call that asks for other policies, or whose indexed axes do not
    have `size`, raises `ValueError`. Later changes to `index` do not reach the plan.

    Args:
        index: Integers, in an array of any kind and rank. The plan lives on its device.
        size: The extent of the indexed axis. For the nd form, a tuple with one extent for each
            component on the last axis of `index`.
        negative: As in `scatter`. By default each call follows its own rule, so -1 is the last row
            in a scatter and an error in a segment function.
        bounds: As in `scatter`.
        threads: An upper limit for building the plan; each call that uses it has its own.

    Raises:
        IndexError: An index is out of range.

    Examples:
        >>> plan = strew.plan([2, 0, -1, 2], 3, negative="drop")
        >>> plan
        <strew.Plan of int64(4,) into size 3, negative='drop', bounds='error', on cpu>
        >>> strew.scatter(np.array([10, 20, 30]), plan, [1, 2, 4, 8], "add")
        array([12, 20, 39])
        >>> strew.segment_reduce([1, 2, 4, 8], plan, "max")
        array([2, 0, 8])
        >>> strew.gather_nd(np.eye(2), strew.plan([[0, 0], [0, 1]], (2, 2)))
        array([1., 0.])

    The other axes, the dtype and the op are free. A dialect keeps its system's policies, so it
    refuses a plan with others, and any plan if it has to convert its index. If the index has
    padding, name `negative`: otherwise padding below `-size` is refused here, and only calls that
    count from the end can use the grouping. `explain` reports the strategy "planned" when a call
    does use it.

    A plan can be pickled, so a model that holds one works with `torch.save` and in a data loader's
    workers:

    - The pickle holds the index or the offsets, with the dtype, size and policies. Loading checks
      and groups them again, so it takes as long as planning.
    - The format has version 1. A later version, or a damaged plan, is a `ValueError`.
    - A pair from `plan_edges` is stored once and comes back as a pair. Either plan alone stores
      both indices.
    - `torch.load` with `weights_only=True`, its default, needs
      `torch.serialization.add_safe_globals([strew.Plan])` first. A `state_dict` holds no plan.
    - A plan on a GPU returns there if PyTorch is imported and has that GPU, and otherwise loads on
      the CPU. It follows a `map_location` that is not a function. This has not run on a GPU.
    - `copy.deepcopy` returns the plan itself, since a plan cannot change.
    """
    if isinstance(size, tuple) and isinstance(index, list) and not index:
        index = np.empty((0, len(size)), np.int64)
    _introduce_to_jax()
    with Named("plan"):
        operands = Operands(index, "the index")
        options = negative, bounds, threads, operands
        return operands.with_room(_core.make_plan, operands.index(index), size, *options)


@entry
def plan_edges(
    source_index: ArrayLike,
    target_index: ArrayLike,
    size: int | tuple[int, int],
    *,
    negative: Negative | None = None,
    bounds: Bounds = "error",
    threads: int | None = None,
) -> tuple[Plan, Plan]:
    """Plan both ends of a graph's edges, and return the plans of the sources and of the targets.

    Each is the `plan` of its index. But the two know each other, so a `gather_scatter` that gets
    both walks the graph as a CSR matrix, and so does its backward pass, which swaps them.

    Either plan keeps the memory of both.

    Args:
        source_index: Integers on one axis, in an array of any kind.
        target_index: The same, equally long and on the same device.
        size: The number of nodes, or a pair: that of sources and that of targets.
        negative: As in `plan`, for both indices.
        bounds: As in `plan`, for both indices.
        threads: As in `plan`.

    Raises:
        IndexError: An index is out of range.

    Examples:
        >>> sources, targets = strew.plan_edges([0, 1, 2], [1, 1, 0], (3, 2))
        >>> strew.gather_scatter(np.array([1, 10, 100]), sources, targets, "add")
        array([100,  11])
        >>> strew.gather_scatter(np.array([1, 10]), targets, sources, "add")
        array([10, 10,  1])
    """
    _introduce_to_jax()
    with Named("plan_edges"):
        ends = {"source_index": source_index, "target_index": target_index}
        # A list goes to the device of an array beside it.
        like = "target_index" if is_literal(source_index) else "source_index"
        operands = Operands(ends[like], like)
        sources, targets = (
            operands.place(index_by_value(end, name))
            if is_literal(end)
            else operands.array(end, name)
            for name, end in ends.items()
        )
        options = negative, bounds, threads, operands
        return operands.with_room(_core.make_edge_plans, sources, targets, size, *options)


@entry
def plan_from_offsets(
    offsets: ArrayLike,
    *,
    negative: Negative | None = None,
    bounds: Bounds = "error",
    threads: int | None = None,
) -> Plan:
    """Plan the segments that start at `offsets`, as the rows of a CSR matrix do.

    Segment i holds the slices from `offsets[i]` up to `offsets[i + 1]`. The result is the `plan` of
    those sorted int64 ids, with a size of `len(offsets) - 1`, and the keywords are that function's.

    Building the plan writes those ids, at 8 bytes each, and reductions then read only the offsets.
    A call whose data is not as long as the last offset raises `ValueError`.

    Args:
        offsets: Integers on one axis, from 0 to the number of slices.
        negative: As in `plan`.
        bounds: As in `plan`.
        threads: As in `plan`.

    Raises:
        IndexError: The offsets do not start at 0, or fall.

    Examples:
        >>> rows = strew.plan_from_offsets([0, 2, 2, 3])
        >>> strew.segment_reduce([1, 2, 4], rows, "sum")
        array([3, 0, 4])
    """
    _introduce_to_jax()
    with Named("plan_from_offsets"):
        operands = Operands(offsets, "offsets")
        options = negative, bounds, threads, operands
        return operands.with_room(_core.make_plan_from_offsets, operands.index(offsets), *options)
