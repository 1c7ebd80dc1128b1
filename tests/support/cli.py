"""Runs the `strew` command in this process."""

import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from strew.cli import main
from strew.cli._io.reader import ArraySource, ValueReader
from strew.cli._text.lists import parse_list


class Outcome(NamedTuple):
    """What a command printed."""

    stdout: str
    stderr: str


def execute(command):
    """Return the exit status and the outcome."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        status = main(shlex.split(command))
    return status, Outcome(stdout.getvalue(), stderr.getvalue())


def run(command):
    """Run a command that must succeed."""
    status, outcome = execute(command)
    assert status == 0, outcome.stderr
    return outcome


def printed(command):
    """Return the array that a command prints, as lists."""
    return parse_list(run(command).stdout)


def refusal(command):
    """Return the one line with which a command must fail, having foreseen the failure."""
    status, outcome = execute(command)
    assert status != 0
    assert not outcome.stdout
    assert outcome.stderr.count("\n") == 1
    assert "PYTHONDEVMODE" not in outcome.stderr, outcome.stderr
    return outcome.stderr


def read(text, dtype=None):
    """Return the array that `--x text --dtype dtype` names."""
    return ValueReader(ArraySource.parse("--x", text), dtype).x


def refusal_of_x(text):
    """Return the line with which `--x text` is refused."""
    return refusal(f"run --x {shlex.quote(text)} --indices 0 --updates 1 --op set")
