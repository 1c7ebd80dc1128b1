"""What `make test-macos` has linked. Nothing here runs it."""

import re

import pytest

from ports.binaries import ROOT, assert_exports_are_those_declared, llvm

LIBRARY = ROOT / "build/macos/src/c_api/libstrew.dylib"
MODULE = ROOT / "build/macos/python/_core.so"


def symbols(path, *which):
    return [name.removeprefix("_") for name in llvm("nm", "-j", *which, path).split()]


def left_to_the_process(path):
    """Return the undefined symbols that are bound to no library."""
    return re.findall(r" _(\S+) \(dynamically looked up\)", llvm("nm", "-mu", path))


@pytest.mark.parametrize(("path", "kind"), [(LIBRARY, "DYLIB"), (MODULE, "BUNDLE")])
def test_it_loads_on_the_first_apple_silicon_with_only_the_systems_libraries(path, kind):
    headers = llvm("objdump", "--macho", "--private-headers", path)
    assert re.search(rf"MH_MAGIC_64 +ARM64 +ALL +0x00 +{kind} ", headers)
    assert re.search(r"platform macos\s+sdk \S+\s+minos 11\.0\n", headers)
    needed = re.findall(r"LC_LOAD_DYLIB\n.*\n +name \S*/lib([\w+]+)\.", headers)
    assert sorted(needed) == ["System", "c++"]
    # Without these, dlclose could unmap the code that the pool's threads run.
    assert "MH_HAS_TLV_DESCRIPTORS" in headers


def test_the_library_exports_what_the_headers_declare():
    assert_exports_are_those_declared(symbols(LIBRARY, "--extern-only", "--defined-only"))


def test_the_module_exports_only_its_entry_point():
    assert symbols(MODULE, "--extern-only", "--defined-only") == ["PyInit__core"]


def test_only_the_interpreters_own_symbols_are_left_undefined():
    assert left_to_the_process(LIBRARY) == []
    wanted = set(left_to_the_process(MODULE))
    offered = symbols(ROOT / "build/macos-python/bin/python", "--extern-only", "--defined-only")
    assert "PyType_Type" in wanted
    assert wanted - set(offered) == set()
