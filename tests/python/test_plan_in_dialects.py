"""A dialect keeps its system's rules: given a plan, it does as with the index, or refuses."""

import itertools

import numpy as np
import pytest

import strew
from strew.dialects import ascend, jax, numpy, onnx, tenferro, tensorflow, torch, torch_scatter
from support import assert_same_bits

X = np.float32([1, 2, 4, 8])
U = np.float32([0.5, 16, 32])
POLICIES = list(
    itertools.product(["from_end", "drop", "out_of_range"], ["error", "drop", "clamp", "periodic"])
)


def written(function, *arguments, x=X):
    x = x.copy()
    function(x, *arguments)
    return x


# Each takes 3 indices into an axis of 4.
CALLS = {
    "ascend.scatter": lambda i: written(
        ascend.scatter, i, U.reshape(3, 1, 1), 1, x=np.ones((3, 4, 1), np.float32)
    ),
    "jax.at": lambda i: jax.at(X)[i].add(U),
    "jax.at, clip": lambda i: jax.at(X)[i].add(U, mode="clip"),
    "jax.at.get": lambda i: jax.at(X)[i].get(),
    "jax.segment_sum": lambda i: jax.ops.segment_sum(U, i, 4),
    "jax.segment_sum, buckets": lambda i: jax.ops.segment_sum(U, i, 4, bucket_size=2),
    "numpy.add.at": lambda i: written(numpy.add.at, i, U),
    "numpy.put": lambda i: written(numpy.put, i, U),
    "numpy.put, wrap": lambda i: written(numpy.put, i, U[:2], "wrap"),
    "numpy.put_along_axis": lambda i: written(numpy.put_along_axis, i, U, 0),
    "numpy.take_along_axis": lambda i: numpy.take_along_axis(X, i, 0),
    "numpy.take_along_axis, flat": lambda i: numpy.take_along_axis(X.reshape(2, 2), i, None),
    "onnx.gather": lambda i: onnx.gather(X, i),
    "onnx.scatter_elements": lambda i: onnx.scatter_elements(X, i, U, reduction="add"),
    "tenferro.set_at": lambda i: tenferro.set_at(X, i, U),
    "tensorflow.segment_sum": lambda i: tensorflow.unsorted_segment_sum(U, i, 4),
    "tensorflow.segment_sqrt_n": lambda i: tensorflow.unsorted_segment_sqrt_n(U, i, 4),
    "torch.scatter_add": lambda i: torch.scatter_add(X, 0, i, U),
    "torch.scatter, a number": lambda i: torch.scatter(X, 0, i, 3.0),
    "torch.index_add": lambda i: torch.index_add(X, 0, i, U, alpha=2),
    "torch.index_put": lambda i: torch.index_put(X, (i,), U, accumulate=True),
    "torch.index_select": lambda i: torch.index_select(X, 0, i),
    "torch_scatter.scatter_mean": lambda i: torch_scatter.scatter_mean(U, i, dim_size=4),
    "torch_scatter.scatter_max": lambda i: torch_scatter.scatter_max(U, i, dim_size=4)[1],
    "torch_scatter.scatter_softmax": lambda i: torch_scatter.scatter_softmax(U, i, dim_size=4),
    "torch_scatter.gather_coo": lambda i: torch_scatter.gather_coo(X, i),
}
ND_CALLS = {
    "ascend.tensor_scatter_sub": lambda i: ascend.tensor_scatter_sub(X, i, U),
    "onnx.scatter_nd": lambda i: onnx.scatter_nd(X, i, U),
    "tensorflow.scatter_nd": lambda i: tensorflow.scatter_nd(i, U, [4]),
    "tensorflow.gather_nd": lambda i: tensorflow.gather_nd(X, i),
    "jax.lax.scatter_add": lambda i: jax.lax.scatter_add(
        X, i, U, jax.lax.ScatterDimensionNumbers((), (0,), (0,))
    ),
}


@pytest.mark.parametrize("name", CALLS | ND_CALLS)
def test_a_plan_never_changes_a_dialects_result(name):
    call, taken = (CALLS | ND_CALLS)[name], 0
    for numbers, (negative, bounds) in itertools.product(
        [[0, 2, 2], [-1, 0, 2], [0, 2, 5], [-6, 1, 3]], POLICIES
    ):
        index, size = np.array(numbers), 4
        if name in ND_CALLS:
            index, size = index[:, None], (4,)
        try:
            plan = strew.plan(index, size, negative=negative, bounds=bounds)
        except IndexError:
            continue
        try:
            result, refusal = call(plan), None
        except (IndexError, TypeError, ValueError) as error:
            refusal = error
        if refusal is None:
            assert_same_bits(result, call(index))
            taken += 1
        else:
            assert "plan" in str(refusal)
    assert taken > 0


@pytest.mark.parametrize("weights", [None, U])
def test_bincount_refuses_a_plan_since_it_reads_the_numbers_themselves(weights):
    with pytest.raises(TypeError, match="pass the index that it was made from"):
        numpy.bincount(strew.plan([0, 2, 2], 4), weights)


@pytest.mark.parametrize("function", [torch_scatter.segment_csr, torch_scatter.gather_csr])
def test_pointers_cannot_be_a_plan(function):
    with pytest.raises(TypeError, match="indptr is a plan"):
        function(U, strew.plan([0, 1, 1, 3], 9))
