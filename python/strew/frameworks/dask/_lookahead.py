"""Keeps the workers from reading further ahead than a pass over the blocks can use.

Dask starts any task whose inputs are ready, so blocks would pile up before a chain, and a second
pass would keep all those of the first. Such a pass therefore gets its own copies of the tasks that
make its blocks, and each copy waits for an earlier block to be done with.

A copy must give what its original does. So a task that is known to differ on each run is not
copied, and of the other blocks one is made both ways and compared.
"""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from dask.task_spec import Alias, DataNode, Task, TaskRef
from dask.tokenize import tokenize

from strew._types import Array, NumPyArray
from strew.frameworks.dask._graphs import Key, cluster, holders

# How the key of a `delayed` call ends, unless that is declared pure.
_UUID = re.compile(r"-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")


def blocks_ahead() -> int:
    """Return how many blocks may be in hand at once: one to work on and one to read, per thread."""
    threads = (cluster() or {}).get("total_threads") or dask.config.get("num_workers", None)
    return 2 * int(threads or CPU_COUNT)


def after(value: object, *_: object) -> object:
    """Return `value`. As a task, it waits for its other arguments too."""
    return value


def _renamed(key: Key, suffix: str) -> Key:
    return (f"{key[0]}-{suffix}", *key[1:]) if isinstance(key, tuple) else f"{key}-{suffix}"


def _may_differ(task: Task) -> bool:
    """Return whether a task is impure, advances a generator, or ends a shuffle through files."""
    return (
        _UUID.search(str(task.key)) is not None
        or any(isinstance(each, np.random.BitGenerator) for each in task.args)
        or getattr(task.func, "__module__", None) == "dask.dataframe.shuffle"
    )


def _digest(block: NumPyArray) -> str:
    return str(tokenize(np.asarray(block, order="C")))


def _confirmed(block: NumPyArray, digest: str) -> NumPyArray:
    if _digest(block) != digest:
        raise ValueError(
            "a block of the data or the ids differs each time that it is made, and this call makes "
            "its own blocks to bound its memory; seed what makes them, or persist() the array"
        )
    return block


class Sources:
    """The tasks that make the blocks of some arrays. `keys` lists each sender's blocks."""

    def __init__(self, arrays: Sequence[Array], keys: Sequence[Iterable[Key]], ahead: int) -> None:
        self._graph = HighLevelGraph.merge(*(array.dask for array in arrays))
        self._arrays, self._keys, self.ahead = arrays, keys, ahead

    @functools.cached_property
    def _nodes(self) -> dict[Key, Any]:
        return dict(convert_legacy_graph(self._graph.to_dict()))

    @functools.cached_property
    def _holders(self) -> dict[Key, str]:
        return holders(self._arrays)

    def home(self, key: Key) -> str | None:
        """Return the worker that holds a block, or "graph", or None if it must be made."""
        return "graph" if type(self._nodes.get(key)) is DataNode else self._holders.get(key)

    @functools.cached_property
    def are_in_memory(self) -> bool:
        """Whether no block must be made."""
        return all(self.home(key) for keys in self._keys for key in keys)

    def _can_copy(self, key: Key) -> bool:
        """Return False for data in memory, the end of a shuffle, and whatever may differ."""
        node = self._nodes.get(key)
        if node is None or type(node) not in (Task, Alias):
            return False
        if type(node) is Task and _may_differ(node):
            return False
        inputs = (self._nodes.get(each) for each in node.dependencies)
        return all(type(each) is Task or not isinstance(each, Task) for each in inputs)

    def _ancestors(
        self, keys: Iterable[Key], seen: set[Key], follows: Callable[[Key], bool]
    ) -> set[Key]:
        """Return `keys` and what they need, but for those `seen`, to which they are added."""
        found, stack = set(), list(keys)
        while stack:
            key = stack.pop()
            if key not in seen and follows(key):
                seen.add(key)
                found.add(key)
                stack.extend(self._nodes[key].dependencies)
        return found

    @functools.cached_property
    def _by_sender(self) -> dict[int, set[Key]]:
        """The tasks to copy, under the first sender that needs them."""
        if len(self._keys) <= self.ahead:
            return {}
        # A copy would lose its resources and other annotations.
        layers = self._graph.layers.values()
        seen = {key for layer in layers if layer.annotations for key in layer}
        # What the first blocks need is shared, and with it anything that all blocks need.
        first = (key for keys in self._keys[: self.ahead] for key in keys)
        self._ancestors(first, seen, self._nodes.__contains__)
        later = range(self.ahead, len(self._keys))
        return {i: self._ancestors(self._keys[i], seen, self._can_copy) for i in later}

    def copy(
        self, suffix: str, awaited: Callable[[int], Iterable[Key]]
    ) -> tuple[list[Any], dict[Key, Key]]:
        """Return copies that wait for `awaited(an earlier sender)`, and each one's new key."""
        names = {key: _renamed(key, suffix) for keys in self._by_sender.values() for key in keys}
        copies = []
        for sender, keys in self._by_sender.items():
            if not keys:
                continue
            gates = [TaskRef(key) for key in awaited(sender - self.ahead)]
            for key in keys:
                node = self._nodes[key]
                copy = node.substitute(names, key=names[key])
                is_first = isinstance(node, Task) and keys.isdisjoint(node.dependencies)
                copies.append(Task(names[key], after, copy, *gates) if is_first else copy)
        owners = self._by_sender.items()
        sample = next((own for i, keys in owners if (own := keys.intersection(self._keys[i]))), ())
        for key in sample:
            digest = Task(_renamed(key, f"digest-{suffix}"), _digest, TaskRef(key))
            copy, names[key] = TaskRef(names[key]), _renamed(key, f"confirmed-{suffix}")
            copies += digest, Task(names[key], _confirmed, copy, digest.ref())
        return copies, names
