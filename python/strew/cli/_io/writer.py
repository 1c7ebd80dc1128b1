"""Output files that appear whole or not at all."""

import errno
import io
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from strew._types import NumPyArray
from strew.cli._errors import CommandError
from strew.cli._io.encoders import ENCODERS, Encoder
from strew.cli._io.reader import ArraySource

SUFFIXES = ", ".join(ENCODERS)


def _refusal(name: str, reason: object) -> CommandError:
    return CommandError(f"cannot write {name or 'a file with no name'}: {reason}")


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device, which cannot be replaced."""
    return path.exists() and not path.is_file()


def _encoder(name: str) -> Encoder:
    path = Path(name)
    if path.suffix.lower() in ENCODERS:
        return ENCODERS[path.suffix.lower()]
    # Such names have no suffix to go by. The shell may have sent /dev/stdout to a plain file.
    if _is_stream(path) or name == "/dev/stdout" or path.parent == Path("/dev/fd"):
        return ENCODERS[".npy"]
    raise _refusal(name, f"its name says no format that strew writes; end it in one of {SUFFIXES}")


def check_output(name: str, inputs: Iterable[ArraySource]) -> None:
    """Refuse what is plainly unusable, before any work is done."""
    path = Path(name)
    try:
        if path.is_dir() or name.endswith(("/", os.sep)):
            raise _refusal(name, "it names a folder")
        if not path.parent.is_dir():
            raise _refusal(name, f"there is no folder {path.parent}")
        for source in inputs if path.exists() else ():
            if source.path and source.path.exists() and path.samefile(source.path):
                raise _refusal(name, f"it is also the input {source.option}; choose another name")
        _encoder(name)
        # Replacing a file needs only write access to its folder, so check the file's own.
        if path.exists() and not os.access(path, os.W_OK):
            raise _refusal(name, os.strerror(errno.EACCES))
    except OSError as error:
        raise _refusal(name, error.strerror) from None


def _replace(path: Path, encode: Encoder, array: NumPyArray) -> None:
    draft = path.with_name(f".strew-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            encode(file, array)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_array(name: str, array: NumPyArray) -> None:
    """Save `array` under exactly this name, in the format that the name says."""
    path, encode = Path(name), _encoder(name)
    try:
        if _is_stream(path):
            # A refusal must come before the first byte, and np.save cannot write to a pipe.
            buffer = io.BytesIO()
            encode(buffer, array)
            path.write_bytes(buffer.getbuffer())
        else:
            _replace(path.resolve(), encode, array)
    except ValueError as error:
        raise _refusal(name, f"{error}; name it .npy") from None
    except OSError as error:
        reason = error.strerror or f"the disk is full, or the file too large ({error})"
        raise _refusal(name, reason) from None
