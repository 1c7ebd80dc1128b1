"""Runs the package on the emulated CUDA back end. `make test-cuda-python` builds that."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path

import pytest

import strew

LIBRARY = Path(__file__).parents[2] / "build/dev/tests/cuda/libstrew_emulated_module.so"


def _load(name):
    loader = importlib.machinery.ExtensionFileLoader(name, str(LIBRARY))
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader(name, loader))
    loader.exec_module(module)
    sys.modules[name] = module
    return module


assert "strew._core" not in sys.modules, "run these tests in a process of their own"
strew._core = _load("strew._core")
emulator = _load("emulator")
sys.modules["cupy"] = importlib.import_module("emulated.cupy")


@pytest.fixture(autouse=True)
def _ordinary_machine():
    yield
    emulator.machine.is_prompt, emulator.machine.has_kernels = False, True
