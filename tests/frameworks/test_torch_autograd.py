"""On PyTorch tensors, every call differentiates and batches as one of PyTorch's own would."""

import contextvars
import sys

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import forward_ad, gradcheck, gradgradcheck

import strew
from strew._dispatch.status import status_word
from strew._internals import tuned
from strew.dialects import torch_scatter
from strew.frameworks.torch._adapter import ADAPTER
from support import assert_same_bits
from support.differentiable_calls import CALLS, DATA_DEPENDENT, NATIVE, ODD, ROWS, arguments

ALL_CALLS = CALLS | DATA_DEPENDENT


def each_of(calls):
    return pytest.mark.parametrize("call", calls.values(), ids=calls)


def leaf(values):
    return torch.tensor(values, dtype=torch.float32, requires_grad=True)


@each_of(ALL_CALLS)
def test_asking_for_a_gradient_changes_no_bit(call):
    result = call(*arguments(dtype=torch.float32, requires_grad=True))
    assert result.requires_grad
    assert_same_bits(result.detach(), call(*arguments(dtype=torch.float32)))


@each_of(ALL_CALLS)
def test_first_and_second_derivatives_match_finite_differences(call):
    inputs = arguments(requires_grad=True)
    assert gradcheck(call, inputs, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(call, inputs, check_fwd_over_rev=True, fast_mode=True)


@each_of(NATIVE | DATA_DEPENDENT)
def test_torch_func_agrees_with_autograd(call):
    inputs, tangents = arguments(), arguments(seed=1)

    def loss(x, u):
        return call(x, u).sin().sum()

    leaves = arguments(requires_grad=True)
    expected = torch.autograd.grad(loss(*leaves), leaves, materialize_grads=True)
    torch.testing.assert_close(func.grad(loss, (0, 1))(*inputs), expected)
    slope = sum((bar * dot).sum() for bar, dot in zip(expected, tangents, strict=True))
    torch.testing.assert_close(func.jvp(loss, inputs, tangents)[1], slope)


@each_of(ALL_CALLS)
def test_vmap_gives_the_bits_of_a_loop(call):
    xs, us = arguments(2)
    expected = torch.stack([call(x, u) for x, u in zip(xs, us, strict=True)])
    assert_same_bits(func.vmap(call, (0, 2))(xs, us.movedim(0, 2)), expected)


def test_vmap_over_the_index_alone():
    x, u = arguments()
    indices = torch.stack([ROWS, ODD])

    def call(index):
        reduced = strew.scatter(x, index, u, "max", bounds="drop")
        return reduced + strew.segment_argmax(u, index, num_segments=4, bounds="drop")

    assert_same_bits(func.vmap(call)(indices), torch.stack([call(index) for index in indices]))
    with pytest.raises(TypeError, match=r"^segment_reduce: .* pass num_segments"):
        func.vmap(lambda index: strew.segment_reduce(u, index, "add"))(indices)


@pytest.mark.parametrize("data_axis", [0, None])
@pytest.mark.parametrize(
    ("call", "shape", "dtype"),
    [
        (lambda u, ids: strew.segment_softmax(u, ids, num_segments=4), (0, 5, 3), torch.float32),
        (lambda u, ids: strew.segment_argmax(u, ids, num_segments=4), (0, 4, 3), torch.int64),
        (lambda u, ids: torch_scatter.scatter_softmax(u, ids, 0, 4), (0, 5, 3), torch.float32),
    ],
    ids=["softmax", "argmax", "torch_scatter"],
)
def test_vmap_over_no_examples(call, shape, dtype, data_axis):
    data = torch.ones((5, 3) if data_axis is None else (0, 5, 3), requires_grad=True)
    result = func.vmap(call, (data_axis, 0))(data, torch.zeros(0, 5, dtype=torch.int64))
    assert (result.shape, result.dtype) == (shape, dtype)
    if result.is_floating_point():
        assert torch.equal(torch.autograd.grad(result.sum(), data)[0], torch.zeros_like(data))


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
def test_every_nesting_of_modes_gives_the_hessian(outer, inner):
    def product(u):
        return strew.scatter(torch.ones(1), [0, 0, 0], u, "mul").sum()

    hessian = outer(inner(product))(torch.tensor([2.0, 0.0, 5.0]))
    assert hessian.tolist() == [[0, 5, 0], [5, 0, 2], [0, 2, 0]]


@pytest.mark.parametrize("op", ["set", "add", "mul", "div", "mean"])
def test_complex_gradients_follow_pytorchs_convention(op):
    inputs = arguments(dtype=torch.complex128, requires_grad=True)
    assert gradcheck(CALLS[f"scatter-{op}"], inputs, check_forward_ad=True, fast_mode=True)


@pytest.mark.parametrize(
    ("op", "of_x", "of_updates"),
    [
        ("set", [0, 0, 1], [0, 0, 1, 0, 1]),
        ("max", [0.25, 1, 1], [0.25, 0.25, 0.25, 0, 0]),
        ("mul", [8, 0, 1], [8, 8, 8, 0, 3]),
    ],
)
def test_duplicates_ties_zeros_and_skipped_updates(op, of_x, of_updates):
    x, updates = leaf([2, 3, 4]), leaf([2, 2, 2, np.nan, 0])
    strew.scatter(x, [0, 0, 0, 9, 1], updates, op, bounds="drop").sum().backward()
    assert (x.grad.tolist(), updates.grad.tolist()) == (of_x, of_updates)


def test_torch_scatter_gives_a_whole_tie_to_its_arg():
    src = leaf([5, 1, 5, -0.0, 0.0])
    values, arg = torch_scatter.scatter_max(src, torch.tensor([0, 0, 0, 2, 2]))
    values.sum().backward()
    assert_same_bits(values.detach(), np.float32([5, 0, 0]))
    assert (arg.tolist(), src.grad.tolist()) == ([0, 5, 3], [1, 0, 0, 1, 0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_gradient_has_the_bits_of_the_serial_sum_on_any_threads(dtype, rng):
    ids = torch.from_numpy(rng.zipf(1.3, 5000) % 50)
    cotangent = torch.from_numpy(rng.normal(size=(5000, 4))).to(dtype)
    table = torch.zeros(50, 4, dtype=dtype, requires_grad=True)
    expected = strew.scatter(table.detach(), ids, cotangent, "add", backend="reference")
    for threads in (1, 3):
        with tuned(threads=threads, eager_threads=True):
            (gradient,) = torch.autograd.grad(strew.gather(table, ids), table, cotangent)
        assert_same_bits(gradient, expected)


def test_other_arrays_join_as_constants():
    index, updates = np.array([1, 1]), torch.ones(2, dtype=torch.float16, requires_grad=True)
    result = strew.scatter(np.float32([5, 6]), index, updates, "add")
    index[:] = 0
    result.backward(torch.tensor([2.0, 3.0]))
    assert (result.tolist(), updates.grad.tolist()) == ([5, 8], [3, 3])


def test_a_plan_may_die_before_the_backward_pass():
    x = leaf([1, 2, 3])
    result = strew.gather(x, strew.plan([2, -1, 2], 3, negative="drop"))
    result.sum().backward()
    assert x.grad.tolist() == [0, 0, 2]


def test_a_plan_serves_both_passes():
    x, plan = torch.ones(5000, 64, requires_grad=True), strew.plan(np.arange(50_000) % 5000, 5000)
    with tuned(threads=2, cache_bytes=2**16):
        rows = torch.ones(50_000, 64)
        assert strew.explain(strew.scatter, x, plan, rows, "add").strategy == "planned"
        assert strew.explain(strew.gather(x, plan).backward, rows).strategy == "planned"


def test_a_linear_call_keeps_only_its_index():
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        CALLS["scatter-add"](*arguments(requires_grad=True))
    assert [tensor.dtype for tensor in saved] == [torch.int64]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: strew.scatter(x, [3], 1, "add"), IndexError, r"scatter: index\[0\] is 3"),
        (lambda x: strew.scatter(x, [0], x.double(), "add"), TypeError, "scatter: updates has"),
        (lambda x: strew.scatter(x, [0], x, "add"), ValueError, "scatter: updates has shape"),
        (lambda x: strew.gather(x, strew.plan([0], 2)), ValueError, "gather: the plan was made"),
        (lambda x: strew.gather(x, [0], out=np.ones(1, "f")), ValueError, "gather: out is a nd"),
        (lambda x: strew.gather(x, [0], out=torch.ones(2)), ValueError, "gather: out is float32"),
        (lambda x: strew.gather(x, [0], fill_value=x[0]), TypeError, "gather: fill_value requ"),
        (lambda x: torch_scatter.segment_csr(x, [0, 2, 1]), IndexError, ".*must be sorted"),
    ],
)
def test_bad_arguments_are_refused_as_without_gradients(call, error, words):
    with pytest.raises(error, match=f"^{words}"):
        call(leaf([1, 2, 3]))


def test_a_list_of_dual_tensors_is_refused():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.tensor(2.0), torch.tensor(1.0))
        with pytest.raises(TypeError, match="updates is a list of tensors"):
            strew.scatter(torch.zeros(2, 1), [0], [[dual]], "add")
        with pytest.raises(TypeError, match="x is a list of tensors"):
            strew.scatter([dual], [0], dual, "add")


def test_the_older_batching_of_autograd_is_refused_by_name():
    with pytest.raises(TypeError, match="vectorize=True"):
        torch.autograd.functional.jacobian(
            lambda x: strew.gather(x, [0]), torch.ones(2), vectorize=True
        )


def test_autograds_zero_tensors_are_read_and_never_written():
    def loss(x):
        picked = strew.gather(x, [1, 1, 0])
        return picked.abs().sum() + (strew.gather(x, [1]) ** 2).sum()

    x = torch.tensor([1.0, -2.0])
    assert torch.autograd.functional.hessian(loss, x).tolist() == [[0, 0], [0, 2]]
    assert not func.jacfwd(func.jacfwd(lambda x: strew.gather(x * 2 + 1, [0])))(x).any()
    with pytest.raises(ValueError, match="immutable zero"):
        strew.gather(x, [0], out=torch._efficientzerotensor(1))


def test_a_skipped_edge_gets_zero_where_the_indices_follow_different_rules():
    x, weights = leaf([3, np.nan]), leaf([2, np.nan])
    sources, targets = strew.plan([0, -1], 2), strew.plan([0, -1], 2, negative="drop")
    strew.gather_scatter(x, sources, targets, "add", weights=weights).sum().backward()
    assert (x.grad.tolist(), weights.grad.tolist()) == ([2, 0], [3, 0])


# In place.


@pytest.mark.parametrize("op", ["set", "mul", "max"])
def test_in_place_calls_differentiate(op):
    def call(x, u):
        whole = torch.cat([x, x])
        view = whole[2:6]
        assert strew.scatter(view, ROWS, u, op, out=view) is view
        return whole

    assert gradcheck(call, arguments(requires_grad=True), check_forward_ad=True)


def test_a_plain_tensor_gains_the_gradient_of_what_is_written_to_it():
    cache, new = torch.zeros(1, 3), leaf([[7]])
    strew.update_cache(cache, 1, new, axis=1)
    (cache * 2).sum().backward()
    assert new.grad.tolist() == [[2]]
    with forward_ad.dual_level():
        cache = torch.zeros(1, 3)
        strew.update_cache(cache, 1, forward_ad.make_dual(new.detach(), new.grad), axis=1)
        assert forward_ad.unpack_dual(cache).tangent.tolist() == [[0, 2, 0]]


@pytest.mark.filterwarnings("ignore")
def test_jit_trace_does_not_lose_a_write():
    def call(x):
        copy = x.clone()
        strew.scatter(copy, torch.tensor([0]), x[1:], "add", out=copy)
        return copy

    traced = torch.jit._trace.trace(call, torch.zeros(2), check_trace=False)
    assert traced(torch.tensor([1.0, 2.0])).tolist() == [3, 2]


def test_a_leaf_is_written_only_without_grad_mode():
    x = leaf([1, 2])
    with pytest.raises(RuntimeError, match="leaf Variable"):
        strew.scatter(x, [0], 1, "add", out=x)
    assert x.tolist() == [1, 2]
    with torch.no_grad():
        assert strew.scatter(x, [0], 1, "add", out=x).tolist() == [2, 2]


@pytest.mark.parametrize("new", [torch.ones(1, 1), leaf([[1]]), [[1]]], ids=type)
def test_autograd_notices_a_write_to_any_cache_that_it_saved(new):
    caches = torch.ones(1, 2), torch.ones(1, 2)
    losses = [(leaf([1, 1]) * cache).sum() for cache in caches]
    strew.update_cache(caches, torch.tensor([0]), (new, new), axis=1)
    for loss in losses:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_refused_call_writes_no_cache():
    caches, new = (torch.zeros(1, 4), torch.zeros(1, 2)), leaf([[1]])
    with pytest.raises(IndexError):
        strew.update_cache(caches, 3, (new, new), axis=1)
    assert not any(cache.any() or cache.requires_grad for cache in caches)


def test_inference_tensors_are_written_in_inference_mode():
    with torch.inference_mode():
        cache = torch.zeros(1, 2)
        assert strew.update_cache(cache, 1, torch.ones(1, 1), axis=1).tolist() == [[0, 1]]


# The direct path.


@each_of(ALL_CALLS)
def test_a_call_without_gradients_goes_past_the_operators(call, monkeypatch):
    framework = ADAPTER.framework(leaf([0]))
    monkeypatch.setattr(type(framework), "apply", None)
    monkeypatch.setattr(type(framework), "update", None)
    with torch.no_grad():
        assert not call(*arguments(requires_grad=True)).requires_grad


@pytest.fixture
def torch_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    "call",
    [
        strew.gather,
        lambda rows, ids: strew.scatter(rows, ids, 1, "add", accumulator=torch.float64),
        lambda rows, ids: strew.segment_reduce(rows, ids, "add", num_segments=len(ids)),
    ],
)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_work_runs_on_pytorchs_threads_where_it_lends_them(call, requires_grad, torch_threads):
    assert (ADAPTER.executor is not None) == (torch.__version__ >= "2.10")
    if ADAPTER.executor is None:
        pytest.skip("this release lends no threads")
    rows, loops = torch.ones(20_000, 32, requires_grad=requires_grad), []
    limit = strew.get_num_threads()
    strew.set_num_threads(2)
    for threads in (1, 2):
        torch_threads(threads)
        before = ADAPTER.executor.loops
        with tuned(eager_threads=True):
            call(rows, torch.arange(len(rows)))
        loops.append(ADAPTER.executor.loops - before)
    strew.set_num_threads(limit)
    assert loops[0] == 0 < loops[1]


@pytest.mark.parametrize("is_planned", [False, True])
def test_the_pull_back_of_torch_func_vjp_works_and_can_be_differentiated(is_planned):
    index, weights = torch.tensor([2, 0, 2]), torch.tensor([1.0, 2, 4], requires_grad=True)
    where = strew.plan(index, 3) if is_planned else index

    def passes(multiply):
        _, pull_back = torch.func.vjp(lambda x: multiply(x, 2 * weights), torch.ones(3))
        (gradient,) = pull_back(torch.tensor([3.0, 5, 7]))
        return gradient.tolist(), torch.autograd.grad(gradient.sum(), weights)[0].tolist()

    assert passes(lambda x, w: strew.scatter(x, where, w, "mul")) == passes(
        lambda x, w: x * torch.stack([w[1], w.new_ones(()), w[0] * w[2]])
    )


def test_a_status_word_keeps_its_references():
    word = torch.zeros(1, dtype=torch.int32)
    holders = [word] * 10  # so that a lost reference fails the test and not the process
    before = sys.getrefcount(word)
    with strew.index_status(word), strew.index_status(holders[0]):
        pass
    assert sys.getrefcount(word) == before


def test_a_status_word_reaches_the_thread_of_a_backward_pass():
    def look(_):
        # On a GPU, a thread of autograd's would run this unless the caller has forbidden that.
        seen.append(contextvars.Context().run(status_word) if is_threaded else status_word())

    x, word, seen = leaf(1), torch.zeros(1, dtype=torch.int32), []
    x.register_hook(look)
    with strew.index_status(word):
        is_threaded = torch.autograd.is_multithreading_enabled()
        x.backward()
    is_threaded = torch.autograd.is_multithreading_enabled()
    x.backward()
    assert (seen[0] is word, seen[1], is_threaded) == (True, None, True)
