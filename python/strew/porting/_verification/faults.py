"""The known ways in which kernels depart from a call, each as a named `Variant`."""

from collections.abc import Iterator
from itertools import product
from typing import get_args

from strew._types import DType, Op
from strew.porting._floats import rounds
from strew.porting._verification.model import Rules, Variant

LOST_UPDATE = "a lost update"

# How a rule names an op, the likeliest mistake first. See `_participle` for the other ops.
_PARTICIPLES = {
    "add": "added",
    "set": "set",
    "sub": "subtracted",
    "mul": "multiplied",
    "min": "minimum",
    "max": "maximum",
    "div": "divided",
    "mean": "averaged",
}
_BOUNDS = {
    "drop": "dropped",
    "clamp": "clamped",
    "periodic": "wrapped",
    "crop": "cropped",
    "error": "refused",
}
_WIDER = {
    "float16": ("float32", "float64"),
    "bfloat16": ("float32", "float64"),
    "float32": ("float64",),
    "complex64": ("complex128",),
}


def _participle(op: str) -> str:
    # In capitals, as in "XORed", since a plain " and " joins the names of two rules.
    return _PARTICIPLES.get(op, f"{op.upper()}ed")


def _treatment_of_negative(negative: str, bounds: str) -> str:
    return {"from_end": "counted from the end", "drop": "dropped"}.get(negative, _BOUNDS[bounds])


def _policies(rules: Rules) -> Iterator[Variant]:
    by_policy = _treatment_of_negative(rules.negative, rules.bounds)
    own = "refused" if rules.refuses_negative else by_policy
    # The call's own bounds come first, since a rule for negative indices alone is simpler.
    policies = dict.fromkeys([rules.bounds, *_BOUNDS])
    for bounds, negative in product(policies, ("out_of_range", "from_end", "drop")):
        if bounds == "error" != rules.bounds:
            continue
        names = []
        if bounds != rules.bounds:
            names.append(f"{_BOUNDS[bounds]} instead of {_BOUNDS[rules.bounds]}")
        treatment = _treatment_of_negative(negative, bounds)
        if treatment != own and (negative != rules.negative or rules.refuses_negative):
            names.append(f"a negative index {treatment} instead of {own}")
        if names:
            addressing = {"negative": negative, "bounds": bounds, "flat_bounds": False}
            yield Variant(" and ".join(names), addressing)


def addressing_faults(rules: Rules) -> Iterator[Variant]:
    """Yield the faults that send updates to other elements, or to none."""
    if rules.index_type is None:
        return
    yield from _policies(rules)
    if rules.flat_bounds:
        yield Variant("bounds on each axis instead of the flat offset", {"flat_bounds": False})
    else:
        yield Variant("flat-offset bounds", {"flat_bounds": True})
        yield Variant("flat-offset bounds", {"unchecked": True})
    if rules.bounds != "clamp":
        name = f"clamped instead of {_BOUNDS[rules.bounds]} and flat-offset bounds"
        yield Variant(name, {"unchecked": True, "bounds": "clamp"})
    if rules.index_type in ("int64", "uint64"):
        for is_late in (False, True):
            yield Variant("an index cut to 32 bits", {"index_type": "int32", "cuts_start": is_late})
    if rules.index_type.startswith("u"):
        yield Variant("an unsigned index read as signed", {"index_type": rules.index_type[1:]})
    for offset_type in ("int32", "uint32"):
        yield Variant("an offset cut to 32 bits", {"offset_type": offset_type})
    if rules.index_type in ("int8", "uint8", "int16", "uint16"):
        for addressing in ({"cuts_start": True}, {"offset_type": rules.index_type}):
            yield Variant("arithmetic in the index's narrow type", addressing)
    if rules.bounds == "periodic":
        yield Variant("the leading axes wrapped too", {"wraps_leading_axes": True})


def _faults_of_nan(rules: Rules) -> Iterator[Variant]:
    is_extreme = rules.op in ("min", "max")
    for nan, replaces in product(("skip", "propagate"), (False, True) if is_extreme else (False,)):
        if (nan, replaces) != (rules.nan, rules.replaces_stored_nan and is_extreme):
            name = "a NaN ignored" if nan == "skip" or replaces else "a NaN propagated"
            yield Variant(name, arithmetic={"nan": nan, "replaces_stored_nan": replaces})
    if rules.nan == "skip" and rules.op not in ("add", "sub"):
        yield Variant("a NaN taken for zero", arithmetic={"zeroes_nan": True})


def arithmetic_faults(rules: Rules, dtype: DType) -> Iterator[Variant]:
    """Yield the faults that combine the right updates wrongly. Not all suit every dtype."""
    # An op outside the table is suspected only in place of another such op.
    others = () if rules.op in _PARTICIPLES else get_args(Op)
    for op in dict.fromkeys([*_PARTICIPLES, *others]):
        if op != rules.op:
            changes = {"op": op}
            if rules.only_selects or rules.op == "mean":
                # The call's accumulator means nothing to another op, or may be too wide for one.
                changes["accumulator"] = "element" if rules.only_selects else "auto"
            name = f"{_participle(op)} instead of {_participle(rules.op)}"
            yield Variant(name, arithmetic=changes)
    yield Variant("started from zeros instead of x", arithmetic={"starts_from_zeros": True})
    if rules.op != "set":
        name = "the old value left out" if rules.include_self else "the old value included"
        yield Variant(name, arithmetic={"include_self": not rules.include_self})
    if rounds(dtype):
        yield Variant("a NaN's payload changed", arithmetic={"ignores_nan_payloads": True})
        yield from _faults_of_nan(rules)
    if rounds(dtype) and rules.op != "set":
        yield Variant("subnormals flushed to zero", arithmetic={"flushes_subnormals": True})


def _accumulators(rules: Rules, dtype: DType) -> dict[str, str]:
    """Return each accumulator that could change the result, with the name of its rule."""
    if not rounds(dtype) or rules.only_selects:
        return {}
    accumulators = {"element": "rounded at every update"}
    # Only a mean may go two types wider.
    for wider in _WIDER.get(dtype.name, ())[: 2 if rules.op == "mean" else 1]:
        accumulators[wider] = f"accumulated in {wider}"
    if rules.op not in ("mul", "div"):
        accumulators["exact"] = "summed exactly"
    return accumulators


def option_variants(rules: Rules, dtype: DType) -> Iterator[Variant]:
    """Yield the call under each accumulator and each rule for NaN, its own first."""
    nans = dict.fromkeys([rules.nan, "propagate", "skip"])
    accumulators = dict.fromkeys([rules.accumulator, *_accumulators(rules, dtype)])
    for nan, accumulator in product(nans, accumulators):
        yield Variant(arithmetic={"nan": nan, "accumulator": accumulator})


def harmless_variants(rules: Rules, dtype: DType) -> Iterator[Variant]:
    """Yield the departures that are no fault, since they change only the rounding or a winner."""
    if rounds(dtype) and rules.op != "set":
        yield Variant("the sign of a zero", arithmetic={"ignores_sign_of_zero": True})
    yield Variant("reverse order", arithmetic={"order": "reversed"})
    if not rounds(dtype) or rules.only_selects:
        return
    for accumulator, name in _accumulators(rules, dtype).items():
        if accumulator != rules.accumulator:
            yield Variant(name, arithmetic={"accumulator": accumulator})
    if rules.include_self and rules.op != "mean":
        yield Variant("the old value taken last", arithmetic={"order": "x last"})
