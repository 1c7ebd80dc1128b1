"""The kinds of case, and the values of `x` and of the updates in each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from strew._types import DType, NumPyArray, Shape
from strew.porting._conformance.case import Layout
from strew.porting._floats import finfo, rounds

_SUMS = ("add", "sub", "mean")


class Configuration(NamedTuple):
    """Types and required options that an operator takes together, and the op that they select."""

    dtype: DType
    index_dtype: DType
    choices: tuple[tuple[str, str], ...]
    op: str


@dataclass(frozen=True)
class CaseKind:
    """How to draw one kind of case. Ranges include both ends.

    `CaseKind("duplicates", steps=(2, 6), pool=2)` draws 2 to 6 index positions, each of which
    holds one of 2 index tuples.
    """

    name: str
    ranks: tuple[int, int] = (1, 4)
    steps: tuple[int, int] = (1, 8)
    # How many different index tuples there are; 0 for as many as there is room for.
    pool: int = 0
    edge_case: Literal["negative", "above", "below", "huge", "cut", "spill"] | None = None
    # The range of one extent that is not small: of an indexed axis, and of any other axis.
    long_axis: tuple[int, int] | None = None
    wide_axis: tuple[int, int] | None = None
    values: Literal["exact", "ones", "random", "special", "subnormal", "stalling"] = "exact"
    layout: Layout = "dense"
    suits: Callable[[Configuration], bool] = lambda _: True


def _is_signed(config: Configuration) -> bool:
    return config.index_dtype.kind != "u"


def _is_real_float(config: Configuration) -> bool:
    return rounds(config.dtype) and config.dtype.kind != "c"


KINDS = (
    CaseKind("plain"),
    CaseKind("duplicates", steps=(2, 6), pool=2),
    CaseKind("negative", edge_case="negative", suits=_is_signed),
    CaseKind("above", edge_case="above"),
    CaseKind("below", edge_case="below", suits=_is_signed),
    CaseKind(
        "huge",
        edge_case="huge",
        suits=lambda v: v.index_dtype.kind != "f" and v.index_dtype.itemsize > 2,
    ),
    CaseKind("past-32-bits", edge_case="cut", suits=lambda v: v.index_dtype.name.endswith("int64")),
    CaseKind("spill", ranks=(2, 4), edge_case="spill"),
    CaseKind("random", steps=(3, 6), pool=3, values="random"),
    CaseKind("many", ranks=(1, 3), steps=(20, 60), pool=5),
    CaseKind("hot", ranks=(1, 2), steps=(1000, 1900), pool=2, values="ones"),
    CaseKind("wide", ranks=(2, 2), steps=(2, 4), pool=2, wide_axis=(513, 2100)),
    CaseKind("long", ranks=(1, 2), long_axis=(300, 35_000)),
    CaseKind(
        "long-negative",
        ranks=(1, 2),
        long_axis=(300, 700),
        edge_case="negative",
        suits=lambda v: v.index_dtype == np.int8,
    ),
    CaseKind("high-rank", ranks=(5, 8), pool=4),
    CaseKind("no-updates", steps=(0, 0)),
    CaseKind("empty", ranks=(2, 3), steps=(0, 3), wide_axis=(0, 0)),
    CaseKind("special", steps=(3, 6), pool=3, values="special", suits=_is_real_float),
    CaseKind("subnormal", steps=(2, 4), values="subnormal", suits=_is_real_float),
    CaseKind(
        "accumulator",
        steps=(4, 6),
        pool=1,
        values="stalling",
        suits=lambda v: _is_real_float(v) and v.op in _SUMS,
    ),
    CaseKind("column-major", ranks=(2, 4), steps=(4, 8), pool=3, layout="column-major"),
    CaseKind("strided", pool=4, layout="strided"),
    CaseKind("expanded", ranks=(2, 3), steps=(2, 6), pool=3, wide_axis=(32, 32), layout="expanded"),
    CaseKind("aliased", ranks=(1, 1), steps=(3, 4), long_axis=(5, 6), layout="aliased"),
    CaseKind("read-only", layout="read-only"),
)


def _signs(rng: Generator, shape: Shape, dtype: DType) -> NumPyArray:
    units = np.array({"u": [1], "c": [1, -1, 1j, -1j]}.get(dtype.kind, [1, -1]))
    return np.asarray(rng.choice(units, shape))


def _exact(
    rng: Generator, shape: Shape, config: Configuration, steps: int, is_x: bool
) -> NumPyArray:
    """Return nonzero values on which the op is exact in any order."""
    dtype, signs = config.dtype, _signs(rng, shape, config.dtype)
    if config.op in ("mul", "div") and not is_x:
        sizes = [3, 5, 7] if not rounds(dtype) else [0.5, 2] if steps <= 8 else [1]
        return np.asarray(signs * rng.choice(sizes, shape))
    largest = 15 if config.op in ("mul", "div") else 99
    if config.op in _SUMS and rounds(dtype):
        room = 2 ** (finfo(dtype).nmant + 1)
        largest = min(largest, room // 4 if is_x else max(room * 3 // 4 // max(steps, 1), 1))
    return np.asarray(signs * rng.integers(1, largest, shape, endpoint=True))


def _random(rng: Generator, shape: Shape, dtype: DType) -> NumPyArray:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
        return np.asarray(values + (values == 0))
    sizes = _signs(rng, shape, dtype) * 2 ** rng.uniform(0.25, 1.5, shape)
    return np.asarray(sizes * np.exp(1j * rng.random(shape)) if dtype.kind == "c" else sizes)


def draw_values(
    rng: Generator, kind: CaseKind, config: Configuration, shape: Shape, steps: int, is_x: bool
) -> NumPyArray:
    """Return `x`, or the updates, for a case in which at most `steps` updates collide."""
    dtype, is_sum = config.dtype, config.op in _SUMS
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    values = _exact(rng, shape, config, steps, is_x)
    if kind.values == "random":
        values = _random(rng, shape, dtype)
    elif kind.values == "special":
        odd = rng.choice([np.nan, np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
        values = np.where(rng.random(shape) < 0.35, odd, values)
    elif kind.values == "subnormal" and (is_x or config.op not in ("mul", "div")):
        values = np.sign(values) * (abs(values) % 8 + 4) * float(finfo(dtype).smallest_subnormal)
    elif kind.values == "stalling" and is_x:
        # Adding 1 to this value rounds back to the value.
        edge = 2.0 ** (finfo(dtype).nmant + 1)
        values = np.full(shape, -edge if config.op == "sub" else edge)
    elif kind.values in ("ones", "stalling") and is_sum and not is_x:
        values = np.ones(shape, int)
    return np.asarray(values).astype(dtype)
