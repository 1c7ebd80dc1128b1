"""PyTorch tensors."""

import ctypes
import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils.dlpack import to_dlpack

from strew import _core
from strew._arrays.adapter import ArrayAdapter, Buffer, Workspace, dlpack_buffer
from strew._dtypes import as_dtype, dtype_name
from strew._framework import Framework
from strew._types import Array, DType, NumPyArray, Shape

_Result = TypeVar("_Result")

_THREAD_FUNCTIONS = ("torch_parallel_for", "torch_get_num_threads")
_CARRIERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}

_NO_DISPATCH = torch.Tensor.__torch_dispatch__
_AUTOGRAD = torch._C.DispatchKey.AutogradFunctionality
_PRE_DISPATCH = torch._C.DispatchKey.PreDispatch

is_transformed: Callable[[], bool] = torch._C._are_functorch_transforms_active
_count_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_function_mode = torch._C._is_torch_function_mode_enabled
_is_included = torch._C._dispatch_tls_is_dispatch_key_included
_is_jit_tracing = torch._C._is_tracing
_is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor

# The public way builds a Stream, which takes longer than a kernel launch.
_current_stream: Callable[[int], int] = getattr(
    torch._C,
    "_cuda_getCurrentRawStream",
    lambda device: torch.cuda.current_stream(device).cuda_stream,
)


class _NumPyDTypes(dict[torch.dtype, DType]):
    """NumPy's dtype for each of PyTorch's that has been seen. The bindings read it too."""

    def __missing__(self, dtype: torch.dtype) -> DType:
        try:
            known = as_dtype(dtype)
        except TypeError:
            # Raw bytes, under a field name that keeps two such types apart.
            return np.dtype([(dtype_name(dtype), f"V{dtype.itemsize}")])
        return self.setdefault(dtype, known)


_NUMPY_DTYPES = _NumPyDTypes()


@functools.cache
def torch_dtype(dtype: DType) -> torch.dtype:
    """Return PyTorch's dtype for NumPy's."""
    result = getattr(torch, dtype.names[0] if dtype.names else dtype.name, None)
    if not isinstance(result, torch.dtype):
        raise TypeError(f"PyTorch has no dtype {dtype}")
    return result


def carries_gradient(tensor: torch.Tensor) -> bool:
    """Return whether autograd follows `tensor`, in either mode."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return _is_forward_mode() and forward_ad.unpack_dual(tensor).tangent is not None


def _is_forward_mode() -> bool:
    # Inside a kernel, autograd has had its turn, and a tangent may not be asked for.
    is_open = forward_ad._current_level >= 0
    return is_open and not torch._C._dispatch_tls_is_dispatch_key_excluded(_AUTOGRAD)


def may_go_direct() -> bool:
    """Return whether only a tensor's own flags could make PyTorch want to see a call."""
    return not (is_watched() or _is_forward_mode())


def is_on_npu(tensor: torch.Tensor) -> bool:
    """Return whether torch_npu has `tensor` on an Ascend NPU, where only an `Operation` runs."""
    return getattr(tensor, "is_npu", False)


def needs_tracing(*tensors: torch.Tensor) -> bool:
    """Return whether PyTorch would miss a call that went straight to the memory of `tensors`."""
    records = torch.is_grad_enabled()
    for tensor in tensors:
        is_subclass = type(tensor).__torch_dispatch__ is not _NO_DISPATCH
        if is_subclass or (records and tensor.requires_grad) or tensor.is_meta or is_on_npu(tensor):
            return True
    return is_watched() or (_is_forward_mode() and any(map(carries_gradient, tensors)))


def is_watched() -> bool:
    """Return whether a transform, a dispatch mode or a tracer wants to see every operation."""
    return bool(is_transformed() or _has_dispatch_mode() or _is_jit_tracing())


def is_exporting() -> bool:
    """Return whether a tracer is recording for `torch.onnx.export`."""
    onnx = sys.modules.get("torch.onnx")
    return onnx is not None and is_watched() and bool(onnx.is_in_onnx_export())


def _leave_to_jit_trace() -> None:
    """Under `torch.jit.trace`, have the whole call recorded before it can freeze an extent."""
    if _is_jit_tracing() and not is_exporting():
        raise importlib.import_module("strew.frameworks.torch._jit_trace").Redirect


def outside_trace(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call `function` unseen by TorchScript's tracer, under which an extent is a tensor."""
    if not _is_jit_tracing():
        return function(*arguments)
    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)
    try:
        return function(*arguments)
    finally:
        torch._C._set_tracing_state(state)


def _has_dispatch_mode() -> bool:
    # `make_fx(pre_dispatch=True)` keeps its mode apart, with a function mode that is quick to find.
    return bool(_count_dispatch_modes() or (_has_function_mode() and _is_included(_PRE_DISPATCH)))


def _is_recorded(tensor: torch.Tensor) -> bool:
    """Return whether a tracer would take for a constant what is read from `tensor`."""
    if not _has_dispatch_mode():
        return bool(_is_jit_tracing())
    proxy_tensor = importlib.import_module("torch.fx.experimental.proxy_tensor")  # Slow.
    mode = proxy_tensor.get_proxy_mode()
    return mode is not None and bool(proxy_tensor.has_proxy_slot(tensor, mode.tracer))


def check_storage(tensor: torch.Tensor, name: str) -> None:
    """Refuse a tensor whose storage has been freed or shrunk, which PyTorch itself would read."""
    while _is_wrapped(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    if type(tensor).__torch_dispatch__ is not _NO_DISPATCH or tensor.is_meta or tensor.is_nested:
        return
    if not torch._C._has_storage(tensor) or tensor._is_zerotensor():
        return
    if _core.exceeds_storage(tensor, tensor.shape, tensor.stride(), tensor.element_size()):
        raise ValueError(
            f"{name} reaches past the end of its storage, which has been freed or shrunk to "
            f"{tensor.untyped_storage().nbytes()} bytes; restore the storage first"
        )


def _check_dense(tensor: torch.Tensor, name: str) -> None:
    if tensor.layout is not torch.strided or tensor.is_quantized or tensor.is_nested:
        raise TypeError(f"{name} is a sparse, nested or quantized tensor; make it a dense one")


def check_writable(tensor: torch.Tensor, name: str) -> None:
    """Refuse a tensor whose elements are not simply those in its memory."""
    _check_dense(tensor, name)
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError(f"{name} is a lazily conjugated or negated view; write to a copy")
    if tensor._is_zerotensor():
        raise ValueError(f"{name} is one of autograd's immutable zero tensors; write to a copy")


@functools.cache
def _framework() -> Framework:
    framework: Framework = importlib.import_module("strew.frameworks.torch._framework").FRAMEWORK
    return framework


@functools.cache
def _segment_nodes() -> object:
    return importlib.import_module("strew.frameworks.torch._segment_nodes")


def _is_autocast(operator: str, device: str) -> bool:
    """Return whether autocast is on, and has `operator` on its list for the device."""
    if device not in ("cpu", "cuda") or not torch.is_autocast_enabled(device):
        return False
    key = f"Autocast{device.upper()}"
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{operator}", key))


def _borrow_threads() -> _core.Executor | None:
    """Return PyTorch's threads, which it lends through its stable C interface from 2.10 on."""
    # Windows, unlike the others, does not search the libraries that a module has loaded.
    library = ctypes.CDLL("torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__)
    functions = [getattr(library, name, None) for name in _THREAD_FUNCTIONS]
    if None in functions:
        return None
    return _core.Executor(*(ctypes.cast(f, ctypes.c_void_p).value or 0 for f in functions if f))


class _Torch(ArrayAdapter):
    executor = _borrow_threads()
    names_streams = True
    has_unsigned_sums = False

    def framework(self, array: Array) -> Framework | None:
        if not needs_tracing(array):
            return None
        _leave_to_jit_trace()
        return _framework()

    def segment_nodes(self, src: Array, index: object) -> Any:
        is_plain = type(src) in (torch.Tensor, torch.nn.Parameter) and type(index) is torch.Tensor
        if not (is_plain and torch.is_grad_enabled() and may_go_direct()):
            return None
        has_floats = (
            src.is_floating_point() and not (src.is_meta or is_on_npu(src)) and src.numel() > 0
        )
        return _segment_nodes() if has_floats else None

    def dtype(self, array: Array) -> DType:
        return _NUMPY_DTYPES[array.dtype]

    def shape(self, array: Array) -> Shape:
        _leave_to_jit_trace()
        return tuple(array.shape)

    def from_dlpack(self, producer: object) -> Array:
        return torch.from_dlpack(producer)

    def as_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        if carries_gradient(array):
            raise TypeError(f"{name} requires grad, but has no gradient in this call; detach it")
        if _is_recorded(array):
            raise TypeError(f"{name} is traced, but this call needs its value; pass a constant")
        is_in_order = array.is_cpu or stream == self.stream(array)
        if is_in_order and (buffer := _core.tensor_buffer(array)) is not None:
            return buffer
        if not (array.is_cpu or array.is_cuda):
            raise ValueError(f"{name} is on {array.device}; move it to the CPU or to CUDA")
        _check_dense(array, name)
        if torch._C._functorch.is_legacy_batchedtensor(array):
            raise TypeError("vectorize=True and is_grads_batched are not supported; use torch.func")
        check_storage(array, name)
        # Autograd passes these around, as the gradient of `sgn` for one, and they have no memory.
        if array._is_zerotensor():
            array = torch.zeros((), dtype=array.dtype, device=array.device).expand(array.shape)
        # DLPack ignores both of these lazy bits.
        if array.is_conj() or array.is_neg():
            array = array.resolve_conj().resolve_neg()
        dtype = _NUMPY_DTYPES[array.dtype]
        # Not every release exports every type, but all export the integers.
        if dtype.isbuiltin != 1:
            array = array.detach().view(_CARRIERS[dtype.itemsize])
        if array.is_cuda and stream != self.stream(array):
            with torch.cuda.device(array.device):
                return dlpack_buffer(array.detach(), stream, dtype)
        try:
            return _core.import_dlpack(to_dlpack(array), dtype)
        except RuntimeError as error:
            raise TypeError(
                f"{name} has no memory to read, as inside torch.func or while tracing"
            ) from error

    def as_output_buffer(self, array: Array, name: str, stream: int = 0) -> Buffer:
        check_writable(array, name)
        return self.as_buffer(array, name, stream)

    def stream(self, array: Array) -> int:
        return _current_stream(array.get_device()) if array.is_cuda else 0

    def empty(self, like: Array, shape: Shape) -> Array:
        return like.new_empty(shape)

    def empty_like(self, like: Array) -> Array:
        return torch.empty_like(like)

    def workspace(self, like: Array, size: int) -> Workspace | None:
        if not like.is_cuda:  # One number may stay on the host while the call runs on a GPU.
            return None
        # Unlike a tensor, this is seen by no mode, and is not filled in deterministic mode.
        storage = torch.UntypedStorage(size, device=like.device)
        return storage.data_ptr(), storage

    def release_cache(self) -> bool:
        torch.cuda.empty_cache()
        return True

    def note_write(self, array: Array) -> None:
        # Without this, autograd would use the new values where it saved the old ones.
        torch.autograd.graph.increment_version(array)

    def namespace(self, array: Array) -> Any:
        return torch

    def from_numpy(self, values: NumPyArray, like: Array) -> Array:
        dtype = torch_dtype(values.dtype)
        is_plain = type(like).__torch_dispatch__ is _NO_DISPATCH
        if like.is_cuda and is_plain and not _has_dispatch_mode():
            return self._upload(values, dtype, like.device)
        if not values.flags.writeable or min(values.strides, default=0) < 0:
            values = values.copy()
        if values.dtype.isbuiltin == 1:
            return torch.from_numpy(values).to(like.device)
        carrier = values.view(_NUMPY_DTYPES[_CARRIERS[values.itemsize]])
        return torch.from_numpy(carrier).view(dtype).to(like.device)

    def _upload(self, values: NumPyArray, dtype: torch.dtype, device: torch.device) -> Array:
        """Do what `.to(device)` does, but without a wait, and so that a graph can capture it."""
        with torch._C._DisableFuncTorch():
            tensor = torch.empty(values.shape, dtype=dtype, device=device)
            stream = self.stream(tensor)
            buffer = self.as_result_buffer(tensor, stream)
        _core.upload(
            buffer, np.ascontiguousarray(values) if any(values.strides) else values, stream
        )
        return tensor

    def astype(self, array: Array, dtype: DType) -> Array:
        if _NUMPY_DTYPES[array.dtype] == dtype:
            return array
        check_storage(array, "an argument")
        return array.to(torch_dtype(dtype))

    def autocast(self, operator: str, x: Array, updates: Array) -> tuple[Array, Array]:
        if x.dtype is updates.dtype or not _is_autocast(operator, x.device.type):
            return x, updates
        is_narrow = x.dtype is torch.get_autocast_dtype(x.device.type)
        if is_narrow and updates.dtype is torch.float32:
            return self.astype(x, self.dtype(updates)), updates
        if x.dtype is torch.float32 and updates.is_floating_point() and updates.itemsize < 4:
            return x, self.astype(updates, self.dtype(x))
        return x, updates

    def nonzero(self, mask: Array) -> Sequence[Array]:
        return tuple(torch.nonzero(mask, as_tuple=True))


ADAPTER = _Torch()
_core.learn_torch(
    torch.Tensor, torch.nn.Parameter, _NUMPY_DTYPES, may_go_direct, torch.is_grad_enabled, ADAPTER
)
