"""Builds the examples outside the tree, against the installed library alone."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from manual.pages import pages_that_need
from manual.snippets import run_page

ROOT = Path(__file__).resolve().parents[2]
WARNINGS = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wcast-qual", "-Werror"]


@pytest.fixture
def run(tmp_path, library):
    """Runs a command beside a copy of the examples, and returns what it prints."""
    for language in ("c", "cpp", "rust"):
        shutil.copytree(ROOT / "examples" / language, tmp_path / language)
    environment = os.environ | {
        "PKG_CONFIG_PATH": str(library.parent / "pkgconfig"),
        "LD_LIBRARY_PATH": str(library.parent),
    }

    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    return run


def check_kv_cache(output):
    first, second, error = output.splitlines()
    assert (first, second) == ("sequence 0: 1 2 3 0", "sequence 1: 7 11 12 13")
    assert error.startswith("stopped by ascend.scatter: ")
    assert "[1] is 4" in error


def test_c99_through_pkg_config(run):
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "strew"))
    run("cc", "-std=c99", *WARNINGS, "c/kv_cache.c", *flags, "-o", "kv_cache")
    check_kv_cache(run("./kv_cache"))


def test_c_through_find_package(run, prefix):
    run("cmake", "-S", "c", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    check_kv_cache(run("build/kv_cache"))


def test_cpp_through_find_package(run, prefix):
    run("cmake", "-S", "cpp", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    error, *rows = run("build/embedding_gradient").splitlines()
    assert error.startswith("refused, with nothing written: scatter: ")
    assert rows == ["row 0: 31 41", "row 1: 2 2", "row 2: 83 103"]


def test_rust_on_column_major_data(run):
    libdir = run("pkg-config", "--variable=libdir", "strew").strip()
    run("rustc", "--edition", "2021", "-D", "warnings", "rust/set_at.rs", "-L", libdir)
    assert run("./set_at").splitlines() == [
        "set [1]: [10.0, 99.0, 12.0]",
        "set [1, 1]: [10.0, 99.0, 12.0]",
        "set [5]: [10.0, 11.0, 12.0]",
        "set [-1]: [10.0, 11.0, 99.0]",
        "rows [-1, 0]: [2.0, 11.0, 1.0, 4.0, 21.0, 3.0]",
    ]


def test_the_c_header_is_also_old_cpp(run, prefix):
    header = prefix / "include" / "strew" / "strew.h"
    run("c++", "-std=c++11", *WARNINGS, "-fsyntax-only", "-x", "c++", header)


@pytest.mark.parametrize("page", pages_that_need("library"), ids=str)
def test_the_code_in_the_manual_does_what_it_shows(page, prefix, library, tmp_path, monkeypatch):
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(prefix))
    monkeypatch.setenv("PKG_CONFIG_PATH", str(library.parent / "pkgconfig"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))
    run_page(page, tmp_path)
