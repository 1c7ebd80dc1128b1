"""The serial loop's result for message passing, and its gradients. All sums are in float32."""

import numpy as np

from benchmarks.oracle.serial import BLOCK_ELEMENTS, fold_rows
from benchmarks.workloads import Array, Workload

_LANES = 16


def dots(a: Array, a_index: Array, b: Array, b_index: Array) -> Array:
    """In the order of `gather_dot`: 16 interleaved sums, then halved until one is left."""
    result = np.empty((len(a_index), *a.shape[1:-1]), np.float32)
    step = max(1, BLOCK_ELEMENTS // a[0].size)
    for block in (slice(start, start + step) for start in range(0, len(result), step)):
        products = a[a_index[block]] * b[b_index[block]]
        sums = np.zeros((*products.shape[:-1], _LANES), np.float32)
        for start in range(0, products.shape[-1], _LANES):
            part = products[..., start : start + _LANES]
            sums[..., : part.shape[-1]] += part
        while sums.shape[-1] > 1:
            sums = np.add(*np.split(sums, 2, axis=-1))
        result[block] = sums[..., 0]
    return result


def _sums(size: int, index: Array, values: Array) -> Array:
    table = np.zeros((size, *values.shape[1:]), np.float32)
    fold_rows(np.add, table, index, values)
    return table


def _weighted(work: Workload, values: Array) -> Array:
    return values * work.updates[..., None] if work.updates.size else values


def _forward(work: Workload, messages: Array) -> Array:
    if work.op == "add":
        return _sums(work.destinations, work.index, messages)
    maxima = np.zeros((work.destinations, *messages.shape[1:]), np.float32)
    maxima[work.index] = -np.inf
    fold_rows(np.maximum, maxima, work.index, messages)
    return maxima


def results(work: Workload) -> tuple[Array, ...]:
    sources, targets = work.sources, work.index
    x, cotangent = (array.astype(np.float32, copy=False) for array in (work.x, work.at_targets))
    if work.form == "dots" or work.passes == "weight gradient":
        return (dots(x, sources, cotangent, targets),)
    messages = _weighted(work, x[sources])
    result = _forward(work, messages)
    if work.passes == "forward":
        return (result.astype(work.x.dtype),)

    returned = cotangent[targets]
    if work.op == "max":
        ties = messages == result[targets]
        returned = np.where(ties, returned / _sums(len(result), targets, ties)[targets], 0)
    x_gradient = _sums(len(x), sources, _weighted(work, returned))
    weight_gradient = (dots(x, sources, cotangent, targets),) if work.updates.size else ()
    return result.astype(work.x.dtype), x_gradient.astype(work.x.dtype), *weight_gradient
