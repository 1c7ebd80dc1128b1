"""What holds for every call: errors, overlap, several caches, explain, threads."""

import dataclasses
import inspect
import pickle
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

import strew
from strew._internals import OPERATORS, tuned

WINDOW = strew.ScatterDims([1], [], [0], 1)


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"index": [0, 3]}, IndexError, r"index\[1\] is 3.*drop"),
        ({"index": [0, -4]}, IndexError, "-4"),
        ({"index": [0, -1], "negative": "out_of_range"}, IndexError, "-1"),
        ({"op": "div"}, TypeError, "div"),
        ({"op": "plus"}, ValueError, '"add"'),
        ({"op": None}, ValueError, "no op"),
        ({"op": np.add}, ValueError, "string"),
        ({"op": "sub", "include_self": False}, ValueError, "include_self"),
        ({"updates": [1, 2, 3]}, ValueError, "shape"),
        ({"updates": [[1], [2, 3]]}, ValueError, "shape"),
        ({"axis": 1}, ValueError, "axis"),
        ({"axis": 2**32}, ValueError, "axis"),
        ({"axis": 0.0}, TypeError, "axis"),
        ({"bounds": "wrap"}, ValueError, '"periodic"'),
        ({"negative": ""}, ValueError, '"from_end"'),
        ({"nan": "omit"}, ValueError, '"skip"'),
        ({"accumulator": np.int64}, ValueError, "accumulator"),
        ({"backend": "fast"}, ValueError, '"reference"'),
        ({"threads": 0}, ValueError, "threads"),
        ({"index": np.zeros((1,) * 17, int)}, ValueError, "16"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(change, error, cause):
    x, out = np.int32([1, 2, 3]), np.int32([7, 8, 9])
    arguments = {"index": [0, 1], "updates": [5, 6], "op": "add"} | change
    for target in (x, out, None):
        with pytest.raises(error, match=f"^scatter: .*{cause}"):
            strew.scatter(x, out=target, **arguments)
    assert (x.tolist(), out.tolist()) == ([1, 2, 3], [7, 8, 9])


@pytest.mark.parametrize(
    ("key", "error"),
    [
        ((0, 0, 0), IndexError),
        ((..., ...), IndexError),
        (([0, 1], [0, 1, 2]), IndexError),
        ((0, 3), IndexError),
        (np.zeros(3, bool), IndexError),
        ((..., [True, False]), IndexError),
        (np.ones((2, 3, 1), bool), IndexError),
        (slice(None, None, 0), ValueError),
        (slice(0.5), TypeError),
    ],
)
def test_a_bad_key_raises_what_numpy_raises(key, error):
    x = np.zeros((2, 3))
    with pytest.raises(error):
        x[key]
    with pytest.raises(error, match=r"^at: "):
        strew.at(x)[key].add(1)


def test_dims_must_be_of_their_class():
    with pytest.raises(TypeError, match="GatherDims"):
        strew.gather_windows(np.zeros(3), [0], WINDOW, [1])
    with pytest.raises(TypeError, match="ScatterDims"):
        strew.scatter_windows(np.zeros(3), [0], [[1]], "add", WINDOW._asdict())
    with pytest.raises(TypeError, match="sequence of integers"):
        strew.scatter_windows(np.zeros(3), [0], [[1]], "add", strew.ScatterDims(1, [], [0], 1))


def test_a_result_too_large_for_memory_is_a_memory_error():
    with pytest.raises(MemoryError):
        strew.gather(np.zeros(1), np.broadcast_to(0, 2**50))


def test_an_input_that_overlaps_the_output_is_read_as_it_was():
    x = np.array([1, 2, 0])
    assert strew.scatter(x, x, x, "add", out=x).tolist() == [1, 3, 2]
    assert strew.gather(x, [2, 1, 0], out=x).tolist() == [2, 3, 1]
    assert strew.scatter(x[::-1], [0], 10, "add", out=x).tolist() == [11, 3, 2]


@pytest.mark.parametrize("convert", [np.array, list])
def test_keys_and_values_are_written_together_or_not_at_all(convert):
    caches = (np.ones((2, 5), np.float16), np.ones((2, 3), np.int8))
    updates = (np.float16([[2], [3]]), np.int8([[4], [5]]))
    with pytest.raises(IndexError):
        strew.update_cache(caches, convert([0, 4]), updates, axis=1)
    assert all((cache == 1).all() for cache in caches)
    assert strew.update_cache(caches, convert([0, 2]), updates, axis=1) is caches
    assert caches[0].tolist() == [[2, 1, 1, 1, 1], [1, 1, 3, 1, 1]]
    assert caches[1].tolist() == [[4, 1, 1], [1, 1, 5]]


def test_tuples_of_caches_and_updates_must_match():
    cache = np.zeros((1, 2, 1))
    for caches, updates in (((cache, cache), (cache,)), ((cache,), cache), ((), ())):
        with pytest.raises(ValueError, match=r"^update_cache: "):
            strew.update_cache(caches, 0, updates)


def test_minus_one_is_not_the_end_of_a_cache():
    cache, updates = np.zeros((2, 3, 1)), np.ones((2, 1, 1))
    with pytest.raises(IndexError, match='negative="drop"'):
        strew.update_cache(cache, [1, -1], updates)
    strew.update_cache(cache, [1, -1], updates, negative="drop")
    assert cache[..., 0].tolist() == [[0, 1, 0], [0, 0, 0]]


def test_explain_describes_any_call_and_writes_nothing():
    x = np.zeros((2, 3), np.float32)
    explanations = [
        strew.explain(strew.scatter, x, [0], 1, "add", out=x),
        strew.explain(strew.at(x)[:, [0, 0]].max, 1, out=x),
        strew.explain(strew.update_cache, (x, x), 0, ([[1]], [[1]]), axis=1),
        strew.explain(strew.dialects.ascend.scatter, x, [0], [[1]], 1),
        strew.explain(strew.gather, np.ones((5, 3), np.float32), [0, 1], out=x),
    ]
    assert [(each.name, each.op, each.steps) for each in explanations] == [
        ("scatter", "add", 1),
        ("at", "max", 2),
        ("update_cache", "set", 1),
        ("ascend.scatter", "set", 1),
        ("gather", None, 2),
    ]
    assert not x.any()
    assert "window_elements  3" in str(explanations[0])
    with pytest.raises(dataclasses.FrozenInstanceError):
        explanations[0].steps = 0


def test_calls_work_again_after_explain_has_failed():
    x = np.zeros(2)
    with pytest.raises(IndexError):
        strew.explain(strew.scatter, x, [2], 1, "add")
    with pytest.raises(ValueError, match="no scatter or gather"):
        strew.explain(strew.at, x)
    assert strew.scatter(x, [1], 1, "add").tolist() == [0, 1]


def test_tuning_reaches_a_dialect_and_ends_with_its_block():
    def backend():
        return strew.explain(strew.dialects.tenferro.set_at, np.zeros(2), [0], 1).backend

    with tuned(backend="reference"):
        assert backend() == "reference"
    assert backend() == "cpu"


def test_the_default_thread_limit_can_be_changed():
    arguments = (strew.gather, np.zeros((8, 64)), np.zeros(4096, int))
    before = strew.get_num_threads()
    try:
        strew.set_num_threads(3)
        with tuned(eager_threads=True):
            assert strew.explain(*arguments).threads == 3
            assert strew.explain(*arguments, threads=2).threads == 2
        with pytest.raises(ValueError, match="positive"):
            strew.set_num_threads(0)
    finally:
        strew.set_num_threads(before)


def test_other_threads_run_during_a_large_call():
    x, index, updates = np.zeros(1), np.broadcast_to(0, 1_000_000), np.ones(1)
    permitted, has_run = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: permitted.wait() and has_run.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only if this one lets go of the GIL.
    try:
        thread.start()
        permitted.set()
        for _ in range(200):
            if not has_run.is_set():
                strew.scatter(x, index, updates, "add", out=x, threads=1)
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_a_call_on_numpy_arrays_runs_no_python():
    x, index, called = np.zeros((2, 2)), np.array([0, 1]), []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
    strew.scatter(x, index, x, "add", out=x)
    strew.update_cache((x, x), index[:1], (x[:1], x[:1]), axis=1)
    strew.gather(x, index)
    strew.scatter(x, 1, 0.5, "add")
    sys.setprofile(None)
    assert called == []


@pytest.mark.parametrize("name", [name for name in OPERATORS if name in strew.__all__])
def test_a_native_call_is_a_function_that_states_its_operators_defaults(name):
    function = getattr(strew, name)
    assert (function.__name__, pickle.loads(pickle.dumps(function))) == (name, function)
    assert inspect.isroutine(function)
    assert ">>>" in inspect.getdoc(function)
    for option, parameter in inspect.signature(function).parameters.items():
        assert parameter.annotation is not parameter.empty
        if isinstance(parameter.default, str):
            assert parameter.default == getattr(OPERATORS[name], option)


def test_arguments_bind_as_in_any_python_function():
    x = np.zeros(2)
    assert strew.scatter(x, updates=3, op="add", index=[1]).tolist() == [0, 3]
    for arguments, options, cause in (
        ((), {}, "missing 1 required positional argument: 'op'"),
        (("add", 0), {}, "takes 4 positional"),
        (("add",), {"fill_value": 0}, "unexpected keyword"),
        (("add",), {"x": x}, "multiple values"),
    ):
        with pytest.raises(TypeError, match=cause):
            strew.scatter(x, [1], 3, *arguments, **options)


def test_calls_keep_no_reference_to_their_arguments():
    x, index = np.zeros(2, "M8[s]"), np.array([0, 1])
    counts = [sys.getrefcount(each) for each in (x, x.dtype, index)]
    for _ in range(3):
        strew.scatter(x, index, x, "set", out=x)
        strew.at(x)[index, None].get()
        strew.gather(x, [0])
    assert [sys.getrefcount(each) for each in (x, x.dtype, index)] == counts


def test_the_operator_table_is_plain_data():
    row = OPERATORS["ascend.tensor_scatter_sub"]
    assert (row.form, row.op, row.bounds, row.in_place) == ("nd", "sub", "drop", False)
    assert row.index_types == ("int32", "int64")


def test_dialects_load_on_first_use_and_import_no_framework():
    script = """
import sys, strew
assert "strew.dialects.ascend" not in sys.modules
assert {"ascend", "jax", "tenferro"} <= set(dir(strew.dialects))
for name in dir(strew.dialects):
    getattr(strew.dialects, name)
assert not hasattr(strew.dialects, "unheard_of")
assert not {"torch", "jax", "tensorflow", "cupy", "onnx", "rich"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def public_functions():
    dialects = strew.dialects
    modules = [strew, dialects.jax.lax, dialects.jax.ops]
    modules += [getattr(dialects, name) for name in dir(dialects)]
    members = (getattr(module, name) for module in modules for name in module.__all__)
    return [f for member in members if inspect.isroutine(f := getattr(member, "at", member))]


def test_every_public_function_has_a_signature_and_source_and_can_be_pickled_and_weakly_held():
    functions = public_functions()
    assert len(functions) > 100
    for function in functions:
        assert inspect.signature(function).parameters or function is strew.get_num_threads
        assert "def " in inspect.getsource(function)
        assert weakref.ref(function)() is function
        assert pickle.loads(pickle.dumps(function)).__qualname__ == function.__qualname__


def test_the_dtype_and_shape_of_a_cupy_array_touch_no_stream():
    script = """
import sys, types, numpy as np
sys.modules["cupy"] = types.ModuleType("cupy")
from strew._arrays.cupy import ADAPTER
array = types.SimpleNamespace(dtype=np.dtype("int8"), shape=(2, 3))  # It cannot be exported.
assert (ADAPTER.dtype(array), ADAPTER.shape(array)) == (np.int8, (2, 3))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
