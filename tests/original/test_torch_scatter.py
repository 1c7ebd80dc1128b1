"""packages/torch-scatter beside the original, which `make test-original` builds.

The two have one name, so each runs this file as a script, and the test compares what they saved.
"""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from support.segment_calls import NAMES, both_passes, inputs, options, parts
from support.torchscript import load, save, script

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = {
    "original": ROOT / "build" / "original",
    "ours": ROOT / "packages" / "torch-scatter",
}
COMPOSITE = ("scatter_log_softmax", "scatter_logsumexp", "scatter_softmax", "scatter_std")
SHAPES = [(7, 4, 3), (300, 40, 1), (3000, 900, 17), (20_000, 2500, 4)]


def cases(name):
    """Yield a description, the arguments and the keywords of each call."""
    dtypes = [torch.float32, torch.float64]
    if name not in COMPOSITE:
        dtypes += [torch.int32, torch.int64]
    for shape, dtype, extra in itertools.product(SHAPES, dtypes, (None, 3)):
        src, index = inputs(name, *shape, dtype)
        given = options(name, extra and shape[1] + extra)
        yield (shape, dtype, extra), (src, index), given
        if name.startswith("scatter"):
            yield (shape, dtype, extra, "last"), (src.t(), index), given | {"dim": -1}
            each = torch.stack([index.roll(column) for column in range(shape[2])], 1)
            yield (shape, dtype, extra, "each"), (src, each), given


def results_of(function, arguments, given):
    def call(*tensors):
        return function(*tensors, **given)

    return (
        both_passes(call, *arguments)
        if arguments[0].is_floating_point()
        else parts(call(*arguments))
    )


def record(side, folder):
    sys.path.insert(0, str(FOLDERS[side]))
    import torch_scatter  # noqa: PLC0415

    assert Path(torch_scatter.__file__).is_relative_to(FOLDERS[side])
    values = {
        name: [results_of(getattr(torch_scatter, name), *case[1:]) for case in cases(name)]
        for name in NAMES
    }
    schemas = {
        str(s) for s in torch._C._jit_get_all_schemas() if s.name.startswith("torch_scatter")
    }
    if side == "original":
        save(script(torch_scatter.segment_csr), str(folder / "scripted.pt"))
    scripted = load(folder / "scripted.pt")(*inputs("segment_csr"), None, "max")
    torch.save({"values": values, "schemas": schemas, "scripted": scripted}, folder / side)


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sides")
    path = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    for side in FOLDERS:
        command = [sys.executable, __file__, side, folder]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)
    return [torch.load(folder / side) for side in ("ours", "original")]


@pytest.mark.parametrize("name", NAMES)
def test_results_and_gradients_are_the_originals(sides, name):
    ours, original = (side["values"][name] for side in sides)
    for (case, (src, _), _), own, theirs in zip(cases(name), ours, original, strict=True):
        if src.is_floating_point():
            # Where a group does not vary, the original's `std` has the gradient NaN.
            gradient, expected = own.pop(), theirs.pop()
            expected = expected.nan_to_num() if name == "scatter_std" else expected
            assert_close(gradient, expected, rtol=1e-3, atol=1e-5, msg=f"gradient of {case}")
        tolerance = {} if name in COMPOSITE else {"rtol": 0, "atol": 0}
        assert_close(own, theirs, **tolerance, msg=f"result of {case}")


def test_every_operator_of_the_original_has_its_schema(sides):
    ours, original = (side["schemas"] for side in sides)
    assert len(original) == 16
    assert original <= ours


def test_a_script_that_the_original_saved_runs(sides):
    assert sides[0]["scripted"].equal(sides[1]["scripted"])


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2]))
