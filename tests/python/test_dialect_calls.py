"""What every dialect's call shares with the native ones, also where it takes several steps."""

import subprocess
import sys

import numpy as np
import pytest

import strew
from strew._internals import tuned
from strew.dialects import jax, numpy, onnx, tensorflow
from support import assert_same_bits, random_values


def updated(function, x, *arguments):
    x = x.copy(order="F")
    function(x, *arguments)
    return x


CALLS = {
    "divide": lambda data, ids: jax.at(data[:50])[ids].divide(1 + data / 1024),
    "buckets": lambda data, ids: jax.segment_sum(data, ids, bucket_size=300),
    "scatter_nd": lambda data, ids: tensorflow.scatter_nd(ids[:, None], data, (50, 5)),
    "sqrt_n": lambda data, ids: tensorflow.unsorted_segment_sqrt_n(data, ids, 60),
    "put": lambda data, ids: updated(numpy.put, data[:10], ids, data[:7]),
    "put_along_axis": lambda data, ids: updated(numpy.put_along_axis, data, ids[:, None], data, 0),
    "bincount": lambda data, ids: numpy.bincount(ids, data[:, 0]),
    "ring": lambda data, ids: onnx.tensor_scatter(data, data[:, 1:], ids, 1, "circular"),
}


@pytest.mark.parametrize("name", CALLS)
def test_threads_change_no_bit(rng, name):
    data, ids = random_values(rng, (2000, 5), "f4"), rng.integers(0, 50, 2000)
    with tuned(backend="reference"):
        expected = CALLS[name](data, ids)
    with tuned(threads=3, eager_threads=True):
        assert_same_bits(CALLS[name](data, ids), expected)


def test_explaining_a_call_in_place_writes_nothing():
    x = np.zeros((2, 3)).T
    assert strew.explain(numpy.put, x, [1, 2, 3], [5, 6]).steps == 3
    assert not x.any()


def test_no_dialect_imports_its_original():
    program = """if True:
        import sys, strew
        for name in dir(strew.dialects):
            getattr(strew.dialects, name)
        print(*sorted({"jax", "onnx", "tensorflow", "torch"} & set(sys.modules)))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"
