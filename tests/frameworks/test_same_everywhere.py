"""Tracing changes nothing: every call gives the plain call's bits, or its class of error."""

import inspect

import jax
import numpy as np
import pytest
import torch

import strew
from support import assert_same_bits
from support.drawn_calls import CALLS
from support.drawn_cases import bind, drawn_cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ERRORS = (IndexError, TypeError, ValueError)


def outcome(function, arrays):
    try:
        return jax.block_until_ready(function(arrays))
    except (*ERRORS, RuntimeError) as error:
        return error


def assert_same(found, plain, context):
    __tracebackhide__ = True
    try:
        if isinstance(plain, Exception):
            assert type(plain) in ERRORS, plain
            assert type(found) is type(plain), f"{found!r}, where the plain call raises {plain!r}"
            return
        assert not isinstance(found, Exception), f"{found!r}, where the plain call gives {plain}"
        for ours, expected in zip(found, plain, strict=True):
            assert_same_bits(ours.detach() if isinstance(ours, torch.Tensor) else ours, expected)
    except AssertionError as error:
        raise AssertionError(f"{context}: {error}") from None


def tensors(arrays, *, requires_grad=False):
    return {
        name: torch.tensor(array, requires_grad=requires_grad and array.dtype.kind == "f")
        for name, array in arrays.items()
    }


@pytest.mark.parametrize("name", CALLS)
def test_requires_grad_changes_nothing(name):
    for choices, batch in drawn_cases(name, 24, 3):
        function = bind(name, choices, torch.clone)
        for arrays, context in batch:
            found = outcome(function, tensors(arrays, requires_grad=True))
            assert_same(found, outcome(function, tensors(arrays)), context)


@pytest.mark.parametrize("name", CALLS)
def test_torch_compile_changes_nothing(name):
    # One good form and one bad.
    for choices, batch in list(drawn_cases(name, 4, 6))[::3]:
        torch.compiler.reset()
        function = bind(name, choices, torch.clone)
        compiled = torch.compile(function, backend="aot_eager")
        for arrays, context in batch:
            found = outcome(compiled, tensors(arrays))
            assert_same(found, outcome(function, tensors(arrays)), context)


def on_jax_arrays(function):
    return lambda arrays: function(jax.tree.map(jax.numpy.asarray, arrays))


def read_ref(array):
    return array[...] if isinstance(array, jax.Ref) else array


@pytest.mark.parametrize("name", CALLS)
def test_jit_changes_nothing(name):
    compared = 0
    for choices, batch in drawn_cases(name, 8 if name.startswith("segment_") else 4, 6):
        plain = bind(name, choices, np.copy)
        if name == "torch_scatter.scatter_logsumexp":  # whose exp and log are the framework's own
            plain = on_jax_arrays(bind(name, choices, jax.new_ref, read_ref))
        jitted = jax.jit(bind(name, choices, jax.new_ref, read_ref))
        for arrays, context in batch:
            with jax.enable_x64():
                found, expected = outcome(jitted, arrays), outcome(plain, arrays)
            if isinstance(found, TypeError) and "shape depends on traced" in str(found):
                continue
            if arrays["u"].size == 0 and isinstance(expected, IndexError):
                continue  # XLA removes a call whose result is empty, and its check with it.
            # JAX raises a ValueError in place of its JaxRuntimeError once a call has succeeded.
            if isinstance(found, Exception) and str(found).startswith("OUT_OF_RANGE: "):
                assert isinstance(expected, IndexError), f"{context}: {found}"
            else:
                assert_same(found, expected, context)
            compared += 1
    assert compared > 0 or name in ("coalesce", "numpy.bincount")


def test_every_public_function_that_takes_arrays_is_drawn():
    dialects = strew.dialects
    modules = {"": strew, "jax.lax.": dialects.jax.lax, "jax.ops.": dialects.jax.ops}
    modules |= {f"{name}.": getattr(dialects, name) for name in dir(dialects) if name != "jax"}
    public = {
        prefix + name
        for prefix, module in modules.items()
        for name in module.__all__
        if isinstance(function := getattr(module, name), strew._core.Shortcut)
        or inspect.isroutine(getattr(function, "at", None))
    }
    assert public - CALLS.keys() == {"plan", "plan_edges", "plan_from_offsets"}


@pytest.mark.parametrize(
    "out", [torch.zeros(1).expand(3), torch.zeros(3).to_sparse(), torch.zeros(3)._neg_view()]
)
@pytest.mark.parametrize("index", [[0, 1, 1], [0, 1, 9]])
def test_an_out_that_cannot_be_written_is_refused_alike(out, index):
    def scatter(x):
        return strew.scatter(x, torch.tensor(index), x, "add", out=out)

    plain = outcome(scatter, torch.ones(3))
    assert isinstance(plain, TypeError | ValueError)
    assert_same(outcome(scatter, torch.ones(3, requires_grad=True)), plain, "out")
