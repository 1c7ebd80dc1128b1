"""A long call without the number of segments guesses it, and must recover from a wrong guess."""

import numpy as np
import pytest

import strew
from strew.dialects import numpy as numpy_dialect
from strew.dialects import torch_scatter
from support import assert_same_bits
from support.misleading_ids import GREATEST, STEPS, misleading_ids

DATA = np.random.default_rng(1).standard_normal(STEPS).astype(np.float32)


def reduction(op, data=DATA, **options):
    return lambda ids, size: strew.segment_reduce(data, ids, op, num_segments=size, **options)


CALLS = {
    **{op: reduction(op) for op in ["add", "max", "mean", "last", "count", "std", "argmin"]},
    "tuple": reduction(("add", "max")),
    "integers": reduction("add", (DATA * 9).astype(np.int8)),
    "complex": reduction("add", DATA.astype(np.complex64)),
    "rows": reduction("add", np.stack([DATA, DATA], axis=1)),
    "empty rows": reduction("add", np.zeros((STEPS, 0))),
    "exact": reduction("add", accumulator="exact"),
    "drop": reduction("add", bounds="drop"),
    "clamp": reduction("add", bounds="clamp"),
    "argmax": lambda ids, size: strew.segment_argmax(DATA, ids, num_segments=size),
    "softmax": lambda ids, size: strew.segment_softmax(DATA, ids, num_segments=size),
    "bincount": lambda ids, size: numpy_dialect.bincount(ids, minlength=size or 0),
    "weighted bincount": lambda ids, size: numpy_dialect.bincount(ids, DATA, size or 0),
    **{
        name: lambda ids, size, name=name: getattr(torch_scatter, name)(DATA, ids, dim_size=size)
        for name in ["scatter_sum", "scatter_max", "scatter_std", "scatter_logsumexp"]
    },
}


def parts_of(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("step", [0, STEPS // 8, STEPS // 2, STEPS - 2, STEPS - 1])
def test_the_greatest_id_is_found_wherever_it_lies(name, is_sorted, step):
    ids = misleading_ids(step, is_sorted=is_sorted)
    actual, expected = CALLS[name](ids, None), CALLS[name](ids, GREATEST + 1)
    for got, wanted in zip(parts_of(actual), parts_of(expected), strict=True):
        assert_same_bits(got, wanted)


def test_a_sample_of_padding_hides_no_segment():
    ids = np.full(STEPS, -1)
    ids[STEPS // 2] = 2
    sums = strew.segment_reduce(DATA, ids, "add", negative="drop")
    assert sums.tolist() == [0, 0, DATA[STEPS // 2]]


def test_negative_ids_count_from_the_true_end():
    ids = misleading_ids(STEPS // 2)
    ids[0] = -1
    counts = strew.segment_reduce(DATA, ids, "count", negative="from_end")
    assert counts[GREATEST:].tolist() == [2]


def test_a_bad_id_is_reported_against_the_true_size():
    ids = misleading_ids(STEPS // 2)
    ids[STEPS // 2 + 1] = -1
    with pytest.raises(IndexError, match=rf"ids\[{STEPS // 2 + 1}\] is -1.* {GREATEST + 1} "):
        strew.segment_reduce(DATA, ids, "add")


def test_explain_tells_of_the_true_size():
    found = strew.explain(strew.segment_reduce, DATA, misleading_ids(STEPS // 2), "add")
    assert (found.x_elements, found.out_of_range) == (GREATEST + 1, 0)
