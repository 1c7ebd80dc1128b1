"""strew under JAX's transformations. The rules themselves are tested in test_gradient_rules.py."""

import gc
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

import strew
from strew import _core
from strew import dialects as d
from strew.frameworks.jax._custom_call import check_version
from support import NUMBERS, assert_same_bits, random_values

WINDOWS = strew.ScatterDims((1,), (1,), (0, 1), 1)
READS = strew.GatherDims((1,), (1,), (0, 1), 1)
LAX = d.jax.lax.ScatterDimensionNumbers((1,), (1,), (0, 1))
OPS = ["set", "add", "sub", "mul", "div", "min", "max", "mean"]


def pairs(i):
    return i[:, None] % np.array([3, 2], np.int32)


def grid(i):
    return i[:, None] * np.array([1, 0, 1], np.int32)


# Each takes x of shape (4, 3), five ids below 4, and updates of shape (5, 3).
CALLS = {
    **{op: lambda x, i, u, op=op: strew.scatter(x, i * 3 - 4, u, op, bounds="drop") for op in OPS},
    "broadcast": lambda x, i, u: strew.scatter(x, i, u[0], "mul", include_self=False),
    "scalar": lambda x, i, u: strew.scatter(x, i, u[0, 0], "set") + strew.scatter(x, 1, 2, "add"),
    "nd": lambda x, i, u: strew.scatter_nd(x, pairs(i), u[:, 0], "max"),
    "elements": lambda x, i, u: strew.scatter_elements(x, grid(i), u, "mean"),
    "windows": lambda x, i, u: strew.scatter_windows(x, pairs(i), u, "set", WINDOWS, bounds="crop"),
    "at": lambda x, i, u: strew.at(x)[i, None, ::-2].add(u[:, None, :2]),
    "mask": lambda x, i, u: strew.at(x)[np.array([True, False, True, True]), i[0] % 3].mul(u[0]),
    "gather": lambda x, i, u: strew.gather(x, i + 1, bounds="drop", fill_value=7),
    "gather_nd": lambda x, i, u: strew.gather_nd(x, pairs(i)),
    "gather_elements": lambda x, i, u: strew.gather_elements(x, grid(i)),
    "gather_windows": lambda x, i, u: strew.gather_windows(x, pairs(i), READS, (2, 1)),
    "get": lambda x, i, u: strew.at(x)[..., i % 3].get(),
    "read_cache": lambda x, i, u: strew.read_cache(x, pairs(i), 2, axis=1),
    "segment_reduce": lambda x, i, u: strew.segment_reduce(u, i, "max", num_segments=5),
    "known_ids": lambda x, i, u: strew.segment_reduce(u, [2, 0, 2, 1, 2], "mul"),
    "softmax": lambda x, i, u: strew.segment_softmax(u, i, num_segments=4),
    "log_softmax": lambda x, i, u: strew.segment_log_softmax(u, i, num_segments=4),
    "argmax": lambda x, i, u: x * strew.segment_argmax(u, i, num_segments=4),
    "coalesce": lambda x, i, u: strew.coalesce(u, [9, 2, 9, 4, 2])[1],
    "plan": lambda x, i, u: strew.scatter(
        x, strew.plan([2, -1, 2, 0, 1], 4, negative="drop"), u, "add"
    ),
    "messages": lambda x, i, u: strew.gather_scatter(x, i, i[::-1], "add", weights=u[:, 0]),
    "best_message": lambda x, i, u: strew.gather_scatter(x, i, i // 2, "max", weights=u[:, 0]),
    "ascend": lambda x, i, u: d.ascend.tensor_scatter_sub(
        x.astype("float32"), i[:, None] + 1, u.astype("float32")
    ),
    "jax.at": lambda x, i, u: d.jax.at(x)[i + 1].multiply(u, mode="clip"),
    "jax.divide": lambda x, i, u: d.jax.at(x)[i].divide(u),
    "jax.get": lambda x, i, u: d.jax.at(x)[i + 1].get(),
    "jax.lax": lambda x, i, u: d.jax.lax.scatter_min(x, pairs(i), u, LAX),
    "jax.segment": lambda x, i, u: d.jax.segment_prod(u, i - 1, 3),
    "jax.buckets": lambda x, i, u: d.jax.segment_sum(u, i, 3, bucket_size=2),
    "numpy": lambda x, i, u: d.numpy.take_along_axis(x, grid(i), 0),
    "onnx": lambda x, i, u: d.onnx.scatter_elements(x, grid(i), u, reduction="mul"),
    "onnx.cache": lambda x, i, u: d.onnx.tensor_scatter(x, u[:4, :2], i[:4], 1, "circular"),
    "tenferro": lambda x, i, u: d.tenferro.set_at(x, i - 1, u),
    "tensorflow": lambda x, i, u: d.tensorflow.scatter_nd(i[:, None], u, (4, 3)),
    "tensorflow.sqrt_n": lambda x, i, u: d.tensorflow.unsorted_segment_sqrt_n(u, i, 4),
    "torch": lambda x, i, u: d.torch.scatter_reduce(x, 0, grid(i)[:3, :2], u, "prod"),
    "torch.alpha": lambda x, i, u: d.torch.index_add(x, 0, i, u, alpha=2),
    "torch_scatter": lambda x, i, u: d.torch_scatter.scatter_max(u, i, 0, dim_size=4)[0],
    "torch_scatter.csr": lambda x, i, u: d.torch_scatter.segment_csr(
        u, i[0] * np.array([0, 1, 1]) + np.array([0, 1, 2]), reduce="mean"
    ),
    "torch_scatter.softmax": lambda x, i, u: d.torch_scatter.scatter_softmax(u, i, 0, dim_size=4),
}


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


def draw(rng, dtype=np.float64):
    x, u = (rng.uniform(0.5, 2, shape).astype(dtype) for shape in ((4, 3), (5, 3)))
    return x, rng.permutation([2, 0, 2, 2, 3]), u


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", CALLS)
def test_every_call_compiles_batches_and_differentiates(name, rng):
    call, examples = CALLS[name], [draw(rng), draw(rng)]
    (x, i, u), (x_dot, _, u_dot) = examples

    @jax.jit
    def transformed(x, i, u, batch):
        def of_floats(x, u):
            return call(x, i, u)

        result, tangent = jax.jvp(of_floats, (x, u), (x_dot, u_dot))
        cotangents = jax.vjp(of_floats, x, u)[1](result)
        return call(x, i, u), jax.vmap(call)(*batch), tangent, cotangents

    batch = [np.stack(arrays) for arrays in zip(*examples, strict=True)]
    result, batched, tangent, (x_bar, u_bar) = jax.tree.map(np.asarray, transformed(x, i, u, batch))
    assert_same_bits(result, call(x, i, u))
    assert_same_bits(batched, np.stack([call(*example) for example in examples]))
    step, tolerance = (1e-6, 1e-6) if result.dtype == np.float64 else (1, 1e-5)
    ahead, behind = (call(x + by * x_dot, i, u + by * u_dot) for by in (step, -step))
    np.testing.assert_allclose(tangent, (ahead - behind) / (2 * step), tolerance, tolerance)
    transposed = (x_bar * x_dot).sum() + (u_bar * u_dot).sum()
    assert transposed == pytest.approx((result * tangent).sum(), rel=tolerance)


@pytest.mark.parametrize("name", ["set", "argmax", "plan", "jax.buckets", "torch_scatter"])
def test_calls_run_without_64_bit_types(name, rng):
    x, i, u = draw(rng, np.float32)
    expected = CALLS[name](x, i, u).astype(np.float32)
    assert_same_bits(jax.jit(CALLS[name])(x, i, u), expected)


@pytest.mark.usefixtures("x64")
def test_every_dtype_has_the_bits_of_the_direct_call(rng):
    index = rng.integers(0, 7, 200)
    cases = [(dtype, "add") for dtype in NUMBERS]
    cases += [(t, "set") for t in (bool, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e3m4)]
    arrays = [[random_values(rng, (n, 3), dtype) for n in (7, 200)] for dtype, _ in cases]

    def scatter_all(arrays):
        every = zip(arrays, cases, strict=True)
        return [strew.scatter(x, index, u, op) for (x, u), (_, op) in every]

    for actual, expected in zip(jax.jit(scatter_all)(arrays), scatter_all(arrays), strict=True):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("number", [0.1, 3])
def test_a_python_number_converts_by_value_even_as_an_argument(number):
    def add(x, number):
        return strew.scatter(x, [0, 0], number, "add")

    x = jnp.ones(2, jnp.bfloat16)
    assert_same_bits(jax.jit(add)(x, number), add(x, number))
    with pytest.raises(TypeError, match="cast updates"):
        jax.eval_shape(add, x, jnp.float32(number))


def test_the_program_is_one_custom_call_and_no_callback(rng):
    x, i, u = draw(rng, np.float32)
    batched = jax.vmap(jax.vmap(CALLS["add"], (None, None, 0)), (None, 0, None))
    text = jax.jit(batched).lower(x, np.stack([i, i]), np.stack([u, u, u])).as_text()
    assert text.count("custom_call") == text.count("custom_call @strew") == 1
    assert "while" not in text


def test_set_takes_odd_indices_that_the_graph_computes():
    def write(at, x, seed):
        # Duplicates, negative ids, and ids beyond both ends.
        return at(x)[(jnp.arange(12) * seed) % 17 - 9].set(jnp.arange(12.0))

    ours = jax.jit(lambda x, seed: write(d.jax.at, x, seed))
    for seed in (0, 3, 5):
        expected = np.full(6, -1, np.float32)
        for value, index in enumerate((np.arange(12) * seed) % 17 - 9):
            if -6 <= index < 6:
                expected[index] = value
        assert_same_bits(ours(jnp.full(6, -1.0), seed), expected)
        assert_same_bits(write(lambda x: x.at, jnp.full(6, -1.0), seed), expected)


def test_a_bad_index_surfaces_as_an_error():
    def total(x, i):
        return strew.scatter(x, i + 1, 1.0, "add").sum()

    x, message = jnp.zeros(3), r"scatter: index\[1\] is 3, but axis 0 of x has extent 3"
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        jax.jit(total)(x, jnp.array([0, 2])).block_until_ready()
    with pytest.raises(IndexError, match=message):
        jax.grad(total)(x, jnp.array([0, 2]))
    assert jax.jit(total)(x, jnp.array([0, 1])) == 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, i: strew.scatter(x, i, x, "add"), ValueError, "scatter: updates has shape"),
        (lambda x, i: strew.scatter(i, i, 1, "div"), TypeError, "div is not defined on int32"),
        (lambda x, i: strew.gather(x, i, bounds="no"), ValueError, "bounds"),
        (lambda x, i: strew.gather(x, np.array([2**32])), ValueError, "jax_enable_x64"),
        (lambda x, i: strew.gather(x, strew.plan([0], 9)), ValueError, "made for size"),
        (lambda x, i: strew.plan(i, 3), TypeError, "values must be known"),
        (lambda x, i: strew.segment_reduce(i, i, "add"), TypeError, "pass num_segments"),
        (lambda x, i: strew.segment_softmax(i, i, num_segments=2), TypeError, "dtype int32"),
        (lambda x, i: strew.coalesce(i, i), TypeError, "use segment_reduce"),
        (lambda x, i: strew.at(x)[x > 0].get(), TypeError, "traced mask"),
        (lambda x, i: strew.scatter(x, i, 1, "add", out=x), ValueError, "immutable.*jax.Ref"),
    ],
)
def test_what_cannot_run_is_refused_while_tracing(call, error, message):
    with pytest.raises(error, match=message):
        jax.eval_shape(call, jnp.zeros(3), jnp.array([0, 1]))


def test_only_linear_ops_have_a_transpose():
    def transposed(op):
        scatter = jax.linear_transpose(lambda u: strew.scatter(zeros, [0, 0], u, op), jnp.zeros(2))
        return scatter(jnp.ones(1))[0].tolist()

    zeros = jnp.zeros(1)
    assert transposed("set") == [0, 1]
    with pytest.raises(TypeError, match="not linear"):
        transposed("max")


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", ["set", "mul", "div", "max", "softmax", "messages"])
def test_second_derivatives_and_both_jacobians(name, rng):
    x, i, u = draw(rng)
    if name == "mul":
        u[i == 2] *= np.array([[0, 0, 1], [1, 0, 1], [1, 1, 1]])

    def loss(u):
        return jnp.sin(CALLS[name](x, i, u)).sum()

    forward, reverse, hessian = jax.jit(
        lambda u: (jax.jacfwd(loss)(u), jax.jacrev(loss)(u), jax.hessian(loss)(u))
    )(u)
    np.testing.assert_allclose(forward, reverse, atol=1e-12)
    direction, slope = draw(rng)[2], jax.jit(jax.grad(loss))
    differences = (slope(u + 1e-6 * direction) - slope(u - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(np.tensordot(hessian, direction), differences, 1e-5, 1e-5)


def test_complex_gradients_follow_jax(rng):
    x, u = (random_values(rng, 3, np.complex64) for _ in range(2))
    ours = jax.jit(jax.grad(lambda u: abs(strew.scatter(x, [2, 0, 1], u, "mul")).sum()))(u)
    theirs = jax.jit(jax.grad(lambda u: abs(x[[2, 0, 1]] * u).sum()))(u)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_a_gradient_is_the_serial_sum(rng):
    ids, upstream = rng.integers(0, 5, (4, 300)), random_values(rng, (4, 300, 2), np.float32)

    def loss(table):
        return (jax.vmap(strew.gather, (None, 0))(table, ids) * upstream).sum()

    expected = np.zeros((5, 2), np.float32)
    np.add.at(expected, ids, upstream)
    assert_same_bits(jax.jit(jax.grad(loss))(jnp.zeros((5, 2))), expected)
    assert_same_bits(jax.grad(loss)(jnp.zeros((5, 2))), expected)


def test_scan_and_its_gradient(rng):
    x, i, u = draw(rng, np.float32)

    def loss(add, u):
        def step(carry, one):
            return add(jnp.tanh(carry), *one), carry.sum()

        last, sums = jax.lax.scan(step, x, (i, u))
        return last.sum() + sums.sum()

    def evaluate(add):
        return jax.jit(jax.value_and_grad(lambda u: loss(add, u)))(u)

    ours = evaluate(lambda x, i, u: strew.scatter(x, i, u, "add"))
    theirs = evaluate(lambda x, i, u: x.at[i].add(u))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-6), ours, theirs)


def test_a_donated_operand_is_updated_in_place():
    def add(x, i):
        return strew.scatter(x, i, 1.0, "add")

    x, i = jnp.zeros(2**16), jnp.array([1, 1])
    assert jax.jit(add)(x, i)[1] == 2
    assert not x.any()
    donating = jax.jit(add, donate_argnums=0).lower(x, i).compile()
    assert donating.memory_analysis().temp_size_in_bytes < x.nbytes
    assert " copy(" not in donating.as_text()
    address = x.unsafe_buffer_pointer()
    result = donating(x, i)
    assert (result.unsafe_buffer_pointer(), result[1]) == (address, 2)


@pytest.mark.parametrize(
    "call",
    [lambda x, i: strew.scatter(x, i, x, "add"), lambda x, i: d.torch.scatter_add(x, 0, i, x)],
)
def test_a_donated_operand_may_be_its_own_updates(call):
    result = jax.jit(call, donate_argnums=0)(jnp.array([1.0, 2, 4]), jnp.array([1, 2, 0]))
    assert result.tolist() == [5, 3, 6]


def test_in_place_calls_write_to_references():
    def decode(keys, values, starts, new):
        strew.update_cache((keys, values), starts, (new, -new), axis=1)

    keys, values = jax.new_ref(jnp.zeros((2, 3))), jax.new_ref(jnp.zeros((2, 3)))
    jax.jit(decode)(keys, values, jnp.array([0, 2]), jnp.array([[1.0], [2.0]]))
    decode(keys, values, 1, jnp.array([[3.0], [4.0]]))
    assert keys[...].tolist() == (-values[...]).tolist() == [[1, 3, 0], [0, 4, 2]]
    d.numpy.add.at(keys, (0, [2, 2]), 1.5)
    assert strew.gather(keys, 0).tolist() == [1, 3, 3]

    def written(new):
        cache = jax.new_ref(jnp.zeros((1, 3)))
        strew.update_cache(cache, [[0, 1], [0, 1]], new, axis=1)
        return cache[...].sum()

    assert jax.grad(written)(jnp.ones((2, 1))).tolist() == [[0], [1]]


def test_a_compiled_function_outlives_its_plan():
    plans = [strew.plan(np.arange(5000, dtype=np.int32) % 7 - 1, 6, negative="drop")]
    ones = jnp.ones(5000)
    counts = jax.jit(lambda u: strew.segment_reduce(u, plans.pop(), "add")).lower(ones).compile()
    gc.collect()
    others = [strew.plan(np.zeros(5000, np.int32), 6) for _ in range(8)]
    assert counts(ones).tolist() == [715, 714, 714, 714, 714, 714]
    assert others


@pytest.mark.parametrize("x64", [False, True])
def test_the_dialect_promotes_inside_jit_as_jax_does(x64):
    x, i = np.int8([1, 2, 3]), np.array([0, 0, 1, 2])
    updates = np.float32([0.5, 0.5, 1e3, np.nan])
    with jax.enable_x64(x64):
        assert jax.jit(d.jax.at(x)[i].add)(updates).tolist() == [2, 127, 0]
        wide = jax.jit(lambda x: d.jax.at(x)[i].add(np.ones(4)))(np.float32([1, 2, 3]))
        assert_same_bits(wide, np.float32([3, 3, 4]))


def test_large_calls_share_the_threads_of_xla(rng):
    x, updates = np.zeros((500, 64), np.float32), random_values(rng, (20_000, 64), np.float32)
    index = rng.integers(0, 500, 20_000)
    expected = strew.scatter(x, index, updates, "add")

    # Independent calls keep all of XLA's threads waiting in them at once.
    @jax.jit
    def several(updates):
        return [strew.scatter(x, index, updates, "add", threads=n) for n in range(2, 8)]

    before = _core.xla_tasks_scheduled()
    with ThreadPoolExecutor(3) as callers:
        for results in callers.map(several, [updates] * 3):
            for result in results:
                assert_same_bits(result, expected)
    assert _core.xla_tasks_scheduled() > before


def test_an_older_or_incompatible_ffi_is_refused():
    check_version((0, 2), (0, 2))
    check_version((0, 2), (0, 10))
    with pytest.raises(ImportError, match=r"built for version 0\.2 .* has 0\.1; upgrade JAX"):
        check_version((0, 2), (0, 1))
    with pytest.raises(ImportError, match="upgrade strew"):
        check_version((0, 2), (1, 0))


def run_script(script, **variables):
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", **variables}
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], env=environment, check=True)


def test_arrays_on_several_devices():
    script = """
        import jax, jax.numpy as jnp, numpy as np, strew
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

        mesh = Mesh(np.array(jax.devices()), ("d",))
        ids = jax.device_put(np.int32([0, 1, 1, 1]), NamedSharding(mesh, P("d")))
        table = jnp.array([1.0, 10.0])
        assert strew.scatter(table, ids, 1.0, "add").tolist() == [2, 13]

        @jax.shard_map(mesh=mesh, in_specs=(P(), P("d")), out_specs=P("d"))
        def look_up(table, ids):
            greatest = strew.segment_reduce(table, ids, "max", num_segments=2)
            return strew.gather(table, ids) * greatest

        total, slope = jax.jit(jax.value_and_grad(lambda t: look_up(t, ids).sum()))(table)
        assert (total, slope.tolist()) == (201, [2, 40]), (total, slope)
    """
    run_script(script, JAX_NUM_CPU_DEVICES="2")


def test_an_exported_function_runs_in_another_process(tmp_path):
    function = jax.jit(lambda x: strew.scatter(x, strew.plan([1, 1], 2), x, "add"))
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("strew")]
    exported = jax.export.export(function, platforms=["cpu", "cuda"], disabled_checks=unchecked)
    (tmp_path / "function").write_bytes(exported(jnp.zeros(2)).serialize())
    script = f"""
        import pathlib, jax, strew.frameworks.jax
        stored = pathlib.Path({str(tmp_path)!r}, "function").read_bytes()
        function = jax.export.deserialize(bytearray(stored))
        assert function.call(jax.numpy.array([1.0, 2.0])).tolist() == [1, 5]
    """
    run_script(script)


def test_a_public_function_can_be_jitted_as_it_is():
    assert jax.jit(strew.gather_nd)(jnp.arange(6).reshape(2, 3), jnp.array([[1, 2]])).tolist() == [
        5
    ]
