"""Seeded arguments for PyTorch's scatters and gathers, and what counts as the same result."""

import random

import numpy as np
import torch

from strew._arrays import as_numpy, dtype_of, from_numpy
from support import assert_same_bits, random_values

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [torch.bool, *INTEGERS, *FLOATS, *FLOATS, torch.complex64, torch.complex128]
NUMBERS = [0, 1, -1, 3, 1.0, 2.7, -2.7, 0.1, True, 200, -255, -256, 1e6, 1e60, 2**40, 1 + 0j, 2j]


class Maker:
    """Makes the arguments of one call. Now and then, one of them is wrong."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rng = np.random.default_rng(seed)
        self.pick = self.random.choice
        self.dtype = self.pick(DTYPES)
        rank = self.pick([0, 1, 1, 1, 2, 2, 2, 2, 3, 3])
        self.shape = [self.pick([1, 2, 3, 3, 4, 5, 18]) for _ in range(rank)]
        if rank and self.rarely():
            self.shape[self.random.randrange(rank)] = 0
        self.axis = self.random.randrange(max(rank, 1))
        self.dim = self.axis - self.pick([0, max(rank, 1)]) + (3 if self.rarely() else 0)
        self.extent = self.shape[self.axis] if rank else 1
        self.input = self.values(self.shape, self.dtype)

    def rarely(self):
        return self.random.random() < 0.04

    def lay_out(self, tensor):
        if self.random.random() < 0.25:
            axes = list(reversed(range(tensor.ndim)))
            return tensor.permute(axes).contiguous().permute(axes)
        if self.random.random() < 0.2:
            return torch.stack([tensor, tensor], -1)[..., 1]
        return tensor

    def values(self, shape, dtype):
        values = random_values(self.rng, shape, dtype_of(torch.empty(0, dtype=dtype)))
        if dtype in FLOATS and self.random.random() < 0.2:
            for special in (np.nan, np.inf, -np.inf, 0):
                values[self.rng.random(shape) < 0.05] = special
        return self.lay_out(from_numpy(values, torch.empty(0)))

    def disturb(self, shape):
        shape = list(shape)
        if shape and self.rarely():
            shape[self.random.randrange(len(shape))] = self.pick([0, 1, 7])
        if self.rarely():
            return self.pick([shape[1:], [1, *shape], []])
        return shape

    def source(self, shape):
        return self.values(self.disturb(shape), self.pick(DTYPES) if self.rarely() else self.dtype)

    def index(self, shape, low=0, extent=None):
        extent = self.extent if extent is None else extent
        index = torch.as_tensor(self.rng.integers(low, max(extent, 1), shape))
        # PyTorch reads no index of a call that has no element to write.
        if index.numel() and self.input.numel() and self.rarely():
            index.view(-1)[-1] = self.pick([low - 1, extent])
        if self.rarely():
            return index.to(self.pick([torch.int16, torch.float32]))
        return self.lay_out(index.to(self.pick([torch.int64, torch.int64, torch.int32])))

    def length(self):
        return self.pick([0, 1, 2, 5, 9, 9, 40, 40]) if self.extent else 0

    def element_index(self):
        shape = [self.pick([n, n, n, (n + 1) // 2]) for n in self.shape]
        if shape:
            shape[self.axis] = self.length()
        if shape and self.random.random() < 0.3:
            line = [n if axis == self.axis else 1 for axis, n in enumerate(shape)]
            return self.index(line).expand(shape)
        return self.index(self.disturb(shape))

    def elements(self):
        index = self.element_index()
        return self.dim, index, self.source([n + self.pick([0, 0, 1]) for n in index.shape])

    def slices(self):
        shape = list(self.shape)
        length = self.length() if shape else 1
        if shape:
            shape[self.axis] = length
        return self.dim, self.index(self.disturb([length])), self.source(shape)

    def reduction(self, names):
        name = self.pick(["add", "max", "min", "sum", ""]) if self.rarely() else self.pick(names)
        return {"reduce": name, "include_self": self.pick([True, False])}


def make_scatter(m):
    return m.elements(), m.pick([{}, {}, {"reduce": "add"}, {"reduce": "multiply"}])


def make_scatter_value(m):
    options = m.pick([{}, {}, {"reduce": "add"}, {"reduce": "multiply"}])
    return (m.dim, m.element_index(), m.pick(NUMBERS)), options


def make_index_add(m):
    # A power of two gives the same product whether or not it is fused.
    alphas = [-1, 2, 0.5, 1.0] if m.dtype in FLOATS or m.dtype.is_complex else [-1, 3, 0, 2.7, 1.0]
    return m.slices(), {"alpha": m.pick(alphas)} if m.random.random() < 0.4 else {}


def make_index_put(m):
    common = m.pick([[], [m.length()], [m.length()], [3, 4]])
    indices, axis = [], 0
    for _ in range(m.random.randint(1, max(len(m.shape), 1)) + m.rarely()):
        extent = m.shape[axis] if axis < len(m.shape) else 1
        if not indices and len(m.shape) > 1 and m.random.random() < 0.3:
            mask = torch.as_tensor(m.rng.random(m.disturb([extent])) < 0.7)
            indices.append(mask.to(m.pick([torch.bool, torch.uint8])))
            common = [int(mask.sum())]
            indices.append(m.index(common, -m.shape[1], m.shape[1]).contiguous())
            axis = 2
            break
        shape = m.disturb(m.pick([common, common, common[1:], []]))
        indices.append(m.index(shape, -extent, extent).contiguous())
        axis += 1
    shape = [*common, *m.shape[axis:]]
    values = m.source(m.pick([shape, shape, shape[1:], []])).contiguous()
    m.input = m.input.contiguous()  # PyTorch's order follows memory.
    return (tuple(indices), values), {"accumulate": m.pick([True, False])}


def make_masked_put(m):
    leading = m.shape[: m.random.randint(0, len(m.shape))]
    mask = torch.as_tensor(m.rng.random(m.disturb(leading)) < 0.6)
    rest = m.shape[len(leading) :]
    shape = m.pick([[], [], [1], [1, 1, 1], rest, [int(mask.sum()), *rest]])
    values = m.values(shape, m.pick([m.dtype, m.dtype, m.pick(DTYPES)]))
    mask = mask.to(torch.uint8) if m.random.random() < 0.15 else mask
    return ((mask,), values), {"accumulate": m.pick([True, False, False])}


CALLS = {
    "scatter": make_scatter,
    "scatter value": make_scatter_value,
    "scatter_add": lambda m: (m.elements(), {}),
    "scatter_reduce": lambda m: (
        m.elements(),
        m.reduction(["sum", "prod", "mean", "amax", "amin"]),
    ),
    "index_add": make_index_add,
    "index_copy": lambda m: (m.slices(), {}),
    "index_reduce": lambda m: (m.slices(), m.reduction(["prod", "mean", "amax", "amin"])),
    "index_put": make_index_put,
    "index_put mask": make_masked_put,
    "gather": lambda m: ((m.dim, m.element_index()), {}),
    "index_select": lambda m: (m.slices()[:2], {}),
}


def without_signed_zeros(tensor):
    values = as_numpy(tensor).copy()
    parts = values.reshape(-1).view(values.real.dtype)
    with np.errstate(invalid="ignore"):
        parts[parts == 0] = 0
    return values


def assert_agrees(actual, expected, reduce):
    if expected.is_complex() and reduce in ("prod", "multiply", "mean"):
        finite = expected.isfinite() & actual.isfinite()
        error = (actual - expected)[finite].abs()
        assert (
            error <= 200 * torch.finfo(expected.dtype).eps * expected[finite].abs() + 1e-30
        ).all()
    elif reduce is not None or expected.is_complex():
        assert_same_bits(without_signed_zeros(actual), without_signed_zeros(expected))
    else:
        assert_same_bits(actual, expected)
