"""Carries the word of `strew.index_status` to the threads that run autograd for each GPU.

Those see no context variable, but PyTorch copies its own thread-local objects to them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from strew._types import Array

_KEY = "strew.index_status"


def _stashed() -> Array | None:
    return torch._C._get_obj_in_tls(_KEY) if torch._C._is_key_in_tls(_KEY) else None


@contextmanager
def carried(word: Array) -> Iterator[None]:
    """Give `word` to the backward passes that start inside the block."""
    outer = _stashed()
    torch._C._stash_obj_in_tls(_KEY, word)
    try:
        yield
    finally:
        # Where it can, leave nothing for the thread to release while Python shuts down.
        if outer is None and hasattr(torch._C, "_remove_obj_from_tls"):
            torch._C._remove_obj_from_tls(_KEY)
        else:
            torch._C._stash_obj_in_tls(_KEY, outer)


def word_of_backward_pass() -> Array | None:
    """Return the word of the backward pass that this thread is running, if any."""
    return _stashed() if torch._C._current_graph_task_id() != -1 else None
