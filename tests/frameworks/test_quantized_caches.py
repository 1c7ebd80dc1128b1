"""Paged and quantised caches inside PyTorch, JAX and TensorFlow."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
import torch

import strew
from support import assert_same_bits

_rng = np.random.default_rng(0)
SLOTS = np.int32([5, -1, 2])
TOKENS = _rng.standard_normal((3, 2, 4), np.float32)
SCALE = np.float32([[0.01], [0.3]])
CACHE = _rng.integers(-99, 99, (2, 2, 3, 4), np.int8)
PAGED = {"axis": 2, "negative": "drop"}
CODES = strew.read_paged_cache(CACHE, SLOTS, **PAGED).astype(np.float32)


def step(keys, values, slots, tokens, scale):
    strew.update_paged_cache((keys, values), slots, (tokens, tokens), scale=(scale, 0.5), **PAGED)
    return strew.read_paged_cache(keys, slots, scale=scale, dtype="bfloat16", **PAGED)


def expected_step(slots=SLOTS, tokens=TOKENS, scale=SCALE):
    caches = np.zeros(CACHE.shape, ml_dtypes.float8_e4m3fn), CACHE.copy()
    return step(*caches, slots, tokens, scale), *caches


def torch_caches():
    return torch.zeros(CACHE.shape, dtype=torch.float8_e4m3fn), torch.tensor(CACHE)


def test_inductor_writes_both_caches_in_place():
    from torch._inductor.utils import run_and_get_code  # noqa: PLC0415 - slow to import

    caches, compiled = torch_caches(), torch.compile(step, fullgraph=True)
    with torch._inductor.config.patch(force_disable_caches=True):
        read, (code,) = run_and_get_code(
            compiled, *caches, *map(torch.tensor, (SLOTS, TOKENS, SCALE))
        )
    for found, expected in zip((read, *caches), expected_step(), strict=True):
        assert_same_bits(found, expected)
    assert "strew.update" in code
    assert f"empty_strided_cpu({CACHE.shape}" not in code
    assert "clone" not in code


def test_one_graph_serves_any_number_of_tokens():
    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")
    for count, stance in [(5, "default"), (7, "fail_on_recompile")]:
        arrays = np.resize(SLOTS, count), np.resize(TOKENS, (count, 2, 4)), SCALE
        with torch.compiler.set_stance(stance):
            read = compiled(*torch_caches(), *map(torch.tensor, arrays))
        assert_same_bits(read, expected_step(*arrays)[0])


def test_a_write_passes_no_gradient_and_a_read_passes_one_to_its_scale():
    caches = torch_caches()
    tokens, scale = (torch.tensor(array, requires_grad=True) for array in (TOKENS, SCALE))
    step(*caches, torch.tensor(SLOTS), tokens, scale).sum().backward()
    assert not any(cache.requires_grad for cache in caches)
    assert tokens.grad is None
    codes = strew.read_paged_cache(expected_step()[1], SLOTS, **PAGED).astype(np.float32)
    np.testing.assert_allclose(scale.grad[:, 0], codes.sum(axis=(0, 2)), rtol=1e-6)


def test_jit_writes_refs_and_refuses_a_bad_scale():
    caches = jax.new_ref(jnp.zeros(CACHE.shape, jnp.float8_e4m3fn)), jax.new_ref(jnp.array(CACHE))
    read = jax.jit(step)(*caches, SLOTS, TOKENS, SCALE)
    for found, expected in zip((read, *(c[...] for c in caches)), expected_step(), strict=True):
        assert_same_bits(found, expected)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=r"scale is -0\.01"):
        jax.block_until_ready(jax.jit(step)(*caches, SLOTS, TOKENS, -SCALE))


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_vmap_gives_each_example_its_own_cache_and_scale(framework):
    def write_and_read(cache, scale):
        cache = jax.new_ref(cache) if framework == "jax" else cache
        strew.update_paged_cache(cache, SLOTS, TOKENS, scale=scale, **PAGED)
        return strew.read_paged_cache(cache, [0, 2, 5], scale=scale, **PAGED)

    caches, scales = np.stack([CACHE, -CACHE]), np.stack([SCALE, 3 * SCALE])
    if framework == "jax":
        found = jax.jit(jax.vmap(write_and_read))(caches, scales)
    else:
        found = torch.vmap(write_and_read)(torch.tensor(caches), torch.tensor(scales))
    for own, cache, scale in zip(found, caches, scales, strict=True):
        strew.update_paged_cache(cache, SLOTS, TOKENS, scale=scale, **PAGED)
        assert_same_bits(own, strew.read_paged_cache(cache, [0, 2, 5], scale=scale, **PAGED))


def test_jax_and_tensorflow_differentiate_a_read_in_its_scale():
    def read(scale):
        return strew.read_paged_cache(CACHE, SLOTS, scale=scale, fill_value=7, **PAGED)

    @tf.function
    def gradient(scale):
        with tf.GradientTape() as tape:
            tape.watch(scale)
            result = read(scale)
        return tape.gradient(result, scale)

    expected = CODES.sum(axis=(0, 2))[:, None]
    assert_same_bits(jax.jit(jax.grad(lambda scale: read(scale).sum()))(SCALE), expected)
    assert_same_bits(gradient(tf.constant(SCALE)), expected)
