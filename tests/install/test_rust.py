"""The Rust crate on the installed library. `make test-rust` has it build the checkout."""

import shutil
import subprocess
import tomllib

import pytest

from manual.pages import ROOT, pages_that_need
from manual.snippets import run_page


@pytest.fixture
def crate(tmp_path, library, monkeypatch):
    """A copy without the rest of the checkout, so that it can only use the installed library."""
    monkeypatch.setenv("PKG_CONFIG_PATH", str(library.parent / "pkgconfig"))
    monkeypatch.setenv("CARGO_INCREMENTAL", "0")
    monkeypatch.setenv("CARGO_PROFILE_DEV_DEBUG", "0")
    monkeypatch.delenv("CARGO_TARGET_DIR", raising=False)
    copy = tmp_path / "strew" / "packages" / "rust"
    return shutil.copytree(ROOT / "packages/rust", copy, ignore=shutil.ignore_patterns("target"))


@pytest.mark.parametrize("page", pages_that_need("cargo"), ids=str)
def test_the_program_in_the_manual_needs_no_library_path(page, crate, tmp_path):
    (folder := tmp_path / "example").mkdir()
    run_page(page, folder)
    assert subprocess.check_output(folder / "target" / "debug" / "example", env={})


def test_set_at_on_column_major_data(crate):
    output = subprocess.check_output(["cargo", "run", "--example", "set_at"], cwd=crate, text=True)
    assert output.splitlines() == [
        "set [1]: [10.0, 99.0, 12.0]",
        "set [1, 1]: [10.0, 99.0, 12.0]",
        "set [5]: [10.0, 11.0, 12.0]",
        "set [-1]: [10.0, 11.0, 99.0]",
        "rows [-1, 0]: [2.0, 11.0, 1.0, 4.0, 21.0, 3.0]",
    ]


def test_the_crate_has_the_version_of_the_library_and_no_dependencies(crate):
    installed = subprocess.check_output(["pkg-config", "--modversion", "strew"], text=True)
    locked = tomllib.loads((crate / "Cargo.lock").read_text())["package"]
    assert locked == [{"name": "strew", "version": installed.strip()}]
