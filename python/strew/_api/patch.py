"""Rerouting a framework's own calls to strew, for as long as someone asks for it."""

import importlib
import threading
from collections import Counter
from collections.abc import Callable
from typing import Literal, Self

from strew._report import Report

_lock = threading.RLock()
# The kernels are installed while any patch is in force, and every such patch counts each call.
_in_force: "list[Patch]" = []
_uninstall: list[Callable[[], None]] = []


class Patch(Report):
    """What `strew.patch` returns: its report, and the way to end it."""

    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()
        self._reasons: Counter[tuple[str, str]] = Counter()

    @property
    def calls(self) -> Counter[str]:
        """The executions taken, by the framework's name for the operation."""
        with _lock:
            return self._calls.copy()

    @property
    def reasons(self) -> Counter[tuple[str, str]]:
        """The executions left to the framework, by operation and reason."""
        with _lock:
            return self._reasons.copy()

    def undo(self) -> None:
        """Stop counting, and restore the framework unless another patch is still in force."""
        with _lock:
            if self in _in_force:
                _in_force.remove(self)
                if not _in_force:
                    _uninstall.pop()()

    def __enter__(self) -> Self:
        if self not in _in_force:
            raise RuntimeError("this patch has been undone; call strew.patch again")
        return self

    def __exit__(self, *error: object) -> None:
        self.undo()


def _count(operation: str, reason: str | None) -> None:
    with _lock:
        for report in _in_force:
            if reason is None:
                report._calls[operation] += 1
            else:
                report._reasons[operation, reason] += 1


def patch(framework: Literal["torch"]) -> Patch:
    """Make PyTorch's own scatters run strew's kernels, in every thread and in the backward pass.

    Results follow PyTorch's rules, and duplicates are taken in order at any thread count. A call
    that strew cannot take, such as one with a bad index, goes to PyTorch's kernel as before. The
    patch is in force at once, until its `undo` or the end of a `with` block. Neither begin nor end
    it while another thread is inside a scatter: PyTorch reads its kernels without a lock.

    Returns:
        A report of the calls taken and declined. Patches nest, and each has its own.

    It needs PyTorch 2.9 or later, and reroutes these operators:

    | Operator | Reached from |
    | --- | --- |
    | `scatter`, `scatter_add`, `scatter_reduce` | their calls; the gradient of `gather` |
    | `index_add`, `index_copy`, `index_reduce` | their calls; the gradient of `index_select` |
    | `index_put_` | `index_put`, `x[i] = v`; the gradient of `x[i]` |
    | `put_` | `put`; the gradient of `take` |
    | `embedding_dense_backward`, on the CPU | the gradient of `embedding` |

    The kernels sit beneath autograd, `torch.func` and dispatch modes, so gradient formulas and
    version counters stay PyTorch's. Results are those of `strew.dialects.torch`, except that an
    `out` that partly overlaps the input is computed. CUDA tensors are rerouted too, and each call
    then waits for its index check; that route has not run on a GPU.

    A call is *declined*, and left to PyTorch, for a bad index, shape or dtype; one value written
    through a mask; `put_` on a tensor that is not contiguous; `scale_grad_by_freq`; a CUDA graph
    that is being captured; and a GPU that this build cannot use. A view of a freed or shrunk
    storage raises `ValueError`.

    These bypass the patch, and appear in no report:

    - The scatters that `torch.compile` generates code for.
    - Gathers, which are repeatable already, and `index_fill`, `masked_fill` and `masked_scatter`.
    - Kernels with a scatter of their own inside, such as `bincount`, `embedding_bag`,
      `segment_reduce`, the gradients of pooling and interpolation, and other extensions.
    - Sparse and quantized tensors, other devices, and other processes unless they were forked under
      the patch.
    """
    if framework != "torch":
        hint = "; for TensorFlow, call strew.frameworks.tensorflow.register_kernels()"
        raise ValueError(
            f'patch: framework is {framework!r}, but must be "torch"'
            + (hint if str(framework) == "tensorflow" else "")
        )
    kernels = importlib.import_module("strew.frameworks.torch._aten")
    report = Patch()
    with _lock:
        if not _in_force:
            _uninstall.append(kernels.install(_count))
        _in_force.append(report)
    return report
