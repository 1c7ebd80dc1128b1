"""One call of each function and op on PyTorch tensors, as a function of `x` (4, 3) and `u` (5, 3).

The indices hold duplicates, leave a row alone, and where the rules allow it have some skipped.
"""

import torch

import strew
from strew.dialects import jax, numpy, onnx, stablehlo, tenferro, tensorflow
from strew.dialects import torch as aten
from strew.dialects import torch_scatter as package

ROWS = torch.tensor([2, 0, 2, 3, 2])
ODD = torch.tensor([2, -1, 9, 0, 2])
SORTED = torch.tensor([0, 0, 2, 2, 2])
POINTERS = torch.tensor([1, 3, 3, 4, 4])
SOURCES = torch.tensor([1, 1, 0, 3, 2])
GRID = torch.tensor([[0, 3, 2], [0, 1, 2], [3, 3, 2], [0, 0, 0], [1, 3, 2]])
PAIRS = torch.tensor([[0, 1], [3, 2], [0, 1], [2, 0], [0, 1]])
STARTS = torch.tensor([1, 0, 1, 2])
PLAN = strew.plan(ODD, 4, negative="drop", bounds="drop")
SOURCE_PLAN = strew.plan(SOURCES, 4)
OFFSET_PLAN = strew.plan_from_offsets([0, 2, 2, 5])
PAIR_PLAN = strew.plan(PAIRS, (4, 3))

ROW_DIMS = {
    "update_window_dims": [1],
    "inserted_window_dims": [0],
    "scatter_dims_to_operand_dims": [0],
    "index_vector_dim": 1,
}
READ_DIMS = {
    "offset_dims": [1],
    "collapsed_slice_dims": [0],
    "start_index_map": [0],
    "index_vector_dim": 1,
    "slice_sizes": [1, 2],
}


def written(function, *arguments):
    """Call a function that returns nothing on a copy of its first argument."""
    copy = arguments[0].clone()
    function(copy, *arguments[1:])
    return copy


def scatter_with(op, **options):
    return lambda x, u: strew.scatter(x, ODD, u, op, bounds="drop", **options)


def reduce_with(op):
    return lambda x, u: strew.segment_reduce(u, PLAN, op, fill_value=7)


def several_ops(x, u):
    ops = ("prod", "max", "count", "std")
    product, highest, _, spread = strew.segment_reduce(u[None], OFFSET_PLAN, ops, axis=-2, ddof=1)
    return product * highest + spread


def pass_with(op):
    return lambda x, u: strew.gather_scatter(
        x, SOURCES, ODD, op, weights=u[:, 0], bounds="drop", include_self=False
    )


def package_with(reduce):
    return lambda x, u: package.scatter(u, ROWS, 0, dim_size=4, reduce=reduce)


def package_into(reduce):
    return lambda x, u: package.scatter(u, GRID, 0, x.clone(), reduce=reduce)


OPS = ("set", "add", "sub", "mul", "div", "min", "max", "mean")
REDUCTIONS = ("sum", "mul", "mean", "min", "max")

NATIVE = {
    **{f"scatter-{op}": scatter_with(op) for op in OPS},
    "scatter-max-alone": scatter_with("max", include_self=False),
    "scatter-broadcast": lambda x, u: strew.scatter(x, [1, 1], u[0], "add"),
    "scatter-number": lambda x, u: strew.scatter(x, ROWS, 2.5, "mul"),
    "scatter-plan": lambda x, u: strew.scatter(x, PLAN, u, "set"),
    "scatter-out": lambda x, u: strew.scatter(x, ROWS, u, "max", out=x * 0),
    "scatter_nd": lambda x, u: strew.scatter_nd(x, PAIR_PLAN, u[:, 1], "mean"),
    "scatter_elements": lambda x, u: strew.scatter_elements(x, GRID, u, "set"),
    "scatter_windows": lambda x, u: strew.scatter_windows(
        x, ODD, u[:, :2], "add", strew.ScatterDims([1], [1], [0], 1), bounds="periodic"
    ),
    "update_cache": lambda x, u: strew.update_cache(x.clone(), STARTS, u[:4, :1], axis=1),
    "update_caches": lambda x, u: torch.cat(
        strew.update_cache((x.clone(), x * 2), 1, (u[:4, :2], u[1:, 1:]), axis=1)
    ),
    "gather": lambda x, u: strew.gather(x, ODD, bounds="drop", fill_value=5),
    "gather-plan": lambda x, u: strew.gather(x, PLAN),
    "gather_nd": lambda x, u: strew.gather_nd(x, PAIRS),
    "gather_elements": lambda x, u: strew.gather_elements(x, GRID),
    "gather_windows": lambda x, u: strew.gather_windows(
        x, ODD, strew.GatherDims([1], [1], [0], 1), [2, 1], bounds="clamp"
    ),
    "update_paged_cache": lambda x, u: strew.update_paged_cache(x.clone(), STARTS, u[:4, 0]),
    "read_paged_cache": lambda x, u: strew.read_paged_cache(x, STARTS),
    "read_cache": lambda x, u: strew.read_cache(x, STARTS, 2, axis=1, bounds="crop"),
    "at": lambda x, u: strew.at(x)[ROWS, 1:].max(u[:, 1:]),
    "at-plan": lambda x, u: strew.at(x)[PLAN, None, ...].add(u[:, None]),
    "at-listed-mask": lambda x, u: strew.at(x)[[True, False, True, False], -1].set(u[0, :2]),
    "at.get": lambda x, u: strew.at(x)[ROWS, ::-2].get(),
    **{f"segment_reduce-{op}": reduce_with(op) for op in ("add", "mul", "max", "mean", "set")},
    **{f"segment_reduce-{op}": reduce_with(op) for op in ("first", "var", "std", "logsumexp")},
    "segment_reduce-tuple": several_ops,
    "segment_softmax-axis": lambda x, u: strew.segment_softmax(u[None], PLAN, axis=-2),
    "segment_softmax": lambda x, u: strew.segment_softmax(u, PLAN),
    "segment_log_softmax": lambda x, u: strew.segment_log_softmax(u, ROWS, num_segments=4),
    "segment_argmax": lambda x, u: x * strew.segment_argmax(u, ROWS, num_segments=4),
    "segment_argmin": lambda x, u: x * strew.segment_argmin(u, PLAN),
    **{f"gather_scatter-{op}": pass_with(op) for op in ("add", "mean", "max", "mul")},
    "gather_scatter-features": lambda x, u: strew.gather_scatter(
        x, SOURCES, PLAN, "max", weights=u
    ),
    "gather_scatter-heads": lambda x, u: strew.gather_scatter(
        x[:, :, None] * x[:, None, :2], SOURCES, ROWS, "mean", weights=u
    ),
    "gather_dot": lambda x, u: strew.gather_dot(x, ODD, u, SOURCES, bounds="drop"),
    "gather_dot-two-rules": lambda x, u: strew.gather_dot(x, SOURCE_PLAN, u[:4], PLAN),
    "gather_scatter-plan": lambda x, u: strew.gather_scatter(x, SOURCES, PLAN, "add"),
    "gather_scatter-two-rules": lambda x, u: strew.gather_scatter(
        x, SOURCE_PLAN, PLAN, "add", weights=u[:, 0]
    ),
}

PACKAGE = {
    **{f"scatter-{reduce}": package_with(reduce) for reduce in REDUCTIONS},
    **{f"scatter-{reduce}-out": package_into(reduce) for reduce in ("mean", "max")},
    "scatter_max": lambda x, u: torch.mul(*package.scatter_max(u.T, ROWS, dim_size=4)),
    "scatter_softmax": lambda x, u: package.scatter_softmax(u, ROWS, 0, 4),
    "scatter_log_softmax": lambda x, u: package.scatter_log_softmax(u, GRID, 0, dim_size=4),
    "scatter_std": lambda x, u: package.scatter_std(u, SORTED, 0, dim_size=4),
    "scatter_logsumexp": lambda x, u: package.scatter_logsumexp(u, ROWS, 0, dim_size=4),
    "scatter_logsumexp-out": lambda x, u: package.scatter_logsumexp(u, ROWS, 0, x.clone()),
    "segment_coo": lambda x, u: package.segment_coo(u, SORTED, dim_size=4, reduce="mean"),
    "segment_min_coo": lambda x, u: torch.mul(*package.segment_min_coo(u, SORTED, dim_size=3)),
    "segment_csr": lambda x, u: package.segment_csr(u, POINTERS, reduce="mean"),
    "segment_max_csr": lambda x, u: torch.mul(*package.segment_max_csr(u, POINTERS)),
    "gather_coo": lambda x, u: package.gather_coo(x, SORTED),
    "gather_csr": lambda x, u: package.gather_csr(x, POINTERS, u.clone()),
}

DIALECTS = {
    "torch.scatter": lambda x, u: aten.scatter(x, 0, GRID[:3, :2], u),
    "torch.scatter-value": lambda x, u: aten.scatter(x, 0, GRID, 2, reduce="multiply"),
    "torch.scatter_add_": lambda x, u: aten.scatter_add_(x.clone(), 0, GRID, u),
    "torch.scatter_reduce_": lambda x, u: aten.scatter_reduce_(x.clone(), 0, GRID, u, "amin"),
    "torch.index_add": lambda x, u: aten.index_add(x, 0, ROWS, u, alpha=-2.5),
    "torch.index_copy": lambda x, u: aten.index_copy(x, 0, ROWS, u),
    "torch.index_reduce": lambda x, u: aten.index_reduce(x, 0, ROWS, u, "prod"),
    "torch.index_put": lambda x, u: aten.index_put(x, (ROWS,), u, accumulate=True),
    "torch.gather": lambda x, u: aten.gather(x, 0, GRID),
    "torch.index_select": lambda x, u: aten.index_select(x, 0, ROWS),
    "jax.at": lambda x, u: jax.at(x)[ODD].multiply(u),
    "jax.at-divide": lambda x, u: jax.at(x)[ODD].divide(u),
    "jax.at.get": lambda x, u: jax.at(x)[ODD].get(),
    "jax.lax.scatter_max": lambda x, u: jax.lax.scatter_max(
        x, ODD[:, None], u, jax.lax.ScatterDimensionNumbers((1,), (0,), (0,))
    ),
    "jax.ops.segment_sum": lambda x, u: jax.ops.segment_sum(u, ODD, 4),
    "numpy.add.at": lambda x, u: written(numpy.add.at, x, (ROWS, 1), u[:, 0]),
    "numpy.put": lambda x, u: written(numpy.put, x, ODD, u[0]),
    "numpy.put_along_axis": lambda x, u: written(numpy.put_along_axis, x, GRID, u, 0),
    "numpy.put_along_axis-flat": lambda x, u: written(numpy.put_along_axis, x, ODD, u[:, 0], None),
    "numpy.take_along_axis-flat": lambda x, u: numpy.take_along_axis(x, ODD, None),
    "onnx.scatter_nd": lambda x, u: onnx.scatter_nd(x, PAIRS, u[:, 0], "mean"),
    "onnx.tensor_scatter": lambda x, u: onnx.tensor_scatter(x, u[:4, :2], axis=1),
    "tensorflow.sub": lambda x, u: tensorflow.tensor_scatter_nd_sub(x, ODD[:, None], u, "IGNORE"),
    "tensorflow.scatter_nd": lambda x, u: tensorflow.scatter_nd(ROWS[:, None], u, (4, 3)),
    "tensorflow.segment_max": lambda x, u: tensorflow.unsorted_segment_max(u, ROWS, 4).tanh(),
    "tensorflow.segment_mean": lambda x, u: tensorflow.unsorted_segment_mean(u, ROWS, 4),
    "tensorflow.segment_sqrt_n": lambda x, u: tensorflow.unsorted_segment_sqrt_n(u, ROWS, 4),
    "stablehlo.scatter": lambda x, u: stablehlo.scatter(x, ODD, u, "min", **ROW_DIMS),
    "stablehlo.gather": lambda x, u: stablehlo.gather(x, ODD, **READ_DIMS),
    "tenferro.scatter": lambda x, u: tenferro.scatter(x, ODD, u, **ROW_DIMS),
    "tenferro.set_at": lambda x, u: tenferro.set_at(x, ODD, u),
}

CALLS = NATIVE | {f"torch_scatter.{name}": call for name, call in PACKAGE.items()} | DIALECTS

#: The shape of these results depends on the values of an index.
DATA_DEPENDENT = {
    "segment_reduce-counted": lambda x, u: strew.segment_reduce(u, ROWS, "max"),
    "segment_reduce-tuple-counted": lambda x, u: sum(strew.segment_reduce(u, ROWS, ("var", "min"))),
    "segment_softmax-counted": lambda x, u: strew.segment_softmax(u, ROWS),
    "coalesce": lambda x, u: strew.coalesce(u, ODD, negative="drop")[1],
    "at-mask": lambda x, u: strew.at(x)[STARTS > 0].mul(u[0]),
    "at.get-mask": lambda x, u: strew.at(x)[STARTS > 0].get(),
    "torch_scatter.scatter_mean-counted": lambda x, u: package.scatter_mean(u, ROWS, 0),
    "torch_scatter.gather_csr-counted": lambda x, u: package.gather_csr(x, POINTERS),
    "numpy.bincount": lambda x, u: numpy.bincount(ROWS, u[:, 0], minlength=6),
}


def arguments(*batch, dtype=torch.float64, requires_grad=False, seed=0):
    """Return an `x` and a `u` with no ties and nothing near zero."""
    generator = torch.Generator().manual_seed(seed)
    draws = (torch.randn(*batch, rows, 3, generator=generator, dtype=dtype) for rows in (4, 5))
    return tuple((draw + draw.sgn() / 2).requires_grad_(requires_grad) for draw in draws)
