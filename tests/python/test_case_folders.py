"""A folder of cases is judged by the results that it stores, whatever today's calls give.

`case_folders` holds what `write_cases` of commit 94c6e59 wrote. That commit sums a float32 mean in
float32, and ignores `nan` outside `min` and `max`, and `accumulator` for integers.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import strew
from strew.testing import judge_cases, write_cases

STORED = Path(__file__).parent / "case_folders"


def entries(folder):
    return json.loads((folder / "cases.json").read_text())["cases"]


def read(folder, array):
    return np.fromfile(folder / array["file"], array["dtype"]).reshape(array["shape"])


def answered(folder, outputs, kernel):
    """Run `kernel(x, indices, updates, **options)` on a folder, and return the report."""
    for case in entries(folder):
        arrays = (read(folder, case[name]) for name in ("x", "indices", "updates"))
        (outputs / case["name"]).mkdir(exist_ok=True)
        try:
            kernel(*arrays, **case["options"]).tofile(outputs / case["name"] / "output.bin")
        except IndexError:
            (outputs / case["name"] / "refused").touch()
    return judge_cases(folder, outputs)


@pytest.mark.parametrize("name", ["mean", "nan_skip", "unused_options"])
def test_the_stored_results_are_identical(tmp_path, name):
    for case in entries(STORED / name):
        (tmp_path / case["name"]).mkdir()
        shutil.copy(
            STORED / name / case["expected"]["file"], tmp_path / case["name"] / "output.bin"
        )
    assert judge_cases(STORED / name, tmp_path).verdict == "identical"


def test_a_wider_mean_than_the_stored_one_is_rounding(tmp_path):
    def kernel(x, *arrays, **options):
        return strew.scatter(x, *arrays, **options, accumulator=np.result_type(x, np.float64))

    report = answered(STORED / "mean", tmp_path, kernel)
    assert report.counts["rounding"] == 2
    rules = {finding.rule for finding in report.findings}
    assert rules <= {"accumulated in float64", "accumulated in complex128", "summed exactly"}


def test_a_fault_is_reported_against_the_stored_mean(tmp_path):
    def kernel(*arrays, **options):
        return strew.scatter(*arrays, **options | {"op": "add"})

    report = answered(STORED / "mean", tmp_path, kernel)
    assert (report.counts["wrong"], report.rule) == (2, "added instead of averaged")
    [finding] = report.findings
    case = entries(STORED / "mean")[int(finding.example.name)]
    stored = read(STORED / "mean", case["expected"])
    assert finding.verification.elements
    assert all(each.expected == stored[each.position] for each in finding.verification.elements)


def test_a_nan_is_judged_by_the_rule_that_gave_the_stored_result(tmp_path):
    report = answered(STORED / "nan_skip", tmp_path, strew.scatter)
    assert (report.verdict, report.rule) == ("wrong", "a NaN ignored")


@pytest.mark.parametrize("kind", ["duplicates", "random"])
def test_an_output_must_match_the_stored_result_and_not_the_call(tmp_path, kind):
    folder = tmp_path / "cases"
    others = {case.kind for case in strew.testing.cases("scatter", count=30)} - {kind}
    write_cases(folder, "scatter", op="add", count=1, dtypes=["float32"], skip=others)
    [case] = entries(folder)
    (read(folder, case["expected"]) + 1).tofile(folder / case["expected"]["file"])
    assert answered(folder, tmp_path, strew.scatter).counts["wrong"] == 1
    plus_one = answered(folder, tmp_path, lambda *args, **kw: strew.scatter(*args, **kw) + 1)
    assert plus_one.verdict == "identical"


def test_a_stored_refusal_is_expected_of_the_kernel(tmp_path):
    folder = tmp_path / "cases"
    write_cases(folder, "scatter", op="add", count=1, dtypes=["int32"])
    manifest = json.loads((folder / "cases.json").read_text())
    manifest["cases"][0]["expected"] = None
    (folder / "cases.json").write_text(json.dumps(manifest))
    assert answered(folder, tmp_path, strew.scatter).rule == "took an index that it must refuse"
    (tmp_path / "000" / "output.bin").rename(tmp_path / "000" / "refused")
    assert judge_cases(folder, tmp_path).verdict == "identical"


def test_a_stored_result_of_another_shape_is_damage(tmp_path):
    folder = shutil.copytree(STORED / "nan_skip", tmp_path / "cases")
    manifest = json.loads((folder / "cases.json").read_text())
    manifest["cases"][0]["expected"] = manifest["cases"][0]["indices"]
    (folder / "cases.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="`expected` has another shape or type"):
        judge_cases(folder)


def test_smaller_cases_store_results_of_their_own(tmp_path):
    answered(STORED / "mean", tmp_path, lambda x, *_, **__: x + 1)
    judge_cases(STORED / "mean", tmp_path, smaller_cases=tmp_path / "smaller")
    smaller = tmp_path / "smaller"
    assert answered(smaller, smaller, strew.scatter).verdict == "identical"
