"""What can be asked of a CUDA build without a GPU. `make test-cuda` makes the build."""

import os
import re
import site
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "cuda"
BACKEND = ROOT / "src" / "backends" / "cuda"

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


# All of strew's source that depends on the architecture.
VARYING_HEADERS = {"conversions.cuh", "launch.cuh"}
VARYING_KERNEL = """
#include "backends/cuda/kernels/conversions.cuh"
#include "backends/cuda/kernels/launch.cuh"
using namespace strew;
using namespace strew::cuda;
__global__ void __launch_bounds__(kThreads, BLOCKS) varying(Half* a, BFloat16* b) {
  *b = convert<BFloat16>(convert<float>(a[0]));
  a[1] = convert<Half>(convert<float>(b[1]));
}
"""


def faults_in(ptx):
    return {fault for fault, pattern in FORBIDDEN.items() if re.search(pattern, ptx)}


def compile_varying(folder, architecture, blocks):
    (source := folder / "varying.cu").write_text(VARYING_KERNEL)
    flags = ["-std=c++20", "--fmad=false", "-Werror=all-warnings", f"-DBLOCKS={blocks}"]
    includes = [f"-I{ROOT / part}" for part in ("src", "include")]
    command = ["nvcc", "--cubin", "--keep", f"-arch=sm_{architecture}", *flags, *includes, source]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_no_kernel_holds_an_instruction_that_changes_bits():
    folds = 0
    for source in sorted(BACKEND.rglob("*.cu")):
        ptx = (BUILD / "ptx" / f"{source.stem}.ptx").read_text()
        assert ".target sm_75" in ptx
        assert faults_in(ptx) == set(), source.name
        folds += ptx.count("add.rn.f32")
    assert folds > 0


def test_only_two_headers_depend_on_the_architecture():
    sources = (path for part in ("src", "include") for path in (ROOT / part).rglob("*.*"))
    assert {path.name for path in sources if "__CUDA_ARCH" in path.read_text()} == VARYING_HEADERS


def test_they_compile_for_the_smallest_multiprocessor_after_sm_75(tmp_path):
    done = compile_varying(tmp_path, 120, "resident_blocks(8)")
    assert done.returncode == 0, done.stderr
    ptx = (tmp_path / "varying.ptx").read_text()
    assert "cvt.rn.bf16x2.f32" in ptx
    assert faults_in(ptx) == set()


def test_launch_bounds_that_sm_75_cannot_meet_do_not_compile(tmp_path):
    assert "threads per SM" in compile_varying(tmp_path, 75, 5).stderr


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
