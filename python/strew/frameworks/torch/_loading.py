"""Where a stored plan goes when it is loaded."""

import contextlib

import torch

from strew._types import Array, NumPyArray


def place(values: NumPyArray, device: str) -> Array:
    """Return an index on the GPU that it came from, or where `torch.load` maps that device to.

    It stays on the host if there is no such GPU.
    """
    # PyTorch applies a `map_location` that is a function only to storages.
    with contextlib.suppress(RuntimeError):
        device = torch._utils._get_restore_location(device)
    wanted = torch.device(device)
    if wanted.type != "cuda" or (wanted.index or 0) >= torch.cuda.device_count():
        return values
    return torch.from_numpy(values.astype(values.dtype.newbyteorder("="))).to(wanted)
