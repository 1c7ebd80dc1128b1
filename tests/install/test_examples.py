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
WITH_MDSPAN = [os.environ.get("CLANG", "clang++"), "-std=c++23", "-stdlib=libc++"]
SPANS = ["span: 0 0 0 0 2 5", "image: 2 5 0 2 7 5"]


@pytest.fixture
def run(tmp_path, library):
    """Runs a command beside a copy of the examples, and returns what it prints."""
    for language in ("c", "cpp"):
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


def test_openmp_with_the_static_library(run):
    flags = shlex.split(run("pkg-config", "--static", "--cflags", "--libs", "strew"))
    flags[flags.index("-lstrew")] = "-l:libstrew.a"
    run("cc", "-std=c99", "-fopenmp", *WARNINGS, "c/openmp.c", *flags)
    assert run("./a.out") == "2\n"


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
    assert run("build/spans").splitlines() == SPANS
    assert run("build/eigen").splitlines() == ["101 202 200", "10 20 20", "101 202 200"]


def test_the_example_with_a_real_mdspan(run):
    # The library has libstdc++, but these calls pass it only types that both lay out alike.
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "strew"))
    run(*WITH_MDSPAN, *WARNINGS, "cpp/spans.cpp", *flags)
    assert run("./a.out").splitlines() == [*SPANS, "mdspan: 1 1 2 2 4 4"]


def test_which_arrays_are_views(run):
    eigen = run("pkg-config", "--cflags", "eigen3").replace("-I", "-isystem")
    flags = shlex.split(run("pkg-config", "--cflags", "strew") + eigen)
    run(*WITH_MDSPAN, *WARNINGS, ROOT / "tests" / "install" / "views.cpp", *flags)
    assert run("./a.out") == "with std::mdspan\n"


def test_the_c_header_is_also_old_cpp(run, prefix):
    header = prefix / "include" / "strew" / "strew.h"
    run("c++", "-std=c++11", *WARNINGS, "-fsyntax-only", "-x", "c++", header)


@pytest.mark.parametrize("page", pages_that_need("library"), ids=str)
def test_the_code_in_the_manual_does_what_it_shows(page, prefix, library, tmp_path, monkeypatch):
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(prefix))
    monkeypatch.setenv("PKG_CONFIG_PATH", str(library.parent / "pkgconfig"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))
    run_page(page, tmp_path)
