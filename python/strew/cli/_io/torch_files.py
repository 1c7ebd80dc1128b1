"""Tensors from torch.save, which only PyTorch's restricted unpickler may read."""

import io
import pickle
import warnings
from collections.abc import Mapping
from typing import Any

from strew._arrays import as_numpy
from strew._types import NumPyArray
from strew.cli._signals import exiting_on_signals
from strew.porting._formats import FormatError, OpenFile, choose_key

_WAY_OUT = "save the array with numpy.save or as safetensors"


def _import_torch() -> Any:
    try:
        with exiting_on_signals():
            import torch  # noqa: PLC0415 - optional
    except ImportError:
        raise FormatError(
            f"it is a pickle from torch.save, which needs PyTorch; install that, or {_WAY_OUT}"
        ) from None
    if torch.__version__ < "2.6":  # PyTorch's version compares as a version.
        raise FormatError(f"PyTorch before 2.6 loads no pickle safely; upgrade it, or {_WAY_OUT}")
    return torch


def _load(torch: Any, file: OpenFile) -> object:
    # Given a name that ends in .safetensors, PyTorch would go by the name.
    can_map = file.is_mapped and file.path.suffix != ".safetensors"
    source = file.path if can_map else io.BytesIO(file.content.data)
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(source, "cpu", weights_only=True, mmap=can_map)
    except pickle.UnpicklingError:
        raise FormatError(
            "it is a pickle that is damaged, or holds more than tensors and is unsafe to load; "
            "save the tensor or the state_dict alone"
        ) from None
    except Exception as error:  # noqa: BLE001 - PyTorch has no one class for a bad file
        reason = str(error).partition(". ")[0] or type(error).__name__
        raise FormatError(f"it is a pickle that PyTorch cannot load ({reason})") from None


def _members(saved: object) -> dict[str, object]:
    """Return what nested dicts and lists hold, under keys such as `model.weight` and `pair.0`."""
    found, pending, seen = {}, [("", saved)], set()
    while pending:
        name, item = pending.pop()
        if not isinstance(item, Mapping | list | tuple):
            found[name.removeprefix(".")] = item
        elif id(item) not in seen:  # A pickled list may hold itself.
            seen.add(id(item))
            parts = item.items() if isinstance(item, Mapping) else enumerate(item)
            pending += reversed([(f"{name}.{key}", part) for key, part in parts])
    return found


def read_tensor(file: OpenFile, key: str | None) -> NumPyArray:
    """Return the one tensor of a file, or that which `key` names."""
    torch = _import_torch()
    members = _members(_load(torch, file)).items()
    tensors = {name: item for name, item in members if isinstance(item, torch.Tensor)}
    if not tensors:
        raise FormatError("it is a file from torch.save that holds no tensors")
    if "" in tensors and key is not None:
        raise FormatError(f"it holds a single tensor, so it has no key {key!r}")
    try:
        array = as_numpy(tensors[choose_key(list(tensors), key)].detach(), "the tensor")
    except TypeError as error:
        raise FormatError(str(error)) from None
    # Read-only, so that `strew run` copies it for an operator that works in place.
    array = array.view()
    array.flags.writeable = False
    return array
