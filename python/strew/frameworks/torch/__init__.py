"""strew's operators in PyTorch, which importing this module registers.

The first call on a tensor does so. Import it yourself only to load a saved graph that holds them.
"""

from strew.frameworks.torch import _framework, _jit_trace  # noqa: F401 - they register operators

__all__: list[str] = []
