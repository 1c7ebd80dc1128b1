"""JAX's `.at[]` beside tenferro's `scatter`."""

import numpy as np
import pytest

import strew
from strew.dialects import jax, tenferro
from support import assert_same_bits

ELEMENTS = {
    "update_window_dims": [],
    "inserted_window_dims": [0],
    "scatter_dims_to_operand_dims": [0],
}


@pytest.mark.parametrize(
    ("ids", "by_jax", "by_tenferro"),
    [
        ([1], [10, 99, 12], [10, 110, 12]),
        ([1, 1], [10, 99, 12], [10, 209, 12]),
        ([5], [10, 11, 12], [10, 11, 111]),
        ([-1], [10, 11, 99], [109, 11, 12]),
    ],
)
def test_the_same_arguments_mean_different_things(ids, by_jax, by_tenferro):
    x, ids, updates = np.float32([10, 11, 12]), np.array(ids), np.full(len(ids), 99, np.float32)
    assert_same_bits(jax.at(x)[ids].set(updates), np.float32(by_jax))
    assert_same_bits(tenferro.set_at(x, ids, updates), np.float32(by_jax))
    added = tenferro.scatter(x, ids[:, None], updates, **ELEMENTS, index_vector_dim=1)
    assert_same_bits(added, np.float32(by_tenferro))
    assert x.tolist() == [10, 11, 12]


def test_tenferro_visits_its_indices_column_major():
    # In float32, 1 + 2**24 rounds to 2**24, so the 1 counts only if it comes after -2**24.
    x, ids, updates = np.float32([0]), np.zeros((2, 2), int), [[2**24, 1], [-(2**24), 0]]
    assert tenferro.scatter(x, ids, updates, **ELEMENTS, index_vector_dim=2).tolist() == [1]
    assert strew.scatter(x, ids, updates, "add").tolist() == [0]


def test_tenferro_refuses_bool_but_set_at_takes_it():
    x = np.array([True, False])
    with pytest.raises(TypeError, match="set_at"):
        tenferro.scatter(x, [1], [True], **ELEMENTS, index_vector_dim=1)
    assert tenferro.set_at(x, [1, 0], [True, False]).tolist() == [False, True]


def test_tenferro_takes_float_indices_that_are_whole():
    x = np.float64([1, 2])
    assert tenferro.scatter(x, [1.0], [5], **ELEMENTS, index_vector_dim=1).tolist() == [1, 7]
    with pytest.raises(IndexError):
        tenferro.scatter(x, [0.5], [5], **ELEMENTS, index_vector_dim=1)


def test_set_at_hands_all_its_ids_to_one_call():
    x = np.zeros((4, 3), np.float32)
    explanation = strew.explain(tenferro.set_at, x, np.array([0, -1, 9, 0]), 1)
    assert (explanation.op, explanation.steps, explanation.skipped) == ("set", 4, 1)


@pytest.mark.parametrize(
    ("options", "added", "read"),
    [
        ({}, [10, 11, 13], [12, 12]),
        ({"mode": "clip"}, [10, 11, 14], [12, 12]),
        ({"mode": "fill"}, [10, 11, 13], [12, np.nan]),
        ({"mode": "drop", "wrap_negative_indices": False}, [10, 11, 12], [np.nan, np.nan]),
        ({"mode": "clip", "wrap_negative_indices": False}, [11, 11, 13], [10, 12]),
    ],
)
def test_jax_wraps_first_and_then_applies_its_mode(options, added, read):
    selection = jax.at(np.float32([10, 11, 12]))[np.array([-1, 5])]
    assert_same_bits(selection.add(1, **options), np.float32(added))
    assert_same_bits(selection.get(**options), np.float32(read))
