"""The GPU benchmark, run small on the CPU."""

import json

import pytest
from benchmarks.workloads import SUITES, MissingDataError
from commands import run, shadow

# Each form and op of the scatters once.
SCATTERS = [
    "graph_max", "unique", "cache_decode", "cache_last_axis", "gather_rows", "graph_set",
    "tensor_scatter_sub", "elements", "column_major", "graph_add_csr",
]  # fmt: skip
# With unique indices, one rounding or none, any order gives the same bits.
EXACT = [*SCATTERS[:5], "segment_max", "offsets_max", "argmax_64", "kv_decode", "kv_prefill"]
TINY = ["--device=cpu", "--scale=0.001", "--rounds=1"]


def has_data(row):
    try:
        row.workload(1e-4)
    except MissingDataError:
        return False
    return True


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    suites = [SUITES[name] for name in ("segments", "messages", "caches")]
    rows = [row.name for suite in suites for row in suite if has_data(row)]
    rows = [*SCATTERS, *(row for row in rows if not row.startswith("bincount"))]
    output = tmp_path_factory.mktemp("gpu") / "figures.json"
    # Compiling for JAX would be most of the time.
    unoptimised = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1", "OMP_NUM_THREADS": "1"}
    table = run("benchmarks.gpu", *rows, *TINY, "--output", output, **unoptimised).stdout
    found = json.loads(output.read_text())["rows"]
    assert set(found) == set(rows)
    assert all(f"| `{row}` |" in table for row in rows)
    return found


def test_every_entrant_runs_every_row_and_gets_the_answer(figures):
    for row, timings in figures.items():
        libraries = {"strew", "PyTorch"} | (set() if row.startswith("coalesce") else {"JAX"})
        for columns in (("strew", "default"), ("strew", "deterministic")):
            assert {t["name"].split()[0] for t in timings if t["column"] in columns} == libraries
        has_16_bits = "f16" in row or row == "expert_combine"
        for timing in timings:
            assert timing["failure"] is None, (row, timing)
            assert timing["exact"] or row not in EXACT, (row, timing)
            is_close = timing["relative_error"] < (0.02 if has_16_bits else 1e-4)
            assert is_close or row == "graph_set", (row, timing)


@pytest.mark.parametrize("row", ["messages_planned_64", "bags_1m"])
def test_planned_sums_meet_atomics_a_csr_product_and_embedding_bag(figures, row):
    names = " ".join(timing["name"] for timing in figures[row])
    assert all(name in names for name in ("index_add_", "CSR @ x", "embedding_bag"))


def test_a_peer_with_a_wrong_answer_is_not_counted(tmp_path):
    spoil = "import torch; torch.segment_reduce = lambda *a, offsets, **k: 9.0 * offsets[1:]"
    path = shadow(tmp_path, "sitecustomize", spoil)
    output = tmp_path / "figures.json"
    done = run(
        "benchmarks.gpu", "sorted_add", *TINY, "--peers=torch", "--output", output, PYTHONPATH=path
    )
    assert "segment_reduce (default): ValueError: wrong result" in done.stdout
    for timing in json.loads(output.read_text())["rows"]["sorted_add"]:
        assert (timing["seconds"] == float("inf")) == ("segment_reduce" in timing["name"])


def test_libraries_that_cannot_set_up_a_row_leave_the_other_figures(tmp_path):
    spoil = "import jax, torch; jax.stages.Lowered.compile = torch.Tensor.to_sparse_csr = None"
    path = shadow(tmp_path, "sitecustomize", spoil)
    output = tmp_path / "figures.json"
    run("benchmarks.gpu", "sorted_add", "bags_10k", *TINY, "--output", output, PYTHONPATH=path)
    failed = {
        row: {timing["name"] for timing in timings if timing["failure"]}
        for row, timings in json.loads(output.read_text())["rows"].items()
    }
    assert failed == {"sorted_add": {"JAX"}, "bags_10k": {"JAX", "PyTorch"}}
