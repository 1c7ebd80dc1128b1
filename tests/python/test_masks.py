"""Boolean masks in keys: with no index, with one flat index, and as coordinates."""

import functools
import itertools

import numpy as np
import pytest

import strew
from strew._internals import available_isas, tuned
from support import FLOATS, INTEGERS, assert_same_bits, random_values
from support.strategies import laid_out

LAYOUTS = ["row_major", "column_major", "sliced", "reversed", "unaligned"]
DENSITIES = [0, 0.001, 0.03, 0.5, 0.97, 1]
SIZED = [np.uint8, np.uint16, np.uint32, np.uint64, np.complex128]

same_bytes = functools.partial(assert_same_bits, any_nan=False)


def random_bytes(rng, shape, dtype):
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return rng.integers(0, 256, count, np.uint8).view(dtype).reshape(shape)


def patchy_mask(rng, shape):
    """Return a mask whose density changes every few thousand entries."""
    count = int(np.prod(shape))
    densities = np.repeat(rng.choice(DENSITIES, count // 2500 + 1), 2500)[:count]
    return (rng.random(count) < densities).reshape(shape)


def with_odd_bytes(rng, mask):
    """Return the same mask, with any byte but 0 for true."""
    return (mask * rng.integers(1, 256, mask.shape, np.uint8)).view(bool)


def assigned(x, key, values):
    result = x.copy()
    result[key] = values
    return result


def as_coordinates(key):
    parts = key if isinstance(key, tuple) else (key,)
    is_mask = [getattr(part, "dtype", None) == np.dtype(bool) for part in parts]
    pieces = (np.nonzero(p) if mask else [p] for p, mask in zip(parts, is_mask, strict=True))
    return tuple(itertools.chain.from_iterable(pieces))


def fenced(array):
    """Return a copy of `array` between guard bytes, and a function that checks those."""
    memory = np.full(array.nbytes + 512, 0xA5, np.uint8)
    copy = memory[256:-256].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy, lambda: (memory[:256] == 0xA5).all() and (memory[-256:] == 0xA5).all()


def check_moves(rng, x, mask):
    given = with_odd_bytes(rng, mask)
    out, is_intact = fenced(np.zeros_like(x[mask]))
    same_bytes(strew.at(x)[given].get(out=out), x[mask])
    assert is_intact()
    for shape in (out.shape, out.shape[1:], ()):
        values = random_bytes(rng, shape, x.dtype)
        expected = assigned(x, mask, values)
        same_bytes(strew.at(x)[given].set(values), expected)
        target, is_intact = fenced(x)
        strew.at(target)[given].set(values, out=target)
        same_bytes(target, expected)
        assert is_intact()


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("isa", available_isas())
@pytest.mark.parametrize("dtype", SIZED)
def test_elements_move_without_an_index(rng, dtype, isa, threads):
    with tuned(isa=isa, threads=threads, eager_threads=True, count=True) as counted:
        for shape in [(1,), (63,), (1024,), (1025,), (3, 7, 101), (32, 1024), (211, 197)]:
            x = random_bytes(rng, shape, dtype)
            check_moves(rng, x, patchy_mask(rng, shape))
        for density in DENSITIES:
            check_moves(rng, x, rng.random(x.shape) < density)
    assert counted.steps_resolved == 0
    assert counted.vector_elements > 0


@pytest.mark.parametrize("isa", available_isas())
@pytest.mark.parametrize("dtype", SIZED)
def test_every_pattern_of_eight_entries(rng, dtype, isa):
    mask = np.unpackbits(np.tile(rng.permutation(256).astype(np.uint8), 2)).view(bool)
    with tuned(isa=isa):
        check_moves(rng, random_bytes(rng, mask.shape, dtype), mask)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("width", [2, 3, 4, 5, 8, 12, 16, 17, 32, 33, 64, 65, 256, 257, 1000])
def test_rows_of_any_width(rng, width, threads):
    for leading in [(5003,), (61, 83)]:
        x = random_bytes(rng, (*leading, width), np.uint8)
        with tuned(threads=threads, eager_threads=True, count=True) as counted:
            check_moves(rng, x, patchy_mask(rng, leading))
        assert counted.steps_resolved == 0 or width > 256


def random_key(rng, shape):
    """Return a key with a mask on some axes, and maybe other parts around it."""
    first = rng.integers(len(shape)) if rng.random() < 0.5 else 0
    end = rng.integers(first, len(shape)) + 1
    mask = rng.random(shape[first:end]) < rng.choice(DENSITIES[2:])

    def other(extent):
        one_true = np.arange(extent) == rng.integers(extent)
        indices = rng.integers(-extent, extent, mask.sum())
        choices = [slice(None), slice(None), slice(None, None, -2), extent - 1, indices, one_true]
        return choices[rng.integers(len(choices))]

    before = [...] if end == len(shape) and rng.random() < 0.3 else map(other, shape[:first])
    after = [*map(other, shape[end : rng.integers(end, len(shape) + 1)])]
    extra = [[], [], [], [None], [True]][rng.integers(5)]
    return (*before, laid_out(mask, rng.choice(LAYOUTS)), *extra, *after)


@pytest.mark.parametrize("isa", available_isas())
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_mask_means_its_coordinates(threads, isa):
    for seed in range(300):
        rng = np.random.default_rng([seed, threads])

        def pick(choices, rng=rng):
            return choices[rng.integers(len(choices))]

        def lay_out(array):
            return laid_out(array, pick(["row_major"] * 3 + LAYOUTS))

        shape = tuple(
            rng.permutation([pick([1, 2, 3]), 5, 37, pick([4, 30])])[: pick([1, 2, 3, 4])]
        )
        dtype = pick(FLOATS + INTEGERS[:4])
        x, key = lay_out(random_values(rng, shape, dtype)), random_key(rng, shape)
        selected = x[key]
        update_shape = pick([selected.shape, selected.shape, selected.shape[1:], ()])
        updates = lay_out(random_values(rng, update_shape, dtype))
        op = pick(["set", "set", "add", "mul", "max", "mean"])
        options = pick([{}, {}, {"include_self": False}, {"nan": "skip"}])
        if dtype in FLOATS:
            updates[rng.random(update_shape) < 0.1] = np.nan
        by_coordinates = getattr(strew.at(x)[as_coordinates(key)], op)
        expected = by_coordinates(updates, backend="reference", **options)

        update = getattr(strew.at(x)[key], op)
        with tuned(isa=isa, threads=threads, eager_threads=True):
            for backend in (None, "reference"):
                same_bytes(strew.at(x)[key].get(backend=backend), selected)
                assert_same_bits(update(updates, backend=backend, **options), expected)
            same_bytes(strew.at(x)[key].get(out=lay_out(np.zeros_like(selected))), selected)
            assert_same_bits(update(updates, out=lay_out(np.zeros_like(x)), **options), expected)
            assert_same_bits(update(updates, out=x, **options), expected)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_fill_follows_the_order_of_memory(rng, order):
    x = random_bytes(rng, (9, 20, 31, 2), np.uint16).transpose(*order, 3)
    alike = (rng.random((9, 20, 31)) < 0.5).transpose(order)
    for mask in (alike, alike.copy()):
        expected = assigned(x, mask, 7)
        with tuned(threads=3, eager_threads=True, count=True) as counted:
            same_bytes(strew.at(x)[mask].set(7), expected)
            target = x.copy("K")
            same_bytes(strew.at(target)[mask].set(7, out=target), expected)
        assert counted.steps_resolved == 0


@pytest.mark.parametrize("op", ["set", "add", "mean"])
def test_the_gaps_in_a_view_keep_their_values(rng, op):
    whole = random_values(rng, (90, 70), np.float32)
    view, mask = np.s_[::-2, 3:60:3], rng.random((45, 19)) < 0.5
    expected = whole.copy()
    expected[view] = getattr(strew.at(whole[view].copy())[mask.nonzero()], op)(2)
    target = whole[view]
    getattr(strew.at(target)[mask], op)(2, out=target)
    same_bytes(whole, expected)


def test_broadcast_masks_and_arrays_are_read_where_they_lie(rng):
    x = random_values(rng, (70, 50), np.float32)
    for part in (np.s_[:1], np.s_[:, :1], np.s_[:1, :1]):
        mask = rng.random(x.shape) < 0.7
        repeated_mask, repeated_x = (np.broadcast_to(a[part], x.shape) for a in (mask, x))
        same_bytes(strew.at(x)[repeated_mask].get(), x[repeated_mask])
        same_bytes(strew.at(repeated_x)[mask].get(), repeated_x[mask])
        same_bytes(strew.at(repeated_x)[mask].set(1), assigned(repeated_x, mask, 1))


@pytest.mark.parametrize("threads", [1, 3])
def test_overlapping_arguments_are_read_as_they_were(rng, threads):
    mask = rng.random(9000) < 0.6
    old = random_values(rng, 9100, np.int32)
    count = mask.sum()
    with tuned(threads=threads, eager_threads=True):
        for values in (np.s_[:count], np.s_[4000:4001]):
            x = old[:9000].copy()
            strew.at(x)[mask].set(x[values], out=x)
            same_bytes(x, assigned(old[:9000], mask, old[values]))
        x = old.copy()
        same_bytes(strew.at(x[:9000])[mask].get(out=x[100 : 100 + count]), old[:9000][mask])
        x = old.copy()
        same_bytes(strew.at(x[:9000])[mask].set(7, out=x[100:]), assigned(old[:9000], mask, 7))
        for values in (False, np.zeros(count, bool)):
            flags = mask.copy()
            strew.at(flags)[flags[::-1]].set(values, out=flags)
            same_bytes(flags, mask & ~mask[::-1])


def error_of(function):
    with pytest.raises((IndexError, TypeError, ValueError)) as caught:
        function()
    return caught.type, str(caught.value)


@pytest.mark.parametrize("layout", ["row_major", "sliced"])
def test_a_refusal_is_that_of_the_coordinates_and_writes_nothing(rng, layout):
    old = random_values(rng, (40, 50, 2), np.float32)
    x, mask = laid_out(old, layout), rng.random((40, 50)) < 0.5
    count = mask.sum()
    calls = [
        lambda *key: strew.at(x)[key].set(np.ones((count + 1, 2), np.float32), out=x),
        lambda *key: strew.at(x)[key].set(np.ones((count - 1, 2), np.float32), out=x),
        lambda *key: strew.at(x)[key].set(1, out=x[1:]),
        lambda *key: strew.at(x)[key].xor(1, out=x),
        lambda *key: strew.at(x)[key].sub(1, include_self=False, out=x),
        lambda *key: strew.at(x)[key].get(out=np.empty((count - 1, 2), np.float32)),
        lambda *key: strew.at(x)[(*key, 2)].get(),
        lambda *key: strew.at(x)[(*key, 2)].set(1),
        lambda *key: strew.at(x)[(*key, np.arange(count))].set(1, out=x),
        lambda *key: strew.at(x)[(*key, [0, 1])].set(1, out=x),
        lambda *key: strew.at(x)[(..., *key, slice(None), ...)].set(1, out=x),
    ]
    for call in calls:
        by_mask = error_of(functools.partial(call, mask))
        assert by_mask == error_of(functools.partial(call, *mask.nonzero()))
        same_bytes(x, old)


def test_a_mask_that_does_not_fit_is_refused():
    x, mask = np.zeros((4, 5)), np.ones((4, 4), bool)
    with pytest.raises(IndexError, match=r"shape \(4, 4\), but x has \(4, 5\) from axis 0"):
        strew.at(x)[mask].set(1.0)
    with pytest.raises(IndexError, match="indexes 3 axes, but x has only 2"):
        strew.at(x)[:, mask].get()


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)])
def test_empty_arrays(shape):
    x = np.zeros(shape)
    for mask in (np.ones(shape, bool), np.ones(shape[:1], bool)):
        same_bytes(strew.at(x)[mask].get(), x[mask])
        same_bytes(strew.at(x)[mask].add(1.0), x)


def test_explain_and_verify_see_the_coordinates(rng):
    x, mask = random_values(rng, (30, 40), np.float32), rng.random((30, 40)) < 0.5
    old = x.copy()
    found = strew.explain(strew.at(x)[mask].set, 1.0, out=x)
    assert (found.steps, found.index_depth) == (mask.sum(), 2)
    same_bytes(x, old)
    assert strew.verify(assigned(x, mask, 1), strew.at(x)[mask].set, 1.0)
    assert not strew.verify(assigned(x, ~mask, 1), strew.at(x)[mask].set, 1.0)


def test_a_dialect_keeps_its_rules(rng):
    x, mask = random_values(rng, (60, 70), np.float16), rng.random((60, 70)) < 0.5
    x[::3] = np.nan
    for name, layout in itertools.product(["add", "fmax"], ["row_major", "sliced"]):
        ours, theirs = laid_out(x, layout), x.copy()
        getattr(strew.dialects.numpy, name).at(ours, mask, np.float16(0.3))
        getattr(np, name).at(theirs, mask, np.float16(0.3))
        assert_same_bits(ours, theirs)
