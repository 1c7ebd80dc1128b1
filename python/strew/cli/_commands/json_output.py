"""Results as JSON, for programs."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def public_fields(record: Any) -> dict[str, object]:
    """Return the fields of a dataclass whose names have no leading underscore."""
    names = (field.name for field in dataclasses.fields(record))
    return {name: getattr(record, name) for name in names if not name.startswith("_")}


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        value = public_fields(value)
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int | str):
        return value
    return value if isinstance(value, float) and math.isfinite(value) else str(value).strip("()")


def print_json(value: object) -> None:
    """Print dataclasses and arrays as strict JSON, with "nan", "inf" and "1+2j" as strings."""
    print(json.dumps(_plain(value), allow_nan=False))
