"""Paged and quantised caches, against the oracle."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import strew
from strew._autodiff.batching import batch
from strew._autodiff.gradients import rule_of
from strew._internals import available_isas, tuned
from strew._operation import Operation
from support import FLOATS, assert_same_bits, oracle, random_values
from support.numpy_framework import NumPyFramework

E4M3, E5M2 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
CODES = [np.dtype(np.int8), E4M3, E5M2]
WAYS = [{"backend": "reference"}, *({"isa": isa} for isa in available_isas())]
POLICIES = [
    {"negative": negative, "bounds": bounds}
    for negative in ("from_end", "drop", "out_of_range")
    for bounds in ("error", "drop", "clamp", "crop", "periodic")
]


def stored(reals, dtype, scale=1):
    cache = np.zeros((1, 1, len(reals)), dtype)
    return strew.update_paged_cache(cache, 0, reals, scale=scale)[0, 0]


def every_code(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


@pytest.mark.parametrize("dtype", CODES, ids=str)
def test_every_code_and_every_tie_rounds_to_nearest_even(dtype):
    values = every_code(dtype).astype(np.float32)
    values = np.unique(values[np.isfinite(values)])
    ties = (values[1:] + values[:-1]) / 2
    beyond = np.float32([-0.0, 1e-45, -1e-30, 464, 465, 61440, 1e30, -3e38])
    reals = np.concatenate([values, ties, *(np.nextafter(ties, to) for to in (-1e9, 1e9)), beyond])
    expected = oracle.quantize(reals, 1, dtype)
    for way in WAYS:
        with tuned(**way):
            assert_same_bits(stored(reals, dtype), expected)


@pytest.mark.parametrize("real", FLOATS[:2], ids=str)
@pytest.mark.parametrize("dtype", CODES, ids=str)
def test_every_16_bit_float_is_divided_in_float32(dtype, real):
    # A product with the reciprocal of 3, or a quotient in 16 bits, would round otherwise.
    reals = np.arange(2**16, dtype=np.uint16).view(real)
    with np.errstate(all="ignore"):
        quotients = reals.astype(np.float32) / np.float32(3)
    numbers = quotients == quotients
    if dtype == np.int8:
        expected = np.rint(quotients[numbers].clip(-128, 127)).astype(dtype)
    else:
        largest = float(ml_dtypes.finfo(dtype).max)
        expected = quotients[numbers].clip(-largest, largest).astype(dtype)
    for way in WAYS:
        with tuned(**way):
            assert_same_bits(stored(reals, dtype, 3.0)[numbers], expected)


@pytest.mark.parametrize(
    ("dtype", "codes"),
    [
        (np.int8, [0x7F, 0x80, 0, 0]),
        (E4M3, [0x7E, 0xFE, 0x7F, 0x7F]),
        (E5M2, [0x7B, 0xFB, 0x7F, 0x7F]),
    ],
)
def test_infinity_saturates_and_nan_has_one_code(dtype, codes):
    reals = np.float32([np.inf, -np.inf, np.nan, -np.nan] * 9)
    for way in WAYS:
        with tuned(**way):
            assert stored(reals, dtype, 0.5).view(np.uint8).tolist() == codes * 9


@pytest.mark.parametrize("real", FLOATS, ids=str)
@pytest.mark.parametrize("dtype", CODES, ids=str)
def test_a_read_multiplies_every_code_in_float32(dtype, real):
    cache = every_code(dtype)[None, None]
    for scale, way in itertools.product([0.3, 1e-42, 3e36], WAYS):
        with tuned(**way):
            read = strew.read_paged_cache(cache, 0, scale=scale, dtype=real)
        assert_same_bits(read, oracle.dequantize(cache[0, 0], scale, real), any_nan=False)


@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: "-".join(policy.values()))
@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 4, 2, 3), 1), ((3, 2, 4, 3), 2), ((3, 2, 3, 4), -1)]
)
@pytest.mark.parametrize("is_scaled", [False, True])
def test_slots_follow_the_policies(shape, axis, policy, is_scaled, rng):
    slots = np.array(
        [[5, 11, 5], [-1, 0, 2]] if policy["bounds"] == "error" else [[5, 13, 5], [-1, 0, -14]]
    )
    cache = random_values(rng, shape, np.int8)
    scale = rng.uniform(0.01, 1, (2, 1)).astype(np.float32) if is_scaled else None
    updates = random_values(rng, (2, 3, 2, 3), np.float32 if is_scaled else np.int8)
    codes = oracle.quantize(updates, scale, cache.dtype) if is_scaled else updates
    options = {"axis": axis, "scale": scale, **policy}
    try:
        places = oracle.place_slots(slots, shape, axis, **policy)
    except IndexError:
        with pytest.raises(IndexError, match=r"^update_paged_cache: slots\[1, 0\] is -1"):
            strew.update_paged_cache(cache, slots, updates, **options)
        return
    expected, read = cache.copy(), np.full(updates.shape, 7, updates.dtype)
    for step, place in places.items():
        expected[place] = codes[step]
        read[step] = oracle.dequantize(cache[place], scale) if is_scaled else cache[place]
    for backend in (None, "reference"):
        options["backend"] = backend
        assert_same_bits(strew.read_paged_cache(cache, slots, fill_value=7, **options), read)
        assert_same_bits(
            strew.update_paged_cache(cache.copy(), slots, updates, **options), expected
        )


@pytest.mark.parametrize("starts", [2, [0, 4], [[1, 3], [1, 4]]], ids=str)
def test_a_static_cache_stores_the_codes_where_it_stores_values(starts, rng):
    cache = rng.integers(0, 100, (2, 3, 5, 4), np.uint8).view(E4M3)
    updates, scale = (
        random_values(rng, (2, 3, 2, 4), np.float16),
        np.float32([[[0.1]], [[1]], [[7]]]),
    )
    ring = {"bounds": "periodic"}
    expected = strew.update_cache(
        cache.copy(), starts, oracle.quantize(updates, scale, E4M3), **ring
    )
    assert_same_bits(strew.update_cache(cache, starts, updates, scale=scale, **ring), expected)
    codes = strew.read_cache(cache, starts, 2, **ring)
    read = strew.read_cache(cache, starts, 2, scale=scale, **ring)
    assert_same_bits(read, oracle.dequantize(codes, scale))


@pytest.mark.parametrize("axis", [1, 2])
def test_padding_is_refused_unless_it_is_dropped(axis):
    cache = np.zeros((2, 2, 2), np.int8)
    message = r'slots\[1\] is -1, but .* slots .* \(valid: 0 to 3\); pass negative="drop"'
    with pytest.raises(IndexError, match=message):
        strew.update_paged_cache(cache, [0, -1], 1, axis=axis)
    with pytest.raises(IndexError, match=message):
        strew.read_paged_cache(cache, [0, -1], axis=axis, scale=1.0)
    assert not cache.any()
    strew.update_paged_cache(cache, [0, -1], 1, axis=axis, negative="drop")
    assert cache.sum(axis=(1, 2)).tolist() == [2, 0]


@pytest.mark.parametrize("axis", [1, 2])
def test_a_plan_stands_for_slots(axis):
    cache, plan = np.zeros((2, 2, 2), np.int8), strew.plan([3, -1, 0], 4, negative="drop")
    strew.update_paged_cache(cache, plan, [[1], [2], [3]], axis=axis, scale=0.5)
    assert strew.read_paged_cache(cache, plan, axis=axis)[:, 0].tolist() == [2, 0, 6]
    with pytest.raises(ValueError, match="the plan was made for size"):
        strew.read_paged_cache(cache, strew.plan([1], 2), axis=axis)


@pytest.mark.parametrize(
    "convert", [lambda scale: scale, np.float32, lambda s: np.float16([s]), int]
)
def test_keys_and_values_take_one_scale_or_one_each(convert):
    caches = keys, values = np.zeros((1, 2), np.int8), np.zeros((1, 2), E4M3)
    updates = np.float32([8]), np.float16([8])
    assert strew.update_paged_cache(caches, np.array([0]), updates, scale=convert(2.0)) is caches
    strew.update_paged_cache(caches, np.array([1]), updates, scale=(convert(4.0), convert(8.0)))
    assert (keys.tolist(), values.astype(float).tolist()) == ([[4, 2]], [[4, 1]])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        *(
            (
                {"scale": (1.0, bad)},
                ValueError,
                f"scale is {bad:g}, but must be positive and finite",
            )
            for bad in (0.0, -1.0, np.inf, np.nan)
        ),
        ({"scale": (1.0, 1e-60)}, ValueError, "scale is 0"),
        ({"scale": 1e60}, ValueError, "scale"),
        ({"scale": np.float32([1, 1, -2])}, ValueError, r"scale is -2 for element \[0, 2\]"),
        ({"scale": np.float32([1, 1])}, ValueError, r"scale has shape \[2\], which does not"),
        ({"scale": np.ones(3)}, TypeError, "scale has dtype float64"),
        ({"scale": (1.0,)}, ValueError, "one for each of the 2 caches"),
        ({"scale": (1.0, None)}, ValueError, "no None"),
        ({"scale": None}, TypeError, "updates has dtype float32"),
        ({"slots": np.array([0, 5])}, IndexError, r"slots\[1\] is 5, .* \(valid: 0 to 3\)"),
        ({"updates": (np.ones(3, "f4"), np.ones(3, "i1"))}, TypeError, "leave the scale out"),
        ({"updates": (np.ones(3, "f4"), np.ones(2, "f4"))}, ValueError, "does not broadcast"),
        ({"axis": 0}, ValueError, "axis of pages"),
    ],
)
def test_a_refused_call_writes_neither_cache(change, error, message):
    caches = np.zeros((3, 2, 3), np.int8), np.zeros((2, 2, 3), np.int8)
    given = {"slots": np.array([0, 1]), "updates": (np.ones(3, "f4"),) * 2, "scale": 1.0} | change
    with pytest.raises(error, match=f"^update_paged_cache: .*{message}"):
        strew.update_paged_cache(caches, **given)
    assert not any(cache.any() for cache in caches)


@pytest.mark.parametrize(
    ("dtype", "options", "error", "message"),
    [
        ("u1", {"scale": 1.0}, TypeError, "the cache has dtype uint8"),
        ("i1", {"scale": 0.0}, ValueError, "scale is 0"),
        ("i1", {"scale": 1.0, "dtype": "int32"}, TypeError, "the result has dtype int32"),
        ("i1", {"dtype": "float32"}, TypeError, "give a scale, or cast the result"),
        ("i1", {"scale": 1.0, "dtype": "float32", "out": np.zeros(1)}, ValueError, "out has dtype"),
    ],
)
def test_a_read_is_refused(dtype, options, error, message):
    with pytest.raises(error, match=f"^read_paged_cache: .*{message}"):
        strew.read_paged_cache(np.zeros((1, 1), dtype), [0], **options)


def test_out_gives_the_dtype_of_a_read():
    out = np.zeros(2, np.float16)
    assert strew.read_paged_cache(np.int8([[3, 5]]), [1, 0], scale=0.5, out=out) is out
    assert out.tolist() == [2.5, 1.5]


def test_the_last_writer_wins_across_threads_and_slabs(rng):
    slots = rng.integers(-1, 64, 9000)
    updates = rng.uniform(-100, 100, (9000, 40)).astype(np.float32)
    options = {"scale": 1.0, "negative": "drop"}
    expected = np.zeros((65, 40), np.int8)
    for slot, row in zip(slots, np.rint(updates), strict=True):
        expected[slot] = row
    cache = np.zeros((4, 16, 40), np.int8)
    with tuned(threads=3, eager_threads=True):
        assert (
            strew.explain(strew.update_paged_cache, cache, slots, updates, **options).threads == 3
        )
        with pytest.raises(IndexError):
            strew.update_paged_cache(cache, np.append(slots[1:], 64), updates, **options)
        assert not cache.any()
        strew.update_paged_cache(cache, slots, updates, **options)
    assert_same_bits(cache.reshape(64, 40), expected[:64])


def test_verify_names_a_kernel_that_writes_padding_to_the_last_slot():
    cache, slots, updates = np.zeros((2, 3, 2), np.int8), [1, -1], np.float32([[1], [2]])
    options = {"axis": 2, "scale": 0.25}
    for negative, verdict in [("drop", "identical"), ("from_end", "wrong")]:
        output = strew.update_paged_cache(
            cache.copy(), slots, updates, negative=negative, **options
        )
        found = strew.verify(
            output, strew.update_paged_cache, cache, slots, updates, negative="drop", **options
        )
        assert found.verdict == verdict
    assert "negative" in found.rule


FW = NumPyFramework()
READ = Operation("read_paged_cache", axis=2, negative="drop", fill=np.float32(7).tobytes())
WRITE = Operation("update_paged_cache", axis=2, negative="drop")


@pytest.mark.parametrize("shape", [(), (2, 1), (3, 2, 5)])
def test_a_read_is_linear_in_its_scale(shape, rng):
    cache, slots = random_values(rng, (2, 2, 4, 5), np.int8), np.array([6, -1, 1])
    scale, tangent = rng.integers(1, 5, (2, *shape)).astype(np.float32)
    cotangent = rng.integers(-3, 4, (3, 2, 5)).astype(np.float32)
    rule = rule_of(FW, READ, np.zeros((), np.float32), (slots,), (cache, np.asarray(scale)))
    codes = strew.read_paged_cache(cache, slots, axis=2, negative="drop").astype(np.float32)
    np.testing.assert_array_equal(rule.jvp(None, (None, -np.asarray(tangent))), codes * -tangent)
    x_bar, cache_bar, scale_bar = rule.vjp(cotangent, (True,) * 3)
    assert (x_bar, cache_bar, scale_bar.shape) == (None, None, shape)
    assert (scale_bar * tangent).sum() == (cotangent * codes * tangent).sum()


@pytest.mark.parametrize("operation", [READ, WRITE], ids=["read", "write"])
def test_a_batch_with_a_scale_equals_its_examples(operation, rng):
    def example():
        cache, slots = random_values(rng, (2, 2, 4, 5), np.int8), rng.integers(-1, 8, 3)
        scale = rng.uniform(0.1, 1, (2, 1)).astype(np.float32)
        if operation is READ:
            return np.zeros((), np.float32), slots, cache, scale
        return cache, slots, random_values(rng, (3, 2, 5), np.float32), scale

    examples = [example() for _ in range(3)]
    for mapped in [{1}, {2}, {3}, {0, 1, 2, 3}]:
        each = [[(own if i in mapped else examples[0])[i] for i in range(4)] for own in examples]
        x, slots, *values = (
            np.stack(a) if i in mapped else a[0] for i, a in enumerate(zip(*each, strict=True))
        )
        axes = [0 if i in mapped else None for i in range(4)]
        expected = np.stack([FW.apply(operation, own[0], own[1:2], own[2:]) for own in each])
        assert_same_bits(batch(FW, operation, x, (slots,), (*values,), axes), expected)


def test_a_read_does_not_take_keys_and_values_for_two_pages():
    keys = np.arange(8, dtype=np.int8).reshape(4, 2, 1)
    with pytest.raises(TypeError, match="a read takes one"):
        strew.read_paged_cache((keys, -keys), [1, 5])
    with pytest.raises(TypeError, match="a read takes one"):
        strew.read_cache((keys, -keys), 0, 1)


@pytest.mark.parametrize(
    ("scale", "advice"), [([0.5, 0.25], "pass a tuple for one scale"), (None, "pass scale to")]
)
def test_a_scale_that_is_ambiguous_or_missing_is_named(scale, advice):
    caches, tokens = tuple(np.zeros((2, 2, 2, 2), np.int8)), np.ones((1, 2), np.float32)
    with pytest.raises(TypeError, match=advice):
        strew.update_paged_cache(caches, [0], (tokens, tokens), scale=scale)
