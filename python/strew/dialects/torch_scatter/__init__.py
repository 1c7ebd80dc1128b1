"""The functions of the torch_scatter package, by the rules of its CPU kernels.

`from strew.dialects.torch_scatter import scatter` stands in for the original import, on any kind of
array, with gradients in PyTorch and JAX. Unlike the original, every index and pointer is checked, a
refused call writes nothing, and an index may be int32 as well as int64. The modules have the
original's names, so imports from them carry over too, and every function is also in this package.

- In `min` and `max` the first extreme wins, and gets the whole gradient. Where nothing wins, the
  value is 0 and `arg` is `src.shape[dim]`.
- The integer mean of `segment_coo` and `segment_csr` truncates.
- `scatter_std` has the gradient 0, not NaN, where a group does not vary.
- `scatter_logsumexp` keeps `out` in an empty group, as the package's source does since 2.1.2. As
  there, it ignores a NaN and turns +inf into the largest float.
- `scatter_std` and `scatter_logsumexp` take `exp`, `log` and `sqrt` from the array's own library,
  so their last bits may vary with it.

# The `torch_scatter` package

`packages/torch-scatter` offers this dialect under the original's import name. It has all 25
functions, and the modules `scatter`, `segment_coo`, `segment_csr`, `composite`, `utils` and
`testing`. It adds:

- `torch.ops.torch_scatter`, with the original's 16 operators and their schemas, so that a script
  saved with the original loads. Each function of `composite` has an operator too.
- `torch.jit.script` and `torch.jit.trace`, with gradients, `save` and `load`. A trace freezes no
  size. PyTorch 2.16 has dropped the public names of those four functions.
- `torch.compile` and `torch.export` of every function, whole. A missing `dim_size`, and
  `gather_csr` without `out`, give a size that depends on data, for which PyTorch 2.9 needs
  `torch._dynamo.config.capture_scalar_outputs`.
- Export to ONNX of `scatter_sum`, `scatter_add`, `scatter_mean`, `scatter_std`, and `scatter` with
  their reductions. From a script, PyTorch's older exporter loses a write to `out` if the call's
  result is used too, as it does with the original.

An index must be int64 or int32 even if it is empty, and a result is a plain `Tensor` whatever the
class of `src`.
"""

from strew.dialects.torch_scatter.composite import (
    scatter_log_softmax,
    scatter_logsumexp,
    scatter_softmax,
    scatter_std,
)
from strew.dialects.torch_scatter.scatter import (
    scatter,
    scatter_add,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_sum,
)
from strew.dialects.torch_scatter.segment_coo import (
    gather_coo,
    segment_add_coo,
    segment_coo,
    segment_max_coo,
    segment_mean_coo,
    segment_min_coo,
    segment_sum_coo,
)
from strew.dialects.torch_scatter.segment_csr import (
    gather_csr,
    segment_add_csr,
    segment_csr,
    segment_max_csr,
    segment_mean_csr,
    segment_min_csr,
    segment_sum_csr,
)

__all__ = [
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]
