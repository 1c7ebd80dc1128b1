"""strew's own calls through `torch.onnx.export`: ONNX Runtime gives their values at any size."""

import math

import pytest
import torch
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from torch.testing import assert_close

import strew
from strew.dialects import jax, onnx
from support.onnx_export import EXPORTERS, by_torchscript, in_runtime

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def arguments(rows, steps, width):
    seeded = torch.Generator().manual_seed(rows)
    x, updates = (torch.randn(n, width, generator=seeded) for n in (rows, steps))
    return x, updates, torch.randint(-rows, rows, (steps,), generator=seeded)


def every_form(x, u, i):
    each, ids, steps = (
        i[:, None].expand_as(u),
        torch.where(i < 0, i + x.size(0), i),
        torch.arange(i.size(0)),
    )
    pairs = torch.stack([i, steps % 2 - 1], 1)
    starts, cube = steps[:2] % 2, torch.stack([x, -x])
    cache = cube.clone()
    strew.update_cache(cache, starts, torch.stack([u[:2], u[1:3]]), axis=1)
    return (
        strew.scatter(x, i, u, "add"),
        strew.scatter(x.t(), i.int(), 2.0, "sub", axis=-1),
        strew.scatter_elements(x, each, u, "max"),
        strew.scatter_nd(x, pairs, u[:, 0], "set"),
        strew.gather(x, torch.stack([i, ids])),
        strew.gather_elements(x, each),
        strew.gather_nd(x, pairs),
        strew.segment_reduce(u, ids, "mean"),
        strew.segment_reduce(u, ids, "min", num_segments=x.size(0)),
        cache,
        strew.scatter((x > 0).int() * 2**30 - 3, i, (u > 0).int() * 2**30 - 2**25 - 1, "mean"),
        strew.read_cache(cube, starts, 2, axis=1),
    )


def odd_cases(x, u, i):
    ids, tuples, cube = torch.where(i < 0, i + x.size(0), i), i[:, None], torch.stack([x, -x])
    spoiled = u.masked_fill(u > 1, math.nan)
    return (
        *(
            strew.scatter(x, i, u, op, include_self=include_self)
            for op in ("add", "mul", "min", "max", "mean")
            for include_self in (True, False)
        ),
        *(strew.scatter((9 * x).long(), i, (9 * u).long(), op) for op in ("add", "max", "mean")),
        *(strew.scatter((x > 0).byte(), i, (u > -1).byte() * 200, op) for op in ("sub", "mean")),
        strew.scatter(x.half(), i, u.half(), "add"),
        strew.scatter(x > 0, i, u > 0, "set"),
        strew.scatter(x, i, spoiled, "max"),
        strew.scatter(x, i[0], u[0], "add"),
        strew.scatter(x, torch.stack([i, i]), u, "add"),
        strew.scatter(x, [0, -1], 1, "add"),
        strew.scatter_nd(x, tuples, u, "mul"),
        strew.scatter_nd(x, tuples[:, :0], x, "add"),
        strew.gather_nd(x, tuples[:, :0]),
        onnx.gather_nd(cube, torch.stack([tuples, ids[:, None]]), batch_dims=1),
        strew.read_cache(cube, i[0] * 0 + 1, 2, axis=1),
        strew.read_cache(cube, torch.stack([ids % 2, ids % 2], 1), 1, axis=2),
        strew.segment_reduce(u.t(), ids, "add", axis=1, num_segments=x.size(0), fill_value=7),
        onnx.scatter_nd(x, tuples, u, "add"),
        strew.update_paged_cache(cube.transpose(1, 2).clone(), ids + 2, u, axis=2),
        strew.read_paged_cache(cube, i, negative="from_end"),
        onnx.gather(x, i),
        onnx.tensor_scatter(cube, cube[:, :1] * 2, ids[:2], axis=1),
    )


@pytest.mark.parametrize(
    ("function", "exporter"),
    [*((every_form, name) for name in EXPORTERS), (odd_cases, "torchscript")],
)
def test_the_runtime_gives_the_same_values_at_other_sizes(function, exporter):
    run = in_runtime(EXPORTERS[exporter](function, arguments(5, 9, 4)))
    later = arguments(8, 30, 3)
    assert_close(run(*later), list(function(*later)), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("call", "bad"),
    [
        (lambda x, i: strew.gather(x, i[:, 0]), [3, 0]),
        (lambda x, i: strew.gather(x, i[:, 0]), [-4, 0]),
        (lambda x, i: strew.gather(x, i[:, 0], negative="out_of_range"), [-1, 0]),
        (strew.gather_nd, [0, 3]),
        (lambda x, i: strew.scatter_nd(x, i, 1, "add"), [1, -4]),
        (lambda x, i: strew.segment_reduce(x[:1], i[:, 0], "add", num_segments=2), [-1, 0]),
        (lambda x, i: strew.read_cache(x, i, 2, axis=1), [0, 2]),
    ],
)
def test_the_runtime_refuses_an_index_that_strew_refuses(call, bad):
    x, bad = torch.ones(3, 3), torch.tensor([bad])
    with pytest.raises(IndexError):
        call(x, bad)
    with pytest.raises((Fail, InvalidArgument)):
        in_runtime(by_torchscript(call, (x, torch.tensor([[1, 1]]))))(x, bad)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda x, u, i: strew.gather(x, i, bounds="clamp"), 'has no bounds="clamp"'),
        (lambda x, u, i: strew.gather(x, i, negative="drop"), 'has no negative="drop"'),
        (lambda x, u, i: strew.scatter(x, i, u, "div"), 'no scatter for op "div"'),
        (lambda x, u, i: strew.scatter(x, i, u, "set", nan="skip"), 'no nan="skip"'),
        (lambda x, u, i: strew.scatter(x, i, u, "add", accumulator="exact"), "no accumulator"),
        (lambda x, u, i: strew.scatter(x > 0, i, u > 0, "add"), "for torch.bool"),
        (lambda x, u, i: strew.at(x)[i].add(u), "no key form"),
        (lambda x, u, i: jax.ops.segment_sum(u, i, 5), "ONNX has"),
        (lambda x, u, i: strew.segment_softmax(u, i.abs()), "no such operation"),
        (lambda x, u, i: strew.segment_reduce(u, i.abs(), "std"), "no such operation"),
        (lambda x, u, i: strew.gather_scatter(x, i, i.abs(), "add"), "gather, multiply"),
        (lambda x, u, i: strew.read_paged_cache(x.char(), i.abs(), scale=2), "takes a scale"),
        (lambda x, u, i: strew.coalesce(u, i.abs()), "Unique"),
    ],
)
def test_the_others_say_why_not(call, reason):
    with pytest.raises(
        NotImplementedError, match=f"cannot be exported to ONNX, because .*{reason}"
    ):
        by_torchscript(call, arguments(5, 9, 4))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, u, i: strew.gather(x, [i[0], i[1]]),
        lambda x, u, i: strew.scatter(x, [0, 1], [u[1], u[0]], "add"),
        lambda x, u, i: strew.read_cache(u[None], 0, x.size(0)),
    ],
)
def test_a_tensor_that_becomes_a_number_is_not_frozen(call):
    with pytest.raises(TypeError, match="would keep the present value"):
        by_torchscript(call, arguments(5, 9, 4))
