"""Dask's graphs and settings, as all the routes use them."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from dask.utils import parse_bytes

from strew._types import Array, DType, NumPyArray

Chunks: TypeAlias = tuple[tuple[int, ...], ...]
Key: TypeAlias = Any


def chunk_bytes() -> int:
    """Return the size that Dask is told a chunk should have."""
    return max(1, int(parse_bytes(dask.config.get("array.chunk-size"))))


def small_bytes() -> int:
    """Return the size below which sending something costs less than the tasks around it."""
    return max(1, chunk_bytes() // 16)


def _client() -> Any:
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].default_client()
    return None


def cluster() -> dict[str, Any] | None:
    """Return what the scheduler of the default `distributed` client says of itself, if any."""
    client = _client()
    return None if client is None else dict(client.scheduler_info(n_workers=0))


def holders(arrays: Sequence[Array]) -> dict[Key, str]:
    """Return a worker that holds each persisted block of these arrays, as far as is known now."""
    client = _client()
    futures = [] if client is None or client.asynchronous else client.futures_of(list(arrays))
    found = client.who_has(futures) if futures else {}
    return {key: min(workers) for key, workers in found.items() if workers}


def block(array: Array, place: Iterable[int]) -> Any:
    """Stand for one block among the arguments of a task."""
    return TaskRef((array.name, *place))


def as_array(
    name: str, tasks: Iterable[Any], chunks: Chunks, dtype: DType, inputs: Sequence[Array]
) -> Array:
    """Return the array whose blocks are those of `tasks` that have its `name`."""
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, inputs)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def from_tasks(
    label: str,
    function: Callable[..., NumPyArray],
    arguments: Callable[..., tuple[object, ...]],
    chunks: Chunks,
    dtype: DType,
    inputs: Sequence[Array],
    settings: object,
) -> Array:
    """Return the array whose block at each place is `function(settings, *arguments(*place))`."""
    name = f"{label}-{tokenize(chunks, settings, *inputs)}"
    places = np.ndindex(*map(len, chunks))
    tasks = (Task((name, *place), function, settings, *arguments(*place)) for place in places)
    return as_array(name, tasks, chunks, dtype, inputs)


class Tasks:
    """The tasks of one call, with keys made unique by `token`, and the array that they give."""

    def __init__(self, name: str, token: str, inputs: Sequence[Array]) -> None:
        self._name, self._token, self._inputs = f"strew-{name}-{token}", token, inputs
        self._tasks: list[Any] = []

    def key(self, label: str, *numbers: int) -> Key:
        """Return the key of a task that is no block of the result."""
        return (f"strew-{label}-{self._token}", *numbers)

    def add(self, key: Key, *call: Any) -> TaskRef:
        """Add a task of a function and its arguments."""
        self._tasks.append(Task(key, *call))
        return TaskRef(key)

    def add_result(self, place: Iterable[int], *call: Any) -> None:
        """Add the task for the result's block at `place`."""
        self.add((self._name, *place), *call)

    def result(self, chunks: Chunks, dtype: DType) -> Array:
        """Return the result, with all tasks so far."""
        return as_array(self._name, self._tasks, chunks, dtype, self._inputs)
