use std::marker::PhantomData;
use std::os::raw::c_void;

use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{self, MAX_RANK};

/// Where a tensor's elements lie in a slice. Each constructor ensures that all lie inside it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    rank: usize,
    shape: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
    offset: usize,
}

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::Value, message))
}

/// The number of elements. It refuses a shape in which any product of extents overflows `isize`.
fn count_elements(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        return refuse(format!("shape {shape:?} has more than {MAX_RANK} axes"));
    }
    let product = shape.iter().try_fold(1_isize, |product, &extent| {
        product.checked_mul(extent.max(1).try_into().ok()?)
    });
    match product {
        Some(_) => Ok(shape.iter().product()),
        None => refuse(format!("shape {shape:?} is too large")),
    }
}

impl Layout {
    /// One axis. Elements are never of size 0, so the length of a slice fits.
    pub fn whole(length: usize) -> Self {
        Self {
            rank: 1,
            shape: [length as i64; MAX_RANK],
            strides: [1; MAX_RANK],
            offset: 0,
        }
    }

    pub fn row_major(length: usize, shape: &[usize]) -> Result<Self> {
        Self::dense(length, shape, (0..shape.len()).rev())
    }

    pub fn column_major(length: usize, shape: &[usize]) -> Result<Self> {
        Self::dense(length, shape, 0..shape.len())
    }

    fn dense(
        length: usize,
        shape: &[usize],
        fastest_axes_first: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let count = count_elements(shape)?;
        if count != length {
            return refuse(format!(
                "shape {shape:?} has {count} elements, but the slice has {length}"
            ));
        }
        let mut strides = [0; MAX_RANK];
        let mut stride = 1;
        for axis in fastest_axes_first {
            strides[axis] = stride;
            stride *= shape[axis] as isize;
        }
        Self::strided(length, shape, &strides[..shape.len()], 0)
    }

    pub fn strided(
        length: usize,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let is_empty = count_elements(shape)? == 0;
        if strides.len() != shape.len() {
            return refuse(format!(
                "shape {shape:?} and strides {strides:?} differ in length"
            ));
        }
        // An empty tensor has no addresses, so its strides and offset stay 0.
        let mut layout = Self {
            rank: shape.len(),
            shape: [0; MAX_RANK],
            strides: [0; MAX_RANK],
            offset: if is_empty { 0 } else { offset },
        };
        // The extents have a product below 2^63, so these sums stay below 2^127.
        let (mut lowest, mut highest) = (offset as i128, offset as i128);
        for (axis, (&extent, &stride)) in shape.iter().zip(strides).enumerate() {
            layout.shape[axis] = extent as i64;
            if !is_empty {
                layout.strides[axis] = stride as i64;
                let reach = (extent as i128 - 1) * stride as i128;
                lowest += reach.min(0);
                highest += reach.max(0);
            }
        }
        if !is_empty && (lowest < 0 || highest >= length as i128) {
            return refuse(format!(
                "shape {shape:?} with strides {strides:?} and offset {offset} reaches elements \
                 {lowest} to {highest}, but the slice has {length}"
            ));
        }
        Ok(layout)
    }

    /// `slice` is the start of the slice that this layout was made for.
    pub fn tensor(&self, slice: *mut c_void, dtype: ffi::DType) -> ffi::Tensor<'_> {
        ffi::Tensor {
            data: slice,
            device: ffi::Device {
                r#type: ffi::DEVICE_CPU,
                id: 0,
            },
            ndim: self.rank as i32,
            dtype,
            shape: self.shape.as_ptr(),
            strides: self.strides.as_ptr(),
            byte_offset: self.offset as u64 * u64::from(dtype.bits / 8),
            borrow: PhantomData,
        }
    }
}
