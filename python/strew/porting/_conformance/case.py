"""One test case of the conformance suite."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from strew._types import NumPyArray
from strew.porting._calls import Call
from strew.porting._operators import Operator

Layout: TypeAlias = Literal["dense", "column-major", "strided", "expanded", "aliased", "read-only"]
Indices: TypeAlias = NumPyArray | tuple[NumPyArray, ...]
Labels: TypeAlias = tuple[str, ...]

# A larger array is printed as its type and shape alone.
_MOST_PRINTED = 48


def _expanded(array: NumPyArray) -> NumPyArray:
    """Return the same values, with a stride of 0 on each axis along which they repeat."""
    strides = list(array.strides)
    for axis in range(array.ndim if array.size else 0):
        if array.tobytes() == array.take([0] * array.shape[axis], axis).tobytes():
            strides[axis] = 0
    return np.ndarray(array.shape, array.dtype, array, strides=strides)


def _laid_out(array: NumPyArray, layout: Layout) -> NumPyArray:
    if layout == "strided" and array.ndim:
        return np.stack([array, np.zeros_like(array)], axis=-1)[..., 0]
    if layout == "expanded":
        return _expanded(array.copy())
    return array.copy("F" if layout == "column-major" else "C")


def _printed(array: NumPyArray) -> str:
    if not 0 < array.size <= _MOST_PRINTED:
        return f"{array.dtype} of shape {list(array.shape)}"
    values = np.array2string(array, separator=", ", formatter={"all": str})
    return f"{array.dtype} {' '.join(values.split())}"


@dataclass(frozen=True, kw_only=True)
class Case:
    """The arguments of `kernel(x, indices, updates, **options)`, as dense row-major arrays.

    Attributes:
        name: Its number in the suite.
        kind: What it tests, such as "duplicates".
        indices: A tuple of arrays if the operator takes a NumPy key.
        layout: The memory layout of what `arrays` returns.
    """

    name: str
    kind: str
    x: NumPyArray
    indices: Indices
    updates: NumPyArray
    options: Mapping[str, Any]
    layout: Layout = "dense"
    # A name for each axis of `x`, of the indices and of `updates`. Axes that share a name have
    # the same extent, and are cut together when a case is shrunk. A scatter of rows has
    # (("x0", "x1"), ("i0",), ("i0", "x1")).
    _labels: tuple[Labels, Labels, Labels] = field(repr=False)
    # The expected result or refusal, if the case was read from a folder.
    _stored: NumPyArray | IndexError | None = field(default=None, repr=False)

    @property
    def index_arrays(self) -> tuple[NumPyArray, ...]:
        """The indices as a tuple, even if they are one array."""
        return self.indices if isinstance(self.indices, tuple) else (self.indices,)

    def _with_indices(self, arrays: list[NumPyArray]) -> "Case":
        """Return the case with other `index_arrays`."""
        return replace(
            self, indices=tuple(arrays) if isinstance(self.indices, tuple) else arrays[0]
        )

    def arrays(self) -> tuple[NumPyArray, Indices, NumPyArray]:
        """Return new copies of `x`, the indices and `updates`, in the case's layout."""
        x = _laid_out(self.x, "dense" if self.layout == "expanded" else self.layout)
        x.flags.writeable = self.layout != "read-only"
        indices = self._with_indices([_laid_out(a, self.layout) for a in self.index_arrays]).indices
        updates = _laid_out(self.updates, self.layout)
        if self.layout == "aliased":
            start = x.reshape(-1)[: updates.size]
            if start.tobytes() == updates.tobytes():
                updates = start.reshape(updates.shape)
        return x, indices, updates

    def _call(self, operator: Operator) -> Call:
        """Return the dialect's own call, on new arrays."""
        return operator.bind(*self.arrays(), self.options)

    def __str__(self) -> str:
        lines = {
            "x": _printed(self.x),
            "indices": ", ".join(map(_printed, self.index_arrays)),
            "updates": _printed(self.updates),
            **{name: repr(value) for name, value in self.options.items()},
            **({} if self.layout == "dense" else {"layout": self.layout}),
        }
        width = max(map(len, lines))
        return "\n".join(f"{name:<{width}}  {text}" for name, text in lines.items())
