"""Runs the scripts in examples/, and makes its modules importable."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
sys.path.insert(0, str(EXAMPLES))

# PyTorch Geometric 2.8 calls this on import, and PyTorch 2.16 has dropped it.
if not hasattr(torch.jit, "script"):
    torch.jit.script = lambda scripted: scripted


@pytest.fixture
def run_example(monkeypatch):
    """Return a function that runs a script, and gives its variables."""

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        return SimpleNamespace(**runpy.run_path(str(EXAMPLES / script), run_name="__main__"))

    return run
