//! The part of `strew.h` that the crate uses.
//!
//! A call is safe if each pointer is valid until it returns, each tensor's elements lie in memory
//! of its dtype, and nothing else uses the output or changes an input meanwhile. The library checks
//! all the rest, keeps no pointer and never unwinds. The tensors of a `View`, a `ViewMut` and an
//! `Index` meet those terms while they are borrowed.

use std::marker::PhantomData;
use std::os::raw::{c_char, c_void};

#[cfg(test)]
mod tests;

pub const OK: i32 = 0;
pub const MAX_RANK: usize = 16;
pub const DEVICE_CPU: i32 = 1;
pub const NONE: i64 = i64::MIN;

pub const CODE_INT: u8 = 0;
pub const CODE_UINT: u8 = 1;
pub const CODE_FLOAT: u8 = 2;
pub const CODE_BFLOAT: u8 = 4;
pub const CODE_COMPLEX: u8 = 5;
pub const CODE_BOOL: u8 = 6;

pub const KEY_INDEX: i32 = 1;
pub const KEY_SLICE: i32 = 2;
pub const KEY_NEW_AXIS: i32 = 3;
pub const KEY_ELLIPSIS: i32 = 4;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Device {
    pub r#type: i32,
    pub id: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    pub data: *mut c_void,
    pub device: Device,
    pub ndim: i32,
    pub dtype: DType,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
    pub borrow: PhantomData<&'a ()>,
}

#[repr(C)]
#[derive(Default)]
pub struct Shape {
    pub ndim: i32,
    pub extents: [i64; MAX_RANK],
}

#[repr(C)]
pub struct Options<'a> {
    pub struct_size: usize,
    pub negative: i32,
    pub bounds: i32,
    pub accumulator: i32,
    pub nan: i32,
    pub exclude_self: i32,
    pub backend: i32,
    pub fill_value: *const c_void,
    pub threads: i64,
    pub parallel_for: Option<ParallelFor>,
    pub pool: *mut c_void,
    pub scratch_limit: usize,
    pub stream: *mut c_void,
    pub index_status: *mut i32,
    pub include_zeros: i64,
    pub segment_axis: i64,
    pub ddof: i64,
    pub borrow: PhantomData<&'a ()>,
}

pub type Task = unsafe extern "C" fn(*mut c_void, i32);
pub type ParallelFor = unsafe extern "C" fn(*mut c_void, i32, Task, *mut c_void);

#[repr(C)]
pub struct List<'a> {
    pub items: *const i64,
    pub size: usize,
    pub borrow: PhantomData<&'a ()>,
}

#[repr(C)]
pub struct ScatterDims<'a> {
    pub struct_size: usize,
    pub update_window_dims: List<'a>,
    pub inserted_window_dims: List<'a>,
    pub scatter_dims_to_operand_dims: List<'a>,
    pub index_vector_dim: i64,
    pub input_batching_dims: List<'a>,
    pub scatter_indices_batching_dims: List<'a>,
}

#[repr(C)]
pub struct GatherDims<'a> {
    pub struct_size: usize,
    pub offset_dims: List<'a>,
    pub collapsed_slice_dims: List<'a>,
    pub start_index_map: List<'a>,
    pub index_vector_dim: i64,
    pub operand_batching_dims: List<'a>,
    pub start_indices_batching_dims: List<'a>,
}

#[repr(C)]
pub struct KeyPart<'a> {
    pub kind: i32,
    pub index: Option<&'a Tensor<'a>>,
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

#[repr(C)]
pub struct Plan {
    _opaque: [u8; 0],
}

#[rustfmt::skip]
extern "C" {
    pub fn strew_last_error() -> *const c_char;

    pub fn strew_scatter(out: &Tensor, x: &Tensor, index: &Tensor, updates: &Tensor, op: i32,
        axis: i32, options: &Options) -> i32;
    pub fn strew_scatter_nd(out: &Tensor, x: &Tensor, indices: &Tensor, updates: &Tensor, op: i32,
        options: &Options) -> i32;
    pub fn strew_scatter_elements(out: &Tensor, x: &Tensor, index: &Tensor, updates: &Tensor,
        op: i32, axis: i32, options: &Options) -> i32;
    pub fn strew_scatter_windows(out: &Tensor, x: &Tensor, indices: &Tensor, updates: &Tensor,
        op: i32, dims: &ScatterDims, options: &Options) -> i32;
    pub fn strew_scatter_at(out: &Tensor, x: &Tensor, key: *const KeyPart, key_size: i32,
        updates: &Tensor, op: i32, options: &Options) -> i32;
    pub fn strew_update_cache(cache: &Tensor, starts: &Tensor, updates: &Tensor, axis: i32,
        options: &Options) -> i32;

    pub fn strew_gather(out: &Tensor, x: &Tensor, index: &Tensor, axis: i32,
        options: &Options) -> i32;
    pub fn strew_gather_nd(out: &Tensor, x: &Tensor, indices: &Tensor, options: &Options) -> i32;
    pub fn strew_gather_elements(out: &Tensor, x: &Tensor, index: &Tensor, axis: i32,
        options: &Options) -> i32;
    pub fn strew_gather_windows(out: &Tensor, x: &Tensor, indices: &Tensor, dims: &GatherDims,
        slice_sizes: List, options: &Options) -> i32;
    pub fn strew_gather_at(out: &Tensor, x: &Tensor, key: *const KeyPart, key_size: i32,
        options: &Options) -> i32;
    pub fn strew_read_cache(out: &Tensor, cache: &Tensor, starts: &Tensor, length: i64, axis: i32,
        options: &Options) -> i32;

    pub fn strew_create_plan(index: &Tensor, size: i64, options: &Options,
        plan: &mut *mut Plan) -> i32;
    pub fn strew_create_plan_from_offsets(offsets: &Tensor, options: &Options,
        plan: &mut *mut Plan) -> i32;
    pub fn strew_plan_index(plan: *const Plan) -> *const Tensor<'static>;
    pub fn strew_destroy_plan(plan: *mut Plan);

    pub fn strew_segment_shape(data: &Tensor, ids: &Tensor, num_segments: i64, options: &Options,
        shape: &mut Shape) -> i32;
    pub fn strew_segment_reduce(out: &Tensor, data: &Tensor, ids: &Tensor, op: i32,
        options: &Options) -> i32;
    pub fn strew_segment_softmax(out: &Tensor, data: &Tensor, ids: &Tensor, num_segments: i64,
        options: &Options) -> i32;
    pub fn strew_segment_log_softmax(out: &Tensor, data: &Tensor, ids: &Tensor, num_segments: i64,
        options: &Options) -> i32;

    pub fn strew_tenferro_scatter(out: &Tensor, operand: &Tensor, indices: &Tensor,
        updates: &Tensor, config: &ScatterDims) -> i32;
    pub fn strew_tenferro_gather(out: &Tensor, operand: &Tensor, indices: &Tensor,
        config: &GatherDims, slice_sizes: List) -> i32;
    pub fn strew_tenferro_set_at(out: &Tensor, x: &Tensor, ids: &Tensor, updates: &Tensor) -> i32;
}
