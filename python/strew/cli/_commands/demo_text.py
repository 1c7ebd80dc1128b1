"""The words of the text on which `strew demo` runs."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from strew.cli._errors import CommandError
from strew.cli._text.decoding import decode

_BYTE_LIMIT = 2**23
_WORD_LIMIT = 500_000

_TERMINAL_CODES = r"\x1b\[[\d;?]*[A-Za-z]"
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


class Text(NamedTuple):
    """Words in reading order, and a description of where they came from."""

    words: list[str]
    origin: str


def _split(text: str, origin: str, is_whole: bool = True) -> Text:
    text = unicodedata.normalize("NFKC", text).casefold()
    # `\w` leaves out the vowel signs of many scripts, and invisible characters split no word.
    characters = set(text)
    marks = "".join(c for c in characters if unicodedata.category(c).startswith("M"))
    table = {ord(c): "" for c in characters if unicodedata.category(c) == "Cf"}
    text = text.translate(table | {ord("\N{RIGHT SINGLE QUOTATION MARK}"): "'"})
    words = re.findall(rf"\w[\w{marks}]*(?:'\w+)*", text)
    if len(words) > _WORD_LIMIT or not is_whole:
        return Text(words[:_WORD_LIMIT], f"the start of {origin}")
    return Text(words, origin)


def read_text(path: Path) -> Text:
    """Return the words of a file, in lower case."""
    try:
        with path.open("rb") as file:
            data = file.read(_BYTE_LIMIT)
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from None
    # The colours of a saved terminal session are no words, and no sign of binary data.
    decoded = decode(re.sub(_TERMINAL_CODES.encode(), b"", data))
    # Small integers, for one, decode well enough, but to control characters.
    if decoded is None or len(_CONTROLS.findall(decoded[0].rstrip("\0"))) > len(decoded[0]) / 50:
        raise CommandError(f"{path} holds binary data; give a plain text file")
    characters, encoding = decoded
    is_utf8 = encoding.lower().startswith(("utf-8", "ascii"))
    origin = path.name if is_utf8 else f"{path.name} (read as {encoding})"
    text = _split(re.sub(_TERMINAL_CODES, "", characters), origin, is_whole=len(data) < _BYTE_LIMIT)
    if not text.words:
        raise CommandError(f"{path} {'holds no words' if data else 'is empty'}; give a text file")
    return text


def python_manual() -> Text:
    """Return the text behind Python's `help()`."""
    from pydoc_data.topics import topics  # noqa: PLC0415 - large, and seldom needed

    return _split("\n".join(topics.values()), "Python's language reference")
