from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeAlias, final

from strew._types import Accumulator, Array, ArrayLike, Bounds, DType, Negative, NumPyArray, Shape

@final
class DeviceArray:
    @property
    def dtype(self) -> DType: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def ndim(self) -> int: ...
    @property
    def device_id(self) -> int: ...

@final
class Plan:
    @property
    def size(self) -> int | Shape: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def ndim(self) -> int: ...
    @property
    def negative(self) -> Negative | None: ...
    @property
    def bounds(self) -> Bounds: ...
    @property
    def device(self) -> str: ...
    @property
    def _address(self) -> int: ...
    @property
    def _for_dynamo(self) -> tuple[Array, int | Shape, Negative, Bounds]: ...
    def _export(self, stream: int, /) -> object: ...

_Buffer: TypeAlias = NumPyArray | DeviceArray | Plan

@final
class Overrides:
    def __init__(
        self,
        threads: int | None,
        backend: str | None,
        isa: str | None,
        strategy: str | None,
        eager_threads: bool,
        cache_bytes: int,
        scratch_limit: int | None,
        count: bool,
    ) -> None: ...
    @property
    def steps_resolved(self) -> int: ...
    @property
    def steps_dealt(self) -> int: ...
    @property
    def elements(self) -> int: ...
    @property
    def vector_elements(self) -> int: ...

@final
class Executor:
    def __init__(self, parallel_for: int, get_num_threads: int, /) -> None: ...
    @property
    def loops(self) -> int: ...

@final
class Settings:
    def __init__(
        self,
        stream: int,
        executor: Executor | None,
        status: _Buffer | None,
        negative: str | None,
        bounds: str | None,
        accumulator: Accumulator | None,
        nan: str | None,
        fill_value: NumPyArray | None,
        threads: int | None,
        backend: str | None,
    ) -> None: ...

@final
class UniqueIds:
    def __init__(self, ids: _Buffer, num_segments: int | None, settings: Settings, /) -> None: ...
    def __len__(self) -> int: ...
    def write(self, distinct: _Buffer, ranks: _Buffer, settings: Settings, /) -> None: ...
    def sums_shape(self, data: _Buffer, /) -> Shape: ...
    def coalesce(
        self, unique_ids: _Buffer, sums: _Buffer, data: _Buffer, settings: Settings, /
    ) -> None: ...

@final
class Shortcut:
    autograph_info__: None
    def __call__(self, *args: Any, **options: Any) -> Any: ...

@final
class PendingCall:
    @property
    def form(self) -> str: ...
    @property
    def is_step(self) -> bool: ...
    @property
    def is_scatter(self) -> bool: ...
    @property
    def parts(self) -> int: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def strides(self) -> Shape: ...
    @property
    def element_type(self) -> str: ...

@final
class Replay:
    def __init__(
        self,
        call: PendingCall,
        column_major: bool,
        negative: str | None = None,
        bounds: str | None = None,
        flat_bounds: bool | None = None,
        unchecked: bool = False,
        index_type: str | None = None,
        cuts_start: bool = False,
        offset_type: str | None = None,
        wraps_leading_axes: bool = False,
    ) -> None: ...
    def rules(self) -> dict[str, Any]: ...
    def check(self) -> None: ...
    @property
    def lookup_count(self) -> int: ...
    @property
    def deviates_in_range(self) -> bool: ...
    def is_in_range(self, first: int, limit: int, /) -> bool: ...
    def count(self, begin: int, end: int, width: int, first: int, limit: int, /) -> NumPyArray: ...
    def pairs(
        self, begin: int, end: int, first: int, limit: int, /
    ) -> tuple[NumPyArray, NumPyArray, int]: ...
    def tuple_at(self, position: int, /) -> tuple[int, ...]: ...
    def read_x(self, begin: int, to: NumPyArray, /) -> None: ...
    def read_updates(self, positions: NumPyArray, to: NumPyArray, /) -> None: ...
    def fold(
        self,
        values: NumPyArray,
        slots: NumPyArray,
        updates: NumPyArray,
        op: str,
        accumulator: str,
        include_self: bool,
        nan: str,
        replaces_stored_nan: bool,
        /,
    ) -> None: ...

class Explained(BaseException): ...
class Redirect(Exception): ...  # noqa: N818 - it is no error

overrides: ContextVar[Overrides]
XLA_FFI_VERSION: tuple[int, int]
explaining: ContextVar[bool | Callable[[PendingCall], object]]

def call(
    name: str,
    x: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike = None,
    op: str | None = None,
    out: Array | None = None,
    axis: int = 0,
    negative: str | None = None,
    bounds: str | None = None,
    threads: int | None = None,
    backend: str | None = None,
    accumulator: Accumulator | None = None,
    include_self: bool = True,
    nan: str | None = None,
    fill_value: ArrayLike = None,
    dims: tuple[Any, ...] | None = None,
    slice_sizes: Iterable[int] | None = None,
    batch_dims: int | None = None,
    mode: str | None = None,
    widen: bool = True,
) -> Array: ...
def make_shortcut(
    kind: type[Shortcut],
    function: Callable[..., Any],
    defaults: tuple[object, ...],
    places: dict[str, int],
    positional: int,
    /,
) -> Shortcut: ...
def outline_operation(
    text: str, x: _Buffer, indices: list[_Buffer], values: list[_Buffer], /
) -> tuple[Shape, str | None, bool, bool, int]: ...
def run_operation(
    text: str,
    out: _Buffer,
    x: _Buffer,
    indices: list[_Buffer],
    values: list[_Buffer],
    settings: Settings,
    /,
) -> None: ...
def make_passage(kind: type[Shortcut], function: Callable[..., Any], /) -> Shortcut: ...
def show_as_call(kind: type[Shortcut], function: Callable[..., Any], /) -> None: ...
def learn_torch(
    tensor_type: type,
    parameter_type: type,
    numpy_dtypes: dict[Any, DType],
    may_go_direct: Callable[[], bool],
    is_grad_enabled: Callable[[], bool],
    kind: object,
    /,
) -> None: ...
def tensor_buffer(tensor: Array, /) -> NumPyArray | DeviceArray | None: ...
def exceeds_storage(tensor: Array, shape: Shape, strides: Shape, itemsize: int, /) -> bool: ...
def is_versioned_dlpack(capsule: object, /) -> bool: ...
def import_dlpack(capsule: object, dtype: DType | None = None) -> NumPyArray | DeviceArray: ...
def operators() -> list[dict[str, Any]]: ...
def infer_tensor_scatter_sub(
    x: Iterable[int], indices: Iterable[int], updates: Iterable[int] | None
) -> Shape: ...
def xla_handlers() -> dict[str, object]: ...
def xla_tasks_scheduled() -> int: ...
def locate(
    out: NumPyArray, tuples: NumPyArray, extents: Shape, negative: str, bounds: str
) -> bool: ...
def version() -> str: ...
def get_num_threads() -> int: ...
def set_num_threads(threads: int, /) -> None: ...
def active_isa() -> str: ...
def available_isas() -> list[str]: ...
def cuda_devices() -> list[str]: ...
def backends() -> list[str]: ...
def make_plan(index: _Buffer, size: int | Shape, settings: Settings, /) -> Plan: ...
def gather_scatter(
    out: _Buffer,
    out_is_new: bool,
    x: _Buffer,
    source_index: _Buffer,
    target_index: _Buffer,
    op: str,
    weights: _Buffer | None,
    include_self: bool | None,
    settings: Settings,
    /,
) -> None: ...
def row_start(op: str, include_self: bool | None, /) -> tuple[int, bool]: ...
def check_segment_types(data: _Buffer, result: _Buffer, /) -> None: ...
def segment_shape(
    name: str, data: _Buffer, ids: _Buffer, num_segments: int | None, settings: Settings, /
) -> Shape: ...
def segment_reduce(
    out: _Buffer, data: _Buffer, ids: _Buffer, op: str, settings: Settings, /
) -> None: ...
def segment_arg(
    out: _Buffer, data: _Buffer, ids: _Buffer, maximum: bool, settings: Settings, /
) -> None: ...
def segment_softmax(
    out: _Buffer,
    data: _Buffer,
    ids: _Buffer,
    num_segments: int | None,
    log: bool,
    settings: Settings,
    /,
) -> None: ...
def tensorflow_executions() -> dict[str, int]: ...
def tensorflow_register_kernels(find: Callable[[str], int], /) -> None: ...
def torch_to_element(element: NumPyArray, number: NumPyArray, /) -> None: ...
def torch_scatter_value(
    out: _Buffer,
    input: _Buffer,
    dim: int,
    index: _Buffer,
    value: NumPyArray,
    reduce: str,
    settings: Settings,
    /,
) -> None: ...
def torch_index_add(
    out: _Buffer,
    input: _Buffer,
    dim: int,
    index: _Buffer,
    source: _Buffer,
    alpha: NumPyArray,
    settings: Settings,
    /,
) -> None: ...
def torch_scatter_shape(
    function: str,
    src: _Buffer,
    index: _Buffer,
    dim: int,
    dim_size: int | None,
    settings: Settings,
    /,
) -> Shape: ...
def torch_scatter_run(
    function: str,
    out: _Buffer,
    given: bool,
    arg: _Buffer | None,
    src: _Buffer,
    index: _Buffer,
    dim: int,
    reduce: str,
    settings: Settings,
    /,
) -> None: ...
def torch_scatter_softmax(
    out: _Buffer,
    src: _Buffer,
    index: _Buffer,
    dim: int,
    eps: float | None,
    dim_size: int | None,
    settings: Settings,
    /,
) -> None: ...
def jax_segment_shape(
    data: Array, ids: Array, num_segments: int | None, settings: Settings, /
) -> Shape: ...
def jax_segment(
    out: Array,
    data: Array,
    ids: Array,
    op: str,
    bucket_size: int | None,
    mode: str,
    settings: Settings,
    /,
) -> None: ...
def tensorflow_scatter_nd(
    out: Array, indices: Array, updates: Array, policy: str, settings: Settings, /
) -> None: ...
def tensorflow_segment_shape(data: Array, ids: Array, num_segments: int, /) -> Shape: ...
def tensorflow_segment(
    out: Array, data: Array, ids: Array, op: str, settings: Settings, /
) -> None: ...
def tensorflow_sqrt_n(out: Array, data: Array, ids: Array, settings: Settings, /) -> None: ...
def numpy_put(a: Array, ind: Array, v: Array, mode: str, settings: Settings, /) -> None: ...
def numpy_put_flat(arr: Array, indices: Array, values: Array, settings: Settings, /) -> None: ...
def numpy_take_flat(out: Array, arr: Array, indices: Array, settings: Settings, /) -> None: ...
def numpy_bincount_length(x: Array, minlength: int, settings: Settings, /) -> int: ...
def numpy_bincount(out: Array, x: Array, weights: Array | None, settings: Settings, /) -> None: ...
