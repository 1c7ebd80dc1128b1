"""The GPU benchmark, run small on the CPU."""

import json
import subprocess
import sys
from pathlib import Path


def test_every_entrant_runs_every_form_and_gets_the_answer(tmp_path):
    # Each form and op once. With unique indices or one rounding, any order gives the same bits.
    exact = ["graph_max", "unique", "cache_decode", "cache_last_axis", "gather_rows"]
    rows = [*exact, "graph_set", "tensor_scatter_sub", "elements", "column_major"]
    rows += ["graph_add_csr", "messages_planned_64"]
    output = tmp_path / "figures.json"
    command = ["-m", "benchmarks.gpu", *rows, "--device=cpu", "--scale=0.001", "--output", output]
    done = subprocess.run(
        [sys.executable, *command],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    figures = json.loads(output.read_text())["rows"]
    for row in rows:
        assert f"| `{row}` |" in done.stdout
        assert {timing["name"].split()[0] for timing in figures[row]} == {"strew", "PyTorch", "JAX"}
        for timing in figures[row]:
            assert timing["failure"] is None, (row, timing)
            assert timing["exact"] or row not in exact, (row, timing)
