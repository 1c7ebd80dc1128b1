"""The tenferro dialect's windows against a loop written from its documentation."""

import numpy as np
import pytest

from strew.dialects import tenferro
from support import assert_same_bits
from support.differential import Draw, gather_dims


def pairs(case):
    """Yield each position in the updates with its place in the operand, in tenferro's order."""
    dims, indices = case.dims, case.indices
    vector_dim, window_dims = dims["index_vector_dim"], dims["update_window_dims"]
    vectors = (
        indices[..., None] if vector_dim == indices.ndim else np.moveaxis(indices, vector_dim, -1)
    )
    spanned = [axis for axis in range(len(case.shape)) if axis not in dims["inserted_window_dims"]]
    step_dims = [dim for dim in range(len(case.updates_shape)) if dim not in window_dims]
    for reversed_step in np.ndindex(vectors.shape[:-1][::-1]):
        step, start = reversed_step[::-1], np.zeros(len(case.shape), int)
        for axis, index in zip(dims["scatter_dims_to_operand_dims"], vectors[step], strict=True):
            start[axis] = np.clip(index, 0, case.shape[axis] - case.sizes[axis])
        for offset in np.ndindex(*(case.sizes[axis] for axis in spanned)):
            position, place = np.zeros(len(case.updates_shape), int), start.copy()
            position[step_dims], position[window_dims] = step, offset
            place[spanned] += np.array(offset, int)
            yield tuple(position), tuple(place)


def draw_case(draw):
    """Windows with unsorted lists, and indices of any of tenferro's four types."""
    case = draw.windows(batching=False)
    dims = {name: value for name, value in case.dims.items() if "batching" not in name}
    dims["inserted_window_dims"] = draw.shuffled(dims["inserted_window_dims"])
    before = dims["update_window_dims"]
    after = dims["update_window_dims"] = draw.shuffled(before)
    updates_shape = np.array(case.updates_shape, int)
    updates_shape[after] = updates_shape[before]
    indices = case.indices.astype(draw.pick(["i4", "i8", "f4", "f8"]))
    return case._replace(dims=dims, indices=indices, updates_shape=tuple(updates_shape))


def test_scatter_and_gather_follow_the_documented_loop():
    draw = Draw("tenferro")
    for _ in range(400):
        case, dtype = draw_case(draw), draw.pick(["f4", "f4", "f8", "i4", "i8", "c8"])
        x, updates = draw.values(case.shape, dtype), draw.values(case.updates_shape, dtype)
        read_dims = {**gather_dims(case.dims), "slice_sizes": case.sizes}
        if any(case.shape[axis] == 0 for axis in case.dims["inserted_window_dims"]):
            with pytest.raises(ValueError, match="which is empty"):
                tenferro.scatter(x, case.indices, updates, **case.dims)
            continue
        sums, read = x.copy(), np.empty_like(updates)
        with np.errstate(over="ignore"):
            for position, place in pairs(case):
                sums[place] += updates[position]
                read[position] = x[place]
        assert_same_bits(tenferro.scatter(x, case.indices, updates, **case.dims), sums)
        assert_same_bits(tenferro.gather(x, case.indices, **read_dims), read)


@pytest.mark.parametrize("index", [0.5, np.nan, np.inf, 2.0**24 + 2])
def test_a_float_index_must_be_a_small_whole_number(index):
    dims = {"collapsed_slice_dims": [0], "start_index_map": [0], "index_vector_dim": 1}
    with pytest.raises(IndexError, match="whole number"):
        tenferro.gather(np.zeros(3), np.float32([index]), offset_dims=[], slice_sizes=[1], **dims)
