"""The porting tools take the frameworks' own arrays."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import strew
from strew import dialects
from strew.porting._verification import verify


@pytest.fixture(params=["in memory", "streamed"])
def _either_path(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(verify, "CHUNK_BYTES", 0)


def judged(*args, **options):
    found = strew.verify(*args, **options)
    return found.verdict, found.rule


@pytest.mark.usefixtures("_either_path")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_pytorch_tensors_are_judged_and_left_alone(dtype, requires_grad):
    x, source = (
        torch.tensor(values, dtype=dtype, requires_grad=requires_grad)
        for values in ([10, 11, 12], [1, 2])
    )
    index = torch.tensor([1, 1])
    right, lossy = x.index_add(0, index, source), x.index_add(0, index[1:], source[1:])
    for call in [
        (dialects.torch.index_add, x, 0, index, source),
        (dialects.torch.scatter_add_, x, 0, index, source),
        (strew.at(x)[index].add, source),
    ]:
        assert judged(right, *call) == ("identical", None)
        assert judged(lossy, *call) == ("wrong", "a lost update")
    assert x.tolist() == [10, 11, 12]
    assert x._version == 0
    assert torch.is_grad_enabled()


def test_pytorchs_own_alpha_is_not_wrong(rng):
    x, source = torch.from_numpy(rng.uniform(1, 2, (2, 8, 64)).astype(np.float32))
    call = (x, 0, torch.arange(8), source)
    output = torch.index_add(*call, alpha=-0.7)
    assert judged(output, dialects.torch.index_add, *call, alpha=-0.7)[0] in (
        "identical",
        "rounding",
    )


@pytest.mark.usefixtures("_either_path")
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_jax_arrays_are_judged(dtype):
    x, index, updates = jnp.array([10, 11, 12], dtype), jnp.array([1, 5]), jnp.array([1, 2], dtype)
    for call in [
        (dialects.jax.at(x)[index].add, updates),
        (lambda *arrays: strew.scatter(*arrays, "add", bounds="drop"), x, index, updates),
    ]:
        assert judged(x.at[index].add(updates), *call) == ("identical", None)
        clipped = x.at[index].add(updates, mode="clip")
        assert judged(clipped, *call) == ("wrong", "clamped instead of dropped")


def test_compare_and_check_kernel_take_tensors_that_require_grad():
    x = torch.tensor([10.0, 11, 12], requires_grad=True)
    found = strew.compare(x, torch.tensor([1]), x[:1], dialects=["jax", "tenferro"])
    assert [run.result.tolist() for run in found.runs] == [[10, 10, 12], [10, 21, 12]]

    def kernel(x, index, src, dim):
        result = dialects.torch.scatter_add(x, dim, index, src)
        return torch.from_numpy(result).requires_grad_()

    assert strew.testing.check_kernel(kernel, "torch.scatter_add", count=5, dtypes=["float32"])
