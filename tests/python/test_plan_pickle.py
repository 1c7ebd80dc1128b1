"""A plan survives pickle and deepcopy, and a pair stays a pair."""

import copy
import pickle

import numpy as np
import pytest

import strew
from strew._api import stored_plan
from support import assert_same_bits
from support.plans import are_partners

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
PLANS = {
    "index": lambda: strew.plan(np.int16([[2, -1], [0, 2]]), 3, negative="drop"),
    "open rule": lambda: strew.plan(np.int8([-1, 9]), 3, bounds="clamp"),
    "scalar": lambda: strew.plan(np.uint64(1), 3),
    "empty": lambda: strew.plan(np.empty((0, 2), np.uint8), 3),
    "nd": lambda: strew.plan([[0, 1], [2, -1]], (3, 2), bounds="periodic"),
    "nd of one": lambda: strew.plan([[2], [1]], (3,)),
    "offsets": lambda: strew.plan_from_offsets(np.uint8([0, 0, 3, 3]), bounds="drop"),
    "no offsets": lambda: strew.plan_from_offsets([0, 0, 0, 0]),
    "sources": lambda: strew.plan_edges(np.int32([2, -1]), [0, 4], (3, 5), negative="drop")[0],
    "targets": lambda: strew.plan_edges([0, 4], np.uint16([2, 7]), (5, 3), bounds="drop")[1],
}
X = np.arange(6.0).reshape(3, 2) + 1


def facts(plan):
    read = strew.gather_nd if isinstance(plan.size, tuple) else strew.gather
    return repr(plan), plan._is_from_offsets, read(X, plan).tolist()


@pytest.mark.parametrize("name", PLANS)
def test_every_plan_comes_back_under_every_protocol(name):
    plan = PLANS[name]()
    for protocol in PROTOCOLS:
        loaded = pickle.loads(pickle.dumps(plan, protocol))
        assert facts(pickle.loads(pickle.dumps(loaded, protocol))) == facts(plan)
    assert copy.deepcopy({"plan": plan})["plan"] is plan


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("step", [1, -1])
def test_a_pair_is_stored_and_built_once(rng, monkeypatch, protocol, step):
    pair = strew.plan_edges(*rng.integers(32, 90, (2, 5000), np.int8), (90, 95))
    stored = pickle.dumps([pair[::step], {"again": pair[1]}], protocol)
    assert len(stored) < 12_000

    builds = []
    monkeypatch.setattr(
        stored_plan, "plan_edges", lambda *a, **k: builds.append(a) or strew.plan_edges(*a, **k)
    )
    loaded, other = pickle.loads(stored)
    sources, targets = loaded[::step]
    assert (len(builds), other["again"]) == (1, targets)
    assert are_partners(sources, targets)
    x = rng.random((90, 8))
    expected = strew.gather_scatter(x, *pair, "add")
    assert_same_bits(strew.gather_scatter(x, sources, targets, "add"), expected)


def test_offsets_are_stored_in_place_of_their_ids():
    assert len(pickle.dumps(strew.plan_from_offsets([0, 10, 100_000]))) < 500


# The targets and the sources of a pair, an nd plan and one from offsets, under protocol 2.
VERSION_1 = bytes.fromhex(
    "80025d7100286373747265770a506c616e0a7101298171024b017d71032858040000006b696e6471045807000000"
    "7461726765747371055807000000736f757263657371066801298171074b017d7108286804580500000065646765"
    "7371095806000000617272617973710a5d710b2858030000007c6931710c4b0385710d635f636f646563730a656e"
    "636f64650a710e5803000000000102710f58060000006c6174696e31711086711152711287711358030000003c69"
    "3271144b03857115680e58080000000100c3bfc3bf01007116681086711752711887711965580400000073697a65"
    "711a4b034b0286711b58080000006e65676174697665711c580400000064726f70711d5806000000626f756e6473"
    "711e58050000006572726f72711f5806000000646576696365712058030000006370757121758671226275867123"
    "6268076801298171244b017d71252868045805000000696e6465787126680a5d712758030000007c753171284b01"
    "4b02867129680e58020000000201712a681086712b52712c87712d61681a4b034b0286712e681c4e681e58050000"
    "006572726f72712f68205803000000637075713075867131626801298171324b017d713328680458070000006f66"
    "66736574737134680a5d713558030000003c693871364b03857137680e5818000000000000000000000002000000"
    "0000000003000000000000007138681086713952713a87713b61681a4b02681c4e681e58050000006572726f7271"
    "3c68205803000000637075713d7586713e62652e"
)


def test_version_1_still_loads():
    targets, sources, tuples, offsets = pickle.loads(VERSION_1)
    assert are_partners(sources, targets)
    assert (sources.dtype, targets.dtype, targets.negative) == (np.int8, np.int16, "drop")
    assert strew.gather_scatter(np.array([1, 10, 100]), sources, targets, "add").tolist() == [
        0,
        101,
    ]
    assert strew.gather_nd(X, tuples).tolist() == [6]
    assert strew.segment_reduce([1, 2, 4], offsets, "add").tolist() == [3, 4]


def load(state):
    plan = strew.Plan.__new__(strew.Plan)
    plan.__setstate__(state)
    return plan


def state_with(**changes):
    version, fields = strew.plan(np.int8([0, 2]), 3).__reduce_ex__(2)[2]
    return version, fields | changes


def test_an_unknown_version_is_refused():
    with pytest.raises(ValueError, match=r"has version 2, but .* reads version 1; upgrade strew"):
        load((2, "anything", "else"))


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (state_with(arrays=[("|i1", (2,), b"\0\3")]), r"index\[1\] is 3"),
        (state_with(arrays=[("|i1", (3,), b"\0\1")]), "reshape"),
        (state_with(arrays=[("<f4", (1,), bytes(4))]), "float32"),
        (state_with(arrays=[("|O", (1,), bytes(8))]), "OBJECT"),
        (state_with(arrays=[("|i1", (2,), b"\1\0")], kind="offsets"), "offsets"),
        (state_with(kind="edges"), "not enough values"),
        (state_with(kind="other"), "its kind is 'other'"),
        (state_with(kind="targets", sources=strew.plan([0], 1)), "no pair"),
        (state_with(size=-1), "negative"),
        (state_with(bounds="never"), "never"),
        ((1, {}), "lacks 'kind'"),
        (None, "no version"),
    ],
)
def test_a_stored_plan_is_checked_again(state, words):
    with pytest.raises(ValueError, match=f"^the stored plan is damaged: .*{words}"):
        load(state)


@pytest.mark.parametrize("change", [{"kind": "targets", "sources": 3}, {"device": "gpu"}], ids=str)
def test_a_field_of_the_wrong_kind_is_damage_too(change):
    with pytest.raises(ValueError, match=r"^the stored plan is damaged: its"):
        load(state_with(**change))


def test_a_plan_from_a_machine_of_the_other_byte_order_loads():
    plan = load(state_with(arrays=[(">i2", (2,), b"\0\2\0\1")]))
    assert strew.gather([10, 20, 30], plan).tolist() == [30, 20]


def test_a_plan_from_a_missing_gpu_loads_on_the_cpu():
    assert load(state_with(device="cuda:99")).device == "cpu"
