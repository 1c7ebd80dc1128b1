"""Runs Python programs in processes of their own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

# Only so that a deadlock fails instead of hanging.
_PATIENCE = 600


def run_program(program, *arguments):
    """Return what a program prints. It may import `support`, and must succeed without a warning."""
    path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [
            sys.executable,
            "-W",
            "ignore::DeprecationWarning",
            "-c",
            textwrap.dedent(program),
            *arguments,
        ],
        capture_output=True,
        check=False,
        env=os.environ | {"PYTHONPATH": path},
        text=True,
        timeout=_PATIENCE,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout
