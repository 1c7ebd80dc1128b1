"""A Griffe extension for what the source alone does not tell about the docstrings."""

import inspect
import pkgutil
import re
from typing import Any

import griffe

import strew

_BARE_DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
_FULL_NAME = re.compile(r"`(strew(?:\.\w+)+)`")


def _as_markdown(docstring: str) -> str:
    """Link full names, and fence bare doctests, which Markdown would take for quotes."""
    linked = _FULL_NAME.sub(r"[\g<0>][\1]", docstring)
    return _BARE_DOCTEST.sub(r"```pycon\n\g<0>\n```", linked)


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
    function.docstring = griffe.Docstring(_as_markdown(inspect.getdoc(value)), parent=function)
    return function


class Docstrings(griffe.Extension):
    """Adds what exists only at run time, and turns each docstring into Markdown."""

    def on_module_members(self, *, mod: griffe.Module, **_: Any) -> None:
        """Replace an assignment such as `scatter_add = _scatter_by(...)` by its function."""
        if not mod.path.startswith("strew.dialects."):
            return
        for name, member in list(mod.members.items()):
            if isinstance(member, griffe.Attribute) and name in (mod.exports or ()):
                value = pkgutil.resolve_name(f"{mod.path}:{name}")
                if callable(value):
                    mod.set_member(name, _function_like(member, value))

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        """Take the docstrings of `Plan` from the extension, whose stub has none."""
        plan = pkg["_core.Plan"]
        plan.docstring = griffe.Docstring(strew.Plan.__doc__, parent=plan)
        for name, member in plan.members.items():
            if not name.startswith("_"):
                member.docstring = griffe.Docstring(
                    getattr(strew.Plan, name).__doc__, parent=member
                )

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Prepare a docstring that the source holds."""
        if obj.docstring:
            obj.docstring.value = _as_markdown(obj.docstring.value)
