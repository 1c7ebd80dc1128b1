"""What pickle keeps of a plan: the arguments that made it. Loading makes and checks it again.

The state is `(version, fields)`. It holds only built-in values and plans, so that `strew.Plan` is
the one class that a restricted unpickler has to allow. In version 1 the fields are:

- `kind`: "index", "offsets", or "edges" for the sources of a pair, which hold both its indices.
- `arrays`: for each, NumPy's code of its dtype, its shape, and its bytes or None if it has none.
- `size`, `negative`, `bounds` and `device`.

The targets of a pair have only the `kind` "targets" and their `sources`, which pickle stores once.
"""

import copyreg
import importlib
import re
import sys
from typing import Any

import numpy as np

from strew._api.plan import plan, plan_edges, plan_from_offsets
from strew._arrays.plan import PLAN
from strew._core import Plan
from strew._types import Array, NumPyArray

_VERSION = 1


def _stored_index(one: Plan) -> tuple[str, tuple[int, ...], bytes | None]:
    # Protocol 2 would write empty bytes as a call of a further global.
    return one.dtype.str, one.shape, one._download() or None


def _values(dtype: str, shape: tuple[int, ...], data: bytes | None) -> NumPyArray:
    return np.frombuffer(data or b"", dtype).reshape(shape)


def _fields(one: Plan) -> dict[str, Any]:
    if one._sources is not None:
        return {"kind": "targets", "sources": one._sources}
    kind, arrays = "index", [_stored_index(one)]
    size: Any = one.size
    if (targets := one._targets()) is not None:
        kind, arrays, size = "edges", [*arrays, _stored_index(targets)], (size, targets.size)
    elif one._is_from_offsets:
        offsets = np.searchsorted(_values(*arrays[0]), np.arange(size + 1))
        kind, arrays = "offsets", [(offsets.dtype.str, offsets.shape, offsets.tobytes())]
    policies = {"negative": one.negative, "bounds": one.bounds}
    return {"kind": kind, "arrays": arrays, "size": size, **policies, "device": one.device}


def reduce_plan(one: Plan) -> tuple[Any, ...]:
    """Do `Plan.__reduce_ex__`, alike for every protocol."""
    fields = _fields(PLAN.as_buffer(one, "the plan"))
    return copyreg.__newobj__, (Plan,), (_VERSION, fields)  # type: ignore[attr-defined]


def _placed(values: NumPyArray, device: str) -> Array:
    # strew itself copies no array to a GPU.
    if not sys.modules.get("torch"):
        return values
    return importlib.import_module("strew.frameworks.torch._loading").place(values, device)


def _rebuild(fields: dict[str, Any]) -> Plan:
    kind = fields["kind"]
    if kind == "targets":
        sources = fields["sources"]
        if not isinstance(sources, Plan) or (targets := sources._targets()) is None:
            raise ValueError("its sources belong to no pair")
        return targets
    if not re.fullmatch(r"cpu|cuda:\d+", fields["device"]):
        raise ValueError(f"its device is {fields['device']!r}")
    arrays = [_placed(_values(*stored), fields["device"]) for stored in fields["arrays"]]
    policies = {"negative": fields["negative"], "bounds": fields["bounds"]}
    if kind == "edges":
        source_index, target_index = arrays
        return plan_edges(source_index, target_index, fields["size"], **policies)[0]
    (array,) = arrays
    if kind == "offsets":
        return plan_from_offsets(array, **policies)
    if kind == "index":
        return plan(array, fields["size"], **policies)
    raise ValueError(f"its kind is {kind!r}")


def restore_plan(state: object) -> Plan:
    """Return the plan that `Plan.__setstate__` is given."""
    if not isinstance(state, tuple) or not state:
        raise ValueError("the stored plan is damaged: it names no version")
    if state[0] != _VERSION:
        raise ValueError(
            f"the stored plan has version {state[0]!r}, but this release of strew reads version "
            f"{_VERSION}; upgrade strew, or plan the index again"
        )
    try:
        return _rebuild(state[1])
    except KeyError as error:
        raise ValueError(f"the stored plan is damaged: it lacks {error}") from None
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"the stored plan is damaged: {error}") from error
