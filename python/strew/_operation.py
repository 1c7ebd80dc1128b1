"""What a framework records of a call."""

import ast
import functools
from typing import Any, NamedTuple, TypeAlias

from strew._table import OPERATORS
from strew._types import Shape

KeyPart: TypeAlias = str | bool | tuple[int | None, int | None, int | None] | None
"""INDEX for the next index array, ELLIPSIS, None, a bool, or the three fields of a slice."""

INDEX = "index"
ELLIPSIS = "..."


class Operation(NamedTuple):
    """A function from the arrays `(x, indices, values)` to a new array, as plain data.

    Most fields are arguments of `_core.call`. `name` is a row of the operator table, for which
    `values` holds a scatter's updates or nothing; or a softmax, argmax or argmin of the segments of
    `x`. For "gather_scatter", `x` is what the result starts from, `indices` the targets
    and the sources, and `values` the rows and any weights.

    Attributes:
        fill: `fill_value`, as the bytes of one element of `x`.
        key: The key form's key.
        size: The number of segments in a softmax, argmax or argmin.
        eps: What torch_scatter's log-softmax adds to each sum.
        planned: Whether an index stands for a plan that the caller gave, and which must fit.
        along: The call whose addressing this one borrows, as a gradient does.
        mapped: The leading axes of every array that a `vmap` has added.
        order: For a product inside a derivative, the order of that derivative.
    """

    name: str
    op: str | None = None
    axis: int = 0
    negative: str | None = None
    bounds: str | None = None
    threads: int | None = None
    backend: str | None = None
    accumulator: str | None = None
    include_self: bool = True
    nan: str | None = None
    fill: bytes | None = None
    dims: tuple[Any, ...] | None = None
    slice_sizes: tuple[int, ...] | None = None
    batch_dims: int | None = None
    mode: str | None = None
    key: tuple[KeyPart, ...] | None = None
    size: int | None = None
    eps: float | None = None
    planned: bool = False
    along: tuple[Any, ...] | None = None
    mapped: int = 0
    order: int = 0

    @property
    def is_native(self) -> bool:
        """Whether it follows strew's own rules, and not another system's."""
        row = OPERATORS.get(self.name)
        return row.native if row else self.name.startswith("segment_")

    def replace(self, **fields: Any) -> "Operation":
        """Return a copy with other values in `fields`."""
        return self._replace(**fields)

    def text(self) -> str:
        """Return the fields that are not at their defaults, as a dictionary's literal."""
        defaults = self._field_defaults
        fields = zip(self._fields, self, strict=True)
        return repr({name: value for name, value in fields if value != defaults.get(name)})

    @staticmethod
    @functools.lru_cache(maxsize=1024)
    def parse(text: str) -> "Operation":
        """Undo `text`."""
        return Operation(**ast.literal_eval(text))


class Outline(NamedTuple):
    """The shape of a result, and a scatter's reduction once its row has had its say.

    `self_count` is what the old value adds to the count of a mean.
    """

    shape: Shape
    op: str | None
    include_self: bool
    skips_nan: bool
    self_count: int
