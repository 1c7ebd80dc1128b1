"""TensorFlow on the CPU, in place on a variable where it can be.

TensorFlow has no column-major tensors, so it gets their transposes. Its XLA kernels are JAX's.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.libraries import Spelling, Spellings
from benchmarks.workloads import Array, Workload

tf.config.set_visible_devices([], "GPU")

VERSION = tf.__version__
COMPILES = False

_SCATTER = {
    "add": tf.raw_ops.ResourceScatterAdd,
    "max": tf.raw_ops.ResourceScatterMax,
    "set": tf.raw_ops.ResourceScatterUpdate,
}
_SCATTER_ND = {
    "add": tf.raw_ops.ResourceScatterNdAdd,
    "max": tf.raw_ops.ResourceScatterNdMax,
    "set": tf.raw_ops.ResourceScatterNdUpdate,
}


def load(array: Array) -> Any:
    return tf.constant(array if array.flags.c_contiguous else array.T)


def unload(tensor: Any) -> Array:
    return np.asarray(tensor.numpy())


def _variable(array: Array) -> Any:
    return tf.Variable(load(array))


def rows(work: Workload) -> Spellings:
    index, updates, size = load(work.index), load(work.updates), len(work.x)
    tuples = index[:, None]

    def scatter(x: Any) -> Any:
        _SCATTER[work.op](resource=x.handle, indices=index, updates=updates)
        return x

    def scatter_nd(x: Any) -> Any:
        _SCATTER_ND[work.op](ref=x.handle, indices=tuples, updates=updates)
        return x

    def segment_sum(x: Any) -> Any:
        x.assign_add(tf.math.unsorted_segment_sum(updates, index, size), read_value=False)
        return x

    def sorted_segment_sum(x: Any) -> Any:
        sums = tf.math.segment_sum(updates, index)
        if len(sums) < size:
            sums = tf.pad(sums, [[0, size - len(sums)], [0, 0]])
        x.assign_add(sums, read_value=False)
        return x

    def segment_max(x: Any) -> Any:
        return tf.maximum(x, tf.math.unsorted_segment_max(updates, index, size))

    def transposed(x: Any) -> Any:
        return x + tf.transpose(tf.math.unsorted_segment_sum(tf.transpose(updates), index, size))

    if work.column_major:
        yield Spelling("unsorted_segment_sum, transposed", transposed)
        return
    yield Spelling("Variable.scatter", scatter, _variable)
    yield Spelling("Variable.scatter_nd", scatter_nd, _variable)
    if work.op == "add":
        yield Spelling("unsorted_segment_sum", segment_sum, _variable)
    if work.op == "max":
        yield Spelling("unsorted_segment_max", segment_max)
    if work.is_sorted:
        yield Spelling("segment_sum", sorted_segment_sum, _variable)


def nd(work: Workload) -> Spellings:
    index, updates = load(work.index), load(work.updates)
    yield Spelling("tensor_scatter_nd_sub", lambda x: tf.tensor_scatter_nd_sub(x, index, updates))


def elements(work: Workload) -> Spellings:
    index, updates = load(work.index), load(work.updates)
    row_starts = load(np.arange(0, work.x.size, work.x.shape[1])[:, None])

    def segment_sum(x: Any) -> Any:
        sums = tf.math.unsorted_segment_sum(updates, index + row_starts, work.x.size)
        return x + tf.reshape(sums, x.shape)

    yield Spelling("unsorted_segment_sum", segment_sum)


def cache(work: Workload) -> Spellings:
    starts, updates, axis = load(work.index), load(work.updates), work.axis
    # Every coordinate of `updates` up to the axis; only the last one moves with the start.
    grid = load(np.stack(list(np.indices(work.updates.shape[: axis + 1])), axis=-1))
    last = load(np.eye(axis + 1, dtype=np.int64)[-1])
    by_entry = tf.reshape(starts, [-1] + [1] * (axis + 1))

    def scatter_nd(x: Any) -> Any:
        _SCATTER_ND["set"](ref=x.handle, indices=grid + by_entry * last, updates=updates)
        return x

    yield Spelling("Variable.scatter_nd", scatter_nd, _variable)


def gather(work: Workload) -> Spellings:
    index = load(work.index)
    yield Spelling("gather", lambda x: tf.gather(x, index, axis=work.axis))


def pairs(work: Workload) -> Spellings:
    index, updates = load(work.index), load(work.updates)

    def scatter_nd(x: Any) -> Any:
        _SCATTER_ND["add"](ref=x.handle, indices=index, updates=updates)
        return x

    if work.op == "get":
        yield Spelling("gather_nd", lambda x: tf.gather_nd(x, index))
    else:
        yield Spelling("Variable.scatter_nd", scatter_nd, _variable)


def segments(work: Workload) -> Spellings:
    name = {"add": "sum", "max": "max", "mean": "mean"}.get(work.op)
    if name is None:
        return
    ids, data, size = load(work.index), load(work.updates), len(work.x)
    unsorted = getattr(tf.math, f"unsorted_segment_{name}")
    yield Spelling(f"unsorted_segment_{name}", lambda _: unsorted(data, ids, size))
    # The sorted functions end at the last id.
    if work.is_sorted and work.index[-1] == size - 1:
        in_runs = getattr(tf.math, f"segment_{name}")
        yield Spelling(f"segment_{name}", lambda _: in_runs(data, ids))
