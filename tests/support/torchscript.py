"""TorchScript's entry points, which PyTorch 2.16 keeps only under their private names."""

import io

from torch.jit._script import script
from torch.jit._serialization import load, save
from torch.jit._trace import trace

__all__ = ["load", "reloaded", "save", "script", "trace"]


def reloaded(module):
    stream = io.BytesIO()
    save(module, stream)
    stream.seek(0)
    return load(stream)
