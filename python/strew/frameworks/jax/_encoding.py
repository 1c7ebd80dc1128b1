"""An operation as the text that `python/bindings/xla/description.cpp` reads."""

import functools
import struct
from collections.abc import Iterable
from typing import Any

from strew._operation import Operation

_FARTHEST_BOUND = 2**63 - 1


def _join(items: Iterable[object]) -> str:
    return ",".join(map(str, items))


def _key_part(part: object) -> str:
    if not isinstance(part, tuple):
        return str(part)
    return _join(n and max(-_FARTHEST_BOUND, min(int(n), _FARTHEST_BOUND)) for n in part)


def _spell(field: str, value: Any) -> str:
    if field == "key":
        return ";".join(map(_key_part, value))
    if field == "dims":
        return ";".join(_join(part) if isinstance(part, tuple) else str(part) for part in value)
    if field == "eps":
        return struct.pack(">d", value).hex()
    if isinstance(value, bytes):
        return value.hex()
    return _join(value) if isinstance(value, tuple) else str(value)


@functools.lru_cache(maxsize=1024)
def encode(operation: Operation) -> str:
    """Return the name, and then each field that is not at its default as `field=value`."""
    defaults = Operation._field_defaults
    fields = [field for field in defaults if field not in ("planned", "order", "mode")] + ["mode"]
    given = ((field, getattr(operation, field)) for field in fields)
    words = (f"{name}={_spell(name, value)}" for name, value in given if value != defaults[name])
    return " ".join((operation.name, *words))
