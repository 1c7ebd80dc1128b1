"""The facts of the command line: commands, flags, exit statuses, JSON keys and case folders."""

import argparse
import json
from pathlib import Path

from pins import as_set
from strew.cli._parser import make_parser
from support.cli import execute, run

_SCATTER = "--x 10,11,12 --indices 1,1 --updates 1,2"
_CASES = "cases tensorflow.tensor_scatter_nd_add --count 2 --dtypes int32"
# Each runs in an empty folder, after those above it.
_COMMANDS = {
    "success": f"run {_SCATTER} --op add",
    "a refused index": "run --x 1 --indices 5 --updates 1 --op add",
    "a missing option": f"run {_SCATTER}",
    "compare, different": f"compare jax tenferro {_SCATTER} --json",
    "compare, unspecified": f"compare jax onnx {_SCATTER}",
    "verify, wrong": f"verify {_SCATTER} --op add --got 10,13,12 --json",
    "verify, inconclusive": f"verify --x 0 --indices {'0,' * 299}0 --updates 1 --op add "
    "--dtype bfloat16 --got 256",
    "cases, written": f"{_CASES} --write cases --json",
    "cases, wrong": f"{_CASES} --kernel numpy:where --json",
}
# The keys of these objects are data.
_MAPPINGS = ("kinds", "options", "treatments", "type_pairs")


def _keys(value, path=""):
    """Yield the path of every key in a JSON value."""
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield path + key
            yield from () if key in _MAPPINGS else _keys(item, f"{path}{key}.")


def _arguments(name, parser):
    facts, required = {}, []
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions[1:]:  # The first is --help.
        for flag in action.option_strings or [f"argument {positionals.index(action) + 1}"]:
            count = 1 if action.nargs is None else action.nargs
            default = action.default not in (None, False, (), [], argparse.SUPPRESS)
            facts[f"{name} {flag}"] = (
                f"takes {count}"
                + ", repeatable" * isinstance(action, argparse._AppendAction)
                + f", by default {action.default}" * default
            )
            required += [flag] if action.required and action.option_strings else []
            if action.choices:
                facts[f"{name} {flag}: values"] = as_set(action.choices)
            if isinstance(action, argparse._SubParsersAction):
                for command, subparser in action.choices.items():
                    facts |= _arguments(f"{name} {command}", subparser)
    return facts | {f"{name}: required": ", ".join(sorted(required)) or "nothing"}


def facts():
    """Return them. This writes to the working directory."""
    found = _arguments("strew", make_parser())
    operators = run("info --dialects").stdout.splitlines()
    found["strew run --dialect: values"] = as_set(line.split()[0] for line in operators)
    for name, command in _COMMANDS.items():
        status, outcome = execute(command)
        found[f"exit status: {name}"] = str(status)
        if "--json" in command:
            found[f"JSON keys: {name}"] = as_set(_keys(json.loads(outcome.stdout)))
    manifest = json.loads(Path("cases/cases.json").read_text())
    found["cases.json: keys"] = as_set(_keys(manifest))
    found["cases.json: format"] = f"{manifest['format']}, version {manifest['version']}"
    return found
