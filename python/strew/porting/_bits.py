"""Compares arrays of one type by their bits."""

import hashlib

import numpy as np

from strew._types import NumPyArray


def same_bits(a: NumPyArray, b: NumPyArray) -> NumPyArray:
    """Return a bool array: True where `a` and `b` have the same bits."""
    bits = f"u{a.itemsize}" if a.itemsize in (1, 2, 4, 8) else f"V{a.itemsize}"
    return np.asarray(a.view(bits) == b.view(bits))


def same_number(a: NumPyArray, b: NumPyArray) -> NumPyArray:
    """Like `same_bits`, but any two NaNs are equal, since arithmetic may change a payload."""
    if a.dtype.kind == "c":
        return np.asarray(same_number(a.real, b.real) & same_number(a.imag, b.imag))
    return np.asarray(same_bits(a, b) | ((a != a) & (b != b)))


def digest(array: NumPyArray) -> str:
    """Return the SHA-256 of the elements in row-major order."""
    return hashlib.sha256(np.ascontiguousarray(array).view(np.uint8).data).hexdigest()
