"""Arrays named on the command line: a file, `file:key`, `file:dtype:shape`, or typed text."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import ml_dtypes
import numpy as np

from strew._dtypes import in_native_order
from strew._types import DType, NumPyArray
from strew.cli._errors import CommandError, UsageError
from strew.cli._io.torch_files import read_tensor
from strew.cli._text.decoding import decode
from strew.cli._text.numbers import Numbers, Rounding
from strew.cli._text.pasted import looks_like_array, parse_array
from strew.cli._text.tables import parse_table
from strew.porting._formats import (
    FormatError,
    OpenFile,
    UnknownFormatError,
    format_of,
    is_from_ml_dtypes,
    numeric_dtype,
    open_file,
    read_array,
)

_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_DEFAULT_DTYPE = np.dtype(np.float32)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_FILE_NAME = r".*\.(np[yz]|safetensors|bin|raw|[ct]sv|txt|pth?)(?=:|$)|[^,]*/.*"


def parse_dtype(name: str) -> DType:
    """Return the dtype that `--dtype` names."""
    dtype = numeric_dtype(name)
    if dtype is None:
        raise UsageError(
            f"--dtype: {name!r} is no type of number; use a name such as float32, bfloat16 or int64"
        )
    return dtype


def _read_text(file: OpenFile, key: str | None) -> Numbers | None:
    """Return the numbers of a text file, or None if it is no text."""
    decoded = decode(file.content.data)
    if decoded is None or "\0" in decoded[0]:
        return None
    text, _ = decoded
    return parse_array(text) if key is None and looks_like_array(text) else parse_table(text, key)


def _read_file(file: OpenFile, key: str | None) -> NumPyArray | Numbers:
    found = format_of(file, key)
    if found == "torch":
        return read_tensor(file, key)
    # A table's key names a column, so `x.csv:float64` must not be read as a raw dump.
    is_dump = numeric_dtype((key or "").partition(":")[0]) is not None
    may_be_table = found == "raw" and (not is_dump or file.path.suffix.lower() in _TABLE_SUFFIXES)
    if may_be_table and (numbers := _read_text(file, key)):
        return numbers
    try:
        return in_native_order(read_array(file, key))
    except UnknownFormatError:
        if numbers := _read_text(file, None):
            return numbers
        raise


@dataclass(frozen=True)
class ArraySource:
    """The text of one array option. It holds either the numbers that were `typed`, or a `path`.

    `--x 1,2` has `typed`. `--x graph.npz:target` has the `path` graph.npz and the `key` "target".
    """

    option: str
    text: str
    typed: Numbers | None = None
    path: Path | None = None
    key: str | None = None

    @classmethod
    def parse(cls, option: str, text: str) -> "ArraySource":
        """Tell a file from a list. Text that parses as a list is one, even if a file matches."""
        try:
            return cls(option, text, parse_array(text))
        except ValueError as error:
            # A key may itself hold a colon, and so may a path. That of a drive ends neither.
            colons = re.compile(":").finditer(text, len(os.path.splitdrive(text)[0]))
            for colon in [len(text), *(match.start() for match in colons)]:
                # Path.exists would raise for a long list, which is too long a name for a file.
                if os.path.exists(text[:colon]):  # noqa: PTH110
                    return cls(option, text, None, Path(text[:colon]), text[colon + 1 :] or None)
            if file := re.match(_FILE_NAME, text, re.IGNORECASE):
                return cls(option, text, None, Path(file[0]))
            shown = text if len(text) < 60 else f"{text[:57]}..."
            raise CommandError(
                f"{option}: {shown!r} is neither a file nor a list of numbers: {error}"
            ) from None

    @property
    def is_one_number(self) -> bool:
        """Whether this was typed with no bracket or comma, and so could be meant as a scalar."""
        return self.path is None and not re.search(r"[\s,\[(]", self.text.strip())

    def read(self) -> NumPyArray | Numbers:
        """Return the array of a binary file, or the numbers of any text."""
        if self.typed is not None:
            return self.typed
        try:
            with open_file(self.path or Path()) as file:
                return _read_file(file, self.key)
        except OSError as error:
            reason = error.strerror or str(error)
        except MemoryError as error:
            reason = f"it is damaged, or too large for memory ({error})"
        except (FormatError, ValueError) as error:
            reason = str(error)
        raise CommandError(f"{self.option}: cannot read {self.path}: {reason}")

    def indices(self) -> NumPyArray:
        """Read indices. Text is int64, unless it names its own type."""
        found = self.read()
        if not isinstance(found, Numbers):
            return found
        if found.stated_dtype is not None:
            return found.to_array(found.stated_dtype, self.option)
        # np.savetxt writes integers as floats, but no person does, and `1.000` may mean 1000.
        if self.typed and found.usual_dtype is None and re.search(r"\.(?!\d*e)", self.text):
            raise CommandError(f"{self.option} must hold integers, with no decimal point")
        return found.to_indices(self.option)


def _with_type(array: NumPyArray, dtype: DType | None, source: ArraySource) -> NumPyArray:
    """Give `dtype` to a file that records only the size of its elements, as np.save may."""
    if array.dtype.type is not np.void or array.dtype.names is not None:
        return array
    if dtype is not None and is_from_ml_dtypes(dtype):
        if dtype.itemsize == array.itemsize:
            return array.view(dtype)
    elif array.itemsize == _BFLOAT16.itemsize:
        return np.asarray(array.view(_BFLOAT16))
    raise CommandError(
        f"{source.option}: {source.path} does not record the type of its {array.itemsize}-byte "
        "elements; name one of that size with --dtype, such as bfloat16 or float8_e4m3fn"
    )


class ValueReader:
    """Reads `x`, and then the other values of a scatter. Text takes the type of `x`."""

    def __init__(self, source: ArraySource, dtype_name: str | None) -> None:
        named = None if dtype_name is None else parse_dtype(dtype_name)
        found = source.read()
        self._is_default = False
        if isinstance(found, Numbers):
            known = [t for t in (found.stated_dtype, named, found.usual_dtype) if t is not None]
            self._is_default = not known
            dtype = known[0] if known else _DEFAULT_DTYPE
            self.x = found.to_array(dtype, source.option, self._rounding(source))
        else:
            self.x = _with_type(found, named, source)
        if named is not None and self.x.dtype != named:
            raise CommandError(
                f"--dtype is {named}, but {source.path or source.option} holds {self.x.dtype}, "
                "and an array that has a type is not converted"
            )

    def updates(self, source: ArraySource) -> NumPyArray:
        """Read updates. A binary file keeps its type, for the operator to judge."""
        found = source.read()
        if not isinstance(found, Numbers):
            return _with_type(found, self.x.dtype, source)
        if found.stated_dtype is not None:
            # The digits stand for values of that type: 0.1 in float32 is 0.10000000149...
            stated = found.to_array(found.stated_dtype, source.option)
            found = replace(found, values=stated.ravel().tolist())
        return found.to_array(self.x.dtype, source.option, self._rounding(source))

    @staticmethod
    def reals(source: ArraySource, dtype: DType) -> NumPyArray:
        """Read the updates of a quantised cache. Text rounds to `dtype`, unless it names a type."""
        found = source.read()
        if not isinstance(found, Numbers):
            return _with_type(found, None, source)
        stated = dtype if found.stated_dtype is None else found.stated_dtype
        return found.to_array(stated, source.option, "floats")

    def output(self, source: ArraySource) -> NumPyArray:
        """Read another kernel's result. Rounding it would hide the very errors that are sought."""
        found = source.read()
        if not isinstance(found, Numbers):
            return _with_type(found, self.x.dtype, source)
        if found.stated_dtype is not None:
            return found.to_array(found.stated_dtype, source.option)
        output = found.to_array(self.x.dtype, source.option, "none")
        # A table cannot tell a row from a column.
        is_table = found.is_table and output.squeeze().shape == self.x.squeeze().shape
        return output.reshape(self.x.shape) if is_table else output

    def _rounding(self, source: ArraySource) -> Rounding:
        """Let floats round to a type that was chosen. In the default type, only typed ones may."""
        return "floats" if not self._is_default else "fractions" if source.typed else "none"
