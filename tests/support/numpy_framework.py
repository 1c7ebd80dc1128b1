"""NumPy as a framework that traces nothing, so that the shared rules can be tested alone."""

import numpy as np

from strew._dispatch import native
from strew._framework import Framework


class NumPyFramework(Framework):
    def apply(self, operation, x, indices, values):
        arrays = [tuple(map(np.asarray, part)) for part in (indices, values)]
        return native.run(operation, np.asarray(x), *arrays)

    outline = staticmethod(native.outline)
    unique = staticmethod(native.unique)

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

    def map(self, function, arrays, axes):
        pairs = list(zip(arrays, axes, strict=True))
        count = next(array.shape[axis] for array, axis in pairs if axis is not None)
        examples = (
            [a if axis is None else a.take(i, axis) for a, axis in pairs] for i in range(count)
        )
        return np.stack([function(*example) for example in examples])

    def stop_gradient(self, array):
        return array
