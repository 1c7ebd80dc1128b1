"""The three operators of the Ascend dialect that torch_npu's manual describes."""

import ml_dtypes
import numpy as np
import pytest

import strew
from strew.dialects import ascend
from strew.testing import cases, check_kernel
from support import assert_same_bits, oracle, random_values


def write_pages(cache, slots, tokens, cache_mode):
    """The manual's rule, one token at a time."""
    axis = 2 if cache_mode == "PA_NZ" else 1
    for step, place in oracle.place_slots(
        slots, cache.shape, axis, "out_of_range", "error"
    ).items():
        cache[place] = tokens[step].reshape(cache[place].shape)
    return cache


def write_quantized(cache, indices, updates, quant_scales, quant_zero_points=None, axis=-2):
    codes = oracle.quantize(updates, quant_scales, cache.dtype, quant_zero_points)
    return strew.update_cache(cache, indices, codes, axis=axis)


@pytest.mark.parametrize("mode", ["PA_NZ", "Norm", None])
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize("widths", [(64, 32), (8, 24)], ids=str)
def test_keys_and_values_reach_their_slots_in_both_layouts(mode, dtype, widths, rng):
    fragment, slots = 32 // np.dtype(dtype).itemsize, np.int32([7, 0, 3, 7])
    tokens = [random_values(rng, (4, 4, d), dtype) for d in widths]
    shapes = [
        (3, 4 * d // fragment, 3, fragment) if mode == "PA_NZ" else (3, 3, 4, d) for d in widths
    ]
    caches = [random_values(rng, shape, dtype) for shape in shapes]
    expected = [write_pages(c.copy(), slots, t, mode) for c, t in zip(caches, tokens, strict=True)]
    assert ascend.scatter_pa_kv_cache(*tokens, *caches, slots, cache_mode=mode) is None
    for cache, wanted in zip(caches, expected, strict=True):
        assert_same_bits(cache, wanted)


def test_keys_may_be_strided_and_unlike_the_values(rng):
    tokens = (
        np.asfortranarray(random_values(rng, (2, 3, 16), "f4")),
        random_values(rng, (2, 1, 32), "i1"),
    )
    caches = np.zeros((2, 6, 2, 8), "f4"), np.zeros((2, 1, 2, 32), "i1")
    ascend.scatter_pa_kv_cache(*tokens, *caches, [3, 0])
    for cache, own in zip(caches, tokens, strict=True):
        assert_same_bits(cache, write_pages(np.zeros_like(cache), [3, 0], own, "PA_NZ"))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"slot_mapping": [-1]}, IndexError, r"slot_mapping\[0\] is -1"),
        ({"slot_mapping": [[0]]}, ValueError, r"must be \[n, heads, d\] and \[n\]"),
        ({"value": np.ones((1, 2, 8), "f4")}, ValueError, 'pass cache_mode="Norm"'),
        ({"value": np.ones((1, 2, 4), "f4", order="F")}, ValueError, "pass contiguous tokens"),
        ({"value": np.ones((1, 1, 8), "f2")}, TypeError, "has dtype float16"),
        ({"cache_mode": "NZ"}, ValueError, 'cache_mode is "NZ"'),
        ({"cache_mode": "Norm"}, ValueError, "updates has shape"),
    ],
)
def test_a_refused_write_changes_neither_cache(change, error, message):
    caches, token = np.zeros((2, 2, 1, 3, 8), "f4"), np.ones((1, 1, 8), "f4")
    given = {"key": token, "value": token, "slot_mapping": [0]} | change
    with pytest.raises(error, match=f"^ascend.scatter_pa_kv_cache: .*{message}"):
        ascend.scatter_pa_kv_cache(key_cache=caches[0], value_cache=caches[1], **given)
    assert not caches.any()


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize("types", [("float32", "int32"), ("bfloat16", "bfloat16")], ids=str)
def test_quant_scatter_adds_the_zero_point_before_it_rounds(dtype, types, rng):
    cache, updates = np.zeros((2, 4, 40), dtype), random_values(rng, (2, 1, 40), np.float16)
    scales = rng.uniform(0.01, 1, (1, 1, 40)).astype(types[0])
    zeros = rng.uniform(-9, 9, 40).astype(types[1])
    expected = write_quantized(cache.copy(), [3, 1], updates, scales, zeros)
    assert ascend.quant_scatter(cache, [3, 1], updates, scales, zeros, 1, 2) is cache
    assert_same_bits(cache, expected)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"quant_scales": [1.0]}, ValueError, "each of the 2 channels"),
        ({"quant_scales": [1.0, 0.0]}, ValueError, "quant_scales is 0"),
        ({"quant_zero_points": np.zeros(2, "i8")}, TypeError, "quant_zero_points has dtype int64"),
        ({"updates": np.ones((1, 1, 2), "f4")}, TypeError, "must be float16 or bfloat16"),
        ({"axis": -1}, ValueError, "axis of channels"),
        ({"axis": 0}, ValueError, "batch axis"),
        ({"quant_axis": 1}, ValueError, "must be the last axis"),
        ({"reduce": "add"}, ValueError, 'must be "update"'),
        ({"indices": 0}, ValueError, "indices has rank 0"),
        ({"indices": [3]}, IndexError, r"indices\[0\] is 3"),
    ],
)
def test_quant_scatter_refuses(change, error, message):
    cache = np.zeros((1, 3, 2), np.int8)
    given = {"indices": [0], "updates": np.ones((1, 1, 2), "f2"), "quant_scales": [1.0, 1.0]}
    with pytest.raises(error, match=f"^ascend.quant_scatter: .*{message}"):
        ascend.quant_scatter(cache, **given | change)
    assert not cache.any()


def test_scatter_nd_update_works_in_place_and_the_last_tuple_wins():
    x = np.zeros((2, 2), np.int64)
    assert ascend.scatter_nd_update(x, [[1], [0], [1]], [[1, 2], [3, 4], [5, 6]]) is x
    for indices, updates, error in [
        ([[0, 0], [0, -1]], [9, 9], IndexError),
        ([0, 0], 9, ValueError),
        ([[0]], [9], ValueError),
    ]:
        with pytest.raises(error, match=r"^ascend\.scatter_nd_update: "):
            ascend.scatter_nd_update(x, indices, updates)
    assert x.tolist() == [[3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("name", "kernel"), [("scatter_pa_kv_cache", write_pages), ("quant_scatter", write_quantized)]
)
def test_the_conformance_cases_pass_the_manuals_rule(name, kernel):
    report = check_kernel(kernel, f"ascend.{name}", count=30, skip=["wide"])
    assert report.verdict == "identical", report


def test_the_conformance_cases_cover_both_layouts_in_every_size_of_element():
    suite = cases("ascend.scatter_pa_kv_cache", count=60)
    assert len({(case.options["cache_mode"], case.x.itemsize) for case in suite}) == 6


def test_the_conformance_cases_fail_a_kernel_that_ignores_the_zero_point():
    def kernel(*arrays, quant_zero_points=None, **options):
        return write_quantized(*arrays, **options)

    assert (
        check_kernel(kernel, "ascend.quant_scatter", count=10, dtypes=["int8"]).verdict == "wrong"
    )
