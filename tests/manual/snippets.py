"""Runs a page's blocks in order, in one folder and one Python namespace.

CONTRIBUTING.md says what each kind of block may hold. Any other block fails.
"""

import contextlib
import doctest
import re
import runpy
import subprocess
import sys
from io import StringIO
from pathlib import Path
from unittest import mock

from manual.targets import make_targets, targets_in_ci

# Commands that take minutes, and the target with which CI does the same work.
STAND_INS = {
    r'pip install \.|pip install "strew @ git\+URL"|pip wheel --no-deps \.': "test-package",
    r"(uv )?pip install \. \./packages/torch-scatter": "test-package",
    r'pip install "strew @ git\+URL" "torch-scatter @ git\+URL#\S+"': "test-package",
    r"cmake -B build/release && cmake --build build/release --parallel": "test-install",
    r"cmake --install build/release --prefix \S+": "test-install",
    r"make bench\S*( \w+=.*)?|python -m benchmarks .*": "test-bench",
}


class SnippetError(AssertionError):
    """A block does not do what it shows, or nothing would run it."""


def run_page(page, folder):
    """Raise `SnippetError` for the first block that fails."""
    names = {}
    with contextlib.chdir(folder), mock.patch.object(sys, "path", [str(folder), *sys.path]):
        for block in page.blocks:
            try:
                _run_block(block, page.blocks, names)
            except SnippetError as error:
                raise SnippetError(f"{page.path}:{block.line}: {error}") from None


def _run_block(block, blocks, names):
    if block.language == "pycon":
        _run_python(block.text, names)
    elif block.language == "console":
        _run_commands(block.text)
    elif block.language == "sh":
        _check_that_ci_runs(block.text)
    elif block.file_name:
        _write_file(block, [later for later in blocks if later.line > block.line])
    elif not _is_diagram(block) and not _is_part_of_a_program(block, blocks):
        raise SnippetError(f"nothing runs this {block.language or 'unnamed'} block")


def _is_diagram(block):
    return block.language == "text" and "→" in block.text.partition("\n")[0]


def _is_part_of_a_program(block, blocks):
    return block.language in ("c", "cpp") and any(
        other.language == block.language and other.file_name and other.line < block.line
        for other in blocks
    )


def _run_python(text, names):
    if not text.startswith(">>> "):
        raise SnippetError("a pycon block begins with >>>")
    # What is written for a GPU must hold on the CPU too.
    text = text.replace('device="cuda"', 'device="cpu"')
    session = doctest.DocTestParser().get_doctest(text, names, "the block", None, 0)
    session.globs = names  # Not a copy, so that a function sees what later blocks assign.
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.FAIL_FAST)
    if runner.run(session, out=report.append, clear_globs=False).failed:
        raise SnippetError("".join(report))


def _run_commands(text):
    before, *commands = re.split(r"^\$ ", text, flags=re.MULTILINE)
    if before or not commands:
        raise SnippetError("a console block begins with $")
    checker = doctest.OutputChecker()
    for command, _, shown in (entry.partition("\n") for entry in commands):
        printed = _output_of(command)
        if not checker.check_output(shown, printed, doctest.ELLIPSIS):
            raise SnippetError(f"`{command}` printed\n{printed}\nand not\n{shown}")


def _output_of(command):
    program, _, arguments = command.partition(" ")
    if program == "strew":
        from support.cli import execute  # noqa: PLC0415 (the library's suite has no Python module)

        return "".join(execute(arguments)[1])
    if program == "python":
        with contextlib.redirect_stdout(StringIO()) as printed:
            runpy.run_path(arguments, run_name="__main__")
        return printed.getvalue()
    done = subprocess.run(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    if done.returncode:
        raise SnippetError(f"`{command}` failed:\n{done.stdout.decode()}")
    return done.stdout.decode()


def _check_that_ci_runs(text):
    for line in text.replace("\\\n", "").splitlines():
        command = line.partition(" #")[0].strip()
        program, target, *_ = *command.split(), "", ""
        if program == "make" and target not in make_targets():
            raise SnippetError(f"the Makefile has no target {target}")
        doers = {doer for pattern, doer in STAND_INS.items() if re.fullmatch(pattern, command)}
        if command == f"make {target}":
            doers.add(target)
        if not doers & targets_in_ci():
            raise SnippetError(f"CI does not run `{command}`")


def _write_file(block, later):
    """Write it with the unnamed C or C++ blocks that follow at the end of its last function."""
    word = "cmake" if block.file_name == "CMakeLists.txt" else block.file_name
    users = [other for other in later if other.language in ("console", "cmake")]
    if not any(word in other.text for other in users):
        raise SnippetError(f"no command uses {block.file_name}")
    text = block.text
    for part in (other for other in later if other.language == block.language):
        if part.file_name or block.language not in ("c", "cpp"):
            break
        text = text.removesuffix("}\n") + part.text + "}\n"
    Path(block.file_name).write_text(text, encoding="utf-8")
