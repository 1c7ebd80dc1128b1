"""A Griffe extension for what the source alone does not tell about the docstrings."""

import inspect
import pkgutil
import re
from typing import Any

import griffe

_BARE_DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def _function_like(attribute: griffe.Attribute, value: Any) -> griffe.Function:
    parameters = (
        griffe.Parameter(
            each.name,
            kind=griffe.ParameterKind[each.kind.name.lower()],
            default=None if each.default is each.empty else repr(each.default),
        )
        for each in inspect.signature(value).parameters.values()
    )
    function = griffe.Function(
        attribute.name, parameters=griffe.Parameters(*parameters), lineno=attribute.lineno
    )
    function.docstring = griffe.Docstring(value.__doc__, parent=function)
    return function


class Docstrings(griffe.Extension):
    """Finds the functions that a dialect makes at run time, and marks doctests as code."""

    def on_module_members(self, *, mod: griffe.Module, **_: Any) -> None:
        """Replace an assignment such as `scatter_add = _scatter_by(...)` by its function."""
        if not mod.path.startswith("strew.dialects."):
            return
        for name, member in list(mod.members.items()):
            if isinstance(member, griffe.Attribute) and name in (mod.exports or ()):
                value = pkgutil.resolve_name(f"{mod.path}:{name}")
                if callable(value):
                    mod.set_member(name, _function_like(member, value))

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        """Fence each doctest outside an `Examples` section, or Markdown takes it for a quote."""
        if obj.docstring:
            obj.docstring.value = _BARE_DOCTEST.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
