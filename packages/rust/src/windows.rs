use std::marker::PhantomData;
use std::mem::size_of;

use crate::ffi;

/// StableHLO's scatter dimension numbers, with its names and meanings.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ScatterDims<'a> {
    pub update_window_dims: &'a [i64],
    pub inserted_window_dims: &'a [i64],
    pub scatter_dims_to_operand_dims: &'a [i64],
    pub index_vector_dim: i64,
    pub input_batching_dims: &'a [i64],
    pub scatter_indices_batching_dims: &'a [i64],
}

/// StableHLO's gather dimension numbers, with its names and meanings.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default)]
pub struct GatherDims<'a> {
    pub offset_dims: &'a [i64],
    pub collapsed_slice_dims: &'a [i64],
    pub start_index_map: &'a [i64],
    pub index_vector_dim: i64,
    pub operand_batching_dims: &'a [i64],
    pub start_indices_batching_dims: &'a [i64],
}

pub(crate) fn list(items: &[i64]) -> ffi::List<'_> {
    ffi::List {
        items: items.as_ptr(),
        size: items.len(),
        borrow: PhantomData,
    }
}

impl ScatterDims<'_> {
    pub(crate) fn raw(&self) -> ffi::ScatterDims<'_> {
        ffi::ScatterDims {
            struct_size: size_of::<ffi::ScatterDims>(),
            update_window_dims: list(self.update_window_dims),
            inserted_window_dims: list(self.inserted_window_dims),
            scatter_dims_to_operand_dims: list(self.scatter_dims_to_operand_dims),
            index_vector_dim: self.index_vector_dim,
            input_batching_dims: list(self.input_batching_dims),
            scatter_indices_batching_dims: list(self.scatter_indices_batching_dims),
        }
    }
}

impl GatherDims<'_> {
    pub(crate) fn raw(&self) -> ffi::GatherDims<'_> {
        ffi::GatherDims {
            struct_size: size_of::<ffi::GatherDims>(),
            offset_dims: list(self.offset_dims),
            collapsed_slice_dims: list(self.collapsed_slice_dims),
            start_index_map: list(self.start_index_map),
            index_vector_dim: self.index_vector_dim,
            operand_batching_dims: list(self.operand_batching_dims),
            start_indices_batching_dims: list(self.start_indices_batching_dims),
        }
    }
}
