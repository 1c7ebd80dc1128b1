"""Array files, mapped read-only: .npy, .npz, safetensors and raw dumps.

A file's content decides its format. Each format only says where its elements lie, since neither
NumPy nor the safetensors package maps an archive's member.
"""

import io
import json
import math
import mmap
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Literal

import ml_dtypes
import numpy as np

from strew._types import DType, NumPyArray, Shape

_RAW_SPELLING = "FILE:DTYPE:SHAPE, as in x.bin:float16:4x5"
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
    """A file cannot be read. The message calls it "it", for the caller to name."""


def numeric_dtype(name: str) -> DType | None:
    """Return the numeric dtype of this name in NumPy or ml_dtypes, if there is one."""
    try:
        dtype = np.dtype(getattr(ml_dtypes, name, name))
    except (TypeError, ValueError, SyntaxError):
        return None
    is_numeric = dtype.kind in "biufc" or dtype.type.__module__ == ml_dtypes.__name__
    return None if not is_numeric else dtype if dtype.isnative else dtype.newbyteorder("=")


def _damaged(reason: object) -> FormatError:
    return FormatError(f"it is cut short or damaged ({reason})")


def _view(
    content: NumPyArray, dtype: DType, shape: Shape, order: Literal["C", "F"] = "C"
) -> NumPyArray:
    """Return the array at the start of these bytes."""
    needed = math.prod(shape) * dtype.itemsize
    if needed > content.size:
        raise _damaged(
            f"{dtype} {list(shape)} takes {needed:,} bytes, and {content.size:,} are there"
        )
    try:
        return np.ndarray(shape, dtype, content[:needed], order=order)
    except (TypeError, ValueError) as error:
        raise _damaged(error) from None


def _choose(keys: Sequence[str], key: str | None) -> str:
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
            if not keys and any(name.endswith(".pkl") for name in archive.namelist()):
                raise _pickled("a pickle from torch.save")
            if not keys:
                raise FormatError("it is a zip file that holds no NumPy arrays")
            entry = archive.getinfo(f"{_choose(keys, key)}.npy")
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


def _read_safetensors(content: NumPyArray, key: str | None) -> NumPyArray:
    end_of_header = 8 + int.from_bytes(content[:8].tobytes(), "little")
    if end_of_header > content.size:
        raise _damaged(f"its header takes {end_of_header:,} bytes, and {content.size:,} are there")
    data = content[end_of_header:]
    try:
        entries = json.loads(content[8:end_of_header].tobytes())
        entries.pop("__metadata__", None)
        if not entries:
            raise FormatError("it is a safetensors file that holds no tensors")
        needed = max(entry["data_offsets"][1] for entry in entries.values())
        entry = entries[_choose(list(entries), key)]
        code, shape, (start, stop) = str(entry["dtype"]), entry["shape"], entry["data_offsets"]
        if any(type(number) is not int or number < 0 for number in (*shape, start, stop)):
            raise ValueError("a size is not a natural number")
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise _damaged(f"in its header: {error}") from None
    if needed > data.size:
        raise _damaged(f"its tensors take {needed:,} bytes, and {data.size:,} are there")
    dtype = numeric_dtype(_SAFETENSORS_DTYPES.get(code, ""))
    if dtype is None:
        raise FormatError(f"its type {code} is none of {', '.join(_SAFETENSORS_DTYPES)}")
    if stop - start != math.prod(shape) * dtype.itemsize:
        raise _damaged(f"its header gives {stop - start:,} bytes to {dtype} {shape}")
    return _view(data[start:stop], dtype, tuple(shape))


def _raw_layout(key: str) -> tuple[DType, Shape]:
    name, _, extents = key.partition(":")
    dtype = numeric_dtype(name)
    # A short name is a trap: `float` is 64 bits to NumPy and 32 to a C compiler.
    if dtype is None or dtype.name != name:
        raise FormatError(
            f"{name!r} is not the full name of a type, such as float32 or bfloat16; "
            f"a raw dump is {_RAW_SPELLING}"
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
    """Return whether the key accounts for every byte, whatever a dump's first values spell."""
    try:
        dtype, shape = _raw_layout(key or "")
    except FormatError:
        return False
    return math.prod(shape) * dtype.itemsize == content.size


def _pickled(what: str) -> FormatError:
    return FormatError(
        f"it is {what}, which is unsafe to load; save the array with numpy.save or as safetensors"
    )


def _read(file: io.BufferedIOBase, content: NumPyArray, key: str | None) -> NumPyArray:
    start = b"" if _is_exactly_raw(content, key) else content[:64].tobytes()
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        if key is not None:
            raise FormatError(f"it is a .npy file, so it has no key {key!r}")
        return _read_npy(content)
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return _read_npz(file, content, key)
    if re.match(rb'....\0\0\0\0\{\s*["}]', start, re.DOTALL):
        return _read_safetensors(content, key)
    if re.match(rb"\x80[\2-\5]", start) and (key is None or content[-1] == ord(".")):
        raise _pickled("a pickle")
    if key is not None:
        return _read_raw(content, key)
    if not start:
        raise FormatError("it is empty")
    if start.startswith(b"version https://git-lfs"):
        raise FormatError("it is a Git LFS pointer; fetch the file with `git lfs pull`")
    if re.fullmatch(rb"(\xef\xbb\xbf)?[ -~\t\r\n]+", start):
        raise FormatError("it is text; read it with numpy.loadtxt, and save it with numpy.save")
    raise FormatError(f"it is not .npy, .npz or safetensors; name a raw dump as {_RAW_SPELLING}")


def read_file(path: Path, key: str | None) -> NumPyArray:
    """Return a read-only array. `key` names an archive's member, or is a dump's `DTYPE:SHAPE`."""
    with path.open("rb") as file:
        try:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # a pipe, or an empty file
            whole = b"" if path.is_char_device() else file.read()  # A device may never end.
            return _read(io.BytesIO(whole), np.frombuffer(whole, np.uint8), key)
        return _read(file, np.frombuffer(mapped, np.uint8), key)
