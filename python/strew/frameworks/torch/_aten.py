"""The kernels that `strew.patch` puts in place of those of PyTorch's own scatter operators.

They sit at the bottom of the dispatcher. Autograd, `torch.func` and lazy conjugation have had
their turn above, so every gradient formula stays PyTorch's, and its scatters arrive here too.
"""

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import torch

import strew
from strew import _core
from strew.dialects import torch as dialect
from strew.frameworks.torch._adapter import check_storage
from strew.frameworks.torch._dynamo import hide

Tensor: TypeAlias = Any
Kernel: TypeAlias = Callable[..., Tensor]
# Takes an operator's name, and the reason if the call was declined.
Count: TypeAlias = Callable[[str, str | None], None]


class _DeclinedError(Exception):
    """The call is better left to PyTorch."""


def _plain(arguments: Sequence[Any]) -> list[Any]:
    """Replace each tensor that requires grad by an alias that does not: autograd has seen to it."""
    return [a.data if getattr(a, "requires_grad", False) else a for a in arguments]


def _in_place(function: Kernel, input: Tensor, *arguments: Any, **options: Any) -> Tensor:
    target = input.data  # It has its own version counter, and autograd counts this write.
    function(target, *_plain(arguments), out=target, **options)
    return input


def _into(function: Kernel, input: Tensor, *arguments: Any, out: Tensor, **options: Any) -> Tensor:
    if out.shape != input.shape and out.numel() == 0:
        out.resize_(input.shape)
    function(input.data, *_plain(arguments), out=out.data, **options)
    return out


def _anew(function: Kernel, *arguments: Any, **options: Any) -> Tensor:
    # PyTorch's result is row-major whatever the layout of the input.
    out = torch.empty_like(arguments[0], memory_format=torch.contiguous_format)
    function(*_plain(arguments), out=out.data, **options)
    return out


def _index_put(
    input: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:
    given = [index for index in indices if index is not None]
    is_mask = len(given) == 1 and given[0].dtype in (torch.bool, torch.uint8)
    if is_mask and not accumulate and values.numel() == 1:
        raise _DeclinedError("one value through a mask is a masked_fill, not a scatter")
    if input.is_cuda:
        # These alone may stay on the host.
        indices = [index if index is None else index.to(input.device) for index in indices]
        values = values.to(input.device) if values.ndim == 0 else values
    key = [slice(None) if index is None else index.data for index in indices]
    dialect.index_put_(input.data, key, values.data, accumulate)
    return input


def _put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    if index.dtype != torch.int64 or index.numel() != source.numel():
        raise _DeclinedError("index must be int64, with as many elements as source")
    if not input.is_contiguous():
        raise _DeclinedError("the tensor is not contiguous")
    flat, where, values = (tensor.data.reshape(-1) for tensor in (input, index, source))
    dialect.index_put_(flat, [where], values, accumulate)
    return input


def _embedding_gradient(
    upstream: Tensor, ids: Tensor, rows: int, padding: int, scale_by_frequency: bool
) -> Tensor:
    if scale_by_frequency:
        raise _DeclinedError("scale_grad_by_freq is set")
    width = upstream.shape[-1]
    gradient = upstream.new_zeros(rows, width)
    updates = upstream.data.reshape(ids.numel(), width)
    strew.scatter(
        gradient, ids.data.reshape(-1), updates, "add",
        out=gradient, accumulator="element", negative="out_of_range",
    )  # fmt: skip
    if 0 <= padding < rows:
        gradient[padding] = 0
    return gradient


def _kernels(device: str) -> Iterator[tuple[str, Kernel]]:
    """Yield ATen's names with their kernels. `index_put` and `put` end in those listed."""
    overloads = {"scatter": ["src", "value", "reduce", "value_reduce"], "scatter_reduce": ["two"]}
    for name in (*overloads, "scatter_add", "index_add", "index_copy", "index_reduce"):
        function = getattr(dialect, name)
        for overload in overloads.get(name, [""]):
            suffix, out = (f".{overload}", f".{overload}_out") if overload else ("", ".out")
            yield f"{name}{suffix}", functools.partial(_anew, function)
            yield f"{name}_{suffix}", functools.partial(_in_place, function)
            yield f"{name}{out}", functools.partial(_into, function)
    yield "_index_put_impl_", _index_put
    yield "put_", _put
    # On a GPU it sums 16-bit floats more precisely than on the CPU, and is repeatable already.
    if device == "CPU":
        yield "embedding_dense_backward", _embedding_gradient


@functools.cache
def _why_unusable(device: torch.device) -> str | None:
    """Try a kernel on tensors of its own, since a call that fails midway may have written."""
    try:
        x = torch.zeros(1, device=device)
        strew.scatter(x, x.long(), x, "add")
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        return str(error)
    return None


def _check_gpu(device: torch.device) -> None:
    if "cuda" not in _core.backends():
        raise _DeclinedError("this build of strew has no CUDA back end")
    if torch.cuda.is_current_stream_capturing():
        raise _DeclinedError("a CUDA graph is being captured, so indices cannot be checked")
    if reason := _why_unusable(device):
        raise _DeclinedError(reason)


def _check_storages(operator: str, arguments: Sequence[Any]) -> None:
    for argument in arguments:
        if isinstance(argument, torch.Tensor):
            check_storage(argument, f"{operator}: an argument")
        elif isinstance(argument, list | tuple):
            _check_storages(operator, argument)


def _or_stock(operator: str, kernel: Kernel, device: str, count: Count) -> Kernel:
    """Return `kernel`, falling back on the one that PyTorch has now."""
    stock = torch.library.get_kernel(f"aten::{operator}", device)
    name = operator.partition(".")[0].replace("_index_put_impl_", "index_put_")
    # The dialect checks what it reads, but these kernels first copy or reshape their arguments.
    reads_with_torch = kernel in (_index_put, _put, _embedding_gradient)

    def run(keys: object, *arguments: Any, **options: Any) -> Tensor:
        try:
            if reads_with_torch:
                _check_storages(name, arguments)
            if device == "CUDA":
                _check_gpu(arguments[0].device)
            result = kernel(*arguments, **options)
        except IndexError:
            reason = "an index does not fit the tensor"
        except (
            _DeclinedError,
            MemoryError,
            torch.OutOfMemoryError,
            TypeError,
            ValueError,
        ) as error:
            reason = str(error)
        else:
            count(name, None)
            return result
        # On a freed storage, PyTorch's kernel would end the process.
        _check_storages(name, (*arguments, *options.values()))
        # strew has written nothing, so PyTorch computes the result, or words the error, as ever.
        count(name, reason)
        return stock.call_boxed(keys, *arguments, **options)

    # Between two graphs of a compiled function, Dynamo would trace the kernel itself.
    hide(run)
    return run


def install(count: Count) -> Callable[[], None]:
    """Replace the kernels, and return the function that restores them."""
    if not hasattr(torch.library, "get_kernel"):
        raise RuntimeError(f"patch: needs PyTorch 2.9 or later, but this is {torch.__version__}")
    library = torch.library.Library("aten", "IMPL")
    restore: Callable[[], None] = library._destroy
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for device in ("CPU", "CUDA") if torch.backends.cuda.is_built() else ("CPU",):
                for operator, kernel in _kernels(device):
                    run = _or_stock(operator, kernel, device, count)
                    library.impl(operator, run, device, with_keyset=True, allow_override=True)
    except BaseException:
        restore()
        raise
    return restore
