use std::mem::size_of;

use crate::ffi;

mod sealed {
    pub trait Sealed {
        const CODE: u8;
    }
}

/// A type that tensors can hold. Only this crate implements it.
pub trait Element: sealed::Sealed + Copy + Send + Sync + 'static {}

/// A type that indices can have.
pub trait Integer: Element {}

/// The bits of an IEEE 754 half-precision float.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default)]
pub struct F16(pub u16);

/// The bits of a bfloat16.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Bf16(pub u16);

/// A complex number of `f32` or `f64`, laid out as in C.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

macro_rules! elements {
    ($code:ident: $($name:ty),*) => {$(
        impl sealed::Sealed for $name {
            const CODE: u8 = ffi::$code;
        }
        impl Element for $name {}
    )*};
}

macro_rules! integers {
    ($code:ident: $($name:ty),*) => {
        elements!($code: $($name),*);
        $(impl Integer for $name {})*
    };
}

integers!(CODE_INT: i8, i16, i32, i64, isize);
integers!(CODE_UINT: u8, u16, u32, u64, usize);
elements!(CODE_FLOAT: F16, f32, f64);
elements!(CODE_BFLOAT: Bf16);
elements!(CODE_COMPLEX: Complex<f32>, Complex<f64>);
// Given only 0 and 1, the library writes no other byte to a bool.
elements!(CODE_BOOL: bool);

pub(crate) fn dtype_of<T: Element>() -> ffi::DType {
    ffi::DType {
        code: T::CODE,
        bits: 8 * size_of::<T>() as u8,
        lanes: 1,
    }
}
