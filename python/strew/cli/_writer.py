"""Output files that appear whole or not at all."""

import errno
import io
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

import ml_dtypes
import numpy as np

from strew._types import NumPyArray
from strew.cli._errors import CommandError
from strew.cli._reader import ArraySource


def _refusal(name: str, reason: object) -> CommandError:
    return CommandError(f"cannot write {name or 'a file with no name'}: {reason}")


def check_output(name: str, inputs: Iterable[ArraySource]) -> None:
    """Refuse what is plainly unusable, before any work is done."""
    path = Path(name)
    try:
        if path.is_dir() or name.endswith(os.sep):
            raise _refusal(name, "it names a folder")
        if not path.parent.is_dir():
            raise _refusal(name, f"there is no folder {path.parent}")
        for source in inputs if path.exists() else ():
            if source.path and source.path.exists() and path.samefile(source.path):
                raise _refusal(name, f"it is also the input {source.option}; choose another name")
        if path.suffix.lower() == ".npz":
            raise _refusal(name, "the result is one array, so name it .npy")
        # Replacing a file asks only for the right to its folder.
        if path.exists() and not os.access(path, os.W_OK):
            raise _refusal(name, os.strerror(errno.EACCES))
    except OSError as error:
        raise _refusal(name, error.strerror) from None


def _replace(path: Path, array: NumPyArray) -> None:
    draft = path.with_name(f".strew-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            np.save(file, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_array(name: str, array: NumPyArray) -> None:
    """Save `array` as a .npy file of exactly this name."""
    if array.dtype.type.__module__ == ml_dtypes.__name__:
        array = array.view(f"V{array.itemsize}")  # The format has no names for these types.
    path = Path(name)
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device cannot be replaced, and np.save cannot write to one directly.
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            path.write_bytes(buffer.getbuffer())
        else:
            _replace(path.resolve(), array)
    except OSError as error:
        reason = error.strerror or f"the disk is full, or the file too large ({error})"
        raise _refusal(name, reason) from None
