"""PyTorch under `strew.patch`, against PyTorch without it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import strew
from strew.frameworks.torch import _aten
from support import assert_same_bits
from support.torch_calls import CALLS, Maker, assert_agrees

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*deprecated")

INDEX = torch.tensor([2, 0, 2, 2, 1])
WIDE = INDEX[:, None].expand(5, 3)


@pytest.fixture(autouse=True)
def _one_thread():
    """Only on one thread does PyTorch have a single right answer."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def scatter_once():
    return torch.zeros(3).index_add_(0, INDEX, torch.ones(5))


def outcome(name, seed):
    """Return a seeded call's options, and its result or error with all that it has changed."""
    maker = Maker(seed)
    arguments, options = CALLS[name](maker)
    method, x = name.split()[0], maker.input
    spelling = maker.pick(["new", "in place"] + ([] if method == "index_put" else ["out"]))
    try:
        if spelling == "out":
            out = x.new_empty(maker.pick([x.shape, x.shape, [0]]))
            result = getattr(torch, method)(x, *arguments, **options, out=out)
            assert result is out
        else:
            result = getattr(x, method + "_" * (spelling == "in place"))(*arguments, **options)
    except (IndexError, RuntimeError, TypeError) as error:
        return options, error, x
    return options, result, x


@pytest.mark.parametrize("name", [name for name in CALLS if name not in ("gather", "index_select")])
def test_results_and_errors_are_pytorchs(name):
    seeds = range(400)
    stock = [outcome(name, seed) for seed in seeds]
    with strew.patch("torch") as report:
        patched = [outcome(name, seed) for seed in seeds]
    for seed, (options, expected, stock_x), (_, actual, x) in zip(
        seeds, stock, patched, strict=True
    ):
        if isinstance(expected, Exception):
            lacks_kernel = "not implemented for" in str(expected) or "ASSERT" in str(expected)
            if not (name == "index_reduce" and lacks_kernel):
                assert repr(actual) == repr(expected), seed
            continue
        assert isinstance(actual, torch.Tensor), (seed, actual)
        assert_agrees(actual, expected, options.get("reduce"))
        assert (actual is x) == (expected is stock_x), seed
        assert (actual.stride(), x._version) == (expected.stride(), stock_x._version), seed
    assert report.taken > 50
    assert report.declined > 0


def assign(key):
    def model(x, source):
        result = x.clone()
        result[key] = source[: result[key].shape[0], :1].reshape(-1, *[1] * (result[key].ndim - 1))
        return result

    return model


# A model of x, of shape (4, 3), and a source of shape (5, 3); and what it must reach in each pass.
MODELS = {
    "scatter_add": (lambda x, s: x.scatter_add(0, WIDE, s), "scatter_add", None),
    "scatter": (lambda x, s: x.clone().scatter_(0, WIDE, s), "scatter_", "scatter"),
    "amax": (lambda x, s: x.scatter_reduce(0, WIDE, s, "amax"), "scatter_reduce", "scatter_add"),
    "mean": (lambda x, s: x.scatter_reduce(0, WIDE, s, "mean"), "scatter_reduce", "scatter_add"),
    "index_add": (lambda x, s: x.index_add(0, INDEX, s, alpha=2), "index_add", None),
    "index_copy": (lambda x, s: x.index_copy(0, INDEX, s), "index_copy", None),
    "index_reduce": (lambda x, s: x.index_reduce(0, INDEX, s, "amin"), "index_reduce", "index_add"),
    "assignment": (assign((INDEX,)), "index_put_", "index_put_"),
    "assigned columns": (assign((slice(None), INDEX)), "index_put_", "index_put_"),
    "put": (lambda x, s: x.put(WIDE - 1, s, accumulate=True), "put_", None),
    "gather": (lambda x, s: x.gather(0, WIDE) * s, None, "scatter_add_"),
    "index_select": (lambda x, s: x.index_select(0, INDEX) * s, None, "index_add_"),
    "indexing": (lambda x, s: x[INDEX] * s, None, "index_put_"),
    "parted indices": (lambda x, s: x.view(4, 1, 3)[INDEX, :, INDEX] * s, None, "index_put_"),
    "take": (lambda x, s: x.take(WIDE) * s, None, "put_"),
    "embedding": (
        lambda x, s: torch.nn.functional.embedding(INDEX[None], x, padding_idx=1) * s,
        None,
        "embedding_dense_backward",
    ),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", MODELS)
def test_both_passes_are_taken_and_give_pytorchs_bits(name, dtype):
    model, in_forward, in_backward = MODELS[name]
    inputs = [torch.randn(rows, 3, dtype=dtype, requires_grad=True) for rows in (4, 5)]
    expected = model(*inputs)
    upstream = torch.randn_like(expected)
    expected_gradients = torch.autograd.grad(expected, inputs, upstream)
    with strew.patch("torch") as forward:
        result = model(*inputs)
    with strew.patch("torch") as backward:
        gradients = torch.autograd.grad(result, inputs, upstream)
    for actual, wanted in zip((result, *gradients), (expected, *expected_gradients), strict=True):
        assert_same_bits(actual.detach(), wanted.detach())
    assert list(forward.calls) == ([in_forward] if in_forward else [])
    assert in_backward is None or in_backward in backward.calls
    assert forward.declined == backward.declined == 0


def _scatter_add(x):
    return x.scatter_add(0, WIDE[:4], x * x)


def _in_inference_mode(x):
    with torch.inference_mode():
        return _scatter_add(x.clone())


def _with_default_device(x):
    with torch.device("meta"):
        return _scatter_add(x)


def _under_a_dispatch_mode(x):
    with FlopCounterMode(display=False):
        return _scatter_add(x)


class _Subclass(torch.Tensor):
    pass


CONTEXTS = {
    "vmap": lambda x: torch.func.vmap(_scatter_add)(torch.stack([x, 2 * x])),
    "jvp": lambda x: torch.func.jvp(_scatter_add, (x,), (x,))[1],
    "hessian": torch.func.hessian(lambda x: _scatter_add(x).square().sum()),
    "conjugate": lambda x: _scatter_add(torch.complex(x, x).conj()),
    "subclass": lambda x: _scatter_add(x.as_subclass(_Subclass)),
    "inference": _in_inference_mode,
    "function mode": _with_default_device,
    "dispatch mode": _under_a_dispatch_mode,
}


@pytest.mark.parametrize("name", CONTEXTS)
def test_it_works_beneath_pytorchs_transforms_and_modes(name):
    x = torch.randn(4, 3)
    expected = CONTEXTS[name](x)
    with strew.patch("torch") as report:
        result = CONTEXTS[name](x)
    assert type(result) is type(expected)
    assert torch.equal(result, expected)
    assert (report.taken > 0, report.declined) == (True, 0)


def test_dynamo_does_not_trace_the_kernels():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    uncompiled = torch.compiler.disable(_scatter_add, recursive=False)
    compiled = torch.compile(lambda x: uncompiled(_scatter_add(x)), backend=backend)
    x = torch.randn(4, 3)
    with strew.patch("torch") as report:
        result = compiled(x)
    assert torch.equal(result, _scatter_add(_scatter_add(x)))
    assert (report.taken, report.declined, len(graphs)) == (2, 0, 1)


def test_whole_axes_may_stand_anywhere_among_the_indices(rng):
    parts = [None, None, INDEX, INDEX[:2, None], INDEX[0]]
    for _ in range(100):
        x = torch.randn(3, 4, 3, 3)
        key = [parts[i] for i in rng.integers(len(parts), size=rng.integers(1, 5))]
        if all(index is None for index in key):
            continue
        values, accumulate = torch.randn_like(torch.ops.aten.index(x, key)), bool(rng.integers(2))
        expected = torch.ops.aten.index_put(x, key, values, accumulate)
        with strew.patch("torch") as report:
            result = torch.ops.aten.index_put(x, key, values, accumulate)
        assert report.taken == 1
        torch.testing.assert_close(result, expected)


def test_overwriting_a_saved_tensor_is_still_noticed():
    saved = torch.ones(3, requires_grad=True).exp()
    with strew.patch("torch"):
        saved.detach().index_add_(0, INDEX, torch.ones(5))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_declined_calls_run_in_pytorch_and_say_why():
    x = torch.zeros(3, 2)
    with strew.patch("torch") as report:
        x.index_put_((x == 0,), torch.tensor(7.0))
        x.T.put_(torch.tensor([1]), torch.tensor([5.0]))
        with pytest.raises(RuntimeError, match="index 9 is out of bounds"):
            x.scatter_add(0, torch.tensor([[9]]), x)
    assert x.tolist() == [[7, 7], [5, 7], [7, 7]]
    assert (report.taken, report.declined) == (0, 3)
    assert report.reasons == {
        ("index_put_", "one value through a mask is a masked_fill, not a scatter"): 1,
        ("put_", "the tensor is not contiguous"): 1,
        ("scatter_add", "an index does not fit the tensor"): 1,
    }
    assert "1  put_: the tensor is not contiguous" in str(report)


def registrations():
    return torch._C._dispatch_dump("aten::index_add_")


def test_it_is_opt_in_and_leaves_nothing_behind():
    before = registrations()
    report = strew.patch("torch")
    assert registrations() != before
    scatter_once()
    report.undo()
    report.undo()
    scatter_once()
    assert (report.calls, registrations()) == ({"index_add_": 1}, before)
    with pytest.raises(RuntimeError, match="has been undone"), report:
        pass
    with pytest.raises(KeyError), strew.patch("torch"):
        raise KeyError
    assert registrations() == before


def test_patches_may_overlap_in_any_order():
    first = strew.patch("torch")
    scatter_once()
    with strew.patch("torch") as second:
        scatter_once()
        first.undo()
        scatter_once()
        scatter_once()
    scatter_once()
    assert (first.taken, second.taken) == (2, 3)


def test_other_threads_are_rerouted_and_counted():
    with strew.patch("torch") as report, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: scatter_once().tolist(), range(200)))
    assert (results, report.taken) == ([[1, 1, 3]] * 200, 200)


@pytest.mark.parametrize(("name", "hint"), [("jax", '"torch"'), ("tensorflow", "register_kernels")])
def test_other_frameworks_are_refused(name, hint):
    with pytest.raises(ValueError, match=hint):
        strew.patch(name)


def test_a_gpu_on_which_no_kernel_starts_is_left_to_pytorch(monkeypatch):
    def fail(*_):
        raise RuntimeError("could not launch: no kernel image is available")

    monkeypatch.setattr(strew._core, "backends", lambda: ["cpu", "cuda"])
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    _aten._check_gpu(torch.device("cpu", 0))
    monkeypatch.setattr(strew, "scatter", fail)
    with pytest.raises(_aten._DeclinedError, match="no kernel image"):
        _aten._check_gpu(torch.device("cpu", 1))
