"""Scatter kernels as plain loops that use nothing of strew, with a hook for each likely fault."""

import numpy as np


def inside(index, shape):
    return index if all(0 <= i < n for i, n in zip(index, shape, strict=False)) else None


def from_end(index, shape):
    return tuple(i + n * (i < 0) for i, n in zip(index, shape, strict=False))


def clamped(index, shape):
    ends = zip(index, shape, strict=False)
    return inside(tuple(min(max(i, 0), n - 1) for i, n in ends), shape)


def checked(index, shape):
    if inside(index, shape) is None:
        raise IndexError(f"{index} is outside {shape}")
    return index


def overwrite(old, update):
    return update


def nd_kernel(combine=np.subtract, locate=inside, order=iter, start=np.array):
    """A kernel of the nd form, by default TensorScatterSub. It also takes a tuple of indices."""

    def kernel(x, indices, updates):
        indices = np.stack(indices, -1) if isinstance(indices, tuple) else indices
        depth, y = indices.shape[-1], start(x)
        tuples = indices.reshape(-1, depth).tolist()
        slices = updates.reshape(len(tuples), *x.shape[depth:])
        with np.errstate(all="ignore"):
            for step in order(range(len(tuples))):
                where = locate(tuple(tuples[step]), x.shape[:depth])
                if where is not None:
                    y[where] = combine(y[where], slices[step])
        return y

    return kernel


def elements_kernel(combine, locate=checked):
    """A kernel of PyTorch's element form that rounds at every update."""

    def kernel(x, index, src, dim, reduce=None):
        y = x.copy()
        with np.errstate(all="ignore"):
            for position in np.ndindex(index.shape):
                where = list(position)
                [where[dim]] = locate((int(index[position]),), (x.shape[dim],))
                y[tuple(where)] = combine(y[tuple(where)], src[position])
        return y

    return kernel


def shuffler(seed):
    rng = np.random.default_rng(seed)
    return lambda steps: rng.permutation(len(steps))
