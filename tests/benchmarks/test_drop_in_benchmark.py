"""The benchmark of packages/torch-scatter runs, and notices other values. CI builds no original."""

from pathlib import Path

from commands import run

PACKAGE = Path(__file__).resolve().parents[2] / "packages" / "torch-scatter"
QUICK = ["--values", "100,100000", "--widths", "4", "--rounds", "1", "--seconds", "0.001"]


def test_it_times_both_passes_and_names_a_function_whose_values_differ(tmp_path):
    (tmp_path / "torch_scatter.py").write_text(
        "from strew.dialects.torch_scatter import gather_csr, scatter_max as scatter_min\n"
    )
    chosen = ["--functions", "gather_csr", "scatter_min"]
    report = run("benchmarks.drop_in", tmp_path, *chosen, *QUICK, status=1).stdout
    assert report.count("| `gather_csr` |") == report.count("| `scatter_min` |") == 2
    assert "Geometric mean from 100,000 values on" in report
    wrong = [line for line in report.splitlines() if "The values differ" in line]
    assert len(wrong) == 4
    assert all("scatter_min" in line for line in wrong)
