"""The rules that every framework shares: derivatives against finite differences, and batching."""

from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

from strew._autodiff.batching import batch
from strew._autodiff.gradients import rule_of
from strew._inference import Spec
from strew._internals import OPERATORS, tuned
from strew._operation import Operation
from support.numpy_framework import NumPyFramework

FW = NumPyFramework()
OPS = ["set", "add", "sub", "mul", "div", "min", "max", "mean"]


class Case(NamedTuple):
    operation: Operation
    x: tuple
    indices: tuple
    values: tuple

    def __str__(self):
        return f"{self.operation.text()} {self.x} {self.values}"

    def draw(self, rng, dtype=float):
        def array(shape):
            parts = rng.uniform(0.5, 2, (2, *shape)) * rng.choice([-1, 1], (2, *shape))
            return np.asarray(parts[0] + 1j * parts[1] if dtype is complex else parts[0])

        return tuple(map(array, (self.x, *self.values)))

    def results(self, x, *values):
        results = FW.apply(self.operation, x, self.indices, values)
        return results if isinstance(results, tuple) else (results,)

    def run(self, *arrays):
        return self.results(*arrays)[0]

    def jvp(self, arrays, tangents):
        x, *values = arrays
        call = (self.operation, x, self.indices, tuple(values), self.results(*arrays)[-1])
        return rule_of(FW, *call).jvp(tangents[0], tuple(tangents[1:]))

    def vjp(self, arrays, cotangent):
        """Gives the rule no more values than it says that it needs."""
        x, *values = arrays
        needs = rule_of(FW, self.operation, x, self.indices, tuple(values)).needs()

        def kept(array, needed):
            return array if needed else Spec(array.shape, array.dtype)

        return rule_of(
            FW, self.operation, kept(x, needs.x), self.indices,
            tuple(kept(array, needs.values) for array in values),
            kept(self.results(*arrays)[-1], needs.result),
        ).vjp(cotangent, (True,) * len(arrays))  # fmt: skip


def case(name, x, indices, *values, **fields):
    parts = indices if isinstance(indices, tuple) else (indices,)
    arrays = tuple(part if isinstance(part, np.ndarray) else np.int64(part) for part in parts)
    return Case(Operation(name, **fields), x, tuple(map(np.asarray, arrays)), values)


IDS = [2, 0, 2, 2, 3]
ODD = [2, -1, 7, 2, -9, 0]
SOURCES = [1, 0, 0, 5, 1, 2]
TUPLES = [[1, 2], [0, 0], [1, 2]]
GRID = [[1, 0], [1, 2], [1, 0]]
# Windows along axis 0 that overlap in part.
WINDOWS = ((1,), (1,), (0, 1), 1, (), ())
STARTS = [[0, 1], [1, 1], [4, 1], [-1, 0], [1, 1]]
KEY = ((None, None, -2), None, "index", "...", "index")
OFFSETS = [1, 3, 3, 4, 5]
NONE = np.zeros(0, np.int64)

FORMS = [
    case("scatter", (2, 4, 3), IDS, (2, 5, 3), axis=-2),
    case("scatter", (4, 3), IDS, (3,)),
    case("scatter", (4, 3), [[2, 0], [2, 1]], ()),
    case("scatter", (4, 3), NONE, (1, 3)),
    case("scatter", (4, 2), ODD, (6, 1), negative="drop", bounds="drop"),
    case("scatter_nd", (2, 3, 2), TUPLES, (3, 2)),
    case("scatter_nd", (2,), np.zeros((3, 0), np.int64), (3, 2)),
    case("scatter_elements", (3, 3), GRID, (3, 2)),
    case("scatter_windows", (5, 2), STARTS, (5, 3), dims=WINDOWS, bounds="crop"),
    case("at", (3, 3, 2, 4), ([1, 1, 2], [0, 0, 3]), (1, 3, 2, 1, 1), key=KEY),
    case("at", (), (), (), key=()),
    case("gather_scatter", (4, 2), (IDS, [1, 1, 0, 2, 1]), (3, 2)),
    case("gather_scatter", (4, 2, 2), (ODD, SOURCES), (3, 2, 2), (6,), bounds="drop"),
    *(
        case("gather_scatter", (4, 2, 3), (ODD, SOURCES), (3, 2, 3), weights, bounds="drop")
        for weights in [(6, 2), (6, 2, 1), (6, 2, 3), (6, 1)]
    ),
    case("gather_scatter", (4,), (IDS, [1, 1, 0, 2, 1]), (3,), (5,)),
]
SCATTERS = [
    form._replace(operation=form.operation.replace(op=op, include_self=include_self))
    for form in FORMS
    for op in OPS
    for include_self in (True, False)
    if include_self or op not in ("set", "sub", "div")
]
POLICIES = [
    one
    for negative in ("from_end", "drop", "out_of_range")
    for bounds in ("drop", "clamp", "crop", "periodic")
    for rules in [{"dims": WINDOWS, "negative": negative, "bounds": bounds}]
    for one in (
        *(case("scatter_windows", (5, 2), STARTS, (5, 3), op=op, **rules) for op in ("set", "mul")),
        case("gather_windows", (5, 2), STARTS, slice_sizes=(3, 1), **rules),
    )
]
SEVEN = np.float64(7).tobytes()
EVERY_OP = "add,mul,min,max,mean,first,set,var,std,logsumexp"
STATISTICS = [
    case("segment_reduce/values", shape, ids, mode=ops, size=4, fill=SEVEN, bounds="drop", **fields)
    for ops in ("var", "std", "logsumexp", EVERY_OP)
    for shape, ids, fields in [
        ((6, 2), ODD, {}),
        ((2, 3, 2), [[1, 0], [1, 2], [2, 0]], {"axis": 1, "ddof": 1}),
    ]
]
OTHERS = [
    case("gather", (4, 2), ODD, bounds="drop", fill=SEVEN),
    case("gather_nd", (2, 3, 2), TUPLES),
    case("gather_elements", (3, 3), GRID, axis=1),
    case("at.get", (3, 3, 2, 4), ([1, 1, 2], [0, 0, 3]), key=KEY),
    case("read_cache", (3, 4, 2), [[1, 0], [1, 1]], axis=-2, slice_sizes=(2,)),
    case("update_cache", (3, 4, 2), 1, (2, 2, 2), axis=-2),
    case("update_cache", (3, 4, 2), [[1, 0], [1, 1], [2, -1]], (3, 2, 2), axis=1, negative="drop"),
    case("read_paged_cache", (2, 3, 2), ODD, axis=2, bounds="drop", fill=SEVEN),
    case("update_paged_cache", (2, 3, 2), ODD, (6, 1), axis=2, negative="drop", bounds="clamp"),
    case("update_paged_cache", (2, 2, 3), GRID, (3, 2, 3), axis=1),
    *(case("segment_reduce", (5, 2), IDS, (5, 2), op=op) for op in ("add", "mul", "max", "mean")),
    case("segment_reduce", (2, 4), ODD, (2, 6), op="first", axis=1, bounds="drop"),
    *STATISTICS,
    case("gather_dot", (5,), (IDS, [1, 1, 0, 2, 1]), (3, 19), (4, 19)),
    case("gather_dot", (6, 2), (ODD, SOURCES), (3, 2, 3), (4, 2, 3), bounds="drop"),
    case("gather_dot", (6, 2), (ODD, SOURCES), (3, 2, 1), (4, 2, 1), bounds="clamp"),
    case("segment_softmax", (2, 5), IDS, size=4, axis=1),
    case("segment_softmax", (6, 2), ODD, size=4, bounds="drop", fill=SEVEN),
    case("segment_log_softmax", (6, 2), ODD, size=4, bounds="drop", fill=SEVEN),
    case("segment_softmax", (3, 2), GRID, size=3),
    case("coalesce/by_rank", (4, 2), ODD, (6, 2)),
]
LAX = ((1,), (1,), (0, 1), 0, (), ())
COLUMNS = ((), (0,), (0,), 2, (), ())
DIALECTS = [
    case("ascend.scatter", (3, 4, 2), [1, 0], (2, 2, 2), axis=1),
    case("ascend.tensor_scatter_sub", (2, 3), [[0, 4], [1, 1], [2, 0]], (3,), mode="flat_bounds"),
    case("ascend.scatter_nd_update", (2, 3, 2), TUPLES, (3, 2)),
    case("ascend.scatter_pa_kv_cache", (2, 2, 1, 3), IDS, (5, 1, 3), mode="Norm"),
    case("ascend.scatter_pa_kv_cache", (2, 2, 2, 8), IDS, (5, 1, 16), mode="PA_NZ"),
    case("ascend.tensor_scatter_sub", (2, 3), [1, 1], (1, 1)),
    case("jax.at", (4, 2), ODD, (6, 2), op="mul", key=("index",), mode="clip"),
    case("jax.at", (4, 2), NONE, (7,), op="mul", key=("index",)),
    case("jax.at.get", (4, 2), ODD, key=("index",)),
    case("jax.segment", (4, 2), ODD, (6, 2), op="max", key=("index",)),
    case("jax.lax.scatter", (5, 2), STARTS, (5, 3), op="min", dims=LAX),
    case("jax.lax.scatter", (5, 0), STARTS, (5, 3), op="mul", dims=LAX),
    case("jax.lax.gather", (5, 2), STARTS, dims=LAX, slice_sizes=(3, 1)),
    case("jax.lax.gather", (5, 2), np.zeros((0, 2), int), dims=LAX, slice_sizes=(9, 1)),
    *(
        case(name, (4,), IDS, (5,), key=("index",))
        for name, row in OPERATORS.items()
        if name.startswith("numpy.") and row.form == "key"
    ),
    case("numpy.put_along_axis", (3, 1), GRID, (1, 1, 2)),
    case("numpy.take_along_axis", (3, 4), [[1], [1]]),
    case("numpy.put", (4,), ODD, (6,), mode="wrap"),
    case("numpy.bincount", (4,), IDS, (5,)),
    case("onnx.scatter_nd", (2, 3), TUPLES, (3,), mode="mean"),
    case("onnx.scatter_elements", (3, 3), GRID, (3, 2), mode="max"),
    case("onnx.tensor_scatter", (2, 4, 2), [3, 9], (2, 2, 2), axis=-2, mode="circular"),
    case("onnx.gather", (4, 2), IDS),
    case("onnx.gather_elements", (3, 3), GRID),
    case("onnx.gather_nd", (2, 3), [[[1], [1]], [[0], [2]]], batch_dims=1),
    case("tenferro.scatter", (3,), np.float32([[1, 7], [-1, 2]]), (2, 2), dims=COLUMNS),
    case("tenferro.gather", (5, 2), STARTS, dims=WINDOWS, slice_sizes=(3, 1)),
    case("tenferro.set_at", (4, 2), ODD, (6, 2)),
    case("stablehlo.scatter", (5, 2), STARTS, (5, 3), op="max", dims=WINDOWS),
    case("stablehlo.gather", (5, 2), STARTS, dims=WINDOWS, slice_sizes=(3, 1)),
    *(
        case(f"tensorflow.tensor_scatter_nd_{op}", (2, 3, 2), TUPLES, (3, 2))
        for op in ("update", "add", "sub", "min", "max")
    ),
    case("tensorflow.scatter_nd", (2, 3), TUPLES, (3,)),
    case("tensorflow.gather_nd", (2, 3), TUPLES),
    case("tensorflow.unsorted_segment", (4, 2), [2, -1, 2], (3, 2), op="mul"),
    case("torch_scatter.segment_coo", (3, 2), [0, 0, 2], (3, 2), mode="mean"),
    case("torch_scatter.gather_coo", (3, 2), [0, 0, 2]),
    case("torch.scatter", (3, 3), GRID, (4, 5)),
    case("torch.scatter", (), 0, (), mode="multiply"),
    case("torch.scatter", (3, 3), NONE, (4, 5), mode="multiply"),
    case("torch.scatter.value", (3, 3), GRID, ()),
    case("torch.scatter_add", (3, 3), GRID, (3, 3)),
    case("torch.scatter_reduce", (3, 3), GRID, (4, 2), mode="amin", include_self=False),
    case("torch.scatter_reduce", (3, 3), GRID, (4, 2), mode="prod"),
    case("torch.index_add", (), [0], ()),
    case("torch.index_copy", (2, 4), IDS, (2, 5), axis=1),
    case("torch.index_reduce", (4, 2), IDS, (5, 2), mode="mean", include_self=False),
    case("torch.index_put", (4, 2), IDS, (2,), key=("index",), mode="accumulate"),
    case("torch.gather", (3, 3), GRID),
    case("torch.gather", (3,), 1),
    case("torch.gather", (3,), np.zeros((0, 2), int)),
    case("torch.index_select", (), [0]),
    *(
        case("torch_scatter.scatter", (2, 4), IDS, (2, 5), axis=1, mode=mode)
        for mode in ("sum", "mul", "mean", "max")
    ),
    case("torch_scatter.scatter_softmax", (2, 5), IDS, axis=-1, size=4),
    case("torch_scatter.scatter_log_softmax", (5, 2), IDS, size=4, eps=0.25),
    *(
        case(f"torch_scatter.{name}/arg", (5, 2), index, *old, size=4, mode=mode)
        for name, index in [("scatter", IDS), ("segment_coo", IDS), ("segment_csr", OFFSETS)]
        for old in ([], [(4, 2)])
        for mode in ("min", "max")
    ),
    *(case("torch_scatter.segment_csr", (4, 2), OFFSETS, (6, 2), mode=m) for m in ("sum", "mean")),
    case("torch_scatter.gather_csr", (4, 2), OFFSETS, size=6),
    case("torch_scatter.gather_csr", (4, 2), OFFSETS, (6, 2), size=6),
    case("torch.index_add", (4, 2), IDS, (5, 2), mode="scaled", scale=SEVEN),
    case("tensorflow.unsorted_segment", (4, 2), IDS, (5, 2), op="mean", mode="sqrt_n"),
    *(
        case("jax.segment/buckets", (4, 2), ODD, (6, 2), op=op, key=("index",), bucket_size=4)
        for op in ("add", "mul", "max")
    ),
    case("numpy.put_along_axis/flat", (2, 2), IDS, (5,)),
    case("numpy.take_along_axis/flat", (2, 2), IDS),
    *(case("numpy.put/flat", (2, 2), GRID, shape) for shape in [(), (0,), (2, 2), (9,)]),
]
CASES = SCATTERS + POLICIES + OTHERS + DIALECTS


def only_float32(one):
    row = OPERATORS.get(one.operation.name)
    return row is not None and "float64" not in row.element_types


def check_derivatives(one, arrays, rng, dtype=float):
    step, tolerance = 1e-6, 1e-6
    if only_float32(one):
        arrays, step, tolerance = [array.astype(np.float32) for array in arrays], 1, 1e-4
    result = one.run(*arrays)
    cotangent = one._replace(x=result.shape).draw(rng, dtype)[0].astype(result.dtype)
    cotangents = one.vjp(arrays, cotangent)
    if one.operation.definition.gathers_updates:
        assert cotangents[0] is None
        cotangents = (np.zeros_like(arrays[0]), *cotangents[1:])
    tangents = [t.astype(result.dtype) for t in one.draw(rng, dtype)]
    everything = range(len(arrays))
    for moving in [*([i] for i in everything), everything]:
        chosen = [tangents[i] if i in moving else None for i in everything]

        def moved(by, chosen=chosen):
            pairs = zip(arrays, chosen, strict=True)
            return one.run(*(a if t is None else a + by * t for a, t in pairs))

        tangent = one.jvp(arrays, chosen)
        assert (tangent.shape, tangent.dtype) == (result.shape, result.dtype)
        differences = (moved(step) - moved(-step)) / (2 * step)
        np.testing.assert_allclose(tangent, differences, rtol=tolerance, atol=tolerance)
        assert all(cotangents[i].shape == arrays[i].shape for i in moving)
        transposed = sum((cotangents[i] * tangents[i]).sum() for i in moving)
        assert transposed == pytest.approx(
            (cotangent * tangent).sum(), rel=tolerance, abs=tolerance
        )


@pytest.mark.parametrize("one", CASES, ids=str)
def test_both_modes_match_finite_differences(one, rng):
    check_derivatives(one, one.draw(rng), rng)


def test_every_row_has_a_case():
    differentiable = {name for name, row in OPERATORS.items() if row.outputs != "positions"}
    assert differentiable - {"ascend.quant_scatter"} == {one.operation.name for one in CASES}


@pytest.mark.parametrize("op", ["set", "add", "sub", "mul", "div", "mean"])
def test_complex_derivatives(op, rng):
    one = case("scatter", (4, 2), ODD, (6, 1), op=op, bounds="drop")
    check_derivatives(one, one.draw(rng, complex), rng, complex)


@pytest.mark.parametrize("include_self", [True, False])
def test_products_with_no_one_and_two_zeros(include_self, rng):
    one = case("scatter", (5,), [0, 0, 1, 1, 2, 2, 2, 3], (8,), op="mul", include_self=include_self)
    arrays = np.array([2.0, 3, 4, 0, 0]), np.array([5.0, 6, 0, 7, 0, 8, 0, 9])
    check_derivatives(one, arrays, rng)


def gradient(op, x, index, updates, cotangent=None, dtype=np.float64, **fields):
    one = case("scatter", (), index, op=op, **fields)
    arrays = np.array(x, dtype), np.array(updates, dtype)
    cotangent = np.ones_like(arrays[0]) if cotangent is None else np.array(cotangent, dtype)
    return [bar.tolist() for bar in one.vjp(arrays, cotangent)]


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
@pytest.mark.parametrize(
    ("x", "updates", "expected"),
    [
        (1, [2.0**-100, 2.0**-90, 4], [2.0**-88, 2.0**-98, 0]),
        (2.0**-100, [2.0**-90, 2], [2.0**-99, 0]),
        (1, [2.0**-100, -(2.0**-100)], [-(2.0**-100), 2.0**-100]),
        (1, [2.0**100, 2.0**100, 0.5], [2.0**99, 2.0**99, np.inf]),
        (2, [np.inf, -3], [-6, np.inf]),
        (2, [3, np.nan], [np.nan, 6]),
    ],
)
def test_a_factor_keeps_its_gradient_when_the_product_leaves_the_range(x, updates, expected):
    index = [0] * len(updates) + [1, 1, 2]
    bars = gradient("mul", [x, 2], index, [*updates, 3, 5, 0], dtype=np.float32, bounds="drop")
    np.testing.assert_array_equal(bars[1], [*expected, 10, 6, 0])


@pytest.mark.parametrize("op", ["set", "add", "mean", "min", "max", "mul"])
@pytest.mark.parametrize("skipped", [np.nan, np.inf, 5.0])
def test_a_skipped_edge_gets_zero_and_gives_none_whatever_it_holds(op, skipped):
    edges = ([0, -1, -1, 0], [0, 0, 1, -1])
    one = case("gather_scatter", (), edges, op=op, negative="drop", include_self=False)
    arrays = np.zeros(1), np.array([3, skipped]), np.array([2, skipped, 5, skipped])
    _, rows_bar, weights_bar = one.vjp(arrays, np.ones(1))
    assert (rows_bar.tolist(), weights_bar.tolist()) == ([2, 0], [3, 0, 0, 0])
    assert one.jvp(arrays, (None, np.array([1, skipped]), np.ones(4))).tolist() == [5]


@pytest.mark.parametrize("one", SCATTERS, ids=str)
def test_derivatives_under_skipped_nans_match_finite_differences(one, rng):
    arrays = one.draw(rng)
    for values in arrays[1:]:
        values[rng.random(values.shape) < 0.3] = np.nan
    check_derivatives(one._replace(operation=one.operation.replace(nan="skip")), arrays, rng)


@pytest.mark.parametrize("op", ["add", "sub", "mean"])
def test_complex_messages_under_skipped_nans_match_finite_differences(op, rng):
    one = case("gather_scatter", (4, 2), (ODD, SOURCES), (3, 2), op=op, bounds="drop", nan="skip")
    arrays = one.draw(rng, complex)
    arrays[1][[0, 1], [0, 1]] = complex(1, np.nan), np.nan
    check_derivatives(one, arrays, rng, complex)


@pytest.mark.parametrize("one", STATISTICS[::2], ids=str)
def test_statistics_under_skipped_nans_match_finite_differences(one, rng):
    (data,) = one.draw(rng)
    data[[0, 3, 5], [0, 1, 1]] = np.nan
    check_derivatives(one._replace(operation=one.operation.replace(nan="skip")), (data,), rng)


def slopes_of(op, data, ids, dtype=float, **fields):
    one = case("segment_reduce/values", (), ids, mode=op, size=2, bounds="drop", **fields)
    return one.vjp((np.array(data, dtype),), np.ones((1, 2), dtype))[0].tolist()


def test_statistics_have_finite_slopes_where_they_are_flat_or_take_no_part():
    assert slopes_of("std", [3, 3, 5, np.nan], [0, 0, 1, 2]) == [0, 0, 0, 0]
    assert slopes_of("var", [1, 3, 5, np.inf], [0, 0, 1, 2], ddof=1) == [-2, 2, 0, 0]
    assert slopes_of("logsumexp", [-np.inf, -np.inf, 5, np.nan], [0, 1, 1, 2]) == [0, 0, 1, 0]


def test_a_large_offset_costs_the_slopes_of_a_variance_no_accuracy():
    assert slopes_of("var", [2**23, 2**23 + 1], [0, 0], np.float32) == [-0.5, 0.5]


def test_only_the_last_number_that_is_set_gets_the_gradient():
    bars = gradient("set", [1, 1], [0, 0, 0, 1], [2, 3, np.nan, np.nan], [5, 7], nan="skip")
    assert bars == [[0, 7], [0, 5, 0, 0]]


def test_a_long_softmax_has_no_gradient_along_a_common_shift():
    count = 2**24 + 2**22
    one = case("segment_softmax", (), np.broadcast_to(np.int8(0), count), size=1)
    (bar,) = one.vjp((np.zeros(count, np.float32),), np.ones(count, np.float32))
    assert np.abs(bar).max() * count < 1e-6


@pytest.mark.parametrize(("op", "sign"), [("max", 1), ("min", -1)])
def test_ties_share_equally(op, sign):
    call = op, sign * np.array([4, 9, 1]), [0, 0, 0, 1], sign * np.array([4, 1, 4, 2]), [6, 5, 3]
    assert gradient(*call) == [[2, 5, 3], [2, 0, 2, 0]]
    assert gradient(*call, include_self=False) == [[0, 0, 3], [3, 0, 3, 5]]


def test_a_nan_gets_the_gradient_only_where_it_is_the_result():
    call = "max", [1, np.nan, 1, np.nan], [0, 0, 1, 2], [np.nan, 2, 2, np.nan]
    assert gradient(*call) == [[0, 1, 0, 1], [1, 0, 0, 1]]
    assert gradient(*call, nan="skip") == [[0, 1, 1, 1], [0, 1, 0, 0]]
    assert gradient(*call, nan="skip", include_self=False) == [[0, 0, 1, 1], [0, 1, 1, 0]]


@pytest.mark.parametrize("op", OPS)
def test_a_skipped_update_gets_zero_whatever_it_holds(op):
    skipped = [0, np.nan, np.inf]
    x_bar, updates_bar = gradient(op, [2], [0, 1, 1, 1], [4, *skipped], bounds="drop")
    assert [x_bar, updates_bar[:1]] == gradient(op, [2], [0], [4])
    assert updates_bar[1:] == [0, 0, 0]


def test_a_loser_gets_zero_even_of_an_infinite_gradient():
    assert gradient("set", [0], [0, 0], [1, 2], [np.inf]) == [[0], [0, np.inf]]
    assert gradient("max", [0], [0, 0], [1, 2], [np.inf]) == [[0], [0, np.inf]]


@pytest.mark.parametrize("op", ["mean", "max"])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_floats_count_beyond_their_range(op, dtype):
    count = 2**17
    bars = gradient(op, [0], [0] * count, [1] * count, [2**10], dtype, include_self=False)
    assert set(bars[1]) == {2**-7}


@pytest.mark.parametrize("weights", [(), (np.ones(4000, np.float16),)], ids=len)
def test_a_small_cotangent_of_a_16_bit_mean_of_messages_does_not_underflow(weights):
    one = case("gather_scatter", (), ([0] * 4000,) * 2, op="mean", include_self=False)
    cotangent = np.float16([1e-4])
    bars = one.vjp((np.float16([0]), np.float16([1]), *weights), cotangent)
    assert bars[1].tolist() == cotangent.tolist()


def test_a_shape_error_in_a_batch_of_messages_speaks_of_one_example():
    one = case("gather_scatter", (), (IDS, IDS), op="add")
    with pytest.raises(ValueError, match=r"weights has shape \[\], but"):
        batch(
            FW, one.operation, np.zeros(4), one.indices, (np.ones(4), np.ones(2)), (*[None] * 4, 0)
        )


@pytest.mark.parametrize("op", ["add", "mul", "max", "mean"])
def test_gradients_have_the_same_bits_on_any_threads(op, rng):
    edges = tuple(rng.integers(0, 300, (2, 2000)))
    one = case("gather_scatter", (300, 8), edges, (300, 8), (2000,), op=op, include_self=False)
    arrays = [array.astype(np.float32) for array in one.draw(rng)]

    def bits(**settings):
        with tuned(**settings):
            return [bar.tobytes() for bar in one.vjp(arrays, arrays[0])[1:]]

    assert bits(threads=3, eager_threads=True) == bits(backend="reference")


BATCHED = [one for one in SCATTERS if one.operation.op in ("set", "mean")] + OTHERS + DIALECTS
BATCHED += [case("segment_argmax", (5, 2), IDS, size=4)]
BATCHED += [case("segment_reduce/integers", (2, 5), IDS, size=4, axis=1, mode="argmin,count")]


@pytest.mark.parametrize("one", BATCHED, ids=str)
def test_a_batch_equals_its_examples(one, rng):
    def example():
        x, *values = (a.astype(np.float32 if only_float32(one) else float) for a in one.draw(rng))
        if "csr" in one.operation.name:
            return x, np.sort(rng.integers(0, 6, len(OFFSETS))), *values
        return x, *(rng.permutation(i) if i.ndim else i for i in one.indices), *values

    def run(x, *rest):
        return x, rest[: len(one.indices)], rest[len(one.indices) :]

    examples = [example() for _ in range(3)]
    everything = range(len(examples[0]))
    for mapped in [*([i] for i in everything), everything]:
        chosen = [
            [(own if i in mapped else examples[0])[i] for i in everything] for own in examples
        ]
        arrays = [
            np.stack([e[i] for e in chosen], -1) if i in mapped else chosen[0][i]
            for i in everything
        ]
        axes = [arrays[i].ndim - 1 if i in mapped else None for i in everything]
        results = batch(FW, one.operation, *run(*arrays), axes)
        each = [FW.apply(one.operation, *run(*own)) for own in chosen]
        pairs = [(results, each)]
        if isinstance(results, tuple):
            pairs = zip(results, zip(*each, strict=True), strict=True)
        for result, parts in pairs:
            expected = np.stack(parts)
            assert (result.shape, result.tobytes()) == (expected.shape, expected.tobytes())


@pytest.mark.parametrize(
    "one",
    [
        *(case("scatter", (2, 4, 3), [IDS, IDS[::-1]], (1, 3), op=op, mapped=1) for op in OPS),
        case("scatter", (2, 3, 4), [[IDS]], (2, 1), op="max", mapped=2),
        case("gather", (1, 4, 3), [IDS, IDS[::-1]], mapped=1),
        case("gather", (2, 1, 4), [[IDS, IDS[::-1], IDS]], mapped=2),
        case("gather", (1, 4), np.zeros((0, 5), int), mapped=1),
        case("update_cache", (2, 3, 4), [1, 2], (1, 2, 2), axis=1, mapped=1),
        case("segment_log_softmax", (2, 5, 3), [IDS, IDS[::-1]], size=4, mapped=1),
        case(
            "segment_reduce/values",
            (2, 3, 5),
            [IDS, IDS[::-1]],
            mode=EVERY_OP,
            axis=1,
            size=4,
            fill=SEVEN,
            mapped=1,
        ),
        case("torch_scatter.scatter_softmax", (2, 3, 5), [IDS], axis=1, size=4, mapped=1),
        case("torch_scatter.scatter/arg", (2, 5), [IDS], (2, 4), size=4, mode="max", mapped=1),
        case("torch_scatter.segment_csr", (2, 4), [OFFSETS], (2, 6), mode="mean", mapped=1),
        case("torch_scatter.gather_csr", (2, 4), [OFFSETS], (2, 6), size=6, mapped=1),
        case("torch.index_add", (2, 4), [IDS], (1, 5), mode="scaled", scale=SEVEN, mapped=1),
        case("numpy.put/flat", (2, 2, 2), [GRID], (2, 4), mapped=1),
    ],
    ids=str,
)
def test_derivatives_of_a_batch(one, rng):
    check_derivatives(one, one.draw(rng), rng)


def test_an_index_error_in_a_batch_names_the_example():
    one = case("gather", (2, 4), [[0, 1], [2, 9]], mapped=1)
    with pytest.raises(IndexError, match=r"index\[1, 1\] is 9, but axis 0 of x has extent 4"):
        one.run(np.zeros((2, 4)))
