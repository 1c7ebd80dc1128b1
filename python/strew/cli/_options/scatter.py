"""The options that state one scatter, which `run` and `verify` share."""

import argparse
from contextlib import suppress
from itertools import product
from typing import get_args

import numpy as np

from strew import _core, _types
from strew._table import canonical_op
from strew._types import ArrayLike, DType, NumPyArray
from strew.cli._errors import UsageError
from strew.cli._io.reader import ArraySource, ValueReader
from strew.cli._options.flags import loose_options
from strew.cli._options.parameters import bind, usage
from strew.porting._calls import Call, op_of
from strew.porting._operators import FORMS, Operator, find_operator, native_operator

_PASSED_ON = ("axis", "negative", "bounds", "accumulator", "nan")
# The type of the updates beside an option that quantises them.
_REALS: dict[str, DType] = {"scale": np.dtype(np.float32), "quant_scales": np.dtype(np.float16)}


def add_scatter_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options that `ScatterOptions` reads."""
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
    add(
        "--op",
        type=canonical_op,
        choices=get_args(_types.OpName),
        help="how an update combines with its element",
    )
    add("--dialect", metavar="NAME", help="follow another system, as in onnx.scatter_nd or jax")
    add("--dtype", help="the type of text (default: that of an x file, else float32)")

    add = parser.add_argument_group("strew's own rules").add_argument
    add("--form", choices=FORMS, help="how the indices address x (default: slices)")
    add("--axis", metavar="N", help="the axis that they address")
    add("--negative", choices=get_args(_types.Negative), help="what a negative index means")
    add("--bounds", choices=get_args(_types.Bounds), help="what happens out of range")
    add("--accumulator", metavar="TYPE", help="auto, element, exact, or the next wider type")
    add("--nan", choices=get_args(_types.Nan), help="whether a NaN update takes part")
    add("--no-include-self", action="store_true", help="an element's first update replaces it")
    parser.set_defaults(rest=[])


def _operator(arguments: argparse.Namespace) -> Operator:
    if arguments.dialect is not None:
        if arguments.form:
            raise UsageError("--form cannot go with --dialect, whose operator has its own")
        try:
            return find_operator(arguments.dialect, arguments.op)
        except ValueError as error:
            raise UsageError(f"--dialect: {error}") from None
    if not arguments.op and arguments.form not in ("cache", "paged"):
        raise UsageError(
            f"choose --op OP or --dialect NAME; see `strew {arguments.command} --help`"
        )
    return native_operator(arguments.form or "slices")


class ScatterOptions:
    """The operator and the array sources that the options name. `call` reads the files."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self.operator = _operator(arguments)
        given = {
            name: text for name in _PASSED_ON if (text := getattr(arguments, name)) is not None
        }
        words = [*arguments.rest, *(["--no-include-self"] if arguments.no_include_self else [])]
        self._texts = given | loose_options(words)
        if arguments.op and "op" in self.operator.options:
            self._texts["op"] = arguments.op
        self.x = ArraySource.parse("--x", arguments.x)
        self.indices = [ArraySource.parse("--indices", text) for text in arguments.indices]
        self.updates = ArraySource.parse("--updates", arguments.updates)

    def call(self, reader: ValueReader, x: NumPyArray) -> Call:
        """Read the indices and the updates, and return the operator's call on this `x`."""
        indices = [source.indices() for source in self.indices]
        real = next((dtype for name, dtype in _REALS.items() if name in self._texts), None)
        updates = reader.updates(self.updates) if real is None else reader.reals(self.updates, real)
        if "alpha" in self._texts and "alpha" in self.operator.options:
            # The operator would round this factor to the type of x.
            reader.updates(ArraySource.parse("--alpha", self._texts["alpha"]))
        # One number is a list of one, unless the operator wants a scalar there.
        index_readings: list[list[ArrayLike]] = [indices]
        if len(indices) == 1 and self.indices[0].is_one_number:
            index_readings.append([indices[0].reshape(())])
        is_empty_list = self.indices[0].path is None and indices[0].shape == (0,)
        if is_empty_list and self._arguments.form == "nd":
            # As an array, this would be one tuple of length 0, which addresses the whole of x.
            index_readings = [[[], *indices[1:]]]
        update_readings = [updates, *([updates.reshape(())] if self.updates.is_one_number else [])]
        calls = [
            bind(self.operator, x, index, values, self._texts)
            for index, values in product(index_readings, update_readings)
        ]
        for call in calls:
            with suppress(ValueError):
                if call.observe(self._check_options):
                    return call
        # No reading reached a scatter: the call is empty, or will raise its own error.
        return calls[0]

    def _check_options(self, pending: _core.PendingCall) -> bool:
        """Refuse options that the call would not honour."""
        operator, op = self.operator, self._arguments.op
        if not pending.is_scatter:
            return True
        if len(self.indices) > 1 and pending.form != "key":
            raise UsageError(f"{operator.name} takes --indices only once")
        done = op_of(pending)  # Raises ValueError if the shapes do not fit.
        # On bool, add is carried out as max, and mul as min.
        same = {"add": "max", "mul": "min"} if pending.element_type == "bool" else {}
        if op and "op" not in operator.options and done not in (op, same.get(op)):
            raise UsageError(
                f"--op is {op}, but {operator.name} would do {done}; "
                f"it takes {usage(operator) or 'no options'}"
            )
        return True
