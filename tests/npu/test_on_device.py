"""The kernels on a real NPU."""

import pytest
import torch
import torch_npu  # noqa: F401 - registers the device

from support import npu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DEVICE = npu.Device(torch.Tensor.npu, torch.Tensor.cpu)


@pytest.mark.parametrize("name", npu.SUITES)
def test_every_case_of_the_suite_has_the_serial_bits(name):
    npu.assert_identical(DEVICE.check_suite(name))


@npu.every_check
def test_the_calls_give_what_the_cpu_does(check):
    check(DEVICE)
