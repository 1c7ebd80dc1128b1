"""The `strew` command. From the top, its layers are `_commands`, `_options`, `_io` and `_text`.

This module imports little, so that Ctrl-C is answered while the rest loads.
"""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from strew.cli._errors import CommandError, UsageError
from strew.cli._signals import INTERRUPTED, PIPE_CLOSED, exiting_on_signals, unwinding_on_signals

__all__ = ["main"]


def _fail(message: object, status: int = 1) -> int:
    try:
        sys.stdout.flush()
    except OSError:
        # Otherwise Python would flush again as it exits, and print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with suppress(OSError):
        print("strew:", " ".join(str(message).splitlines()), file=sys.stderr)
    return status


def _report(words: Sequence[str]) -> int:
    if sys.stdout is None:
        sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for file names
    try:
        with exiting_on_signals():
            from strew.cli._parser import execute  # noqa: PLC0415 - loads NumPy and the extension
        status = execute(words)
        sys.stdout.flush()
    except UsageError as error:
        return _fail(error, 2)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BrokenPipeError:
        return _fail("the output pipe was closed early", PIPE_CLOSED)
    except MemoryError as error:
        return _fail(f"out of memory: {error}".removesuffix(": "))
    except OSError as error:
        return _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
    except (CommandError, IndexError, TypeError, ValueError) as error:
        return _fail(error)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        return _fail(f"{type(error).__name__}: {error} (PYTHONDEVMODE=1 shows where)")
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status. A failure is one line on stderr."""
    with unwinding_on_signals(owns_process=argv is None):
        return _report(sys.argv[1:] if argv is None else argv)
