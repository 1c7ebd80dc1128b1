"""`check_kernel` on the real frameworks finds the differences that docs/dialects.md lists.

Each test states every difference that its operator shows, and which cases may show it.
"""

import os
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import pytest
import tensorflow as tf
import torch

import strew
from strew._arrays import as_numpy, from_numpy
from strew.porting._conformance.kinds import KINDS
from strew.testing import cases, check_kernel
from support.differences import TESTS_OF_DIFFERENCE
from support.onnx_runtime import runtime

SCALE = int(os.environ.get("STREW_TEST_SCALE", "1"))
LISTED = {test for tests in TESTS_OF_DIFFERENCE.values() for test in tests}

pytestmark = pytest.mark.filterwarnings("ignore")


class Difference(NamedTuple):
    """A row of the list, by its test; the rules under which it may be found; and where."""

    test: str
    rules: tuple
    may_show: Callable


def narrow_count(case):
    return case.options.get("reduce") == "mean" and case.kind in ("hot", "many")


def has_no_torch_kernel(case):
    name = case.x.dtype.name
    unreduced = "reduce" in case.options and case.x.dtype.kind in "bc"
    return unreduced or name.startswith("float8") or name in ("uint16", "uint32", "uint64")


REFUSED = ("refused a valid call", "no kernel for a type")
SUBNORMALS = Difference(
    "test_subnormals_are_kept",
    ("subnormals flushed to zero",),
    lambda case: case.kind == "subnormal",
)
ZEROS_AND_NANS = Difference(
    "test_differs_in_the_sign_of_a_zero",
    ("the sign of a zero", "a NaN's payload changed"),
    lambda case: case.kind == "special" or case.x.dtype.kind == "c",
)
COMPLEX_BITS = Difference(
    "test_complex_quotients_agree_but_for_the_last_bits",
    ("rounding",),
    lambda case: case.x.dtype.kind == "c",
)
TORCH_KERNELS = Difference(
    "test_differs_in_having_kernels_for_every_type", REFUSED, has_no_torch_kernel
)
EARLY_WRITES = Difference(
    "test_differs_in_writing_nothing_before_an_error", ("wrote before refusing",), lambda _: True
)
NARROW_COUNTS = Difference(
    "test_differs_in_counting_past_a_narrow_type",
    ("wrong", "inconclusive", "rounding"),
    narrow_count,
)
WIDE_INDICES = Difference(
    "test_wide_indices_are_not_truncated",
    ("an index cut to 32 bits",),
    lambda case: abs(np.array(case.index_arrays, float)).max() >= 2**31,
)
NARROW_INDICES = Difference(
    "test_a_narrow_index_works_on_a_long_axis",
    REFUSED,
    lambda case: case.index_arrays[0].itemsize <= 2 and max(case.x.shape) > 127,
)
EXPANDED_INDICES = Difference(
    "test_an_int32_index_may_be_expanded_across_rows",
    ("depends on the memory layout",),
    lambda case: case.kind == "expanded",
)
READ_ONLY = Difference(
    "test_a_read_only_array_is_not_written",
    ("took an output that it must refuse",),
    lambda case: case.kind == "read-only",
)
UNSIGNED_INDICES = Difference(
    "test_a_huge_unsigned_index_is_never_negative",
    ("an unsigned index read as signed",),
    lambda case: case.kind == "huge",
)
RUNTIME_KERNELS = Difference(
    "test_float16_rounds_at_each_update_where_the_runtime_has_no_kernel",
    REFUSED,
    lambda case: case.x.dtype.kind not in "iu" and case.x.dtype.name not in ("float32", "float64"),
)
EMPTY_SLICES = Difference(
    "test_indices_of_empty_slices_are_checked",
    ("dropped instead of refused",),
    lambda case: case.x.size == 0,
)


def assert_differences(kernel, dialect, shown, possible=(), count=100, **options):
    """Every one of `shown` is found, and nothing but those and `possible`."""
    report = check_kernel(kernel, dialect, count=count * SCALE, **options)
    by_name = {case.name: case for case in cases(dialect, count=count * SCALE, **options)}
    found = set()
    for finding in report.findings:
        for case in map(by_name.get, finding.cases):
            # A finding with no known rule goes by its verdict.
            rule = finding.rule or finding.verdict
            listed = [d for d in (*shown, *possible) if rule in d.rules and d.may_show(case)]
            assert listed, f"{rule}, in case {case.name}:\n{case}\n\n{report}"
            found.update(listed)
    assert found >= set(shown), str(report)
    assert {difference.test for difference in (*shown, *possible)} <= LISTED


def tensorflow_kernel(name):
    def kernel(x, indices, updates, **options):
        return getattr(tf, f"tensor_scatter_nd_{name}")(x, indices, updates, **options).numpy()

    return kernel


@pytest.mark.parametrize("name", ["update", "sub", "max"])
def test_tensorflow(name):
    shown = [] if name == "update" else [SUBNORMALS]
    assert_differences(
        tensorflow_kernel(name),
        f"tensorflow.tensor_scatter_nd_{name}",
        shown,
        [ZEROS_AND_NANS, EMPTY_SLICES],
    )


@pytest.fixture
def _one_torch_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def torch_kernel(name):
    def tensor(array):
        return from_numpy(array, torch.empty(0))

    def kernel(x, index, source, dim=None, **options):
        where = [tuple(map(tensor, index))] if dim is None else [dim, tensor(index)]
        return as_numpy(getattr(tensor(x), name)(*where, tensor(source), **options))

    return kernel


@pytest.mark.usefixtures("_one_torch_thread")
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("scatter_add_", [EARLY_WRITES]),
        ("scatter_reduce", [TORCH_KERNELS]),
        ("index_add", [TORCH_KERNELS]),
        ("index_put", [TORCH_KERNELS]),
    ],
)
def test_torch(name, shown):
    possible = [ZEROS_AND_NANS, COMPLEX_BITS, NARROW_COUNTS, EXPANDED_INDICES, EMPTY_SLICES]
    assert_differences(torch_kernel(name), f"torch.{name}", shown, possible)


def test_jax():
    add = jax.jit(lambda x, key, updates: x.at[key].add(updates))

    def kernel(*arrays):
        with jax.enable_x64(True):
            return np.asarray(add(*arrays))

    shown = [SUBNORMALS, NARROW_INDICES]
    # Each shape is compiled anew.
    few = {"dialect": "jax.at.add", "dtypes": ["float32"]}
    assert_differences(
        kernel, shown=shown, possible=[ZEROS_AND_NANS, WIDE_INDICES], count=23, **few
    )
    others = [kind.name for kind in KINDS if kind.name != "past-32-bits"]
    signed = {"index_dtypes": ["int64"], "skip": others}
    assert_differences(kernel, shown=[WIDE_INDICES], count=6, **signed, **few)


def runtime_kernel(op_type):
    def kernel(x, indices, updates, **attributes):
        arrays = [x, updates, indices] if op_type == "TensorScatter" else [x, indices, updates]
        return runtime(op_type)(*arrays, **attributes)

    return kernel


@pytest.mark.parametrize(
    ("name", "op_type", "options"),
    [
        ("scatter_nd", "ScatterND", {"reduction": "add"}),
        ("scatter_elements", "ScatterElements", {"reduction": "max"}),
        ("tensor_scatter", "TensorScatter", {"mode": "circular"}),
    ],
)
def test_onnx_runtime(name, op_type, options):
    shown = [] if op_type == "TensorScatter" else [RUNTIME_KERNELS]
    assert_differences(
        runtime_kernel(op_type),
        f"onnx.{name}",
        shown,
        [RUNTIME_KERNELS, ZEROS_AND_NANS, EMPTY_SLICES],
        46,
        **options,
    )


@pytest.mark.parametrize("name", ["add", "maximum"])
def test_numpy(name):
    assert_differences(
        getattr(np, name).at,
        f"numpy.{name}.at",
        [READ_ONLY],
        [ZEROS_AND_NANS, COMPLEX_BITS, UNSIGNED_INDICES],
    )


def test_a_huge_unsigned_index_is_never_negative():
    x, index = np.zeros(3), np.array([2**64 - 1], np.uint64)
    with pytest.raises(IndexError):
        strew.dialects.numpy.add.at(x, index, 1.0)
    np.add.at(x, index, 1.0)
    assert x.tolist() == [0, 0, 1]
