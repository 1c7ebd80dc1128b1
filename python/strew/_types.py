"""Names for the types of arguments."""

from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy, PyTorch, JAX or CuPy array, or any other DLPack producer."""
ArrayLike: TypeAlias = Any
"""An `Array`, a Python scalar, or nested lists of scalars."""
Key: TypeAlias = Any
"""Whatever NumPy takes between square brackets."""

NumPyArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

Op: TypeAlias = Literal["set", "add", "sub", "mul", "div", "min", "max", "mean", "and", "or", "xor"]
OpName: TypeAlias = Literal[Op, "last", "sum", "prod"]
"""An `Op` in any of its spellings."""
SegmentOp: TypeAlias = Literal[
    OpName, "first", "count", "var", "std", "logsumexp", "argmin", "argmax"
]
Negative: TypeAlias = Literal["from_end", "drop", "out_of_range"]
Bounds: TypeAlias = Literal["error", "drop", "clamp", "crop", "periodic"]
Accumulator: TypeAlias = Literal["auto", "element", "exact"] | Any
"""`Any` stands for a dtype of any framework, or its name."""
Nan: TypeAlias = Literal["propagate", "skip"]
Backend: TypeAlias = Literal["reference"]
