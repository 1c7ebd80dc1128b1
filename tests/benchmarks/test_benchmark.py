"""The benchmark at a tiny scale. Nothing here looks at a time."""

import csv
import json
import os
import sys
import xml.etree.ElementTree as ET
from dataclasses import replace
from statistics import geometric_mean

import numpy as np
import pytest
from benchmarks.libraries import PEERS
from benchmarks.workloads import ROWS, SUITES, Workload
from commands import TINY, run, shadow

import strew
from benchmarks import costs, machine, memory, oracle, report
from strew._internals import tuned


def bench(folder, *arguments, status=0, **environment):
    run("benchmarks", *TINY, "--output", folder, *arguments, status=status, **environment)
    return json.loads((folder / "results.json").read_text())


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
        explanation = row["strew"]["default"]["explanation"]
        if row["name"].startswith("step_"):
            assert 0 < explanation["product_share"] < explanation["dense_share"] < 1
        else:
            assert explanation["strategy"]
        assert tuple(row["peers"]) == PEERS
        for peer, found in row["peers"].items():
            for spelling in found["tried"]:
                # ONNX Runtime's threads may lose updates.
                races = peer == "onnxruntime" and "wrong" in (spelling["failure"] or "")
                assert races or spelling["failure"] in (None, "has no such operation"), row["name"]
        loop = row["peers"]["numba"]
        # Where strew sums in float64, the loop takes the quicker float32.
        if row["name"] in ("segment_mean", "softmax", "softmax_8", "statistics"):
            assert (loop["relative_error"] or 0) < 1e-5
        else:
            assert loop["failure"] or loop["same_bits"], row["name"]
        assert f"`{row['name']}`" in table
        assert row["name"] in chart
    timed = [row for row in results["rows"] if "ratio" in row]
    assert results["mean_ratio"] == pytest.approx(geometric_mean(row["ratio"] for row in timed))
    assert f"over all {len(timed)} rows" in table
    lines = csv.DictReader((tmp_path / "results.csv").read_text(encoding="utf-8").splitlines())
    assert {line["Row"]: float(line["Ratio"]) for line in lines} == {
        row["name"]: round(row["ratio"], 2) for row in timed
    }
    assert "Edges x features" in table
    assert ("The geometric mean on PubMed" in table) == ("ratio" in results["rows"][-1])


def test_a_suite_runs_its_own_rows(tmp_path):
    results = bench(tmp_path, "--suite", "indexing", "--quick")
    assert [row["name"] for row in results["rows"]] == [row.name for row in SUITES["indexing"]]
    assert "no suite is called 'all'" in run("benchmarks", "--suite", "all", status=2).stderr
    assert "no row matches" in run("benchmarks", "tiny", "--suite", "indexing", status=2).stderr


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


def test_each_result_of_a_segment_function_is_checked(tmp_path):
    sabotage = """
import strew
def spoiled(real, spoil):
    def function(*args, **options):
        result = real(*args, **options)
        spoil(result[-1] if isinstance(result, tuple) else result)
        return result
    return function
def flip(bit):
    def spoil(array):
        array.reshape(-1).view("u4")[0] ^= bit
    return spoil
bits = {"segment_reduce": 1, "segment_argmax": 1, "coalesce": 1, "segment_softmax": 32}
for name, bit in bits.items():
    setattr(strew, name, spoiled(getattr(strew, name), flip(bit)))
"""
    rows = ["segment_mean", "softmax", "argmax", "statistics", "coalesce"]
    path = shadow(tmp_path, "sitecustomize", sabotage)
    results = bench(tmp_path, *rows, "--quick", "--threads", "", status=1, PYTHONPATH=path)
    assert report.faults(results) == [f"{row} (threads: default): the bits differ" for row in rows]


def test_exact_sums_are_timed_and_checked(tmp_path):
    assert "`hot_scalar`" in run("benchmarks.exact", *TINY).stdout
    sabotage = """
import strew
def scatter(*args, real=strew.scatter, **options):
    return real(*args, **options | {"accumulator": "auto"})
strew.scatter = scatter
"""
    path = shadow(tmp_path, "sitecustomize", sabotage)
    assert "WRONG" in run("benchmarks.exact", *TINY, status=1, PYTHONPATH=path).stdout


def test_the_report_lists_what_falls_short():
    def row(name, ratio, target, extra_mib=0, at_most=None):
        ours = {"seconds": 1 / ratio, "extra_bytes": extra_mib * 2**20, "same_bits": True}
        figures = {"ratio": ratio, "target": target, "memory_bound_bytes": 16 * 2**20}
        return {"name": name, "at_most": at_most, "strew": {"default": ours}, **figures}

    rows = [row("met", 8, 8, 19), row("short", 2, 3, 21, ("met", 1.2)), row("lost", 0.5, None)]
    assert report.notes({"rows": rows, "missing": {}}).splitlines() == [
        "- Under its target: `short`, 2.00 for 3",
        "- `short` takes 4.00x the time of `met`, over 1.2",
        "- Over the memory bound: `short`, 21.0 MiB for 16.0",
    ]
    assert report.headline(rows).endswith("3 rows: **2.00**. The worst is `lost`, at **0.50**.")


def test_the_memory_bound_is_the_documented_one():
    ids, table = np.zeros(1000, np.int64), np.zeros((10, 8), np.float32)
    work = Workload("segments", "add", table, ids, np.zeros((1000, 8), np.float32))
    assert costs.memory_bound(work, 2) == 16 * 1000 + 2 * machine.core_cache_bytes()
    assert costs.memory_bound(replace(work, op="softmax"), 0) == 16 * 1000 + 32 * 80
    assert costs.memory_bound(replace(work, index=np.broadcast_to(0, 10**9)), 1) == 2**30


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_workspace_kept_from_the_last_call_still_counts():
    ids = np.random.default_rng(0).integers(2**22, size=2**22)
    x, updates = np.ones(2**22, np.float32), np.ones(2**22, np.float32)
    with tuned(strategy="sort"):
        scratch = strew.explain(strew.scatter, x, ids, updates, "add", out=x).scratch_bytes
        assert 16 * 2**20 < scratch < 256 * 2**20
        strew.scatter(x, ids, updates, "add", out=x)
        peak = memory.PeakMemory()
        strew.scatter(x, ids, updates, "add", out=x)
    assert peak.rise() > scratch / 2


def test_the_oracle_reduces_segments_as_documented():
    ids, data = np.array([2, 0, 2, 2]), np.float32([1, -5, 7, 7])

    def results(op):
        work = Workload("segments", op, np.zeros(3, np.float32), ids, data)
        return [array.tolist() for array in oracle.serial_results(work)]

    assert results("add") == [[-5, 0, 15]]
    assert results("argmax") == [[1, -1, 2]]
    assert results("statistics") == [[-5, 0, 5], [-5, 0, 1], [-5, 0, 7], [0, 0, np.float32(8**0.5)]]
    share = 1 / (2 + np.exp(-6))
    assert results("softmax")[0] == pytest.approx([1 - 2 * share, 1, share, share])


def test_the_oracle_keeps_input_order():
    # 1 + 2**24 rounds to 2**24, so input order ends at 3, and the reverse at 4.
    updates = np.float32([2**24, -(2**24), 3])
    work = Workload("rows", "add", np.float32([1, 7]), np.array([0, 0, 0]), updates)
    assert oracle.serial_results(work)[0].tolist() == [3, 7]
    assert oracle.serial_results(replace(work, op="set"))[0].tolist() == [3, 7]
    assert costs.floor_bytes(work) == 3 * 8 + 3 * 4 + 2 * 4


@pytest.mark.parametrize(
    "name", ["histogram", "graph_add", "elements", "cache_prefill", "softmax_8"]
)
def test_workloads_repeat_and_their_updates_follow_the_scale(name):
    row = next(row for row in ROWS if row.name == name)
    small, again, large = (row.workload(scale) for scale in (2**-6, 2**-6, 2**-4))
    assert small.updates.tobytes() == again.updates.tobytes()
    assert large.updates.size == 4 * small.updates.size
