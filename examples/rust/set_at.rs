//! JAX's `x.at[ids].set(updates)` on column-major data, as a tenferro program holds it: the
//! overwrite that tenferro's own scatter, which adds and clamps, cannot give.
//!
//!     rustc --edition 2021 set_at.rs -L "$(pkg-config --variable=libdir strew)"

use std::ffi::{c_void, CStr};
use std::os::raw::c_char;

/// `strew_tensor`, which has the layout of DLPack's `DLTensor`.
#[repr(C)]
struct RawTensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

const STREW_OK: i32 = 0;
const STREW_DEVICE_CPU: i32 = 1;
const STREW_CODE_INT: u8 = 0;
const STREW_CODE_FLOAT: u8 = 2;

#[link(name = "strew")]
extern "C" {
    fn strew_tenferro_set_at(
        out: *const RawTensor,
        x: *const RawTensor,
        ids: *const RawTensor,
        updates: *const RawTensor,
    ) -> i32;
    fn strew_last_error() -> *const c_char;
}

#[derive(Clone)]
struct Tensor<T> {
    shape: Vec<i64>,
    strides: Vec<i64>,
    data: Vec<T>,
}

impl<T> Tensor<T> {
    fn from_vec_col_major(shape: &[usize], data: Vec<T>) -> Self {
        assert_eq!(data.len(), shape.iter().product());
        let stride = |axis| shape[..axis].iter().product::<usize>() as i64;
        Tensor {
            shape: shape.iter().map(|&extent| extent as i64).collect(),
            strides: (0..shape.len()).map(stride).collect(),
            data,
        }
    }

    fn raw(&self, code: u8) -> RawTensor {
        RawTensor {
            data: self.data.as_ptr() as *mut c_void,
            device_type: STREW_DEVICE_CPU,
            device_id: 0,
            ndim: self.shape.len() as i32,
            code,
            bits: 8 * std::mem::size_of::<T>() as u8,
            lanes: 1,
            shape: self.shape.as_ptr(),
            strides: self.strides.as_ptr(),
            byte_offset: 0,
        }
    }
}

/// The last duplicate wins, a negative id counts from the end, and one out of range is dropped.
fn set_at(x: &Tensor<f64>, ids: &[i64], updates: &Tensor<f64>) -> Result<Tensor<f64>, String> {
    let ids = Tensor::from_vec_col_major(&[ids.len()], ids.to_vec());
    let mut out = x.clone();
    let raw_out = RawTensor {
        data: out.data.as_mut_ptr().cast(),
        ..out.raw(STREW_CODE_FLOAT)
    };
    // SAFETY: each tensor describes a vector that outlives the call, and only `out` is written.
    unsafe {
        match strew_tenferro_set_at(
            &raw_out,
            &x.raw(STREW_CODE_FLOAT),
            &ids.raw(STREW_CODE_INT),
            &updates.raw(STREW_CODE_FLOAT),
        ) {
            STREW_OK => Ok(out),
            _ => Err(CStr::from_ptr(strew_last_error()).to_string_lossy().into()),
        }
    }
}

fn main() -> Result<(), String> {
    let x = Tensor::from_vec_col_major(&[3], vec![10.0, 11.0, 12.0]);
    for ids in [&[1][..], &[1, 1], &[5], &[-1]] {
        let updates = Tensor::from_vec_col_major(&[ids.len()], vec![99.0; ids.len()]);
        println!("set {:?}: {:?}", ids, set_at(&x, ids, &updates)?.data);
    }

    // A row of a column-major matrix is not contiguous; the strides say so, and nothing is moved.
    let matrix = Tensor::from_vec_col_major(&[3, 2], vec![10.0, 11.0, 12.0, 20.0, 21.0, 22.0]);
    let rows = Tensor::from_vec_col_major(&[2, 2], vec![1.0, 2.0, 3.0, 4.0]);
    println!("rows [-1, 0]: {:?}", set_at(&matrix, &[-1, 0], &rows)?.data);
    Ok(())
}
