"""Arrays named on the command line: a file, `file:key`, `file:dtype:shape`, or a typed list."""

import re
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

from strew._dtypes import by_value, in_native_order, index_by_value
from strew._formats import FormatError, numeric_dtype, read_file
from strew._types import DType, NumPyArray
from strew.cli._errors import CommandError, UsageError
from strew.cli._lists import parse_list

_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_FILE_NAME = r".*\.(np[yz]|safetensors|bin|raw)(?=:|$)|[^,]*/.*"


def parse_dtype(name: str) -> DType:
    """Return the dtype that `--dtype` names."""
    dtype = numeric_dtype(name)
    if dtype is None:
        raise UsageError(
            f"--dtype: {name!r} is no type of number; use a name such as float32, bfloat16 or int64"
        )
    return dtype


def _is_untyped(dtype: DType) -> bool:
    return dtype.type is np.void and dtype.names is None


def _exists(text: str) -> bool:
    try:
        return Path(text).exists()
    except OSError:
        return False


@dataclass(frozen=True)
class ArraySource:
    """The text of one option. `path` is None for a typed list."""

    option: str
    text: str
    path: Path | None = None
    key: str | None = None

    @classmethod
    def parse(cls, option: str, text: str) -> "ArraySource":
        """Tell a file from a list. What reads as a list is one, whatever files there are."""
        try:
            parse_list(text)
        except ValueError as error:
            # A key may itself hold a colon, and so may a path.
            for colon in [len(text), *(match.start() for match in re.finditer(":", text))]:
                if text[:colon] and _exists(text[:colon]):
                    return cls(option, text, Path(text[:colon]), text[colon + 1 :] or None)
            if file := re.match(_FILE_NAME, text, re.IGNORECASE):
                return cls(option, text, Path(file[0]))
            shown = text if len(text) < 60 else f"{text[:57]}..."
            raise CommandError(
                f"{option}: {shown!r} is neither a file nor a list of numbers: {error}"
            ) from None
        return cls(option, text)

    @property
    def is_one_number(self) -> bool:
        """Whether this was typed with no bracket or comma, and so could be meant as a scalar."""
        return self.path is None and not re.search(r"[\s,\[(]", self.text.strip())

    def values(self, dtype: DType | None = None) -> NumPyArray:
        """Read `x` or updates.

        `dtype` is the type of a list (float32 by default), and of a file that records only the
        size of its elements, as np.save does for the types of ml_dtypes. No file is converted.
        """
        if self.path is None:
            return by_value(self._list(), np.dtype("f4") if dtype is None else dtype, self.option)
        array = self._load(self.path)
        if not _is_untyped(array.dtype):
            return array
        if dtype is not None and dtype.type.__module__ == ml_dtypes.__name__:
            if dtype.itemsize == array.itemsize:
                return array.view(dtype)
        elif array.itemsize == _BFLOAT16.itemsize:
            return np.asarray(array.view(_BFLOAT16))
        raise CommandError(
            f"{self.option}: {self.path} does not record the type of its {array.itemsize}-byte "
            "elements; name one of that size with --dtype, such as bfloat16 or float8_e4m3fn"
        )

    def indices(self) -> NumPyArray:
        """Read indices. A list is int64."""
        if self.path is not None:
            return self._load(self.path)
        array = index_by_value(self._list(), self.option)
        if array.dtype.kind not in "iub":
            raise CommandError(f"{self.option} must hold integers, with no decimal point")
        return array

    def _list(self) -> list[object]:
        values = parse_list(self.text)
        try:
            np.shape(values)
        except ValueError:
            raise CommandError(f"{self.option}: its rows differ in length or depth") from None
        return values

    def _load(self, path: Path) -> NumPyArray:
        try:
            return in_native_order(read_file(path, self.key))
        except OSError as error:
            reason = error.strerror or str(error)
        except MemoryError as error:
            reason = f"it is damaged, or too large for memory ({error})"
        except FormatError as error:
            reason = str(error)
        raise CommandError(f"{self.option}: cannot read {path}: {reason}")


def read_x(source: ArraySource, dtype_name: str | None) -> NumPyArray:
    """Read `x`, which must have the type that `--dtype` names, if it names one."""
    dtype = None if dtype_name is None else parse_dtype(dtype_name)
    x = source.values(dtype)
    if dtype is not None and x.dtype != dtype:
        raise CommandError(
            f"--dtype is {dtype}, but {source.text} holds {x.dtype}, and files are not converted"
        )
    return x
