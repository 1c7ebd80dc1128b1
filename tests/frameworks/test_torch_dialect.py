"""`strew.dialects.torch` against PyTorch itself, on one thread."""

import functools
import random

import numpy as np
import pytest
import torch

from strew._arrays import as_numpy, dtype_of, from_numpy
from strew._internals import tuned
from strew.dialects import torch as dialect
from support import assert_same_bits, random_values

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("ignore:.*deprecated"),
]

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [torch.bool, *INTEGERS, *FLOATS, *FLOATS, torch.complex64, torch.complex128]
NUMBERS = [0, 1, -1, 3, 1.0, 2.7, -2.7, 0.1, True, 200, -255, -256, 1e6, 1e60, 2**40, 1 + 0j, 2j]
OURS = (IndexError, TypeError, ValueError)


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


class Maker:
    """Makes the arguments of one call. Now and then, one of them is wrong."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rng = np.random.default_rng(seed)
        self.pick = self.random.choice
        self.dtype = self.pick(DTYPES)
        rank = self.pick([0, 1, 1, 1, 2, 2, 2, 2, 3, 3])
        self.shape = [self.pick([1, 2, 3, 3, 4, 5, 18]) for _ in range(rank)]
        if rank and self.rarely():
            self.shape[self.random.randrange(rank)] = 0
        self.axis = self.random.randrange(max(rank, 1))
        self.dim = self.axis - self.pick([0, max(rank, 1)]) + (3 if self.rarely() else 0)
        self.extent = self.shape[self.axis] if rank else 1
        self.input = self.values(self.shape, self.dtype)

    def rarely(self):
        return self.random.random() < 0.04

    def lay_out(self, tensor):
        if self.random.random() < 0.25:
            axes = list(reversed(range(tensor.ndim)))
            return tensor.permute(axes).contiguous().permute(axes)
        if self.random.random() < 0.2:
            return torch.stack([tensor, tensor], -1)[..., 1]
        return tensor

    def values(self, shape, dtype):
        values = random_values(self.rng, shape, dtype_of(torch.empty(0, dtype=dtype)))
        if dtype in FLOATS and self.random.random() < 0.2:
            for special in (np.nan, np.inf, -np.inf, 0):
                values[self.rng.random(shape) < 0.05] = special
        return self.lay_out(from_numpy(values, torch.empty(0)))

    def disturb(self, shape):
        shape = list(shape)
        if shape and self.rarely():
            shape[self.random.randrange(len(shape))] = self.pick([0, 1, 7])
        if self.rarely():
            return self.pick([shape[1:], [1, *shape], []])
        return shape

    def source(self, shape):
        return self.values(self.disturb(shape), self.pick(DTYPES) if self.rarely() else self.dtype)

    def index(self, shape, low=0, extent=None):
        extent = self.extent if extent is None else extent
        index = torch.as_tensor(self.rng.integers(low, max(extent, 1), shape))
        # PyTorch reads no index of a call that has no element to write.
        if index.numel() and self.input.numel() and self.rarely():
            index.view(-1)[-1] = self.pick([low - 1, extent])
        if self.rarely():
            return index.to(self.pick([torch.int16, torch.float32]))
        return self.lay_out(index.to(self.pick([torch.int64, torch.int64, torch.int32])))

    def length(self):
        return self.pick([0, 1, 2, 5, 9, 9, 40, 40]) if self.extent else 0

    def element_index(self):
        shape = [self.pick([n, n, n, (n + 1) // 2]) for n in self.shape]
        if shape:
            shape[self.axis] = self.length()
        if shape and self.random.random() < 0.3:
            line = [n if axis == self.axis else 1 for axis, n in enumerate(shape)]
            return self.index(line).expand(shape)
        return self.index(self.disturb(shape))

    def elements(self):
        index = self.element_index()
        return self.dim, index, self.source([n + self.pick([0, 0, 1]) for n in index.shape])

    def slices(self):
        shape = list(self.shape)
        length = self.length() if shape else 1
        if shape:
            shape[self.axis] = length
        return self.dim, self.index(self.disturb([length])), self.source(shape)

    def reduction(self, names):
        name = self.pick(["add", "max", "min", "sum", ""]) if self.rarely() else self.pick(names)
        return {"reduce": name, "include_self": self.pick([True, False])}


def make_scatter(m):
    return m.elements(), m.pick([{}, {}, {"reduce": "add"}, {"reduce": "multiply"}])


def make_scatter_value(m):
    options = m.pick([{}, {}, {"reduce": "add"}, {"reduce": "multiply"}])
    return (m.dim, m.element_index(), m.pick(NUMBERS)), options


def make_index_add(m):
    # A power of two gives the same product whether or not it is fused.
    alphas = [-1, 2, 0.5, 1.0] if m.dtype in FLOATS or m.dtype.is_complex else [-1, 3, 0, 2.7, 1.0]
    return m.slices(), {"alpha": m.pick(alphas)} if m.random.random() < 0.4 else {}


def make_index_put(m):
    common = m.pick([[], [m.length()], [m.length()], [3, 4]])
    indices, axis = [], 0
    for _ in range(m.random.randint(1, max(len(m.shape), 1)) + m.rarely()):
        extent = m.shape[axis] if axis < len(m.shape) else 1
        if not indices and len(m.shape) > 1 and m.random.random() < 0.3:
            mask = torch.as_tensor(m.rng.random(m.disturb([extent])) < 0.7)
            indices.append(mask.to(m.pick([torch.bool, torch.uint8])))
            common = [int(mask.sum())]
            indices.append(m.index(common, -m.shape[1], m.shape[1]).contiguous())
            axis = 2
            break
        shape = m.disturb(m.pick([common, common, common[1:], []]))
        indices.append(m.index(shape, -extent, extent).contiguous())
        axis += 1
    shape = [*common, *m.shape[axis:]]
    values = m.source(m.pick([shape, shape, shape[1:], []])).contiguous()
    m.input = m.input.contiguous()  # PyTorch's order follows memory.
    return (tuple(indices), values), {"accumulate": m.pick([True, False])}


def make_masked_put(m):
    leading = m.shape[: m.random.randint(0, len(m.shape))]
    mask = torch.as_tensor(m.rng.random(m.disturb(leading)) < 0.6)
    rest = m.shape[len(leading) :]
    shape = m.pick([[], [], [1], [1, 1, 1], rest, [int(mask.sum()), *rest]])
    values = m.values(shape, m.pick([m.dtype, m.dtype, m.pick(DTYPES)]))
    mask = mask.to(torch.uint8) if m.random.random() < 0.15 else mask
    return ((mask,), values), {"accumulate": m.pick([True, False, False])}


CALLS = {
    "scatter": make_scatter,
    "scatter value": make_scatter_value,
    "scatter_add": lambda m: (m.elements(), {}),
    "scatter_reduce": lambda m: (
        m.elements(),
        m.reduction(["sum", "prod", "mean", "amax", "amin"]),
    ),
    "index_add": make_index_add,
    "index_copy": lambda m: (m.slices(), {}),
    "index_reduce": lambda m: (m.slices(), m.reduction(["prod", "mean", "amax", "amin"])),
    "index_put": make_index_put,
    "index_put mask": make_masked_put,
    "gather": lambda m: ((m.dim, m.element_index()), {}),
    "index_select": lambda m: (m.slices()[:2], {}),
}


def without_signed_zeros(tensor):
    values = as_numpy(tensor).copy()
    parts = values.reshape(-1).view(values.real.dtype)
    with np.errstate(invalid="ignore"):
        parts[parts == 0] = 0
    return values


def assert_agrees(actual, expected, reduce):
    if expected.is_complex() and reduce in ("prod", "multiply", "mean"):
        finite = expected.isfinite() & actual.isfinite()
        error = (actual - expected)[finite].abs()
        assert (
            error <= 200 * torch.finfo(expected.dtype).eps * expected[finite].abs() + 1e-30
        ).all()
    elif reduce is not None or expected.is_complex():
        assert_same_bits(without_signed_zeros(actual), without_signed_zeros(expected))
    else:
        assert_same_bits(actual, expected)


def check_call(name, seed):
    """Return whether the call was accepted."""
    maker = Maker(seed)
    arguments, options = CALLS[name](maker)
    method = name.split()[0]
    before = maker.input.clone()
    if method not in ("gather", "index_select"):
        method += maker.pick(["", "_"])
    ours = functools.partial(getattr(dialect, method), maker.input, *arguments, **options)
    try:
        expected = getattr(before.clone(), method)(*arguments, **options)
    except (RuntimeError, IndexError) as error:
        # It lacks kernels for bool and complex, and for a float16 product of one-element slices.
        no_kernel = isinstance(error, NotImplementedError) or "INTERNAL ASSERT" in str(error)
        if method.startswith("index_reduce") and no_kernel:
            return False
        expected = None
    if expected is None:
        with pytest.raises(OURS, match=r"^torch\.\w+(\.value)?: (?!torch)"):
            ours()
        assert_same_bits(maker.input, before)
        return False
    with tuned(threads=maker.pick([1, 3]), eager_threads=True):
        actual = ours()
    assert_agrees(actual, expected, options.get("reduce"))
    assert (actual is maker.input) == method.endswith("_")
    if not method.endswith("_"):
        assert_same_bits(maker.input, before)
    return True


@pytest.mark.parametrize("name", CALLS)
def test_values_and_refusals_agree_with_pytorch(name):
    accepted = 0
    for seed in range(1500):
        try:
            accepted += check_call(name, seed)
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
    assert 600 < accepted < 1450


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("index_type", [torch.int32, torch.int64])
@pytest.mark.parametrize("alpha", [1, 1.0, -1])
@pytest.mark.parametrize(
    ("shape", "dim"), [((3,), 0), ((3, 1), 0), ((3, 40), 0), ((2, 3), 1), ((2, 3, 2), 1)]
)
def test_index_add_accumulates_as_each_of_its_paths_does(dtype, index_type, alpha, shape, dim):
    # Rounded at every update, a sum of halves stalls at 128 or 1024; in float32 it reaches 1500.
    x = torch.zeros(shape, dtype=dtype)
    index = torch.ones(3000, dtype=index_type)
    source = torch.full((*shape[:dim], 3000, *shape[dim + 1 :]), 0.5, dtype=dtype)
    expected = x.index_add(dim, index, source, alpha=alpha)
    assert_same_bits(dialect.index_add(x, dim, index, source, alpha=alpha), expected)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *FLOATS, torch.complex64])
def test_numbers_convert_as_in_pytorch(dtype):
    ties = [1 + 2.0**-bits + 2.0**-40 for bits in (8, 11, 24)]
    ends = [
        2.0**63,
        2**31 - 0.5,
        127.5,
        -128.5,
        255.5,
        -0.5,
        65504.0,
        65510.0,
        2**63 - 1,
        -(2**63),
        2**60 + 2**36 + 1,
    ]
    x, index = torch.zeros(2, dtype=dtype), torch.tensor([1])
    for value in [*NUMBERS, *ties, *ends, float("nan"), float("inf")]:
        try:
            expected = x.scatter(0, index, value)
        except RuntimeError:
            with pytest.raises(OURS, match="does not fit"):
                dialect.scatter(x, 0, index, value=value)
        else:
            assert_same_bits(dialect.scatter(x, 0, index, value=value), expected)


@pytest.mark.parametrize("name", ["scatter_", "scatter_add_", "index_add_", "index_copy_"])
def test_a_source_that_shares_memory_is_refused_but_not_one_that_is_interleaved(name):
    x, index = torch.arange(1.0, 7), torch.tensor([1, 2, 0])
    for function in (getattr(torch.Tensor, name), getattr(dialect, name)):
        with pytest.raises((RuntimeError, ValueError), match="memory"):
            function(x[:3], 0, index, x[1:4])
    expected = x.clone()
    getattr(expected[::2], name)(0, index, expected[1::2])
    getattr(dialect, name)(x[::2], 0, index, x[1::2])
    assert_same_bits(x, expected)


def test_sharing_is_judged_by_elements_in_any_layout(rng):
    memory = np.zeros((6, 7, 4), np.float32)
    verdicts = set()
    for _ in range(500):
        first, second = (
            memory.transpose(rng.permutation(3))[
                tuple(slice(rng.integers(4), None, rng.choice([-2, -1, 1, 2, 3])) for _ in range(3))
            ]
            for _ in range(2)
        )
        shared = np.shares_memory(first, second)
        verdicts.add(shared)
        try:
            dialect.scatter_(first, 0, np.zeros((1, 1, 1), np.int64), second)
        except ValueError:
            assert shared
        else:
            assert not shared
    assert verdicts == {True, False}


def test_out_takes_the_result():
    x, index, out = torch.arange(3.0), torch.tensor([2, 2, 0]), torch.empty(3)
    assert dialect.index_add(x, 0, index, x, alpha=2, out=out) is out
    assert_same_bits(out, x.index_add(0, index, x, alpha=2))
    assert dialect.gather(x, 0, index, out=out) is out
    assert_same_bits(out, x.gather(0, index))


@pytest.mark.parametrize(
    "name",
    [name for name in dialect.__all__ if f"{name}_" in dialect.__all__ and name != "index_put"]
    + ["gather", "index_select"],
)
def test_an_out_with_no_elements_takes_the_shape_of_the_result(name):
    x, index = torch.tensor([1.0, 2, 3]), torch.tensor([2, 2])
    source = () if name in ("gather", "index_select") else (torch.tensor([5.0, 7]),)
    rest = (*source, "prod") if name.endswith("reduce") else source
    function, out = getattr(dialect, name), torch.empty(0)
    with pytest.raises(IndexError):
        function(x, 0, index + 1, *rest, out=out)
    with pytest.raises(ValueError, match="out has dtype float64"):
        function(x, 0, index, *rest, out=out.double())
    assert out.shape == (0,)
    assert function(x, 0, index, *rest, out=out) is out
    assert_same_bits(out, getattr(torch, name)(x, 0, index, *rest, out=torch.empty(0)))


# The differences that docs/dialects.md lists.


def test_differs_in_writing_nothing_before_an_error():
    theirs, ours, index = torch.zeros(3), torch.zeros(3), torch.tensor([0, 5])
    with pytest.raises(RuntimeError):
        theirs.scatter_(0, index, 1)
    with pytest.raises(IndexError, match=r"index\[1\] is 5, but axis 0 of input has extent 3"):
        dialect.scatter_(ours, 0, index, 1)
    assert (theirs.tolist(), ours.tolist()) == ([1, 0, 0], [0, 0, 0])


def test_differs_in_checking_the_index_of_an_empty_slice():
    x, index, source = torch.zeros(3, 0), torch.tensor([5]), torch.zeros(1, 0)
    assert x.index_add(0, index, source).shape == (3, 0)
    with pytest.raises(IndexError):
        dialect.index_add(x, 0, index, source)


def test_differs_in_refusing_a_strided_source_that_shares_memory():
    x, index = torch.tensor([1.0, 0, 20, 0, 300, 0, 4000, 0])[::2], torch.tensor([1, 2, 3])
    with pytest.raises(ValueError, match="shares memory"):
        dialect.scatter_(x, 0, index, x[:3])
    assert x.scatter_(0, index, x[:3]).tolist() == [1, 1, 1, 1]


def test_differs_in_an_order_that_never_follows_memory():
    index = torch.tensor([[0, 1], [1, 0]]).T
    values = torch.tensor([[1.0, 2], [3, 4]]).T
    assert torch.zeros(2).index_put((index,), values).tolist() == [4, 3]
    assert dialect.index_put(torch.zeros(2), (index,), values).tolist() == [4, 2]


def test_differs_in_having_kernels_for_every_type():
    x, index = torch.ones(2, dtype=torch.complex64), torch.tensor([1, 1])
    with pytest.raises(NotImplementedError):
        x.index_reduce(0, index, x * 2j, "prod")
    assert dialect.index_reduce(x, 0, index, x * 2j, "prod").tolist() == [1, -4]


def test_differs_in_refusing_arithmetic_on_8_bit_floats():
    x, index = torch.ones(2).to(torch.float8_e5m2), (torch.tensor([1, 1]),)
    assert_same_bits(dialect.index_put(x, index, x), x.index_put(index, x))
    assert x.index_put(index, x, accumulate=True).tolist() == [1, 3]
    with pytest.raises(TypeError, match="add is not defined on float8_e5m2"):
        dialect.index_put(x, index, x, accumulate=True)


def test_differs_in_never_resizing_out():
    x, index = torch.ones(2), torch.tensor([1])
    assert torch.gather(x, 0, index, out=torch.empty(3)).shape == (1,)
    with pytest.raises(ValueError, match="shape"):
        dialect.gather(x, 0, index, out=torch.empty(3))


def test_differs_in_the_sign_of_a_zero():
    arguments = (torch.ones(1), 0, torch.tensor([0]), torch.tensor([-0.0]), "sum")
    assert not torch.scatter_reduce(*arguments, include_self=False).signbit()
    assert dialect.scatter_reduce(*arguments, include_self=False).signbit()


def test_differs_in_counting_past_a_narrow_type():
    x, index = torch.zeros(1, dtype=torch.uint8), torch.zeros(300, dtype=torch.int64)
    src = torch.zeros(300, dtype=torch.uint8)
    src[0] = 200
    assert x.scatter_reduce(0, index, src, "mean", include_self=False).item() == 200 // 44
    assert dialect.scatter_reduce(x, 0, index, src, "mean", include_self=False).item() == 0


def test_differs_in_never_fusing_alpha(rng):
    x, source = (torch.from_numpy(random_values(rng, (2, 64), np.float32)) for _ in range(2))
    index = torch.tensor([0, 1])
    actual = dialect.index_add(x, 0, index, source, alpha=0.3)
    assert_same_bits(actual, x + source * 0.3)
    assert_same_bits(actual[0], x[0].index_add(0, torch.arange(64), source[0], alpha=0.3))
    fused = x.index_add(0, index, source, alpha=0.3)
    assert ((actual - fused).abs() <= 2.0**-23 * (x.abs() + source.abs())).all()
