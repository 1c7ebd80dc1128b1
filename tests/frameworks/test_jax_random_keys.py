"""Arrays of JAX's random keys can be gathered and set."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import strew
from strew import dialects as d

POINTS = jax.lax.ScatterDimensionNumbers((), (0,), (0,))
READS = jax.lax.GatherDimensionNumbers((), (0,), (0,))


def read(x, i, new):
    return x[i]


def written(x, i, new):
    return x.at[i].set(new)


# Each takes 4 keys, 2 indices and 2 new keys, and stands beside the same in plain JAX.
CALLS = {
    "gather": (lambda x, i, new: strew.gather(x, i), read),
    "gather_nd": (lambda x, i, new: strew.gather_nd(x, i[:, None]), read),
    "get": (lambda x, i, new: strew.at(x.reshape(2, 2))[i // 2, i % 2].get(), read),
    "scatter": (lambda x, i, new: strew.scatter(x, i, new, "set"), written),
    "elements": (lambda x, i, new: strew.scatter_elements(x, i, new, "set"), written),
    "one for all": (
        lambda x, i, new: strew.at(x)[i].set(new[0]),
        lambda x, i, new: x.at[i].set(new[0]),
    ),
    "plan": (
        lambda x, i, new: strew.scatter(x, strew.plan([1, 1], 4), new, "set"),
        lambda x, i, new: x.at[1].set(new[1]),
    ),
    "segments": (
        lambda x, i, new: strew.segment_reduce(x, [1, 0, 1, 0], "set"),
        lambda x, i, new: x[:1:-1],
    ),
    "jax.get": (lambda x, i, new: d.jax.at(x)[i].get(), read),
    "jax.set": (lambda x, i, new: d.jax.at(x)[i].set(new), written),
    "jax.fill": (
        lambda x, i, new: d.jax.at(x)[i + 2].get(mode="fill"),
        lambda x, i, new: x.at[i + 2].get(mode="fill"),
    ),
    "lax.gather": (lambda x, i, new: d.jax.lax.gather(x, i[:, None], READS, (1,)), read),
    "lax.scatter": (lambda x, i, new: d.jax.lax.scatter(x, i[:, None], new, POINTS), written),
}


def keys(*shape, impl=None):
    return jax.random.split(jax.random.key(len(shape) + shape[-1], impl=impl), shape)


def assert_same_keys(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert jax.random.key_data(actual).tolist() == jax.random.key_data(expected).tolist()


@pytest.mark.parametrize("name", CALLS)
def test_keys_move_as_in_jax(name):
    ours, theirs = CALLS[name]
    batch = keys(3, 4), jnp.array([[3, 0], [1, 2], [0, 1]]), keys(3, 2)
    example = [array[0] for array in batch]
    assert_same_keys(ours(*example), theirs(*example))
    assert_same_keys(jax.jit(jax.vmap(ours))(*batch), jax.vmap(theirs)(*batch))


def test_keys_of_four_words_and_none_at_all():
    x = keys(4, impl="rbg")
    assert_same_keys(strew.scatter(x, [0], x[3:], "set"), x.at[0].set(x[3]))
    assert_same_keys(strew.gather(x, []), x[:0])
    assert_same_keys(strew.gather(x, 2), x[2])


def test_a_key_may_be_the_fill_value():
    x, fill = keys(4), jax.random.key(2**20)
    expected = jnp.stack([x[1], fill])
    assert_same_keys(strew.gather(x, [1, 9], bounds="drop", fill_value=fill), expected)
    read = jax.jit(lambda x: d.jax.at(x)[[1, 9]].get(mode="fill", fill_value=fill))
    assert_same_keys(read(x), expected)


def test_a_reference_to_keys_is_written():
    x, new = keys(1, 4), keys(1, 2)
    cache = jax.new_ref(x)
    strew.update_cache(cache, 1, new, axis=1)
    assert_same_keys(cache[...], x.at[:, 1:3].set(new))


NO_ARITHMETIC = "random keys can only be gathered and set"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        *(
            (lambda x, op=op: strew.scatter(x, [0, 1], x, op), f"scatter: {NO_ARITHMETIC}")
            for op in ("add", "div", "max", "mean")
        ),
        (lambda x: strew.segment_reduce(x, [0, 0], "mul"), NO_ARITHMETIC),
        (lambda x: strew.segment_argmax(x, [0, 0]), NO_ARITHMETIC),
        (lambda x: strew.segment_softmax(x, [0, 0]), NO_ARITHMETIC),
        (lambda x: strew.coalesce(x, [0, 0]), NO_ARITHMETIC),
        (lambda x: strew.gather_scatter(x, [0], [1], "add"), NO_ARITHMETIC),
        (lambda x: d.jax.at(x)[:].add(x), NO_ARITHMETIC),
        (lambda x: d.jax.at(x)[:].divide(x), NO_ARITHMETIC),
        (lambda x: d.jax.segment_max(x, [0, 0]), NO_ARITHMETIC),
        (lambda x: d.torch.index_add(x, 0, np.array([0, 1]), x), NO_ARITHMETIC),
        (lambda x: strew.scatter(x, [0], 5, "set"), "numbers cannot stand for random keys"),
        (lambda x: strew.scatter(x, [0], keys(1, impl="rbg"), "set"), "key<rbg>.*key<fry>"),
        (lambda x: strew.scatter(jnp.zeros(2), [0, 1], x, "set"), "updates has dtype.*key<fry>"),
        (lambda x: d.jax.at(x)[0].set(5), "key<fry>.*cannot be promoted"),
        (lambda x: strew.gather(jnp.zeros(2), x), "the index holds random keys"),
    ],
)
def test_anything_else_is_refused(call, message):
    with pytest.raises(TypeError, match=message):
        call(keys(2))
    with pytest.raises(TypeError, match=message):
        jax.eval_shape(call, keys(2))
