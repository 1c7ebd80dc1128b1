"""The numpy dialect against NumPy."""

import contextlib

import numpy as np
import pytest

from strew.dialects import numpy as ours
from support import COMPLEX, FLOATS, INTEGERS, assert_same_bits
from support.differential import DTYPES, WEIGHTED_DTYPES, Comparison, Draw, selected_shape

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

needs_current_rules = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.4.0",
    reason="the dialect follows NumPy 2.4; earlier releases refuse other inputs",
)

ORDERINGS = ["minimum", "maximum", "fmin", "fmax"]
UFUNCS = ["add", "subtract", "multiply", "divide", *ORDERINGS]


def in_place(function):
    def run(array, *args, **kwargs):
        before = array.copy()
        try:
            assert function(array, *args, **kwargs) is None
        except (IndexError, TypeError, ValueError):
            assert_same_bits(array, before)
            raise
        return array

    return run


def at_comparison(name):
    def their_at(a, key, b):
        # To broadcast a 1-D `b` over a larger index, NumPy 2.4 reads past its end.
        with contextlib.suppress(ValueError):
            b = np.broadcast_to(b, selected_shape(a.shape, key)).copy()
        getattr(np, name).at(a, key, b)

    functions = in_place(getattr(ours, name).at), in_place(their_at)
    return Comparison(*functions, signed_zeros=name not in ORDERINGS)


def dtypes_for(name):
    if name == "divide":
        return FLOATS
    return [dtype for dtype in WEIGHTED_DTYPES if not (name in ORDERINGS and dtype in COMPLEX)]


@needs_current_rules
@pytest.mark.parametrize("name", UFUNCS)
def test_ufunc_at_agrees(name):
    draw, comparison = Draw(name), at_comparison(name)
    for _ in range(500):
        shape, dtype, special = draw.shape(0), draw.pick(dtypes_for(name)), draw.chance(0.4)
        key = draw.key(shape)
        b_shape = draw.spoiled(draw.broadcastable(selected_shape(shape, key)))
        a, b = (draw.laid_out(draw.values(s, dtype, special)) for s in (shape, b_shape))
        comparison.check(a, key, b)
    comparison.assert_saw_both_outcomes()


@pytest.mark.parametrize("name", UFUNCS)
def test_mixed_dtypes_agree_or_are_refused_for_their_casts(name):
    draw, comparison, key = Draw(name), at_comparison(name), (np.array([0, 0, 0, 2]),)
    dtypes = [dtype for dtype in DTYPES if dtype not in COMPLEX]
    refused = 0
    for dtype in FLOATS if name == "divide" else dtypes:
        for other in dtypes:
            whole = np.array([1, 1, 1, 0] if dtype.kind == "b" else [2, 1, 3, 1]).astype(other)
            if dtype.kind != "b" or name != "subtract":
                comparison.check(np.array([11, 1, 5]).astype(dtype), key, whole)
            a, b = draw.values(3, dtype), draw.values(4, other)
            try:
                getattr(ours, name).at(a.copy(), key, b)
            except TypeError:
                refused += 1
                assert dtype.kind == "b" or not np.can_cast(other, dtype)
            else:
                comparison.check(a, key, b)
    assert comparison.accepted > refused > 0


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        ("add", np.int64([1]), [0.5, 0.5]),
        ("add", np.int64([2**53 + 1]), 0.0),
        ("add", np.float32([1]), 2.0**-24 + 2.0**-50),
        ("maximum", np.uint8([7]), 300),
        ("multiply", np.float32([1]), 1j),
        ("divide", np.int32([7]), 2),
    ],
)
def test_casts_that_would_change_a_value_are_refused(name, a, b):
    with pytest.raises(TypeError, match=r"cast it back|not defined on int32"):
        in_place(getattr(ours, name).at)(a, [0, 0], b)


def test_values_broadcast_over_an_index_of_higher_rank():
    a = np.zeros(2)
    ours.add.at(a, np.array([[0, 1], [0, 0]]), np.array([1.0, 10.0]))
    assert a.tolist() == [12, 10]


@pytest.mark.parametrize("single", [5, np.int8(5), np.array(5)], ids=repr)
@pytest.mark.parametrize("nothing", [np.zeros(0, int), np.zeros(3, bool), False], ids=repr)
def test_a_single_integer_is_checked_beside_an_empty_index(single, nothing):
    for module in (np, ours):
        with pytest.raises(IndexError, match="5"):
            module.add.at(np.zeros((3, 3)), (single, nothing), 1.0)


def test_complex_extremes_are_refused():
    with pytest.raises(TypeError, match="max is not defined on complex128"):
        ours.maximum.at(np.array([1j]), [0], 2j)


def test_complex_quotients_agree_but_for_the_last_bits():
    draw, key = Draw("complex"), np.arange(100)
    a, b = (draw.values(200, "f4").view("c8") for _ in range(2))
    expected = in_place(np.divide.at)(a.copy(), key, b)
    np.testing.assert_allclose(in_place(ours.divide.at)(a, key, b), expected, rtol=2**-21)


def test_minus_zero_is_below_zero_whichever_comes_first():
    a = np.array([0.0, -0.0])
    ours.minimum.at(a, [0, 1], [-0.0, 0.0])
    assert np.signbit(a).all()


def draw_along_axis(draw):
    array = draw.laid_out(draw.values(draw.shape(), draw.pick(DTYPES)))
    dtype = draw.pick(INTEGERS * 3 + [np.dtype("f4")])
    if draw.chance(0.2):
        steps = draw.spoiled([draw.extent(6)])
        return array, draw.indices(steps, array.size, dtype), None, steps
    axis = draw.integer(-array.ndim, array.ndim - 1)
    steps = [draw.integer(1, 3) if n == 1 else n for n in array.shape]
    steps[axis] = draw.extent(6)
    own = draw.spoiled([1 if draw.chance(0.2) else n for n in steps])
    return array, draw.indices(own, array.shape[axis], dtype), axis, tuple(steps)


def their_put_along_axis(array, indices, values, axis):
    # NumPy follows the order of memory, and flattens only a row-major array.
    dense = np.ascontiguousarray(array)
    np.put_along_axis(dense, indices, np.array(values, order="C"), axis)
    return dense


@needs_current_rules
def test_put_along_axis_agrees():
    draw = Draw("put_along_axis")
    comparison = Comparison(in_place(ours.put_along_axis), their_put_along_axis)
    for _ in range(1000):
        array, indices, axis, steps = draw_along_axis(draw)
        dtype = array.dtype if draw.chance(0.8) else draw.pick(INTEGERS)
        values = draw.values(draw.spoiled(draw.broadcastable(steps)), dtype)
        comparison.check(array, indices, values, axis)
    comparison.assert_saw_both_outcomes()


def test_take_along_axis_agrees():
    draw, comparison = Draw("take_along_axis"), Comparison(ours.take_along_axis, np.take_along_axis)
    for _ in range(1000):
        comparison.check(*draw_along_axis(draw)[:3])
    comparison.assert_saw_both_outcomes()


def test_the_order_does_not_follow_memory():
    indices, values = np.asfortranarray([[1, 0], [0, 1]]), np.asfortranarray([[1, 2], [3, 4]])
    assert in_place(ours.put_along_axis)(np.zeros((1, 2)), indices, values, 1).tolist() == [[3, 4]]
    transposed = np.zeros((2, 2)).T
    ours.put_along_axis(transposed, np.array([1]), 7, None)
    assert transposed.tolist() == [[0, 7], [0, 0]]


@pytest.mark.parametrize("mode", ["raise", "wrap", "clip"])
def test_put_agrees(mode):
    draw, comparison = Draw(mode), Comparison(in_place(ours.put), in_place(np.put))
    for _ in range(500):
        array = draw.laid_out(draw.values(draw.shape(0), draw.pick(DTYPES)))
        dtype = draw.pick([*INTEGERS, np.dtype(bool), np.dtype("f4")])
        indices = draw.laid_out(draw.indices(draw.shape(0, 2), array.size, dtype, outside=0.4))
        values = draw.laid_out(draw.values(draw.shape(0, 2), array.dtype))
        comparison.check(array, indices, values, mode=mode)
    comparison.assert_saw_both_outcomes()


@pytest.mark.parametrize("value", [1.7, 300, -1, [5, 6], 1j, True], ids=str)
def test_python_values_are_assigned_as_in_numpy(value):
    comparison = Comparison(in_place(ours.put), in_place(np.put))
    for dtype in ("u1", "i4", "f2", "c8"):
        comparison.check(np.zeros(3, dtype), [0, 2.0], value)
    assert comparison.accepted > 0


@needs_current_rules
def test_bincount_agrees():
    draw, comparison = Draw("bincount"), Comparison(ours.bincount, np.bincount)
    for _ in range(600):
        shape = draw.spoiled([draw.extent(30)], 0.05)
        dtype = draw.pick([*INTEGERS, np.dtype(bool), np.dtype("f4")])
        x = draw.laid_out(draw.indices(shape, draw.extent(), dtype, negative=0.1, outside=0))
        weights = draw.values(draw.spoiled(shape), draw.pick(WEIGHTED_DTYPES))
        minlength = draw.pick([0, 0, 0, 2, 7, 7, -1])
        comparison.check(x, weights if draw.chance(0.6) else None, minlength=minlength)
    comparison.assert_saw_both_outcomes()


@pytest.mark.parametrize(
    ("a", "cause"),
    [
        (np.array([1, 2], np.longdouble), "not defined"),
        (np.array([1, 2], "m8[s]"), "not defined"),
        (np.ma.array([1, 2]), "masked"),
        (np.array([1, 2], np.dtype("f4").newbyteorder()), "byte order"),
    ],
)
def test_arrays_that_the_core_cannot_update_are_refused(a, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ours.add.at(a, [0], a[1:].copy())
    assert a.astype(int).tolist() == [1, 2]
