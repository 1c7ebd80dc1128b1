"""The graphs for a small table, which travels while the updates stay where they are.

A *tree* reduces each block and merges the results. A *chain* passes running values from block to
block, and the *pieces* of its table follow one another as in a pipeline.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from strew._types import Array
from strew.frameworks.dask import _passes
from strew.frameworks.dask._graphs import (
    Key,
    Tasks,
    block,
    chunk_bytes,
    from_tasks,
    small_bytes,
)
from strew.frameworks.dask._layout import Layout
from strew.frameworks.dask._lookahead import Sources, after, blocks_ahead
from strew.frameworks.dask._passes import Pass
from strew.frameworks.dask._statistics import Statistic, stack_type

_MOST_BRANCHES = 32


def pieces_of(layout: Layout) -> int:
    """Return the number of pieces in which a chain passes on each column of its table."""
    rows = int(np.prod(layout.routing.extents))
    return min(rows, -(-layout.table_bytes // small_bytes()))


class _Graph(Tasks):
    """The tasks of one call. Its methods return a reference for each column of blocks."""

    def __init__(self, layout: Layout, statistics: tuple[Statistic, ...]) -> None:
        self.layout, self.first = layout, Pass(layout.routing, statistics)
        self.senders, self.columns = range(len(layout.senders)), range(len(layout.columns))
        inputs = [layout.index, layout.updates]
        blocks = [[layout.updates_of(i, column) for column in self.columns] for i in self.senders]
        keys = [{ref.key for _, *refs in own for ref in refs} for own in blocks]
        ahead = blocks_ahead()
        self._blocks, self._sources = blocks, Sources(inputs, keys, ahead)
        homes = [
            [self._sources.home(ref.key) for _, *refs in own for ref in refs] for own in blocks
        ]
        if layout.routing.operation.definition.direction == "scatter":
            inputs = [*inputs, layout.x]
        token = tokenize(layout.routing, layout.table_chunks, ahead, chunk_bytes(), homes, *inputs)
        super().__init__(layout.routing.name, token, inputs)
        self._copies: dict[Key, Key] = {}

    def read_anew(self, label: str, awaited: Callable[[int], Iterable[Key]]) -> None:
        """Have the next pass make its own blocks, each after `awaited(an earlier sender)`."""
        tasks, self._copies = self._sources.copy(f"{label}-{self._token}", awaited)
        self._tasks += tasks

    def block(self, sender: int, column: int) -> tuple[Any, ...]:
        place, *refs = self._blocks[sender][column]
        return place, *(TaskRef(self._copies.get(ref.key, ref.key)) for ref in refs)

    def x(self, column: int) -> TaskRef:
        return block(self.layout.x, (0,) * self.layout.depth + list(self.layout.columns)[column])

    def run(self, own: Pass, *centres: list[TaskRef]) -> list[TaskRef]:
        """Add a pass, and return its states."""
        label = "second" if own.is_second else "first"
        if own.is_ordered or own.is_second:
            self.read_anew(label, lambda i: (self._done(own, label, c, i) for c in self.columns))
        route = self._chain if own.is_ordered else self._tree
        return [route(own, label, c, [each[c] for each in centres]) for c in self.columns]

    def _done(self, own: Pass, label: str, column: int, sender: int) -> Key:
        """Return a task that ends when a pass has no more use for a block."""
        if not own.is_ordered:
            return self.key(f"{label}-read", column, sender)
        pieces = range(pieces_of(self.layout))
        steps = [TaskRef(self.key(f"{label}-step", column, sender, piece)) for piece in pieces]
        if len(steps) == 1:
            return steps[0].key
        return self.add(self.key(f"{label}-done", column, sender), after, None, *steps).key

    def run_both(self) -> tuple[list[TaskRef], list[TaskRef], list[TaskRef]]:
        """Add both passes, and return the first's states, the centres and the second's states."""
        firsts = self.run(self.first)
        centres = [
            self.add(self.key("centres", c), _passes.centres, self.first, firsts[c])
            for c in self.columns
        ]
        return firsts, centres, self.run(self.first.second, centres)

    def _tree(self, own: Pass, label: str, column: int, centres: list[TaskRef]) -> TaskRef:
        branches = max(2, min(_MOST_BRANCHES, chunk_bytes() // self.layout.table_bytes))
        level = []
        for i in self.senders:
            key = self.key(f"{label}-read", column, i)
            level.append(self.add(key, _passes.read, own, *self.block(i, column), *centres))
        while (count := len(level)) > 1:
            below, level = level, []
            for i in range(0, count, branches):
                key = self.key(f"{label}-merge", column, count, i)
                level.append(self.add(key, _passes.merge, own, *below[i : i + branches]))
        return level[0]

    def _chain(self, own: Pass, label: str, column: int, centres: list[TaskRef]) -> TaskRef:
        count = pieces_of(self.layout)
        edges = np.arange(count + 1) * int(np.prod(self.layout.routing.extents)) // count
        states: list[Any] = [None] * count
        if own.folds[0].operation.include_self:
            x = self.x(column)
            states = [Task(None, _passes.start, own, x, edges, piece) for piece in range(count)]
        if count == 1 and not own.prepares:
            return self._plain_chain(own, f"{label}-step", column, states[0])
        for i in self.senders:
            key, blocks = self.key(f"{label}-read", column, i), self.block(i, column)
            pieces = self.add(key, _passes.read_pieces, own, edges, *blocks, *centres)
            for piece in range(count):
                key = self.key(f"{label}-step", column, i, piece)
                states[piece] = self.add(key, _passes.advance, own, states[piece], pieces, piece)
        if count == 1:
            return states[0]
        return self.add(self.key(f"{label}-join", column), _passes.join, *states)

    def _runs(self, column: int) -> list[list[int]]:
        """Group consecutive blocks that are in the memory of one process, up to a chunk's worth."""
        most, runs = max(1, chunk_bytes() // max(self.layout.block_bytes, 1)), []
        homes = [self._sources.home(self._blocks[i][column][-1].key) for i in self.senders]
        for _, neighbours in itertools.groupby(self.senders, homes.__getitem__):
            own = list(neighbours)
            runs += [own[i : i + most] for i in range(0, len(own), most)]
        return runs

    def _plain_chain(self, own: Pass, label: str, column: int, state: Any) -> TaskRef:
        """Add a chain whose steps take the blocks as they are."""
        sources = self._sources
        steps: list[TaskRef] = []
        for run in self._runs(column) if sources.are_in_memory else ([i] for i in self.senders):
            arguments: list[object] = []
            for i in run:
                place, index, data = self.block(i, column)
                if sources.are_in_memory and sources.home(index.key) != sources.home(data.key):
                    # A task that needs both brings them together ahead of the chain.
                    gate = [steps[-sources.ahead]] if len(steps) >= sources.ahead else []
                    index = self.add(
                        self.key(f"{label}-fetch", column, i), after, index, data, *gate
                    )
                arguments += place, index, data
            key = self.key(label, column, run[0], 0)
            steps.append(state := self.add(key, _passes.read_and_advance, own, state, *arguments))
        return steps[-1]


def scatter(layout: Layout, statistics: tuple[Statistic, ...]) -> Array:
    """Fold the updates into `x`."""
    graph = _Graph(layout, statistics)
    states = graph.run(graph.first)
    for place, column in layout.columns.items():
        call = _passes.finish_scatter, graph.first, graph.x(column), states[column]
        graph.add_result((0,) * layout.depth + place, *call)
    return graph.result(layout.table_chunks, layout.routing.dtype)


def summarize(layout: Layout, statistics: tuple[Statistic, ...]) -> Array:
    """Return a stack of results."""
    graph, routing = _Graph(layout, statistics), layout.routing
    passes = graph.run_both()[::2] if graph.first.two_pass else (graph.run(graph.first),)
    for place, column in layout.columns.items():
        shape = routing.extents + layout.index_of(0, column)[0].column
        states = (each[column] for each in passes)
        graph.add_result((0, 0, *place), _passes.finish_stack, graph.first, shape, *states)
    chunks = ((len(statistics),), *layout.table_chunks)
    return graph.result(chunks, stack_type(routing.operation, routing.dtype))


def normalize(layout: Layout, statistics: tuple[Statistic, ...]) -> Array:
    """Find the maxima and the sums of a softmax, and take both to each block."""
    graph = _Graph(layout, statistics)
    _, maxima, sums = graph.run_both()
    tables = [
        graph.add(graph.key("tables", c), _passes.softmax_tables, graph.first, maxima[c], sums[c])
        for c in graph.columns
    ]
    graph.read_anew("third", lambda _: (table.key for table in tables))
    for corner, sender in layout.senders.items():
        for place, column in layout.columns.items():
            call = _passes.normalize, graph.first, *graph.block(sender, column), tables[column]
            graph.add_result(corner + place, *call)
    return graph.result(layout.update_chunks, layout.routing.dtype)


def gather(layout: Layout) -> Array:
    """Take `x` to each block of the index."""

    def arguments(*place: int) -> tuple[object, ...]:
        corner, column = place[: layout.rank], place[layout.rank :]
        index = layout.index_of(layout.senders[corner], layout.columns[column])
        return *index, block(layout.x, (0,) * layout.depth + column)

    routing, inputs = layout.routing, [layout.index, layout.x]
    label, chunks = f"strew-{routing.name}", layout.update_chunks
    return from_tasks(label, _passes.gather, arguments, chunks, routing.dtype, inputs, routing)
