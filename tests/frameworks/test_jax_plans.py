"""XLA's custom call finds the live plan of an index, and never another."""

import contextlib
import gc
import pickle
import subprocess
import sys
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import strew
from strew import _core
from support import assert_same_bits
from support.plans import are_partners

SIZES, EDGES = (50, 60), 3000


@pytest.fixture(autouse=True)
def _forget_plans():
    jax.clear_caches()


@pytest.fixture
def indices(rng):
    return tuple(rng.integers(0, size, EDGES) for size in SIZES)


@pytest.fixture
def x(rng):
    return jnp.asarray(rng.random((SIZES[0], 8), np.float32))


@contextlib.contextmanager
def counting():
    """Yield a dictionary that ends up with how the indices of the block's calls found plans."""
    before, counts = _core.xla_plan_outcomes(), {}
    yield counts
    after = _core.xla_plan_outcomes()
    counts |= {name: after[name] - before[name] for name in after if after[name] != before[name]}


def outcomes(function, *arguments, expected):
    with counting() as counts:
        assert_same_bits(jax.block_until_ready(function(*arguments)), expected)
    return counts


def layer(x, graph):
    return strew.gather_scatter(x, *graph, "add", size=SIZES[1])


def there_and_back(x, graph):
    return strew.gather_scatter(layer(x, graph), *graph[::-1], "add", size=SIZES[0]) / 3000


def attention(x, graph):
    scores = strew.gather_dot(x, graph[0], layer(x, graph), graph[1])
    return strew.gather_scatter(x, *graph, "max", weights=scores, size=SIZES[1])


def slope_of(function):
    return jax.grad(lambda x, graph: (function(x, graph) ** 2).sum())


def scanned(x, graph):
    return jax.lax.scan(lambda x, _: (there_and_back(x, graph), None), x, length=2)[0]


def carried(x, graph):
    return jax.lax.fori_loop(0, 2, lambda _, c: (there_and_back(*c), c[1]), (x, graph))[0]


# With the number of calls that each makes.
PROGRAMS = {
    "forward": (layer, 1),
    "grad": (slope_of(layer), 2),
    "jvp": (lambda x, graph: jax.jvp(lambda x: layer(x, graph), (x,), (x + 1,))[1], 1),
    "scan": (scanned, 4),
    "grad of scan": (slope_of(scanned), 8),
    "inner closure": (lambda x, graph: jax.jit(lambda x: layer(x, graph))(x), 1),
    "inner argument": (slope_of(jax.jit(layer)), 2),
    "carry": (carried, 4),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_call_gets_the_pair(x, indices, name):
    function, calls = PROGRAMS[name]
    expected, graph = jax.jit(function)(x, indices), strew.plan_edges(*indices, SIZES)
    given = outcomes(jax.jit(function), x, graph, expected=expected)
    assert given == {"address": 2 * calls, "pair": calls}
    closed = outcomes(jax.jit(lambda x: function(x, graph)), x, expected=expected)
    assert closed == {"values": 2 * calls, "pair": calls}


def test_scores_weights_and_maxima_get_the_pair_in_both_passes(x, indices):
    slope, graph = jax.jit(slope_of(attention)), strew.plan_edges(*indices, SIZES)
    calls = slope.lower(x, graph).compile().as_text().count('custom_call_target="strew"')
    assert calls > 6
    counts = outcomes(slope, x, graph, expected=slope(x, indices))
    assert counts == {"address": 2 * calls, "pair": calls}


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64])
def test_a_single_plan_of_any_dtype_is_found(x, rng, dtype, x64):
    ids = rng.integers(0, 7, len(x)).astype(dtype)
    plan, expected = strew.plan(ids, 7), strew.segment_reduce(x, ids, "max", num_segments=7)
    with jax.enable_x64(x64):
        maxima = jax.jit(lambda x, graph: strew.segment_reduce(x, graph["ids"], "max"))
        assert outcomes(maxima, x, {"ids": plan}, expected=expected) == {"address": 1}
        closed = jax.jit(lambda x: strew.segment_reduce(x, plan, "max"))
        assert outcomes(closed, x, expected=expected) == {"values": 1}


def test_eager_gradients_get_the_pair(x, indices, monkeypatch):
    expected, graph = slope_of(layer)(x, indices), strew.plan_edges(*indices, SIZES)
    run, seen = _core.run, []
    monkeypatch.setattr(_core, "run", lambda *call: seen.append(call[2]) or run(*call))
    assert_same_bits(slope_of(layer)(x, graph), expected)
    assert seen == [graph[::-1], graph]


def test_a_new_graph_needs_no_new_program(x, indices):
    traces = []
    compiled = jax.jit(lambda x, graph: traces.append(graph) or layer(x, graph))
    for shift in range(3):
        moved = (indices[0], np.roll(indices[1], shift))
        # The plans are gone before XLA may have begun.
        counts = outcomes(
            lambda moved=moved: compiled(x, strew.plan_edges(*moved, SIZES)),
            expected=layer(x, moved),
        )
        assert counts == {"address": 2, "pair": 1}
    ((sources, _),) = traces
    assert isinstance(sources, strew.Plan)
    assert (sources.size, sources.shape, sources.bounds) == (SIZES[0], (EDGES,), "error")


def test_a_program_without_plans_looks_for_none(x, indices):
    graph = strew.plan_edges(*indices, SIZES)
    assert outcomes(jax.jit(layer), x, indices, expected=layer(x, graph)) == {}


def exported(function, x):
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("strew")]
    stored = jax.export.export(jax.jit(function), disabled_checks=unchecked)(x).serialize()
    return jax.export.deserialize(stored).call


def test_a_stored_program_takes_only_a_plan_of_its_own_values(x, indices):
    program = exported(lambda x: layer(x, strew.plan_edges(*indices, SIZES)), x)
    expected = layer(x, indices)
    jax.clear_caches()
    gc.collect()
    assert outcomes(program, x, expected=expected) == {"missed": 2}

    # These differ in one value that a lookup does not sample, or in their policy.
    near = [index.copy() for index in indices]
    for index in near:
        index[1] ^= 1
    others = strew.plan_edges(*near, SIZES), strew.plan_edges(*indices, SIZES, negative="drop")
    for other in others:
        jax.jit(lambda x, other=other: layer(x, other))(x).block_until_ready()
    assert outcomes(program, x, expected=expected) == {"missed": 2}

    again = strew.plan_edges(*indices, SIZES)
    jax.tree.leaves(again)
    assert outcomes(program, x, expected=expected) == {"values": 2, "pair": 1}


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_a_program_whose_constants_were_replaced_does_not_take_the_old_plan(x, indices, wrap):
    graph = strew.plan_edges(*indices, SIZES)
    program = jax.make_jaxpr(lambda x: strew.gather_scatter(x, *graph, "add"))(x)
    # Entry 1 is not among those that a lookup samples.
    constants = [jax.numpy.asarray(index).at[1].set(index[1] ^ 1) for index in program.consts]
    for index in indices:
        index[1] ^= 1
    run = wrap(lambda constants, x: jax.core.eval_jaxpr(program.jaxpr, constants, x)[0])
    expected = strew.gather_scatter(x, *indices, "add", size=SIZES[1])
    assert np.asarray(run(constants, x)).tobytes() == np.asarray(expected).tobytes()


def test_equal_plans_give_equal_programs_for_the_persistent_cache(x, indices):
    graphs = [strew.plan_edges(*indices, SIZES) for _ in range(2)]
    first, second = (jax.jit(lambda x, g=g: layer(x, g)).lower(x).as_text() for g in graphs)
    assert first == second


def test_partners_are_chosen_among_plans_of_one_index(x, indices):
    rivals = [strew.plan(indices[1], SIZES[1]), strew.plan_edges(indices[0], indices[0], SIZES)]
    graph = strew.plan_edges(*indices, SIZES)
    jax.tree.leaves(rivals)
    copies = jax.tree.map(lambda index: jnp.asarray(index.copy()), graph)
    assert outcomes(jax.jit(layer), x, copies, expected=layer(x, graph)) == {"values": 2, "pair": 1}


@pytest.mark.parametrize("donated", [(), (1,)])
def test_a_changed_leaf_is_followed_and_leaves_the_plan_alone(x, indices, donated):
    graph = strew.plan_edges(*(index.astype(np.int32) for index in indices), SIZES)

    def change(x, graph):
        changed = jax.tree.map(lambda index: index.at[1].set(index[1] ^ 1), graph)
        return layer(x, changed), changed

    result, changed = jax.jit(change, donate_argnums=donated)(x, graph)
    expected = layer(x, jax.tree.leaves(changed))
    assert (expected != layer(x, indices)).any()
    for same in result, layer(x, changed), layer(x, pickle.loads(pickle.dumps(changed))):
        assert_same_bits(same, expected)
    assert_same_bits(jax.jit(layer)(x, graph), layer(x, indices))


def test_stacked_plans_can_be_mapped_and_scanned(x, indices):
    graphs = [strew.plan_edges(indices[0], np.roll(indices[1], n), SIZES) for n in range(2)]
    stack = jax.tree.map(lambda *leaves: np.stack(leaves), *graphs)
    expected = jnp.stack([layer(x, graph) for graph in graphs])
    assert_same_bits(jax.vmap(layer, (None, 0))(x, stack), expected)
    counts = outcomes(lambda: jax.lax.map(lambda g: layer(x, g), stack), expected=expected)
    assert counts == {"values": 4, "pair": 2}


def test_a_tree_map_that_changes_nothing_keeps_the_plans(indices):
    graph = strew.plan_edges(*indices, SIZES)
    assert are_partners(*jax.tree.map(lambda leaf: leaf, graph))
    assert jax.eval_shape(lambda graph: graph, graph)[0].shape == (EDGES,)
    watcher = weakref.ref(graph[0])
    del graph
    assert watcher() is None


def test_a_plan_that_is_an_argument_keeps_its_policies():
    sums = jax.jit(lambda x, plan: strew.segment_reduce(x, plan, "add"))
    x = jnp.array([1.0, 10])
    assert sums(x, strew.plan([0, -1], 2, negative="drop")).tolist() == [1, 0]
    assert sums(x, strew.plan([0, -1], 2, negative="from_end")).tolist() == [1, 10]
    read = jax.jit(lambda x, plan: strew.gather_nd(x, indices=plan))
    assert read(jnp.eye(2), strew.plan([[1, 1]], (2, 2))).tolist() == [1]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x, s, t: strew.gather_scatter(x[1:], s, t, "add"), "plan was made for size"),
        (lambda x, s, t: strew.gather_scatter(x, s, t, "add", size=9), "plan was made for size"),
        (lambda x, s, t: strew.gather_scatter(x, s, strew.plan([0], 1), "add"), "equally long"),
        (lambda x, s, t: strew.gather_scatter(x, s, t, "add", weights=x[0]), "weights has shape"),
        (lambda x, s, t: strew.gather(x, s, bounds="drop"), "plan was made with bounds"),
    ],
)
def test_plans_of_another_graph_are_refused_while_tracing(x, indices, call, words):
    graph = strew.plan_edges(*map(jnp.asarray, indices), SIZES)
    with pytest.raises(ValueError, match=words):
        jax.eval_shape(call, x, *graph)
    with pytest.raises(ValueError, match=words):
        jax.eval_shape(lambda x: call(x, *graph), x)


def test_a_traced_plan_is_no_array_and_cannot_be_stored():
    for misuse in pickle.dumps, lambda plan: strew.gather(plan, [0]):
        with pytest.raises(TypeError, match="its index must be in memory"):
            jax.eval_shape(misuse, strew.plan([0], 1))


def test_an_argument_that_32_bits_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="does not fit in JAX's int32"):
        jax.jit(layer)(jnp.ones(2), strew.plan_edges([2**32], [0], 2, bounds="drop"))


def test_a_plan_may_be_the_first_that_jax_sees_of_strew():
    program = """
import jax, numpy as np, strew
assert jax.jit(lambda x, p: strew.gather(x, p))(np.arange(3), strew.plan([2], 3)).tolist() == [2]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
