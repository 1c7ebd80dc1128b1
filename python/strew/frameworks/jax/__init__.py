"""strew as a JAX primitive, which every `strew.*` call on a traced array becomes.

The first call on a JAX array imports this module, and so does making a plan once JAX is imported.
Import it yourself only to run a function that another process has compiled or exported, or to pass
JAX a plan that is older than its import.
"""

import contextlib as _contextlib

# Plain arrays work even where the primitive cannot be registered. A traced call imports the module
# again, and so raises the reason.
with _contextlib.suppress(ImportError):
    from strew.frameworks.jax import _framework  # noqa: F401 - it registers the primitive

__all__: list[str] = []
