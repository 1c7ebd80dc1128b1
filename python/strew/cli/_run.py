"""Scatter updates into an array, by strew's rules or another system's.

An array is x.npy, file.npz:key, file.safetensors:key, a raw dump such as x.bin:float16:4x5, or a
list such as 10,11,12 or "[[1, -1]]".

  strew run --x 10,11,12 --indices 1,1,-1 --updates 1,2,3 --op add
  strew run --x x.npy --indices graph.npz:target --updates u.npy --op max -o out.npy
  strew run --x 10,11,12 --indices -1 --updates 99 --dialect tenferro

Any other parameter of the operator is an option too, such as --mode clip, --reduction add or
--flat-bounds. `strew info --dialects` lists them.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from inspect import BoundArguments
from itertools import product
from typing import get_args

import numpy as np

import strew
from strew import _types
from strew._internals import tuned
from strew._types import ArrayLike, NumPyArray
from strew.cli._errors import CommandError, UsageError
from strew.cli._operators import FORMS, Operator, find_dialect_operator, flag, native_operator
from strew.cli._reader import ArraySource, read_x
from strew.cli._writer import check_output, write_array

_PASSED_ON = ("axis", "negative", "bounds", "accumulator", "nan")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("--x", required=True, metavar="ARRAY", help="the starting values")
    add(
        "--indices",
        required=True,
        action="append",
        metavar="ARRAY",
        help="where the updates go; once for each axis if the operator takes a NumPy key",
    )
    add("--updates", required=True, metavar="ARRAY", help="the values to fold in")
    add("--op", choices=get_args(_types.Op), help="how an update combines with its element")
    add("--dialect", metavar="NAME", help="follow another system, as in onnx.scatter_nd or jax")
    add("-o", "--output", metavar="OUT.npy", help="save the result instead of printing it")
    add("--dtype", help="the type of lists (default: that of an x file, else float32)")
    add("--threads", type=int, metavar="N", help="an upper limit; it never changes the result")
    add("--backend", choices=get_args(_types.Backend), help="run the slow serial loop")
    add("--explain", action="store_true", help="print what the call would do, and do nothing")

    add = parser.add_argument_group("strew's own rules").add_argument
    add("--form", choices=FORMS, help="how the indices address x (default: slices)")
    add("--axis", metavar="N", help="the axis that they address")
    add("--negative", choices=get_args(_types.Negative), help="what a negative index means")
    add("--bounds", choices=get_args(_types.Bounds), help="what happens out of range")
    add("--accumulator", metavar="TYPE", help="auto, element, exact, or the next wider type")
    add("--nan", choices=get_args(_types.Nan), help="what min and max do with a NaN update")
    add("--no-include-self", action="store_true", help="an element's first update replaces it")
    parser.set_defaults(rest=[])


def _options(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the text for each parameter, with `--flag` as true and `--no-flag` as false."""
    options = {name: text for name in _PASSED_ON if (text := getattr(arguments, name)) is not None}
    words = [*arguments.rest, *(["--no-include-self"] if arguments.no_include_self else [])]
    while words:
        word = words.pop(0)
        if not word.startswith("--"):
            raise UsageError(f"{word!r} belongs to no option; quote a list that has spaces in it")
        name, equals, text = word[2:].partition("=")
        if not equals and name.startswith("no-"):
            name, text = name.removeprefix("no-"), "false"
        elif not equals:
            text = words.pop(0) if words and not words[0].startswith("--") else "true"
        options[name.replace("-", "_")] = text
    return options


def _operator(arguments: argparse.Namespace) -> Operator:
    if arguments.dialect is not None:
        if arguments.form:
            raise UsageError("--form cannot go with --dialect, whose operator has its own")
        return find_dialect_operator(arguments.dialect, arguments.op)
    if not arguments.op and arguments.form != "cache":
        raise UsageError("choose --op OP or --dialect NAME; see `strew run --help`")
    return native_operator(arguments.form or "slices")


def _first_that_fits(
    operator: Operator, calls: list[BoundArguments]
) -> tuple[BoundArguments, strew.Explanation | None]:
    for call in calls:
        with suppress(ValueError):
            return call, strew.explain(operator.function, *call.args, **call.kwargs)
    # This one has nothing to do, or will itself say what is wrong.
    return calls[0], None


def _review(
    operator: Operator, plan: strew.Explanation, arguments: argparse.Namespace
) -> list[str]:
    """Refuse options that the call would not honour, and return what the user should be told."""
    # On bool, add is carried out as max, and mul as min.
    same = {"add": "max", "mul": "min"} if plan.accumulator == "bool" else {}
    if arguments.op and plan.op not in (arguments.op, same.get(arguments.op)):
        raise UsageError(
            f"--op is {arguments.op}, but {operator.name} would do {plan.op}; "
            f"it takes {operator.usage() or 'no options'}"
        )
    if len(arguments.indices) > 1 and plan.form != "key":
        raise UsageError(f"{operator.name} takes --indices only once")
    return [f"skipped {plan.skipped} of {plan.steps} updates"] if plan.skipped else []


@contextmanager
def _advice_as_flags() -> Iterator[None]:
    """Respell the way out that an error offers: `bounds="drop"` becomes `--bounds drop`."""
    try:
        yield
    except (IndexError, TypeError, ValueError) as error:
        advice = re.sub(r'(\w+)="(\w+)"', lambda found: f"{flag(found[1])} {found[2]}", str(error))
        raise CommandError(advice) from None


def _show(result: NumPyArray) -> str:
    if result.size > np.get_printoptions()["threshold"]:
        print("strew: the result is shortened here; -o OUT.npy saves it all", file=sys.stderr)
    return np.array2string(result, separator=", ", floatmode="unique")


def execute(arguments: argparse.Namespace) -> None:
    """Run one scatter."""
    operator, options = _operator(arguments), _options(arguments)
    if arguments.threads is not None and not 0 < arguments.threads < 2**31:
        raise UsageError(f"--threads is {arguments.threads}, but must be a positive count")
    if arguments.op and "op" in operator.options:
        options["op"] = arguments.op
    x_source = ArraySource.parse("--x", arguments.x)
    index_sources = [ArraySource.parse("--indices", text) for text in arguments.indices]
    update_source = ArraySource.parse("--updates", arguments.updates)
    if arguments.output is not None:
        check_output(arguments.output, [x_source, *index_sources, update_source])

    x = np.require(read_x(x_source, arguments.dtype), requirements="W")
    indices = [source.indices() for source in index_sources]
    updates = update_source.values(x.dtype)
    # One number is a list of one, unless the operator wants a scalar there.
    index_readings: list[list[ArrayLike]] = [indices]
    if len(indices) == 1 and index_sources[0].is_one_number:
        index_readings.append([indices[0].reshape(())])
    if arguments.form == "nd" and index_sources[0].path is None and indices[0].shape == (0,):
        # As an array, this would be one tuple of length 0, which addresses the whole of x.
        index_readings = [[[], *indices[1:]]]
    update_readings = [updates, updates.reshape(())] if update_source.is_one_number else [updates]
    calls = [
        operator.bind(x, index, values, options)
        for index, values in product(index_readings, update_readings)
    ]
    with tuned(threads=arguments.threads, backend=arguments.backend), _advice_as_flags():
        call, plan = _first_that_fits(operator, calls)
        notes = _review(operator, plan, arguments) if plan else []
        if arguments.explain:
            print(plan or strew.explain(operator.function, *call.args, **call.kwargs))
            return
        result = operator.function(*call.args, **call.kwargs)
    # Some originals return nothing, and some add the positions of the winners.
    result = x if result is None else result[0] if isinstance(result, tuple) else result

    if arguments.output is None:
        print(_show(result), flush=True)
    else:
        write_array(arguments.output, result)
        notes.append(f"wrote {arguments.output}")
    if notes or arguments.dialect:
        summary = f"{operator.name}: {result.dtype} {list(result.shape)}"
        print(summary, *notes, sep="; ", file=sys.stderr)
