"""Judge the output of another kernel: identical, rounding, inconclusive or wrong.

The scatter is stated as for `strew run`, and files of any size are streamed.

  strew verify --x 10,11,12 --indices 1,5 --updates 99 --dialect jax --got 10,110,12
  strew verify --x x.npy --indices i.npy --updates u.npy --op add --got y.bin:float16:4096x512

The exit status is 0 for identical and rounding, 3 for wrong and 4 for inconclusive.

--got must have the shape and the type of the result. --json prints the fields of
strew.Verification. The Python function strew.verify defines the verdicts and the rules.
"""

import argparse
import sys

from rich.console import Console
from rich.progress import Progress

from strew.cli._commands.json_output import print_json
from strew.cli._errors import FAILED, UNDECIDED
from strew.cli._io.reader import ArraySource, ValueReader
from strew.cli._options.flags import advice_as_flags, as_flags
from strew.cli._options.scatter import ScatterOptions, add_scatter_arguments
from strew.porting._verification.verify import Verifier


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scatter_arguments(parser)
    add = parser.add_argument
    add("--got", required=True, metavar="ARRAY", help="the output to judge")
    add("--strict", action="store_true", help="exit with 3 unless the output is identical")
    add("--json", action="store_true", help="print the result as JSON")


def execute(arguments: argparse.Namespace) -> int:
    options = ScatterOptions(arguments)
    reader = ValueReader(options.x, arguments.dtype)
    output = reader.output(ArraySource.parse("--got", arguments.got))
    # Before rich 14.3, a disabled bar prints an empty line unless its console is quiet.
    console = Console(stderr=True, quiet=not sys.stderr.isatty())
    bar = Progress(console=console, transient=True, disable=console.quiet)
    with advice_as_flags(), bar:
        task = bar.add_task("verifying", total=None)
        call = options.call(reader, reader.x)
        verifier = Verifier(call, lambda done, total: bar.update(task, completed=done, total=total))
        found = verifier.judge(output)
    if arguments.json:
        print_json(found)
    else:
        print(as_flags(str(found)))
    if found.verdict == "wrong" or (arguments.strict and found.verdict != "identical"):
        return FAILED
    return UNDECIDED if found.verdict == "inconclusive" else 0
