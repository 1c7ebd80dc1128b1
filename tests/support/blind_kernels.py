"""Five scatter kernels, each with one fault of the kind made in porting to an accelerator.

A model wrote them from `check_kernel`'s interface alone, without sight of how it diagnoses.
"""

import math

import numpy as np

TILE = 16  # Index tuples staged at a time.
VECTOR_BYTES = 128  # Width of a vector register.

INDEX_TYPES = {"int32", "int64"}
ASCEND_TYPES = {"float16", "float32", "int32", "int8", "uint8"}
TORCH_TYPES = ASCEND_TYPES | {
    "bool",
    "int16",
    "int64",
    "bfloat16",
    "float64",
    "complex64",
    "complex128",
}
ALL_TYPES = TORCH_TYPES | {"uint16", "uint32", "uint64"}


def _require(condition, message):
    """Refuse the call unless the condition holds."""
    if not condition:
        raise ValueError(message)


def _check_types(x, indices, updates, data_types, index_types=INDEX_TYPES):
    """Refuse unsupported or unequal dtypes."""
    _require(x.dtype.name in data_types, f"unsupported data type {x.dtype}")
    _require(indices.dtype.name in index_types, f"unsupported index type {indices.dtype}")
    _require(updates.dtype == x.dtype, "x and updates differ in type")


def _strides(shape):
    """Return row-major strides, in elements."""
    return [math.prod(shape[d + 1 :]) for d in range(len(shape))]


def _stage_nd(x, indices, updates, ones_as_scalar=False):
    """Check ND-form shapes; return a flat copy of x, the index tuples and the update rows."""
    _require(x.ndim >= 1 and indices.ndim >= 1, "x and indices need rank 1 or more")
    depth = indices.shape[-1]
    _require(depth <= x.ndim, "index tuples are longer than the rank of x")
    expected = indices.shape[:-1] + x.shape[depth:]
    scalar = ones_as_scalar and not expected and updates.size == 1
    _require(scalar or updates.shape == expected, f"updates must have shape {expected}")
    count, width = math.prod(indices.shape[:-1]), math.prod(x.shape[depth:])
    return x.flatten(), indices.reshape(count, depth), updates.reshape(count, width)


def _stage_ascend(x, indices, updates):
    """Validate TensorScatterSub; return a flat copy of x, int64 offsets and the update rows."""
    _check_types(x, indices, updates, ASCEND_TYPES)
    y, tuples, rows = _stage_nd(x, indices, updates, ones_as_scalar=True)
    depth = tuples.shape[1]
    _require(x.ndim <= 8, "x has rank above 8")
    _require(depth > 0, "index tuples are empty")
    strides = np.array(_strides(x.shape)[:depth], np.int64)
    return y, (tuples.astype(np.int64) * strides).sum(axis=1), rows


@np.errstate(all="ignore")
def sub_branchless(x, indices, updates):
    """TensorScatterSub with each tile's addresses made safe by vector min and max."""
    y, offsets, rows = _stage_ascend(x, indices, updates)
    if y.size == 0:
        return y.reshape(x.shape)
    width = rows.shape[1]
    for base in range(0, len(offsets), TILE):
        starts = np.minimum(np.maximum(offsets[base : base + TILE], 0), y.size - width)
        for start, row in zip(starts.tolist(), rows[base : base + TILE], strict=True):
            y[start : start + width] -= row
    return y.reshape(x.shape)


@np.errstate(all="ignore")
def sub_full_vectors(x, indices, updates):
    """TensorScatterSub that moves long slices in whole vectors, with no masked tail."""
    y, offsets, rows = _stage_ascend(x, indices, updates)
    if y.size == 0:
        return y.reshape(x.shape)
    width = rows.shape[1]
    lanes = min(VECTOR_BYTES // y.itemsize, width)
    columns = [min(column, width - lanes) for column in range(0, width, lanes)]
    for start, row in zip(offsets.tolist(), rows, strict=True):
        if 0 <= start <= y.size - width:
            for column in columns:
                y[start + column : start + column + lanes] -= row[column : column + lanes]
    return y.reshape(x.shape)


def update_by_descriptors(x, indices, updates):
    """tensor_scatter_nd_update as a validated list of block copies."""
    _check_types(x, indices, updates, ALL_TYPES)
    _require(indices.ndim >= 2, "indices need rank 2 or more")
    y, tuples, rows = _stage_nd(x, indices, updates)
    depth, width = tuples.shape[1], rows.shape[1]
    _require(1 <= depth <= 7, "index tuples must have 1 to 7 components")
    _require(y.size > 0 or len(tuples) == 0, "indices given for an empty tensor")
    strides = _strides(x.shape)[:depth]
    descriptors = []
    for position, index in enumerate(tuples.tolist()):
        start = sum(i * stride for i, stride in zip(index, strides, strict=True))
        if start < 0 or start + width > y.size:
            raise IndexError(f"indices[{position}] = {index} does not index into {list(x.shape)}")
        descriptors.append(start)
    for start, row in zip(descriptors, rows, strict=True):
        y[start : start + width] = row
    return y.reshape(x.shape)


@np.errstate(all="ignore")
def scatter_add_staged(x, indices, updates, dim=0):
    """torch.scatter_add with indices staged through an on-chip buffer."""
    _check_types(x, indices, updates, TORCH_TYPES)
    shape = x.shape
    x, indices, updates = np.atleast_1d(x, indices, updates)
    _require(-x.ndim <= dim < x.ndim, "dim is out of range")
    dim %= x.ndim
    if indices.size == 0:
        return x.copy().reshape(shape)
    _require(x.ndim == indices.ndim == updates.ndim, "ranks differ")
    for d, extent in enumerate(indices.shape):
        _require(extent <= updates.shape[d], "indices are larger than updates")
        _require(d == dim or extent <= x.shape[d], "indices are larger than x")

    wide = np.float32 if x.dtype.name in ("float16", "bfloat16") else x.dtype
    y = x.astype(wide, order="C")
    values = updates[tuple(map(slice, indices.shape))].astype(wide).ravel()
    flat = indices.ravel()
    buffer = np.empty(TILE, np.int32)
    for base in range(0, flat.size, TILE):
        count = min(TILE, flat.size - base)
        buffer[:count] = flat[base : base + count]
        for position, index in enumerate(buffer[:count].tolist(), base):
            if not 0 <= index < x.shape[dim]:
                raise IndexError(
                    f"index {index} is out of bounds for dimension {dim} with size {x.shape[dim]}"
                )
            target = list(np.unravel_index(position, indices.shape))
            target[dim] = index
            y[tuple(target)] += values[position]
    return y.astype(x.dtype).reshape(shape)


@np.errstate(all="ignore")
def scatter_nd_double_buffered(x, indices, updates, reduction="add"):
    """ScatterND add that loads the next tile's rows while the current tile is summed."""
    _require(reduction == "add", "only reduction='add' is implemented")
    _check_types(x, indices, updates, ALL_TYPES, {"int64"})
    y, tuples, rows = _stage_nd(x, indices, updates)
    depth, width = tuples.shape[1], rows.shape[1]
    extents = np.array(x.shape[:depth], np.int64)
    tuples = np.where(tuples < 0, tuples + extents, tuples)
    if ((tuples < 0) | (tuples >= extents)).any():
        raise IndexError(f"an index is out of range for shape {list(x.shape)}")
    starts = (tuples * np.array(_strides(x.shape)[:depth], np.int64)).sum(axis=1).tolist()

    def load(base):
        """Copy in each distinct row that a tile addresses."""
        return {start: y[start : start + width].copy() for start in starts[base : base + TILE]}

    current = load(0)
    for base in range(0, len(starts), TILE):
        upcoming = load(base + TILE)
        for start, row in zip(starts[base : base + TILE], rows[base : base + TILE], strict=True):
            current[start] += row
        for start, total in current.items():
            y[start : start + width] = total
        current = upcoming
    return y.reshape(x.shape)


KERNELS = [
    (
        sub_branchless,
        "ascend.tensor_scatter_sub",
        {},
        "clamped instead of dropped: an out-of-range flat offset moves to the first or last slice",
    ),
    (
        update_by_descriptors,
        "tensorflow.tensor_scatter_nd_update",
        {},
        "bounds tested on the flat offset: a bad component passes if the offset lies inside x",
    ),
    (
        scatter_add_staged,
        "torch.scatter_add",
        {"dim": 0},
        "an index cut to 32 bits: indices pass through an int32 buffer before the range check",
    ),
    (
        scatter_nd_double_buffered,
        "onnx.scatter_nd",
        {"reduction": "add"},
        "a lost update: a row shared by neighbouring tiles of 16 is loaded before it is stored",
    ),
    (
        sub_full_vectors,
        "ascend.tensor_scatter_sub",
        {},
        (
            "an overlapping tail: in a slice longer than 128 bytes and not a multiple of that, the "
            "last vector is moved back to fit, so the elements it overlaps are subtracted twice"
        ),
    ),
]
