"""Run one scatter under several systems' rules, and tell whether they agree.

A list of indices addresses axis 0. Otherwise their last axis holds tuples for the leading axes.

  strew compare --x 10,11,12 --indices 1,1 --updates 99
  strew compare jax tenferro --x 10,11,12 --indices -1 --updates 99
  strew compare torch.index_add "jax.at.add(mode=clip)" --x x.npy --indices i.npy --updates u.npy
  strew compare --shape 4096,64 --indices i.npy --op add

Each operator that is named is judged against the first. The exit status is 3 if one is different,
and 4 if an original leaves the result unspecified.

Arrays are read as by `strew run`. --updates broadcasts to the index positions, then the window,
then the other axes of x. --json prints the fields of strew.Comparison with each result's sha256,
and leaves out a result of over 1,024 elements. The Python function strew.compare defines the
verdicts and the rules.
"""

import argparse
import re
import sys
from typing import Any, get_args

import numpy as np

import strew
from strew._types import OpName
from strew.cli._commands.json_output import print_json, public_fields
from strew.cli._errors import FAILED, UNDECIDED, UsageError
from strew.cli._io.reader import ArraySource, ValueReader, parse_dtype
from strew.porting._bits import digest
from strew.porting._comparison.results import Comparison, describe

# A larger result is shown by its digest.
_JSON_ELEMENTS = 1024


def _extents(text: str) -> tuple[int, ...]:
    words = re.split(r"\s*[x,]\s*", text.strip("[](), "))
    if not all(re.fullmatch("[0-9]+", word) for word in words):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of extents, such as 4,5")
    return tuple(map(int, words))


class _Once(argparse.Action):
    """Refuses a second `--indices`, which `strew run` would take for the next axis."""

    def __call__(self, parser: Any, found: Any, text: object, _: object = None) -> None:
        if found.indices is not None:
            parser.error('give --indices once; for several axes it holds tuples, as in "[[0, 1]]"')
        found.indices = text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dialects", nargs="*", metavar="NAME", help="a dialect or operator (default: all)")
    add("--dialect", action="append", default=[], metavar="NAME", help="the same, as an option")
    target = parser.add_mutually_exclusive_group(required=True).add_argument
    target("--x", metavar="ARRAY", help="the starting values")
    target("--shape", type=_extents, help="the shape of x, to study the indices alone")
    add("--indices", required=True, action=_Once, metavar="ARRAY", help="where the updates go")
    add("--updates", metavar="ARRAY", help="the values to fold in")
    add("--op", choices=get_args(OpName), help="only the operators that do this")
    add("--window", type=_extents, default=(), help="an update's length along each indexed axis")
    add("--dtype", help="the type of text (default: that of an x file, else float32)")
    add("--strict", action="store_true", help="fail on a difference in rounding too")
    add("--json", action="store_true", help="print one JSON object")


def _as_json(comparison: Comparison) -> dict[str, object]:
    results = {id(run.result): run.result for run in comparison.runs}
    digests = {key: None if each is None else digest(each) for key, each in results.items()}
    runs = [
        public_fields(run)
        | {"sha256": digests[id(run.result)]}
        | ({"result": None} if run.result is not None and run.result.size > _JSON_ELEMENTS else {})
        for run in comparison.runs
    ]
    return public_fields(comparison) | {"runs": runs}


def execute(arguments: argparse.Namespace) -> int:
    if (arguments.x is None) != (arguments.updates is None):
        raise UsageError("give --x with --updates, or else --shape alone")
    updates = None
    if arguments.x is None:
        zero = np.zeros((), parse_dtype(arguments.dtype or "float32"))
        x = np.broadcast_to(zero, arguments.shape)
    else:
        reader = ValueReader(ArraySource.parse("--x", arguments.x), arguments.dtype)
        source = ArraySource.parse("--updates", arguments.updates)
        x, updates = reader.x, reader.updates(source)
        updates = updates.reshape(()) if source.is_one_number else updates
    comparison = strew.compare(
        x,
        ArraySource.parse("--indices", arguments.indices).indices(),
        updates,
        dialects=[*arguments.dialects, *arguments.dialect] or None,
        op=arguments.op,
        window=arguments.window,
    )
    if arguments.json:
        print_json(_as_json(comparison))
    else:
        print(describe(comparison, wrap=sys.stdout.isatty()))
    if comparison.verdict == "unspecified":
        return UNDECIDED
    failures = ("different", "rounding only") if arguments.strict else ("different",)
    return FAILED if comparison.verdict in failures else 0
