"""gather_dot sums in the order that it documents."""

import itertools

import numpy as np
import pytest

import strew
from strew._internals import tuned
from support import FLOATS, INTEGERS, assert_same_bits, random_values

EDGES = 37


@pytest.fixture(params=[None, "reference"])
def _backend(request):
    with tuned(backend=request.param, threads=3, eager_threads=True):
        yield


def documented(a, a_index, b, b_index):
    dtype = a.dtype if a.dtype == b.dtype else np.dtype(np.float32)
    working = np.float32 if dtype in FLOATS[:2] else dtype
    products = a[a_index].astype(working) * b[b_index].astype(working)
    sums = np.zeros((*products.shape[:-1], 16), working)
    for k in range(products.shape[-1]):
        sums[..., k % 16] += products[..., k]
    for half in (8, 4, 2, 1):
        sums = sums[..., :half] + sums[..., half:]
    return sums[..., 0].astype(dtype)


def drawn(rng, row, dtype, b_dtype=None, edges=EDGES):
    a, b = random_values(rng, (5, *row), dtype), random_values(rng, (9, *row), b_dtype or dtype)
    return a, rng.integers(-5, 5, edges), b, rng.integers(-9, 9, edges)


@pytest.mark.usefixtures("_backend")
@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS[::3]], ids=str)
def test_it_has_the_documented_bits(rng, dtype):
    lengths = [0, 1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 45, 300]
    for heads, length in itertools.product([(), (3,), (2, 5), (0,)], lengths):
        call = drawn(rng, (*heads, length), dtype)
        assert_same_bits(strew.gather_dot(*call), documented(*call))


@pytest.mark.usefixtures("_backend")
def test_many_edges_have_them_too(rng):
    call = drawn(rng, (3, 20), "f4", edges=4000)
    assert_same_bits(strew.gather_dot(*call), documented(*call))


@pytest.mark.usefixtures("_backend")
@pytest.mark.parametrize("narrow", FLOATS[:2], ids=str)
def test_float32_beside_a_16_bit_float_gives_float32(rng, narrow):
    for dtypes in ((narrow, "f4"), ("f4", narrow)):
        call = drawn(rng, (2, 21), *dtypes)
        assert_same_bits(strew.gather_dot(*call), documented(*call))


@pytest.mark.usefixtures("_backend")
def test_products_are_rounded_and_sums_start_at_plus_zero():
    # (1 + 2**-12) ** 2 loses its 2**-24 in float32, and a fused multiply-add would keep it.
    a, b = np.zeros((2, 2, 17), np.float32)
    a[0, [0, 16]], b[0, [0, 16]], b[1] = [-1, 1 + 2**-12], [1, 1 + 2**-12], -1
    assert_same_bits(strew.gather_dot(a, [0, 1], b, [0, 1]), np.float32([2**-11, 0]))


@pytest.mark.usefixtures("_backend")
@pytest.mark.parametrize("planned", [False, True])
def test_a_skipped_edge_gives_zero_whatever_the_rows_hold(planned):
    a, policies = np.float32([[np.nan, np.inf], [3, 4]]), {"negative": "drop", "bounds": "drop"}
    ends = [[1, -1, 0, 2, 0], [1, 0, -1, 0, 7]]
    ends = [strew.plan(end, 2, **policies) for end in ends] if planned else ends
    scores = strew.gather_dot(a, ends[0], a, ends[1], **policies)
    assert_same_bits(scores, np.float32([25, 0, 0, 0, 0]))
    assert strew.gather_dot(a[:0], [0], a, [0], bounds="drop").tolist() == [0]
    assert strew.gather_dot(a, [0], a[:0], [0], bounds="drop").tolist() == [0]
    assert strew.gather_dot(a, [], a, []).shape == (0,)


@pytest.mark.usefixtures("_backend")
def test_layouts_change_nothing_and_out_may_overlap_an_input(rng):
    a, a_index, b, b_index = drawn(rng, (2, 19), "f4")
    expected = documented(a, a_index, b, b_index)
    strided = np.asfortranarray(a), a_index, np.repeat(b, 2, -1)[..., ::2], b_index
    out = np.full((2, EDGES), np.nan, "f4").T
    assert strew.gather_dot(*strided, out=out) is out
    assert_same_bits(out, expected)
    inside_b = b.reshape(-1)[: expected.size].reshape(expected.shape)
    assert_same_bits(strew.gather_dot(a, a_index, b, b_index, out=inside_b), expected)


def test_lists_are_converted():
    assert strew.gather_dot([[1.0, 2.0]], [0], [[3, 4], [5, 6]], [-1]).tolist() == [17]


@pytest.mark.usefixtures("_backend")
@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"a_index": [0, 2]}, IndexError, r"a_index\[1\] is 2, but axis 0 of a .* such edges"),
        ({"b_index": [0, 3]}, IndexError, r"b_index\[1\] is 3, but axis 0 of b .* such edges"),
        ({"b_index": [0, -1], "negative": "out_of_range"}, IndexError, 'pass negative="drop"'),
        ({"a_index": [0]}, ValueError, "a_index has shape .* equally long"),
        ({"a_index": [[0, 1]], "b_index": [[0, 1]]}, ValueError, "1-D"),
        ({"a_index": 0, "b_index": 0}, ValueError, "1-D"),
        ({"b_index": np.float32([0, 1])}, TypeError, "float32"),
        ({"a_index": strew.plan([0, 1], 3)}, ValueError, "plan was made for size .* of a "),
        ({"b_index": strew.plan([0, 1], 2)}, ValueError, "plan was made for size .* of b "),
        ({"b_index": strew.plan([0, 1], 3), "bounds": "drop"}, ValueError, "made with bounds"),
        ({"b": np.ones((3, 5), "f4")}, ValueError, "may differ only on axis 0"),
        ({"a": np.ones(2, "f4"), "b": np.ones(3, "f4")}, ValueError, "two axes or more"),
        ({"b": np.ones((3, 4))}, TypeError, "b has dtype float64.* float32 of a"),
        ({"b": None}, ValueError, "b is missing"),
        ({"a": np.ones((2, 4))}, ValueError, "out has dtype float32"),
        ({"a_index": [0], "b_index": [0]}, ValueError, "out "),
    ],
)
def test_a_refused_call_writes_nothing(change, error, words):
    out = np.full(2, 7, np.float32)
    good = {"a": np.ones((2, 4), "f4"), "a_index": [0, 1], "b": np.ones((3, 4), "f4")}
    with pytest.raises(error, match=f"^gather_dot: .*{words}"):
        strew.gather_dot(**(good | {"b_index": [0, 2]} | change), out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("dtype", ["complex64", "bool", "datetime64[s]", "S4"])
def test_only_integers_and_real_floats_are_taken(dtype):
    a = np.zeros((2, 2), dtype)
    with pytest.raises(TypeError, match=r"^gather_dot: a has dtype .* integers or real floats"):
        strew.gather_dot(a, [0], a, [0])


@pytest.mark.parametrize(("dtype", "kernel"), [("float32", "dots"), ("int32", "stages")])
def test_explain_describes_the_whole_call(dtype, kernel):
    a, b = np.ones((4, 2, 3), dtype), np.ones((5, 2, 3), dtype)
    found = strew.explain(strew.gather_dot, a, [0, 9, 1, 9], b, [1, 2, 9, 9], bounds="drop")
    assert (found.name, found.op, found.accumulator) == ("gather_dot", None, dtype)
    assert (found.steps, found.window_elements, found.skipped) == (4, 6, 3)
    assert found.kernel == kernel
    with pytest.raises(IndexError, match=r"b_index\[0\] is 9"):
        strew.explain(strew.gather_dot, a, [0], b, [9])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
def test_it_builds_no_messages(dtype):
    a, edges = np.ones((100, 8, 64), dtype), np.arange(100_000) % 100
    found = strew.explain(strew.gather_dot, a, edges, a, edges, threads=32)
    assert found.scratch_bytes < len(edges) * a[0].nbytes / 8


def test_verify_does_not_call_another_order_wrong(rng):
    a, a_index, b, b_index = call = drawn(rng, (2, 50), "f4")
    assert strew.verify(documented(*call), strew.gather_dot, *call).verdict == "identical"
    in_order = (a[a_index] * b[b_index]).cumsum(-1)[..., -1]
    assert strew.verify(in_order, strew.gather_dot, *call).verdict == "inconclusive"
    call = drawn(rng, (2, 50), "i4")
    assert strew.verify(documented(*call) ^ 1, strew.gather_dot, *call).verdict == "wrong"


def test_an_exact_dot_loses_no_term():
    call = (np.float32([[1, -(2**30), 2**30]]), [0], np.ones((1, 3), np.float32), [0])
    assert strew.gather_dot(*call).tolist() == [0]
    assert strew.gather_dot(*call, accumulator="exact").tolist() == [1]
