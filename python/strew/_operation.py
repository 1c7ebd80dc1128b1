"""What a framework records of a call."""

import ast
import functools
from collections.abc import Sized
from typing import Any, NamedTuple, TypeAlias

from strew._table import OPERATORS, Operator

KeyPart: TypeAlias = str | bool | tuple[int | None, int | None, int | None] | None
"""INDEX for the next index array, ELLIPSIS, None, a bool, or the three fields of a slice."""

INDEX = "index"
ELLIPSIS = "..."


class Operation(NamedTuple):
    """A function from the arrays `(x, indices, values)` to one or two new arrays, as plain data.

    `strew.scatter(x, index, updates, "add", axis=1)` is `Operation("scatter", "add", 1)` on
    `(x, (index,), (updates,))`. `name` is an operator, and `values` holds a scatter's updates, or
    nothing. For "gather_scatter", `x` gives only the result's shape and dtype, `indices` is the
    targets and the sources, and `values` the rows, any weights and any gate. "gather_dot" has `a`
    and `b` for those rows and weights. With the scale of a quantised cache, `values` is the updates
    or the cache that is read, the scale, and any zero point; the `x` of such a read gives only the
    result's dtype.

    The fields are those of `call`, in the order of `python/bindings/call/attributes.hpp`.

    Attributes:
        size: The number of segments, where `x` does not give it.
        fill: `fill_value`, as the bytes of one element of the result.
        scale: A factor for every update, in the same form.
        key: The key form's key.
        along: For a derivative, the operator and the op of the forward call, whose index rules it
            follows. See `src/ops/backward_op.hpp`.
        mapped: The leading axes of every array that a `vmap` has added.
        planned: Whether an index stands for a plan that the caller gave, and which must fit.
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
    dims: tuple[Any, ...] | None = None
    slice_sizes: tuple[int, ...] | None = None
    batch_dims: int | None = None
    mode: str | None = None
    eps: float | None = None
    bucket_size: int | None = None
    min_size: int | None = None
    ddof: int | None = None
    size: Any = None
    fill: bytes | None = None
    scale: bytes | None = None
    key: tuple[KeyPart, ...] | None = None
    along: tuple[Any, ...] | None = None
    mapped: int = 0
    planned: bool = False
    order: int = 0

    @property
    def definition(self) -> Operator:
        """The operator."""
        return OPERATORS[self.name]

    @property
    def stacked_ops(self) -> list[str]:
        """The ops of an operator that stacks their results."""
        return str(self.mode).split(",")

    def is_scaled(self, values: Sized) -> bool:
        """Return whether `values` holds the scale of a quantised cache."""
        return len(values) > 1 and self.definition.takes_scale

    def replace(self, **fields: Any) -> "Operation":
        """Return a copy with other values in `fields`."""
        # `_replace` takes three times as long, and a backward pass makes several copies.
        values = list(self)
        for name, value in fields.items():
            values[_PLACES[name]] = value
        return tuple.__new__(Operation, values)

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


_PLACES = {name: place for place, name in enumerate(Operation._fields)}
