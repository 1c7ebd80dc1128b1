"""NumPy as a framework that traces nothing, so that the shared rules can be tested alone."""

import numpy as np

from strew import _core
from strew._dispatch.operands import find_unique
from strew._framework import Framework
from strew._inference import infer


class NumPyFramework(Framework):
    def apply(self, operation, x, indices, values):
        arrays = [tuple(map(np.asarray, part)) for part in (indices, values)]
        return _core.run(operation, np.asarray(x), *arrays)

    infer = staticmethod(infer)

    def unique(self, operation, ids):
        return find_unique(operation, ids, ids)

    def dtype(self, array):
        return array.dtype

    def constant(self, values, like):
        return values

    def full(self, shape, value, like):
        return np.broadcast_to(value, shape)

    def arange(self, count, like):
        return np.arange(count)

    def astype(self, array, dtype):
        return array.astype(dtype)

    def where(self, condition, chosen, otherwise):
        return np.where(condition, chosen, otherwise)

    def broadcast_to(self, array, shape):
        return np.broadcast_to(array, shape)

    def moveaxis(self, array, source, destination):
        return np.moveaxis(array, source, destination)

    def pad(self, array, shape):
        return np.pad(array, [(0, n - own) for own, n in zip(array.shape, shape, strict=True)])

    def stop_gradient(self, array):
        return array
