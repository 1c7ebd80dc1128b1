"""Numbers as text, and the rules by which they take a type."""

import cmath
import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from strew._dtypes import by_value, index_by_value
from strew._types import DType, NumPyArray, Shape
from strew.cli._errors import CommandError

# Which numbers may lose digits to their type. One that is written as an integer never may.
#   floats:    0.123456789, 16777217.0 and 1e-50 all round to float32.
#   fractions: only the first does.
#   none:      none does. 0.1 and 1e20 pass even so, since that is how float32 prints them.
Rounding: TypeAlias = Literal["floats", "fractions", "none"]

# Such as 1,234.5, in India 1,23,456, and in much of Europe 1.234,5 or 1 234,5.
GROUPED_BY_COMMAS = re.compile(r"[+\-\u2212]?[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d*)?")
WITH_DECIMAL_COMMA = re.compile(
    r"[+\-\u2212]?(?:\d+|[1-9]\d{0,2}(?:[. \xa0\u2009\u202f]\d{3})+)(?:,\d+)?(?:[eE][+-]?\d+)?"
)

_TRUTHS = {"true": True, "false": False}
_NONZERO = re.compile(r"[^eE]*[1-9]")


class _LargeFloat(float):
    """A float of 2**53 or more, with its text, whose last digits an integer type would keep."""

    __slots__ = ("word",)
    word: str


def _parse_rare(word: str) -> complex:
    if "\N{MINUS SIGN}" in word:
        return parse_number(word.replace("\N{MINUS SIGN}", "-"))
    if word.lower() in _TRUTHS:
        return _TRUTHS[word.lower()]
    try:
        number = complex(word.lower()) if word.lower().endswith(("j", "j)")) else None
    except ValueError:
        number = None
    if number is None:
        raise ValueError(f"{word[:40]!r} is not a number")
    if cmath.isinf(number) and "inf" not in word.lower():
        raise ValueError(f"{word} is too large for any float")
    return number


def parse_number(word: str) -> complex:
    """Return a bool, an int, a float or a complex. Raises `ValueError`."""
    try:
        number = float(word)
    except ValueError:
        return _parse_rare(word)
    if math.isinf(number) and "inf" not in word.lower():
        raise ValueError(f"{word[:40]} is too large for any float")
    if not number.is_integer():
        return number
    if number == 0 and _NONZERO.match(word):
        raise ValueError(f"{word[:40]} is too small for any float")
    if "." not in word and "e" not in word and "E" not in word:
        return number if number == 0 and word.startswith("-") else int(word)
    if abs(number) >= 2**53:
        number = _LargeFloat(number)
        number.word = word
    return number


def _as_integer(number: Any) -> Any:
    """Return a whole float as the int that its text states, and anything else unchanged."""
    if type(number) is _LargeFloat:
        exact = Decimal(number.word)
        return int(exact) if exact == exact.to_integral_value() else exact
    return int(number) if type(number) is float and number.is_integer() else number


def _drops_digits(written: float, stored: float, rounding: Rounding) -> bool:
    """Return whether `stored` is further from `written` than printing it could account for."""
    if written == stored or not math.isfinite(written):
        return False
    if rounding == "fractions" and stored != 0 and not written.is_integer():
        return False
    last_digit = 10.0 ** int(Decimal(repr(written)).normalize().as_tuple().exponent)
    return abs(written - stored) > 0.99 * last_digit


def _is_changed(written: Any, stored: Any, rounding: Rounding) -> bool:
    if isinstance(written, int):
        return bool(written != stored)
    return rounding != "floats" and (
        _drops_digits(written.real, float(stored.real), rounding)
        or (written.imag != 0 and _drops_digits(written.imag, float(stored.imag), rounding))
    )


@dataclass(frozen=True)
class Numbers:
    """An array that was read from text, and has no type yet.

    Attributes:
        values: The elements, in row-major order.
        shape: The array's shape.
        stated_dtype: The type that the text names, as in `dtype=float16`.
        usual_dtype: The type that the text implies, as `array([1., 2.])` implies float64.
        is_table: Whether it came as rows and columns, which record no axis of length 1.
    """

    values: list[Any]
    shape: Shape
    stated_dtype: DType | None = None
    usual_dtype: DType | None = None
    is_table: bool = False

    def to_array(self, dtype: DType, option: str, rounding: Rounding = "floats") -> NumPyArray:
        """Return the numbers as `dtype`, or refuse one that would change."""
        advice = "" if self.stated_dtype is dtype else "; choose the type with --dtype"
        is_integer = dtype.name.startswith(("int", "uint", "bool"))
        values = list(map(_as_integer, self.values)) if is_integer else self.values
        try:
            array = by_value(values, dtype, option)
        except (TypeError, ValueError) as error:
            raise CommandError(f"{str(error).partition(';')[0]}{advice}") from None
        if not is_integer and dtype.kind not in "SUMm":
            for written, stored in zip(values, array.tolist(), strict=True):
                if written != stored and _is_changed(written, stored, rounding):
                    raise CommandError(
                        f"{option} holds {written}, which {dtype} would round to {stored}{advice}"
                    )
        return array.reshape(self.shape)

    def to_indices(self, option: str) -> NumPyArray:
        """Return the numbers as int64, or as a mask if all are true or false."""
        values = list(map(_as_integer, self.values))
        for value in values:
            if not isinstance(value, int):
                raise CommandError(f"{option} holds {value}, but must hold integers")
        return index_by_value(values, option).reshape(self.shape)
