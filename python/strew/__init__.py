"""Exact, fast scatter and gather.

Every result has the bits of the plain serial loop, at any thread count and on any device.

>>> import numpy as np, strew
>>> strew.scatter(np.array([10, 11, 12]), [1, 1, -1], [1, 2, 3], "add")
array([10, 14, 15])

What follows holds for every function.

# Kinds of array

Arrays are read and written where they lie, and one call may mix kinds that share a device. A new
result has the kind and the device of `x`. Scalars and lists are sent to that device, but an array
is never moved: one on another device is an error. `import strew` imports no framework.

- **NumPy.** A result keeps the memory order of `x`.
- **PyTorch.** On the CPU, or on CUDA's current stream. A view of a freed or shrunk storage is
  refused. See `strew.frameworks.torch`.
- **JAX.** Arrays are immutable, so `out` must be a `jax.Ref`. See `strew.frameworks.jax`.
- **TensorFlow.** Tensors and variables on the CPU, never as `out`. A result may be copied into its
  tensor. See `strew.frameworks.tensorflow`.
- **Keras.** A variable stands for its `value`, gradient included.
- **CuPy.** On the current stream.
- **Dask.** The result is lazy. The manual's page on Dask lists the functions that take such arrays.
- **pandas.** A Series or DataFrame is read by position, and is never an `out`.
- **Any other DLPack producer.** A result comes from the array's `__array_namespace__`. Without
  that, the result is a NumPy array on the CPU, and a call on a GPU needs `out`. An `out` needs
  DLPack 1.0, which says whether an array is read-only.

# Types

- Arithmetic takes bool, the integers of 8 to 64 bits, float16, bfloat16, float32, float64,
  complex64 and complex128.
- Any other dtype of 1, 2, 4, 8 or 16 bytes, such as an 8-bit float, can be set and gathered.
- NumPy's datetimes and timedeltas also take "min" and "max", where NaT acts as a NaN. All arrays of
  a call must have one unit.
- In NumPy, bfloat16 and the 8-bit floats are the types of `ml_dtypes`. `np.load` gives them back as
  the void types `V2` and `V1`, which are refused, so add `.view(ml_dtypes.bfloat16)`.
- Masked arrays, columns with missing values and object dtypes are refused.

# Conversion

- A scalar or a list converts by value. A float rounds to the dtype of `x`. A number that does not
  fit, or a fraction for an array of integers, is refused.
- An array of updates converts only if no value of its dtype could change. So int32 converts to
  float64, but int64 does not, nor does float64 convert to float32.
- An index has any integer type, and is widened before any arithmetic. An unsigned index is never
  negative. Python integers must fit in int64, or all in uint64. Bools are masks in a key of
  `strew.at`, and are refused elsewhere.
- An input in the other byte order is converted, and such an `out` is refused.

# Layouts

An array may have up to 16 axes and any strides, and may be 0-d, empty, unaligned or memory-mapped.
An input may be read-only or broadcast, and if it overlaps the output it is read as it was before
the call. `out` must not overlap itself: slices and transposes are fine, but a broadcast array
raises `ValueError`.

# Errors

A refused call writes nothing.

| Class | Cause |
| --- | --- |
| `IndexError` | an index value, or a key that does not fit `x` |
| `TypeError` | a dtype, an op on it, a fraction for integers, or an unusable kind of array |
| `ValueError` | a shape, an axis, an option, a number that does not fit, or an unusable `out` |
| `MemoryError` | no memory for the result or for temporary work |
| `RuntimeError` | a failure that a GPU reported |

# Threads and processes

- Any number of threads may call at once, and large calls release the GIL. No other thread may write
  to a call's arguments while it runs. A daemon thread may be inside a call at exit.
- A forked child, such as a data loader's worker, can call strew and use its parent's plans. The
  child runs on strew's own threads, and not on PyTorch's.
- Ctrl-C takes effect when the running call returns.
"""

import importlib as _importlib

# Every name loads on first use. `python -m strew` runs this file before the command can answer
# Ctrl-C, so it imports nothing slow: not NumPy, not the extension, and not even `typing`.
_SUBMODULES = ("dialects", "frameworks", "testing")
_DEFINED_IN = {
    name: module
    for module, names in {
        "_api.at": ["at"],
        "_api.caches": ["read_cache", "read_paged_cache", "update_cache", "update_paged_cache"],
        "_core": ["Plan"],
        "_dims": ["GatherDims", "ScatterDims"],
        "_api.explain": ["Explanation", "explain"],
        "_api.gather": ["gather", "gather_elements", "gather_nd", "gather_windows"],
        "_api.gather_scatter": ["gather_dot", "gather_scatter"],
        "_api.patch": ["Patch", "patch"],
        "_api.plan": ["plan", "plan_edges", "plan_from_offsets"],
        "_report": ["Report"],
        "_api.scatter": ["scatter", "scatter_elements", "scatter_nd", "scatter_windows"],
        "_api.segments": [
            "coalesce",
            "segment_argmax",
            "segment_argmin",
            "segment_log_softmax",
            "segment_reduce",
            "segment_softmax",
        ],
        "_dispatch.status": ["index_status"],
        "_api.threads": ["get_num_threads", "set_num_threads"],
        "porting._comparison.compare": ["compare"],
        "porting._comparison.results": ["Comparison"],
        "porting._verification.verify": ["verify"],
        "porting._verification.verdicts": ["Verification"],
    }.items()
    for name in names
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from strew import dialects, frameworks, testing
    from strew._api.at import at
    from strew._api.caches import read_cache, read_paged_cache, update_cache, update_paged_cache
    from strew._api.explain import Explanation, explain
    from strew._api.gather import gather, gather_elements, gather_nd, gather_windows
    from strew._api.gather_scatter import gather_dot, gather_scatter
    from strew._api.patch import Patch, patch
    from strew._api.plan import plan, plan_edges, plan_from_offsets
    from strew._api.scatter import scatter, scatter_elements, scatter_nd, scatter_windows
    from strew._api.segments import (
        coalesce,
        segment_argmax,
        segment_argmin,
        segment_log_softmax,
        segment_reduce,
        segment_softmax,
    )
    from strew._api.threads import get_num_threads, set_num_threads
    from strew._core import Plan
    from strew._dims import GatherDims, ScatterDims
    from strew._dispatch.status import index_status
    from strew._report import Report
    from strew.porting._comparison.compare import compare
    from strew.porting._comparison.results import Comparison
    from strew.porting._verification.verdicts import Verification
    from strew.porting._verification.verify import verify

    __version__: str
else:
    del TYPE_CHECKING

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            value = _importlib.import_module(f"strew.{name}")
        elif name in _DEFINED_IN:
            value = getattr(_importlib.import_module(f"strew.{_DEFINED_IN[name]}"), name)
        elif name == "__version__":
            value = _importlib.import_module("strew._core").version()
        else:
            raise AttributeError(f"module 'strew' has no attribute {name!r}")
        return globals().setdefault(name, value)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Comparison",
    "Explanation",
    "GatherDims",
    "Patch",
    "Plan",
    "Report",
    "ScatterDims",
    "Verification",
    "__version__",
    "at",
    "coalesce",
    "compare",
    "dialects",
    "explain",
    "frameworks",
    "gather",
    "gather_dot",
    "gather_elements",
    "gather_nd",
    "gather_scatter",
    "gather_windows",
    "get_num_threads",
    "index_status",
    "patch",
    "plan",
    "plan_edges",
    "plan_from_offsets",
    "read_cache",
    "read_paged_cache",
    "scatter",
    "scatter_elements",
    "scatter_nd",
    "scatter_windows",
    "segment_argmax",
    "segment_argmin",
    "segment_log_softmax",
    "segment_reduce",
    "segment_softmax",
    "set_num_threads",
    "testing",
    "update_cache",
    "update_paged_cache",
    "verify",
]
