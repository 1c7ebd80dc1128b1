"""On the second GPU and a stream of their own, all public functions do what they do on the CPU."""

import pickle

import cupy
import numpy as np
import pytest

import strew
from emulated.gpu import counting
from support import assert_same_bits, drawn_calls, every_call
from support.drawn_cases import bind, drawn_cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def stream():
    with cupy.cuda.Device(1):
        return cupy.cuda.Stream(non_blocking=True)


@pytest.fixture(autouse=True)
def _on_that_stream(stream):
    """The first GPU stays current, so whatever strew does not move to the second shows."""
    with cupy.cuda.Device(1):
        stream.__enter__()
    yield
    with cupy.cuda.Device(1):
        stream.__exit__()


def to_gpu(arrays):
    with cupy.cuda.Device(1):
        return {name: cupy.asarray(array) for name, array in arrays.items()}


def to_host(array):
    assert array.device.id == 1
    return array.get()


def outcome(function, arrays):
    try:
        return function(arrays)
    except (IndexError, TypeError, ValueError) as error:
        return error


@pytest.mark.parametrize("name", drawn_calls.CALLS)
def test_drawn_calls_give_the_bits_or_the_error_of_the_cpu(name):
    compared = 0
    for choices, batch in drawn_cases(name, 4, 6):
        for arrays, context in batch:
            expected = outcome(bind(name, choices, np.copy), arrays)
            with counting() as counts:
                found = outcome(bind(name, choices, cupy.ndarray.copy, to_host), to_gpu(arrays))
            if isinstance(expected, Exception) or isinstance(found, Exception):
                assert repr(found) == repr(expected), context
                continue
            for ours, theirs in zip(found, expected, strict=True):
                assert_same_bits(ours, theirs)
            compared += counts.launches > 0
    assert compared > 0


@pytest.mark.parametrize("call", every_call.CALLS, ids=lambda call: call.name)
def test_each_way_in_gives_the_bits_of_the_cpu(call):
    arguments = to_gpu(call.arguments())
    if "exact" in call.name:
        with pytest.raises(ValueError, match="exact runs only on the CPU"):
            call.results(arguments)
    else:
        found = map(to_host, call.results(arguments))
        every_call.assert_same_results(found, call.results(call.arguments()))


def test_no_public_function_is_left_out():
    named = {*drawn_calls.CALLS, *(call.name for call in every_call.CALLS)}
    dialects = strew.dialects
    modules = {"": strew, "jax.lax.": dialects.jax.lax, "jax.ops.": dialects.jax.ops}
    modules |= {f"{name}.": getattr(dialects, name) for name in dir(dialects) if name != "jax"}
    functions = {
        prefix + name
        for prefix, module in modules.items()
        for name in module.__all__
        if callable(function := getattr(module, name)) and not isinstance(function, type)
    }
    tested_by_name = {"compare", "explain", "index_status", "patch", "verify"}
    run_nothing = {"ascend.infer_tensor_scatter_sub", "jax.lax.scatter_apply"}
    assert functions - named == tested_by_name | run_nothing | {
        "get_num_threads",
        "set_num_threads",
    }


def test_explain_names_the_back_end_and_the_strategy():
    a = to_gpu(every_call.ARRAYS)
    for index, strategy in [(a["i"], "block_sort"), (strew.plan(a["i"], 4), "planned")]:
        explanation = strew.explain(strew.scatter, a["x"], index, a["u"], "add")
        assert (explanation.backend, explanation.strategy) == ("cuda", strategy)


def test_verify_and_compare_say_that_they_need_the_cpu():
    a = to_gpu(every_call.ARRAYS)
    with pytest.raises(ValueError, match="CPU"):
        strew.verify(a["x"], strew.scatter, a["x"], a["i"], a["u"], "add")
    with pytest.raises(ValueError, match="CPU"):
        strew.compare(a["x"], a["i"], a["u"])


def test_a_pickled_plan_holds_the_index_from_the_gpu():
    a = to_gpu(every_call.ARRAYS)
    plan = strew.plan(a["i"], 4)
    assert plan.device == "cuda:1"
    assert pickle.loads(pickle.dumps(plan))._download() == every_call.IDS.tobytes()
