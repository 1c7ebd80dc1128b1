"""Lists of numbers as people type them: `1,2`, `[[1, 2], [3, 4]]`, `[1 2]`, `-1`, `nan`, `1+2j`."""

import cmath
import re
from contextlib import suppress
from typing import Any

_CLOSERS = {"[": "]", "(": ")"}
_TRUTHS = {"true": True, "false": False}


def parse_number(word: str) -> complex:
    """Return a bool, an int, a float or a complex. Raises `ValueError`."""
    word = word.replace("\N{MINUS SIGN}", "-").lower()
    if word in _TRUTHS:
        return _TRUTHS[word]
    with suppress(ValueError):
        return int(word)
    try:
        number = complex(word) if word.endswith("j") else float(word)
    except ValueError:
        raise ValueError(f"{word!r} is not a number") from None
    if cmath.isinf(number) and "inf" not in word:
        raise ValueError(f"{word} is too large for any float")
    return number


def parse_list(text: str) -> list[Any]:
    """Return nested lists; the outer brackets are optional. Raises `ValueError`."""
    if re.search(r"(^|[,\[(])\s*,", text):
        raise ValueError("a comma has no number before it")
    if not re.search(r"[\[(]", text) and re.search(r"[^\s,][ \t,]+[^\s,]+[ \t]*[\r\n]\s*\S", text):
        raise ValueError("its lines look like rows; put each row in brackets")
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
