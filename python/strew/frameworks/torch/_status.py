"""Brings the word of `strew.index_status` to backward passes on a GPU.

Autograd runs those on threads of its own, which see no context variable. But PyTorch copies its
own thread-local objects to them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from strew._types import Array

_KEY = "strew.index_status"

# A release that cannot remove such an object, as 2.9 and 2.10 cannot, may free it while it is in
# use, and releases it without regard to Python's shutdown when the thread ends.
_CAN_STASH = hasattr(torch._C, "_remove_obj_from_tls")


@contextmanager
def carried(word: Array, outer: Array | None) -> Iterator[None]:
    """Give `word` to the backward passes that start inside the block, and `outer` to later ones."""
    if not _CAN_STASH:
        with torch.autograd.set_multithreading_enabled(False):  # so they stay on this thread
            yield
        return
    torch._C._stash_obj_in_tls(_KEY, word)
    try:
        yield
    finally:
        if outer is None:
            torch._C._remove_obj_from_tls(_KEY)
        else:
            torch._C._stash_obj_in_tls(_KEY, outer)


def word_of_backward_pass() -> Array | None:
    """Return the word of the backward pass that this thread is running, if any."""
    has_word = torch._C._current_graph_task_id() != -1 and torch._C._is_key_in_tls(_KEY)
    return torch._C._get_obj_in_tls(_KEY) if has_word else None
