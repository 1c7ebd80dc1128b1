"""Stops or runs a caller's function without letting it write to the caller's arrays."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from strew import _core
from strew._arrays import NUMPY, as_numpy, from_numpy, is_literal, kind_of
from strew._types import Array, NumPyArray

_Answer = TypeVar("_Answer")


def without_gradients() -> AbstractContextManager[object]:
    """Let tensors that require grad be read as plain values, wherever a call holds them."""
    torch = sys.modules.get("torch")
    return torch.no_grad() if torch else nullcontext()


def op_of(pending: _core.PendingCall) -> str:
    """Return the op that a stopped call would carry out, with "set" for a gather."""
    return str(_core.Replay(pending, False).rules()["op"]) if pending.is_scatter else "set"


def output_of(returned: Array, x: Array) -> Array:
    """Return a scatter's output. Some work in place and return None, and some add positions."""
    output = x if returned is None else returned
    return output[0] if isinstance(output, tuple) else output


def _is_array(value: object) -> bool:
    return hasattr(value, "shape") and not is_literal(value) and not isinstance(value, _core.Plan)


def _seemingly_writable(value: Any) -> Any:
    """Return an alias of a read-only array, for an operator in place that will never run."""
    if not isinstance(value, np.ndarray) or value.flags.writeable or value.dtype.hasobject:
        return value
    interface = dict(value.__array_interface__, typestr=f"|V{value.itemsize}")
    interface["data"] = (interface["data"][0], False)
    del interface["descr"]
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=value)).view(value.dtype)


def _copied(value: Any) -> Any:
    """Return a copy of an array that could be written, and anything else as it is."""
    if not _is_array(value):
        return value
    array = as_numpy(value)
    is_immutable = kind_of(value) is not NUMPY and not array.flags.writeable
    return value if is_immutable else from_numpy(array.copy(), value)


@dataclass(frozen=True)
class Call:
    """`function(*args, **options)`."""

    function: Callable[..., object]
    args: tuple[Any, ...]
    options: Mapping[str, Any]

    @property
    def is_strew_function(self) -> bool:
        """Whether the function is strew's own, and so does nothing unknown around its scatter."""
        return str(getattr(self.function, "__module__", "")).partition(".")[0] == "strew"

    def run(self) -> Any:
        """Call the function on the arguments themselves."""
        return self.function(*self.args, **self.options)

    def numpy_arrays(self) -> Iterator[NumPyArray]:
        """Yield those among the arguments."""
        for value in (*self.args, *self.options.values()):
            parts = value if isinstance(value, tuple) else (value,)
            yield from (part for part in parts if isinstance(part, np.ndarray))

    def observe(self, observer: Callable[[_core.PendingCall], _Answer]) -> _Answer | None:
        """Return what `observer` makes of the first scatter or gather, or None if there is none."""
        # Any other function may write before it comes to a call of strew's, if it ever does.
        call = self._with(_seemingly_writable if self.is_strew_function else _copied)
        # The observer's own calls must run.
        outside = copy_context()
        token = _core.explaining.set(lambda pending: outside.run(observer, pending))
        try:
            call.run()
        except _core.Explained as stopped:
            answer: _Answer = stopped.args[0]
            # A call that is only explained, such as a framework's own operation, shows nothing.
            return None if isinstance(answer, dict) else answer
        finally:
            _core.explaining.reset(token)
        return None

    def result(self, x_size: int | None) -> NumPyArray:
        """Run the function, on copies of the arrays that it may write. `x_size` narrows those."""

        def protect(value: Any) -> Any:
            may_be_x = _is_array(value) and math.prod(value.shape) == x_size
            may_write = may_be_x or value is self.options.get("out") or not self.is_strew_function
            return _copied(value) if may_write else value

        call = self._with(protect)
        return as_numpy(output_of(call.run(), next(iter(call.args), None)), "the result")

    def _with(self, change: Callable[[Any], Any]) -> "Call":
        """Change each argument once, so that `out=x` stays so."""
        changed = {id(value): value for value in (*self.args, *self.options.values())}
        changed = {key: change(value) for key, value in changed.items()}
        options = {name: changed[id(value)] for name, value in self.options.items()}
        return Call(self.function, tuple(changed[id(value)] for value in self.args), options)
