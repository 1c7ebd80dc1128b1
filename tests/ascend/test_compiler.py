"""Checks 2 and 3: Huawei's compiler takes every variant, and its 910B output has the right bits."""

import numpy as np
import pytest
import torch
from on_cpu import Launcher
from toolchain import TARGETS, CompileError, Variant, compile_for
from variants import VARIANTS, variant

import strew
from strew.frameworks.torch._ascend import kernels, launch
from support import npu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("chip", TARGETS)
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_the_compiler_takes_every_variant(variant, chip):
    compile_for(variant, chip)


@pytest.mark.parametrize("chip", TARGETS)
def test_it_refuses_a_tile_that_overflows_the_buffer(chip):
    fold = variant(
        "fold", [torch.float32] * 2 + [torch.int64] * 4, subtracts=True, rounds_each=False
    )
    with pytest.raises(CompileError, match="overflow"):
        compile_for(Variant.of(fold.kernel, fold.dtypes, **dict(fold.constants, tile=2**16)), chip)


@pytest.fixture(scope="module")
def _launcher(tmp_path_factory):
    return Launcher(tmp_path_factory.mktemp("kernels"), np.random.default_rng(0))


@pytest.fixture
def launcher(_launcher, device, monkeypatch):
    _launcher.launched.clear()
    monkeypatch.setattr(launch, "launch", _launcher)
    return _launcher


@pytest.mark.parametrize("cores", [1, 5, 40])
def test_the_compiled_kernels_give_what_the_cpu_does(device, launcher, cores):
    launcher.cores = cores
    for check in npu.CHECKS:
        check(device)
    assert launcher.launched == set(VARIANTS)


@pytest.mark.parametrize("name", npu.SUITES)
def test_they_pass_the_suites(device, launcher, name):
    launcher.cores = 40
    npu.assert_identical(device.check_suite(name))


def test_a_rounding_that_the_compiler_moves_is_found(device, launcher, broken, monkeypatch):
    plain = broken(
        "fold", "if values.dtype.is_floating():", "if False:", "if rounds_each:", "if False:"
    )
    monkeypatch.setattr(kernels, "fold", plain)
    x, ones = np.array([256], npu.BFLOAT16), np.ones(4, npu.BFLOAT16)
    # Each sum is a tie that rounds back to 256, as the source of this kernel says.
    result = strew.scatter(device.put(x), [0] * 4, device.put(ones), "add", accumulator="element")
    assert device.get(result)[0] == 260
    with pytest.raises(AssertionError):
        device.assert_agrees(strew.scatter, x, [0] * 4, ones, "add", accumulator="element")
