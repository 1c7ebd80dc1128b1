"""How `torch.jit.trace` records a function that has a plain form: as a call to its script.

The trace then holds both forms, as a script does, and so can go to any device or to ONNX. A size
reaches the script as a tensor, since the tracer would freeze an integer.
"""

import torch


def as_traced(size: int | torch.Tensor | None) -> torch.Tensor | None:
    return size if size is None or isinstance(size, torch.Tensor) else torch.full((), int(size))


def as_size(size: torch.Tensor | None) -> int | None:
    return None if size is None else int(size)
