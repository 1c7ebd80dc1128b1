"""The C++ operator table, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from strew import _core


@dataclass(frozen=True, slots=True)
class Operator:
    """One row: a native call, or another system's. `op` is None where the caller chooses."""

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


OPERATORS: Mapping[str, Operator] = MappingProxyType(
    {fields["name"]: Operator(**fields) for fields in _core.operators()}
)
