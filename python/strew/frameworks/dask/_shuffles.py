"""The graphs for a large table, whose blocks stay where they are while the updates come to them."""

from collections.abc import Callable

import numpy as np

from strew._types import Array, NumPyArray, Shape
from strew.frameworks.dask import _parcels
from strew.frameworks.dask._exchange import Packing, Received, exchange
from strew.frameworks.dask._graphs import block, from_tasks
from strew.frameworks.dask._layout import Layout
from strew.frameworks.dask._statistics import as_stack, stack_type


def _received(layout: Layout) -> Received:
    return exchange(
        "strew-send-updates",
        _parcels.send_updates,
        layout.updates_of,
        (len(layout.senders), len(layout.owners), len(layout.columns)),
        layout.block_bytes,
        [layout.index, layout.updates],
        layout.routing,
    )


def _owned(layout: Layout, received: Received, place: Shape) -> object:
    """Stand for the parcels to the block of `x` at `place`."""
    depth = layout.depth
    return received.by(layout.owners[place[:depth]], layout.columns[place[depth:]])


def _shape_at(layout: Layout, place: Shape) -> Shape:
    return tuple(lengths[i] for lengths, i in zip(layout.table_chunks, place, strict=True))


def _size(_: object, index: NumPyArray) -> NumPyArray:
    return np.array([np.size(index)])


def scatter(layout: Layout, is_stateless: bool) -> Array:
    """Send each update to the block that owns its destination, and apply it there."""
    received = _received(layout)
    return from_tasks(
        f"strew-{layout.routing.name}",
        _parcels.apply_updates,
        lambda *place: (block(layout.x, place), _owned(layout, received, place), is_stateless),
        layout.table_chunks,
        layout.routing.dtype,
        [layout.x, received.array],
        layout.routing,
    )


def summarize(layout: Layout) -> Array:
    """Send each slice of the data to the block that owns its segment, for a stack of results."""
    operation, received = layout.routing.operation, _received(layout)
    inputs = [received.array]
    if _parcels.finds_positions(operation):
        sizes = from_tasks(
            "strew-count-ids",
            _size,
            lambda sender: layout.index_of(sender, 0)[1:],
            ((1,) * len(layout.senders),),
            np.dtype(int),
            [layout.index],
            None,
        )
        inputs.append(sizes.rechunk(-1, method="tasks"))
    return from_tasks(
        f"strew-{layout.routing.name}",
        _parcels.summarize_updates,
        lambda _, *place: (
            _shape_at(layout, place),
            _owned(layout, received, place),
            *(block(sizes, (0,)) for sizes in inputs[1:]),
        ),
        ((len(as_stack(operation).stacked_ops),), *layout.table_chunks),
        stack_type(operation, layout.routing.dtype),
        inputs,
        layout.routing,
    )


def _placed(layout: Layout, place_answers: Callable[..., NumPyArray], answers: Received) -> Array:
    def arguments(*place: int) -> tuple[object, ...]:
        sender, column = layout.senders[place[: layout.rank]], layout.columns[place[layout.rank :]]
        return *layout.index_of(sender, column), answers.by(sender, column)

    routing, inputs = layout.routing, [layout.index, answers.array]
    label = f"strew-{routing.name}"
    return from_tasks(
        label, place_answers, arguments, layout.update_chunks, routing.dtype, inputs, routing
    )


def _answers(
    layout: Layout,
    label: str,
    answer: Callable[..., Packing],
    arguments: Callable[[Shape, int], tuple[object, ...]],
    inputs: list[Array],
) -> Received:
    senders, owners, columns = list(layout.senders), list(layout.owners), list(layout.columns)
    return exchange(
        label,
        answer,
        lambda owner, column: arguments(owners[owner] + columns[column], owner),
        (len(owners), len(senders), len(columns)),
        layout.block_bytes * len(senders) // len(owners),
        inputs,
        layout.routing,
    )


def normalize(layout: Layout) -> Array:
    """Send each slice of the data to the block that owns its segment, and its softmax back."""
    received = _received(layout)
    answers = _answers(
        layout,
        "strew-normalize",
        _parcels.normalize_updates,
        lambda place, _: (_shape_at(layout, place), _owned(layout, received, place)),
        [received.array],
    )
    return _placed(layout, _parcels.place_normalized, answers)


def gather(layout: Layout) -> Array:
    """Send requests to the blocks that own the slices, and the slices back."""
    requests = exchange(
        "strew-send-requests",
        _parcels.send_requests,
        layout.index_of,
        (len(layout.senders), len(layout.owners), 1),
        layout.block_bytes * np.dtype(np.int64).itemsize // layout.record_bytes,
        [layout.index],
        layout.routing,
    )
    answers = _answers(
        layout,
        "strew-send-slices",
        _parcels.send_slices,
        lambda place, owner: (block(layout.x, place), requests.by(owner, 0)),
        [layout.x, requests.array],
    )
    return _placed(layout, _parcels.place_slices, answers)
