"""The `strew` command.

A command is a module with `add_arguments(parser)` and `execute(arguments)`, named in `_COMMANDS`.
`execute` returns the exit status, or None for 0.
"""

import argparse
import importlib
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn

import strew
from strew.cli._errors import CommandError, UsageError

__all__ = ["main"]

_COMMANDS = ("run", "compare", "verify", "cases", "demo", "info")
_NEGATIVE_VALUE = re.compile(r"-(\d|\.\d|inf|nan)", re.IGNORECASE)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def _make_parser() -> _Parser:
    parser = _Parser(
        prog="strew", description="Exact, fast scatter and gather.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"strew {strew.__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    for name in _COMMANDS:
        module = importlib.import_module(f"{__name__}._{name}")
        command = commands.add_parser(
            name,
            help=(module.__doc__ or "").partition("\n")[0],
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
    return parser


def _attach_negative_values(words: Sequence[str]) -> list[str]:
    """Turn `--indices -1,2` into `--indices=-1,2`, or argparse would see two options."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--?[a-z][\w-]*", joined[-1]) and _NEGATIVE_VALUE.match(word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _execute(words: Sequence[str]) -> int:
    parser = _make_parser()
    try:
        arguments, rest = parser.parse_known_args(_attach_negative_values(words or ["--help"]))
    except SystemExit:  # --help or --version has been printed.
        return 0
    if rest and "rest" not in arguments:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    arguments.rest = rest
    return arguments.execute(arguments) or 0


def _interrupt(*_: object) -> None:
    """Raise KeyboardInterrupt, unless that would cut short the tidying up after an earlier one."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    if error is None:
        raise KeyboardInterrupt


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Let `kill` and a closed terminal unwind as Ctrl-C does, so that unfinished files go."""
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                    handlers.callback(signal.signal, number, signal.signal(number, _interrupt))
        yield


def _fail(message: object, status: int = 1) -> int:
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would try again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with suppress(OSError):
        print("strew:", " ".join(str(message).splitlines()), file=sys.stderr)
    return status


@_unwinding_on_signals()
def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status. A failure is one line on stderr."""
    if sys.stdout is None:
        sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for file names
    try:
        status = _execute(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except UsageError as error:
        return _fail(error, 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    except BrokenPipeError:
        return _fail("the output pipe was closed early", 128 + signal.SIGPIPE)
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
