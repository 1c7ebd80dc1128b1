"""strew inside other frameworks: their operators, their kernels and their threads.

Each module imports its framework, and so is loaded on first use, as in `strew.frameworks.torch`.
"""

from strew import _lazy

__dir__, __getattr__ = _lazy.lazy_submodules(__name__, __path__, "framework")
