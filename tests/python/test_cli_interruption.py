"""Ctrl-C at any point of a command that writes."""

import io
import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest

from support.cli import execute, run

CASES = "cases ascend.tensor_scatter_sub --count 2 --dtypes int32"
RUN = "run --x 1,2 --indices 0 --updates 3 --op add"
FILE_OPERATIONS = [
    (io, "open"),
    *((os, name) for name in ("mkdir", "fsync", "rename", "replace", "unlink", "rmdir")),
]


@pytest.fixture(autouse=True)
def _in_the_foreground(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A process started in the background inherits an order to ignore Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path("work").rglob("*")}


def start_afresh():
    shutil.rmtree("work", ignore_errors=True)
    Path("work/empty").mkdir(parents=True)
    Path("work/old.npy").write_bytes(b"earlier")


def execute_impatiently(command, patience):
    """Press Ctrl-C after each operation on a file, but for the first few."""
    count = itertools.count()

    def then_press(operation):
        def operate(*arguments, **options):
            result = operation(*arguments, **options)
            if next(count) >= patience:
                signal.raise_signal(signal.SIGINT)
            return result

        return operate

    with pytest.MonkeyPatch.context() as patch:
        for module, name in FILE_OPERATIONS:
            patch.setattr(module, name, then_press(getattr(module, name)))
        return execute(command)


@pytest.mark.parametrize(
    "command",
    [
        f"{RUN} -o work/new.npy",
        f"{RUN} -o work/old.npy",
        f"{CASES} --write work/new",
        f"{CASES} --write work/empty",
        "cases --judge judged --smaller-cases work/new",
    ],
)
def test_everything_is_written_or_nothing(command):
    run("cases ascend.tensor_scatter_sub --count 1 --dtypes int32 --write judged")
    shutil.copy("judged/000/x.bin", "judged/000/output.bin")
    start_afresh()
    nothing = contents()
    finished = execute(command)
    everything = contents()
    assert everything != nothing
    # Every point of a short command, and ever fewer of a long one.
    patience = 0
    while True:
        start_afresh()
        status, outcome = execute_impatiently(command, patience)
        if status != 130:
            break
        assert outcome.stderr == "strew: interrupted\n"
        assert contents() in (nothing, everything)
        patience += 1 if patience < 24 else patience
    assert patience > 0
    assert ((status, outcome), contents()) == (finished, everything)


def test_ctrl_c_inside_a_kernel_is_not_taken_for_its_refusal(monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("k.py").write_text("import signal\ndef run(*_): signal.raise_signal(signal.SIGINT)")
    assert execute(f"{CASES} --kernel k.py:run") == (130, ("", "strew: interrupted\n"))
