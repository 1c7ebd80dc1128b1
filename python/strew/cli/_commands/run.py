"""Scatter updates into an array, by strew's rules or another system's.

An array is x.npy, file.npz:key, file.safetensors:key, a raw dump such as x.bin:float16:4x5, a table
such as x.csv or edges.csv:column, x.pt from torch.save, a list such as 10,11,12 or "[[1, -1]]", or
a pasted "tensor([1., 2.])".

  strew run --x 10,11,12 --indices 1,1,-1 --updates 1,2,3 --op add
  strew run --x x.npy --indices graph.npz:target --updates u.npy --op max -o out.npy
  strew run --x 10,11,12 --indices -1 --updates 99 --dialect tenferro

Any other parameter of the operator is an option too, such as --mode clip, --reduction add or
--flat-bounds. `strew info --dialects` lists them.
"""

import argparse
import sys
from contextlib import suppress
from typing import get_args

import numpy as np

import strew
from strew import _types
from strew._internals import tuned
from strew._types import NumPyArray
from strew.cli._errors import UsageError
from strew.cli._io.reader import ValueReader
from strew.cli._io.writer import SUFFIXES, check_output, write_array
from strew.cli._options.flags import advice_as_flags
from strew.cli._options.scatter import ScatterOptions, add_scatter_arguments
from strew.porting._calls import output_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scatter_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help=f"save the result, as one of {SUFFIXES}")
    add("--threads", type=int, metavar="N", help="an upper limit; it never changes the result")
    add("--backend", choices=get_args(_types.Backend), help="run the slow serial loop")
    add("--explain", action="store_true", help="print what the call would do, and do nothing")


def _show(result: NumPyArray) -> str:
    if result.size > np.get_printoptions()["threshold"]:
        print("strew: the result is shortened here; -o OUT.npy saves it all", file=sys.stderr)
    return np.array2string(result, separator=", ", floatmode="unique")


def execute(arguments: argparse.Namespace) -> None:
    if arguments.threads is not None and not 0 < arguments.threads < 2**31:
        raise UsageError(f"--threads is {arguments.threads}, but must be a positive count")
    options = ScatterOptions(arguments)
    if arguments.output is not None:
        check_output(arguments.output, [options.x, *options.indices, options.updates])

    reader = ValueReader(options.x, arguments.dtype)
    x = np.require(reader.x, requirements="W")
    notes = []
    with tuned(threads=arguments.threads, backend=arguments.backend), advice_as_flags():
        call = options.call(reader, x)
        if arguments.explain:
            print(strew.explain(call.function, *call.args, **call.options))
            return
        with suppress(ValueError):  # There is nothing to do, or the call will say what is wrong.
            explanation = strew.explain(call.function, *call.args, **call.options)
            if explanation.skipped:
                notes.append(f"skipped {explanation.skipped} of {explanation.steps} updates")
        result = output_of(call.run(), x)

    if arguments.output is None:
        print(_show(result), flush=True)
    else:
        write_array(arguments.output, result)
        notes.append(f"wrote {arguments.output}")
    if notes or arguments.dialect:
        summary = f"{options.operator.name}: {result.dtype} {list(result.shape)}"
        print(summary, *notes, sep="; ", file=sys.stderr)
