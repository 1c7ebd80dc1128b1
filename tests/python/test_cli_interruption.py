"""Ctrl-C at any point of a command that writes."""

import io
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import strew
from support.cli import execute, run
from support.programs import run_program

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


# Presses Ctrl-C as one module begins to load, in a process that has imported nothing of strew.
PRESS_ON_IMPORT = """
import runpy, signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            signal.raise_signal({number})

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
{start}
"""
AS_MODULE = "runpy.run_module('strew', run_name='__main__')"
AS_SCRIPT = "from strew.cli import main; sys.exit(main())"


@pytest.mark.parametrize(
    ("start", "module", "number"),
    [
        (AS_MODULE, "numpy", signal.SIGINT),
        (AS_SCRIPT, "numpy", signal.SIGTERM),
        # NumPy's extension imports this one, and reports any failure as an ImportError.
        (AS_SCRIPT, "datetime", signal.SIGINT),
        (AS_MODULE, "strew._core", signal.SIGINT),
        (AS_SCRIPT, "ml_dtypes", signal.SIGINT),
    ],
)
def test_ctrl_c_while_the_command_loads_is_one_line(start, module, number):
    program = PRESS_ON_IMPORT.format(start=start, module=module, number=int(number))
    done = subprocess.run(
        [sys.executable, "-c", program, "info"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "strew: interrupted\n")


def test_any_public_name_may_be_the_first_to_load():
    program = """
    import os, strew, numpy

    for name in strew.__all__:
        if (child := os.fork()) == 0:
            getattr(strew, name)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0, name
    print(len(strew.__all__))
    """
    assert int(run_program(program)) == len(strew.__all__)
