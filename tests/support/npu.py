"""Runs strew's calls on tensors of an NPU, or of whatever stands in for one, beside the CPU's."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import torch

import strew
from strew._arrays import as_numpy, from_numpy
from strew.dialects import ascend
from strew.porting._operators import operator_named
from support import assert_same_bits, random_values

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
SUMMED = [np.dtype(name) for name in ("float16", "float32", "int8", "uint8", "int16", "int32")]
CODES = [np.dtype(t) for t in (np.int8, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)]
MOVED = ["bool", "int8", "float16", BFLOAT16, "float32", "int64"]
INDICES = ["int32", "int64", "int8", "uint8", "int16"]

# Each operator's conformance suite, with the arguments of `check_kernel`.
SUITES = {
    "ascend.tensor_scatter_sub": {},
    "ascend.scatter": {},
    "ascend.scatter_nd_update": {},
    "ascend.scatter_pa_kv_cache": {},
    "ascend.quant_scatter": {},
    "scatter": {"op": "add", "dtypes": SUMMED, "index_dtypes": INDICES},
    "scatter_nd": {"op": "set", "dtypes": MOVED, "index_dtypes": INDICES},
    "update_cache": {"dtypes": MOVED, "index_dtypes": INDICES},
    "update_paged_cache": {"dtypes": MOVED, "index_dtypes": INDICES},
}


class Device:
    """`place` puts a CPU tensor on the device, and `fetch` brings one back."""

    def __init__(self, place, fetch):
        self._place, self._fetch = place, fetch

    def put(self, value):
        """Return arrays as tensors on the device, with their strides."""
        if isinstance(value, tuple):
            return tuple(map(self.put, value))
        if not isinstance(value, np.ndarray):
            return value
        host = from_numpy(value, torch.empty(0))
        span = 1 + sum((n - 1) * step for n, step in zip(host.shape, host.stride(), strict=True))
        memory = host.as_strided((span if host.numel() else 0,), (1,)).clone()
        return self._place(memory).as_strided(host.shape, host.stride())

    def zeros(self, shape):
        """Return int8 zeros, for which the host touches no memory."""
        return self._place(torch.from_numpy(np.zeros(shape, np.int8)))

    def get(self, tensor):
        return as_numpy(self._fetch(tensor.detach()))

    def check_suite(self, name, before_each=lambda: None, **changed):
        """Return the report of the operator's conformance suite."""
        operator = operator_named(name)

        def kernel(x, indices, updates, **options):
            before_each()
            placed = self.put(x)
            given = {key: self.put(value) for key, value in options.items()}
            call = operator.bind(placed, self.put(indices), self.put(updates), given)
            try:
                return self.get(call.run())
            except IndexError:
                x[...] = self.get(placed)  # so that the suite sees any write before the refusal
                raise

        return strew.testing.check_kernel(kernel, name, **SUITES[name] | changed)

    def assert_agrees(self, function, *arguments, **options):
        """Compare all that a call returns, writes or raises with the reference on the CPU."""

        def outcome(convert, read):
            given = [convert(argument) for argument in arguments]
            try:
                result = function(*given, **{key: convert(v) for key, v in options.items()})
            except IndexError:
                result = None
            arrays = [part for item in (result, *given) for part in _parts(item)]
            return [result is None, *map(read, arrays)]

        refused, *found = outcome(self.put, self.get)
        is_refused, *expected = outcome(_copied, np.asarray)
        assert refused == is_refused
        for own, wanted in zip(found, expected, strict=True):
            assert_same_bits(own, wanted)


def _parts(item):
    parts = item if isinstance(item, tuple) else (item,)
    return [part for part in parts if isinstance(part, np.ndarray | torch.Tensor)]


def _copied(value):
    if isinstance(value, tuple):
        return tuple(map(_copied, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def assert_identical(report):
    assert report, str(report)
    assert "424 identical" in str(report), str(report)


# Each of these takes a `Device`, and together they launch every variant of every kernel.


def sums(device, dtypes=(*SUMMED, BFLOAT16)):
    rng = np.random.default_rng(0)
    for dtype, op in itertools.product(dtypes, ("add", "sub")):
        # Wider than a tile.
        x, updates = (random_values(rng, (rows, 2100), dtype) for rows in (3, 12))
        index = rng.integers(-3, 3, 12)
        device.assert_agrees(strew.scatter, x, index, updates, op)
        device.assert_agrees(strew.scatter, x, index, updates, op, accumulator="element")


def policies(device):
    rng = np.random.default_rng(0)
    x, cube = (random_values(rng, shape, np.float32) for shape in ((5, 3), (3, 4, 5, 2)))
    edges = np.array([-(2**63), -11, -6, -5, -1, 0, 3, 4, 5, 12, 2**63 - 1])
    rules = itertools.product(
        ("from_end", "drop", "out_of_range"), ("error", "drop", "clamp", "crop", "periodic")
    )
    for negative, bounds in rules:
        given = {"negative": negative, "bounds": bounds}
        for index in (edges, edges[3:8].astype(np.int32), edges[5:8]):
            values = random_values(rng, len(index), np.float32)
            pairs = np.stack([index, np.roll(index, 1) // 2], 1)
            starts = np.stack([np.arange(len(index), dtype=index.dtype) % 3, index], 1)
            tokens = random_values(rng, (len(index), 4, 2, 2), np.float32)
            device.assert_agrees(strew.gather, x, index, fill_value=7, **given)
            device.assert_agrees(strew.gather, x[:0], index, **given)
            device.assert_agrees(strew.scatter_nd, x, pairs, values, "sub", **given)
            device.assert_agrees(strew.update_cache, cube[:, :1], starts, tokens[:, :1], **given)
            device.assert_agrees(strew.read_cache, cube[:, :1], starts, 2, **given)
            device.assert_agrees(
                strew.read_paged_cache, cube[:, :1], index // 2 * 2, axis=2, **given
            )


def moves(device):
    rng = np.random.default_rng(0)
    index = np.array([[2, 0], [2, -1]])
    for dtype in (np.bool_, np.float16, np.float32, np.int64, np.complex64):
        x = random_values(rng, (4, 3, 1100), dtype)
        device.assert_agrees(strew.gather, x, index, axis=1)
        device.assert_agrees(strew.gather, x[..., :3].T, index, axis=-1)
        device.assert_agrees(strew.gather_nd, x, index)
        device.assert_agrees(strew.gather_nd, x[..., :2], index[:, :0])
        device.assert_agrees(strew.scatter, x, index, x[0, 0], "set", axis=1)
        device.assert_agrees(strew.read_cache, x[..., :5], 1, 2, axis=1)


def scales(device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)[None]
    for dtype in CODES:
        cache = np.zeros((1, 1, 2**16), dtype)
        device.assert_agrees(strew.update_paged_cache, cache, [0], halves, scale=0.37)
        device.assert_agrees(strew.update_paged_cache, cache, [0], halves, scale=1)
        codes = np.arange(256, dtype=np.uint8).view(dtype).reshape(2, 2, 64)
        each = np.float32([[0.1], [3], [2e36], [1e-40], [1]])
        for result in (np.float32, np.float16, BFLOAT16):
            device.assert_agrees(
                strew.read_paged_cache, codes, [0, 1, 2, 3, -1], scale=each, dtype=result,
                negative="drop", fill_value=-2,
            )  # fmt: skip
        device.assert_agrees(strew.read_cache, codes, [1, 0], 1, axis=1, scale=0.5)
    cache, updates = np.zeros((2, 3, 2), np.int8), np.float16([[[1.25, 100]], [[-7, 0.75]]])
    device.assert_agrees(
        ascend.quant_scatter, cache, [1, 2], updates, np.float32([0.5, 0.25]), np.int32([10, -3])
    )


def keys_and_values(device):
    rng = np.random.default_rng(0)
    keys, values = random_values(rng, (2, 3, 2, 4, 8), np.float16)
    tokens = tuple(random_values(rng, (2, 3, 2, 8), np.float16))
    for slots in ([5, 11, 5], [5, 12, 0]):
        device.assert_agrees(strew.update_paged_cache, (keys, values), slots, tokens, axis=2)
    # Only the shorter cache refuses the slot.
    device.assert_agrees(strew.update_paged_cache, (keys, values[:2]), [0, 1, 9], tokens, axis=2)


def past_32_bits(device):
    rows, width = 2**21 + 2, 1024
    x = device.zeros((rows, width))
    updates = np.arange(3 * width).astype(np.int8).reshape(3, width) | 1
    index = np.array([rows - 1, 1, rows - 1], np.int32)
    strew.scatter(x, device.put(index), device.put(updates), "sub", out=x)
    ascend.scatter(x[None], device.put(index[:1] - 1), device.put(updates[None, :1]), axis=1)
    found = strew.gather(x, device.put(np.array([0, 1, rows - 2, rows - 1])))
    expected = [updates[0] * 0, -updates[1], updates[0], -updates[0] - updates[2]]
    assert_same_bits(device.get(found), np.stack(expected))
    assert_same_bits(device.get(x[-2:]), np.stack(expected[2:]))


CHECKS = (sums, policies, moves, scales, keys_and_values, past_32_bits)
every_check = pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
