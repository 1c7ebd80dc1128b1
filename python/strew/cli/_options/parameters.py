"""Converts the text of options to an operator's arguments, guided by their annotations."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Union, get_args, get_origin

import numpy as np

from strew._dims import ScatterDims
from strew._types import ArrayLike, NumPyArray
from strew.cli._errors import UsageError
from strew.cli._options.flags import flag
from strew.cli._text.lists import parse_list
from strew.cli._text.numbers import parse_number
from strew.porting._calls import Call
from strew.porting._comparison.scatter import Scatter
from strew.porting._operators import Operator


def _alternatives(parameter: inspect.Parameter) -> set[object]:
    """Return the types that a parameter allows, without their arguments."""
    annotation = parameter.annotation
    is_union = get_origin(annotation) in (Union, UnionType)
    return {
        get_origin(kind) or kind for kind in (get_args(annotation) if is_union else [annotation])
    }


def _is_sequence(parameter: inspect.Parameter) -> bool:
    return _alternatives(parameter) - {NoneType} <= {Sequence, Iterable, tuple, list}


def _convert(text: str, parameter: inspect.Parameter) -> object:
    kinds, option = _alternatives(parameter), flag(parameter.name)
    if text.lower() == "none" and NoneType in kinds:
        return None
    if _is_sequence(parameter) or (parameter.annotation is ArrayLike and text.startswith("[")):
        try:
            return parse_list(text or "[]")
        except ValueError as error:
            raise UsageError(f"{option} needs a list, but {error}") from None
    try:
        value = text if str in kinds else parse_number(text)
    except ValueError:
        value = text
    if kinds == {bool} and value not in (True, False):
        raise UsageError(f"{option} must be true or false, not {text!r}")
    if kinds - {NoneType} == {int} and type(value) is not int:
        raise UsageError(f"{option} must be an integer, not {text!r}")
    return bool(value) if kinds == {bool} else value


def usage(operator: Operator) -> str:
    """Return the options as flags, the optional ones in brackets."""
    needed = set(operator.required) - set(ScatterDims._fields)
    return " ".join(flag(n) if n in needed else f"[{flag(n)}]" for n in operator.options)


def bind(
    operator: Operator,
    x: NumPyArray,
    indices: Sequence[ArrayLike],
    updates: NumPyArray,
    options: Mapping[str, str],
) -> Call:
    """Return the operator's call. `options` holds the text given for each parameter."""
    values = read_options(operator, options)
    if "update_window_dims" in operator.options and values.keys().isdisjoint(ScatterDims._fields):
        # With no dimension numbers given, the updates are whole slices of the leading axes.
        slices = Scatter(x, indices[0], updates)
        values |= {n: dims for n, dims in slices.dims._asdict().items() if n in operator.options}
        if updates.size == 1:
            updates = np.broadcast_to(updates.reshape(()), slices.batch + slices.update_shape)
        if indices[0].ndim == 1 and "index_vector_dim" not in operator.options:
            indices = [indices[0][:, None], *indices[1:]]
    if missing := [flag(name) for name in operator.required if name not in values]:
        raise UsageError(f"{operator.name} needs {', '.join(missing)}")

    takes_tuple = _is_sequence(operator.signature.parameters[operator.array_parameters[1]])
    index = tuple(indices) if takes_tuple or len(indices) > 1 else indices[0]
    return operator.bind(x, index, updates, values)


def read_options(operator: Operator, options: Mapping[str, str]) -> dict[str, object]:
    """Return the value of each parameter whose text is given. `axis` and `dim` are synonyms."""
    known, values = operator.options, {}
    for given, text in options.items():
        name = {"axis": "dim", "dim": "axis"}.get(given, given) if given not in known else given
        if name not in known:
            takes = usage(operator) or "none"
            raise UsageError(f"{operator.name} has no option {flag(given)}; it takes {takes}")
        values[name] = _convert(text, known[name])
    return values
