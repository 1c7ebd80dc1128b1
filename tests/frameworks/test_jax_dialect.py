"""The jax dialect against JAX on the CPU, in 64-bit mode."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from strew.dialects import jax as ours
from support import COMPLEX, FLOATS, assert_same_bits
from support.differential import (
    DTYPES,
    WEIGHTED_DTYPES,
    Comparison,
    Draw,
    gather_dims,
    selected_shape,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:scatter inputs have incompatible types", "ignore:Casting complex values"
)

MODES = [None, None, "promise_in_bounds", "clip", "clip", "drop", "fill"]


@pytest.fixture(autouse=True)
def _in_64_bit_mode():
    with jax.enable_x64(True):
        yield


def dtypes_for(name):
    ordered = name.endswith(("min", "max"))
    return [dtype for dtype in WEIGHTED_DTYPES if not (ordered and dtype in COMPLEX)]


def compiled(function, *arrays):
    # One program compiles far sooner than each of its operations in turn.
    return jax.jit(function)(*arrays)


def at_comparison(method):
    def run_ours(x, key, *values, **options):
        return getattr(ours.at(x)[key], method)(*values, **options)

    def run_theirs(x, key, *values, **options):
        return compiled(lambda x, *v: getattr(x.at[key], method)(*v, **options), x, *values)

    return Comparison(run_ours, run_theirs)


def draw_at_options(draw):
    return {"mode": draw.pick(MODES), "wrap_negative_indices": draw.chance(0.75)}


@pytest.mark.parametrize("method", ["set", "add", "subtract", "multiply", "divide", "min", "max"])
def test_at_update_agrees(method):
    draw, comparison = Draw(method), at_comparison(method)
    for _ in range(70):
        shape, dtype, special = draw.shape(0), draw.pick(dtypes_for(method)), draw.chance(0.3)
        key = draw.key(shape, flags=False, outside=0.4)
        updates_shape = draw.spoiled(draw.broadcastable(selected_shape(shape, key)))
        x, updates = (draw.laid_out(draw.values(s, dtype, special)) for s in (shape, updates_shape))
        comparison.check(x, key, updates, **draw_at_options(draw))
    comparison.assert_saw_both_outcomes()


def test_at_get_agrees():
    draw, comparison = Draw("get"), at_comparison("get")
    for _ in range(150):
        x = draw.values(draw.shape(0), draw.pick(DTYPES))
        key = draw.key(x.shape, flags=False, outside=0.4)
        comparison.check(x, key, fill_value=draw.pick([None, None, 1]), **draw_at_options(draw))
    comparison.assert_saw_both_outcomes()


@pytest.mark.parametrize("key", [(True,), (False,), (True, np.array([1, 1])), (..., True)], ids=str)
def test_scalar_bools_in_keys_agree(key):
    comparison = at_comparison("add")
    comparison.check(np.float32([[1, 2], [3, 4]]), key, np.float32(5))
    assert comparison.accepted == 1


def test_dtypes_are_promoted_and_cast_back_once():
    draw, key = Draw("promotion"), (np.array([0, 0, 0, 2]),)
    comparisons = [at_comparison(method) for method in ("add", "add", "multiply", "divide", "set")]
    for _ in range(100):
        x = draw.values(3, draw.pick(DTYPES))
        updates = draw.values(4, draw.pick(DTYPES))
        draw.pick(comparisons).check(x, key, updates)
    assert all(comparison.accepted > 5 for comparison in comparisons)


@pytest.mark.parametrize("scalar", [True, 3, 300, -1, 0.1, 1j], ids=str)
def test_python_scalars_are_weakly_typed(scalar):
    key = np.array([0, 0, 0, 2])
    comparison = Comparison(
        lambda x: ours.at(x)[key].add(scalar),
        lambda x: compiled(lambda x: x.at[key].add(scalar), x),
    )
    for dtype in (bool, "u1", "i4", "f2", jnp.bfloat16, "f4", "c8"):
        comparison.check(np.array([1, 0, 5]).astype(dtype))
    # JAX cannot add a bool to a bool.
    assert (comparison.accepted, comparison.refused) == ((6, 1) if scalar is True else (7, 0))


@pytest.mark.parametrize("scalar", [3, 0.1], ids=str)
@pytest.mark.parametrize("dtype", ["i1", "f2", "bfloat16", "f4", "c8"])
def test_arrays_made_from_scalars_are_weakly_typed(scalar, dtype):
    key = np.zeros(50, "i4")
    weak, strong = jnp.full(50, scalar), jnp.arange(50).astype(dtype)
    for x, values in ((strong, weak), (weak, strong)):
        assert_same_bits(ours.at(x)[key].add(values), x.at[key].add(values))


def test_signatures_are_those_of_jax():
    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    methods = ["set", "add", "subtract", "multiply", "divide", "min", "max", "get"]
    for mine, theirs, names in (
        (ours.at(np.zeros(1))[0], jnp.zeros(1).at[0], methods),
        (ours.lax, jax.lax, set(ours.lax.__all__) - {"scatter_apply"}),
        (ours.ops, jax.ops, ours.ops.__all__),
    ):
        for name in names:
            assert parameters(getattr(mine, name)) == parameters(getattr(theirs, name)), name


def test_divide_multiplies_the_divisors_first():
    arguments = np.array([1e300]), (np.array([0, 0]),), 1e200
    comparison = at_comparison("divide")
    comparison.check(*arguments)
    assert comparison.ours(*arguments) == 0


def dimension_numbers(lax, dims):
    lists = [tuple(value) for name, value in dims.items() if name != "index_vector_dim"]
    scatters = "update_window_dims" in dims
    return (lax.ScatterDimensionNumbers if scatters else lax.GatherDimensionNumbers)(*lists)


def lax_comparison(name):
    def run_ours(*arrays, dims, **options):
        return getattr(ours.lax, name)(*arrays, dimension_numbers(ours.lax, dims), **options)

    def run_theirs(*arrays, dims, **options):
        return getattr(jax.lax, name)(*arrays, dimension_numbers(jax.lax, dims), **options)

    return Comparison(run_ours, run_theirs)


@pytest.mark.parametrize("suffix", ["", "_add", "_sub", "_mul", "_min", "_max"])
def test_lax_scatter_agrees(suffix):
    draw, comparison = Draw(suffix), lax_comparison(f"scatter{suffix}")
    for _ in range(50):
        case = draw.spoiled_windows(draw.windows(vector_last=True))
        if not case.shape and case.updates_shape:
            continue  # XLA fails to compile a batch of updates to a 0-d operand
        dtype, special = draw.pick(dtypes_for(suffix)), draw.chance(0.3)
        x, updates = (draw.values(s, dtype, special) for s in (case.shape, case.updates_shape))
        comparison.check(x, case.indices, updates, dims=case.dims, mode=draw.pick(MODES))
    comparison.assert_saw_both_outcomes()


def test_lax_gather_agrees():
    draw, comparison = Draw("gather"), lax_comparison("gather")
    for _ in range(120):
        case = draw.spoiled_windows(draw.windows(vector_last=True))
        comparison.check(
            draw.values(case.shape, draw.pick(DTYPES)),
            case.indices,
            dims=gather_dims(case.dims),
            slice_sizes=tuple(case.sizes),
            mode=draw.pick(MODES),
            fill_value=draw.pick([None, None, 1]),
        )
    comparison.assert_saw_both_outcomes()


def segment_comparison(name):
    def run_theirs(data, ids, **options):
        function = getattr(jax.ops, name)
        if options.get("num_segments") is None:
            return function(data, ids, **options)
        return compiled(lambda data, ids: function(data, ids, **options), data, ids)

    return Comparison(getattr(ours.ops, name), run_theirs)


@pytest.mark.parametrize("name", ["segment_sum", "segment_prod", "segment_min", "segment_max"])
def test_segment_agrees(name):
    draw, comparison = Draw(name), segment_comparison(name)
    for _ in range(40):
        length, count = draw.extent(12), draw.extent()
        data = draw.values(
            (length, *draw.shape(0, 1)), draw.pick(dtypes_for(name)), draw.chance(0.3)
        )
        comparison.check(
            data,
            draw.indices(draw.spoiled([length]), count, draw.pick(["i4", "i8"]), outside=0.4),
            num_segments=count if draw.chance(0.85) else draw.pick([None, None, -1]),
            bucket_size=draw.pick([None, None, 1, 3, 5, 20]),
            mode=draw.pick(MODES),
        )
    comparison.assert_saw_both_outcomes()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_buckets_change_the_rounding_as_in_jax(dtype):
    draw, comparison = Draw("buckets"), segment_comparison("segment_sum")
    data, ids = draw.values((1000, 3), dtype), draw.indices(1000, 4, negative=0, outside=0)
    comparison.check(data, ids, num_segments=4, bucket_size=64)
    assert comparison.accepted == 1
    assert (ours.segment_sum(data, ids, 4, bucket_size=64) != ours.segment_sum(data, ids)).any()


def test_buckets_are_combined_in_order():
    draw = Draw("many buckets")
    data, ids = draw.values(400, "f4"), np.zeros(400, "i4")
    result = ours.segment_sum(data, ids, bucket_size=2)
    assert_same_bits(result, np.cumsum(data[::2] + data[1::2])[-1:])
    np.testing.assert_allclose(result, jax.ops.segment_sum(data, ids, bucket_size=2), atol=1e-4)


@pytest.mark.parametrize(("ids", "accepted"), [([-1, -3], 1), ([-2, -3], 0)])
def test_the_default_number_of_segments_may_be_zero_but_no_less(ids, accepted):
    comparison = segment_comparison("segment_sum")
    comparison.check(np.float32([1, 2]), np.array(ids))
    assert comparison.accepted == accepted


def test_a_0_d_operand_takes_a_batch_of_updates():
    dims = jax.lax.ScatterDimensionNumbers((), (), ())
    arguments = np.array(1.0), np.zeros((3, 0), "i4"), np.array([2.0, 4.0, 8.0]), dims
    assert ours.lax.scatter_add(*arguments) == 15


def test_takes_and_returns_jax_arrays():
    x, key = jnp.array([10, 11, 12], "int32"), jnp.array([1, 1, -1, 5])
    for method in ("add", "divide"):
        result = getattr(ours.at(x)[key], method)(2)
        assert isinstance(result, jax.Array)
        assert_same_bits(result, getattr(x.at[key], method)(2))


def test_takes_jax_own_dimension_numbers_and_modes():
    dims = jax.lax.ScatterDimensionNumbers((), (0,), (0,))
    arguments = np.float32([1, 2]), np.array([[7]]), np.float32([5]), dims
    mode = jax.lax.GatherScatterMode.CLIP
    expected = jax.lax.scatter_add(*arguments, mode=mode)
    assert_same_bits(ours.lax.scatter_add(*arguments, mode=mode), expected)


def test_wide_indices_are_not_truncated():
    x, key = np.float32([10, 11, 12]), np.array([2**32 + 1])
    assert jnp.asarray(x).at[key].set(99).tolist() == [10, 99, 12]
    assert ours.at(x)[key].set(99).tolist() == [10, 11, 12]


def test_subnormals_are_kept():
    tiny, key = np.float32([1e-40]), np.array([0])
    assert np.asarray(jnp.asarray(tiny).at[key].add(tiny)) == 0
    assert_same_bits(ours.at(tiny)[key].add(tiny), tiny + tiny)


def test_apply_power_and_complex_extremes_are_refused():
    x = np.complex64([1, 2])
    with pytest.raises(TypeError, match="apply"):
        ours.at(x)[0].apply(np.negative)
    with pytest.raises(TypeError, match="apply"):
        ours.lax.scatter_apply(x, [[0]], np.negative, None)
    with pytest.raises(TypeError, match="power"):
        ours.at(x)[0].power(2)
    with pytest.raises(TypeError, match="max is not defined on complex64"):
        ours.at(x)[0].max(1)
