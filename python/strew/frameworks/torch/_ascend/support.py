"""Which calls the NPU takes."""

from strew import _core
from strew._inference import Inferred
from strew._operation import Operation
from strew._table import OPERATORS, Operator
from strew._types import Array, DType

_FORMS = ("slices", "nd", "cache", "paged")
_SUMMED = ("float16", "bfloat16", "float32", "int8", "uint8", "int16", "int32")


def rules_of(operation: Operation) -> Operator:
    """Return the operator whose form and policies a call has: for a derivative, the forward one."""
    return OPERATORS[operation.along[0]] if operation.along else operation.definition


def refusal(name: str, what: str) -> NotImplementedError:
    """Return the error for a call that the NPU cannot do."""
    return NotImplementedError(
        f"{name.partition('/')[0]}: strew has no kernel for {what} on an NPU; "
        "move the tensors with .cpu()"
    )


def check_own_elements(output: Array, name: str) -> None:
    """Refuse an output that may overlap itself, where two programs would have one element."""
    strides = tuple(stride * output.itemsize for stride in output.stride())
    _core.check_output_layout(tuple(output.shape), strides, name)


def _missing_from_call(operation: Operation) -> str | None:
    rules = rules_of(operation)
    is_known = rules.native or rules.name.startswith("ascend.")
    if not is_known or rules.form not in _FORMS or rules.has_segments or rules.gathers_updates:
        return "this function"
    if operation.along and rules.form not in ("slices", "nd"):
        return "the gradient of a cache"
    if operation.mapped:
        return "vmap"
    if operation.mode == "flat_bounds":
        return "flat_bounds"
    return f'backend="{operation.backend}"' if operation.backend else None


def _missing_from_reduction(operation: Operation, found: Inferred, dtype: DType) -> str | None:
    if found.skips_nan:
        return 'nan="skip"'
    if operation.definition.takes_scale and found.op is None and dtype.name == "float64":
        return "a read as float64"
    if found.op in (None, "set"):
        return None
    if found.op not in ("add", "sub"):
        return f'op "{found.op}"'
    if dtype.name not in _SUMMED:
        return f'"{found.op}" of {dtype}'
    if operation.accumulator == "exact":
        return 'accumulator="exact"'
    if found.running == "float64":
        return "a sum in float64, which the gradient of a broadcast argument also is,"
    return None if found.include_self else "include_self=False"


def check_supported(
    operation: Operation, found: Inferred, dtype: DType, indices: list[DType]
) -> None:
    """Refuse a well-formed call for which there is no kernel."""
    missing = _missing_from_call(operation) or _missing_from_reduction(operation, found, dtype)
    if missing or any(index.name == "uint64" for index in indices):
        raise refusal(rules_of(operation).name, missing or "uint64 indices")
