"""The public functions as native objects, which cost less to call, and which Dynamo can trace."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from strew import _core
from strew._dispatch.arguments import Arguments
from strew._operation import Operation

_Function = TypeVar("_Function", bound=Callable[..., Any])

_SLOTS = (*Operation._fields, *Arguments._fields)

ENTRIES: dict[str, Callable[..., Any]] = {}
ON_NEW_ENTRY: list[Callable[[Callable[..., Any]], None]] = []


def keep_dynamo_out() -> bool:
    """If Dynamo is loaded, stop it from compiling the functions that a call runs, and say so."""
    if is_loaded := "torch._dynamo" in sys.modules:
        uncompiled = sys.modules["torch"].compiler.disable
        uncompiled(importlib.import_module)("strew.frameworks.torch._dynamo")
    return is_loaded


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


def _publish(native: Any, function: _Function, runs: Callable[..., Any]) -> _Function:
    functools.update_wrapper(native, function)
    native._entry = f"{function.__module__}.{function.__qualname__}"
    ENTRIES[native._entry] = runs
    for notify in ON_NEW_ENTRY:
        notify(runs)
    return cast("_Function", native)


def entry(function: _Function) -> _Function:
    """Wrap a public function so that `torch.compile` or TensorFlow can capture its calls whole."""
    return _publish(_core.make_passage(_core.Shortcut, function), function, function)


def named_as(function: _Function, name: str, doc: str) -> _Function:
    """Give its own name and docstring to one of a family of functions that share a body."""
    function.__name__, function.__qualname__, function.__doc__ = name.rpartition(".")[2], name, doc
    return function


def declare(operator: str | None, **renamed: str) -> Callable[[_Function], _Function]:
    """Make an `entry` of a function that has a signature and a docstring, but no body.

    Native code hands its arguments to `call`, for `operator`. `renamed` maps its parameters to
    those of `call`, as in `index="indices"`. An `operator` of None declares `call` itself.
    """

    def define(declaration: _Function) -> _Function:
        code, keywords = declaration.__code__, declaration.__kwdefaults__ or {}
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        slots = {name: _SLOTS.index(renamed.get(name, name)) for name in names}
        defaults = [operator, *Operation._field_defaults.values(), *Arguments()]
        for name, default in keywords.items():
            # A named default is the operator's own, which None selects with nothing to parse.
            defaults[slots[name]] = None if isinstance(default, str) else default
        required = code.co_argcount - len(declaration.__defaults__ or ())
        native = _core.make_shortcut(
            _core.Shortcut, declaration, (*defaults,), slots,
            code.co_argcount, required, operator is not None,
        )  # fmt: skip
        return _publish(native, declaration, native)

    return define
