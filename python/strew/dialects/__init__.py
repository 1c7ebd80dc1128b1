"""Other systems' scatters and gathers, under their own names and by their own rules.

A dialect takes any kind of array, and never imports the system that it describes. Each is loaded
on first use, as in `strew.dialects.jax`.

Every dialect raises strew's classes of error, and takes Python scalars and lists for arrays. Unless
its own page says otherwise, those convert by value. So a few spellings that an original refuses are
accepted, such as a whole float for an integer tensor, or `0` for `False`.

In C++ a dialect is `strew::dialects::NAME`, from `strew/dialects/NAME.hpp`. Those functions cast
nothing, so their tensors must have one dtype. Their last argument, an `Options`, gives the stream,
the status word and the threads; an option that could change a result is refused.

# Rounding and NaN

| Calls | 16-bit floats are rounded | NaN in `min` and `max` |
| --- | --- | --- |
| `jax`, `stablehlo` | at each update | spreads |
| `tensorflow.*_nd` | at each update | a NaN update is ignored |
| `tensorflow.unsorted_segment_*` | at each update | spreads |
| `torch.scatter*` | once | spreads |
| `torch.index_*` | at each update, but see `index_add` | spreads |
| `torch_scatter` | once; `mul` at each update | a NaN update is ignored |
| `numpy` | at each update | spreads; `fmin` and `fmax` ignore it |
| `onnx` | at each update; `mean` once | a NaN update wins; a stored NaN is replaced |
| `ascend.tensor_scatter_sub` | at each update | |

# Operators by name

From C, or with `strew::Call` in C++, a request names an operator. Its `mode` carries the original's
own attribute, and an empty one stands for the default. Where the original starts from a constant,
the request may leave `x` out.

- `jax.at`, `jax.lax.scatter` and `jax.segment` take the ops `set`, `add`, `sub`, `mul`, `min` and
  `max`. They, `jax.at.get` and `jax.lax.gather` take the modes `promise_in_bounds`, `clip`, `drop`
  and `fill`.
- `stablehlo.scatter` takes any op but `mean`, and the option `bounds` may be `drop`.
- `tensorflow.tensor_scatter_nd_*`, `tensorflow.scatter_nd` and `tensorflow.gather_nd` take the
  modes `DEFAULT`, `ERROR` and `IGNORE`.
- `tensorflow.unsorted_segment` takes the ops `add`, `mul`, `min`, `max` and `mean`.
- `torch.scatter` and `torch.scatter.value` take the modes `add` and `multiply`.
- `torch.index_reduce` takes the modes `prod`, `mean`, `amax` and `amin`, and `torch.scatter_reduce`
  also `sum`.
- `torch.index_add` takes the mode `scaled`, if the source was multiplied by an `alpha`.
- `torch.index_put` takes the mode `accumulate`.
- `torch_scatter.segment_coo` and `torch_scatter.segment_csr` take the modes `sum`, `add`, `mean`,
  `min` and `max`, and `torch_scatter.scatter` also `mul`.
- `numpy.put`, on a 1-D `x`, takes the modes `raise`, `wrap` and `clip`.
- `onnx.scatter_nd` and `onnx.scatter_elements` take the modes `none`, `add`, `mul`, `max`, `min`
  and `mean`.
- `onnx.tensor_scatter` takes the modes `linear` and `circular`.
- `ascend.scatter` takes the modes `update` and `none`.
- `ascend.tensor_scatter_sub` takes the mode `flat_bounds`.
- `ascend.scatter_pa_kv_cache` takes a request for each cache, with the mode `Norm`, which is the
  default here, or `PA_NZ`.
- `ascend.quant_scatter` takes the mode `update`, a `scale` and any `zero_point`.

The other operators, such as `numpy.add.at` and `tenferro.gather`, have their function's name and
take no op or mode. strew's own have no prefix, as in `scatter_nd`, and those of `strew.at` are `at`
and `at.get`.

A name with a slash is a variant. `/arg` also writes `positions`, `/buckets` takes a `bucket_size`,
and `/flat` counts through all axes of `x`. `coalesce/by_rank` sums by ranks that are known already,
and skips any out of range.
"""

from strew import _lazy

__dir__, __getattr__ = _lazy.lazy_submodules(__name__, __path__, "dialect")
