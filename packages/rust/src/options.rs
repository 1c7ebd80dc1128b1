use std::any::type_name;
use std::marker::PhantomData;
use std::mem::size_of;
use std::ptr;

use crate::element::{dtype_of, Element};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi;

/// How an update combines with the element that it reaches.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// The last update wins.
    Set = 1,
    /// Integers wrap; on `bool`, OR.
    Add = 2,
    /// Not for segments.
    Sub = 3,
    /// Integers wrap; on `bool`, AND.
    Mul = 4,
    /// For floats and complex numbers, and not for segments.
    Div = 5,
    /// A NaN wins, and -0 is below +0.
    Min = 6,
    /// A NaN wins, and +0 is above -0.
    Max = 7,
    /// Integers are floored.
    Mean = 8,
    /// Bit by bit.
    And = 9,
    /// Bit by bit.
    Or = 10,
    /// Bit by bit.
    Xor = 11,
    /// For segments: the first value.
    First = 12,
    /// For segments: the number of values, as `i64`.
    Count = 13,
    /// For segments: the variance.
    Var = 14,
    /// For segments: the standard deviation.
    Std = 15,
    /// For segments: the logarithm of the sum of the exponentials.
    Logsumexp = 16,
    /// For segments: the position of the first least value, as `i64`.
    Argmin = 17,
    /// For segments: the position of the first greatest value, as `i64`.
    Argmax = 18,
}

/// What a negative index means. It applies before [`Bounds`].
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Negative {
    /// Add the axis's extent, once. The default, except for caches and segments.
    FromEnd = 1,
    /// It is padding: skip the update.
    Drop = 2,
    /// Leave it to [`Bounds`]. The default for caches and segments.
    OutOfRange = 3,
}

/// What happens to a window that does not lie inside its axis.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bounds {
    /// Refuse the call. The default.
    Error = 1,
    /// Skip the whole window.
    Drop = 2,
    /// Move the window inside.
    Clamp = 3,
    /// Skip the elements outside.
    Crop = 4,
    /// Take each coordinate modulo the extent.
    Periodic = 5,
}

/// What holds a float element's running value.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulator {
    /// The default: `f64` for the sum in a mean, else `f32` for a 16-bit float, else its own type.
    Auto = 1,
    /// Round at every update.
    Element = 2,
    /// For 16-bit floats and `f32`.
    Float32 = 5,
    /// For `f32` and `f64`, and for a mean of 16-bit floats.
    Float64 = 6,
    /// `Complex<f64>`.
    Complex128 = 8,
    /// For `Add`, `Sub` and `Mean`: the exact result, rounded once.
    Exact = 9,
}

/// What becomes of an update that is NaN.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nan {
    /// It takes part. The default.
    Propagate = 1,
    /// It takes no part, and is not counted.
    Skip = 2,
}

/// One element of any type.
#[derive(Clone, Copy, Debug)]
struct Scalar {
    bytes: [u64; 2],
    dtype: ffi::DType,
    type_name: &'static str,
}

/// A call's options. Start from [`Options::new`], and chain those that differ from the defaults.
#[must_use]
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    negative: i32,
    bounds: i32,
    accumulator: i32,
    nan: i32,
    exclude_self: bool,
    fill_value: Option<Scalar>,
    threads: usize,
    scratch_limit: usize,
    segment_axis: i32,
    ddof: u32,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// What a negative index means.
    pub fn negative(mut self, rule: Negative) -> Self {
        self.negative = rule as i32;
        self
    }

    /// What happens to an index that is out of range.
    pub fn bounds(mut self, rule: Bounds) -> Self {
        self.bounds = rule as i32;
        self
    }

    /// What holds a float element's running value.
    pub fn accumulator(mut self, accumulator: Accumulator) -> Self {
        self.accumulator = accumulator as i32;
        self
    }

    /// What becomes of an update that is NaN.
    pub fn nan(mut self, rule: Nan) -> Self {
        self.nan = rule as i32;
        self
    }

    /// With `false`, an element's first update replaces its old value. Not for `Sub` and `Div`.
    pub fn include_self(mut self, include: bool) -> Self {
        self.exclude_self = !include;
        self
    }

    /// What a skipped index of a gather gives, and an empty segment. It has the output's type.
    pub fn fill_value<T: Element>(mut self, value: T) -> Self {
        let mut bytes = [0; 2];
        // SAFETY: no element is larger than 16 bytes, or has padding.
        unsafe { bytes.as_mut_ptr().cast::<T>().write_unaligned(value) };
        self.fill_value = Some(Scalar {
            bytes,
            dtype: dtype_of::<T>(),
            type_name: type_name::<T>(),
        });
        self
    }

    /// The most threads to use. 0, the default, stands for `STREW_NUM_THREADS`, else
    /// `OMP_NUM_THREADS`, else the number of cores.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// The most scratch memory to take, in bytes. 0, the default, stands for 1 GiB.
    pub fn scratch_limit(mut self, bytes: usize) -> Self {
        self.scratch_limit = bytes;
        self
    }

    /// For segments: the axis of `data` at which the shape of `ids` begins. The default is 0.
    pub fn segment_axis(mut self, axis: i32) -> Self {
        self.segment_axis = axis;
        self
    }

    /// `Var` and `Std` divide by the number of values less this.
    pub fn ddof(mut self, ddof: u32) -> Self {
        self.ddof = ddof;
        self
    }

    /// For a call that has no use for a fill value.
    pub(crate) fn raw(&self) -> ffi::Options<'_> {
        ffi::Options {
            struct_size: size_of::<ffi::Options>(),
            negative: self.negative,
            bounds: self.bounds,
            accumulator: self.accumulator,
            nan: self.nan,
            exclude_self: self.exclude_self.into(),
            backend: 0,
            fill_value: ptr::null(),
            threads: self.threads.min(i32::MAX as usize) as i64,
            parallel_for: None,
            pool: ptr::null_mut(),
            scratch_limit: self.scratch_limit,
            stream: ptr::null_mut(),
            index_status: ptr::null_mut(),
            include_zeros: 0,
            segment_axis: self.segment_axis.into(),
            ddof: self.ddof.into(),
            borrow: PhantomData,
        }
    }

    /// For a call that may fill an output of `T`.
    pub(crate) fn raw_with_fill<T: Element>(&self) -> Result<ffi::Options<'_>> {
        let mut raw = self.raw();
        if let Some(fill) = &self.fill_value {
            if fill.dtype != dtype_of::<T>() {
                let (given, wanted) = (fill.type_name, type_name::<T>());
                let message = format!("fill_value is {given}, but the output holds {wanted}");
                return Err(Error::new(ErrorKind::Type, message));
            }
            raw.fill_value = fill.bytes.as_ptr().cast();
        }
        Ok(raw)
    }
}
