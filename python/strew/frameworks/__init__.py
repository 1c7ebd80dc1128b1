"""strew inside other frameworks: their operators, their kernels and their threads.

Each module imports its framework, and so is loaded on first use, as in `strew.frameworks.torch`.
"""

from strew._lazy import lazy_submodules

__dir__, __getattr__ = lazy_submodules(__name__, __path__, "framework")
