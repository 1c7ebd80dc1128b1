"""Runs the benchmarks' commands as a user does."""

import os
import subprocess
import sys
from pathlib import Path

TINY = ["--scale", "0.001", "--rounds", "1", "--seconds", "0.001"]


def run(module, *arguments, status=0, **environment):
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        cwd=Path(__file__).resolve().parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def shadow(folder, module, source):
    """Return a PYTHONPATH on which `module` is `source`."""
    (folder / f"{module}.py").write_text(source)
    return os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
