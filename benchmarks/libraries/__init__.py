"""Each library's spellings of the workloads, one module a library.

A module has `VERSION`; `COMPILES`, true if a spelling's first call compiles it; `load`, which
turns a NumPy array that it may keep into the library's tensor; `unload`, the reverse; and, for
each form that it can do, a function of that name which yields `Spelling`s.

Views and constants are made ahead of the timed call. Whatever reads the values of the index or
the updates happens inside it, unless the workload lets the library plan.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

# The quick ones come first, so that a hopeless spelling is known as such after one call.
PEERS = (
    "numba",
    "torch",
    "jax",
    "tensorflow",
    "onnxruntime",
    "numpy",
    "groupies",
    "numbagg",
    "geometric",
)

TITLES = {
    "strew": "strew",
    "numba": "Numba",
    "torch": "PyTorch",
    "jax": "JAX",
    "tensorflow": "TensorFlow",
    "onnxruntime": "ONNX Runtime",
    "numpy": "NumPy",
    "groupies": "numpy_groupies",
    "numbagg": "numbagg",
    "geometric": "PyTorch Geometric",
}


@dataclass(frozen=True)
class Spelling:
    name: str
    # Takes the loaded `x`, and returns the finished result, or a tuple of them.
    call: Callable[[Any], Any]
    # These stand in for the module's.
    load: Callable[[Any], Any] | None = None
    unload: Callable[[Any], Any] | None = None
    # Whether the first call loads code, and so is left out of the time and the memory.
    warms_up: bool = False


Spellings = Iterator[Spelling]
