"""strew as a JAX primitive, which every `strew.*` call on a traced array becomes.

The first such call imports this module. Import it yourself only to run a function that another
process has compiled or exported.
"""

from strew.frameworks.jax import _framework  # noqa: F401 - it registers the primitive

__all__: list[str] = []
