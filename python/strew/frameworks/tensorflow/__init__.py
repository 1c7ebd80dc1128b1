"""strew inside TensorFlow: its own calls, and its kernels behind `tensor_scatter_nd_*`.

strew's own calls need no setup. They take tensors and variables, Keras's too, on the CPU. A call
that no tape watches, outside a graph, reads their memory directly. `out=` and the in-place
functions refuse tensors and variables. Tested with TensorFlow 2.19.1 and 2.22.1.

# Gradients

- `GradientTape`, nested or persistent, and `tf.gradients` differentiate to any order, by the rules
  in `strew.frameworks`. A gradient is a dense tensor, and a complex one is conjugated, as
  TensorFlow's own are.
- `tf.autodiff.ForwardAccumulator` works, and nests with tapes.
- `tape.jacobian` runs a row at a time. For the Jacobian of a Jacobian, pass
  `experimental_use_pfor=False`.
- A NumPy `x` beside a watched tensor gives a tensor, which has its gradient.

A gradient that would be lost is an error. That is so for a watched tensor in three places:

- Inside a list. Use `tf.stack`.
- As `fill_value`, `alpha` or `value`, or given to a porting tool. Use `tf.stop_gradient`.
- Written into a NumPy array. Use a call that returns a new array.

A tape around a `tf.function` asks for the gradient of all its floats, so there the first two apply
even to a tensor that the tape does not watch.

# Graphs

In `tf.function`, `model.fit` and `tf.data`, a call becomes one `tf.py_function`, which makes the
eager call when the graph runs. The gradient is another such node, which repeats the call under a
tape. Each node takes Python's lock, except while a large kernel runs.

- An argument's rank must be known. Its extents may be `None`, and a result's may depend on data.
- `num_segments`, `size`, `dim_size` and the `shape` of `scatter_nd` may be symbolic. An axis, the
  bounds of a slice, the other options and the index of `strew.plan` must be known.
- NumPy arrays keep the values that they had while tracing. A call on NumPy arrays alone runs then,
  and only then.
- Dtypes, options and known shapes raise while tracing. A bad index, or an unknown extent that does
  not fit, is an `InvalidArgumentError` with the usual message.
- `tf.vectorized_map` loops over the examples.
- `jit_compile=True` raises `ValueError`. Keras chooses it where there is a GPU, so pass
  `jit_compile=False` to `model.compile`.
- Saving a SavedModel, as `model.export` does, raises `ValueError`, because the node needs Python.
  Save a checkpoint or a `.keras` file.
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

    Those operations and their `tf.compat.v1` names then run strew's kernels eagerly, in
    `tf.function`, in a session and from a SavedModel. This holds for the whole process and cannot
    be undone, because TensorFlow cannot unregister a kernel.

    Graphs and saved models do not change, and gradients and `bad_indices_policy` stay TensorFlow's
    own. Results have the stock bits, except that subnormals are kept and -0 is below +0. A refusal
    is still an `InvalidArgumentError`. The kernels are C++ and take no Python lock. TensorFlow
    lends them no threads, so they use strew's.

    These bypass the kernels, and appear in no report:

    - `jit_compile=True`, and anything else that XLA compiles.
    - A session that ran before this call, which may keep the stock kernels.
    - A scatter of constants, which TensorFlow may fold. It is then counted when the graph is
      optimised, and not when it runs.
    - Strings and other types that the dialect lacks, and other operations, such as `tf.scatter_nd`
      and the scatters of a `tf.Variable`.
    - Operations on a GPU. TensorFlow weighs a kernel's priority when it picks a device, and strew's
      have the higher one, so use `tf.device` to keep a scatter there. This has not run on a GPU.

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
