"""Policies, windows, caches, accumulators and NaN rules, against the plain Python oracle."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

import strew
from strew._internals import tuned
from support import FLOATS, INTEGERS, assert_same_bits, oracle, random_values
from support.strategies import engines, generators, laid_out, layouts

policies = st.fixed_dictionaries(
    {
        "negative": st.sampled_from(["from_end", "drop", "out_of_range"]),
        "bounds": st.sampled_from(["error", "drop", "clamp", "crop", "periodic"]),
    }
)
FILL = 7


@st.composite
def reductions(draw):
    dtype = draw(st.sampled_from(FLOATS) | st.sampled_from(INTEGERS))
    ops = ["mean", "add", "min", "max", "set", "sub", "mul"]
    ops += ["div"] if dtype in FLOATS else ["and", "or", "xor"]
    op = draw(st.sampled_from(ops))
    wider = [np.float32 if dtype.itemsize == 2 else np.float64] * (dtype in FLOATS)
    return dtype, {
        "op": op,
        "accumulator": draw(st.sampled_from(["auto", "element", *wider])),
        "include_self": op in ("sub", "div") or draw(st.booleans()),
        "nan": draw(st.sampled_from(["propagate", "skip"])),
    }


def odd_values(rng, shape, dtype):
    values = random_values(rng, shape, dtype)
    if dtype in FLOATS:
        odd = rng.random(shape) < rng.choice([0, 0.1, 0.7])
        values[odd] = rng.choice([np.nan, 0.0, -0.0, np.inf, -np.inf], odd.sum())
    return values


def odd_starts(rng, shape):
    starts = rng.integers(*[(0, 2), (-3, 4), (-9, 9)][rng.integers(3)], shape)
    limits = np.iinfo(np.int64)
    starts[rng.random(shape) < 0.03] = rng.choice([limits.min, limits.max, 2**32 + 1])
    return starts


OUTCOMES = Counter()


@pytest.fixture
def _both_outcomes():
    """Fail a test whose drawn calls were mostly refused, or never."""
    OUTCOMES.clear()
    yield
    assert OUTCOMES["compared"] > OUTCOMES["refused"] > 0, OUTCOMES


def check(x, updates, places, scatter, gather, **reduction):
    """`places()` pairs each position in `updates` with the element it reaches, in order."""
    try:
        pairs = list(places())
    except IndexError:
        OUTCOMES["refused"] += 1
        before = x.copy()
        for call in (scatter, gather):
            with pytest.raises(IndexError):
                call()
        assert_same_bits(x, before, any_nan=False)
        return
    OUTCOMES["compared"] += 1
    read = np.full(updates.shape, FILL, x.dtype)
    for position, element in pairs:
        if element is not None:
            read[position] = x[element]
    assert_same_bits(gather(), read, any_nan=False)
    expected = oracle.fold(x, [(element, updates[at]) for at, element in pairs], **reduction)
    assert_same_bits(scatter(), expected)


@pytest.mark.usefixtures("_both_outcomes")
@settings(max_examples=500)
@given(st.data(), generators, array_shapes(max_dims=3, max_side=5), reductions(), policies, engines)
def test_windows(data, rng, shape, typed_reduction, policy, engine):
    dtype, reduction = typed_reduction
    rank, steps = len(shape), rng.integers(12)
    indexed = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
    window = [int(rng.choice([1, extent, rng.integers(1, extent + 1)])) for extent in shape]
    inserted = [axis for axis in range(rank) if window[axis] == 1 and rng.random() < 0.5]
    kept = [axis for axis in range(rank) if axis not in inserted]
    step_axis = int(rng.integers(len(kept) + 1))

    def position(step, offset):
        coordinates = [offset[axis] for axis in kept]
        return (*coordinates[:step_axis], step, *coordinates[step_axis:])

    x = laid_out(odd_values(rng, shape, dtype), data.draw(layouts))
    updates = laid_out(odd_values(rng, position(steps, window), dtype), data.draw(layouts))
    starts = odd_starts(rng, (steps, len(indexed)))
    vector_dim = int(rng.integers(2))
    indices = starts if vector_dim == 1 else starts.T
    window_dims = [axis for axis in range(len(kept) + 1) if axis != step_axis]
    dims = (window_dims, inserted, indexed, vector_dim)

    def places():
        for step, start in enumerate(starts.tolist()):
            components = zip(indexed, start, strict=True)
            for offset, element in oracle.place(components, window, shape, **policy):
                yield position(step, offset), element

    def scatter():
        out = data.draw(st.sampled_from([x, None]))
        return strew.scatter_windows(
            x, indices, updates, dims=strew.ScatterDims(*dims), out=out, **reduction, **policy
        )

    def gather():
        return strew.gather_windows(
            x, indices, strew.GatherDims(*dims), window, fill_value=FILL, **policy
        )

    with tuned(**engine, scratch_limit=data.draw(st.sampled_from([None, 1 << 16]))):
        check(x, updates, places, scatter, gather, **reduction)


@pytest.mark.usefixtures("_both_outcomes")
@settings(max_examples=300)
@given(generators, st.sampled_from([1, 3, 20]), reductions(), policies, engines)
def test_rows(rng, width, typed_reduction, policy, engine):
    dtype, reduction = typed_reduction
    x, updates = odd_values(rng, (4, width), dtype), odd_values(rng, (20, width), dtype)
    index = odd_starts(rng, 20)

    def places():
        for step, row in enumerate(index.tolist()):
            for offset, element in oracle.place({0: row}, (1, width), x.shape, **policy):
                yield (step, offset[1]), element

    with tuned(**engine):
        check(
            x,
            updates,
            places,
            lambda: strew.scatter(x, index, updates, out=x, **reduction, **policy),
            lambda: strew.gather(x, index, fill_value=FILL, **policy),
            **reduction,
        )


@pytest.mark.usefixtures("_both_outcomes")
@settings(max_examples=200)
@given(generators, array_shapes(min_dims=2, max_dims=4), st.integers(0, 2), policies, engines)
def test_caches(rng, shape, starts_rank, policy, engine):
    axis = int(rng.integers(1, len(shape)))
    window = [1, *shape[1:]]
    window[axis] = int(rng.integers(1, shape[axis] + 1))
    count = [shape[0], rng.integers(shape[0] + 1), rng.integers(7)][starts_rank]
    entries = rng.integers(shape[0], size=count) if starts_rank == 2 else np.arange(count)
    offsets = odd_starts(rng, count) if starts_rank else np.repeat(odd_starts(rng, 1), count)
    starts = [offsets, np.stack([entries, offsets], 1)][starts_rank - 1]
    starts = starts if starts_rank else int(offsets[0])
    cache = random_values(rng, shape, np.int16)
    updates = random_values(rng, (count, *window[1:]), np.int16)

    def places():
        for step, (entry, start) in enumerate(zip(entries, offsets.tolist(), strict=True)):
            for offset, element in oracle.place({axis: start}, window, shape, **policy):
                yield (step, *offset[1:]), element and (entry, *element[1:])

    with tuned(**engine):
        check(
            cache,
            updates,
            places,
            lambda: strew.update_cache(cache, starts, updates, axis=axis, **policy),
            lambda: strew.read_cache(
                cache, starts, window[axis], axis=axis - len(shape), fill_value=FILL, **policy
            ),
            op="set",
        )


def test_batching_dims_pair_axes_of_x_with_axes_of_the_indices():
    x = np.int32([[1, 2, 3], [4, 5, 6]])
    indices = [[2, 0], [2, 1]]  # Column b belongs to row b of x.
    dims = ([], [1], [1], 2, [0], [1])
    result = strew.scatter_windows(
        x, indices, [[10, 20], [30, 40]], "add", strew.ScatterDims(*dims)
    )
    assert result.tolist() == [[1, 2, 43], [24, 45, 6]]
    assert strew.gather_windows(x, indices, strew.GatherDims(*dims), [1, 1]).tolist() == [
        [3, 4],
        [3, 5],
    ]
