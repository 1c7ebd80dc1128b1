"""The sweep at a tiny scale. Nothing here looks at a time."""

import json

import numpy as np
import pytest
from benchmarks.workloads.model import Source
from commands import TINY, run

from benchmarks import sweep


def test_every_peer_and_strew_get_the_answer_at_each_kind_of_point(tmp_path):
    # Zipf ids leave segments empty.
    grid = ["--elements=600000", "--widths=1,3", "--lengths=2", "--indices=int32", "--skews=zipf"]
    done = run("benchmarks.sweep", *TINY, *grid, "--output", tmp_path)
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert len(rows) == 3 * 2 * 2
    for row in rows:
        assert row["strew"]["default"]["same_bits"]
        assert len(row["peers"]) == 6
        for peer, found in row["peers"].items():
            for spelling in found["tried"]:
                assert spelling["failure"] is None, (row["name"], peer)
        assert (f"| `{row['name']}` |" in done.stdout) == (row["ratio"] < 1)
    assert "over all 12 rows" in done.stdout


def test_a_point_has_the_shape_order_and_skew_of_its_name():
    point = sweep.Point("max", 30_000, 3, 10, "int32", "sorted", "zipf")
    work = point.build(Source(1.0))
    assert point.name == "max/10000x3>1000/int32/sorted/zipf"
    assert (work.updates.shape, work.x.shape, work.index.dtype) == ((10_000, 3), (1000, 3), "i4")
    assert (np.diff(work.index) >= 0).all()
    assert np.bincount(work.index).max() > 1000
    assert work.alternates


def test_a_draw_repeats_and_another_seed_gives_other_points():
    axes = [["add", "max"], [10**6], list(range(1, 30)), [3], ["int64"], ["random"], ["uniform"]]
    assert len(set(sweep.sample(axes, 10, 0))) == 10
    assert sweep.sample(axes, 10, 0) == sweep.sample(axes, 10, 0) != sweep.sample(axes, 10, 1)
    assert len(sweep.sample(axes, 1000, 0)) == 2 * 29


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--ops=median", "'median' is none of add"),
        ("--widths=0", "below 1"),
        ("--ops=", "no point"),
    ],
)
def test_a_bad_axis_is_refused(option, message):
    assert message in run("benchmarks.sweep", option, status=2).stderr
