"""CPU tensors that pass for an NPU's. Each test file needs a process of its own."""

import contextlib
import importlib.util
import sys
import types
from pathlib import Path

import pytest
import torch

from strew.frameworks.torch._ascend import kernels, launch
from support.npu import Device

sys.path.insert(0, str(Path(__file__).parent))
sys.modules["torch_npu"] = types.ModuleType("torch_npu")


class OnNpu(torch.Tensor):
    """Like another device's tensor, a subclass's does not go straight to the CPU's kernels."""


@pytest.fixture
def device(monkeypatch):
    # torch_npu adds this property, and a context that selects a device.
    monkeypatch.setattr(torch.Tensor, "is_npu", True, raising=False)
    monkeypatch.setattr(torch.cpu, "device", contextlib.nullcontext, raising=False)
    monkeypatch.setattr(sys.modules["torch_npu"], "get_npu_format", lambda _: 2, raising=False)
    monkeypatch.setattr(launch, "count_cores", lambda _: 5)
    return Device(lambda tensor: tensor.as_subclass(OnNpu), lambda t: t.as_subclass(torch.Tensor))


@pytest.fixture
def broken(tmp_path):
    """Return a maker of kernels with pieces of their source replaced: old, new, old, ...."""

    def kernel(name, *pieces):
        source = Path(kernels.__file__).read_text()
        for old, new in zip(pieces[::2], pieces[1::2], strict=True):
            assert source.count(old) == 1
            source = source.replace(old, new)
        path = tmp_path / "broken_kernels.py"
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, name)

    return kernel
