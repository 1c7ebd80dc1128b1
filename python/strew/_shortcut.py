"""Spares the commonest calls the cost of entering a Python function."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from strew import _core

_Function = TypeVar("_Function", bound=Callable[..., Any])


def shortcut(function: _Function) -> _Function:
    """Replace a function that only hands its arguments to `call`, by position, with native code.

    The body runs once, on markers, to learn where each argument goes.
    """
    code, defaults = function.__code__, function.__kwdefaults__ or {}
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    markers = {name: object() for name in names}
    passed = list(FunctionType(code, {"call": lambda *arguments: arguments})(**markers))
    places = {name: passed.index(marker) for name, marker in markers.items()}
    for name, default in defaults.items():
        # A named default is the operator's own, which None selects with nothing to parse.
        passed[places[name]] = None if isinstance(default, str) else default
    native = _core.make_shortcut(
        _core.Shortcut,
        function,
        _core.call,
        tuple(passed),
        tuple(places[name] for name in names[: code.co_argcount]),
        {name: places[name] for name in defaults},
    )
    return cast("_Function", functools.update_wrapper(native, function))
