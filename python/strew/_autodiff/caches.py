"""The derivatives of the caches that are no plain scatter or gather."""

from typing import Any

import numpy as np

from strew._autodiff.index_map import IndexMap, filled
from strew._autodiff.indexing import ScatterRule
from strew._autodiff.rule import Needs, Rule
from strew._framework import Arrays
from strew._inference import Spec
from strew._types import Array

_FLOAT32 = np.dtype(np.float32)


class QuantizedWriteRule(Rule):
    """A write with a scale. Its codes count as integers, and so have no derivatives."""

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        return self.or_zeros(None, self.x)

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        return (None,) * len(wanted)


class ScaledReadRule(Rule):
    """A read with a scale, in which it is linear. Its values are the cache and the scale."""

    def needs(self) -> Needs:
        return Needs(False, True, False)

    def jvp(self, x_dot: Any, values_dot: Arrays) -> Array:
        if values_dot[1] is None:
            return self.or_zeros(None, self.result)
        fw, codes = self.fw, self._codes()
        tangent = fw.astype(values_dot[1], _FLOAT32)
        spread = self._broadcast(codes).fit(tangent, differentiated=True)
        return fw.astype(fw.apply_slope(spread, codes), fw.dtype(self.x))

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        if not wanted[2]:
            return None, None, None
        fw, codes = self.fw, self._codes()
        total = self._broadcast(codes).unfit(fw.apply_slope(fw.astype(cotangent, _FLOAT32), codes))
        return None, None, fw.astype(total, fw.dtype(self.values[1]))

    def _codes(self) -> Array:
        """Return what the call reads, in float32 and unscaled. What it skips is 0."""
        cache, mapped = self.values[0], self.operation.mapped
        x, one = (filled(self.fw, s, 1, _FLOAT32, cache) for s in (self.x.shape, (1,) * mapped))
        return self.fw.apply(self.operation.replace(fill=None), x, self.indices, (cache, one))

    def _broadcast(self, codes: Array) -> IndexMap:
        """Return a map whose `fit` broadcasts the scale to the result."""
        index_map = IndexMap(self.fw, self.operation, (), (), self.values[1].shape, codes)
        index_map.shape = tuple(codes.shape)
        return index_map


class FragmentRule(Rule):
    """Ascend's "PA_NZ" layout: a paged write on axis 2, of tokens that are reshaped."""

    is_linear = True

    def vjp(self, cotangent: Array, wanted: tuple[bool, ...]) -> Arrays:
        shape = tuple(self.values[0].shape)
        fragments = Spec((*shape[:-2], self.x.shape[-3], self.x.shape[-1]), self.fw.dtype(self.x))
        paged = self.operation.replace(name="update_paged_cache", axis=2, mode=None)
        rule = ScatterRule(self.fw, paged, self.x, self.indices, (fragments,), None)
        x_bar, bar = rule.vjp(cotangent, wanted)
        return x_bar, bar if bar is None else bar.reshape(shape)
