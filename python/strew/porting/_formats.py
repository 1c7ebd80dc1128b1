"""Array files, mapped read-only: .npy, .npz, safetensors and raw dumps.

A file's content decides its format. The readers here only find where the elements lie and view
them there, since neither NumPy nor the safetensors package maps a member of an archive.
"""

import io
import math
import mmap
import re
import struct
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Literal, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

from strew._types import DType, NumPyArray, Shape

Format: TypeAlias = Literal["npy", "npz", "safetensors", "raw", "torch", "pickle", "other"]

_RAW_SYNTAX = "FILE:DTYPE:SHAPE, as in x.bin:float16:4x5"
# NumPy refuses a .npy header of over 10,000 bytes.
_NPY_HEADER_LIMIT = 1 << 14
_SAFETENSORS_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


class FormatError(Exception):
    """A file cannot be read. The message reads "it is empty"; the caller adds the file's name."""


class UnknownFormatError(FormatError):
    """A file is in none of the binary formats, and so may be text."""


class OpenFile(NamedTuple):
    """A file and its bytes, which are mapped unless they came through a pipe."""

    path: Path
    stream: io.BufferedIOBase
    content: NumPyArray

    @property
    def is_mapped(self) -> bool:
        """Whether `path` can be opened and read again."""
        return not isinstance(self.stream, io.BytesIO)


def is_from_ml_dtypes(dtype: DType) -> bool:
    """Return whether this is a type that NumPy itself lacks, such as bfloat16."""
    return dtype.type.__module__ == ml_dtypes.__name__


def for_npy(array: NumPyArray) -> NumPyArray:
    """Return what to give `np.save`, whose format has only sizes for the types of ml_dtypes."""
    return array.view(f"V{array.itemsize}") if is_from_ml_dtypes(array.dtype) else array


def numeric_dtype(name: str) -> DType | None:
    """Return the numeric dtype of this name in NumPy or ml_dtypes, if there is one."""
    try:
        dtype = np.dtype(getattr(ml_dtypes, name, name))
    except (TypeError, ValueError, SyntaxError):
        return None
    if dtype.kind not in "biufc" and not is_from_ml_dtypes(dtype):
        return None
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def _damaged(reason: object) -> FormatError:
    return FormatError(f"it is cut short or damaged ({reason})")


def _view(
    content: NumPyArray, dtype: DType, shape: Shape, order: Literal["C", "F"] = "C"
) -> NumPyArray:
    """Return a view of the array at the start of `content`."""
    needed = math.prod(shape) * dtype.itemsize
    if needed > content.size:
        raise _damaged(
            f"{dtype} {list(shape)} takes {needed:,} bytes, and {content.size:,} are there"
        )
    try:
        return np.ndarray(shape, dtype, content[:needed], order=order)
    except (TypeError, ValueError) as error:
        raise _damaged(error) from None


def choose_key(keys: Sequence[str], key: str | None) -> str:
    """Return `key` if it is among a file's keys, or the only key if none is given."""
    if key is None and len(keys) == 1:
        return keys[0]
    if key is None or key not in keys:
        problem = "it needs a key, as in FILE:KEY" if key is None else f"it has no {key!r}"
        more = f" and {len(keys) - 20:,} more" if len(keys) > 20 else ""
        raise FormatError(f"{problem}; its keys are {', '.join(keys[:20])}{more}")
    return key


def _read_npy(content: NumPyArray) -> NumPyArray:
    start = content[:_NPY_HEADER_LIMIT].tobytes()
    # np.save gives float8_e5m2 a type code that NumPy cannot read back.
    is_e5m2 = b"'<f1'" in start[:64]
    header = io.BytesIO(start.replace(b"'<f1'", b"'|V1'", 1) if is_e5m2 else start)
    try:
        major, _ = np.lib.format.read_magic(header)
        if major not in (1, 2, 3):
            raise FormatError(f"it is in version {major} of the .npy format, which is unknown")
        # Version 3 differs from 2 only in how the names of a record's fields are encoded.
        formats = np.lib.format
        read = formats.read_array_header_1_0 if major == 1 else formats.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # about headers that Python 2 wrote
            shape, by_column, dtype = read(header)
    except (ValueError, SyntaxError, TokenError, TypeError, OverflowError) as error:
        raise _damaged(error) from None
    if dtype.hasobject:
        raise FormatError("it holds pickled objects, which are unsafe to load")
    if min(shape, default=0) < 0:
        raise _damaged(f"its shape is {list(shape)}")
    dtype = np.dtype(ml_dtypes.float8_e5m2) if is_e5m2 else dtype
    return _view(content[header.tell() :], dtype, shape, "F" if by_column else "C")


def _read_npz(file: io.BufferedIOBase, content: NumPyArray, key: str | None) -> NumPyArray:
    try:
        with zipfile.ZipFile(file) as archive:
            keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
            if "xl/workbook.xml" in archive.namelist() or "content.xml" in archive.namelist():
                raise FormatError("it is a spreadsheet's own file; save the sheet as CSV")
            if not keys:
                raise FormatError("it is a zip file that holds no NumPy arrays")
            entry = archive.getinfo(f"{choose_key(keys, key)}.npy")
            with archive.open(entry) as member:
                if entry.compress_type != zipfile.ZIP_STORED:
                    return _read_npy(np.frombuffer(member.read(), np.uint8))
                while member.read(1 << 20):  # Reading to the end tests the checksum.
                    pass
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise _damaged(error) from None
    # A member's own header is 30 bytes, ending in the lengths of the two fields that follow it.
    lengths = struct.unpack_from("<HH", content.data, entry.header_offset + 26)
    return _read_npy(content[entry.header_offset + 30 + sum(lengths) :][: entry.file_size])


def _list_tensors(file: OpenFile) -> dict[str, tuple[str, Shape]]:
    """Return each tensor's type code and shape, in the order of their data."""
    import safetensors  # noqa: PLC0415 - case folders have no use for it

    with ExitStack() as stack:
        path = file.path
        if not file.is_mapped:  # The package opens files by name.
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "piped"
            file.content.tofile(path)
        try:
            archive = stack.enter_context(safetensors.safe_open(path, "numpy"))
        except safetensors.SafetensorError as error:
            raise _damaged(error) from None
        slices = {name: archive.get_slice(name) for name in archive.offset_keys()}
        return {name: (each.get_dtype(), tuple(each.get_shape())) for name, each in slices.items()}


def _tensor_bytes(code: str, shape: Shape) -> int:
    bits = re.search(r"\d+", code)  # as in F32, BF16 and F6_E2M3, but not BOOL
    return math.prod(shape) * (int(bits[0]) if bits else 8) // 8


def _read_safetensors(file: OpenFile, key: str | None) -> NumPyArray:
    tensors = _list_tensors(file)
    if not tensors:
        raise FormatError("it is a safetensors file that holds no tensors")
    names = list(tensors)
    name = choose_key(names, key)
    code, shape = tensors[name]
    dtype = numeric_dtype(_SAFETENSORS_DTYPES.get(code, ""))
    if dtype is None:
        raise FormatError(f"its type {code} is none of {', '.join(_SAFETENSORS_DTYPES)}")
    # `get_tensor` would copy the data, and gives NumPy no 8-bit floats. The package has checked
    # that the tensors follow one another without a gap, up to the end of the file.
    from_end = sum(_tensor_bytes(*tensors[each]) for each in names[names.index(name) :])
    return _view(file.content[file.content.size - from_end :], dtype, shape)


def _raw_layout(key: str) -> tuple[DType, Shape]:
    name, _, extents = key.partition(":")
    dtype = numeric_dtype(name)
    # A short name is a trap: `float` is 64 bits to NumPy and 32 to a C compiler.
    if dtype is None or dtype.name != name:
        raise FormatError(
            f"{name!r} is not the full name of a type, such as float32 or bfloat16; "
            f"a raw dump is {_RAW_SYNTAX}"
        )
    if extents in ("[]", "()"):
        return dtype, ()
    words = re.split(r"\s*[x,\N{MULTIPLICATION SIGN}]\s*", extents.strip("[](), ").lower() or "-1")
    if not all(re.fullmatch(r"[0-9]+|-1", word) for word in words) or words.count("-1") > 1:
        raise FormatError(f"{extents!r} is not a shape, such as 4x5 or -1x5")
    return dtype, tuple(map(int, words))


def _read_raw(content: NumPyArray, key: str) -> NumPyArray:
    dtype, given = _raw_layout(key)
    unit = abs(math.prod(given)) * dtype.itemsize
    shape = tuple(content.size // max(unit, 1) if extent < 0 else extent for extent in given)
    if math.prod(shape) * dtype.itemsize != content.size:
        raise FormatError(
            f"it has {content.size:,} bytes, but {dtype} {list(given)} takes "
            f"{'a multiple of ' if -1 in given else ''}{unit:,}"
        )
    return _view(content, dtype, shape)


def _is_exactly_raw(content: NumPyArray, key: str | None) -> bool:
    """Return whether the key's type and shape account for every byte of the file."""
    try:
        dtype, shape = _raw_layout(key or "")
    except FormatError:
        return False
    return math.prod(shape) * dtype.itemsize == content.size


def format_of(file: OpenFile, key: str | None) -> Format:
    """Return the format that a file's first bytes indicate.

    A key that fits every byte means "raw", since a dump may begin with any magic number.
    """
    if _is_exactly_raw(file.content, key):
        return "raw"
    start = file.content[:512].tobytes()
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return "npy"
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        first_member = start[30:][: int.from_bytes(start[26:28], "little")]
        return "torch" if first_member.endswith(b"/data.pkl") else "npz"
    if re.match(rb'....\0\0\0\0\{\s*["}]', start, re.DOTALL):
        return "safetensors"
    if re.match(rb"\x80[\2-\5]", start) and (key is None or file.content[-1] == ord(".")):
        return "pickle"
    return "other" if key is None else "raw"


def read_array(file: OpenFile, key: str | None) -> NumPyArray:
    """Return a read-only array. `key` names an archive's member, or is a dump's `DTYPE:SHAPE`."""
    match format_of(file, key):
        case "npy":
            if key is not None:
                raise FormatError(f"it is a .npy file, so it has no key {key!r}")
            return _read_npy(file.content)
        case "npz":
            return _read_npz(file.stream, file.content, key)
        case "safetensors":
            return _read_safetensors(file, key)
        case "raw":
            return _read_raw(file.content, key or "")
        case "torch" | "pickle":
            raise FormatError(
                "it is a pickle, which is unsafe to load; "
                "save the array with numpy.save or as safetensors"
            )
    if not file.content.size:
        raise FormatError("it is empty")
    if file.content[:64].tobytes().startswith(b"version https://git-lfs"):
        raise FormatError("it is a Git LFS pointer; fetch the file with `git lfs pull`")
    raise UnknownFormatError(f"its format is unknown; name a raw dump as {_RAW_SYNTAX}")


@contextmanager
def open_file(path: Path) -> Iterator[OpenFile]:
    """Open a file. Arrays that are read from it outlive the `with` block."""
    with path.open("rb") as stream:
        try:
            mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # a pipe, or an empty file
            whole = b"" if path.is_char_device() else stream.read()  # A device may never end.
            file = OpenFile(path, io.BytesIO(whole), np.frombuffer(whole, np.uint8))
        else:
            file = OpenFile(path, stream, np.frombuffer(mapped, np.uint8))
        yield file
