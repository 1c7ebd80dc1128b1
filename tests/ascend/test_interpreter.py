"""Check 1: the kernels in Triton's interpreter, whose bfloat16 arithmetic is wrong and left out."""

import itertools
import os

import numpy as np
import pytest
import torch
import torch_npu

import strew
from strew._operation import Operation
from strew.dialects import ascend, onnx
from strew.frameworks.torch._ascend import kernels, launch
from support import npu

assert os.environ.get("TRITON_INTERPRET") == "1"

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")


@pytest.fixture
def next_count(device, monkeypatch):
    """Return a function that moves on to another number of programs."""
    counts = itertools.cycle((1, 2, 5, 40, 3, 7, 1))

    def change():
        count = next(counts)
        monkeypatch.setattr(launch, "count_cores", lambda _: count)

    return change


@pytest.fixture
def launched(monkeypatch):
    seen, original = [], launch.launch

    def record(kernel, *arguments, **constants):
        seen.append(kernel)
        original(kernel, *arguments, **constants)

    monkeypatch.setattr(launch, "launch", record)
    return seen


@pytest.mark.parametrize("name", npu.SUITES)
def test_every_case_of_the_suite_has_the_serial_bits(device, next_count, name):
    # Its long sums would take a minute here. They run on the compiler's output.
    changed = {"op": "set"} if name == "scatter" else {}
    npu.assert_identical(device.check_suite(name, next_count, **changed))


@npu.every_check
def test_the_calls_give_what_the_cpu_does(device, check):
    check(device, *[npu.SUMMED] * (check is npu.sums))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("fold", "tl.load(from_windows + step)", "tl.load(from_windows + step // 2 * 2)"),
        ("fold", "if rounds_each:", "if False:"),
        ("resolve", "extent - length - near)", "extent - length - near - 1)"),
    ],
    ids=["lost update", "wide sum", "off by one"],
)
def test_the_suite_finds_a_broken_kernel(device, broken, monkeypatch, name, old, new):
    def report():
        options = {"dtypes": ["float16"], "index_dtypes": ["int32"], "skip": ["long", "wide"]}
        return str(device.check_suite("ascend.tensor_scatter_sub", count=16, **options))

    assert "16 identical" in report()
    monkeypatch.setattr(kernels, name, broken(name, old, new))
    assert "16 identical" not in report()
    assert "the kernel raised" not in report()


def test_a_bad_index_is_named_and_nothing_is_written(device):
    cache = device.put(np.zeros((2, 4), np.int32))
    with pytest.raises(IndexError, match=r"scatter: the index at \[1\] is \[1, 3\].* window of 2"):
        ascend.scatter(cache, [0, 3], [[1, 2], [3, 4]], axis=1)
    assert not device.get(cache).any()


def test_an_output_that_overlaps_itself_is_refused(device):
    memory = device.put(np.zeros(4, np.float32))
    x, rows = memory.as_strided((3, 2), (1, 1)), device.put(np.ones((3, 2), np.float32))
    for write in (
        lambda: strew.scatter(x, [0, 1], 1, "add", out=x),
        lambda: strew.update_paged_cache(x, [2, 1], [5, 6]),
        lambda: strew.gather(rows, [0, 1, 2], out=x),
        lambda: torch.ops.strew.update(
            Operation("scatter", "add").text(), [x], [torch.arange(3)], [rows]
        ),
    ):
        with pytest.raises(ValueError, match="may overlap itself"):
            write()
    assert not device.get(memory).any()


@pytest.mark.parametrize("scale", [0, [1, -1], np.float32([1, 0]), np.float16([np.nan, 1])])
def test_a_bad_scale_on_the_host_is_refused(device, scale):
    cache = device.put(np.zeros((1, 1, 2), np.int8))
    with pytest.raises(ValueError, match="positive"):
        strew.update_paged_cache(cache, [0], [[1, 1]], scale=scale)
    with pytest.raises(ValueError, match="positive"):
        strew.read_paged_cache(cache, [0], scale=scale)


def test_tensors_on_the_host_and_on_the_device_do_not_mix(device, monkeypatch):
    class Elsewhere(torch.Tensor):
        is_npu, is_cpu, device = True, False, torch.device("cpu", 1)

    monkeypatch.setattr(torch.Tensor, "is_npu", False)
    x, index = torch.zeros(3), torch.tensor([0])
    for call in (
        lambda: strew.scatter(x, index, torch.ones(1).as_subclass(Elsewhere), "add", out=x),
        lambda: strew.gather(x, index.as_subclass(Elsewhere)),
    ):
        with pytest.raises(ValueError, match="on both cpu and cpu:1"):
            call()


def test_a_private_format_is_refused(device, monkeypatch):
    monkeypatch.setattr(torch_npu, "get_npu_format", lambda _: 29)
    with pytest.raises(NotImplementedError, match="private format"):
        strew.gather(device.put(np.float32([1])), [0])


def test_the_gradient_of_broadcast_float32_says_why_it_is_refused(device):
    update = device.put(np.float32([1])).requires_grad_()
    result = strew.scatter(device.put(np.float32([1, 2])), [0, 1], update, "add")
    with pytest.raises(NotImplementedError, match="gradient of a broadcast argument"):
        result.sum().backward()


def test_updates_that_overlap_the_target_are_read_first(device):
    x = device.put(np.float32([1, 2, 4]))
    strew.scatter(x, [1, 2], x[:2], "add", out=x)
    assert device.get(x).tolist() == [1, 3, 6]


def test_gradients_run_on_the_kernels_too(device, launched):
    x, updates = (device.put(np.float32(v)).requires_grad_() for v in ([1, 2, 3], [4, 5, 6]))
    result = strew.gather(strew.scatter(x, [2, 0, 2], updates, "set"), [2, 2, 1])
    launched.clear()
    bars = torch.autograd.grad(result, (x, updates), device.put(np.float32([1, 2, 4])))
    assert [device.get(bar).tolist() for bar in bars] == [[0, 4, 0], [0, 0, 3]]
    assert {kernels.fold, kernels.move} <= set(launched)


def test_a_compiled_write_reaches_the_kernels(device, launched):
    def write(cache, slots, tokens):
        strew.update_paged_cache(cache, slots, tokens, scale=0.5, negative="drop")

    cache = torch.zeros(2, 2, dtype=torch.int8)
    compiled = torch.compile(write, backend="aot_eager", fullgraph=True)
    compiled(cache, torch.tensor([3, -1, 0]), torch.tensor([1.0, 2.0, 99.0]))
    assert cache.tolist() == [[127, 0], [0, 2]]
    assert launched == [kernels.resolve, kernels.quantize, kernels.move]


@pytest.mark.parametrize(
    ("call", "missing"),
    [
        (lambda x, i: strew.scatter(x, i, x, "max"), 'op "max"'),
        (lambda x, i: strew.scatter(x.double(), i, 1, "add"), '"add" of float64'),
        (lambda x, i: strew.scatter(x, i, x, "add", accumulator="exact"), 'accumulator="exact"'),
        (lambda x, i: strew.scatter(x, i, x, "add", accumulator="float64"), "a sum in float64"),
        (lambda x, i: strew.scatter(x, i, x, "add", include_self=False), "include_self"),
        (lambda x, i: strew.scatter(x, i, x, "set", nan="skip"), 'nan="skip"'),
        (lambda x, i: strew.gather(x, i, backend="reference"), "backend"),
        (lambda x, i: strew.gather(x, i.to(torch.uint64)), "uint64"),
        (strew.gather_elements, "this function"),
        (onnx.gather, "this function"),
        (lambda x, i: strew.at(x)[1:].get(), "this function"),
        (lambda x, i: strew.segment_reduce(x, i, "add"), "this function"),
        (strew.coalesce, "this function"),
        (
            lambda x, i: strew.read_cache(x.char()[None], 0, 1, axis=1, scale=1, dtype=float),
            "a read",
        ),
        (lambda x, i: strew.segment_softmax(x, i, num_segments=2), "this function"),
        (lambda x, i: strew.gather_scatter(x, i, i, "add"), "this function"),
        (lambda x, i: ascend.tensor_scatter_sub(x, i[:, None], x, flat_bounds=True), "flat_bounds"),
        (lambda x, i: torch.vmap(strew.gather, (0, None))(x[None], i), "vmap"),
    ],
)
def test_what_the_device_lacks_is_refused_and_not_done_on_the_host(device, call, missing):
    with pytest.raises(NotImplementedError, match=f"no kernel for {missing}.* on an NPU"):
        call(device.put(np.float32([1, 2])), device.put(np.array([1, 1])))


def test_shapes_and_types_are_checked_in_cpp(device):
    x = device.put(np.zeros((2, 3), np.float32))
    with pytest.raises(ValueError, match=r"ascend.tensor_scatter_sub: updates has shape"):
        ascend.tensor_scatter_sub(x, [[0]], x)
    with pytest.raises(TypeError, match="x has dtype float64"):
        ascend.tensor_scatter_sub(x.double(), [[0]], x.double()[:1])
