"""A MkDocs hook that generates the reference: the docstrings, and each command's help."""

import contextlib
import inspect
import io
import pkgutil
from collections.abc import Iterator
from pathlib import Path

from markdown.extensions.toc import slugify
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import strew
import strew.cli
from strew.cli._parser import COMMANDS

PACKAGE = Path(strew.__file__).parent

_COMMON = "Arrays, types and errors"
# The names of `strew` go to pages by the module that defines them.
_TOPICS = {
    "Scatter and gather": ("_api.scatter", "_api.gather", "_api.at", "_dims"),
    "Segments": ("_api.segments",),
    "Graphs and plans": ("_api.gather_scatter", "_api.plan", "_core"),
    "Caches": ("_api.caches",),
    "Running calls": ("_api.explain", "_api.threads", "_dispatch.status", "_api.patch", "_report"),
    "Compare and verify": (
        "porting._comparison.compare",
        "porting._comparison.results",
        "porting._verification.verify",
        "porting._verification.verdicts",
    ),
}
# Classes that users meet without importing them, by the name that each follows.
_MET_THROUGH = {
    "strew.at": ["strew._api.at.Selection"],
    "strew.Comparison": [
        "strew.porting._comparison.results.Finding",
        "strew.porting._comparison.results.Run",
        "strew.porting._comparison.index_stats.IndexStats",
        "strew.porting._comparison.index_stats.UpdateGroup",
    ],
    "strew.Verification": [
        "strew.porting._verification.verdicts.Element",
        "strew.porting._verification.verdicts.Update",
    ],
    "strew.dialects.numpy": ["strew.dialects._numpy_ufuncs.Ufunc"],
}


def _show(path: str, **options: object) -> str:
    """Return the directive that renders an object, and those of the classes met through it."""
    settings = "".join(f"      {name}: {value}\n" for name, value in options.items())
    met = (_show(other, show_root_full_path=False) for other in _MET_THROUGH.get(path, ()))
    return "\n".join([f"::: {path}\n" + (settings and f"    options:\n{settings}"), *met])


def _public_modules(name: str) -> Iterator[str]:
    yield name
    for found in pkgutil.iter_modules([PACKAGE.parent / name.replace(".", "/")]):
        if not found.name.startswith("_"):
            yield from _public_modules(f"{name}.{found.name}")


def _module_page(name: str) -> str:
    if name in ("strew.dialects", "strew.frameworks"):
        return _show(name, heading_level=1, members=False)
    _, *inner = _public_modules(name)
    # A package only repeats the names of its modules, but for the `at` of JAX.
    own = {"members": "[at]" if name == "strew.dialects.jax" else False} if inner else {}
    return "\n".join([_show(name, heading_level=1, **own), *map(_show, inner)])


def _topic_page(title: str) -> str:
    names = [name for name in strew.__all__ if name in strew._DEFINED_IN]
    shown = []
    for module in _TOPICS[title]:
        own = [name for name in names if strew._DEFINED_IN[name] == module]
        shown += (_show(f"strew.{name}") for name in sorted(own, key=_place_in_source))
    return "\n".join([f"# {title}\n", *shown])


def _place_in_source(name: str) -> int:
    code = getattr(inspect.unwrap(getattr(strew, name)), "__code__", None)
    return code.co_firstlineno if code else 0


def _help(*command: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        strew.cli.main([*command, "--help"])
    return f"```text\n{printed.getvalue()}```\n"


def _command_page() -> str:
    sections = (f"## strew {name}\n\n{_help(name)}" for name in COMMANDS)
    entry = _show("strew.cli.main")
    return "\n".join(["# Command line\n", _help(), *sections, entry])


def _pages() -> dict[str, dict[str, str]]:
    """Return the text of each page by its title, in sections. The first section has no heading."""
    first = {_COMMON: f"# {_COMMON}\n\n{_show('strew', members=False)}"}
    first |= {title: _topic_page(title) for title in _TOPICS}
    first |= {"Testing a kernel": _module_page("strew.testing"), "Command line": _command_page()}
    return {"": first} | {
        kind.title(): {f"All {kind}": _module_page(f"strew.{kind}")}
        | {name: _module_page(f"strew.{kind}.{name}") for name in dir(getattr(strew, kind))}
        for kind in ("dialects", "frameworks")
    }


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the pages, at the end of the last section of the navigation."""
    [listed] = config.nav[-1].values()
    for section, pages in _pages().items():
        entries = []
        for title, text in pages.items():
            uri = Path("reference", section.lower(), f"{slugify(title, '-')}.md").as_posix()
            files.append(File.generated(config, uri, content=text))
            entries.append({title: uri})
        listed += [{section: entries}] if section else entries


def name_in(source: Path, text: str) -> str | None:
    """Return the reference's anchor for a link with this text to a file of the package."""
    if not source.is_relative_to(PACKAGE) or source.suffix != ".py":
        return None
    parts = source.relative_to(PACKAGE).with_suffix("").parts
    module = ".".join(parts).removesuffix("__init__").rstrip(".")
    if not module:
        return slugify(_COMMON, "-")
    if module.startswith("cli"):
        return f"strew-{source.stem}" if source.stem in COMMANDS else "command-line"
    name = text.strip("`()").rpartition(".")[2]
    if module == "testing" and name in strew.testing.__all__:
        return f"strew.testing.{name}"
    if defined := [each for each, home in strew._DEFINED_IN.items() if home == module]:
        return f"strew.{name if name in defined else min(defined, key=_place_in_source)}"
    return None if "._" in f".{module}" else f"strew.{module}"
