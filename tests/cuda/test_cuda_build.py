"""What can be asked of a CUDA build without a GPU. `make test-cuda` makes the build."""

import os
import re
import site
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build" / "cuda"

# What would change bits. Division and conversion are single instructions in PTX.
FORBIDDEN = {
    "a float atomic": r"\b(atom|red)\.\S*\.b?f\d+",
    "a flush to zero": r"\.ftz\b",
    "a fused multiply-add": r"\b(fma|mad)\S*\.b?f\d+",
    "arithmetic that ptxas may fuse": r"\b(add|sub|mul)\.b?f\d+",
    # Not rcp.approx, which is how the compiler's exact 128-bit integer division begins.
    "an approximate division": r"\bdiv\.(approx|full)\.",
}

CARELESS_KERNEL = """
__global__ void careless(float* x) {
  atomicAdd(x, x[1] * x[2] + x[3]);
  x[4] = x[5] / x[6] + 1;
}
"""


def faults_in(ptx):
    return {fault for fault, pattern in FORBIDDEN.items() if re.search(pattern, ptx)}


@pytest.mark.parametrize("architecture", [80, 90])
def test_no_kernel_holds_an_instruction_that_changes_bits(architecture):
    sources = sorted((BUILD.parents[1] / "src" / "backends" / "cuda").rglob("*.cu"))
    folds = 0
    for source in sources:
        ptx = (BUILD / "ptx" / f"{source.stem}.compute_{architecture}.ptx").read_text()
        assert faults_in(ptx) == set(), source.name
        folds += ptx.count("add.rn.f32")
    assert folds > 0


def test_the_search_finds_such_instructions(tmp_path):
    (source := tmp_path / "careless.cu").write_text(CARELESS_KERNEL)
    found = set()
    for flags in ([], ["--use_fast_math"]):
        subprocess.run(["nvcc", "--ptx", *flags, source], cwd=tmp_path, check=True)
        found |= faults_in(source.with_suffix(".ptx").read_text())
    assert found == set(FORBIDDEN)


def run_without_a_gpu(*command):
    packages = os.pathsep.join([str(BUILD / "site"), *site.getsitepackages()])
    environment = os.environ | {"PYTHONPATH": packages, "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_the_package_serves_the_cpu_without_a_gpu():
    script = (
        "import strew; from strew._internals import backends, cuda_devices;"
        "print('cuda' in backends(), cuda_devices(), strew.scatter([1, 2], [1, 1], 5, 'add'))"
    )
    # Without -S, the checkout's editable install would be found first.
    done = run_without_a_gpu(sys.executable, "-S", "-c", script)
    assert done.stdout == "True [] [ 1 12]\n", done.stderr


def test_the_gpu_tests_fail_without_a_gpu():
    done = run_without_a_gpu(BUILD / "tests" / "cuda" / "strew_gpu_tests")
    assert done.returncode == 1
    assert "no GPU" in done.stdout
