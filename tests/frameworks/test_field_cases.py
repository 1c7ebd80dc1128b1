"""Faults that users of other libraries report, run through our dialects.

Each case's own setup makes the inputs. Its call is spelled here for the dialect.
"""

import json
import re

import jax
import numpy as np
import pytest
import torch

import strew
from strew._arrays import from_numpy
from strew._internals import tuned
from support import assert_same_bits


def numpy_add_at(x, idx, upd):
    strew.dialects.numpy.add.at(x, idx, upd)
    return x


def jax_add(x, idx, upd, **options):
    return strew.dialects.jax.at(x)[idx].add(upd, **options)


def torch_scatter_add(x, idx, upd):
    return strew.dialects.torch.scatter_add(x, 0, idx, upd)


CALLS = {
    "numpy_sum_follows_input_order": numpy_add_at,
    "numpy_updates_alias_destination": numpy_add_at,
    "numpy_read_only_destination": numpy_add_at,
    "numpy_offset_beyond_2_31_with_int32_index": lambda *inputs: numpy_add_at(*inputs)[
        [0, 70000, 70000], [9, 9, 30000]
    ],
    "jax_bf16_rounds_at_every_step": jax_add,
    "jax_int8_index_on_long_axis": lambda *inputs: np.asarray(jax_add(*inputs))[[7, 100, 299]],
    "jax_drop_wraps_negatives_once": lambda *inputs: jax_add(*inputs, mode="drop"),
    "torch_bf16_scatter_add_accumulates_wide": lambda x, idx, upd: torch_scatter_add(
        x.bfloat16(), idx, upd.bfloat16()
    ).float(),
    "torch_index_put_accumulate_any_thread_count": lambda x, idx, upd: (
        strew.dialects.torch.index_put(x, (idx,), upd, accumulate=True)
    ),
    "torch_expanded_int32_index": lambda x, idx, upd: torch_scatter_add(
        x, idx[:, None].expand(3, 32), upd
    )[:, [0, 31]],
    "torch_strided_source_overlaps_destination": lambda x, idx, upd: strew.dialects.torch.scatter_(
        x, 0, idx, upd
    ),
    "torch_negative_scatter_index_is_an_error": torch_scatter_add,
    "torch_amax_propagates_nan": lambda x, idx, upd: strew.dialects.torch.scatter_reduce(
        x, 0, idx, upd, "amax"
    ),
    "tf_no_updates_returns_the_input": strew.dialects.tensorflow.tensor_scatter_nd_add,
    "tf_out_of_range_index_is_named": strew.dialects.tensorflow.tensor_scatter_nd_sub,
    "onnx_scatternd_add_loses_no_updates": lambda *inputs: strew.dialects.onnx.scatter_nd(
        *inputs, reduction="add"
    ).min(axis=1),
    "onnx_tensorscatter_circular_batch_exceeds_length": lambda x, idx, upd: (
        strew.dialects.onnx.tensor_scatter(x, upd, idx, axis=1, mode="circular")[..., 0]
    ),
}

# Each is summed, and differentiated in its updates.
GRADIENTS = {
    "jax_multiply_gradient_with_duplicates_and_zero": lambda x, idx, upd: strew.dialects.jax.at(x)[
        idx
    ].multiply(upd),
    "torch_amax_gradient_ignores_excluded_self": lambda x, idx, upd: (
        strew.dialects.torch.scatter_reduce(x, 0, idx, upd, "amax", include_self=False)
    ),
    "tf_update_gradient_goes_to_the_winner": lambda x, idx, upd: (
        strew.dialects.tensorflow.tensor_scatter_nd_update(x, idx, upd)
        * from_numpy(np.float32([2, 3, 7]), x)
    ),
}

# What the error must be, and what it must name.
ERRORS = {
    "numpy_read_only_destination": (ValueError, ["read-only"]),
    "torch_strided_source_overlaps_destination": (ValueError, ["memory"]),
    "torch_negative_scatter_index_is_an_error": (IndexError, ["is -2", "axis 0", "extent 5"]),
    "tf_out_of_range_index_is_named": (IndexError, ["indices[1, 0]", "is 6", "extent 4"]),
}


@pytest.fixture(scope="module")
def cases(shared):
    listed = json.loads((shared / "cases" / "field_cases.json").read_text())
    return {case["name"]: case for case in listed}


def test_every_case_is_run(cases):
    assert {*CALLS, *GRADIENTS} == set(cases)


@pytest.mark.parametrize("differentiate", [jax.grad, jax.jacfwd])
@pytest.mark.parametrize("name", GRADIENTS)
def test_gradient_case(cases, name, differentiate):
    scope = {}
    exec(cases[name]["setup"], scope)
    x, idx, upd = (np.asarray(scope[array]) for array in ("x", "idx", "upd"))
    gradient = jax.jit(differentiate(lambda upd: GRADIENTS[name](x, idx, upd).sum()))(upd)
    assert gradient.tolist() == cases[name]["expect"]


@pytest.mark.parametrize("differentiate", [torch.func.grad, torch.func.jacfwd])
@pytest.mark.parametrize("name", GRADIENTS)
def test_gradient_case_in_pytorch(cases, name, differentiate):
    scope = {}
    exec(cases[name]["setup"], scope)
    x, idx, upd = (torch.tensor(np.asarray(scope[array])) for array in ("x", "idx", "upd"))
    gradient = differentiate(lambda upd: GRADIENTS[name](x, idx, upd).sum())(upd)
    assert gradient.tolist() == cases[name]["expect"]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", CALLS)
def test_field_case(cases, name, threads):
    scope, expected = {}, cases[name]["expect"]
    exec(cases[name]["setup"], scope)
    inputs = scope["x"], scope["idx"], scope["upd"]
    with tuned(threads=threads, eager_threads=True):
        if isinstance(expected, str):
            error, words = ERRORS[name]
            before = np.asarray(scope["x"]).copy()
            with pytest.raises(error, match=".*".join(map(re.escape, words))):
                CALLS[name](*inputs)
            assert_same_bits(scope["x"], before)
        else:
            result = np.asarray(CALLS[name](*inputs)).astype(np.float64)
            assert_same_bits(result, np.array(expected, np.float64))
