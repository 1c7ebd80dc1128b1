"""`strew.dialects.torch` against PyTorch itself, on one thread."""

import functools
import itertools

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

from strew._internals import tuned
from strew.dialects import torch as dialect
from support import assert_same_bits, random_values
from support.torch_calls import (
    CALLS,
    FLOATS,
    INTEGERS,
    NUMBERS,
    Maker,
    assert_agrees,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("ignore:.*deprecated"),
]

OURS = (IndexError, TypeError, ValueError)


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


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


@pytest.mark.skipif(torch.__version__ < "2.16", reason="earlier releases convert in other ways")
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


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except (RuntimeError, TypeError):
        return None


@pytest.mark.parametrize("narrow", [torch.bfloat16, torch.float16])
def test_autocast_promotes_what_it_does_in_pytorch(narrow):
    index, promoted = torch.tensor([2, 0]), 0
    calls = {
        "scatter": (0, index),
        "scatter_add": (0, index),
        "index_add": (0, index),
        "index_copy": (0, index),
        "index_copy_": (0, index),
        "index_put": ((index,),),
    }
    for (name, where), dtypes in itertools.product(
        calls.items(), itertools.permutations([*FLOATS, torch.int32], 2)
    ):
        x, source = torch.tensor([0.1, 2, 3]).to(dtypes[0]), torch.tensor([0.7, 5]).to(dtypes[1])
        assert outcome(getattr(dialect, name), x, *where, source) is None
        with torch.autocast("cpu", narrow):
            expected = outcome(getattr(x, name), *where, source)
            found = outcome(getattr(dialect, name), x, *where, source)
        assert (found is None) == (expected is None), (name, dtypes)
        if expected is not None:
            assert_same_bits(found, expected)
            promoted += 1
    assert promoted >= 3


@pytest.mark.parametrize("name", ["scatter_add", "index_put", "index_copy", "index_add"])
def test_autocast_has_another_list_for_cuda(name):
    torch.set_autocast_enabled("cuda", True)  # `torch.autocast` would look for a GPU.
    try:
        with FakeTensorMode():
            x = torch.empty(3, dtype=torch.float16, device="cuda")
            index = torch.empty(2, dtype=torch.int64, device="cuda")
            where = ((index,),) if name == "index_put" else (0, index)
            found = outcome(getattr(dialect, name), x, *where, torch.empty(2, device="cuda"))
    finally:
        torch.set_autocast_enabled("cuda", False)
    promoted = torch.float32 if name in ("scatter_add", "index_put") else None
    assert getattr(found, "dtype", None) is promoted


@pytest.mark.parametrize("out", [torch.empty(3), torch.empty(0)])
def test_autocast_leaves_a_call_with_out_alone(out):
    arguments = torch.ones(3), 0, torch.tensor([2]), torch.ones(1).bfloat16()
    with torch.autocast("cpu"):
        assert outcome(torch.index_copy, *arguments, out=out.clone()) is None
        assert outcome(dialect.index_copy, *arguments, out=out) is None


def test_autocast_promotes_in_a_compiled_function_and_keeps_the_gradient():
    def copy(x, source):
        with torch.autocast("cpu"):
            return dialect.index_copy(x, 0, [2], source)

    x, source = torch.ones(3).bfloat16().requires_grad_(), torch.tensor([0.1], requires_grad=True)
    result = torch.compile(copy, backend="aot_eager", fullgraph=True)(x, source)
    assert_same_bits(result.detach(), torch.tensor([1, 1, 0.1]))
    result.sum().backward()
    assert (x.grad.tolist(), source.grad.tolist()) == ([1, 1, 0], [1])


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz])
def test_8_bit_floats_are_moved(dtype):
    x, src = torch.tensor([1, 2, 3]).to(dtype), torch.tensor([0.5, 8]).to(dtype)
    index = torch.tensor([2, 0])
    assert dialect.gather(x, 0, index).tolist() == [3, 1]
    assert dialect.scatter_(x, 0, index, src).tolist() == [8, 2, 0.5]
    with pytest.raises(TypeError, match="add is not defined"):
        dialect.scatter_add(x, 0, index, src)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_number_rounds_to_the_nearest_8_bit_float(dtype):
    x, every = torch.zeros(1).to(dtype), torch.arange(256).byte().view(dtype).double()
    finite = every[every.isfinite()].sort().values
    ties = (finite[1:] + finite[:-1]) / 2
    given = torch.cat([every, ties, ties - 2**-30, ties + 2**-30])
    nearest = torch.cat([every, ties.to(dtype).double(), finite[:-1], finite[1:]])
    found = torch.cat([dialect.scatter(x, 0, [0], value).double() for value in given.tolist()])
    torch.testing.assert_close(found, nearest, rtol=0, atol=0, equal_nan=True)
    assert dialect.scatter(x, 0, [0], -0.0).double().signbit()
    with pytest.raises(ValueError, match="does not fit"):
        dialect.scatter(x, 0, [0], finite[-1].item() + 1)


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
