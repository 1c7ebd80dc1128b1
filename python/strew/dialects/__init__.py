"""Other systems' scatters and gathers, under their own names and by their own rules.

A dialect takes any kind of array, and never imports the system that it describes. Each is loaded
on first use, as in `strew.dialects.jax`.
"""

from strew import _lazy

__dir__, __getattr__ = _lazy.lazy_submodules(__name__, __path__, "dialect")
