"""Scatters and caches, on made-up and on real indices."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from benchmarks.workloads.data_sets import data_set, pubmed
from benchmarks.workloads.model import Array, Row, Source, Workload


def uniform_rows(
    source: Source,
    *,
    count: int,
    size: int,
    row: tuple[int, ...] = (),
    op: Literal["set", "add", "max"] = "add",
    dtype: DTypeLike = np.float32,
) -> Workload:
    size = source.extent(size)
    return source.rows(op, source.random.integers(size, size=source.count(count)), size, row, dtype)


_graph = partial(uniform_rows, count=1_000_000, size=100_000, row=(64,))
_histogram = partial(uniform_rows, count=2**22, size=4096)


def _embedding(source: Source, dtype: DTypeLike = np.float32) -> Workload:
    size = source.extent(50_257)
    return source.rows("add", source.zipf(size, source.count(32_768)), size, (768,), dtype)


def _tensor_scatter_sub(source: Source) -> Workload:
    x = source.values((source.extent(512), 512, 64), np.float16)
    index = source.random.integers(x.shape[:2], size=(source.count(500_000), 2))
    return Workload("nd", "sub", x, index, source.values((len(index), 64), np.float16))


def _elements(source: Source) -> Workload:
    shape = (source.count(2048), 2048)
    index = source.random.integers(2048, size=shape)
    return Workload("elements", "add", source.values(shape), index, source.values(shape), axis=1)


def _cache(source: Source, *, positions: int, axis: int = 2) -> Workload:
    batch = source.count(8)
    heads = max(1, round(8 * 32 * source.scale / batch))

    def tensor(length: int) -> Array:
        tail = (length, 128) if axis == 2 else (128, length)
        return source.values((batch, heads, *tail), np.float16)

    starts = source.random.integers(1024 - positions + 1, size=batch)
    return Workload("cache", "set", tensor(1024), starts, tensor(positions), axis=axis)


def _tiny(source: Source) -> Workload:
    return source.rows("add", np.array([1, 1], np.int64), 3, ())


def _hot(source: Source, base: Callable[[Source], Workload]) -> Workload:
    work = base(source)
    return replace(work, index=np.full_like(work.index, len(work.x) // 2))


def _sorted(source: Source) -> Workload:
    work = _graph(source)
    return replace(work, index=np.sort(work.index), is_sorted=True)


def _unique(source: Source) -> Workload:
    index = source.random.permutation(source.count(1_000_000))
    return replace(source.rows("add", index, len(index), (64,)), is_unique=True)


def _column_major(source: Source) -> Workload:
    work = _graph(source)
    x, updates = (array.reshape(64, -1).T for array in (work.x, work.updates))
    return replace(work, x=x, updates=updates)


def gathered_rows(source: Source, width: int = 64) -> Workload:
    x = source.values((source.extent(100_000), width))
    index = source.random.integers(len(x), size=source.count(1_000_000))
    return Workload("gather", "get", x, index, source.values((0,)))


def _pubmed(source: Source) -> Workload:
    _, targets, nodes = pubmed(source)
    return source.rows("add", targets, nodes, (128,))


def _planned(base: Callable[[Source], Workload], *, peers: bool) -> Callable[[Source], Workload]:
    return lambda source: replace(base(source), strew_plans=True, peers_plan=peers)


def _alternating(base: Callable[[Source], Workload]) -> Callable[[Source], Workload]:
    return lambda source: replace(base(source), alternates=True)


def _tokens(source: Source) -> Workload:
    """Shakespeare's words, from the excerpt compiled by Andrej Karpathy."""
    index = source.real_index(data_set("shakespeare_tokens.npz")["token_ids"])
    return source.rows("add", index, int(index.max()) + 1, (256,))


def _mesh(source: Source) -> Workload:
    """The MFEM project's beam-sphere mesh."""
    data = data_set("beam_sphere_mesh.npz")
    index = source.real_index(data["coo_to_csr"])
    return source.rows("add", index, len(data["csr_indices"]), (), np.float64)


def _paged_cache(source: Source) -> Workload:
    """Slots simulated from Microsoft Azure's LLM inference trace (Patel et al. 2024)."""
    index = source.real_index(data_set("llm_kv_slots.npz")["prefill_slots"])
    return source.rows("set", index, int(index.max()) + 1, (256,), np.float16)


ROWS = (
    Row("histogram", "f32 add, 2^22 scalars into 4,096", _histogram, 0.9),
    Row(
        "sparse",
        "f32 add, 2^22 scalars into 2^25",
        partial(uniform_rows, count=2**22, size=2**25),
        2.0,
    ),
    Row(
        "narrow",
        "f64 add, 4M rows of 3 into 1M",
        partial(uniform_rows, count=4_000_000, size=1_000_000, row=(3,), dtype=np.float64),
        2.0,
    ),
    Row("graph_add", "f32 add, 1M rows of 64 into 100k", _graph, 2.3),
    Row(
        "graph_add_planned",
        "graph_add with a plan made beforehand; the peers as in graph_add",
        _planned(_graph, peers=False),
        3.0,
    ),
    Row("graph_max", "f32 max, 1M rows of 64 into 100k", partial(_graph, op="max"), 2.0),
    Row("graph_set", "f32 set, 1M rows of 64 into 100k", partial(_graph, op="set"), 10.0),
    Row("embedding", "f32 add, 32,768 rows of 768 into 50,257, Zipf 1.1", _embedding, 1.1),
    Row(
        "tensor_scatter_sub",
        "f16 sub rounded each time, 500k index pairs into a copy of [512, 512, 64]",
        _tensor_scatter_sub,
        1.4,
    ),
    Row("elements", "f32 add along axis 1, all [2048, 2048]", _elements, 0.8),
    Row(
        "cache_decode",
        "f16 cache [8, 32, 1024, 128], 1 position per batch entry, two shapes in turn",
        _alternating(partial(_cache, positions=1)),
        2.5,
    ),
    Row("cache_prefill", "the same cache, 512 positions", partial(_cache, positions=512)),
    Row(
        "tiny",
        "2 updates into 3 elements, two shapes in turn, against np.add.at",
        _alternating(_tiny),
        1.3,
        rivals=("numpy",),
        only_spelling="at",
    ),
    Row("hot_scalar", "histogram, all to one element", partial(_hot, base=_histogram), 0.9),
    Row("hot_row", "graph_add, all to one row", partial(_hot, base=_graph)),
    Row("sorted", "graph_add with sorted indices", _sorted),
    Row("unique", "f32 add, a permutation of 1M rows of 64", _unique),
    Row(
        "embedding_bf16",
        "embedding in bfloat16, summed in float32",
        partial(_embedding, dtype=ml_dtypes.bfloat16),
    ),
    Row(
        "cache_last_axis",
        "cache_decode on [8, 32, 128, 1024], axis -1",
        partial(_cache, positions=1, axis=3),
    ),
    Row("column_major", "graph_add with both tensors column-major", _column_major),
    Row("gather_rows", "f32 gather, 1M rows of 64 from 100k into a new array", gathered_rows),
    Row("pubmed", "f32 add, rows of 128 along PubMed's 88,648 edges", _pubmed),
    Row("tokens", "f32 add, rows of 256 for 252,299 Shakespeare tokens", _tokens),
    Row("mesh", "f64 matrix assembly on 1,869 hexahedra", _mesh),
    Row("paged_cache", "f16 set, rows of 256 at 270,791 prefill slots", _paged_cache),
    Row(
        "graph_add_csr",
        "graph_add_planned, but the peers too may sort the index beforehand",
        _planned(_graph, peers=True),
    ),
)
