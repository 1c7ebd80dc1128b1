"""The graphs for a large table, whose blocks stay where they are while the updates come to them.

A shuffle of one round gives an owner all its updates, for one ordinary call. With more, each round
of each column is a column of the exchange, and the owner carries its states from one to the next.
"""

from collections.abc import Callable, Sequence

import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from strew._types import Array, NumPyArray, Shape
from strew.frameworks.dask import _parcels, _passes, _rounds
from strew.frameworks.dask._exchange import Packing, Received, exchange
from strew.frameworks.dask._folds import Ordered
from strew.frameworks.dask._graphs import Tasks, block, from_tasks
from strew.frameworks.dask._layout import Layout
from strew.frameworks.dask._passes import Pass
from strew.frameworks.dask._statistics import Statistic, stack_type


def _send(
    layout: Layout,
    label: str,
    send: Callable[..., Packing],
    arguments: Callable[[int, int], tuple[object, ...]],
    columns: int,
    sender_bytes: int,
    inputs: list[Array],
) -> Received:
    """Send from each block of the index, with `arguments(sender, column)`, to the owners."""

    def in_turn(member: int, at: int) -> tuple[object, ...]:
        column, turn = divmod(at, layout.rounds)
        sender = turn * layout.round_size + member
        return arguments(sender, column) if sender < len(layout.senders) else ()

    shape = layout.round_size, len(layout.owners), columns * layout.rounds
    return exchange(label, send, in_turn, shape, sender_bytes, inputs, layout.routing)


def _shape_at(layout: Layout, place: Shape) -> Shape:
    return tuple(lengths[i] for lengths, i in zip(layout.table_chunks, place, strict=True))


def _size(_: object, index: NumPyArray) -> NumPyArray:
    return np.array([np.size(index)])


def _starts(sizes: NumPyArray, first: int, count: int) -> NumPyArray:
    """Return the first position of each of `count` senders, of which the last need not exist."""
    return np.resize((np.cumsum(sizes) - sizes)[first : first + count], count)


class _Graph(Tasks):
    """The updates at their owners, and the tasks there. A place is that of a block of `x`."""

    def __init__(self, layout: Layout, statistics: tuple[Statistic, ...]) -> None:
        self.layout, self.first = layout, Pass(layout.routing, statistics)
        self._received = _send(
            layout, "strew-send-updates", _parcels.send_updates, layout.updates_of,
            len(layout.columns), layout.block_bytes, [layout.index, layout.updates],
        )  # fmt: skip
        inputs, self._sizes = [self._received.array], None
        operation = layout.routing.operation
        if operation.definition.direction == "scatter":
            inputs.append(layout.x)
        if _parcels.finds_positions(operation):
            self._sizes = from_tasks(
                "strew-count-ids", _size, lambda sender: layout.index_of(sender, 0)[1:],
                ((1,) * len(layout.senders),), np.dtype(int), [layout.index], None,
            ).rechunk(-1, method="tasks")  # fmt: skip
            inputs.append(self._sizes)
        token = tokenize(layout.routing, layout.table_chunks, *inputs)
        super().__init__(layout.routing.name, token, inputs)
        self.places = list(np.ndindex(*map(len, layout.table_chunks)))

    def parcels(self, place: Shape, turn: int) -> object:
        layout = self.layout
        owner, column = layout.owners[place[: layout.depth]], layout.columns[place[layout.depth :]]
        return self._received.by(owner, column * layout.rounds + turn)

    def round(self, place: Shape, turn: int) -> tuple[Shape, object, object]:
        """Stand for an owner's shape, its parcels, and perhaps where their senders start."""
        size, starts = self.layout.round_size, None
        if self._sizes is not None:
            starts = Task(None, _starts, block(self._sizes, (0,)), turn * size, size)
        return _shape_at(self.layout, place), self.parcels(place, turn), starts

    def run(self, own: Pass, place: Shape, states: object = None, *centres: TaskRef) -> object:
        """Add a pass over the rounds, and return its states."""
        label = "second-round" if own.is_second else "first-round"
        for turn in range(self.layout.rounds):
            arguments = own, states, *self.round(place, turn), *centres
            states = self.add(self.key(label, *place, turn), _rounds.take, *arguments)
        return states

    def run_both(self, place: Shape) -> tuple[object, TaskRef, object]:
        """Add both passes, and return the first's states, the centres and the second's states."""
        firsts = self.run(self.first, place)
        centres = self.add(self.key("centres", *place), _passes.centres, self.first, firsts)
        return firsts, centres, self.run(self.first.second, place, None, centres)


def scatter(layout: Layout, statistics: tuple[Statistic, ...]) -> Array:
    """Send each update to the block that owns its destination, and apply it there."""
    graph, routing, last = _Graph(layout, statistics), layout.routing, layout.rounds - 1
    own, fold = graph.first, graph.first.folds[0]
    for place in graph.places:
        x = block(layout.x, place)
        if last == 0 or fold.is_stateless:
            apply = _parcels.apply_updates, routing, fold.is_stateless
            for turn in range(last):
                x = graph.add(
                    graph.key("round", *place, turn), *apply, x, graph.parcels(place, turn)
                )
            graph.add_result(place, *apply, x, graph.parcels(place, last))
            continue
        takes_x = isinstance(fold, Ordered) and fold.operation.include_self
        start = Task(None, _passes.start, own, x, (0, None), 0) if takes_x else None
        graph.add_result(place, _passes.finish_scatter, own, x, graph.run(own, place, start))
    return graph.result(layout.table_chunks, routing.dtype)


def summarize(layout: Layout, statistics: tuple[Statistic, ...]) -> Array:
    """Send each slice of the data to the block that owns its segment, for a stack of results."""
    graph, routing = _Graph(layout, statistics), layout.routing
    for place in graph.places:
        own, at = graph.first, (0, *place)
        if layout.rounds == 1:
            graph.add_result(at, _parcels.summarize_updates, routing, *graph.round(place, 0))
        else:
            states = graph.run_both(place)[::2] if own.two_pass else (graph.run(own, place),)
            graph.add_result(at, _passes.finish_stack, own, _shape_at(layout, place), *states)
    chunks = ((len(statistics),), *layout.table_chunks)
    return graph.result(chunks, stack_type(routing.operation, routing.dtype))


def _answer(
    layout: Layout,
    label: str,
    answer: tuple[Callable[..., Packing], object],
    arguments: Callable[[Shape, int], tuple[object, ...]],
    inputs: Sequence[Array],
    place_answers: Callable[..., NumPyArray],
) -> Array:
    """Have the owner at each place answer each round, and place the answers as the index says."""
    owners, columns, rounds = list(layout.owners), list(layout.columns), layout.rounds
    answers = exchange(
        label,
        answer[0],
        lambda owner, at: arguments(owners[owner] + columns[at // rounds], at % rounds),
        (len(owners), layout.round_size, len(columns) * rounds),
        layout.block_bytes * layout.round_size // len(owners),
        inputs,
        answer[1],
    )

    def answered(*place: int) -> tuple[object, ...]:
        sender, column = layout.senders[place[: layout.rank]], layout.columns[place[layout.rank :]]
        turn, member = divmod(sender, layout.round_size)
        return *layout.index_of(sender, column), answers.by(member, column * rounds + turn)

    routing, sources = layout.routing, [layout.index, answers.array]
    name, chunks = f"strew-{routing.name}", layout.update_chunks
    return from_tasks(name, place_answers, answered, chunks, routing.dtype, sources, routing)


def normalize(layout: Layout, statistics: tuple[Statistic, ...]) -> Array:
    """Send each slice of the data to the block that owns its segment, and its softmax back."""
    graph, is_whole = _Graph(layout, statistics), layout.rounds == 1
    for place in [] if is_whole else graph.places:
        graph.add_result(place, _passes.softmax_tables, graph.first, *graph.run_both(place)[1:])
    tables = graph.result(layout.table_chunks, np.dtype(object))

    def arguments(place: Shape, turn: int) -> tuple[object, ...]:
        return *graph.round(place, turn)[:2], *([] if is_whole else [block(tables, place)])

    answer = (
        (_parcels.normalize_updates, layout.routing)
        if is_whole
        else (_rounds.normalize, graph.first)
    )
    return _answer(
        layout, "strew-normalize", answer, arguments, [tables], _parcels.place_normalized
    )


def gather(layout: Layout) -> Array:
    """Send requests to the blocks that own the slices, and the slices back."""
    requests = _send(
        layout, "strew-send-requests", _parcels.send_requests, layout.index_of, 1,
        layout.block_bytes * np.dtype(np.int64).itemsize // layout.record_bytes, [layout.index],
    )  # fmt: skip

    def arguments(place: Shape, turn: int) -> tuple[object, ...]:
        return block(layout.x, place), requests.by(layout.owners[place[: layout.depth]], turn)

    answer, inputs = (_parcels.send_slices, layout.routing), [layout.x, requests.array]
    return _answer(layout, "strew-send-slices", answer, arguments, inputs, _parcels.place_slices)
