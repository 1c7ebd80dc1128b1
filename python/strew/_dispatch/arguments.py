"""The arguments of a call that are arrays, or say how to read them."""

from typing import Any, NamedTuple

import numpy as np

from strew._arrays import dtype_of, is_literal
from strew._table import Operator
from strew._types import Array, ArrayLike, DType


class Arguments(NamedTuple):
    """The array arguments of `call`, as in `python/bindings/call/array_arguments.hpp`."""

    x: ArrayLike = None
    indices: ArrayLike = None
    updates: ArrayLike = None
    out: Array | None = None
    fill_value: ArrayLike = None
    source_index: ArrayLike = None
    weights: ArrayLike = None
    cache_scale: ArrayLike = None
    zero_point: ArrayLike = None
    dtype: Any = None
    like: ArrayLike = None
    widen: bool = True
    with_positions: bool = False

    def omits_x(self, definition: Operator) -> bool:
        """Return whether `x` is omitted, so that the operator supplies the starting values."""
        return definition.has_start and self.x is None

    def data(self, definition: Operator) -> tuple[ArrayLike, str]:
        """Return the array whose dtype the others follow, and what errors call it."""
        if self.omits_x(definition):
            return self.updates, definition.data_name
        if not definition.has_segments:
            return self.x, "x"
        return self.x, definition.data_name if definition.direction == "gather" else "out"

    @staticmethod
    def updates_name(definition: Operator) -> str:
        """Return what errors call `updates` beside an `x`."""
        if definition.direction == "gather":
            return "out"
        return definition.data_name if definition.has_segments else "updates"

    def weights_as(self, definition: Operator, dtype: DType) -> tuple[DType, str]:
        """Return the dtype that `weights` takes beside data of `dtype`, and what errors call it."""
        if dtype.itemsize == 2 and "float" in dtype.name and not is_literal(self.weights):
            dtype = np.dtype(np.float32) if dtype_of(self.weights) == np.float32 else dtype
        return dtype, "b" if definition.takes_dots else "weights"

    def has_several_caches(self, definition: Operator) -> bool:
        """Return whether `x` is a tuple of caches, each with its updates."""
        if not (isinstance(self.x, tuple) and definition.form in ("cache", "paged")):
            return False
        if not definition.in_place:
            # They would be stacked, and pass for the pages or the batch of one cache.
            if definition.direction == "gather" and not all(map(is_literal, self.x)):
                raise TypeError("the cache is a tuple of arrays, but a read takes one; read each")
            return False
        if not self.x or not isinstance(self.updates, tuple) or len(self.updates) != len(self.x):
            raise ValueError(
                "a tuple of caches must not be empty, and needs an equally long tuple of updates"
            )
        return True

    def for_each_cache(self) -> list["Arguments"]:
        """Return the arguments of each of several caches."""
        scales = self.cache_scale
        if isinstance(scales, list) and len(scales) == len(self.x):
            raise TypeError(
                "the scale is a list as long as the tuple of caches; pass a tuple for one scale "
                "for each cache, or an array for one for each channel"
            )
        if not isinstance(scales, tuple):
            scales = (scales,) * len(self.x)
        elif len(scales) != len(self.x) or any(scale is None for scale in scales):
            raise ValueError(
                f"a tuple of scales needs one for each of the {len(self.x)} caches, and no None; "
                "or give one scale for all"
            )
        return [
            self._replace(x=x, out=x, updates=updates, cache_scale=scale)
            for x, updates, scale in zip(self.x, self.updates, scales, strict=True)
        ]

    def check_scale_is_given(self, definition: Operator, cache: DType) -> None:
        """Refuse wide floats for a quantised cache, where a cast would be the wrong way out."""
        if not definition.takes_scale or is_literal(self.updates):
            return
        updates = dtype_of(self.updates)
        is_quantized = cache == np.int8 or cache.name.startswith("float8")
        if is_quantized and updates.itemsize > 1 and "float" in updates.name:
            raise TypeError(
                f"updates has dtype {updates}, but the cache holds {cache}; "
                f"pass {definition.scale_name} to quantise them"
            )

    def scaling(self, definition: Operator) -> list[tuple[ArrayLike, str]]:
        """Return the scale and the zero point, where given, with what errors call them."""
        pairs = (
            (self.cache_scale, definition.scale_name),
            (self.zero_point, definition.zero_point_name),
        )
        return [(values, name) for values, name in pairs if values is not None and name]

    def has_no_tuples(self, definition: Operator) -> bool:
        """Return whether `indices` is the `[]` that `no_tuples` stands for."""
        is_nd = definition.native and definition.form == "nd"
        return is_nd and isinstance(self.indices, list) and not self.indices
