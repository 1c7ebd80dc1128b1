"""Reads the files that were built for another system."""

import subprocess
from pathlib import Path

from pins import exports

ROOT = Path(__file__).resolve().parents[2]


def llvm(tool, *arguments):
    return subprocess.check_output([f"llvm-{tool}-19", *arguments], text=True)


def assert_exports_are_those_declared(mangled):
    symbols = llvm("cxxfilt", "--no-strip-underscore", *mangled).splitlines()
    exports.assert_c_functions_are_those_declared(symbols, ROOT / "include")
    exports.assert_cpp_symbols_are_those_declared(symbols, ROOT / "include")
