"""The benchmark of `strew.verify` runs, and finds what it expects."""

import subprocess
import sys
from pathlib import Path


def test_every_workload_is_timed_and_judged():
    command = [sys.executable, "-m", "benchmarks.verify", "--millions", "0.01"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("0.01M") == 4
