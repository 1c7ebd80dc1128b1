"""The checks of how time grows with size. Nothing here looks at a time."""

import json
import sys

import pytest
from commands import run, shadow

SMALL = ["--edges=2000,1100000", "--nodes=300", "--rounds=1"]


def results(path, **ratios):
    rows = [{"name": name} | ({"ratio": ratio} if ratio else {}) for name, ratio in ratios.items()]
    path.write_text(json.dumps({"rows": rows}))
    return path


def test_a_row_that_halves_its_ratio_or_does_not_finish_fails_the_comparison(tmp_path):
    first = results(tmp_path / "first", half=4, less=4, crashed=1, skipped=None, not_rerun=1)
    second = results(tmp_path / "second", half=2, less=1.9, crashed=None, skipped=None)
    done = run("benchmarks.compare", first, second, status=1)
    assert "less than half of their ratio: `less`, `crashed`." in done.stdout
    assert "All 4 rows keep" in run("benchmarks.compare", first, first).stdout


def test_the_comparison_refuses_what_it_cannot_compare(tmp_path):
    first, other = results(tmp_path / "first", a=1), results(tmp_path / "other", b=1)
    assert "no row of the second" in run("benchmarks.compare", first, other, status=2).stderr
    assert "cannot read" in run("benchmarks.compare", first, tmp_path / "absent", status=2).stderr
    assert "is not a benchmark's" in run("benchmarks.compare", first, __file__, status=2).stderr


def test_growth_times_and_checks_each_size(tmp_path):
    lines = run("benchmarks.growth", *SMALL).stdout.splitlines()[2:]
    assert [(line.split()[1], line.split()[-2]) for line in lines] == [
        ("2,000", "same"),
        ("1,100,000", "same"),
    ]
    sabotage = """
import strew
def gather_scatter(x, sources, targets, op, real=strew.gather_scatter):
    return real(x, sources, targets, op, accumulator="element")
strew.gather_scatter = gather_scatter
"""
    path = shadow(tmp_path, "sitecustomize", sabotage)
    assert run("benchmarks.growth", *SMALL, status=1, PYTHONPATH=path).stdout.count("WRONG") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_growth_refuses_more_than_the_free_memory():
    assert "GiB are free" in run("benchmarks.growth", f"--edges={10**14}", status=2).stderr
