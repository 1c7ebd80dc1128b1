"""JAX's `x.at[key]`, `lax.scatter*`, `lax.gather` and `ops.segment_*`, as in its 64-bit mode."""

from strew.dialects.jax import lax, ops
from strew.dialects.jax._at import at
from strew.dialects.jax.ops import segment_max, segment_min, segment_prod, segment_sum

__all__ = ["at", "lax", "ops", "segment_max", "segment_min", "segment_prod", "segment_sum"]
