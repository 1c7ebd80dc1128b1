"""Draws the shapes and indices of a case, for each way in which operators address `x`.

Nothing here knows what an operator refuses: a draft that its dialect does not take is drawn again.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from strew._dtypes import as_dtype
from strew._types import DType, NumPyArray, Shape
from strew.porting._conformance.case import Labels
from strew.porting._conformance.kinds import CaseKind
from strew.porting._operators import Operator


@dataclass
class Draft:
    """A case's shapes and indices while they are drawn. `extents` maps a label to its extent."""

    rng: np.random.Generator
    kind: CaseKind
    operator: Operator
    dtype: DType
    index_dtype: DType
    steps: int
    options: dict[str, Any]
    extents: dict[str, int] = field(default_factory=dict)
    indices: list[NumPyArray] = field(default_factory=list)
    labels: tuple[Labels, Labels, Labels] = ((), (), ())
    # Where that is not the dtype of `x`.
    updates_dtype: DType | None = None

    def shape(self, labels: Labels) -> Shape:
        """Return the shape of an array with these labels."""
        return tuple(self.extents[label] for label in labels)

    def between(self, lowest: int, highest: int) -> int:
        """Draw an integer; both ends are possible."""
        return int(self.rng.integers(lowest, max(lowest, highest), endpoint=True))

    def axis(self, rank: int, lowest: int = 0) -> int:
        """Draw the operator's `axis` or `dim` unless it is fixed, and return it nonnegative."""
        name = next((name for name in ("axis", "dim") if name in self.operator.options), None)
        if name is None:
            return 0
        drawn = self.between(lowest, rank - 1) - rank * (self.rng.random() < 0.25)
        return int(self.options.setdefault(name, drawn)) % rank

    def x(self, rank: int, indexed: Sequence[int]) -> Labels:
        """Draw the extents of `x`, and return the labels of its axes."""
        labels = tuple(f"x{axis}" for axis in range(rank))
        others = [axis for axis in range(rank) if axis not in indexed]
        for axis, label in enumerate(labels):
            limits = (1, 3) if rank > 4 else (2, 6) if axis in indexed else (1, 5)
            self.extents[label] = self.between(*limits)
        if self.kind.long_axis and indexed:
            self.extents[labels[indexed[0]]] = self.between(*self.kind.long_axis)
        if self.kind.wide_axis:
            self.extents[labels[(others or indexed)[-1]]] = self.between(*self.kind.wide_axis)
        return labels

    def batch(self) -> Labels:
        """Draw the axes along which the index tuples lie: none, one or two."""
        rows = next((rows for rows in (2, 3) if self.steps % rows == 0), 1)
        if self.steps == 1 and self.rng.random() < 0.7:
            return ()
        if self.rng.random() < 0.4:
            self.extents |= {"i0": rows, "i1": self.steps // rows}
            return ("i0", "i1")
        self.extents["i0"] = self.steps
        return ("i0",)

    def starts(
        self, batch: Shape, extents: Sequence[int], windows: Sequence[int] = ()
    ) -> NumPyArray:
        """Draw index tuples, on a last axis, for windows of these sizes; by default points."""
        sizes = np.array(extents, np.int64)
        count, room = math.prod(batch), np.maximum(sizes - (windows or 1) + 1, 1)
        highest = np.iinfo(self.index_dtype).max if self.index_dtype.kind != "f" else 2**24
        reach = np.minimum(room, min(highest, 2**62))
        total = math.prod(reach.tolist())
        pool = self.rng.choice(total, min(self.kind.pool or count, total), replace=False)
        chosen = self.rng.choice(pool, count) if self.kind.pool else np.resize(pool, count)
        if self.kind.layout == "aliased":  # Each update lands where the next is read.
            chosen = np.arange(1, count + 1) % total
        values = np.stack(np.unravel_index(chosen, reach), -1).astype(object)
        if self.kind.edge_case and values.size:
            # Often only one index is an edge case, or a kernel's refusal of one would hide its
            # mistake on another.
            is_edge = self.rng.random(values.shape) < self.rng.choice([0, 0.3 / sizes.size])
            component = -1 if self.kind.edge_case == "spill" else self.rng.integers(sizes.size)
            is_edge[self.rng.integers(count), component] = True
            for step, c in zip(*np.nonzero(is_edge), strict=True):
                values[step, c] = self._edge_index(values[step, c], int(sizes[c]), int(room[c]))
        if self.index_dtype.kind != "f":
            values = np.clip(values, np.iinfo(self.index_dtype).min, highest)
        return values.astype(self.index_dtype).reshape(*batch, sizes.size)

    def _edge_index(self, valid: int, extent: int, room: int) -> int:
        choices = {
            "negative": [-1, valid - extent, -extent],
            "above": [room, room, room + 1, extent + valid, 2 * extent + 1],
            "below": [-extent - 1, valid - 2 * extent, -3 * extent - 1],
            "huge": [2**31 + valid, 2**31 - 1, -(2**31), 2**64, -(2**64)],
            "cut": [2**32 + valid, 2**33 + valid, valid - 2**32],
            "spill": [room, room + valid],
        }[self.kind.edge_case or ""]
        return choices[self.between(0, len(choices) - 1)]

    def rank(self, lowest: int = 1) -> int:
        """Draw the rank of `x`."""
        return self.between(max(self.kind.ranks[0], lowest), self.kind.ranks[1])

    def depth(self, rank: int) -> int:
        """Draw the number of components in an index tuple."""
        least = min(rank, 2) if self.kind.edge_case == "spill" else 1
        if rank > 4 and self.rng.random() < 0.7:
            least = 5
        return self.between(least, rank - bool(self.kind.wide_axis and self.kind.wide_axis[0]))


def _tuples(draft: Draft) -> None:
    rank = draft.rank()
    depth = draft.depth(rank)
    x, batch = draft.x(rank, range(depth)), draft.batch()
    draft.indices = [draft.starts(draft.shape(batch), draft.shape(x[:depth]))]
    draft.labels = (x, (*batch, ""), batch + x[depth:])


def _key(draft: Draft) -> None:
    _tuples(draft)
    x, index, updates = draft.labels
    draft.indices = [np.array(part) for part in np.moveaxis(draft.indices[0], -1, 0)]
    draft.labels = (x, index[:-1], updates)


def _slices(draft: Draft) -> None:
    rank = draft.rank()
    axis = draft.axis(rank)
    x = draft.x(rank, [axis])
    draft.extents["i0"] = draft.steps
    draft.indices = [draft.starts((draft.steps,), [draft.extents[x[axis]]])[:, 0]]
    draft.labels = (x, ("i0",), (*x[:axis], "i0", *x[axis + 1 :]))


def _flat(draft: Draft) -> None:
    x = draft.x(draft.rank(), [0])
    draft.extents["i0"] = draft.steps
    draft.indices = [draft.starts((draft.steps,), [math.prod(draft.shape(x))])[:, 0]]
    draft.labels = (x, ("i0",), ("i0",))


def _elements(draft: Draft) -> None:
    rank = draft.rank()
    axis = draft.axis(rank)
    x = draft.x(rank, [axis])
    index = [*x[:axis], "i0", *x[axis + 1 :]]
    draft.extents["i0"] = draft.steps
    if axis + 1 < rank and not draft.kind.wide_axis and draft.rng.random() < 0.2:
        index[-1], draft.extents["i1"] = "i1", draft.between(1, draft.extents[x[-1]])
    shape = draft.shape(tuple(index))
    is_expanded = draft.kind.layout == "expanded"
    drawn = tuple(n if a == axis or not is_expanded else 1 for a, n in enumerate(shape))
    starts = draft.starts(drawn, [draft.extents[x[axis]]])[..., 0]
    draft.indices = [np.broadcast_to(starts, shape).copy()]
    draft.labels = (x, tuple(index), tuple(index))


def _sorted_ids(draft: Draft) -> None:
    rank = draft.rank()
    axis = draft.between(0, rank - 1)
    x = draft.x(rank, [axis])
    index = (*x[:axis], "i0")
    draft.extents["i0"] = draft.steps
    draft.indices = [np.sort(draft.starts(draft.shape(index), [draft.extents[x[axis]]])[..., 0])]
    draft.labels = (x, index, index + x[axis + 1 :])


def _csr_offsets(draft: Draft) -> None:
    _sorted_ids(draft)
    x, index, updates = draft.labels
    edges = np.arange(draft.extents[x[len(index) - 1]] + 1)
    before = (draft.indices[0][..., None] < edges).sum(axis=-2)
    draft.indices = [before.astype(draft.index_dtype)]
    draft.labels = (x, (*index[:-1], ""), updates)


def _windows(draft: Draft) -> None:
    rank, options = draft.rank(), draft.operator.options
    batching = next(iter(options.keys() & {"input_batching_dims", "operand_batching_dims"}), None)
    # The axes before `first` are batching dims, which `x` shares with the indices.
    first = int(bool(batching) and rank > 2 and draft.rng.random() < 0.3)
    mapped = (first + draft.rng.permutation(draft.depth(rank - first))).tolist()
    x = draft.x(rank, mapped)
    batch = x[:first] + draft.batch()
    inserted = [axis for axis in sorted(mapped) if draft.rng.random() < 0.5]
    window, sizes = [], dict.fromkeys(mapped, 1)
    for axis in sorted(set(range(first, rank)) - set(inserted)):
        window.append(f"w{axis}" if axis in mapped else x[axis])
        if axis in mapped:
            extent = draft.extents[x[axis]]
            sizes[axis] = draft.extents[f"w{axis}"] = min(draft.between(1, 3), extent)
    extents = [draft.extents[x[axis]] for axis in mapped]
    draft.indices = [draft.starts(draft.shape(batch), extents, list(sizes.values()))]
    window_first = draft.rng.random() < 0.25
    draft.labels = (x, (*batch, ""), (*window, *batch) if window_first else (*batch, *window))
    dims = {
        "update_window_dims": [draft.labels[2].index(label) for label in window],
        "inserted_window_dims": inserted,
        "scatter_dims_to_operand_dims": mapped,
        "index_vector_dim": len(batch),
    }
    if batching:
        dims |= {batching: [0] * first, "scatter_indices_batching_dims": [0] * first}
    draft.options |= {name: value for name, value in dims.items() if name in options}


def _cache(draft: Draft, lowest_rank: int = 2) -> None:
    rank = draft.rank(lowest_rank)
    axis = draft.axis(rank, 1)
    x = draft.x(rank, [axis])
    extent = draft.extents[x[axis]]
    length = draft.extents["w"] = min(draft.between(1, 3), extent)
    steps = min(draft.steps, 60)
    draft.extents["x0"] = steps + draft.between(0, 1) if axis else extent
    entries = "x0" if draft.extents["x0"] == steps else "i0"
    draft.extents["i0"] = steps
    starts = draft.starts((steps,), [extent], [length])
    draft.labels = (x, (entries,), (entries, *x[1:axis], "w", *x[axis + 1 :]))
    draft.indices = [starts[:, 0]]
    if draft.rng.random() < 0.5:
        chosen = draft.rng.integers(max(min(draft.kind.pool or steps, steps), 1), size=(steps, 1))
        draft.indices = [np.hstack([chosen.astype(starts.dtype), starts])]
        draft.labels = (x, ("i0", ""), ("i0", *draft.labels[2][1:]))


def _quantized_cache(draft: Draft) -> None:
    _cache(draft, 3)
    channels = draft.extents[draft.labels[0][-1]]
    draft.updates_dtype = as_dtype(["float16", "bfloat16"][draft.between(0, 1)])
    # The scales make ties, and quotients beyond the cache's range.
    scales = draft.rng.choice([0.125, 0.75, 2, 3], channels)
    draft.options.setdefault("quant_scales", scales.tolist())
    if draft.rng.random() < 0.5:
        draft.options.setdefault("quant_zero_points", draft.rng.integers(-9, 10, channels).tolist())


def _slots(draft: Draft, x: Labels, axis: int, token: Labels) -> None:
    draft.extents["i0"] = draft.steps
    slots = draft.extents[x[0]] * draft.extents[x[axis]]
    draft.indices = [draft.starts((draft.steps,), [slots])[:, 0]]
    draft.labels = (x, ("i0",), ("i0", *token))


def _paged_cache(draft: Draft) -> None:
    rank = draft.rank(2)
    axis = draft.axis(rank, 1)
    x = draft.x(rank, [0, axis])
    _slots(draft, x, axis, x[1:axis] + x[axis + 1 :])


def _ascend_pages(draft: Draft) -> None:
    if draft.options.setdefault("cache_mode", ["Norm", "PA_NZ"][draft.between(0, 1)]) != "PA_NZ":
        x = draft.x(4, [0, 1])
        return _slots(draft, x, 1, x[2:])
    x = draft.x(4, [0, 2])
    fragment, each = 32 // draft.dtype.itemsize, draft.between(1, 2)
    heads = min(draft.extents[x[3]], 20)
    draft.extents |= {"h": heads, "d": each * fragment, x[1]: heads * each, x[3]: fragment}
    return _slots(draft, x, 2, ("h", "d"))


# How an operator addresses `x`, by a substring of its name. The first match is taken.
_FORMS: Mapping[str, Callable[[Draft], None]] = {
    "_nd": _tuples,
    "tensor_scatter_sub": _tuples,
    ".at": _key,
    "index_put": _key,
    "_coo": _sorted_ids,
    "_csr": _csr_offsets,
    "torch.index_": _slices,
    "set_at": _slices,
    "pa_kv_cache": _ascend_pages,
    "paged_cache": _paged_cache,
    "quant_scatter": _quantized_cache,
    "cache": _cache,
    "ascend.scatter": _cache,
    "onnx.tensor_scatter": _cache,
    "_elements": _elements,
    "along_axis": _elements,
    "numpy.put": _flat,
    "onnx.": _elements,
    "torch": _elements,
}


def depends_on_type(operator: Operator) -> bool:
    """Return whether a case for one dtype of `x` cannot just be cast to another."""
    return operator.name in ("ascend.scatter_pa_kv_cache", "ascend.quant_scatter")


def draw_indices(draft: Draft) -> bool:
    """Fill in the draft, and return whether the operator takes its indices as a tuple."""
    name = draft.operator.name
    draw = next((draw for part, draw in _FORMS.items() if part in name), _slices)
    if "update_window_dims" in draft.operator.options:
        draw = _windows
    draw(draft)
    return draw is _key
