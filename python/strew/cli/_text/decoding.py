"""Decodes a text file, whatever program saved it."""

_SAMPLE_BYTES = 2**23
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "windows-1252",
)


def decode(data: bytes | memoryview) -> tuple[str, str] | None:
    """Return the text and the name of its encoding, or None for binary data."""
    import chardet  # noqa: PLC0415 - slow to import, and only text files need it

    start = bytes(data[:_SAMPLE_BYTES])
    found = chardet.detect(start, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return None if found is None else (str(data, found, "replace"), found)
