"""Every form gives the bits of `np.ufunc.at` and of NumPy's indexing."""

from keyword import iskeyword

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

import strew
from strew._internals import tuned
from support import COMPLEX, FLOATS, INTEGERS, NUMBERS, assert_same_bits, random_values
from support.strategies import engines, generators, laid_out, layouts

BOOL = np.dtype(bool)
UFUNCS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
# NumPy may fuse a complex product, and divides by another method.
TYPES = {
    "set": [*NUMBERS, BOOL],
    "add": [*NUMBERS, BOOL],
    "sub": NUMBERS,
    "mul": [*INTEGERS, *FLOATS, BOOL],
    "div": FLOATS,
    "min": [*INTEGERS, *FLOATS, BOOL],
    "max": [*INTEGERS, *FLOATS, BOOL],
    **{op: [*INTEGERS, BOOL] for op in ("and", "or", "xor")},
}
ops_and_types = st.sampled_from([(op, dtype) for op in TYPES for dtype in TYPES[op]])
shapes = array_shapes(min_dims=1, max_dims=4, max_side=5)
index_shapes = array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=7)


def numpy_scatter(x, key, updates, op):
    positions = np.arange(x.size).reshape(x.shape)[key]
    values = np.broadcast_to(updates, np.shape(positions)).flatten()
    result = x.flatten()
    if op == "set":
        for position, value in zip(np.ravel(positions), values, strict=True):
            result[position] = value
    else:
        with np.errstate(all="ignore"):
            UFUNCS[op].at(result, np.ravel(positions), values)
    return result.reshape(x.shape)


def draw_index(draw, rng, extent, shape, dtype=None):
    dtype = dtype or draw(st.sampled_from(INTEGERS))
    index = rng.integers(-extent if dtype.kind == "i" else 0, extent, shape)
    return laid_out(np.asarray(index, dtype), draw(layouts))


def check(draw, rng, shape, key, scatter, gather):
    """Compare `scatter(x, updates, op, **options)` and `gather(x)` with NumPy's `x[key]`."""
    op, dtype = draw(ops_and_types)
    x = laid_out(random_values(rng, shape, dtype), draw(layouts))
    selected = np.asarray(x[key])
    updates_shape = selected.shape
    if draw(st.booleans()):
        updates_shape = [draw(st.sampled_from([n, 1])) for n in updates_shape][rng.integers(2) :]
    updates = laid_out(random_values(rng, updates_shape, dtype), draw(layouts))
    before, expected = x.copy(), numpy_scatter(x, key, updates, op)
    with tuned(**draw(engines)):
        assert_same_bits(gather(x), selected)
        assert_same_bits(scatter(x, updates, op, accumulator="element"), expected)
        assert_same_bits(x, before)
        out = draw(st.sampled_from([x, laid_out(np.zeros_like(x), draw(layouts))]))
        assert scatter(x, updates, op, accumulator="element", out=out) is out
        assert_same_bits(out, expected)


@given(st.data(), generators, shapes, index_shapes)
def test_slices(data, rng, shape, index_shape):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    index = draw_index(data.draw, rng, shape[axis], index_shape)
    check(
        data.draw,
        rng,
        shape,
        (*[slice(None)] * (axis % len(shape)), index),
        lambda x, *rest, **options: strew.scatter(x, index, *rest, axis=axis, **options),
        lambda x: strew.gather(x, index, axis=axis),
    )


@given(st.data(), generators, shapes, index_shapes)
def test_nd(data, rng, shape, batch):
    depth = data.draw(st.integers(1, len(shape)))
    dtype = data.draw(st.sampled_from(INTEGERS))
    key = tuple(draw_index(data.draw, rng, extent, batch, dtype) for extent in shape[:depth])
    indices = laid_out(np.stack(key, -1), data.draw(layouts))
    check(
        data.draw,
        rng,
        shape,
        key,
        lambda x, *rest, **options: strew.scatter_nd(x, indices, *rest, **options),
        lambda x: strew.gather_nd(x, indices),
    )


@given(st.data(), generators, shapes)
def test_elements(data, rng, shape):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    index_shape = [rng.integers(1, extent + 1) for extent in shape]
    index_shape[axis] = rng.integers(9)
    index = draw_index(data.draw, rng, shape[axis], index_shape)
    key = list(np.indices(index_shape, sparse=True))
    key[axis] = index
    check(
        data.draw,
        rng,
        shape,
        tuple(key),
        lambda x, *rest, **options: strew.scatter_elements(x, index, *rest, axis=axis, **options),
        lambda x: strew.gather_elements(x, index, axis=axis),
    )


def draw_key(draw, rng, shape):
    """Draw integers, lists, arrays, slices, masks, flags, None and an ellipsis that all fit."""
    count = draw(st.integers(1, 4))
    parts, axis = [], 0
    while axis < len(shape):
        kind = draw(st.sampled_from(["slice", "integer", "array", "list", "mask", "extra"]))
        extent, span = shape[axis], 1
        if kind == "slice":
            bounds = st.none() | st.integers(-7, 7) | st.sampled_from([-(2**70), 2**70])
            part = slice(draw(bounds), draw(bounds), draw(bounds.filter(lambda step: step != 0)))
        elif kind == "integer":
            part = draw(st.sampled_from([int, np.int8]))(rng.integers(-extent, extent))
        elif kind == "extra":
            part, span = draw(st.sampled_from([None, None, True, np.True_, np.array(True)])), 0
        elif kind == "mask":
            span = draw(st.integers(1, len(shape) - axis))
            part = np.zeros(shape[axis : axis + span], bool)
            part.flat[rng.permutation(part.size)[: count if count <= part.size else 1]] = True
            part = part.tolist() if draw(st.booleans()) else part
        else:
            part = draw_index(draw, rng, extent, draw(st.sampled_from([(), (count,), (2, 1)])))
            part = part.tolist() if kind == "list" else part
        if span or len(parts) < 4:
            parts.append(part)
        axis += span
    first = draw(st.integers(0, len(parts)))
    last = draw(st.integers(first, len(parts)))
    key = draw(st.sampled_from([parts, parts[:first], [*parts[:first], ..., *parts[last:]]]))
    return key[0] if len(key) == 1 and draw(st.booleans()) else tuple(key)


@settings(max_examples=400)
@given(st.data(), generators, array_shapes(min_dims=0, max_dims=4, max_side=5))
def test_any_key(data, rng, shape):
    key = draw_key(data.draw, rng, shape)
    check(
        data.draw,
        rng,
        shape,
        key,
        lambda x, updates, op, **options: getattr(strew.at(x)[key], op + "_" * iskeyword(op))(
            updates, **options
        ),
        lambda x: strew.at(x)[key].get(),
    )


@pytest.mark.parametrize("key", [False, [], (0, []), np.zeros(2, bool), (slice(2, 0), [1]), ()])
def test_keys_that_select_nothing_or_everything(key):
    x = np.arange(6).reshape(2, 3)
    assert_same_bits(strew.at(x)[key].get(), x[key])
    assert_same_bits(strew.at(x)[key].add(5), numpy_scatter(x, key, 5, "add"))


def test_tuples_of_no_components_address_the_whole_array():
    x = np.int32([1, 2])
    indices = np.zeros((3, 0), int)
    assert strew.scatter_nd(x, indices, [[1, 2], [3, 4], [5, 6]], "add").tolist() == [10, 14]
    assert strew.gather_nd(x, indices).tolist() == [[1, 2]] * 3


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("width", [(), (33,)])
def test_a_large_sum_keeps_its_order_on_any_number_of_threads(rng, threads, width):
    steps = 300_000 // np.prod(width, dtype=int)
    x = random_values(rng, (500, *width), np.float32)
    index = rng.zipf(1.3, steps) % 500
    updates = random_values(rng, (steps, *width), np.float32)
    result = strew.scatter(x, index, updates, "add", threads=threads)
    np.add.at(x, index, updates)
    assert_same_bits(result, x)


@pytest.mark.parametrize("backend", [None, "reference"])
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div"])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_16_bit_float_rounds_as_in_numpy(rng, dtype, op, backend):
    x = np.arange(2**16, dtype=np.uint16).view(dtype).reshape(-1, 64)
    first, second = rng.permutation(x.ravel()).reshape(x.shape), random_values(rng, x.shape, dtype)
    index, updates = np.tile(np.arange(len(x)), 2), np.concatenate([first, second])
    step = UFUNCS[op]
    with np.errstate(all="ignore"):
        each = step(step(x, first), second)
        once = step(step(x.astype("f"), first.astype("f")), second.astype("f")).astype(dtype)
    for accumulator, expected in (("element", each), ("auto", once), (np.float32, once)):
        result = strew.scatter(x, index, updates, op, accumulator=accumulator, backend=backend)
        assert_same_bits(result, expected)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_products_and_quotients(dtype):
    x = np.array([1 + 2j, 3 - 1j], dtype)
    assert strew.scatter(x, [0, 0], [1j, 2 - 1j], "mul").tolist() == [-3 + 4j, 3 - 1j]
    assert strew.scatter(x, [1, 1], [1 + 1j, 2j], "div").tolist() == [1 + 2j, -1 - 0.5j]
