"""strew's kernels behind TensorFlow's own `tensor_scatter_nd_*` operations.

The other modules serve strew's own calls under a tape or in `tf.function`, which need no setup.
"""

import contextlib
import ctypes
import os
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
from tensorflow.python.eager import context

from strew import _core
from strew._report import Report

__all__ = ["register_kernels"]

_lock = threading.Lock()
_registered = False


class _KernelReport(Report):
    def __init__(self) -> None:
        self._before = Counter(_core.tensorflow_executions())

    @property
    def calls(self) -> Counter[str]:
        return Counter(_core.tensorflow_executions()) - self._before


def _function_finder() -> Callable[[str], int]:
    """Return what gives the address of a C function in the TensorFlow that is running."""
    folder = Path(tf.sysconfig.get_lib())
    # Only a library that is loaded already will do: another file would be a second TensorFlow.
    loaded = []
    for path in folder.glob("libtensorflow_framework*"):
        with contextlib.suppress(OSError):
            loaded.append(ctypes.CDLL(str(path), os.RTLD_NOLOAD))

    def find(name: str) -> int:
        for library in loaded:
            if hasattr(library, name):
                return ctypes.cast(library[name], ctypes.c_void_p).value or 0
        raise RuntimeError(
            f"register_kernels: no libtensorflow_framework in {folder} offers {name}, so strew "
            f"cannot add kernels to this TensorFlow {tf.__version__}; it is left as it was"
        )

    return find


def register_kernels() -> Report:
    """Make TensorFlow run strew for `tensor_scatter_nd_{update,add,sub,min,max}` on the CPU.

    This holds for the whole process and cannot be undone. Gradients and `bad_indices_policy` stay
    TensorFlow's own. A session that has already run may keep the stock kernels, and
    `jit_compile=True` uses no kernels at all.

    Returns:
        A report that counts the kernels' executions from now on. Calling again registers nothing
        more, and gives a new report.
    """
    global _registered  # noqa: PLW0603 - as global as TensorFlow's registry
    with _lock:
        if not _registered:
            _core.tensorflow_register_kernels(_function_finder())
            _registered = True
            # Eager operations and functions that have run would otherwise keep their kernels.
            context.context().clear_kernel_cache()
    return _KernelReport()
