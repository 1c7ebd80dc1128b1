"""The checks and the report of message passing and training steps. Nothing here looks at a time."""

import json
from dataclasses import replace

import numpy as np
from benchmarks.workloads import Workload
from commands import TINY, run, shadow

from benchmarks import costs, oracle, report


def faults(folder, *rows, sabotage):
    path = shadow(folder, "sitecustomize", sabotage)
    options = "--quick", "--threads", "", "--output", folder
    run("benchmarks", *rows, *TINY, *options, status=1, PYTHONPATH=path)
    return report.faults(json.loads((folder / "results.json").read_text()))


def test_a_wrong_gradient_fails_the_run(tmp_path, shared):
    sabotage = """
import strew
def gather_scatter(*args, real=strew.gather_scatter, **options):
    result = real(*args, **options)
    if getattr(result, "requires_grad", False):
        result.register_hook(lambda cotangent: cotangent * 1.05)
    return result
strew.gather_scatter = gather_scatter
"""
    rows = ["bags_weighted", "bags_max", "weight_gradient", "heads", "expert_combine", "step_gcn"]
    found = faults(tmp_path, "bags_10k", *rows, sabotage=sabotage)
    assert found == [f"{row} (threads: default): the bits differ" for row in rows]


def test_the_oracle_shares_a_tie_and_leaves_an_empty_bag_zero():
    table, cotangent = np.float32([[-1], [-1], [-2]]), np.float32([[6], [7]])
    ids, bags, no_weights = np.array([0, 1, 2, 1]), np.zeros(4, np.int64), np.float32([])
    work = Workload("bags", "max", table, bags, no_weights, 0, ids, cotangent, 2, "both")
    assert [a.ravel().tolist() for a in oracle.serial_results(work)] == [[-1, 0], [2, 4, 0]]
    weighted = replace(work, op="add", updates=np.float32([1, 2, 3, 4]))
    expected = [[-13, 0], [6, 36, 18], [-6, -6, -12, -6]]
    assert [a.ravel().tolist() for a in oracle.serial_results(weighted)] == expected


def test_the_oracle_sums_a_dot_product_in_sixteen_lanes():
    # Places 0 and 16 share a lane, and cancel. In sequence, 2**24 would swallow both ones.
    x = np.zeros((1, 17), np.float32)
    x[0, [0, 1, 8, 16]] = 2**24, 1, 1, -(2**24)
    edge = np.array([0])
    work = Workload("dots", "add", x, edge, np.float32([]), 0, edge, np.ones_like(x))
    assert oracle.serial_results(work)[0].tolist() == [2]


def test_the_memory_bound_does_not_grow_with_edges_times_features():
    x, edges = np.zeros((10, 64), np.float32), np.zeros(1000, np.int64)
    work = Workload("messages", "add", x, edges, np.zeros(1000, np.float32), sources=edges)
    assert costs.message_bytes(work) == 1000 * 256
    assert costs.memory_bound(work, 0) == 16 * 1000 + 12 * 10
    assert costs.memory_bound(replace(work, passes="both"), 0) == 16 * 1000 + 12 * 20 + 3 * x.nbytes


def test_the_report_judges_the_steps_together():
    ratios = {"step_gcn": 1, "step_gat": 2, "step_sage": 2, "step_pna": 3}
    assert list(report.step_verdicts(ratios | {"step_gcn_x10": 0.9, "step_gat_x10": 1.5})) == [
        "The geometric mean on PubMed, **1.86**, misses 2",
        "`step_gcn_x10` keeps 90% of the ratio of `step_gcn`, which meets 80%",
        "`step_gat_x10` keeps 75% of the ratio of `step_gat`, which misses 80%",
    ]
    assert "meets 2" in next(report.step_verdicts(ratios | {"step_pna": 5}))
    assert not list(report.step_verdicts({"step_gcn": 9, "step_gat_x10": 9}))
