"""Every public function that takes arrays, with seeded options, and seeded arrays good and bad.

A call is a function of `a`, whose attributes are the arrays, and of `pick`, which chooses among
options. `a.writable(x)` is a copy that the call may write, and counts among its results.
"""

import numpy as np

import strew
from strew.dialects import ascend, jax, numpy, onnx, stablehlo, tenferro, tensorflow, torch
from strew.dialects import torch_scatter as package

ROWS, STEPS, WIDTH = 4, 6, 3
OPS = ["set", "add", "sub", "mul", "div", "min", "max", "mean"]
BITWISE_OPS = ["and", "or", "xor"]
SEGMENT_OPS = ["set", "add", "mul", "min", "max", "mean", *BITWISE_OPS]
STATISTICS = ["first", "count", "var", "std", "logsumexp", "argmin", "argmax"]
SCATTER = {
    "update_window_dims": (1,),
    "inserted_window_dims": (0,),
    "scatter_dims_to_operand_dims": (0,),
}
GATHER = {"offset_dims": (1,), "collapsed_slice_dims": (0,), "start_index_map": (0,)}
LAST = {"index_vector_dim": 1}
ROW = {"slice_sizes": (1, WIDTH)}

VALUE_SHAPES = {
    "x": (ROWS, WIDTH),
    "u": (STEPS, WIDTH),
    "w": (STEPS,),
    "tokens": (ROWS, 2),
    "cache": (ROWS, WIDTH, 2),
    "entry": (ROWS, 1, 2),
}
#: The shape of each index, and the end of its good values.
INDEX_SHAPES = {
    "i": ((STEPS,), ROWS),
    "j": ((STEPS,), ROWS),
    "tuples": ((STEPS, 1), ROWS),
    "each": ((STEPS, WIDTH), ROWS),
    "starts": ((ROWS,), 2),
    "ordered": ((STEPS,), ROWS),
    "pointers": ((ROWS + 1,), STEPS + 1),
}
#: What is wrong with the values of the indices. None of these changes a shape or a dtype.
INDEX_FAULTS = ["none", "none", "negative", "too large", "all negative", "unsorted"]
#: What is wrong with the shapes or the dtypes.
FORM_FAULTS = ["short updates", "float indices", "no steps", "integers", "narrow x"]


def _draw_values(rng, shape, dtype):
    if np.dtype(dtype).kind == "i":
        return rng.integers(-3, 4, shape).astype(dtype)
    # Ties and zeros of both signs are common, and so are sums that depend on their order.
    pools = [[0.0, -0.0], [0.0, -0.0, 1, -1, np.nan, np.inf, -np.inf], rng.normal(0, 30, 9)]
    return rng.choice(pools[rng.choice(3, p=[0.2, 0.3, 0.5])], shape).astype(dtype)


def _draw_index(rng, name, fault):
    shape, end = INDEX_SHAPES[name]
    index = rng.integers(0, end, shape)
    if fault == "all negative":
        index = -1 - index - rng.integers(2)
    elif fault in ("negative", "too large"):
        index.flat[rng.integers(index.size)] = -1 if fault == "negative" else end + rng.integers(2)
    return np.sort(index) if name in ("ordered", "pointers") and fault != "unsorted" else index


def draw_arrays(rng, dtype, index_fault, form_fault=None):
    """Return the NumPy arrays of one call, by name."""
    dtype = np.int32 if form_fault == "integers" else dtype
    arrays = {name: _draw_values(rng, shape, dtype) for name, shape in VALUE_SHAPES.items()}
    arrays |= {name: _draw_index(rng, name, index_fault) for name in INDEX_SHAPES}
    changes = {
        "short updates": (["u", "w", "tokens", "entry"], lambda array: array[1:]),
        "float indices": (INDEX_SHAPES, lambda array: array + np.float32(0.5)),
        "no steps": (["u", "w", "i", "j", "tuples", "each", "ordered"], lambda array: array[:0]),
        "narrow x": (["x", "cache"], lambda array: array[:, :1].copy()),
    }
    names, change = changes.get(form_fault, ([], None))
    arrays |= {name: change(arrays[name]) for name in names}
    # These take no draws of their own, which would change those of every other call.
    with np.errstate(all="ignore"):
        return arrays | {
            "u32": arrays["u"].astype(np.float32),
            "entry16": arrays["entry"].astype(np.float16),
            "codes": np.nan_to_num(arrays["cache"]).clip(-99, 99).astype(np.int8),
            "scale": np.float32([0.3, 2]),
        }


def _policies(pick):
    return {
        "negative": pick([None, "from_end", "drop", "out_of_range"]),
        "bounds": pick([None, None, "drop", "clamp", "crop", "periodic"]),
    }


def _reduction(pick):
    options = {"nan": pick(["propagate", "skip"]), "accumulator": pick(["auto", "element"])}
    return options | _policies(pick)


def _scatter(pick):
    return {
        "op": pick([*OPS, *BITWISE_OPS]),
        "include_self": pick([True, True, False]),
        **_reduction(pick),
    }


def _gather(pick):
    return {"fill_value": pick([None, 7]), **_policies(pick)}


def _segments(pick):
    return {"num_segments": pick([ROWS, ROWS, None]), **_policies(pick)}


def _statistics(a, pick, op):
    data, axis = pick([(a.u, 0), (a.u.T, 1), (a.u.T, -1)])
    options = {"nan": pick(["propagate", "skip"]), "ddof": pick([0, 1]), **_segments(pick)}
    options |= {"dtype": pick([None, None, "float64"]), "fill_value": pick([None, 7])}
    return strew.segment_reduce(data, a.i, op, axis=axis, **options)


def _at(method):
    def call(a, pick):
        options = _scatter(pick)
        del options["op"]
        if method in ("set", "sub", "div"):
            del options["include_self"]
        if method == "set":
            options = _policies(pick)
        return getattr(strew.at(a.x)[a.i, :], method)(a.u, **options)

    return call


def _each(module, prefix, names, call):
    """Make `call(function, a, pick)` a call of each of these functions."""
    return {
        f"{prefix}.{name}": lambda a, pick, name=name: call(getattr(module, name), a, pick)
        for name in names.split()
    }


def _out_or_size(a, pick):
    if pick([True, False]):
        return {"out": a.writable(a.x)}
    return {"dim_size": pick([ROWS, ROWS, None])}


def _maybe_out(a, pick, like):
    return {"out": a.writable(like)} if pick([True, False]) else {}


def _mode(pick):
    return {"mode": pick([None, "clip", "drop", "fill", "promise_in_bounds"])}


def _policy(pick):
    return {"bad_indices_policy": pick(["", "IGNORE"])}


def _torch(names, call):
    """The forms that return a new tensor, and those that work in place."""
    in_place = " ".join(f"{name}_" for name in names.split())
    return _each(torch, "torch", names, lambda f, a, pick: call(f, a.x, a, pick)) | _each(
        torch, "torch", in_place, lambda f, a, pick: call(f, a.writable(a.x), a, pick)
    )


NATIVE = {
    "scatter": lambda a, pick: strew.scatter(a.x, a.i, a.u, **_scatter(pick)),
    "scatter_nd": lambda a, pick: strew.scatter_nd(a.x, a.tuples, a.u, **_scatter(pick)),
    "scatter_elements": lambda a, pick: strew.scatter_elements(
        a.x, a.each, a.u, **_scatter(pick), **_maybe_out(a, pick, a.x)
    ),
    "scatter_windows": lambda a, pick: strew.scatter_windows(
        a.x, a.tuples, a.u[:, :2], dims=strew.ScatterDims((1,), (1,), (0,), 1), **_scatter(pick)
    ),
    "update_cache": lambda a, pick: strew.update_cache(
        a.writable(a.x), a.starts, a.tokens, axis=1, **_policies(pick)
    ),
    "update_paged_cache": lambda a, pick: (
        strew.update_paged_cache(
            a.writable(a.codes), a.i, a.u[:, :2], scale=pick([0.3, a.scale]), **_policies(pick)
        )
        if pick([True, False])
        else strew.update_paged_cache(a.writable(a.cache), a.i, a.u, axis=2, **_policies(pick))
    ),
    "read_paged_cache": lambda a, pick: strew.read_paged_cache(
        a.codes, a.i, axis=pick([1, 2]), scale=pick([None, 0.3, a.scale[:1]]), **_gather(pick)
    ),
    "gather": lambda a, pick: strew.gather(a.x, a.i, **_gather(pick)),
    "gather_nd": lambda a, pick: strew.gather_nd(a.x, a.tuples, **_gather(pick)),
    "gather_elements": lambda a, pick: strew.gather_elements(a.x, a.each, **_gather(pick)),
    "gather_windows": lambda a, pick: strew.gather_windows(
        a.x, a.tuples, strew.GatherDims(**GATHER, **LAST), (1, 2), **_gather(pick)
    ),
    "read_cache": lambda a, pick: strew.read_cache(a.x, a.starts, 2, axis=1, **_gather(pick)),
    **{f"at.{method}": _at(method) for method in OPS},
    "at.get": lambda a, pick: strew.at(a.x)[a.i, ::-1].get(**_gather(pick)),
    "gather_scatter": lambda a, pick: strew.gather_scatter(
        a.x,
        a.i,
        a.j,
        pick(OPS),
        weights=pick([None, a.w]),
        include_self=pick([None, True, False]),
        **_reduction(pick),
    ),
    "gather_scatter-heads": lambda a, pick: strew.gather_scatter(
        a.cache,
        a.i,
        a.j,
        pick(OPS),
        weights=pick([a.u, a.u32, a.u32[:, :, None], a.w[:, None]]),
        include_self=pick([None, True, False]),
        **_reduction(pick),
    ),
    "gather_dot": lambda a, pick: strew.gather_dot(
        a.x, a.i, pick([a.x, a.u, a.u32]), a.j, **_policies(pick), **_maybe_out(a, pick, a.w)
    ),
    "gather_dot-heads": lambda a, pick: strew.gather_dot(
        a.cache, a.i, a.cache, a.j, **_policies(pick)
    ),
    "segment_reduce": lambda a, pick: strew.segment_reduce(
        a.u,
        a.i,
        pick(SEGMENT_OPS),
        dtype=pick([None, None, "float64"]),
        fill_value=pick([None, 7]),
        **_reduction(pick) | _segments(pick),
    ),
    "segment_reduce-statistic": lambda a, pick: _statistics(a, pick, pick(STATISTICS)),
    "segment_reduce-tuple": lambda a, pick: _statistics(
        a, pick, (pick(["sum", "prod", "last", "max", "mean"]), pick(STATISTICS), pick(STATISTICS))
    ),
    "segment_reduce-outs": lambda a, pick: strew.segment_reduce(
        a.u, a.i, ("min", "count", "std"), out=(None, None, a.writable(a.x)), **_policies(pick)
    ),
    "segment_softmax-axis": lambda a, pick: strew.segment_softmax(
        a.u.T, a.i, axis=pick([1, -1]), **_segments(pick)
    ),
    "segment_argmax": lambda a, pick: strew.segment_argmax(a.u, a.i, **_segments(pick)),
    "segment_argmin": lambda a, pick: strew.segment_argmin(a.u, a.i, nan="skip", **_segments(pick)),
    "segment_softmax": lambda a, pick: strew.segment_softmax(a.u, a.i, **_segments(pick)),
    "segment_log_softmax": lambda a, pick: strew.segment_log_softmax(a.u, a.i, **_segments(pick)),
    "coalesce": lambda a, pick: strew.coalesce(a.u, a.i, **_segments(pick)),
}

_EXTREMES = ["sum", "mean", "min", "max"]
PACKAGE = {
    "torch_scatter.scatter": lambda a, pick: package.scatter(
        a.u, pick([a.i, a.each]), 0, reduce=pick([*_EXTREMES, "mul"]), **_out_or_size(a, pick)
    ),
    **_each(
        package,
        "torch_scatter",
        "scatter_sum scatter_add scatter_mul scatter_mean scatter_min scatter_max scatter_std "
        "scatter_logsumexp",
        lambda f, a, pick: f(a.u, pick([a.i, a.each]), 0, **_out_or_size(a, pick)),
    ),
    **_each(
        package,
        "torch_scatter",
        "scatter_softmax scatter_log_softmax",
        lambda f, a, pick: f(a.u, pick([a.i, a.each]), 0, dim_size=pick([ROWS, None])),
    ),
    "torch_scatter.segment_coo": lambda a, pick: package.segment_coo(
        a.u, a.ordered, reduce=pick(_EXTREMES), **_out_or_size(a, pick)
    ),
    **_each(
        package,
        "torch_scatter",
        "segment_sum_coo segment_add_coo segment_mean_coo segment_min_coo segment_max_coo",
        lambda f, a, pick: f(a.u, a.ordered, **_out_or_size(a, pick)),
    ),
    "torch_scatter.segment_csr": lambda a, pick: package.segment_csr(
        a.u, a.pointers, reduce=pick(_EXTREMES), **_maybe_out(a, pick, a.x)
    ),
    **_each(
        package,
        "torch_scatter",
        "segment_sum_csr segment_add_csr segment_mean_csr segment_min_csr segment_max_csr",
        lambda f, a, pick: f(a.u, a.pointers, **_maybe_out(a, pick, a.x)),
    ),
    "torch_scatter.gather_coo": lambda a, pick: package.gather_coo(
        a.x, a.ordered, **_maybe_out(a, pick, a.u)
    ),
    "torch_scatter.gather_csr": lambda a, pick: package.gather_csr(
        a.x, a.pointers, **_maybe_out(a, pick, a.u)
    ),
}

_LAX_SCATTER = jax.lax.ScatterDimensionNumbers(**SCATTER)
_ONNX = ["none", "add", "mul", "min", "max", "mean"]
DIALECTS = {
    "ascend.scatter": lambda a, pick: ascend.scatter(a.writable(a.cache), a.starts, a.entry, 1),
    "ascend.scatter_nd_update": lambda a, pick: ascend.scatter_nd_update(
        a.writable(a.x), a.tuples, a.u
    ),
    "ascend.scatter_pa_kv_cache": lambda a, pick: ascend.scatter_pa_kv_cache(
        a.u[:, None],
        a.u[:, :1, None],
        a.writable(a.x[None, :, None]),
        a.writable(a.x[None, :, :1, None]),
        a.i,
        cache_mode="Norm",
    ),
    "ascend.quant_scatter": lambda a, pick: ascend.quant_scatter(
        a.writable(a.codes), a.starts, a.entry16, a.scale, pick([None, [1, -2]])
    ),
    "ascend.tensor_scatter_sub": lambda a, pick: ascend.tensor_scatter_sub(a.x, a.tuples, a.u),
    **{
        f"jax.at.{method}": lambda a, pick, method=method: getattr(jax.at(a.x)[a.i], method)(
            a.u, **_mode(pick)
        )
        for method in ["set", "add", "subtract", "multiply", "divide", "min", "max"]
    },
    "jax.at.get": lambda a, pick: jax.at(a.x)[a.i].get(**_mode(pick)),
    **_each(
        jax.lax,
        "jax.lax",
        "scatter scatter_add scatter_sub scatter_mul scatter_min scatter_max",
        lambda f, a, pick: f(a.x, a.tuples, a.u, _LAX_SCATTER, **_mode(pick)),
    ),
    "jax.lax.gather": lambda a, pick: jax.lax.gather(
        a.x, a.tuples, jax.lax.GatherDimensionNumbers(**GATHER), (1, WIDTH), **_mode(pick)
    ),
    **_each(
        jax.ops,
        "jax.ops",
        "segment_sum segment_prod segment_min segment_max",
        lambda f, a, pick: f(
            a.u, a.i, pick([ROWS, None]), bucket_size=pick([None, None, 4]), **_mode(pick)
        ),
    ),
    **_each(
        numpy,
        "numpy",
        "add subtract multiply divide true_divide minimum maximum fmin fmax",
        lambda f, a, pick: f.at(a.writable(a.x), a.i, a.u),
    ),
    "numpy.put": lambda a, pick: numpy.put(
        a.writable(a.x), a.i, a.w[:4], pick(["raise", "wrap", "clip"])
    ),
    "numpy.put_along_axis": lambda a, pick: numpy.put_along_axis(
        a.writable(a.x), *pick([(a.each, a.u, 0), (a.i, a.w, None)])
    ),
    "numpy.take_along_axis": lambda a, pick: numpy.take_along_axis(
        a.x, *pick([(a.each, 0), (a.i, None)])
    ),
    "numpy.bincount": lambda a, pick: numpy.bincount(a.i, a.w, pick([0, 6])),
    "onnx.scatter": lambda a, pick: onnx.scatter(a.x, a.each, a.u),
    "onnx.scatter_nd": lambda a, pick: onnx.scatter_nd(a.x, a.tuples, a.u, pick(_ONNX)),
    "onnx.scatter_elements": lambda a, pick: onnx.scatter_elements(
        a.x, a.each, a.u, 0, pick(_ONNX)
    ),
    "onnx.tensor_scatter": lambda a, pick: onnx.tensor_scatter(
        a.x, a.tokens, a.starts, 1, pick(["linear", "circular"])
    ),
    "onnx.gather": lambda a, pick: onnx.gather(a.x, a.i),
    "onnx.gather_nd": lambda a, pick: onnx.gather_nd(a.x, a.tuples),
    "onnx.gather_elements": lambda a, pick: onnx.gather_elements(a.x, a.each),
    "stablehlo.scatter": lambda a, pick: stablehlo.scatter(
        a.x, a.tuples, a.u, pick(OPS[:-1]), **SCATTER, **LAST
    ),
    "stablehlo.gather": lambda a, pick: stablehlo.gather(a.x, a.tuples, **GATHER, **LAST, **ROW),
    "tenferro.scatter": lambda a, pick: tenferro.scatter(a.x, a.tuples, a.u, **SCATTER, **LAST),
    "tenferro.gather": lambda a, pick: tenferro.gather(a.x, a.tuples, **GATHER, **LAST, **ROW),
    "tenferro.set_at": lambda a, pick: tenferro.set_at(a.x, a.i, a.u),
    **_each(
        tensorflow,
        "tensorflow",
        " ".join(f"tensor_scatter_nd_{op}" for op in ("update", "add", "sub", "min", "max")),
        lambda f, a, pick: f(a.x, a.tuples, a.u, **_policy(pick)),
    ),
    "tensorflow.scatter_nd": lambda a, pick: tensorflow.scatter_nd(
        a.tuples, a.u, (ROWS, WIDTH), **_policy(pick)
    ),
    "tensorflow.gather_nd": lambda a, pick: tensorflow.gather_nd(a.x, a.tuples, **_policy(pick)),
    **_each(
        tensorflow,
        "tensorflow",
        " ".join(f"unsorted_segment_{op}" for op in (*_EXTREMES, "prod", "sqrt_n")),
        lambda f, a, pick: f(a.u, a.i, ROWS),
    ),
    **_torch("scatter", lambda f, x, a, pick: f(x, 0, a.each, pick([a.u, 2]))),
    **_torch("scatter_add", lambda f, x, a, pick: f(x, 0, a.each, a.u)),
    **_torch(
        "scatter_reduce",
        lambda f, x, a, pick: f(
            x,
            0,
            a.each,
            a.u,
            pick(["sum", "prod", "mean", "amax"]),
            include_self=pick([True, False]),
        ),
    ),
    **_torch("index_add", lambda f, x, a, pick: f(x, 0, a.i, a.u, alpha=pick([1, 3]))),
    **_torch("index_copy", lambda f, x, a, pick: f(x, 0, a.i, a.u)),
    **_torch("index_reduce", lambda f, x, a, pick: f(x, 0, a.i, a.u, pick(["mean", "amin"]))),
    **_torch("index_put", lambda f, x, a, pick: f(x, (a.i,), a.u, pick([True, False]))),
    "torch.gather": lambda a, pick: torch.gather(a.x, 0, a.each),
    "torch.index_select": lambda a, pick: torch.index_select(a.x, 0, a.i),
}

CALLS = NATIVE | PACKAGE | DIALECTS
