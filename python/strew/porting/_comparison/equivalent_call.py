"""Finds a call in one dialect that gives another's result. Each candidate is checked by a run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from strew.porting._comparison.call_templates import Outcome, Semantics, Template
from strew.porting._comparison.first_difference import agree, find_unspecified
from strew.porting._comparison.scatter import Scatter

# The options with which a dialect's operators change their rules.
_RULE_OPTIONS: dict[str, list[dict[str, object]]] = {
    "jax": [
        {"mode": "clip"},
        {"wrap_negative_indices": False},
        {"mode": "clip", "wrap_negative_indices": False},
    ],
    "numpy": [{"mode": "clip"}, {"mode": "wrap"}],
    "onnx": [{"mode": "circular"}],
    "stablehlo": [{"bounds": "drop"}],
    "tensorflow": [{"bad_indices_policy": "IGNORE"}],
}


def _variants(template: Template, wanted: Semantics, scatter: Scatter) -> Iterator[Template]:
    """Yield the operator under each set of options that it takes, if it does the wanted op."""
    for options in ({}, *_RULE_OPTIONS.get(template.dialect, [])):
        with suppress(TypeError, ValueError):
            variant = template.with_options(**options)
            if variant.rules(scatter).op == wanted.op:
                yield variant


def _native(wanted: Semantics, scatter: Scatter, able: list[Template]) -> Template:
    """Return strew's own call, with each option that differs from its default."""
    [template] = (each for each in able if each.dialect == "strew" and each.op == wanted.op)
    defaults = template.rules(scatter)._asdict()
    names = ("negative", "bounds", "accumulator", *(["nan"] * (wanted.op in ("min", "max"))))
    changed = {name: getattr(wanted, name) for name in names}
    return template.with_options(**{n: v for n, v in changed.items() if v != defaults[n]})


def _preparation(wanted: Semantics, scatter: Scatter) -> list[str]:
    """Return statements that apply the wanted index rules and order ahead of the call."""
    is_list = scatter.indices.ndim == 1
    extents = np.array(scatter.extents)
    last = extents - np.array(scatter.window or 1)
    size, limit = (each.item() if each.size == 1 else each.tolist() for each in (extents, last))
    lines = []
    if wanted.column_major_order and len(scatter.batch) > 1:
        lines.append(
            f'indices = indices.reshape({(-1, scatter.depth)}, order="F"); '
            f'updates = updates.reshape({(scatter.count, *scatter.update_shape)}, order="F")'
        )
    has_negative = (scatter.indices < 0).any()
    if wanted.negative == "from_end" and has_negative:
        lines.append(f"indices = np.where(indices < 0, indices + np.int64({size}), indices)")
    starts = scatter.tuples + (scatter.tuples < 0) * extents * (wanted.negative == "from_end")
    if ((starts >= 0) & (starts <= last)).all():
        return lines
    if wanted.bounds == "clamp":
        return [*lines, f"indices = np.clip(indices, 0, {limit})"]
    if wanted.bounds == "periodic":
        return [*lines, f"indices = indices % np.int64({size})"]
    fits = f"(indices >= 0) & (indices <= {limit})"
    if wanted.bounds == "error":
        return [*lines, f'if not ({fits}).all(): raise IndexError("out of range")']
    keep = fits if is_list else f"({fits}).all(-1)"
    return [*lines, f"keep = {keep}; indices, updates = indices[keep], updates[keep]"]


def _candidates(
    wanted: Semantics, target: Template, scatter: Scatter, able: list[Template]
) -> Iterator[tuple[list[str], Template]]:
    """Yield preparing statements with a call, the smallest change to `target` first."""
    siblings = [target, *(each for each in able if each.dialect == target.dialect)]
    lines = _preparation(wanted, scatter)

    def distance(variant: Template) -> int:
        # A call with the same rules will agree on other data too.
        rules = variant.rules(scatter)
        return (rules.negative != wanted.negative) + (rules.bounds != wanted.bounds)

    if target.dialect != "strew":
        variants = [found for each in siblings for found in _variants(each, wanted, scatter)]
        yield from (([], variant) for variant in sorted(variants, key=distance))
        yield from ((lines, variant) for variant in variants if lines)
        if opposite := {"add": "sub", "sub": "add"}.get(wanted.op):
            for each in siblings:
                for variant in _variants(each, wanted._replace(op=opposite), scatter):
                    yield [*lines, "updates = -updates"], variant
    yield [], _native(wanted, scatter, able)
    yield lines, _native(wanted, scatter, able)


def equivalent_call(
    reference: Template, target: Template, scatter: Scatter, outcome: Outcome, able: list[Template]
) -> str:
    """Return source that gives the outcome of `reference`, if possible in `target`'s dialect."""
    if isinstance(outcome, TypeError | ValueError):
        return str(reference.source(scatter))
    for lines, template in _candidates(reference.rules(scatter), target, scatter, able):
        arrays = {"indices": scatter.indices, "updates": scatter.updates}
        prepared = scatter
        found: Outcome
        try:
            exec("\n".join(lines), {"np": np}, arrays)
        except IndexError as error:
            found = error
        except (TypeError, OverflowError):  # A statement does not suit the dtypes.
            continue
        else:
            prepared = replace(scatter, indices=arrays["indices"], updates=arrays["updates"])
            found = template.run(prepared)
            is_refused = isinstance(found, TypeError | ValueError)
            if is_refused or find_unspecified(template, reference, prepared, found):
                continue
        if agree(found, outcome):
            return "\n".join([*lines, str(template.source(prepared))])
    return str(reference.source(scatter))
