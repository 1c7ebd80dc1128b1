"""The arrays as PyTorch takes them."""

import warnings

import ml_dtypes
import numpy as np
import torch
from torch import Tensor

from benchmarks.workloads import Array, Workload

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


def load(array: Array) -> Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def unload(tensor: Tensor) -> Array:
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def csr_matrix(
    work: Workload,
    columns: Array,
    values: Array,
    width: int,
    dtype: torch.dtype,
    device: str = "cpu",
) -> Tensor:
    """The matrix with `values[i]` at `[work.index[i], columns[i]]`."""
    places = load(np.stack([work.index, columns]))
    shape = (work.destinations, width)
    matrix = (
        torch.sparse_coo_tensor(places, load(values), shape).to(device).coalesce().to_sparse_csr()
    )
    starts, packed = matrix.crow_indices().to(dtype), matrix.col_indices().to(dtype)
    return torch.sparse_csr_tensor(starts, packed, matrix.values(), shape)
