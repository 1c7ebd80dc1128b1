"""Holds the public interfaces to the lists in this folder.

A list has one fact a line, as `name = value`. Later versions may add facts, add members to a
`{set}`, and add optional parameters to a `(signature)`. `make pins` records such additions, and
refuses any other change.
"""

import ast
import os
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
_HEADER = "# What users may rely on. `make pins` records additions; do not edit."


def as_set(members):
    """Return the value of a fact that may gain members."""
    return "{" + ", ".join(sorted(set(members))) + "}"


def _members(text):
    return set(text[1:-1].split(", ")) - {""}


def _parameters(signature):
    """Return how a caller may pass each parameter, with its default or None."""
    arguments = ast.parse(f"def f{signature}: ...").body[0].args
    positional = arguments.posonlyargs + arguments.args
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    named = zip(
        arguments.args + arguments.kwonlyargs,
        defaults[len(arguments.posonlyargs) :] + arguments.kw_defaults,
        strict=True,
    )
    ways = dict(enumerate(defaults)) | {each.arg: default for each, default in named}
    stars = {"*": arguments.vararg, "**": arguments.kwarg}
    return (
        {way: default and ast.unparse(default) for way, default in ways.items()}
        | {star: "()" for star, parameter in stars.items() if parameter}
        | {(i, each.arg): "" for i, each in enumerate(positional) if each in arguments.args}
    )


def extends(old, new):
    """Return whether every program that relied on the value `old` works with `new`."""
    if old[:1] == new[:1] == "{":
        return _members(old) <= _members(new)
    if old[:1] == new[:1] == "(":
        before, after = _parameters(old), _parameters(new)
        added = after.keys() - before.keys()
        return before.items() <= after.items() and all(after[way] is not None for way in added)
    return old == new


def _describe(name, old, new):
    if new is None:
        return f"  {name} is gone; it was {old}"
    if old is None:
        return f"  {name} is new: {new}"
    if old[:1] == new[:1] == "{":
        lost, gained = _members(old) - _members(new), _members(new) - _members(old)
        return f"  {name} lost {as_set(lost)}" if lost else f"  {name} gained {as_set(gained)}"
    return f"  {name} was {old}\n    and is {new}"


def check(path, facts):
    """Fail unless `facts` are those of the list at `path`. Record additions if asked to."""
    lines = path.read_text().splitlines()
    pinned = dict(line.split(" = ", 1) for line in lines if not line.startswith("#"))
    changed = sorted(name for name in pinned | facts if pinned.get(name) != facts.get(name))
    broken = [
        name
        for name in changed
        if name in pinned and (name not in facts or not extends(pinned[name], facts[name]))
    ]
    if not broken and os.environ.get("STREW_RECORD_PINS"):
        entries = (f"{name} = {facts[name]}" for name in sorted(facts))
        path.write_text("\n".join([_HEADER, *entries]) + "\n")
    elif changed:
        problem = (
            f"this would break programs that rely on {path.name}; keep the old form too"
            if broken
            else f"{path.name} lacks this; make it private, or promise it with `make pins`"
        )
        details = (_describe(name, pinned.get(name), facts.get(name)) for name in broken or changed)
        pytest.fail("\n".join([f"{problem}:", *details]), pytrace=False)
