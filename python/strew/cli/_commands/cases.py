"""Hold a kernel to a dialect's operator on seeded cases.

  strew cases ascend.tensor_scatter_sub                          what the cases cover
  strew cases ascend.tensor_scatter_sub --kernel my_module:run   check a Python function
  strew cases ascend.tensor_scatter_sub --write cases            write them as files
  strew cases --judge cases                                      judge the outputs that came back

Any other parameter of the operator is an option too, and is held fixed, as in --reduction add. The
exit status is 3 if a case is wrong.

The operator may also be scatter, scatter_nd, scatter_elements, scatter_windows, update_cache or
update_paged_cache. An inconclusive case leaves the status 0, since other cases would show a lost
update. --json prints the fields of strew.testing.Report. The Python functions
strew.testing.check_kernel and write_cases describe the kinds of case and the folder.
"""

import argparse
import importlib
import os
import runpy
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from strew import testing
from strew.cli._commands.json_output import print_json
from strew.cli._errors import FAILED, CommandError, UsageError
from strew.cli._options.flags import flag, loose_options
from strew.cli._options.parameters import read_options
from strew.porting._conformance.suite import DEFAULT_COUNT
from strew.porting._operators import operator_named
from strew.porting._text_table import format_table

_SELECTION = ("count", "seed", "dtypes", "index_dtypes", "skip")


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", nargs="?", help="one that `strew info --dialects` lists")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--kernel", metavar="MODULE:NAME", help="check this function; MODULE may be a .py file")
    add("--write", metavar="FOLDER", help="write the cases to a new folder")
    add("--judge", metavar="FOLDER", help="judge the outputs for the cases in this folder")
    add = parser.add_argument
    add("--count", type=int, metavar="N", help=f"the number of cases (default: {DEFAULT_COUNT})")
    add("--seed", type=int, metavar="N", help="chooses them (default: 0)")
    add("--dtypes", type=_names, metavar="A,B", help="the element types (default: all)")
    add("--index-dtypes", type=_names, metavar="A,B", help="the index types (default: all)")
    add("--skip", type=_names, metavar="A,B", help="kinds of case to leave out")
    add("--encoding", choices=("bin", "npy"), help="with --write: raw dumps (the default) or .npy")
    add("--outputs", metavar="FOLDER", help="with --judge: where they are, if not with the cases")
    add("--smaller-cases", metavar="FOLDER", help="with --judge: write the failures, cut down")
    add("--strict", action="store_true", help="exit with 3 unless every case is identical")
    add("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(rest=[])


def _load_kernel(text: str) -> Callable[..., Any]:
    module, _, name = text.rpartition(":")
    if not module or not name:
        raise UsageError(f"--kernel is {text!r}, but must be MODULE:NAME or FILE.py:NAME")
    is_file = module.endswith(".py")
    # As `python FILE` and `python -m MODULE` do.
    sys.path.insert(0, os.path.dirname(os.path.abspath(module if is_file else "_")))  # noqa: PTH100, PTH120
    try:
        names = runpy.run_path(module) if is_file else vars(importlib.import_module(module))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - somebody else's code
        raise CommandError(
            f"--kernel: cannot load {module}: {type(error).__name__}: {error}"
        ) from None
    kernel: Callable[..., Any] | None = names.get(name)
    if not callable(kernel):
        raise CommandError(f"--kernel: {module} has no function {name}")
    return kernel


def _describe(cases: list[testing.Case], arguments: argparse.Namespace) -> None:
    kinds = Counter(case.kind for case in cases)
    pairs = Counter(f"{case.x.dtype} {case.index_arrays[0].dtype}" for case in cases)
    if arguments.json:
        print_json({"count": len(cases), "kinds": kinds, "type_pairs": pairs})
        return
    coverage = f"{len(kinds)} kinds, {len(pairs)} pairs of element and index type"
    if arguments.write:
        print(f"wrote {len(cases)} cases to {arguments.write}: {coverage}")
    else:
        rows = ((kind, str(count)) for kind, count in kinds.items())
        print(f"{len(cases)} cases: {coverage}\n")
        print(format_table(("kind", "cases"), rows, sys.stdout.isatty()))


def _selection(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords that choose the cases, and refuse options that do not go together."""
    for option, mode in (("encoding", "write"), ("outputs", "judge"), ("smaller_cases", "judge")):
        if getattr(arguments, option) is not None and getattr(arguments, mode) is None:
            raise UsageError(f"{flag(option)} goes with --{mode}")
    chosen = {name: value for name in _SELECTION if (value := getattr(arguments, name)) is not None}
    if arguments.judge is not None:
        if chosen or arguments.operator or arguments.rest:
            raise UsageError("--judge takes the operator and the cases from its folder")
        return {}
    if arguments.operator is None:
        raise UsageError("name an operator, or --judge FOLDER; see `strew cases --help`")
    try:
        operator = operator_named(arguments.operator)
    except ValueError as error:
        raise UsageError(error) from None
    return chosen | read_options(operator, loose_options(arguments.rest))


def execute(arguments: argparse.Namespace) -> int:
    chosen, operator = _selection(arguments), arguments.operator
    if arguments.judge is not None:
        report = testing.judge_cases(
            arguments.judge, arguments.outputs, smaller_cases=arguments.smaller_cases
        )
    elif arguments.kernel is not None:
        with redirect_stdout(sys.stderr):  # What the kernel prints is no part of the report.
            report = testing.check_kernel(_load_kernel(arguments.kernel), operator, **chosen)
    elif arguments.write is not None:
        chosen["encoding"] = arguments.encoding or "bin"
        _describe(testing.write_cases(arguments.write, operator, **chosen), arguments)
        return 0
    else:
        _describe(testing.cases(operator, **chosen), arguments)
        return 0
    (print_json if arguments.json else print)(report)
    has_passed = report.verdict == "identical" if arguments.strict else report.passed
    return 0 if has_passed else FAILED
