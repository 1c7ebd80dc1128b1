"""JAX's `x.at[key]`, `lax.scatter*`, `lax.gather` and `ops.segment_*`, as in its 64-bit mode.

- `mode="clip"` clamps an index. "drop" and "fill" drop an update, and make a read give
  `fill_value`: by default NaN, the lowest signed or the highest unsigned integer, or true.
- `at` promotes `x` and the values to one dtype, scatters, and casts back once. So float32 updates
  of float16 are rounded once, and the integer 1 plus 0.5 plus 0.5 is 2. Python scalars and lists
  are weakly typed, as are JAX arrays such as `jnp.full(3, 0.1)`.
- `divide` multiplies each element's divisors together and then divides once. Integers give floats.
- Arrays of random keys take `get`, `set`, `lax.gather` and `lax.scatter`.
- `segment_sum`, `segment_prod`, `segment_min` and `segment_max` are also here, without `ops`.
"""

from strew.dialects.jax import lax, ops
from strew.dialects.jax._at import at
from strew.dialects.jax.ops import segment_max, segment_min, segment_prod, segment_sum

__all__ = ["at", "lax", "ops", "segment_max", "segment_min", "segment_prod", "segment_sum"]
