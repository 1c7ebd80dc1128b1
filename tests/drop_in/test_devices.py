"""A device without a back end: PyTorch's "lazy", which computes, and a fake GPU, which does not."""

import pytest
import torch
import torch._lazy.ts_backend
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close

import torch_scatter
from strew import _core
from support.segment_calls import NAMES, PLAIN, both_passes, inputs, options
from support.torchscript import script

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")
every_form = pytest.mark.parametrize("form", [lambda f: f, script], ids=["eager", "script"])


@pytest.fixture(scope="module", autouse=True)
def _lazy_device():
    torch._lazy.ts_backend.init()


def lazy(*tensors):
    return [tensor.to("lazy") for tensor in tensors]


@every_form
@pytest.mark.parametrize("size", [None, 6])
@pytest.mark.parametrize("name", PLAIN)
def test_what_the_original_does_in_plain_pytorch_still_works(name, size, form):
    function, given = getattr(torch_scatter, name), options(name, size)
    found = both_passes(lambda *a: form(function)(*a, **given), *lazy(*inputs(name)))
    assert found[0].device.type == "lazy"
    expected = both_passes(lambda *a: function(*a, **given), *inputs(name))
    assert_close([part.cpu() for part in found], expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
@pytest.mark.parametrize("name", ["scatter_sum", "scatter_mean"])
def test_it_writes_to_out(name, dtype):
    function, (src, index) = getattr(torch_scatter, name), inputs(name, dtype=dtype)
    (out,) = lazy(torch.ones(4, 3, dtype=dtype))
    assert function(*lazy(src, index), 0, out) is out
    assert_close(out.cpu(), function(src, index, 0, torch.ones(4, 3, dtype=dtype)))


def test_an_empty_index_gives_no_groups():
    empty = lazy(torch.zeros(0, 3), torch.zeros(0, dtype=torch.int64))
    assert torch_scatter.scatter_sum(*empty, dim=0).shape == (0, 3)


@every_form
@pytest.mark.parametrize("name", sorted(set(NAMES) - set(PLAIN)))
def test_the_rest_say_where_the_back_ends_are(name, form):
    with pytest.raises(RuntimeError, match=r"src is on lazy.* move the tensors with .cpu"):
        form(getattr(torch_scatter, name))(*lazy(*inputs(name)), **options(name))


@pytest.mark.skipif("cuda" in _core.backends(), reason="this build has the CUDA back end")
def test_a_build_without_cuda_sums_on_a_gpu_and_says_how_to_get_the_rest():
    with FakeTensorMode():
        src, index = (
            torch.ones(5, 3, device="cuda"),
            torch.zeros(5, dtype=torch.int64, device="cuda"),
        )
        assert torch_scatter.scatter_mean(src, index, 0, dim_size=2).shape == (2, 3)
        with pytest.raises(NotImplementedError, match="STREW_CUDA=ON"):
            torch_scatter.scatter_max(src, index, 0, dim_size=2)
