"""PyTorch, JAX and TensorFlow arrays as arguments of the native calls."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
import torch

import strew
from strew._arrays import as_numpy, from_numpy
from support import assert_same_bits, random_values

EXAMPLES = {"torch": torch.zeros(1), "jax": jnp.zeros(1), "tensorflow": tf.zeros(1)}
kinds = pytest.mark.parametrize("like", EXAMPLES.values(), ids=EXAMPLES)


@kinds
@pytest.mark.parametrize("dtype", [bool, "i1", "u4", "f2", ml_dtypes.bfloat16, "f4", "c8"])
def test_the_result_is_of_the_kind_of_x(rng, like, dtype):
    x, updates = random_values(rng, (3, 4), dtype), random_values(rng, (5, 4), dtype)
    index = np.int32([2, 0, -1, 2, 0])
    given = [from_numpy(array.copy(), like) for array in (x, index, updates)]
    for result, expected in (
        (strew.scatter(*given, "add"), strew.scatter(x, index, updates, "add")),
        (strew.gather(*given[:2]), x[index]),
        (strew.gather(given[0], []), x[:0]),
        (strew.at(given[0])[1, 2].get(), x[1, 2]),
    ):
        assert type(result) is type(like)
        assert result.dtype == given[0].dtype
        assert_same_bits(result, expected)
    assert_same_bits(given[0], x)


@kinds
def test_kinds_mix_and_masks_serve_as_keys(like):
    mask, updates = (from_numpy(a, like) for a in (np.array([True, False]), np.float16([3])))
    assert_same_bits(strew.at(np.float32([1, 2]))[mask].add(updates), np.float32([4, 2]))


@kinds
def test_a_tensor_crosses_without_a_copy(like):
    x = from_numpy(np.arange(64, dtype=np.float32), like)
    assert np.shares_memory(as_numpy(x), as_numpy(x))


@pytest.mark.parametrize("name", ["jax", "tensorflow"])
def test_an_immutable_array_is_no_output(name):
    x = from_numpy(np.zeros((1, 2), np.float32), EXAMPLES[name])
    with pytest.raises(ValueError, match="immutable"):
        strew.scatter(x, [0], 1, "add", out=x)
    with pytest.raises(ValueError, match="immutable"):
        strew.update_cache(x, 0, [[1]], axis=1)
    assert not as_numpy(x).any()


def test_jax_adopts_a_result_without_a_copy(monkeypatch):
    addresses, device_put = [], jax.device_put

    def record(values, device):
        addresses.append(values.ctypes.data)
        return device_put(values, device)

    monkeypatch.setattr(jax, "device_put", record)
    assert [strew.scatter(jnp.ones(999), [0], 1, "add").unsafe_buffer_pointer()] == addresses


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.bfloat16])
def test_a_strided_torch_cache_is_written_in_place(dtype):
    memory = torch.zeros(2, 2, 3, dtype=dtype)
    caches = (memory[:, 0], memory[:, 1])
    updates = (torch.tensor([[1], [2]]).to(dtype), [[3], [4]])
    assert strew.update_cache(caches, torch.tensor([0, 2]), updates, axis=1) is caches
    assert memory.float().tolist() == [[[1, 0, 0], [3, 0, 0]], [[0, 0, 2], [0, 0, 4]]]


def test_a_torch_result_has_the_memory_order_of_x():
    x = torch.zeros(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert strew.scatter(x, [0], 1, "add").stride() == x.stride()


def test_a_torch_dtype_names_an_accumulator():
    x = torch.tensor([2.0**24])
    assert strew.scatter(x, [0, 0], 1, "add", accumulator=torch.float64).item() == 2**24 + 2


def test_autograd_notices_a_write_to_a_tensor_that_it_saved():
    x = torch.ones(2)
    loss = (torch.ones(2, requires_grad=True) * x).sum()
    strew.scatter(x, [0], 1, "add", out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode():
    with torch.inference_mode():
        x = torch.ones(2)
        assert strew.scatter(x, [0], 1, "add", out=x).tolist() == [2, 1]


def test_lazy_conjugation_and_negation_are_resolved_but_not_written_through():
    conjugated = torch.tensor([1 + 2j]).conj()
    for view, value in ((conjugated, 1 - 2j), (conjugated.imag, -2)):
        assert strew.gather(view, 0).item() == value
        assert strew.scatter(view, [0], 1, "add").item() == value + 1
        with pytest.raises(ValueError, match="lazily"):
            strew.scatter(view, [0], 1, "add", out=view)


def test_a_tensor_without_plain_memory_is_refused():
    with pytest.raises(ValueError, match="meta"):
        strew.gather(torch.ones(2), torch.zeros(1, dtype=torch.int64, device="meta"))
    with pytest.raises(ValueError, match="meta"):
        strew.update_cache(torch.ones(1, 2, 1), 0, torch.ones(1, 1, 1, device="meta"))
    with pytest.raises(TypeError, match="sparse"):
        strew.gather(torch.ones(2).to_sparse(), [0])
