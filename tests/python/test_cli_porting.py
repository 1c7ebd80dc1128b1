"""`strew verify` and `strew cases`."""

import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import strew
from strew.porting._conformance import folder as case_folder
from strew.porting._verification import sweep, verify
from support.cli import execute, refusal, run
from support.kernels import clamped, nd_kernel

SUB = "ascend.tensor_scatter_sub"
ADD = "verify --x 1,2 --indices 0,0,0 --op add"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    ("options", "verdict", "status"),
    [
        ("--updates 1,2,3 --got 7,2", "identical", 0),
        ("--updates 3e8,-3e8,2 --got 3,2", "rounding", 0),
        ("--updates 3e8,-3e8,2 --got 3,2 --strict", "rounding", 3),
        ("--updates 3e8,1,2 --got 300000032,2", "inconclusive", 4),
        ("--updates 1,2,3 --got 6,2", "wrong", 3),
    ],
)
def test_each_verdict_has_its_exit_status_and_its_json(options, verdict, status):
    found, outcome = execute(f"{ADD} {options}")
    assert (found, outcome.stdout.partition(":")[0]) == (status, verdict)
    found, outcome = execute(f"{ADD} {options} --json")
    assert (found, json.loads(outcome.stdout)["verdict"]) == (status, verdict)


def test_raw_dumps_are_streamed_with_a_progress_bar_even_in_place(monkeypatch, capsys):
    monkeypatch.setattr(verify, "CHUNK_BYTES", 0)
    monkeypatch.setattr(sweep, "CHUNK_BYTES", 16)
    cache = np.arange(24).astype(bfloat16).reshape(2, 4, 3)
    cache.tofile("x.bin")
    strew.dialects.ascend.scatter(cache, [3, 0], np.ones((2, 1, 3), bfloat16), 1).tofile("y.bin")
    before = Path("x.bin").read_bytes()
    command = (
        "verify --dialect ascend.scatter --axis 1 --x x.bin:bfloat16:2x4x3 --indices 3,0 "
        "--updates [[[1,1,1]],[[1,1,1]]] --got y.bin:bfloat16:2x4x3"
    )
    assert run(command) == ("identical: 24 elements\n", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert strew.cli.main(shlex.split(command)) == 0
    assert "100%" in capsys.readouterr().err
    assert Path("x.bin").read_bytes() == before


def test_an_output_that_does_not_fit_is_refused():
    Path("y.bin").write_bytes(bytes(7))
    np.save("y.npy", np.zeros(2))
    assert "has 7 bytes, but float32 [2] takes 8" in refusal(
        f"{ADD} --updates 1 --got y.bin:float32:2"
    )
    assert "has dtype float64" in refusal(f"{ADD} --updates 1 --got y.npy")
    assert "has shape (3,)" in refusal(f"{ADD} --updates 1 --got 1,2,3")


def run_elsewhere(folder, kernel):
    """Answer the cases with nothing but the manifest and NumPy."""
    folder = Path(folder)

    def read(entry):
        path = folder / entry["file"]
        values = np.load(path) if path.suffix == ".npy" else np.fromfile(path, entry["dtype"])
        return values.reshape(entry["shape"])

    for case in json.loads((folder / "cases.json").read_text())["cases"]:
        try:
            output = kernel(*(read(case[name]) for name in ("x", "indices", "updates")))
        except IndexError:
            assert case["expected"] is None
            (folder / case["name"] / "refused").touch()
        else:
            output.tofile(folder / case["name"] / "output.bin")


@pytest.mark.parametrize("encoding", ["bin", "npy"])
def test_cases_go_out_as_files_and_their_outputs_are_judged(encoding):
    name = "tensorflow.tensor_scatter_nd_sub"
    run(f"cases {name} --write cases --count 36 --dtypes float16,int8 --encoding {encoding}")
    assert "there are no outputs yet" in refusal("cases --judge cases")
    run_elsewhere("cases", strew.dialects.tensorflow.tensor_scatter_nd_sub)
    assert (
        run("cases --judge cases --strict").stdout == f"{name}: passed; of 36 cases, 36 identical\n"
    )

    Path("cases/000/output.bin").write_bytes(b"\0")
    Path("cases/001/output.bin").unlink()
    status, outcome = execute("cases --judge cases --json")
    findings = {each["rule"]: each["cases"] for each in json.loads(outcome.stdout)["findings"]}
    assert (status, findings) == (3, {"an unreadable output": ["000"], "no output": ["001"]})


def test_a_failure_elsewhere_is_shrunk_in_rounds():
    strew.testing.write_cases("0", SUB, count=18, dtypes=["int32"], skip=["plain"])
    sizes = []
    while Path(str(len(sizes))).exists():
        folder = str(len(sizes))
        run_elsewhere(folder, nd_kernel(locate=clamped))
        report = strew.testing.judge_cases(folder, smaller_cases=str(len(sizes) + 1))
        if report.passed:
            break
        sizes.append(report.findings[0].example.x.size + report.findings[0].example.updates.size)
    assert len(sizes) > 1
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-1] == 2


def test_a_folder_is_written_whole_or_not_at_all(monkeypatch):
    Path("taken").mkdir()
    Path("taken/notes").touch()
    assert "is already there" in refusal(f"cases {SUB} --write taken")
    assert "there is no folder" in refusal(f"cases {SUB} --write a/b")

    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(case_folder, "_write_array", fill_the_disk)
    assert "No space" in refusal(f"cases {SUB} --write cases --count 2")
    assert [path.name for path in Path().iterdir()] == ["taken"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda text: text.replace('"version": 1', '"version": 2'),
            "has version 2, but this strew reads version 1",
        ),
        (lambda text: text[:100], "cut short or damaged"),
        (lambda text: "[]", "was not written by `strew cases`"),
        (lambda text: text.replace('"updates"', '"values"'), "is damaged"),
        (lambda text: text.replace("000/x.bin", "000/y.bin"), "cannot read"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(change, message):
    run(f"cases {SUB} --write cases --count 2")
    manifest = Path("cases/cases.json")
    manifest.write_text(change(manifest.read_text()))
    assert message in refusal("cases --judge cases")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name an operator"),
        (f"{SUB} --judge cases", "from its folder"),
        ("--judge nowhere", "is no folder of cases"),
        (f"{SUB} --outputs results", "--outputs goes with --judge"),
        (f"{SUB} --mode clip", "has no option --mode"),
        (f"{SUB} --kernel kernel", "must be MODULE:NAME"),
        (f"{SUB} --kernel absent.py:run", "cannot load absent.py"),
        (f"{SUB} --kernel json:run", "has no function run"),
    ],
)
def test_senseless_options_are_refused(words, message):
    assert message in refusal(f"cases {words}")


def test_a_kernel_that_exits_does_not_pass():
    Path("script.py").write_text("raise SystemExit(0)")
    assert "cannot load script.py: SystemExit" in refusal(f"cases {SUB} --kernel script.py:run")
    Path("quits.py").write_text("def run(*arrays): raise SystemExit(0)")
    status, outcome = execute(f"cases {SUB} --kernel quits.py:run --count 2")
    assert status == 3
    assert "the kernel raised SystemExit" in outcome.stdout
