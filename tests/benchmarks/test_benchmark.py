"""The benchmark at a tiny scale. Nothing here looks at a time."""

import json
import os
import subprocess
import sys
import xml.etree.ElementTree as ET
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from benchmarks.libraries import PEERS  # noqa: E402
from benchmarks.workloads import ROWS, Workload  # noqa: E402

from benchmarks import oracle, report  # noqa: E402

TINY = ["--scale", "0.001", "--rounds", "1", "--seconds", "0.001"]


def bench(folder, *arguments, status=0, **environment):
    command = [sys.executable, "-m", "benchmarks", *TINY, "--output", folder, *arguments]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads((folder / "results.json").read_text())


def shadow(folder, module, source):
    """Return a PYTHONPATH on which `module` is `source`."""
    (folder / f"{module}.py").write_text(source)
    return os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])


def test_every_spelling_does_its_row_and_strew_has_the_serial_bits(tmp_path):
    results = bench(tmp_path)
    assert results["missing"] == {}
    assert [row["name"] for row in results["rows"]] == [row.name for row in ROWS]
    table = (tmp_path / "results.md").read_text(encoding="utf-8")
    chart = "".join(ET.parse(tmp_path / "chart.svg").getroot().itertext())
    for row in results["rows"]:
        if "skipped" in row and not os.environ.get("CI"):
            continue
        assert [found["same_bits"] for found in row["strew"].values()] == [True, True]
        assert row["strew"]["default"]["explanation"]["strategy"]
        assert tuple(row["peers"]) == PEERS
        for peer, found in row["peers"].items():
            for spelling in found["tried"]:
                # ONNX Runtime's threads may lose updates.
                races = peer == "onnxruntime" and "wrong" in (spelling["failure"] or "")
                assert races or spelling["failure"] in (None, "has no such operation"), row["name"]
        loop = row["peers"]["numba"]
        assert loop["failure"] or loop["same_bits"]
        assert f"`{row['name']}`" in table
        assert row["name"] in chart


def test_absent_data_and_peers_are_reported_and_the_rest_runs(tmp_path):
    path = shadow(tmp_path, "tensorflow", "raise ImportError('not here')")
    options = ["--peers", "tensorflow,numpy", "--threads", "1,3"]
    results = bench(
        tmp_path, "mesh", "hist*", *options, STREW_SHARED=str(tmp_path), PYTHONPATH=path
    )
    histogram, mesh = results["rows"]
    assert results["missing"] == {"tensorflow": "ImportError: not here"}
    assert "beam_sphere_mesh.npz" in mesh["skipped"]
    assert list(histogram["strew"]) == ["default", "1", "3"]
    assert histogram["rival"] == "numpy"


def test_one_wrong_bit_from_strew_fails_the_run(tmp_path):
    sabotage = """
import strew
def scatter(*args, real=strew.scatter, **options):
    result = real(*args, **options)
    result.view("u4")[0] ^= 1
    return result
strew.scatter = scatter
"""
    path = shadow(tmp_path, "sitecustomize", sabotage)
    results = bench(tmp_path, "histogram", "--quick", status=1, PYTHONPATH=path)
    assert report.faults(results)[0] == "histogram (threads: default): the bits differ"


def test_exact_sums_are_timed_and_checked(tmp_path):
    def run(**environment):
        command = [sys.executable, "-m", "benchmarks.exact", *TINY]
        return subprocess.run(
            command,
            cwd=ROOT,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )

    done = run()
    assert done.returncode == 0, done.stdout + done.stderr
    assert "`hot_scalar`" in done.stdout
    sabotage = """
import strew
def scatter(*args, real=strew.scatter, **options):
    return real(*args, **options | {"accumulator": "auto"})
strew.scatter = scatter
"""
    done = run(PYTHONPATH=shadow(tmp_path, "sitecustomize", sabotage))
    assert done.returncode == 1
    assert "WRONG" in done.stdout


def test_the_oracle_keeps_input_order():
    # 1 + 2**24 rounds to 2**24, so input order ends at 3, and the reverse at 4.
    updates = np.float32([2**24, -(2**24), 3])
    work = Workload("rows", "add", np.float32([1, 7]), np.array([0, 0, 0]), updates)
    assert oracle.serial_result(work).tolist() == [3, 7]
    assert oracle.serial_result(replace(work, op="set")).tolist() == [3, 7]
    assert oracle.floor_bytes(work) == 3 * 8 + 3 * 4 + 2 * 4


@pytest.mark.parametrize("name", ["histogram", "graph_add", "elements", "cache_prefill"])
def test_workloads_repeat_and_their_updates_follow_the_scale(name):
    row = next(row for row in ROWS if row.name == name)
    small, again, large = (row.workload(scale) for scale in (2**-6, 2**-6, 2**-4))
    assert small.updates.tobytes() == again.updates.tobytes()
    assert large.updates.size == 4 * small.updates.size
