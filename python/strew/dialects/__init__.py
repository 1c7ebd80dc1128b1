"""Other systems' scatters and gathers, under their own names and by their own rules.

A dialect takes any kind of array, and never imports the system that it describes. Each is loaded
on first use, as in `strew.dialects.jax`.
"""

import importlib
from types import ModuleType


def __dir__() -> list[str]:
    import pkgutil  # noqa: PLC0415 - slow to import, and seldom needed

    return sorted(found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_")


def __getattr__(name: str) -> ModuleType:
    if name.startswith("_") or name not in __dir__():
        raise AttributeError(f"there is no dialect {name!r}; use one of {', '.join(__dir__())}")
    return importlib.import_module(f"{__name__}.{name}")
