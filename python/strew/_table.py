"""The C++ operator table, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

from strew import _core


@dataclass(frozen=True, slots=True)
class Operator:
    """A function of strew's own, or of another system. `op` is None where the caller chooses.

    `include/strew/operator.hpp` describes the fields.
    """

    name: str
    native: bool
    direction: str
    form: str
    op: str | None
    negative: str
    bounds: str
    accumulator: str
    nan: str
    column_major_order: bool
    element_types: tuple[str, ...]
    index_types: tuple[str, ...]
    in_place: bool
    gathers_updates: bool
    takes_scale: bool
    scale_name: str
    zero_point_name: str | None
    data_name: str
    size_name: str
    outputs: Literal["values", "positions", "both"]
    has_segments: bool
    has_start: bool
    has_passes: bool
    keeps_shape: bool
    converts_data: bool
    stacks_ops: bool

    @property
    def takes_dots(self) -> bool:
        """Whether it gives a result for each edge, and not for each node."""
        return self.gathers_updates and not self.has_segments


OPERATORS: Mapping[str, Operator] = MappingProxyType(
    {fields["name"]: Operator(**fields) for fields in _core.operators()}
)

COMPOSED_OPS = frozenset(name for name, is_composed, *_ in _core.ops() if is_composed)
"""The ops of `segment_reduce` that no single scatter gives."""
INT64_OPS = frozenset(name for name, _, gives_int64, _ in _core.ops() if gives_int64)
"""Those that give counts or positions."""
FRACTION_OPS = frozenset(name for name, *_, gives_fractions in _core.ops() if gives_fractions)
"""Those that give fractions, even of integers."""


def canonical_op(name: str) -> str:
    """Return "add" for "sum", and so on. A name that is no op is left for its own check."""
    try:
        return _core.op_name(name)
    except ValueError:
        return name
