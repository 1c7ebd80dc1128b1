"""What worked with an earlier version of the package or the command must work with this one."""

import json

import numpy as np
import pytest

import pins.cli
import pins.python
import strew


def test_the_python_interface_is_as_pinned():
    pins.check(pins.FOLDER / "python.txt", pins.python.facts())


def test_the_command_line_is_as_pinned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pins.check(pins.FOLDER / "cli.txt", pins.cli.facts())


@pytest.mark.parametrize(("output", "verdict"), [([10, 14], "identical"), ([10, 13], "wrong")])
def test_a_case_folder_of_version_1_is_judged(tmp_path, output, verdict):
    def dump(name, values):
        np.array(values, "<i4").tofile(tmp_path / "000" / f"{name}.bin")
        return {"file": f"000/{name}.bin", "dtype": "int32", "shape": np.shape(values)}

    (tmp_path / "000").mkdir()
    case = {
        "name": "000",
        "kind": "duplicates",
        "options": {},
        "x": dump("x", [10, 11]),
        "indices": dump("indices", [[1], [1]]),
        "updates": dump("updates", [1, 2]),
        "expected": dump("expected", [10, 14]),
        "labels": [["x0"], ["i0", ""], ["i0"]],
    }
    manifest = {
        "format": "strew-cases",
        "version": 1,
        "operator": "tensorflow.tensor_scatter_nd_add",
        "options": {},
        "seed": 0,
        "cases": [case],
    }
    (tmp_path / "cases.json").write_text(json.dumps(manifest))
    dump("output", output)
    assert strew.testing.judge_cases(tmp_path).verdict == verdict


@pytest.mark.parametrize(
    ("old", "new", "is_compatible"),
    [
        ("(x, *, a=0)", "(x, y=1, *, b=1, a=0, **more)", True),
        ("(x, /)", "(y, /)", True),
        ("(x, *, a=0)", "(x, a=0)", True),
        ("(x)", "(y)", False),
        ("(x)", "(x, /)", False),
        ("(x, y)", "(y, x)", False),
        ("(x, a=0)", "(x, b=0, a=0)", False),
        ("(x, a=0)", "(x, *, a=0)", False),
        ("(x, a=0)", "(x, a=1)", False),
        ("(x, a=None)", "(x, a)", False),
        ("(x, a=0)", "(x)", False),
        ("(x)", "(x, *, a)", False),
        ("(x, **options)", "(x)", False),
        ("{}", "{a}", True),
        ("{a, b}", "{a, c}", False),
        ("{a}", "(a)", False),
        ("int32_t at 8", "int32_t at 12", False),
    ],
)
def test_only_what_keeps_programs_working_is_an_addition(old, new, is_compatible):
    assert pins.extends(old, new) == is_compatible


def test_an_addition_fails_until_it_is_recorded_and_a_removal_cannot_be(tmp_path, monkeypatch):
    path = tmp_path / "list.txt"
    path.write_text("f = (x)\n")
    grown = {"f": "(x, a=0)", "g": "()"}
    monkeypatch.delenv("STREW_RECORD_PINS", raising=False)
    with pytest.raises(pytest.fail.Exception, match=r"(?s)make pins.*f was \(x\).*g is new"):
        pins.check(path, grown)

    monkeypatch.setenv("STREW_RECORD_PINS", "1")
    pins.check(path, grown)
    with pytest.raises(pytest.fail.Exception, match=r"would break.*\n  g is gone"):
        pins.check(path, {"f": "(x, a=0)"})
    assert path.read_text().splitlines()[1:] == ["f = (x, a=0)", "g = ()"]
