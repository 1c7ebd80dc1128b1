"""The benchmark of a call's fixed cost runs, and both sides of each row agree."""

import subprocess
import sys
from pathlib import Path


def test_every_row_is_timed_and_checked():
    command = [sys.executable, "-m", "benchmarks.calls", "--rounds", "1"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("\n| `") == 4
