"""Lists of numbers as people type them: `1,2`, `[[1, 2], [3, 4]]`, `[1 2]`, `-1`, `nan`, `1+2j`."""

import re
from typing import Any

from strew.cli._text.numbers import GROUPED_BY_COMMAS, WITH_DECIMAL_COMMA, parse_number

_CLOSERS = {"[": "]", "(": ")"}
# NumPy pads the real parts of complex numbers, as in `[1. +2.j 1.5+0.j]`.
_PADDED_COMPLEX = re.compile(r"(?<![\w.])(\d+\.\d*|nan|inf) +(?=[+-](?:\d+\.\d*|nan|inf)j)")
# Nobody writes a list with `000` in it, so there the separator is likely part of a number.
_PADDED_GROUP = re.compile(
    r"(?<![\w.])(?:[1-9]\d{0,2}[, ]0\d\d(?!\d)|\d+[\xa0\u2009\u202f]\d{3}(?!\d))"
)
_PADDED_FRACTION = re.compile(r"[+-]?(?:0|[1-9]\d*),0\d+")


def _doubtful_number(text: str) -> str | None:
    """Return a part of this text, which has no brackets, that could be one number or several."""
    if padded := _PADDED_GROUP.search(text):
        return padded[0]
    # A comma at the end of a line only continues the list.
    text = re.sub(r",[ \t]*[\r\n]\s*", ",", text).strip().strip(",")
    words = [word for word in re.split(r"[\s;]+", text) if word.strip(",")]
    numbers = [word.strip(",") for word in words]
    if len(words) < 2:
        return text if _PADDED_FRACTION.fullmatch(text) else None
    with_commas = [number for number in numbers if "," in number]
    # `1,2, 3` is a carelessly spaced list, whereas `1,5, 2,5` and `1,5 3` may not be.
    is_spaced_list = len(with_commas) < len(numbers) and all(w.endswith(",") for w in words[:-1])
    patterns = [GROUPED_BY_COMMAS, _PADDED_FRACTION if is_spaced_list else WITH_DECIMAL_COMMA]
    return next((n for n in with_commas if any(each.fullmatch(n) for each in patterns)), None)


def _refuse_ambiguity(text: str) -> None:
    if re.search(r"(^|[,\[(])\s*,", text):
        raise ValueError("a comma has no number before it")
    if not re.search(r"[\[(]", text) and re.search(r"[^\s,][ \t,]+[^\s,]+[ \t]*[\r\n]\s*\S", text):
        raise ValueError(
            "its lines look like rows, or like numbers with a comma inside; "
            "put each row in brackets, or the table in a file"
        )
    for part in re.split(r"[\[\]()]", text):
        if doubtful := _doubtful_number(part):
            raise ValueError(
                f"{doubtful!r} is ambiguous: it may be several numbers, or one with a thousands "
                "separator or a decimal comma; write numbers as in 1000.5, with ', ' between them"
            )


def parse_list(text: str) -> list[Any]:
    """Return nested lists; the outer brackets are optional. Raises `ValueError`."""
    _refuse_ambiguity(text)
    if "[" in text and "j" in text:
        text = _PADDED_COMPLEX.sub(r"\1", text)
    lists: list[list[Any]] = [[]]
    closers = []
    for token in re.findall(r"[\[\]()]|[^\s,\[\]()]+", text):
        if token in _CLOSERS:
            closers.append(_CLOSERS[token])
            lists[-1].append([])
            lists.append(lists[-1][-1])
        elif token not in _CLOSERS.values():
            lists[-1].append(parse_number(token))
        elif closers and closers.pop() == token:
            lists.pop()
        else:
            raise ValueError("its brackets do not match")
    if closers:
        raise ValueError("its brackets do not match")
    [outer] = lists
    if not outer:
        raise ValueError("it is blank; an empty list is []")
    return outer[0] if len(outer) == 1 and isinstance(outer[0], list) else outer
