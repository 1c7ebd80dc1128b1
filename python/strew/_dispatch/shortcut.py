"""The public functions as native objects, which cost less to call, and which Dynamo can trace."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from strew import _core

_Function = TypeVar("_Function", bound=Callable[..., Any])

ENTRIES: dict[str, Callable[..., Any]] = {}
ON_NEW_ENTRY: list[Callable[[Callable[..., Any]], None]] = []


def _call_in_python(self: Any, /, *arguments: Any, **options: Any) -> Any:
    """Stand as `Shortcut.__call__`, which an ordinary call bypasses but `torch.compile` reads."""
    if "torch" not in sys.modules or not sys.modules["torch"].compiler.is_dynamo_compiling():
        return self(*arguments, **options)
    # Dynamo runs imports as it reads, so this may be the first that PyTorch hears of strew.
    from strew.frameworks.torch._dynamo import record  # noqa: PLC0415

    return record(self._entry, arguments, options)


def _tracing_type(self: Any, context: object) -> Any:
    """Keep `tf.function` from replacing an argument that is an entry by the function inside it."""
    from tensorflow.core.function.trace_type.default_types import Literal  # noqa: PLC0415

    return Literal(self)


_core.show_as_call(_core.Shortcut, _call_in_python)
_core.Shortcut.__tf_tracing_type__ = _tracing_type  # type: ignore[attr-defined]
# Without this mark, TensorFlow's AutoGraph would rewrite `_call_in_python` and recurse for ever.
_core.Shortcut.autograph_info__ = None


def _publish(native: Any, function: _Function) -> _Function:
    functools.update_wrapper(native, function)
    native._entry = f"{function.__module__}.{function.__qualname__}"
    ENTRIES[native._entry] = function
    for notify in ON_NEW_ENTRY:
        notify(function)
    return cast("_Function", native)


def entry(function: _Function) -> _Function:
    """Let `torch.compile` or TensorFlow take a call of `function` whole. Any other passes on."""
    return _publish(_core.make_passage(_core.Shortcut, function), function)


def shortcut(function: _Function) -> _Function:
    """Replace a function that only hands its arguments to `call`, by position, with native code.

    The body runs once, on markers, to learn where each argument goes. The result is an `entry`.
    """
    code, defaults = function.__code__, function.__kwdefaults__ or {}
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    markers = {name: object() for name in names}
    passed = list(FunctionType(code, {"call": lambda *arguments: arguments})(**markers))
    places = {name: passed.index(marker) for name, marker in markers.items()}
    for name, default in defaults.items():
        # A named default is the operator's own, which None selects with nothing to parse.
        passed[places[name]] = None if isinstance(default, str) else default
    native = _core.make_shortcut(_core.Shortcut, function, tuple(passed), places, code.co_argcount)
    return _publish(native, function)
