"""The variables of Keras on PyTorch and JAX, which stand for the arrays that they hold."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import keras

from strew import _core
from strew._arrays import dtype_of
from strew._arrays.adapter import ArrayAdapter
from strew._types import Array, DType, NumPyArray, Shape


def _held(leaf: object) -> Any:
    return leaf.value if isinstance(leaf, keras.Variable) else leaf


class _Unwrap(_core.Redirect, TypeError):  # noqa: N818 - it is seldom an error
    """Makes the public function that is running start again, on what its variables hold."""

    def __init__(self) -> None:
        super().__init__("a variable of Keras cannot be read here; pass its .value")

    def target(self, function: Any) -> Callable[..., Any]:
        """Return what takes the arguments of `function` instead."""

        def run(*arguments: Any, **options: Any) -> Any:
            positional, named = keras.tree.map_structure(_held, (arguments, options))
            return function(*positional, **named)

        return run


class _Keras(ArrayAdapter):
    """NumPy can read such a variable too, but would drop its gradient."""

    def dtype(self, array: Array) -> DType:
        return dtype_of(array.value)

    def shape(self, array: Array) -> Shape:
        return tuple(array.shape)

    def framework(self, array: Array) -> NoReturn:
        raise _Unwrap

    def as_buffer(self, array: Array, name: str, stream: int = 0) -> NoReturn:
        raise _Unwrap

    def empty(self, like: Array, shape: Shape) -> NoReturn:
        raise _Unwrap

    def from_numpy(self, values: NumPyArray, like: Array) -> NoReturn:
        raise _Unwrap

    def astype(self, array: Array, dtype: DType) -> NoReturn:
        raise _Unwrap


ADAPTER = _Keras()


def check_elements(values: Sequence[Any], name: str) -> None:
    """Refuse a list that holds a variable, which NumPy would read without a word."""
    if keras.backend.backend() != "torch":
        return
    if any(isinstance(leaf, keras.Variable) for leaf in keras.tree.flatten(values)):
        raise TypeError(f"{name} is a list of variables, whose gradients would be lost; stack them")
