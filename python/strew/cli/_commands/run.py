"""Scatter updates into an array, by strew's rules or another system's.

An array is x.npy, file.npz:key, file.safetensors:key, a raw dump such as x.bin:float16:4x5, a table
such as x.csv or edges.csv:column, x.pt from torch.save, a list such as 10,11,12 or "[[1, -1]]", or
a pasted "tensor([1., 2.])".

  strew run --x 10,11,12 --indices 1,1,-1 --updates 1,2,3 --op add
  strew run --x x.npy --indices graph.npz:target --updates u.npy --op max -o out.npy
  strew run --x 10,11,12 --indices -1 --updates 99 --dialect tenferro

Any other parameter of the operator is an option too, such as --mode clip, --reduction add or
--flat-bounds. `strew info --dialects` lists them.

Without -o the result is printed, and any summary goes to stderr. Input files are never written.

Dialects:
  --dialect takes a function of strew.dialects by its Python name. mode="clip" becomes --mode clip,
  a false value becomes --no-NAME, and --axis also stands for dim. A bare "jax" is jax.at.set, or
  the method that --op names; "numpy" with --op is that ufunc's at; "tenferro" and "stablehlo" are
  their scatter. An --op that contradicts the operator is refused. ascend.scatter_pa_kv_cache takes
  one cache at a time.

Forms:
  --form cache and --form paged need no --op, and take a --scale. The window operators take their
  dimension numbers as lists, such as --update-window-dims 1,2. With none given, the updates are
  whole slices: 1-D indices address axis 0, and otherwise their last axis holds tuples.

Binary files:
  A file's content decides its format, and an archive of one array needs no key. --dtype converts
  no binary file. Updates convert to the type of x only if no value could change, unless a
  dialect's original converts them. Files are memory-mapped, so they must not change meanwhile;
  pipes, compressed archives, big-endian arrays and text are read into memory.
  - A raw dump is little-endian and row-major, and its size must fit. One extent may be -1. With no
    shape it is 1-D, and [] is a scalar.
  - np.save records only the size of bfloat16 and of most 8-bit floats. Two bytes are read as
    bfloat16, and one byte needs --dtype, as in --dtype float8_e4m3fn. Load such a result with
    np.load("out.npy").view(ml_dtypes.bfloat16), or save it as safetensors.
  - checkpoint.pt:model.weight names a tensor inside dicts and lists. It needs PyTorch, which loads
    it with weights_only=True. No other pickle is loaded.

Numbers in text:
  Text may hold nan, inf, true, false and 1+2j. Indices are int64, x is float32 unless --dtype says
  otherwise, and updates take the type of x. One number is a list of one, or a scalar if the
  operator needs that. Commas separate numbers, and a list that seems to have thousands separators
  or decimal commas, such as 1,000, is refused. So is a number too large for its type. A number
  with digits that its type lacks is treated as follows; 0.1 and 1e20 are always read.
  - An integer, such as 16777217, is refused, and so is any such number in verify's --got.
  - A float rounds if --dtype or x names the type.
  - In the default float32, a float is refused if it is in a file, is whole, or would become 0.

Tables:
  Cells are separated by commas, semicolons, tabs, bars or spaces, in UTF-8, UTF-16, UTF-32 with a
  byte order mark, or Windows-1252. One row or one column is 1-D. Comments after #, empty rows and
  columns, titles, a header and pandas' row labels are passed over. Decimal commas and thousands
  separators are read in quoted cells or between other separators, if only one convention fits the
  whole table. An empty cell, a word such as N/A, a ragged row, an ambiguous "1,000", and a first
  row 0,1,2 above floats, which may be pandas' header, are refused with their line.

Pasted arrays:
  What NumPy, PyTorch, JAX and TensorFlow print may be given as it is, or in a text file. As x it
  keeps its type, so array([1., 2.]) is float64. A paste with ... in it is refused. A paste has only
  the digits that were printed, so give verify files.

The output file:
  It appears whole or not at all, and must not be an input. Its name gives its format.
  - .npy, a pipe or a device gets NumPy's format.
  - .npz and .safetensors get one array, named result. safetensors lacks complex128.
  - .bin and .raw get a raw dump, whose type and shape the summary gives.
  - .csv, .tsv and .txt get a table with no header, which --dtype reads back with the same bits. It
    cannot hold more than two axes, an empty array, or a NaN with a payload.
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
