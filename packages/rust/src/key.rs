use crate::error::{narrow, Result};
use crate::ffi;
use crate::index::Index;

/// One entry of a NumPy key such as `x[rows, 2:, ..., None]`.
#[non_exhaustive]
#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant)] // Keys are short.
pub enum KeyPart<'a> {
    /// An integer tensor. A single integer is one with the shape `[]`.
    Index(Index<'a>),
    /// `start:stop:step`, by Python's rules.
    Slice(Option<i64>, Option<i64>, Option<i64>),
    /// `None`.
    NewAxis,
    /// `...`.
    Ellipsis,
}

/// Calls `call` with the key in C's form, which is valid until it returns.
pub(crate) fn with_raw_key(
    key: &[KeyPart],
    call: impl FnOnce(*const ffi::KeyPart, i32) -> Result,
) -> Result {
    let tensors: Vec<_> = key.iter().map(tensor_in).collect();
    let parts: Vec<_> = key.iter().zip(&tensors).map(raw_part).collect();
    call(parts.as_ptr(), narrow(parts.len(), "the key's length")?)
}

fn tensor_in<'a>(part: &'a KeyPart) -> Option<ffi::Tensor<'a>> {
    match part {
        KeyPart::Index(index) => Some(index.tensor()),
        _ => None,
    }
}

fn raw_part<'a>((part, index): (&KeyPart, &'a Option<ffi::Tensor<'a>>)) -> ffi::KeyPart<'a> {
    let (kind, numbers) = match *part {
        KeyPart::Index(_) => (ffi::KEY_INDEX, [None; 3]),
        KeyPart::Slice(start, stop, step) => (ffi::KEY_SLICE, [start, stop, step]),
        KeyPart::NewAxis => (ffi::KEY_NEW_AXIS, [None; 3]),
        KeyPart::Ellipsis => (ffi::KEY_ELLIPSIS, [None; 3]),
    };
    // C takes the lowest number for `None`. In a slice, the next one means the same as the lowest.
    let [start, stop, step] =
        numbers.map(|given| given.map_or(ffi::NONE, |n| n.max(ffi::NONE + 1)));
    ffi::KeyPart {
        kind,
        index: index.as_ref(),
        start,
        stop,
        step,
    }
}
