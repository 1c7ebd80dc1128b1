"""Packages whose modules are loaded on first use."""

import importlib
from collections.abc import Callable, Iterable
from types import ModuleType


def lazy_submodules(
    package: str, path: Iterable[str], noun: str
) -> tuple[Callable[[], list[str]], Callable[[str], ModuleType]]:
    """Return the `__dir__` and `__getattr__` of a package, each of whose modules is a `noun`."""

    def names() -> list[str]:
        import pkgutil  # noqa: PLC0415 - slow to import, and seldom needed

        return sorted(found.name for found in pkgutil.iter_modules(path) if found.name[0] != "_")

    def load(name: str) -> ModuleType:
        if name.startswith("_") or name not in names():
            raise AttributeError(f"there is no {noun} {name!r}; use one of {', '.join(names())}")
        return importlib.import_module(f"{package}.{name}")

    return names, load
