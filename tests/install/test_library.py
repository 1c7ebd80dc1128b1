"""What the installed shared library shows to the outside."""

import ctypes
import re
import subprocess

import numpy as np
import pytest

from pins import exports


@pytest.fixture(scope="module")
def symbols(library):
    command = ["nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_the_c_functions_are_exactly_those_declared(symbols, prefix):
    exports.assert_c_functions_are_those_declared(symbols, prefix / "include")


def test_the_cpp_symbols_are_exactly_those_declared(symbols, prefix):
    exports.assert_cpp_symbols_are_those_declared(symbols, prefix / "include")


def test_it_needs_only_the_system_libraries(library):
    headers = subprocess.check_output(["readelf", "--dynamic", library], text=True)
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([\w+]+)", headers))
    assert "c" in needed
    assert needed <= {"c", "m", "dl", "rt", "pthread", "ld", "gcc_s", "stdc++"}


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "float64", "complex64"])
def test_it_takes_the_dlpack_tensors_of_numpy(library, dtype):
    values = np.random.default_rng(0).integers(0, 2, (2, 6, 8)).astype(dtype)
    x, updates = values[0, ::-1, 1::2].T, values[1, 1:, 2:]
    index = np.int16([3, 0, -1, 2, 3])
    expected = x.copy()
    np.add.at(expected, index, updates)

    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # A capsule holds a DLManagedTensor, which begins with the DLTensor.
    capsules = [array.__dlpack__() for array in (x, x, index, updates)]
    tensors = [ctypes.c_void_p(pointer_in(capsule, b"dltensor")) for capsule in capsules]
    add = 2
    assert ctypes.CDLL(library).strew_scatter(*tensors, add, 0, None) == 0
    assert x.tobytes() == expected.tobytes()
