use std::ffi::CStr;
use std::fmt;

use crate::ffi;

/// What a call returns.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// What was wrong with a call.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An index value.
    Index = 1,
    /// An element type, or an op on it.
    Type = 2,
    /// A shape, a stride, an axis or an option.
    Value = 3,
    /// An allocation failed.
    Memory = 4,
    /// Anything else.
    Internal = 6,
}

/// A refused call, which has written nothing. It displays as a message that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    /// What was wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Converts the status of this thread's latest call.
pub(crate) fn check(status: i32) -> Result {
    if status == ffi::OK {
        return Ok(());
    }
    use ErrorKind::{Index, Internal, Memory, Type, Value};
    let kind = [Index, Type, Value, Memory]
        .into_iter()
        .find(|&kind| kind as i32 == status)
        .unwrap_or(Internal);
    // SAFETY: the message is never null, and lives until this thread fails again.
    let message = unsafe { CStr::from_ptr(ffi::strew_last_error()) };
    Err(Error::new(kind, message.to_string_lossy().into_owned()))
}

/// Converts a size to the integer type that C takes for it.
pub(crate) fn narrow<T: TryFrom<usize>>(size: usize, name: &str) -> Result<T> {
    T::try_from(size).map_err(|_| {
        let message = format!("{name} is {size}, which is too large");
        Error::new(ErrorKind::Value, message)
    })
}
