"""What `make test-windows` has linked. Nothing here runs it."""

import re
import sys

import pytest

from ports.binaries import ROOT, assert_exports_are_those_declared, llvm

LIBRARY = ROOT / "build/windows/src/c_api/libstrew.dll"
MODULE = ROOT / "build/windows/python/_core.pyd"
SYSTEM = {"KERNEL32.dll", "msvcrt.dll"}
MINGW = {"libgcc_s_seh-1.dll", "libstdc++-6.dll", "libwinpthread-1.dll"}
PYTHON = "python{}{}.dll".format(*sys.version_info)


def names(table, path):
    return re.findall(r"^  Name: (\S+)", llvm("readobj", f"--coff-{table}", path), re.MULTILINE)


@pytest.mark.parametrize("path", [LIBRARY, MODULE])
def test_it_is_a_dll_for_x86_64(path):
    headers = llvm("readobj", "--file-headers", path)
    assert "IMAGE_FILE_MACHINE_AMD64" in headers
    assert "IMAGE_FILE_DLL" in headers


def test_the_library_exports_what_the_headers_declare():
    assert_exports_are_those_declared(names("exports", LIBRARY))


def test_the_module_exports_its_entry_point():
    assert "PyInit__core" in names("exports", MODULE)


def test_only_the_library_needs_the_runtime_of_mingw():
    assert set(names("imports", LIBRARY)) == SYSTEM | MINGW
    assert set(names("imports", MODULE)) == SYSTEM | {PYTHON}
