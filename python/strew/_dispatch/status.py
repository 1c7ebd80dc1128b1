"""Index checks that never wait for the GPU."""

import functools
import importlib
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import numpy as np

from strew._arrays import Buffer, adapter_of
from strew._core import DeviceArray
from strew._types import Array

_status: ContextVar[Array | None] = ContextVar("strew.index_status", default=None)


@functools.cache
def _autograd() -> Any:
    return importlib.import_module("strew.frameworks.torch._status")


def _check(word: Array) -> None:
    buffer = adapter_of(word).as_output_buffer(
        word, "the status word", adapter_of(word).stream(word)
    )
    if buffer.dtype != np.int32:
        raise TypeError(f"index_status: the status word has dtype {buffer.dtype}, not int32")
    if math.prod(buffer.shape) != 1:
        raise ValueError(
            f"index_status: the status word has shape {buffer.shape}, but must have one element"
        )


@contextmanager
def index_status(word: Array) -> Iterator[None]:
    """Report refused indices in `word` instead of raising, for GPU calls inside the block.

    Such calls never wait for the GPU, so they can be captured in a CUDA graph. A refused index
    sets `word` to 1, and while it is not 0 no call writes anything: an `out` keeps its values, and
    a new result holds arbitrary ones. Read and clear it when that suits you. Calls on the CPU raise
    as usual. A backward pass of PyTorch's counts as inside the block if it starts there. For that,
    older releases such as 2.9 and 2.10 run it on the calling thread.

    Args:
        word: A writable int32 array of one element, on the GPU that the calls use. Read it on their
            stream, or once that is done.
    """
    torch = sys.modules.get("torch")
    # Dynamo gives up on a function with this block, and then tries each function that it calls.
    (torch.compiler.disable(_check) if torch and "torch._dynamo" in sys.modules else _check)(word)
    outer = status_word()
    token = _status.set(word)
    try:
        with _autograd().carried(word, outer) if torch else nullcontext():
            yield
    finally:
        _status.reset(token)


def status_word() -> Array | None:
    """Return the word of the innermost `index_status`, if any."""
    word = _status.get()
    if word is None and sys.modules.get("torch"):
        return _autograd().word_of_backward_pass()
    return word


def status_for(x: Buffer, stream: int) -> Buffer | None:
    """Return the status word that a call on `x` must use, if any."""
    if not isinstance(x, DeviceArray) or (word := status_word()) is None:
        return None
    buffer = adapter_of(word).as_output_buffer(word, "the status word", stream)
    if not isinstance(buffer, DeviceArray) or buffer.device_id != x.device_id:
        raise ValueError(f"x is on cuda:{x.device_id}, but the status word is not; move it there")
    return buffer
