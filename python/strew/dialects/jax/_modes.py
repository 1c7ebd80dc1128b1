"""JAX's `mode` argument."""

import enum
from typing import TypeAlias


class GatherScatterMode(enum.Enum):
    """What happens out of range. JAX's own enum serves as well."""

    CLIP = "clip"
    FILL_OR_DROP = "fill"
    PROMISE_IN_BOUNDS = "promise_in_bounds"


Mode: TypeAlias = str | enum.Enum | None


def mode_name(mode: Mode) -> str:
    """Return the text that the operator table takes for `mode`."""
    if isinstance(mode, enum.Enum):
        known = GatherScatterMode.__members__.get(mode.name)
        return mode.name if known is None else known.value
    return "" if mode is None else mode
