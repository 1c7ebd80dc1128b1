"""A `Timer` in a process of its own, so that no two libraries share a heap or a thread pool."""

import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.timing import Timer


class LibraryError(Exception):
    """A library is not installed, or it failed, crashed or hung."""


def _serve(make_timer: Callable[[str], object], library: str, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    warnings.simplefilter("ignore")
    timer = None
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            return
        try:
            timer = timer or make_timer(library)
            connection.send(getattr(timer, method)(*arguments))
        except Exception as error:  # noqa: BLE001 - the runner reports it
            connection.send(LibraryError(f"{type(error).__name__}: {error}".splitlines()[0]))


class TimerProcess:
    """Starts at its first call, and again after a crash."""

    def __init__(
        self, library: str, patience: float, make_timer: Callable[[str], object] = Timer
    ) -> None:
        self._make_timer = make_timer
        self._library = library
        self._patience = patience
        self._process: Any = None

    def call(self, method: str, *arguments: object) -> Any:
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(
                target=_serve, args=(self._make_timer, self._library, theirs), daemon=True
            )
            self._process.start()
            theirs.close()
        try:
            self._connection.send((method, arguments))
            if not self._connection.poll(self._patience):
                self.stop()
                raise LibraryError(f"no answer in {self._patience:.0f} s")
            answer = self._connection.recv()
        except (EOFError, OSError):
            self.stop()
            raise LibraryError("its process died") from None
        if isinstance(answer, LibraryError):
            raise answer
        return answer

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None
