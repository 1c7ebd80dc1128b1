"""Arrays named on the command line: `file.npy`, `file.npz:key`, or a typed list."""

import io
import re
import warnings
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO

import ml_dtypes
import numpy as np

from strew._dtypes import by_value, in_native_order, index_by_value
from strew._types import DType, NumPyArray
from strew.cli._errors import CommandError, UsageError
from strew.cli._lists import parse_list

_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def parse_dtype(name: str) -> DType:
    """Return the numeric dtype of this name in NumPy or ml_dtypes."""
    try:
        dtype = np.dtype(getattr(ml_dtypes, name, name))
        if dtype.kind in "biufc" or dtype.type.__module__ == ml_dtypes.__name__:
            return dtype.newbyteorder("=") if not dtype.isnative else dtype
    except (TypeError, ValueError, SyntaxError):
        pass
    raise UsageError(
        f"--dtype: {name!r} is no type of number; use a name such as float32, bfloat16 or int64"
    )


def _is_untyped(dtype: DType) -> bool:
    return dtype.type is np.void and dtype.names is None


def _read_npy(file: IO[bytes]) -> NumPyArray:
    start = file.read(64)
    file.seek(0)
    if not start.startswith(np.lib.format.MAGIC_PREFIX):
        found = "empty" if not start else "a pickle" if start[0] == 0x80 else "something else"
        raise CommandError(f"it is not a .npy or .npz file, but {found}; save it with numpy.save")
    # np.save gives float8_e5m2 a type code that NumPy cannot read back.
    if b"'<f1'" in start:
        patched = io.BytesIO(file.read().replace(b"'<f1'", b"'|V1'", 1))
        return np.asarray(_read_npy(patched).view(ml_dtypes.float8_e5m2))
    try:
        with warnings.catch_warnings(action="ignore"):  # about headers that Python 2 wrote
            return np.asarray(np.lib.format.read_array(file, allow_pickle=False))
    except (ValueError, SyntaxError, TokenError, TypeError, OverflowError) as error:
        if "allow_pickle" in str(error):
            raise CommandError("it holds pickled objects, which are unsafe to load") from None
        raise CommandError(f"it is cut short or damaged ({error})") from None


def _read_npz(file: IO[bytes], key: str | None) -> NumPyArray:
    try:
        with zipfile.ZipFile(file) as archive:
            keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
            if not keys:
                raise CommandError("it is a zip file that holds no NumPy arrays")
            if key is None and len(keys) == 1:
                [key] = keys
            if key not in keys:
                problem = "it needs a key, as in FILE:KEY" if key is None else f"it has no {key!r}"
                raise CommandError(f"{problem}; its keys are {', '.join(keys)}")
            with archive.open(f"{key}.npy") as member:
                return _read_npy(member)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise CommandError(f"it is cut short or damaged ({error})") from None


def _read_file(path: Path, key: str | None) -> NumPyArray:
    with path.open("rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(opened.read())
        is_archive = file.read(2) == b"PK"
        file.seek(0)
        if is_archive:
            return _read_npz(file, key)
        array = _read_npy(file)
    if key is not None:
        raise CommandError(f"it is not a .npz file, so it has no key {key!r}")
    return array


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
            if file := re.match(r".*\.np[yz](?=:|$)|.*/.*", text, re.IGNORECASE):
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
            return in_native_order(_read_file(path, self.key))
        except OSError as error:
            reason = error.strerror or str(error)
        except MemoryError as error:
            reason = f"it is damaged, or too large for memory ({error})"
        except CommandError as error:
            reason = str(error)
        raise CommandError(f"{self.option}: cannot read {path}: {reason}")
