"""`torch.jit.trace` keeps a call whole: it freezes nothing, and can be saved."""

import numpy as np
import pytest
import torch

import strew
from strew.dialects import jax
from support import assert_same_bits
from support.every_call import CALLS, assert_same_results
from support.segment_calls import both_passes, parts
from support.torchscript import reloaded, trace

pytestmark = [
    pytest.mark.filterwarnings("ignore:`torch.jit"),
    pytest.mark.filterwarnings("error::torch.jit.TracerWarning"),
]

EXAMPLE = torch.tensor([1.0, 2, 3]), torch.tensor([0, 2, 1])
LATER = torch.tensor([5.0, 6, 7, 9, -1]), torch.tensor([1, 1, 0, 4, 3])
PLAN = strew.plan([2, 0, 2], 3, negative="drop")


@pytest.mark.parametrize(
    "call", [call for call in CALLS if not call.name.startswith("plan")], ids=lambda call: call.name
)
def test_every_call_gives_the_same_bits_from_a_saved_trace(call):
    def tensors(scale):
        arrays = call.arguments().values()
        return [torch.from_numpy(a * scale if a.dtype.kind == "f" else a) for a in arrays]

    def function(*arrays):
        return tuple(call.results(dict(zip(call.arguments(), arrays, strict=True))))

    traced = reloaded(trace(function, tensors(1), check_trace=False))
    assert_same_results(parts(traced(*tensors(3))), function(*tensors(3)))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, ids: strew.segment_reduce(x, ids, "add"),
        lambda x, ids: strew.segment_reduce(x, ids, ("mean",), num_segments=x.size(0) + 2)[0],
        lambda x, ids: strew.segment_softmax(x, ids, num_segments=x.size(0)),
        lambda x, ids: strew.coalesce(x, ids)[1],
        lambda x, ids: strew.at(x)[x > 2].get(),
        lambda x, ids: strew.at(x)[..., None, ids[0] : x.size(0)].get(),
        lambda x, ids: strew.gather(x, [ids[0], ids[1]]),
        lambda x, ids: strew.gather(x, ids + 1, bounds="drop", fill_value=ids[0].to(torch.int8)),
        lambda x, ids: strew.read_cache(x[None], 1, x.size(0) - 1, axis=1),
    ],
)
def test_sizes_and_numbers_follow_the_inputs(call):
    traced = reloaded(trace(call, (EXAMPLE[0].clone().requires_grad_(), EXAMPLE[1])))
    assert_same_results(both_passes(traced, *LATER), both_passes(call, *LATER))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: strew.scatter(x, np.array([2, 0]), np.float32(0.1), "add"),
        lambda x: strew.scatter(np.float32([1, 2, 3]), range(3), x, "mul"),
        lambda x: strew.scatter(x, PLAN, [float("inf"), float("nan"), 1], "max"),
        lambda x: strew.scatter(x.to(torch.complex64), (0, 1), 2j, "add"),
        lambda x: strew.segment_reduce(x, PLAN, "add", dtype=torch.float64, accumulator=np.float64),
        lambda x: jax.at(x)[7].get(mode="fill", fill_value=-0.0),
    ],
)
def test_constants_of_every_kind_are_kept(call):
    traced = reloaded(trace(call, EXAMPLE[0], check_trace=False))
    assert_same_bits(traced(LATER[0][:3]), call(LATER[0][:3]))


def test_a_numpy_array_is_not_written_in_a_copy():
    out = np.zeros(3, np.float32)
    with pytest.raises(ValueError, match="out is read-only"):
        trace(lambda x, ids: strew.gather(x, ids, out=out), EXAMPLE)


def test_a_traced_index_cannot_be_planned():
    with pytest.raises(TypeError, match="is traced, but this call needs its value"):
        trace(lambda x, ids: strew.gather(x, strew.plan(ids, 3)), EXAMPLE)


@pytest.mark.parametrize(
    "text",
    [
        '{"format": 2, "module": "strew._api.gather", "function": "gather"}',
        '{"format": 1, "module": "strew._api.gather", "function": "gone"}',
        '{"format": 1, "module": "strew._api.gone", "function": "gather"}',
        '{"format": 1, "module": "os", "function": "getcwd"}',
    ],
)
def test_a_call_that_this_release_lacks_is_refused(text):
    with pytest.raises(ValueError, match="trace the model again"):
        torch.ops.strew.call(text, [EXAMPLE[0]])
