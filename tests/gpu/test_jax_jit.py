"""JAX's primitive on a GPU, against the direct call on the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import strew
from support import assert_same_bits, random_values

ROWS, UPDATES, WIDTH = 300, 20_000, 8


def on_gpu(*arrays):
    return jax.device_put(arrays, jax.devices("gpu")[0])


def to_host(array):
    assert {device.platform for device in array.devices()} == {"gpu"}
    return np.asarray(array)


@pytest.fixture
def rows(rng):
    """Enough updates to need a sort, and so XLA's scratch memory."""
    x, updates = (random_values(rng, (n, WIDTH), np.float32) for n in (ROWS, UPDATES))
    return x, rng.integers(-ROWS, ROWS, UPDATES, np.int32), updates


@pytest.mark.parametrize("bounds", ["error", "drop"])
@pytest.mark.parametrize("op", ["set", "add", "max", "mean"])
def test_a_compiled_scatter_and_gather_have_the_bits_of_the_cpu(op, bounds, rows):
    def round_trip(x, index, updates):
        scattered = strew.scatter(x, index // 2, -updates, op, bounds=bounds)
        return -strew.gather(scattered, index, bounds=bounds)

    assert_same_bits(to_host(jax.jit(round_trip)(*on_gpu(*rows))), round_trip(*rows))


def test_the_call_is_ordered_with_the_work_around_it(rows):
    @jax.jit
    def repeat(x, index, updates):
        def step(_, state):
            return strew.scatter(state[0], index, state[1], "add", bounds="drop"), -state[1][::-1]

        return jax.lax.fori_loop(0, 20, step, (x, updates))[0]

    expected, index, updates = rows
    for _ in range(20):
        expected, updates = strew.scatter(expected, index, updates, "add"), -updates[::-1]
    assert_same_bits(to_host(repeat(*on_gpu(*rows))), expected)


def test_a_donated_operand_is_updated_in_place(rows):
    add = jax.jit(lambda x, i, u: strew.scatter(x, i, u, "add"), donate_argnums=0)
    x, index, updates = on_gpu(*rows)
    address = x.unsafe_buffer_pointer()
    result = add(x, index, updates)
    assert result.unsafe_buffer_pointer() == address
    assert_same_bits(to_host(result), strew.scatter(*rows, "add"))


def test_a_batch_equals_its_examples(rows):
    x, index, updates = rows
    indices = np.stack([index, index[::-1], index // 3])

    def call(x, index, updates):
        return strew.scatter(x, index, updates, "add") + strew.gather(x, index[:ROWS])

    result = jax.jit(jax.vmap(call, (None, 0, None)))(*on_gpu(x, indices, updates))
    assert_same_bits(to_host(result), np.stack([call(x, own, updates) for own in indices]))


def test_the_gradient_of_a_gather_is_the_serial_sum(rows):
    slope = jax.grad(lambda x, index, upstream: (strew.gather(x, index) * upstream).sum())
    expected = strew.scatter(np.zeros_like(rows[0]), *rows[1:], "add")
    assert_same_bits(to_host(jax.jit(slope)(*on_gpu(*rows))), expected)
    assert_same_bits(to_host(slope(*on_gpu(*rows))), expected)


@pytest.mark.parametrize(("op", "expected"), [("set", [0, 0, 1, 1]), ("max", [0.5, 0.5, 0, 1])])
def test_gradients_follow_winners_and_ties(op, expected):
    slope = jax.grad(lambda u, index: strew.scatter(jnp.zeros(2), index, u, op).sum())
    arrays = on_gpu(np.float32([3, 3, 1, 2]), np.int32([0, 0, 0, 1]))
    assert to_host(jax.jit(slope)(*arrays)).tolist() == expected


def test_a_plan_on_the_gpu_becomes_a_constant(rows):
    x, index, updates = on_gpu(*rows)
    plan = strew.plan(index, ROWS)
    result = jax.jit(lambda x, updates: strew.scatter(x, plan, updates, "add"))(x, updates)
    assert_same_bits(to_host(result), strew.scatter(*rows, "add"))


def test_a_bad_index_surfaces_and_leaves_the_gpu_usable():
    add = jax.jit(lambda x, index: strew.scatter(x, index + 1, 1.0, "add"))
    x, bad, good = on_gpu(np.zeros(3, np.float32), np.int32([0, 2]), np.int32([0, 0]))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"index\[1\] is 3"):
        add(x, bad).block_until_ready()
    assert to_host(add(x, good)).tolist() == [0, 2, 0]


@pytest.mark.parametrize("function", [strew.segment_softmax, strew.segment_argmax])
def test_a_segment_function_keeps_its_steps_in_scratch_from_xla(function, rng):
    data = rng.standard_normal((UPDATES, WIDTH), np.float32)
    ids = rng.integers(0, ROWS + 5, UPDATES, np.int32)

    def call(data, ids):
        return function(data, ids, num_segments=ROWS, bounds="drop")

    actual = to_host(jax.jit(call)(*on_gpu(data, ids)))
    # Positions are int32 unless JAX has its 64-bit types on.
    assert_same_bits(actual, call(data, ids).astype(actual.dtype))
