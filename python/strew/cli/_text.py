"""The words of a text file, whatever program saved it."""

import codecs
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from strew.cli._errors import CommandError

_BYTE_LIMIT = 2**23
_WORD_LIMIT = 500_000

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


class Text(NamedTuple):
    """Words in reading order, and a description of where they came from."""

    words: list[str]
    origin: str


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each Latin letter, digit and space.
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if max(even, odd) > len(data) / 20 and min(even, odd) < max(even, odd) / 10:
        return "UTF-16-BE" if even > odd else "UTF-16-LE"
    decoded = data.decode("UTF-8", "replace")
    broken = decoded.count("\N{REPLACEMENT CHARACTER}")
    # A few bad bytes among many good sequences are damage, and no other encoding.
    whole = len(decoded) - len(decoded.encode("ascii", "ignore")) - broken
    return "UTF-8" if broken <= whole else "Windows-1252"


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
    encoding = _encoding(data)
    decoded = _TERMINAL_CODES.sub("", data.decode(encoding, "replace"))
    if len(_CONTROLS.findall(decoded.rstrip("\0") or decoded)) > len(decoded) / 50:
        raise CommandError(f"{path} holds binary data; give a plain text file")
    origin = path.name if encoding == "UTF-8" else f"{path.name} (read as {encoding})"
    text = _split(decoded, origin, is_whole=len(data) < _BYTE_LIMIT)
    if not text.words:
        raise CommandError(f"{path} {'holds no words' if data else 'is empty'}; give a text file")
    return text


def python_manual() -> Text:
    """Return the text behind Python's `help()`."""
    from pydoc_data.topics import topics  # noqa: PLC0415 - large, and seldom needed

    return _split("\n".join(topics.values()), "Python's language reference")
