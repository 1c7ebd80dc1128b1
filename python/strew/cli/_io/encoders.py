"""The formats of output files. Each raises `ValueError` for an array that it cannot hold."""

from collections.abc import Callable
from functools import partial
from typing import BinaryIO, TypeAlias

import numpy as np
import safetensors.numpy

from strew._types import NumPyArray
from strew.cli._text.numbers import parse_number
from strew.porting._formats import for_npy, is_from_ml_dtypes, numeric_dtype

Encoder: TypeAlias = Callable[[BinaryIO, NumPyArray], None]

_CELLS_AT_ONCE = 1 << 16


def _require_numbers(array: NumPyArray, holder: str) -> None:
    if numeric_dtype(array.dtype.name) is None:
        raise ValueError(f"{holder} holds only numbers, and the result is {array.dtype}")


def _write_npy(file: BinaryIO, array: NumPyArray) -> None:
    np.save(file, for_npy(array), allow_pickle=False)


def _write_npz(file: BinaryIO, array: NumPyArray) -> None:
    np.savez(file, result=for_npy(array))


def _write_safetensors(file: BinaryIO, array: NumPyArray) -> None:
    try:
        # safetensors assumes that an array's memory is row-major.
        file.write(safetensors.numpy.save({"result": np.require(array, requirements="C")}))
    except safetensors.SafetensorError:
        raise ValueError(f"safetensors has no type {array.dtype}") from None


def _write_raw(file: BinaryIO, array: NumPyArray) -> None:
    _require_numbers(array, "a raw dump")
    file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def _misread(words: list[str], values: NumPyArray) -> list[int]:
    """Return the positions of the words that would not parse back to the bits of `values`."""
    with np.errstate(all="ignore"):
        again = np.array(list(map(parse_number, words))).astype(values.dtype)
    bits = f"V{values.itemsize}"
    positions: list[int] = np.flatnonzero(again.view(bits) != values.view(bits)).tolist()
    return positions


def _format_in_full(value: complex, is_complex: bool) -> str:
    """Format a number as a float64 or a complex128, keeping the sign of a NaN."""
    real, imaginary = (
        f"{'-' if np.signbit(part) else '+'}{abs(part)}" for part in (value.real, value.imag)
    )
    return (f"{real}{imaginary}j" if is_complex else real).removeprefix("+")


def _format_numbers(values: NumPyArray) -> list[str]:
    """Return for each value the shortest text that parses back to its bits."""
    if values.dtype.name.startswith(("int", "uint", "bool")):
        return list(map(str, values.tolist()))
    is_complex = "complex" in values.dtype.name
    # Printed as float32, a narrower float keeps its value even if it is read with no --dtype.
    is_narrow = is_from_ml_dtypes(values.dtype) or values.itemsize < 4
    with np.errstate(all="ignore"):
        wide = values.astype("c8" if is_complex else "f4") if is_narrow else values
    words: list[str] = wide.astype(str).tolist()
    if positions := _misread(words, values):
        for at in positions:
            words[at] = _format_in_full(complex(wide[at]), is_complex)
        if positions := _misread(words, values):
            raise ValueError(f"text cannot keep every bit of the result's {wide[positions[0]]}")
    return words


def _write_table(file: BinaryIO, array: NumPyArray, separator: str) -> None:
    _require_numbers(array, "a table")
    if array.ndim > 2 or array.size == 0:
        raise ValueError(f"a table of rows and columns cannot have the shape {list(array.shape)}")
    rows = array if array.ndim == 2 else array.reshape(-1, 1)
    width = rows.shape[1]
    rows_at_once = max(1, _CELLS_AT_ONCE // width)
    for start in range(0, len(rows), rows_at_once):
        words = _format_numbers(rows[start : start + rows_at_once].flatten())
        lines = (separator.join(words[at : at + width]) for at in range(0, len(words), width))
        file.write("".join(f"{line}\n" for line in lines).encode())


ENCODERS: dict[str, Encoder] = {
    ".npy": _write_npy,
    ".npz": _write_npz,
    ".safetensors": _write_safetensors,
    ".bin": _write_raw,
    ".raw": _write_raw,
    ".csv": partial(_write_table, separator=","),
    ".tsv": partial(_write_table, separator="\t"),
    ".txt": partial(_write_table, separator=" "),
}
