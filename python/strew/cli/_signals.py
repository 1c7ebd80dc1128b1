"""Ctrl-C, `kill` and a closed terminal, which all end the command in the same way."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar

INTERRUPTED = 128 + signal.SIGINT
# As if SIGPIPE had ended the command. Windows has neither that nor SIGHUP.
PIPE_CLOSED = 128 + 13
_ENDING_SIGNALS = [
    s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
]

_OWNS_PROCESS = ContextVar("owns_process", default=False)


def _unwind(*_: object) -> None:
    """Raise KeyboardInterrupt, unless that would cut short the tidying up after an earlier one."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    if error is None:
        raise KeyboardInterrupt


def _exit(*_: object) -> None:
    with suppress(OSError):
        os.write(2, b"strew: interrupted\n")
    os._exit(INTERRUPTED)


@contextmanager
def _handled_by(handler: Callable[..., None]) -> Iterator[None]:
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in _ENDING_SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                    handlers.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def unwinding_on_signals(owns_process: bool) -> Iterator[None]:
    """Let each signal raise KeyboardInterrupt, so that unfinished files are removed.

    `owns_process` is false where another program calls the command, and means to outlive it.
    """
    with _handled_by(_unwind):
        token = _OWNS_PROCESS.set(owns_process)
        try:
            yield
        finally:
            _OWNS_PROCESS.reset(token)


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Let each signal end the process at once. This is for imports, before anything is written.

    An extension module that is loading may print a KeyboardInterrupt, turn it into an ImportError,
    or abort.
    """
    with _handled_by(_exit) if _OWNS_PROCESS.get() else nullcontext():
        yield
