"""The kinds of case, and the values that they put in a shape."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from strew._types import DType, NumPyArray, Shape
from strew.porting._conformance.case import Layout
from strew.porting._floats import limits_of, rounds

_SUMS = ("add", "sub", "mean")


class Variety(NamedTuple):
    """Types and options that an operator takes together, and the op that it then does."""

    dtype: DType
    index_dtype: DType
    choices: tuple[tuple[str, str], ...]
    op: str


@dataclass(frozen=True)
class Kind:
    """How to draw one kind of case. Ranges include both ends."""

    name: str
    ranks: tuple[int, int] = (1, 4)
    steps: tuple[int, int] = (1, 8)
    # How many different index tuples there are; 0 for as many as there is room for.
    pool: int = 0
    oddity: Literal["negative", "above", "below", "huge", "cut", "spill"] | None = None
    # One extent that is not small: an indexed one, or that of a window.
    long_axis: tuple[int, int] | None = None
    wide_axis: tuple[int, int] | None = None
    values: Literal["exact", "ones", "random", "special", "subnormal", "stalling"] = "exact"
    layout: Layout = "dense"
    suits: Callable[[Variety], bool] = lambda _: True


def _is_signed(variety: Variety) -> bool:
    return variety.index_dtype.kind != "u"


def _is_real_float(variety: Variety) -> bool:
    return rounds(variety.dtype) and variety.dtype.kind != "c"


KINDS = (
    Kind("plain"),
    Kind("duplicates", steps=(2, 6), pool=2),
    Kind("negative", oddity="negative", suits=_is_signed),
    Kind("above", oddity="above"),
    Kind("below", oddity="below", suits=_is_signed),
    Kind(
        "huge",
        oddity="huge",
        suits=lambda v: v.index_dtype.kind != "f" and v.index_dtype.itemsize > 2,
    ),
    Kind("past-32-bits", oddity="cut", suits=lambda v: v.index_dtype.name.endswith("int64")),
    Kind("spill", ranks=(2, 4), oddity="spill"),
    Kind("random", steps=(3, 6), pool=3, values="random"),
    Kind("many", ranks=(1, 3), steps=(20, 60), pool=5),
    Kind("hot", ranks=(1, 2), steps=(1000, 1900), pool=2, values="ones"),
    Kind("wide", ranks=(2, 2), steps=(2, 4), pool=2, wide_axis=(513, 2100)),
    Kind("long", ranks=(1, 2), long_axis=(300, 35_000)),
    Kind(
        "long-negative",
        ranks=(1, 2),
        long_axis=(300, 700),
        oddity="negative",
        suits=lambda v: v.index_dtype == np.int8,
    ),
    Kind("high-rank", ranks=(5, 8), pool=4),
    Kind("no-updates", steps=(0, 0)),
    Kind("empty", ranks=(2, 3), steps=(0, 3), wide_axis=(0, 0)),
    Kind("special", steps=(3, 6), pool=3, values="special", suits=_is_real_float),
    Kind("subnormal", steps=(2, 4), values="subnormal", suits=_is_real_float),
    Kind(
        "accumulator",
        steps=(4, 6),
        pool=1,
        values="stalling",
        suits=lambda v: _is_real_float(v) and v.op in _SUMS,
    ),
    Kind("column-major", ranks=(2, 4), steps=(4, 8), pool=3, layout="column-major"),
    Kind("strided", pool=4, layout="strided"),
    Kind("expanded", ranks=(2, 3), steps=(2, 6), pool=3, wide_axis=(32, 32), layout="expanded"),
    Kind("aliased", ranks=(1, 1), steps=(3, 4), long_axis=(5, 6), layout="aliased"),
    Kind("read-only", layout="read-only"),
)


def _signs(rng: np.random.Generator, shape: Shape, dtype: DType) -> NumPyArray:
    units = np.array({"u": [1], "c": [1, -1, 1j, -1j]}.get(dtype.kind, [1, -1]))
    return np.asarray(rng.choice(units, shape))


def _exact(
    rng: np.random.Generator, shape: Shape, variety: Variety, steps: int, is_x: bool
) -> NumPyArray:
    """Return values, none of them 0, on which no order of the arithmetic rounds."""
    dtype, signs = variety.dtype, _signs(rng, shape, variety.dtype)
    if variety.op in ("mul", "div") and not is_x:
        sizes = [3, 5, 7] if not rounds(dtype) else [0.5, 2] if steps <= 8 else [1]
        return np.asarray(signs * rng.choice(sizes, shape))
    largest = 15 if variety.op in ("mul", "div") else 99
    if variety.op in _SUMS and rounds(dtype):
        room = 2 ** (limits_of(dtype).nmant + 1)
        largest = min(largest, room // 4 if is_x else max(room * 3 // 4 // max(steps, 1), 1))
    return np.asarray(signs * rng.integers(1, largest, shape, endpoint=True))


def _random(rng: np.random.Generator, shape: Shape, dtype: DType) -> NumPyArray:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
        return np.asarray(values + (values == 0))
    sizes = _signs(rng, shape, dtype) * 2 ** rng.uniform(0.25, 1.5, shape)
    return np.asarray(sizes * np.exp(1j * rng.random(shape)) if dtype.kind == "c" else sizes)


def draw_values(
    rng: np.random.Generator, kind: Kind, variety: Variety, shape: Shape, steps: int, is_x: bool
) -> NumPyArray:
    """Return `x`, or the updates, for a case in which at most `steps` reach one element."""
    dtype, is_sum = variety.dtype, variety.op in _SUMS
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    values = _exact(rng, shape, variety, steps, is_x)
    if kind.values == "random":
        values = _random(rng, shape, dtype)
    elif kind.values == "special":
        odd = rng.choice([np.nan, np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
        values = np.where(rng.random(shape) < 0.35, odd, values)
    elif kind.values == "subnormal" and (is_x or variety.op not in ("mul", "div")):
        values = (
            np.sign(values) * (abs(values) % 8 + 4) * float(limits_of(dtype).smallest_subnormal)
        )
    elif kind.values == "stalling" and is_x:
        # Adding 1 to this changes nothing.
        edge = 2.0 ** (limits_of(dtype).nmant + 1)
        values = np.full(shape, -edge if variety.op == "sub" else edge)
    elif kind.values in ("ones", "stalling") and is_sum and not is_x:
        values = np.ones(shape, int)
    return np.asarray(values).astype(dtype)
