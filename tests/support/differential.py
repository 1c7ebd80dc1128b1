"""Random inputs for the dialects, and the comparison of a dialect with its original."""

import copy
from typing import NamedTuple

import numpy as np

from support import COMPLEX, FLOATS, INTEGERS, NUMBERS, assert_same_bits

BOOL = [np.dtype(bool)]
DTYPES = BOOL + NUMBERS

# Where a sum depends on its order, and so where mistakes show, is drawn most often.
WEIGHTED_DTYPES = DTYPES + FLOATS * 2


class Draw:
    """A seeded source of small, awkward arguments."""

    def __init__(self, *seed):
        self.rng = np.random.default_rng(list(repr(seed).encode()))

    def chance(self, probability):
        return self.rng.random() < probability

    def integer(self, lowest, highest):
        return int(self.rng.integers(lowest, highest + 1))

    def pick(self, choices):
        return choices[self.integer(0, len(choices) - 1)]

    def shuffled(self, items):
        items = list(items)
        return [items[i] for i in self.rng.permutation(len(items))]

    def extent(self, largest=4):
        return 0 if self.chance(0.04) else self.integer(1, largest)

    def shape(self, lowest_rank=1, highest_rank=3):
        return tuple(self.extent() for _ in range(self.integer(lowest_rank, highest_rank)))

    def spoiled(self, shape, probability=0.1):
        """`shape`, or now and then one that differs in an extent or in rank."""
        shape = list(shape)
        if self.chance(probability):
            if shape and self.chance(0.6):
                shape[self.integer(0, len(shape) - 1)] += 1
            elif shape and self.chance(0.5):
                del shape[0]
            else:
                shape.insert(0, 1)
        return tuple(shape)

    def broadcastable(self, shape):
        if self.chance(0.7):
            return tuple(shape)
        return tuple(1 if self.chance(0.3) else n for n in shape[self.integer(0, len(shape)) :])

    def laid_out(self, array):
        """The same values, now and then column-major or strided."""
        if array.ndim == 0 or self.chance(0.7):
            return array
        return np.asfortranarray(array) if self.chance(0.5) else np.repeat(array, 2, -1)[..., ::2]

    def values(self, shape, dtype, special=False):
        """Integers that wrap, and floats whose sums round but stay clear of the subnormals.

        Complex values are small whole numbers, whose products are exact however they are fused.
        """
        dtype = np.dtype(dtype)
        if dtype in BOOL:
            values = self.rng.random(shape) < 0.5
        elif dtype in INTEGERS:
            limits = np.iinfo(dtype)
            values = self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        elif dtype in COMPLEX:
            values = self.rng.choice([-1, 1], shape) + 1j * self.rng.choice([-1, 0, 1], shape)
        else:
            values = self.rng.choice([-1, 1], shape) * 2 ** self.rng.uniform(-1, 2, shape)
            if special:
                odd = self.rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
                values = np.where(self.rng.random(shape) < 0.3, odd, values)
        return np.asarray(values).astype(dtype)

    def indices(self, shape, extents, dtype="i8", negative=0.3, outside=0.2):
        """Indices for axes of `extents`; the last two give the odds that an array has odd ones."""
        extents = np.asarray(extents, "i8")
        lowest = -extents if self.chance(negative) else 0 * extents
        end = np.maximum(extents, 1)
        if self.chance(outside):
            lowest, end = lowest - 2, end + 2
        if np.dtype(dtype).kind == "u":
            lowest = 0 * extents
        return np.asarray(self.rng.integers(lowest, end, shape)).astype(dtype)

    def key(self, shape, flags=True, **odds):
        """A NumPy key for an array of `shape`, with every kind of part."""
        batch = self.shape(1, 2)
        parts, axis = [], 0
        while axis < len(shape) and not self.chance(0.1):
            extent = shape[axis]
            kind = self.pick(
                ["array"] * 4 + ["int", "slice", "slice", "mask", "new", "...", "flag"]
            )
            if kind == "array":
                dtype = self.pick(["i8", "i4", "i2", "u1"])
                own = self.spoiled(self.broadcastable(batch), 0.03)
                parts.append(self.indices(own, extent, dtype, **odds))
            elif kind == "int":
                parts.append(int(self.indices((), extent, **odds)))
            elif kind == "slice":
                ends = [self.pick([None, None, self.integer(-5, 5)]) for _ in range(2)]
                parts.append(slice(*ends, self.pick([None, 1, 2, -1, -2])))
            elif kind == "mask":
                parts.append(self.values(shape[axis : axis + self.integer(1, 2)], bool))
                axis += parts[-1].ndim - 1
            elif kind == "..." and not any(part is ... for part in parts):
                parts.append(...)
                rest = shape[self.integer(axis, len(shape)) :]
                return (*parts, *(self.indices(batch, n, **odds) for n in rest))
            else:
                parts.append(self.chance(0.8) if kind == "flag" and flags else None)
                continue
            axis += 1
        return tuple(parts)

    def windows(self, vector_last=False, batching=True):
        """Valid StableHLO scatter dimension numbers, with shapes and indices that fit them."""
        shape = self.shape(0, 4)
        roles = [self.pick(["window", "window", "inserted", "inserted", "batching"]) for _ in shape]
        roles = [role if batching or role != "batching" else "window" for role in roles]
        axes = {role: [a for a, r in enumerate(roles) if r == role] for role in ROLES}
        sizes = [
            self.integer(min(n, 1), n) if role == "window" else 1
            for n, role in zip(shape, roles, strict=True)
        ]
        free = self.shuffled(axes["window"] + axes["inserted"])
        mapped = free[: self.integer(min(len(free), 1) - self.chance(0.1), len(free))]
        steps = self.shuffled(axes["batching"] + [None] * self.integer(0, 2))
        batch = [self.extent() if axis is None else shape[axis] for axis in steps]

        dtype = self.pick(["i8", "i4", "i1", "u2"])
        extents = [shape[axis] for axis in mapped]
        indices = self.indices((*batch, len(mapped)), extents, dtype, negative=0.1, outside=0.3)
        vector_dim = len(batch)
        if not vector_last and len(mapped) == 1 and self.chance(0.3):
            indices = indices[..., 0]
        elif not vector_last:
            vector_dim = self.integer(0, len(batch))
            indices = np.moveaxis(indices, -1, vector_dim)

        rank = len(batch) + len(axes["window"])
        window_dims = sorted(self.shuffled(range(rank))[: len(axes["window"])])
        updates_shape = list(batch)
        for dim, axis in zip(window_dims, axes["window"], strict=True):
            updates_shape.insert(dim, sizes[axis])
        partners = [steps.index(axis) for axis in axes["batching"]]
        dims = {
            "update_window_dims": window_dims,
            "inserted_window_dims": axes["inserted"],
            "scatter_dims_to_operand_dims": mapped,
            "input_batching_dims": axes["batching"],
            "scatter_indices_batching_dims": [p + (p >= vector_dim) for p in partners],
            "index_vector_dim": vector_dim,
        }
        return Windows(shape, indices, tuple(updates_shape), sizes, dims)

    def spoiled_list(self, axes):
        """`axes` with an entry added, dropped or changed, or in reverse."""
        axes = list(axes)
        kind = self.integer(0, 3) if axes else 0
        if kind == 0:
            return [*axes, self.integer(0, 3)]
        if kind == 1:
            return axes[1:]
        return axes[::-1] if kind == 2 else [axes[0] + self.pick([-1, 1]), *axes[1:]]

    def spoiled_windows(self, case, probability=0.3):
        """`case`, or now and then one that is likely to break a constraint."""
        if not self.chance(probability):
            return case
        name = self.pick([*list(case.dims)[:-1], "extents"])
        if name == "extents":
            updates_shape = self.spoiled(case.updates_shape, 1)
            return case._replace(updates_shape=updates_shape, sizes=self.spoiled(case.sizes, 1))
        return case._replace(dims={**case.dims, name: self.spoiled_list(case.dims[name])})


ROLES = ("window", "inserted", "batching")


class Windows(NamedTuple):
    shape: tuple
    indices: np.ndarray
    updates_shape: tuple
    sizes: list
    dims: dict


GATHER_NAMES = {
    "update_window_dims": "offset_dims",
    "inserted_window_dims": "collapsed_slice_dims",
    "scatter_dims_to_operand_dims": "start_index_map",
    "input_batching_dims": "operand_batching_dims",
    "scatter_indices_batching_dims": "start_indices_batching_dims",
    "index_vector_dim": "index_vector_dim",
}


def gather_dims(scatter_dims):
    return {GATHER_NAMES[name]: value for name, value in scatter_dims.items()}


def selected_shape(shape, key):
    """The shape of `x[key]` whatever the index values are, or () if the key does not fit."""
    padded, axis, parts = list(shape), 0, []
    named = sum(_axes_named(part) for part in key)
    for part in key:
        if np.asarray(part).dtype.kind in "iu":
            padded[axis] = max(padded[axis], 1)
            parts.append(part * 0)
        else:
            parts.append(part)
        axis += len(shape) - named if part is ... else _axes_named(part)
    try:
        return np.empty(padded)[tuple(parts)].shape
    except IndexError:
        return ()


def _axes_named(part):
    if part is None or part is ...:
        return 0
    return np.ndim(part) if np.asarray(part).dtype == bool else 1


def _without_signed_zeros(array):
    return np.asarray(array + np.zeros((), array.dtype))


class Comparison:
    """Checks that two functions give the same bits, and refuse the same arguments.

    The sign of a zero is left out for complex results, and for floats unless `signed_zeros`.
    """

    def __init__(self, ours, theirs, refusals=Exception, signed_zeros=True):
        self.ours, self.theirs = ours, theirs
        self.refusals, self.signed_zeros = refusals, signed_zeros
        self.accepted = self.refused = 0

    def check(self, *args, **kwargs):
        context = f"arguments: {args!r} {kwargs!r}"
        try:
            expected = self.theirs(*copy.deepcopy(args), **kwargs)
        except self.refusals as error:
            self._check_refusal(args, kwargs, f"the original raised {error!r}\n{context}")
            return
        try:
            result = self.ours(*args, **kwargs)
        except Exception as error:
            raise AssertionError(f"the original gave {expected!r}\n{context}") from error
        result, expected = np.asarray(result), np.asarray(expected)
        if expected.dtype in COMPLEX or (expected.dtype in FLOATS and not self.signed_zeros):
            result, expected = _without_signed_zeros(result), _without_signed_zeros(expected)
        try:
            assert_same_bits(result, expected)
        except AssertionError as error:
            raise AssertionError(f"we gave {result!r}, not {expected!r}\n{context}") from error
        self.accepted += 1

    def _check_refusal(self, args, kwargs, context):
        try:
            result = self.ours(*args, **kwargs)
        except (IndexError, TypeError, ValueError):
            self.refused += 1
        else:
            raise AssertionError(f"we gave {result!r}, but {context}")

    def assert_saw_both_outcomes(self):
        assert self.refused > 0
        assert self.accepted > self.refused / 2
