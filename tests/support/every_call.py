"""One small call for each way by which arrays enter strew."""

# ruff: noqa: PLW0108 - the parameters of each lambda name its arrays

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import strew
from strew.dialects import (
    ascend,
    jax,
    numpy,
    onnx,
    stablehlo,
    tenferro,
    tensorflow,
    torch,
    torch_scatter,
)
from support import assert_same_bits

_rng = np.random.default_rng(0)
X, U = (_rng.standard_normal((rows, 3)) for rows in (4, 5))
IDS = np.array([3, 1, 1, 0, 3])
ARRAYS = {
    "x": X,
    "x32": X.astype("f4"),
    "u32": U.astype("f4"),
    "u": U,
    "w": U[:, 0].copy(),
    "i": IDS,
    "j": IDS[::-1].copy(),
    "ordered": np.sort(IDS),
    "pointers": np.array([0, 1, 1, 3, 5]),
    "tuples": IDS[:, None].copy(),
    "each": _rng.integers(0, 4, (5, 3)),
    "starts": np.array([0, 1, 1, 0]),
    "tokens": U[:4, :2].copy(),
    "heads": U[:4, :2, None] * U[1:, None, :2],
    "entry": U[:4, None, :2].astype("f4"),
    "mask": np.array([True, False, True, True]),
    "u16": U[:4, None, :2].astype("f2"),
    "scale": np.float32([0.02, 0.3]),
    "bytes8": np.arange(24, dtype="i1").reshape(4, 3, 2),
    "token": U[:, :2, None].astype("f4") * np.arange(8, dtype="f4"),
    # These are written.
    "codes": np.zeros((4, 3, 2), "i1"),
    "keys": np.zeros((2, 2, 3, 8), "f4"),
    "values": np.zeros((2, 2, 3, 8), "f4"),
    "target32": X.astype("f4"),
    "target": X,
    "cache": np.zeros((4, 3, 2), "f4"),
    "out": np.zeros_like(X),
    "rows": np.zeros_like(U),
    "scores": np.zeros((5, 2)),
}
INDICES = {"i", "j", "ordered", "pointers", "tuples", "each", "starts"}
WRITTEN = {"target", "cache", "out", "rows", "scores", "codes", "keys", "values", "target32"}

_SCATTER = {
    "update_window_dims": (1,),
    "inserted_window_dims": (0,),
    "scatter_dims_to_operand_dims": (0,),
}
_GATHER = {"offset_dims": (1,), "collapsed_slice_dims": (0,), "start_index_map": (0,)}
_LAST = {"index_vector_dim": 1}
_ROW = {"slice_sizes": (1, 3)}

_FUNCTIONS = {
    "scatter": lambda x, i, u: strew.scatter(x, i, u, "add"),
    "scatter out": lambda x, i, u, out: strew.scatter(x, i, u, "add", out=out),
    "scatter in place": lambda target, i, u: strew.scatter(target, i, u, "add", out=target),
    "scatter exact": lambda x, i, u: strew.scatter(x, i, u, "add", accumulator="exact"),
    "scatter_nd": lambda x, tuples, u: strew.scatter_nd(x, tuples, u, "mean"),
    "scatter_elements": lambda x, each, u: strew.scatter_elements(x, each, u, "max"),
    "scatter_windows": lambda x, tuples, u: strew.scatter_windows(
        x, tuples, u, "mul", strew.ScatterDims(**_SCATTER, **_LAST)
    ),
    "update_cache": lambda target, starts, tokens: strew.update_cache(
        target, starts, tokens, axis=1
    ),
    "update_cache tuple": lambda target, out, starts, tokens: strew.update_cache(
        (target, out), starts, (tokens, tokens), axis=1
    ),
    "update_paged_cache": lambda target, i, w: strew.update_paged_cache(target, i, w),
    "update_paged_cache scale": lambda codes, starts, tokens, scale: strew.update_paged_cache(
        codes, starts, tokens, scale=scale
    ),
    "read_paged_cache": lambda heads, i: strew.read_paged_cache(heads, i, axis=2),
    "read_paged_cache scale": lambda bytes8, i, scale: strew.read_paged_cache(
        bytes8, i, scale=scale
    ),
    "gather": lambda x, i, rows: strew.gather(x, i, out=rows),
    "gather_nd": lambda x, tuples: strew.gather_nd(x, tuples),
    "gather_elements": lambda x, each: strew.gather_elements(x, each),
    "gather_windows": lambda x, tuples: strew.gather_windows(
        x, tuples, strew.GatherDims(**_GATHER, **_LAST), (1, 3)
    ),
    "read_cache": lambda x, starts: strew.read_cache(x, starts, 2, axis=1),
    "at": lambda x, i, u: strew.at(x)[i, :].sub(u),
    "at mask": lambda x, mask: strew.at(x)[mask].get(),
    "plan": lambda x, i, u: strew.scatter(x, strew.plan(i, 4), u, "add"),
    "plan of tuples": lambda x, tuples: strew.gather_nd(x, strew.plan(tuples, (4,))),
    "gather_scatter": lambda x, i, j, w, out: strew.gather_scatter(
        x, i, j, "add", weights=w, out=out
    ),
    "plan_edges": lambda x, i, j: strew.gather_scatter(x, *strew.plan_edges(i, j, 4), "add"),
    "gather_scatter features": lambda x, i, j, u: strew.gather_scatter(x, i, j, "max", weights=u),
    "gather_dot": lambda x, i, u, j: strew.gather_dot(x, i, u, j),
    "gather_dot out": lambda heads, i, j, scores: strew.gather_dot(heads, i, heads, j, out=scores),
    "segment_reduce": lambda u, i, out: strew.segment_reduce(u, i, "mean", out=out),
    "segment_reduce var": lambda u, i: strew.segment_reduce(u, i, "var"),
    "segment_reduce tuple": lambda u, i, out: strew.segment_reduce(
        u, i, ("count", "std", "first"), out=(None, out, None)
    ),
    "plan_from_offsets": lambda x, pointers: strew.gather(x, strew.plan_from_offsets(pointers)),
    "segment_argmax": lambda u, i: strew.segment_argmax(u, i),
    "segment_softmax": lambda u, i, rows: strew.segment_softmax(u, i, out=rows),
    "coalesce": lambda u, i: strew.coalesce(u, i),
    "ascend.scatter": lambda cache, starts, entry: ascend.scatter(cache, starts, entry, 1),
    "ascend.sub": lambda x32, tuples, u32: ascend.tensor_scatter_sub(x32, tuples, u32),
    "ascend.nd": lambda target32, tuples, u32: ascend.scatter_nd_update(target32, tuples, u32),
    "ascend.pages": lambda token, keys, values, i: ascend.scatter_pa_kv_cache(
        token, token, keys, values, i
    ),
    "ascend.quant": lambda codes, starts, u16, scale: ascend.quant_scatter(
        codes, starts, u16, scale
    ),
    "jax.at.add": lambda x, i, u: jax.at(x)[i, :].add(u),
    "jax.at.divide": lambda x, i, u: jax.at(x)[i, :].divide(u),
    "jax.at.get": lambda x, i: jax.at(x)[i, :].get(),
    "jax.lax.scatter": lambda x, tuples, u: jax.lax.scatter_add(
        x, tuples, u, jax.lax.ScatterDimensionNumbers(**_SCATTER)
    ),
    "jax.lax.gather": lambda x, tuples: jax.lax.gather(
        x, tuples, jax.lax.GatherDimensionNumbers(**_GATHER), (1, 3)
    ),
    "jax.segment_sum": lambda u, i: jax.ops.segment_sum(u, i),
    "jax.segment_max": lambda u, i: jax.ops.segment_max(u, i, 4, bucket_size=2),
    "numpy.add.at": lambda target, i, u: numpy.add.at(target, i, u),
    "numpy.put": lambda target, i, w: numpy.put(target, i, w),
    "numpy.put_along_axis": lambda target, each, u: numpy.put_along_axis(target, each, u, 0),
    "numpy.put flat": lambda target, i, w: numpy.put_along_axis(target, i, w, None),
    "numpy.take_along_axis": lambda x, each: numpy.take_along_axis(x, each, 0),
    "numpy.take flat": lambda x, i: numpy.take_along_axis(x, i, None),
    "numpy.bincount": lambda i, w: numpy.bincount(i, w),
    "onnx.scatter_nd": lambda x, tuples, u: onnx.scatter_nd(x, tuples, u, "add"),
    "onnx.scatter_elements": lambda x, each, u: onnx.scatter_elements(x, each, u, 0, "add"),
    "onnx.tensor_scatter": lambda x, tokens, starts: onnx.tensor_scatter(x, tokens, starts, 1),
    "onnx.gather": lambda x, i: onnx.gather(x, i),
    "stablehlo.scatter": lambda x, tuples, u: stablehlo.scatter(
        x, tuples, u, "add", **_SCATTER, **_LAST
    ),
    "stablehlo.gather": lambda x, tuples: stablehlo.gather(x, tuples, **_GATHER, **_LAST, **_ROW),
    "tenferro.scatter": lambda x, tuples, u: tenferro.scatter(x, tuples, u, **_SCATTER, **_LAST),
    "tenferro.gather": lambda x, tuples: tenferro.gather(x, tuples, **_GATHER, **_LAST, **_ROW),
    "tensorflow.add": lambda x, tuples, u: tensorflow.tensor_scatter_nd_add(x, tuples, u),
    "tensorflow.scatter_nd": lambda tuples, u: tensorflow.scatter_nd(tuples, u, (4, 3)),
    "tensorflow.gather_nd": lambda x, tuples: tensorflow.gather_nd(x, tuples),
    "tensorflow.segment_max": lambda u, i: tensorflow.unsorted_segment_max(u, i, 4),
    "tensorflow.segment_mean": lambda u, i: tensorflow.unsorted_segment_mean(u, i, 4),
    "torch.scatter": lambda x, each, u, out: torch.scatter(x, 0, each, u, out=out),
    "torch.scatter_reduce_": lambda target, each, u: torch.scatter_reduce_(
        target, 0, each, u, "mean"
    ),
    "torch.index_add": lambda x, i, u: torch.index_add(x, 0, i, u, alpha=0.1),
    "torch.index_put_": lambda target, i, u: torch.index_put_(target, (i,), u, True),
    "torch.gather": lambda x, each: torch.gather(x, 0, each),
    "torch.index_select": lambda x, i: torch.index_select(x, 0, i),
    "torch_scatter.sum": lambda u, i, target: torch_scatter.scatter_sum(u, i, 0, target),
    "torch_scatter.max": lambda u, i: torch_scatter.scatter_max(u, i, 0),
    "torch_scatter.std": lambda u, i: torch_scatter.scatter_std(u, i, 0),
    "torch_scatter.softmax": lambda u, i: torch_scatter.scatter_softmax(u, i, 0),
    "torch_scatter.coo": lambda u, ordered: torch_scatter.segment_mean_coo(u, ordered),
    "torch_scatter.csr": lambda u, pointers: torch_scatter.segment_sum_csr(u, pointers),
    "torch_scatter.gather_csr": lambda x, pointers: torch_scatter.gather_csr(x, pointers),
}


class Call(NamedTuple):
    """A function whose parameters are named after the `ARRAYS` that it takes."""

    name: str
    function: Callable

    def arguments(self):
        """Return fresh arrays for it."""
        code = self.function.__code__
        return {name: ARRAYS[name].copy() for name in code.co_varnames[: code.co_argcount]}

    def results(self, arguments):
        """Return what the call returns, and then what it writes."""
        returned = self.function(**arguments)
        parts = returned if isinstance(returned, tuple | list) else [returned]
        written = [array for name, array in arguments.items() if name in WRITTEN]
        return [part for part in (*parts, *written) if part is not None]


CALLS = [Call(*item) for item in _FUNCTIONS.items()]


def assert_same_results(actual, expected):
    """Compare two lists that `Call.results` has returned."""
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same_bits(ours, theirs)
