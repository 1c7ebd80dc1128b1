"""The scripts in examples/, on generated and on real data, against NumPy's serial loops."""

import math
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support import assert_same_bits

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(params=["generated", "real"])
def run_example(request, monkeypatch, capsys):
    """Return a function that runs a script, and gives its variables and the real data, if any."""

    def run(script, data_set):
        files = []
        if request.param == "real":
            files = [str(request.getfixturevalue("shared") / "data" / data_set)]
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [script, *files])
        variables = runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        assert capsys.readouterr().out
        if not files:
            return SimpleNamespace(**variables), None
        with np.load(files[0]) as data:
            return SimpleNamespace(**variables), dict(data)

    return run


def serial_sum(like, index, updates):
    result = np.zeros(like.shape, updates.dtype)
    np.add.at(result, index, updates)
    return result


def test_message_passing(run_example):
    ran, data = run_example("message_passing.py", "citation_graphs.npz")
    source, target = data["pubmed_edge_index"] if data else (ran.source, ran.target)
    messages = ran.features[source]
    assert_same_bits(ran.sums, serial_sum(ran.features, target, messages))
    maxima = np.zeros_like(ran.features)
    maxima[target] = -np.inf
    np.maximum.at(maxima, target, messages)
    assert_same_bits(ran.maxima, maxima)


def test_embedding_gradient(run_example):
    ran, data = run_example("embedding_gradient.py", "shakespeare_tokens.npz")
    tokens = data["token_ids"] if data else ran.tokens
    narrow = ran.upstream.astype(bfloat16)
    assert_same_bits(ran.gradient, serial_sum(ran.gradient, tokens, ran.upstream))
    assert_same_bits(ran.rounded_each_time, serial_sum(ran.gradient, tokens, narrow))
    wide = serial_sum(ran.gradient, tokens, narrow.astype(np.float32))
    assert_same_bits(ran.rounded_once, wide.astype(bfloat16))


def test_mesh_assembly(run_example):
    ran, data = run_example("mesh_assembly.py", "beam_sphere_mesh.npz")
    cells = data["cells"] if data else ran.cells
    assert_same_bits(ran.load, serial_sum(ran.load, cells, ran.local_loads))
    dense = np.zeros((ran.vertices, ran.vertices))
    np.add.at(dense, (cells[:, :, None], cells[:, None, :]), ran.local_matrices)
    assert_same_bits(ran.values, dense[dense != 0])
    if data:
        assert ran.columns.tolist() == data["csr_indices"].tolist()


def test_paged_cache(run_example):
    ran, data = run_example("paged_cache.py", "llm_kv_slots.npz")
    slots = data["decode_slots"] if data else ran.slots
    assert (slots == -1).any()
    expected = np.zeros_like(ran.cache)
    for place, slot in np.ndenumerate(slots):
        if slot >= 0:
            expected[divmod(slot, ran.block_size)] = ran.keys[place]
    assert_same_bits(ran.cache, expected)


def test_shuffled_mesh(run_example):
    ran, _ = run_example("shuffled_mesh.py", "beam_sphere_mesh.npz")
    terms = [[] for _ in ran.nonzeros]
    for place, term in zip(ran.places.flat, ran.local_matrices.flat, strict=True):
        terms[place].append(term)
    for matrix in ran.matrices["exact"]:
        assert_same_bits(matrix, np.array([math.fsum(some) for some in terms]))
    assert len({matrix.tobytes() for matrix in ran.matrices["auto"]}) == len(ran.orders)
