"""Inspects or runs a user's function without letting it write to the user's arrays."""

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
from strew._arrays import NUMPY, adapter_of, as_numpy, from_numpy, is_literal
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
    """Return a writable alias of a read-only array, for an in-place call that will be stopped."""
    if not isinstance(value, np.ndarray) or value.flags.writeable or value.dtype.hasobject:
        return value
    interface = dict(value.__array_interface__, typestr=f"|V{value.itemsize}")
    interface["data"] = (interface["data"][0], False)
    del interface["descr"]
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=value)).view(value.dtype)


def _copied(value: Any) -> Any:
    """Return a copy of a mutable array, and any other value unchanged."""
    if not _is_array(value):
        return value
    array = as_numpy(value)
    is_immutable = adapter_of(value) is not NUMPY and not array.flags.writeable
    return value if is_immutable else from_numpy(array.copy(), value)


@dataclass(frozen=True)
class Call:
    """A call that has not been made: `Call(strew.scatter, (x, ids, updates, "add"), {})`."""

    function: Callable[..., object]
    args: tuple[Any, ...]
    options: Mapping[str, Any]

    @property
    def is_strew_function(self) -> bool:
        """Whether the function is strew's own, and so has no unknown side effects."""
        return str(getattr(self.function, "__module__", "")).partition(".")[0] == "strew"

    def run(self) -> Any:
        """Call the function on the arguments themselves."""
        return self.function(*self.args, **self.options)

    def numpy_arrays(self) -> Iterator[NumPyArray]:
        """Yield the NumPy arrays among the arguments, looking inside tuples too."""
        for value in (*self.args, *self.options.values()):
            parts = value if isinstance(value, tuple) else (value,)
            yield from (part for part in parts if isinstance(part, np.ndarray))

    def observe(self, observer: Callable[[_core.PendingCall], _Answer]) -> _Answer | None:
        """Stop the function at its first scatter or gather, and return `observer(pending)`.

        Nothing is written. The result is None if the function makes no such call.
        """
        # Any other function may write before it comes to a call of strew's, if it ever does.
        call = self._with(_seemingly_writable if self.is_strew_function else _copied)
        # Calls that the observer itself makes must run, and not be stopped too.
        outside = copy_context()
        token = _core.explaining.set(lambda pending: outside.run(observer, pending))
        try:
            call.run()
        except _core.Explained as stopped:
            answer: _Answer = stopped.args[0]
            # A framework's own operation stops with only an explanation, and no observer ran.
            return None if isinstance(answer, dict) else answer
        finally:
            _core.explaining.reset(token)
        return None

    def result(self, x_size: int | None) -> NumPyArray:
        """Run the function on copies of the arrays that it may write, and return its output.

        A function of strew's writes only to `out` and to `x`, which has `x_size` elements.
        """

        def protect(value: Any) -> Any:
            may_be_x = _is_array(value) and math.prod(value.shape) == x_size
            may_write = may_be_x or value is self.options.get("out") or not self.is_strew_function
            return _copied(value) if may_write else value

        call = self._with(protect)
        return as_numpy(output_of(call.run(), next(iter(call.args), None)), "the result")

    def _with(self, change: Callable[[Any], Any]) -> "Call":
        """Apply `change` once to each distinct argument, so that `out=x` is still an alias."""
        changed = {id(value): value for value in (*self.args, *self.options.values())}
        changed = {key: change(value) for key, value in changed.items()}
        options = {name: changed[id(value)] for name, value in self.options.items()}
        return Call(self.function, tuple(changed[id(value)] for value in self.args), options)
