"""The arrays as PyTorch takes them."""

import warnings

import ml_dtypes
import numpy as np
import torch
from torch import Tensor

from benchmarks.workloads import Array, Workload

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")

_TYPES_THAT_NUMPY_LACKS = {
    np.dtype(ml_dtypes.bfloat16): torch.bfloat16,
    np.dtype(ml_dtypes.float8_e4m3fn): torch.float8_e4m3fn,
}


def load(array: Array) -> Tensor:
    """On the same memory, unless it is called under `with torch.device(...)` of another device."""
    if dtype := _TYPES_THAT_NUMPY_LACKS.get(array.dtype):
        return load(array.view(f"i{array.itemsize}")).view(dtype)
    return torch.as_tensor(torch.from_numpy(array))


def unload(tensor: Tensor) -> Array:
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy()


def csr_matrix(
    work: Workload, columns: Array, values: Array, width: int, dtype: torch.dtype
) -> Tensor:
    """The matrix with `values[i]` at `[work.index[i], columns[i]]`."""
    places = load(np.stack([work.index, columns]))
    shape = (work.destinations, width)
    matrix = torch.sparse_coo_tensor(places, load(values), shape).coalesce().to_sparse_csr()
    starts, packed = matrix.crow_indices().to(dtype), matrix.col_indices().to(dtype)
    return torch.sparse_csr_tensor(starts, packed, matrix.values(), shape)
