"""strew's operators in PyTorch, which importing this module registers.

The first call on a tensor does so. Import it yourself only to load a saved graph that holds them.
"""

from strew.frameworks.torch import _framework  # noqa: F401 - it registers the operators

__all__: list[str] = []
