"""Parses a command line, and hands it to the module of its command."""

import argparse
import re
from collections.abc import Sequence
from typing import NoReturn

import strew
from strew.cli._commands import cases, compare, demo, info, run, verify
from strew.cli._errors import UsageError

COMMANDS = {
    "run": run,
    "compare": compare,
    "verify": verify,
    "cases": cases,
    "demo": demo,
    "info": info,
}
_EXIT_STATUS = """\
exit status (a failure is one line on stderr):
  0    success
  1    an input, an index or the output was refused
  2    the options make no sense
  3    the results are different, or the output is wrong
  4    the command could not tell
  130  stopped by Ctrl-C, kill or a closed terminal; every output is whole or absent
  141  the pipe on stdout was closed
"""
_NEGATIVE_VALUE = re.compile(r"-(\d|\.\d|inf|nan)", re.IGNORECASE)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of every command."""
    parser = _Parser(
        prog="strew",
        description="Exact, fast scatter and gather. `python -m strew` is the same command.",
        epilog=_EXIT_STATUS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"strew {strew.__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    for name, module in COMMANDS.items():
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


def execute(words: Sequence[str]) -> int:
    """Carry out a command line, and return its exit status."""
    parser = make_parser()
    try:
        arguments, rest = parser.parse_known_args(_attach_negative_values(words or ["--help"]))
    except SystemExit:  # --help or --version has been printed.
        return 0
    if rest and "rest" not in arguments:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    arguments.rest = rest
    return arguments.execute(arguments) or 0
