"""Without `jax_enable_x64`, a 64-bit value arrives whole or is refused."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import strew
from strew import dialects as d
from strew.frameworks.jax._adapter import ADAPTER
from support import assert_same_bits

HUGE = 2**32 + 1
IDS = np.array([HUGE, 1])
POINTS = {"inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0], "index_vector_dim": 1}


@pytest.fixture(autouse=True)
def _in_32_bit_mode():
    with jax.enable_x64(False):
        yield


def wide(values):
    with jax.enable_x64(True):
        return jnp.array(values)


def refused(value=HUGE):
    return pytest.raises(ValueError, match=f"{value}.* does not fit in JAX's .*jax_enable_x64")


@pytest.mark.parametrize("stage", [lambda function: function, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: strew.coalesce(x, IDS),
        lambda x: strew.coalesce(x, IDS.tolist()),
        lambda x: strew.coalesce(x, IDS.astype(np.uint64)),
        lambda x: strew.coalesce(x, strew.plan(IDS, 2**33)),
        lambda x: d.torch_scatter.scatter_std(x, IDS, dim_size=2),
        lambda x: d.torch_scatter.scatter_logsumexp(x, IDS.tolist(), dim_size=2),
        lambda x: jax.vmap(lambda i: strew.gather(x, i, bounds="drop"))(IDS),
    ],
)
def test_an_id_that_does_not_fit_is_refused(stage, call):
    with refused():
        stage(call)(jnp.array([1.0, 2.0]))


def test_ids_that_fit_come_back_in_32_bits():
    ids, sums = strew.coalesce(jnp.array([1.0, 2.0]), np.array([2**31 - 1, 1]))
    assert_same_bits(ids, np.int32([1, 2**31 - 1]))
    assert sums.tolist() == [2, 1]


def test_an_array_from_the_64_bit_mode_stays_whole():
    assert_same_bits(strew.gather(wide(IDS), [0]), IDS[:1])
    assert_same_bits(strew.scatter(wide([0.1, 1e300]), 0, 0.2, "add"), np.array([0.1 + 0.2, 1e300]))
    assert_same_bits(strew.segment_reduce(wide(IDS), [0, 0], "add"), np.array([HUGE + 1]))
    ids, found = wide(IDS), []
    zeros = wide([0, 0])
    swap = jax.jit(lambda i: d.jax.at(zeros)[i].set(jax.lax.rev(ids, [0])))
    assert_same_bits(swap(jnp.array([0, 1])), IDS[::-1])
    jax.make_jaxpr(lambda x: found.append(strew.coalesce(x, ids)[0]))(jnp.ones(2))
    assert_same_bits(found[0], IDS[::-1])


@pytest.mark.parametrize(
    "call",
    [
        lambda i: strew.gather(IDS, i),
        lambda i: strew.gather(i, strew.plan(IDS, 2, bounds="drop")),
        lambda i: d.jax.at(IDS)[1].add(i[0] * 0.5),
        lambda i: d.jax.at(i)[1].max(IDS[0]),
        lambda i: d.jax.at(i)[:].max(IDS),
    ],
)
def test_an_argument_that_does_not_fit_is_refused_while_tracing(call):
    with refused():
        jax.eval_shape(call, jnp.array([0, 1]))


def test_a_float_may_round_but_not_overflow():
    def first(values):
        return jax.jit(lambda i: strew.gather(np.array(values), i))(jnp.array(0))

    assert_same_bits(first([0.1, np.inf, np.nan]), np.float32(0.1))
    with refused(r"1e\+300"):
        first([1e300])
    with refused(r"6e\+38"):
        d.numpy.bincount(jnp.array([0, 0]), [3e38, 3e38])


def test_a_float_index_may_not_round():
    def read(x):
        dims = {"collapsed_slice_dims": [0], "start_index_map": [0], "index_vector_dim": 1}
        return d.tenferro.gather(
            x, np.array([[2.0**24 + 1]]), offset_dims=[], slice_sizes=[1], **dims
        )

    with pytest.raises(IndexError, match="does not fit in the float32"):
        jax.eval_shape(read, jax.ShapeDtypeStruct((2**25,), np.float32))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, ids: strew.segment_argmax(x, ids, num_segments=1),
        lambda x, ids: d.torch_scatter.scatter_max(x, ids, dim_size=1),
        jax.grad(lambda x, ids: strew.scatter(x[:1], ids, x, "set")[0]),
    ],
)
def test_positions_that_do_not_fit_are_refused(call):
    def shapes(length):
        return [jax.ShapeDtypeStruct((length,), dtype) for dtype in (np.float32, np.int32)]

    jax.eval_shape(call, *shapes(2**31 - 2))
    with refused("21474836"):
        jax.eval_shape(call, *shapes(2**31 + 5))


@pytest.mark.parametrize("stage", [lambda function: function, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(("narrow", "wider"), [("int32", "int64"), ("float32", "float64")])
def test_a_computation_in_64_bits_is_not_done_in_32(stage, narrow, wider):
    def add(x):
        return d.stablehlo.scatter(x, [0, 0], x, "add", computation_dtype=wider, **POINTS)

    def total(x):
        return strew.segment_reduce(x, [0, 0], "add", dtype=wider)

    for call in (add, total):
        with pytest.raises(TypeError, match=f"{wider}, which needs jax_enable_x64"):
            stage(call)(jnp.ones(2, narrow))


def test_memory_that_is_shared_as_a_gpus_plan_is_checked():
    assert_same_bits(ADAPTER.from_dlpack(np.array([7, 1])), np.int32([7, 1]))
    with refused():
        ADAPTER.from_dlpack(IDS)


def test_a_count_goes_past_the_whole_numbers_of_float32():
    def root_of_the_count(first):
        data, ids = jnp.zeros(2**24 + 2**14).at[0].set(first), jnp.zeros(2**24 + 2**14, np.int32)
        return 1 / d.tensorflow.unsorted_segment_sqrt_n(data, ids, 1)[0]

    assert jax.jit(root_of_the_count)(1.0) == pytest.approx(4098, abs=0.01)
